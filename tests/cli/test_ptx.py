"""The PTX that `heed ir` prints."""

import os
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import MODELS, SANITIZED, Case

PTXAS = shutil.which("ptxas", path=os.environ["PATH"] + ":/usr/local/cuda/bin")


class Ptx(Case):
    def test_it_needs_no_driver(self):
        done = self.heed(
            "ir luong_dot --emit ptx --arch sm_80", env=os.environ | {"LD_LIBRARY_PATH": ""}
        )
        self.assertIn(".target sm_80", done.stdout)
        self.assertIn("mma.sync.aligned.m16n8k16", done.stdout)

    def test_a_program_for_one_device_is_refused_by_the_other(self):
        self.write("host.hir", self.heed("ir tiny.heed --precision bf16").stdout)
        self.write("gpu.hir", self.heed("ir tiny.heed", "--device cuda").stdout)
        self.refuses("optimised for a processor", "opt host.hir --emit ptx")
        self.refuses("optimised for a GPU", "opt gpu.hir --emit asm")
        self.assertIn(".entry", self.heed("opt gpu.hir --emit ptx").stdout)

    @unittest.skipIf(SANITIZED, "it is slow, and is about NVIDIA's assembler")
    @unittest.skipUnless(PTXAS, "the CUDA toolkit is not installed")
    def test_every_model_assembles_without_spills(self):
        for spec in sorted(MODELS.glob("*.heed")):
            for mode, arch in [(m, a) for m in ("train", "decode") for a in ("sm_80", "sm_90")]:
                with self.subTest(spec.stem, mode=mode, arch=arch):
                    self.heed("ir", spec, f"--emit ptx --mode {mode} --arch {arch} --out k.ptx")
                    done = subprocess.run(
                        [PTXAS, f"-arch={arch}", "-warn-spills", "-warn-lmem-usage", "-Werror"]
                        + [Path(self.folder, "k.ptx"), "-o", os.devnull],
                        capture_output=True,
                        text=True,
                    )
                    self.assertEqual((done.returncode, done.stderr), (0, ""))
