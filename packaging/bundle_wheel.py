"""Makes a wheel self-contained: adds the shared libraries that it needs, and their licences.

usage: bundle_wheel.py WHEEL FOLDER
"""

import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path


def run(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=subprocess.DEVNULL)


def debian_package(library: Path) -> str:
    """auditwheel has put a hash in the library's name."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)
    owners = subprocess.check_output(["dpkg-query", "--search", f"*-linux-gnu/{name}"], text=True)
    return owners.split(":")[0]


def add_licences(info: Path) -> None:
    folder = info / "licenses" / "bundled"
    # Debian's notices refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for package in map(debian_package, info.parent.glob("heed.libs/*")):
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)
    (licence,) = (file for file in files("nanobind") or [] if file.match("licenses/LICENSE"))
    (folder / "nanobind").write_text(licence.read_text())


def main(wheel: str, out: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # MPI's library must be the one that belongs to the user's mpirun.
        run("auditwheel", "repair", wheel, "--exclude", "libmpi.so*", "-z", "0", "-w", scratch)
        run("wheel", "unpack", *scratch.glob("*.whl"), "--dest", scratch)
        (info,) = scratch.glob("*/*.dist-info")
        add_licences(info)
        run("wheel", "pack", info.parent, "--dest-dir", out)


if __name__ == "__main__":
    main(*sys.argv[1:])
