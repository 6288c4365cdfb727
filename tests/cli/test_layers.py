"""The check that keeps each layer of the sources from including those above it."""

import subprocess
import sys

from harness import ROOT, Case


class Layers(Case):
    def faults(self, path, include):
        self.write(path, f"// A file.\n#include {include}\n")
        command = [sys.executable, ROOT / ".ci/layers.py", path]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        return done.stderr

    def test_what_is_below_may_be_included(self):
        for path, include in [
            ("driver/a.h", '"runtime/tensor.h"'),
            ("toolkit/train/cluster/a.h", '"toolkit/decode/search.h"'),
            ("backend/cuda/a.cpp", "<llvm/IR/Module.h>"),
            ("ir/a.h", "<vector>"),
        ]:
            self.assertEqual(self.faults(path, include), "")

    def test_what_is_above_or_beside_may_not(self):
        for path, include in [
            ("runtime/a.h", '"driver/compile.h"'),
            ("passes/a.h", '"backend/target.h"'),
            ("toolkit/data/a.h", '"toolkit/runs/checkpoint.h"'),
            ("driver/a.cpp", "<llvm/IR/Module.h>"),
            ("ir/a.h", '"../cli/output.h"'),
        ]:
            self.assertIn(f"{path}:2: ", self.faults(path, include))
        self.assertIn("in no layer", self.faults("toolkit/new/a.h", "<vector>"))
