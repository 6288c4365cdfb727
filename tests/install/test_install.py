"""Installs Heed in each of the ways that users do, and uses it away from the checkout.

`./dev test-install` makes the packages, and then runs this. Run as root, it does the using as the
user `nobody`, to whom the installation is read-only.
"""

import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.search(r"project\(Heed VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
IS_ROOT = os.geteuid() == 0
NOBODY = pwd.getpwnam("nobody")
SUDO = [] if IS_ROOT else ["sudo"]

PAIRS = "".join(f"{a} {b}\t{b} {a}\n" for a in "abcde" for b in "abcde")
TRAIN = """heed train bahdanau_gru --train pairs.tsv --valid pairs.tsv --out run --tokens word \
    --set Embed=16 --set Hidden=32 --set drop=0 --lr 0.02 --epochs 80 --valid-every 80"""
# The C API and an exported library differ only in their prefix, and in how they load.
CLIENT = """
#include <stdio.h>
#include <{name}.h>

int main(void) {{
  const char* line = "a d";
  {name}_model* model = NULL;
  {name}_answers* answers = NULL;
  if ({name}_load({folder}NULL, &model) || {name}_translate(model, &line, 1, NULL, &answers))
    return 1;
  puts({name}_answers_text(answers, 0, 0));
}}
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    if done.returncode != 0:
        raise AssertionError(
            f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def package(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


class Installed:
    """A mixin. `install` fills `prefix`, whose bin folder has the command."""

    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.scratch.chmod(0o755)
        cls.prefix = cls.scratch / "a prefix"
        cls.home = cls.scratch / "home"
        cls.home.mkdir()
        if IS_ROOT:
            os.chown(cls.home, NOBODY.pw_uid, NOBODY.pw_gid)
        cls.install()
        (cls.home / "pairs.tsv").write_text(PAIRS)
        cls.shell(TRAIN)

    @classmethod
    def shell(cls, script):
        user = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
        environment = {"PATH": f"{cls.prefix}/bin:/usr/bin:/bin", "HOME": str(cls.home)}
        return run("bash", "-ec", script, cwd=cls.home, env=environment, **user if IS_ROOT else {})

    def test_the_command_is_the_installed_one(self):
        found = self.shell("command -v heed; heed --version")
        self.assertEqual(found, f"{self.prefix}/bin/heed\nheed {VERSION}\n")

    def test_a_shipped_model_has_learned(self):
        self.assertEqual(self.shell("printf 'a d\\ne b\\n' | heed translate run"), "d a\nb e\n")

    def test_a_new_spec_checks(self):
        self.assertIn("Translator:", self.shell("heed new mine --from luong_dot; heed check mine"))

    def test_an_exported_model_translates(self):
        (self.home / "small.c").write_text(CLIENT.format(name="small", folder=""))
        self.shell("heed export run --out out --name small --cpu native; mv out moved")
        self.shell("cc small.c -Imoved -Lmoved -lsmall -Wl,-rpath,moved -o small")
        self.assertEqual(self.shell("./small"), "d a\n")
        self.assertNotRegex(self.shell("ldd small"), f"LLVM|{self.prefix}/lib/python")

    @unittest.skipUnless(shutil.which("mpirun"), "Open MPI is not installed")
    def test_two_ranks_train(self):
        ranks = "OMPI_MCA_oob_tcp_if_include=lo mpirun --oversubscribe -n 2 --mca btl self,vader"
        self.shell(f"{ranks} {TRAIN.replace('--out run', '--out shared')} --threads 1")
        self.assertEqual(self.shell("echo a d | heed translate shared"), "d a\n")


class Native(Installed):
    def test_the_models_and_docs_can_be_read(self):
        self.assertIn("Tagger:", self.shell(f"heed check '{self.prefix}/share/heed/models/tagger'"))
        for name in ["doc/heed/LICENSE", "doc/heed/docs/tutorial.md", "heed/editors/package.json"]:
            self.assertTrue((self.prefix / "share" / name).is_file(), name)

    def test_a_c_program_links_the_library(self):
        (self.home / "client.c").write_text(CLIENT.format(name="heed", folder='"run", '))
        (self.home / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.25)\nproject(Client C)\n"
            f"find_package(Heed {VERSION} REQUIRED)\n"
            "add_executable(client client.c)\ntarget_link_libraries(client Heed::heed)\n"
        )
        self.shell("cmake -B build -G Ninja && ninja -C build")
        self.assertEqual(self.shell("build/client"), "d a\n")


class Prefix(Native, unittest.TestCase):
    @classmethod
    def install(cls):
        run("cmake", "--install", ROOT / "build-deb", "--prefix", cls.prefix)


@unittest.skipUnless(IS_ROOT or shutil.which("sudo"), "installing a .deb needs root")
@unittest.skipIf(Path("/usr/bin/heed").exists(), "this would remove the Heed that is installed")
class Deb(Native, unittest.TestCase):
    @classmethod
    def install(cls):
        cls.prefix = Path("/usr")
        cls.addClassCleanup(run, *SUDO, "dpkg", "--purge", "heed")
        run(*SUDO, "dpkg", "--install", package("*.deb"))

    def test_it_depends_on_its_libraries_but_not_on_mpi(self):
        depends = run("dpkg-deb", "--field", package("*.deb"), "Depends")
        for library in ["libllvm19", "libicu", "libsentencepiece"]:
            self.assertIn(library, depends)
        self.assertNotRegex(depends, "mpi|-dev")

    def test_pkg_config_finds_the_library(self):
        (self.home / "plain.c").write_text(CLIENT.format(name="heed", folder='"run", '))
        self.assertEqual(
            self.shell("cc plain.c $(pkg-config --cflags --libs heed); ./a.out"), "d a\n"
        )

    def test_the_shells_find_their_completions(self):
        bash = (
            ". /usr/share/bash-completion/bash_completion; __load_completion heed; complete -p heed"
        )
        self.assertIn("-F _heed", self.shell(f"set +e; {bash}"))
        zsh = "autoload -U compinit; compinit -D; print $_comps[heed]"
        self.assertEqual(self.shell(f"zsh -c '{zsh}'"), "_heed\n")
        self.assertRegex(self.shell("""fish -c 'complete -C "heed gradc"'"""), r"^gradcheck\t")


class Python(Installed):
    @classmethod
    def pip_install(cls, *arguments, **options):
        run(sys.executable, "-m", "venv", cls.prefix)
        run(cls.prefix / "bin/pip", "install", *arguments, **options)

    def test_the_package_trains_and_translates(self):
        script = """
import heed, importlib.metadata
print(heed.__version__, importlib.metadata.version("heed"), *heed.load("run").translate(["a d"]))
heed.train("luong_dot", "pairs.tsv", "other", set={"Embed": 4, "Hidden": 4}, tokens="word", steps=1)
"""
        self.assertEqual(self.shell(f"python -c '{script}'"), f"{VERSION} {VERSION} d a\n")
        self.assertIn("perplexity", self.shell("heed eval other --test pairs.tsv").lower())


class Wheel(Python, unittest.TestCase):
    @classmethod
    def install(cls):
        cls.pip_install(package("*.whl"))

    def test_it_takes_only_the_language_runtimes_from_the_system(self):
        (folder,) = self.prefix.glob("lib/*/site-packages/heed")
        for program in [folder / "bin/heed", *folder.glob("_core*.so")]:
            needs = dict(re.findall(r"(lib[\w+]+)\S* => (.*)", run("ldd", program)))
            self.assertIn("heed.libs", needs["libLLVM"])
            outside = {name for name, path in needs.items() if "heed.libs" not in path}
            self.assertLessEqual(outside, {"libc", "libm", "libz", "libstdc++", "libgcc_s"})

    def test_it_carries_licences_and_no_mpi(self):
        with zipfile.ZipFile(package("*.whl")) as wheel:
            names = "\n".join(wheel.namelist())
        for licence in ["libllvm19", "libcsv3", "liblzma5", "common-licenses/LGPL-2.1"]:
            self.assertIn(f"dist-info/licenses/bundled/{licence}", names)
        self.assertNotRegex(names, "libmpi|libopen-")


class Git(Python, unittest.TestCase):
    """Builds the last commit, and not the working tree."""

    @classmethod
    def install(cls):
        # With the build folder in the same place as the checkout's, ccache has the objects.
        sharing = {"TMPDIR": str(cls.scratch), "CCACHE_BASEDIR": str(cls.scratch)}
        environment = os.environ | sharing | {"SKBUILD_BUILD_DIR": "build"}
        cls.pip_install("--no-cache-dir", f"git+{ROOT.as_uri()}", env=environment)


class MissingLibrary(unittest.TestCase):
    def test_pip_and_the_manual_name_what_to_install(self):
        listed = re.search(r"source_packages=\((.*?)\)", (ROOT / "dev").read_text(), re.S)[1]
        with self.assertRaises(AssertionError) as failure, tempfile.TemporaryDirectory() as out:
            run(
                *[ROOT / ".cache/python/bin/pip", "wheel", "--no-build-isolation", "-w", out, ROOT],
                env=os.environ | {"CMAKE_ARGS": "-DCMAKE_IGNORE_PREFIX_PATH=/;/usr"},
            )
        for text in [str(failure.exception), (ROOT / "docs/install.md").read_text()]:
            command = re.search(r"install --no-install-recommends((?:.*\\\n)*.*)", text)[1]
            self.assertEqual(command.replace("\\", "").split(), ["python3-dev", *listed.split()])


if __name__ == "__main__":
    os.umask(0o022)
    unittest.main()
