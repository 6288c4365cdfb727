"""A C program builds against an installed library, which has since been moved, and translates."""

import os
import shlex
from pathlib import Path

from c_client import CC, CLIENT, STRICT, ClientCase


class Installed(ClientCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # From the library's own folder, so that the build's list of installed files is left alone.
        build = Path(os.environ["HEED_BUILD"], "api/c")
        cls.execute("cmake", "--install", build, "--component", "library", "--prefix", "first")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        cls.library = next(cls.prefix.rglob("libheed.so"))
        found = {"PKG_CONFIG_PATH": str(cls.library.parent / "pkgconfig")}
        flags = cls.execute("pkg-config", "--cflags", "--libs", "heed >= 0.1", **found).stdout
        search = f"-Wl,-rpath,{cls.library.parent}"
        cls.execute(*CC, CLIENT, "-o", "client", *shlex.split(flags), search)
        cls.first = cls.train("--epochs 3 --lr 0.03").out

    def configure(self, folder, version, code=0):
        settings = [f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DCMAKE_C_FLAGS={' '.join(STRICT)}"]
        project = ["-S", CLIENT.parent / "consumer", "-B", folder, f"-DWANTED={version}"]
        return self.execute("cmake", "-G", "Ninja", *project, *settings, code=code)

    def test_find_package(self):
        self.configure("consumer", "0.1")
        self.execute("cmake", "--build", "consumer")
        self.assert_agrees(["consumer/translate", self.first], f"translate {self.first}")
        self.assertIn("requested version", self.configure("too-new", "9", code=1).stderr)

    def test_options_are_the_command_lines(self):
        for options in [
            ["beam=4", "n-best=3", "length-penalty=0.5"],
            ["top-k=5", "seed=7", "batch=3"],
            ["replace-unknown", "prefix=B A", "min-length=3", "max-length=6", "no-repeat=2"],
        ]:
            with self.subTest(options):
                client = ["./client", self.first, "threads=2"]
                found = self.assert_agrees(client, f"translate {self.first}", options)
                self.assertIn("more than 8192 tokens", found.stderr)

    def test_ensemble_and_precision(self):
        second = self.train("--epochs 1").out
        client = ["./client", self.first, f"ensemble={second}", "precision=int8"]
        self.assert_agrees(client, f"translate {self.first} {second} --precision int8", ["beam=2"])

    def test_the_library_shows_just_what_its_header_declares(self):
        listing = self.execute("nm", "-Dgj", "--defined-only", self.library).stdout
        words = next(self.prefix.rglob("heed.h")).read_text().split()
        declared = {
            word.split("(")[0] for word in words if word.startswith("heed_") and "(" in word
        }
        self.assertEqual(set(listing.split()), declared)
        self.assertIn("[libheed.so.0]", self.execute("readelf", "-d", self.library).stdout)
