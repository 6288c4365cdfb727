"""The commands with `--device cuda`, on whichever driver the loader finds: in CI, the stand-in."""

import math
import os
import re
import subprocess
import unittest

from harness import (
    MODELS,
    SHARED,
    Case,
    json_lines,
    lines,
    needs_shared,
    norm,
    npy_bytes,
    pairs,
    read_tensors,
    tsv,
)

CUDA = "--device cuda"
STAND_IN = "standin" in os.environ.get("LD_LIBRARY_PATH", "")

needs_stand_in = unittest.skipUnless(STAND_IN, "this is a real driver")


def with_variables(**variables):
    return {"env": os.environ | variables}


@needs_shared
class Golden(Case):
    def test_losses_and_gradients_are_pytorchs(self):
        for folder in sorted((SHARED / "golden").glob("*/")):
            spec, free = folder.name.removesuffix("_free"), folder.name.endswith("_free")
            flags = f"--set teacher_forcing={int(not free)}" if spec == "concat_lstm" else ""
            expected = read_tensors(folder / "expected.safetensors")[0]
            whole = norm([norm(values) for key, (_, values) in expected.items() if key != "loss"])
            # In bf16 a near-tied argmax may flip.
            for precision, tolerance in [("f32", 1e-4), ("bf16", 3e-2)][: 1 if free else 2]:
                with self.subTest(folder.name, precision=precision):
                    self.heed(
                        *("run", MODELS / f"{spec}.heed", flags, CUDA),
                        *("--weights", folder / "weights.safetensors"),
                        *("--input", folder / "input.safetensors"),
                        f"--precision {precision} --grad --out got.safetensors",
                    )
                    got = self.tensors("got.safetensors")
                    for key, (_, values) in expected.items():
                        limit = tolerance * (norm(values) + whole / 100)
                        self.assertLess(math.dist(got[key][1], values), limit, key)


class Training(Case):
    SHORT = "--batch 8 --hold-out 8"

    def assert_close(self, first, second, tolerance):
        a, b = (self.tensors(run.out, "model.safetensors") for run in (first, second))
        for name, (_, values) in a.items():
            self.assertLess(math.dist(values, b[name][1]), tolerance * norm(values), name)

    def test_it_takes_the_processors_steps_with_the_same_dropout(self):
        for flags in ("", "--accumulate 2 --average 0.9 --optimiser sgd --momentum 0.9 --lr 0.3"):
            with self.subTest(flags):
                flags = f"{self.SHORT} --steps 6 --precision f32 --clip 0.2 {flags}"
                self.assert_close(self.train(flags), self.train(flags, CUDA), 1e-4)

    def test_a_resumed_run_equals_one_that_never_stopped(self):
        spec = MODELS / "bahdanau_gru.heed"
        flags = f"{self.SHORT} {CUDA} --set Embed=8 --set Hidden=16"
        whole = self.train(flags, "--steps 6", spec=spec)
        half = self.train(flags, "--steps 3", spec=spec)
        self.train(flags, "--steps 6 --resume", spec=spec, out=half.out)
        checkpoints = [self.tensors(run.out, "checkpoint.safetensors") for run in (whole, half)]
        self.assertEqual(*checkpoints)

    def test_a_checkpoint_moves_between_devices(self):
        flags = f"{self.SHORT} --precision f32"
        moved = self.train(flags, "--steps 2", CUDA)
        self.train(flags, "--steps 4 --resume", out=moved.out)
        self.train(flags, "--steps 6 --resume", CUDA, out=moved.out)
        self.assert_close(self.train(flags, "--steps 6"), moved, 1e-4)

    def test_a_gradient_that_is_not_finite_changes_nothing_and_is_explained(self):
        text = self.read("tiny.heed").decode().replace("tanh(", "sqrt(")
        done = self.train(self.SHORT, CUDA, "--steps 9", spec=self.write("nan.heed", text), code=1)
        self.assertIn("the update is skipped", done.stderr)
        # Weights that had taken a step of NaN would be blamed instead.
        self.assertRegex(done.stderr, "first value to go wrong is at .*nan.heed:15")

    def test_the_profile_times_each_kernel(self):
        arguments, _ = self.training(self.SHORT, CUDA, "--steps 2 --profile")
        self.assertIn("attention", self.heed(*arguments).stderr)


