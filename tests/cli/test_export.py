"""An exported library answers as the command line does, with no LLVM, wherever it is put."""

import os
import platform
import re
import shutil
import unittest
from pathlib import Path

from c_client import CC, CLIENT, ClientCase
from harness import HEED, MODELS, TINY, lines, pairs, tsv

SMALL = "--set Embed=16 --set Hidden=16 --steps 20"
needs_x86 = unittest.skipUnless(platform.machine() == "x86_64", "the processors are x86-64's")

TWO_MODELS = r"""
#include <stdio.h>
#include "one.h"
#include "two.h"

int main(void) {
  const char* line = "a b c";
  one_model* first;
  two_model* second;
  one_answers* x;
  two_answers* y;
  if (one_load(NULL, &first) || two_load(NULL, &second)) return 1;
  if (one_translate(first, &line, 1, NULL, &x)) return 1;
  if (two_translate(second, &line, 1, NULL, &y)) return 1;
  printf("%s\n%s\n", one_answers_text(x, 0, 0), two_answers_text(y, 0, 0));
  one_answers_free(x);
  two_answers_free(y);
  one_model_free(first);
  two_model_free(second);
  return 0;
}
"""


class Export(ClientCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.words = cls.train("--epochs 3 --lr 0.03").out

    def build(self, source, folder, *flags):
        program = f"{folder}/client"
        places = [f"-I{folder}", f"-L{folder}", "-Wl,-rpath,$ORIGIN"]
        self.execute(*CC, source, "-o", program, *places, *flags)
        return [program]

    def exported(self, run, flags="--cpu native"):
        """A client of the run's library."""
        self.heed("export", run, flags)
        return self.build(CLIENT, f"{run}/export", f"-DMODEL={run}", f"-l{run}")

    def test_each_precision(self):
        for precision in ["auto", "f32", "bf16", "int8"]:
            with self.subTest(precision):
                flag = f"--precision {precision}"
                client = self.exported(self.words, flag)
                self.assert_agrees(client, f"translate {self.words} {flag}", ["n-best=3"])

    def test_options_and_warnings(self):
        spec = self.write("watching.heed", TINY.replace("Dot(Width)", "Additive(Width, Width, 8)"))
        rare = self.write("rare.tsv", tsv((s, f"{i} {t}") for i, (s, t) in enumerate(pairs(120))))
        run = self.train("--epochs 9 --lr 0.03 --min-count 2", spec=spec, data=rare).out
        client = self.exported(run)
        plain = self.assert_agrees([*client, "threads=2"], f"translate {run}")
        self.assertIn("<unk>", plain.stdout)
        self.assertIn("more than 8192 tokens", plain.stderr)
        copied = self.assert_agrees(client, f"translate {run}", ["replace-unknown"])
        self.assertNotIn("<unk>", copied.stdout)
        self.assert_agrees(client, f"translate {run}", ["sample", "seed=3", "prefix=B"])
        refusal = self.execute(*client, "precision=f32", code=2).stderr
        self.assertIn("has fixed the precision", refusal)

    def test_subwords_and_characters(self):
        flags = f"{SMALL} --set Heads=2 --set Depth=1"
        for run in [
            self.train(flags, spec=MODELS / "transformer.heed", tokens="subword").out,
            self.train(SMALL, spec=MODELS / "bahdanau_gru.heed", tokens="char").out,
        ]:
            self.assert_agrees(
                self.exported(run), f"translate {run}", ["beam=3", "min-length=3", "no-repeat=1"]
            )

    def test_classifier_and_tagger(self):
        tags = pairs(50)
        for model, rows in [("classifier", [(s, t[0]) for s, t in tags]), ("tagger", tags)]:
            data = self.write("rows.tsv", tsv(rows))
            run = self.train(SMALL, spec=MODELS / f"{model}.heed", data=data, tokens=None).out
            self.assert_agrees(self.exported(run), f"predict {run}", ["n-best=2"])

    def test_a_line_past_a_table_is_named_by_its_place_in_the_spec(self):
        placed = "place = Embedding(8, Width)\n  memory[s] = place(position(s)) + "
        spec = self.write("placed.heed", TINY.replace("memory[s] = ", placed))
        client = self.exported(self.train("--steps 1", spec=spec).out)
        found = self.execute(*client, stdin=b"a " * 20).stderr
        self.assertRegex(found, r"\.heed:\d+:\d+: index \d+ is outside `place.weight`")

    def test_it_needs_neither_llvm_nor_heed_nor_its_run(self):
        alone = self.folder / "alone"
        alone.mkdir()
        program = shutil.copy(HEED, alone)
        shutil.copytree(self.folder / self.words, alone / "de-en")
        self.execute(program, "export", "alone/de-en/", "--out", "alone/out", "--cpu", "native")
        moved = (alone / "out").rename(self.folder / "moved")
        shutil.rmtree(alone)
        client = self.build(CLIENT, "moved", "-DMODEL=de_en", "-lde_en")
        self.assert_agrees(client, f"translate {self.words}")

        mapped = set(re.findall(r"/\S+\.so\S*", self.read("maps").decode()))
        outside = {Path(path).name for path in mapped if moved.resolve() not in Path(path).parents}
        self.assertLess(len(outside), len(mapped))
        for name in outside:
            self.assertRegex(name, r"^(ld-linux|lib(c|m|stdc\+\+|gcc_s|\w+san)\.so)")
        self.assertNotIn("LLVM", "".join(mapped))
        shown = self.execute("nm", "-Dj", "--defined-only", moved / "libde_en.so").stdout
        for symbol in shown.split():
            self.assertRegex(symbol, "^de_en_")
        inside = self.execute("nm", "-C", moved / "libde_en.so").stdout
        self.assertIn("heed::search::run", inside)
        self.assertNotRegex(inside, r"llvm::|heed::(passes|backend)::|heed::frontend::Model")

    def test_two_models_in_one_program(self):
        other = self.train("--steps 1", tokens="char").out
        wanted = ""
        for name, run in [("one", self.words), ("two", other)]:
            self.heed("export", run, "--out both --cpu native --name", name)
            wanted += self.heed("translate", run, stdin="a b c\n").stdout
        program = self.build(self.write("both.c", TWO_MODELS), "both", "-lone", "-ltwo")
        self.assertEqual(self.execute(*program).stdout, wanted)

    @needs_x86
    def test_a_processor_takes_the_first_code_that_it_can_run(self):
        if "xop" in Path("/proc/cpuinfo").read_text().split():
            self.skipTest("this processor has what the test needs it to lack")
        client = self.exported(self.words, "--cpu bdver2")
        refusal = self.execute(*client, code=2).stderr
        self.assertRegex(refusal, "error 1: this processor cannot run .* `bdver2` it lacks .*xop")
        # The C library is asked, since it knows every maker's processors.
        client = self.exported(self.words, "--cpu x86-64-v2")
        masked = self.execute(*client, code=2, GLIBC_TUNABLES="glibc.cpu.hwcaps=-SSE4_2")
        self.assertIn("it lacks sse4.2", masked.stderr)
        client = self.exported(self.words, "--cpu bdver2,x86-64,native")
        self.assert_agrees(client, f"translate {self.words} --cpu x86-64", ["beam=2"])

    def test_it_replaces_only_its_own_files(self):
        export = ["export", self.words, "--cpu native --name mine --out"]
        for number, name in enumerate(["libmine.so", "mine.h", "mine.libs/notes"]):
            self.write(f"taken{number}/{name}", "precious")
            self.refuses("is not from `heed export`", *export, f"taken{number}")
            self.assertEqual(self.read(f"taken{number}/{name}"), b"precious")
            self.assertEqual(len(os.listdir(self.folder / f"taken{number}")), 1)

        self.write("again/notes", "precious")
        self.heed(*export, "again")
        with open(self.folder / "again/libmine.so", "rb") as in_use:
            before = self.read("again/libmine.so")
            self.assertIn("replace", self.heed(*export, "again --precision int8").stderr)
            self.assertEqual(in_use.read(), before)
        self.assertNotEqual(self.read("again/libmine.so"), before)
        listed = sorted(os.listdir(self.folder / "again"))
        self.assertEqual(listed, ["libmine.so", "mine.h", "mine.libs", "notes"])

    def test_a_failing_linker_leaves_the_last_export(self):
        export = ["export", self.words, "--cpu native --name kept --out kept"]
        self.heed(*export)
        before = self.read("kept/libkept.so")
        (self.folder / self.write("bin/ld", lines(["#!/bin/sh", "echo no room; exit 1"]))).chmod(
            0o755
        )
        done = self.heed(*export, code=1, env=os.environ | {"PATH": str(self.folder / "bin")})
        self.assertIn("could not link the library: no room", done.stderr)
        self.assertEqual(self.read("kept/libkept.so"), before)
        self.assertEqual(len(os.listdir(self.folder / "kept")), 3)

    def test_mistakes(self):
        export = ["export", self.words, "--out none"]
        for name in ["2nd", "a-b", "x;y", "a" * 65]:
            self.refuses("cannot start the names of C functions", *export, "--name", name)
        for name in ["Heed", "m", "string"]:
            self.refuses("would clash", *export, "--name", name)
        (self.folder / "model_日本").symlink_to(self.words)
        self.refuses("give a --name", "export model_日本 --out none")
        self.refuses("not a processor that LLVM knows", *export, "--cpu abacus")
        self.refuses("install binutils", *export, env=os.environ | {"PATH": str(self.folder)})
        self.refuses("not a folder that `heed train` wrote", "export nowhere --out none")
        self.assertFalse((self.folder / "none").exists())
