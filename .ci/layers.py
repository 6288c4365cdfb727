"""Refuses an #include that goes up the layers, and LLVM's headers outside the back end.

Usage: layers.py FILE...   with paths from the root of the sources.
"""

import re
import sys
from pathlib import Path

COMPILER = ["frontend", "passes", "backend"]
# Each of these may include all that comes before it, and the compiler and the runtime too.
ABOVE = [
    "driver",
    "toolkit/data",
    "toolkit/runs",
    "toolkit/decode",
    "toolkit/train",
    "toolkit/inspect",
    "toolkit/flags",
    "api",
    "cli",
    "bench",
    "tests",
]
BELOW = {
    "ir": [],
    **{layer: ["ir"] for layer in [*COMPILER, "runtime"]},
    **{layer: ["ir", *COMPILER, "runtime", *ABOVE[:i]] for i, layer in enumerate(ABOVE)},
}


def layer_of(path: str) -> str | None:
    return next((layer for layer in BELOW if path.startswith(f"{layer}/")), None)


def faults(path: str) -> list[str]:
    own = layer_of(path)
    if own is None:
        return [f"{path}: its folder is in no layer; add it to {sys.argv[0]}"]
    found = []
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        include = re.match(r'\s*#\s*include\s*["<](.*?)[">]', line)
        if include is None:
            continue
        name = include[1]
        other = "backend" if name.startswith("llvm") else layer_of(name)
        below = [] if name.startswith("llvm") else BELOW[own]
        if other not in (None, own, *below) or name.startswith(".."):
            found.append(f"{path}:{number}: {own}/ may not include {name}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(path)) or 0)
