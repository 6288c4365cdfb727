"""Makes a decoding peer behave as `heed translate` does, so that both are timed the same way."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path


def decoding_flags(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="a model that Heed trained on words")
    parser.add_argument("--precision", choices=["f32", "bf16", "int8"], required=True)
    for name in ("beam", "batch", "max-length"):
        parser.add_argument(f"--{name}", type=int, required=True)
    return parser


def serve(translate: Callable[[list[str]], list[str]]) -> None:
    """Answers each group of lines, which an empty line ends, line for line."""
    group = []
    for line in sys.stdin:
        if line.strip():
            group.append(line)
        else:
            print(*translate(group), "", sep="\n", flush=True)
            group = []
