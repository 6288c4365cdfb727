"""Large models: how much memory their weights take, and deep stacks of layers."""

import os
import re
import unittest

from harness import SANITIZED, Case, pairs, tsv

WIDE = "--set Embed=512 --set Hidden=2048 --set Depth=6"


@unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
class Memory(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.write("test.tsv", tsv(pairs(4)))
        cls.runs_of = {
            size: cls.train(
                flags, "--steps 1 --batch 2 --hold-out 0 --optimiser sgd", spec=spec
            ).out
            for size, spec, flags in [
                ("small", "transformer", "--set Embed=16 --set Hidden=16 --set Depth=6"),
                ("large", "transformer", WIDE),
            ]
        }

    def peak(self, size, flags):
        """Of `eval`, which runs one program to search and another to score."""
        process = self.start("eval", self.runs_of[size], "--test test.tsv", flags)
        _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        return usage.ru_maxrss * 1024

    def test_weights_are_held_once_in_the_precision_that_is_used(self):
        floats = (self.folder / self.runs_of["large"] / "model.safetensors").stat().st_size
        for precision, share in [("f32", 1), ("bf16", 1 / 2), ("int8", 1 / 4)]:
            with self.subTest(precision):
                flags = f"--precision {precision} --threads 1"
                # The first runs fill the object cache, so that LLVM's memory is not counted.
                small, large = [self.peak(size, flags) for size in [*self.runs_of] * 2][2:]
                self.assertLess(large - small, 1.25 * share * floats)


class Depth(Case):
    def test_a_deep_stack_has_no_more_code_than_a_shallow_one(self):
        def functions(depth):
            code = self.heed(f"ir transformer --set Depth={depth} --emit llvm").stdout
            return len(re.findall(r"(?m)^define ", code))

        self.assertLessEqual(functions(120), functions(3) + 8)
