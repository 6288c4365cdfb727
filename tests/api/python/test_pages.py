"""The manual's examples run as they are written, and the stub describes the compiled module."""

import ast
import contextlib
import importlib.util
import io
import re
import subprocess
import sys
import unittest
from pathlib import Path

import heed
from harness import ROOT, Case


class Manual(Case):
    def follow(self, page):
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
        self.assertIn("assert ", "".join(blocks))
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()):
            exec("\n".join(blocks), {})

    def test_python(self):
        self.follow("docs/python.md")

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_pytorch(self):
        self.follow("docs/pytorch.md")


class Package(Case):
    def test_the_stub_has_the_compiled_modules_names(self):
        def declared(node):
            names = {getattr(each, "name", None) for each in node.body}
            names |= {each.target.id for each in node.body if isinstance(each, ast.AnnAssign)}
            return {name for name in names if name and not name.startswith("_")}

        stub = ast.parse(Path(heed.__file__).with_name("_core.pyi").read_text("utf-8"))
        classes = [node for node in stub.body if isinstance(node, ast.ClassDef)]
        for node, thing in [
            (stub, heed._core),
            *((c, getattr(heed._core, c.name)) for c in classes),
        ]:
            self.assertEqual(declared(node), {n for n in vars(thing) if not n.startswith("_")})

    def test_it_carries_the_command_and_leaves_pytorch_alone(self):
        def output(*arguments):
            return subprocess.check_output([sys.executable, *arguments], text=True)

        self.assertEqual(output("-m", "heed", "--version"), f"heed {heed.__version__}\n")
        self.assertEqual(output("-c", "import heed, sys; print('torch' in sys.modules)"), "False\n")