class Decoding(Case):
    SOURCES = lines(source for source, _ in pairs(3, seed=5))

    def assert_same_answers(self, run, flags, sources=SOURCES):
        command = ("translate", run, flags, "--precision f32 --json --max-length 4")
        host, gpu = (
            self.heed(*command, device, stdin=sources).stdout for device in ("--device cpu", CUDA)
        )
        number = re.compile(r"-?\d+\.\d+(?:e-?\d+)?")
        self.assertEqual(number.sub("", gpu), number.sub("", host))
        for ours, theirs in zip(number.findall(gpu), number.findall(host), strict=True):
            self.assertAlmostEqual(float(ours), float(theirs), delta=1e-3)
        self.assertEqual(len(json_lines(gpu)), 3)

    def test_every_shipped_model_finds_what_it_finds_on_the_processor(self):
        self.write("text.txt", lines(source for source, _ in pairs(40)))
        self.write("labels.tsv", tsv((source, source[0]) for source, _ in pairs(40)))
        for spec in sorted(MODELS.glob("*.heed")):
            text = spec.read_text()
            sizes = {"Embed": 8, "Hidden": 8, "Heads": 2, "Depth": 1}
            flags = [
                f"--set {name}={size}" for name, size in sizes.items() if f"axis {name} " in text
            ]
            data = {"language_model": "text.txt", "classifier": "labels.tsv"}
            with self.subTest(spec.stem):
                run = self.train(
                    *flags, "--steps 3 --lr 0.05", spec=spec, data=data.get(spec.stem, "pairs.tsv")
                )
                self.assert_same_answers(run.out, "--beam 3" if "generate" in text else "")

    def test_a_wide_vocabulary_is_searched_through_its_shortlist(self):
        rows = [
            (source, f"w{i} w{i + 1} w{2 * i % 700}") for i, (source, _) in enumerate(pairs(700))
        ]
        run = self.train("--steps 8 --lr 0.1 --min-count 1", data=self.write("wide.tsv", tsv(rows)))
        self.assertIn("Target: 7", run.stderr)
        for flags in ("", "--beam 4 --n-best 2", "--beam 12", "--prefix w699", "--top-k 5"):
            with self.subTest(flags):
                self.assert_same_answers(run.out, flags)

    def test_scores_and_watched_values(self):
        run = self.train("--steps 3")
        self.assert_same_answers(run.out, "--beam 2 --watch attention.weight")
        command = (
            "eval",
            run.out,
            "--precision f32 --json --test",
            self.write("few.tsv", tsv(pairs(4))),
        )
        host, gpu = (json_lines(self.heed(*command, device).stdout)[0] for device in ("", CUDA))
        self.assertAlmostEqual(gpu["perplexity"], host["perplexity"], delta=1e-3)


class Refusals(Case):
    def refuses_gpu(self, message, *flags, **variables):
        arguments, out = self.training(*(flags or [CUDA]), "--steps 1")
        self.refuses(message, *arguments, **with_variables(**variables))
        self.assertFalse((self.folder / out / "model.safetensors").exists())

    def test_what_no_gpu_does(self):
        self.refuses_gpu("must be cpu, cuda or cuda:NUMBER", "--device gpu")
        self.refuses_gpu("there is no GPU cuda:99", "--device cuda:99")
        self.refuses_gpu("--cpu names a processor", CUDA, "--cpu x86-64-v3")
        self.refuses("a GPU's is --emit ptx", "ir tiny.heed --emit asm", CUDA)
        self.assertIn("is not run", self.heed("explain tiny.heed", CUDA).stderr)
        run = self.train("--steps 1")
        self.refuses(
            "int8 is for processors", "translate", run.out, CUDA, "--precision int8", stdin="a\n"
        )

    def test_a_result_that_is_all_rounding_is_not_refused(self):
        self.write("zero.heed", "fn f(x: [S, 40]) { return exp(log(x * x + 1)) - x * x - 1 }")
        self.write("x.npy", npy_bytes((3, 40), [i / 50 for i in range(120)]))
        self.heed("run zero.heed --fn f --input x.npy --out y.safetensors", CUDA)
        self.assertLess(norm(self.tensors("y.safetensors")["result"][1]), 1e-4)

    @needs_stand_in
    def test_no_driver(self):
        if (
            "libcuda.so.1"
            in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True).stdout.decode()
        ):
            self.skipTest("this machine has one")
        self.refuses_gpu("needs NVIDIA's driver", LD_LIBRARY_PATH="")

    @needs_stand_in
    def test_no_device_an_old_one_and_a_full_one(self):
        self.refuses_gpu("finds no GPU", HEED_STANDIN_DEVICES="0")
        self.refuses_gpu("needs sm_80 (Ampere) or later", HEED_STANDIN_ARCH="75")
        self.refuses_gpu("KiB free", HEED_STANDIN_MEMORY="4096")

    @needs_stand_in
    def test_a_gpu_that_disagrees_with_the_processor_is_refused_at_first_use(self):
        command = ("gradcheck tiny.heed --set Source=9 --set Target=9", CUDA)
        cache = str(self.folder / "verdicts")
        wrong = with_variables(HEED_STANDIN_MISCOMPUTE="1", HEED_CACHE=cache)
        for _ in range(2):
            self.assertIn("disagree on a small batch", self.heed(*command, code=1, **wrong).stderr)
        self.heed(*command, **with_variables(HEED_CACHE=cache))
        # The verdict is remembered, so now only the command's own comparison fails.
        self.assertNotIn("disagree", self.heed(*command, code=1, **wrong).stderr)
