"""Makes the bundle that tests and times Heed on a machine with a GPU and no network.

The bundle is a zip file that Python runs. Beside its scripts it holds compressed parts, which
unpack into the checkout's layout, with the shared libraries in lib/.
"""

import argparse
import hashlib
import io
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SHARED = ROOT / os.environ.get("HEED_SHARED", "../shared")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heed-bundle"
MOST_BYTES = 60_000_000
SOURCES = ["models", "examples", "bench", "tests", "packaging/gpu", ":!*.cpp", ":!*.h"]
# The other machine's own must be used.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|cuda|cublasLt)\.so")

Files = dict[str, Path]  # By their paths in the bundle.


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def sources() -> Files:
    names = output("git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *SOURCES)
    return {name: ROOT / name for name in names.splitlines() if (ROOT / name).is_file()}


def shared_data() -> Files:
    files: Files = {}
    for folder in (SHARED / "golden", SHARED / "data/multi30k/tok"):
        if not folder.is_dir():
            raise SystemExit(f"{folder} is missing: set HEED_SHARED to the folder that holds it")
        paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
        files |= {f"shared/{path.relative_to(SHARED)}": path for path in paths}
    return files


def programs(build: Path) -> Files:
    files = {"build/bin/heed": build / "bin/heed"}
    for pattern in ("bin/cuda_test", "standin/*.so*"):
        found = {f"build/{path.relative_to(build)}": path for path in build.glob(pattern)}
        if not found:
            print(f"warning: {build} has no {pattern}, so the bundle has none")
        files |= found
    return files


def python_package(build: Path, *patterns: str) -> Files:
    paths = (path for pattern in patterns for path in (build / "python").glob(pattern))
    return {f"build/{path.relative_to(build)}": path for path in paths}


def libraries(binaries: Files) -> Files:
    found = re.findall(r"(\S+) => (/\S+)", output("ldd", *binaries.values()))
    return {f"lib/{name}": Path(path).resolve() for name, path in found if not SYSTEM.match(name)}


def relocated(binaries: Files, scratch: Path) -> Files:
    """Stripped copies that look in lib/. LD_LIBRARY_PATH would force it on Python too."""
    copies = {}
    for name, path in binaries.items():
        copy = copies[name] = scratch / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        output("strip", "-o", copy, path)
        search = f"$ORIGIN:$ORIGIN/{os.path.relpath(scratch / 'lib', copy.parent)}"
        # Unlike a RUNPATH, an RPATH also serves the libraries' own needs.
        output("patchelf", "--force-rpath", "--set-rpath", search, copy)
    return copies


def part(files: Files, preset: int = 1) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as tar:
        for name, path in files.items():
            tar.add(path, name)
    return lzma.compress(buffer.getvalue(), preset=preset)


def cached_part(files: Files) -> bytes:
    """What seldom changes is compressed hard, which takes minutes, and only once."""
    stamps = [(name, path.stat().st_size, path.stat().st_mtime_ns) for name, path in files.items()]
    kept = CACHE / hashlib.sha256(repr(stamps).encode()).hexdigest()
    if not kept.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = kept.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(part(files, preset=6))
        unfinished.replace(kept)
    return kept.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("bundle", type=Path, help="the file to write")
    parser.add_argument("--python", type=Path, help="a build folder with the Python package")
    args = parser.parse_args()

    binaries, texts = programs(args.build.resolve()), sources()
    if args.python:
        binaries |= python_package(args.python.resolve(), "heed/_core.*.so")
        texts |= python_package(args.python.resolve(), "*.py", "heed/*.py")
    args.bundle.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        scratch = Path(folder)
        parts = [pool.submit(cached_part, dict([entry])) for entry in libraries(binaries).items()]
        parts += [pool.submit(cached_part, shared_data()), pool.submit(part, texts)]
        parts += [
            pool.submit(part, dict([entry])) for entry in relocated(binaries, scratch).items()
        ]
        with zipfile.ZipFile(scratch / "bundle", "w") as bundle:
            bundle.write(HERE / "__main__.py", "__main__.py")
            bundle.writestr("commit", output("git", "describe", "--always", "--dirty"))
            for number, each in enumerate(parts):
                bundle.writestr(f"{number}.tar.xz", each.result())
        shutil.move(scratch / "bundle", args.bundle)
    size = args.bundle.stat().st_size
    print(f"{args.bundle}: {size / 1e6:.1f} MB. Run `python3 {args.bundle.name} --help` for more.")
    if size > MOST_BYTES:
        raise SystemExit(f"That is over {MOST_BYTES / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
