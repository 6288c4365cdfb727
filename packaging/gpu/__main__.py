"""Unpacks the bundle that holds this file, once, and hands over to its stages.py."""

import hashlib
import os
import sys
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def unpack(bundle: zipfile.ZipFile, folder: Path) -> None:
    def unpack_part(name: str) -> None:
        with bundle.open(name) as part, tarfile.open(fileobj=part, mode="r|xz") as tar:
            for member in tar:
                # Unlike `extract`, this lets two threads make the same folder.
                path, content = folder / member.name, tar.extractfile(member)
                assert content
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())
                path.chmod(member.mode)

    with ThreadPoolExecutor() as pool:
        list(pool.map(unpack_part, (n for n in bundle.namelist() if n.endswith(".tar.xz"))))
    bundle.extract("commit", folder)


def main() -> None:
    path = Path(sys.argv[0]).resolve()
    with zipfile.ZipFile(path) as bundle:
        stamp = hashlib.sha256(repr([entry.CRC for entry in bundle.infolist()]).encode())
        home = Path(os.environ.get("HEED_UNPACKED", Path.home() / ".cache/heed-gpu"))
        folder = home / stamp.hexdigest()[:12]
        if not folder.exists():
            home.mkdir(parents=True, exist_ok=True)
            unfinished = Path(tempfile.mkdtemp(dir=home))
            unpack(bundle, unfinished)
            unfinished.rename(folder)
    stages = folder / "packaging/gpu/stages.py"
    os.execv(sys.executable, [sys.executable, "-B", str(stages), *sys.argv[1:]])


if __name__ == "__main__":
    main()
