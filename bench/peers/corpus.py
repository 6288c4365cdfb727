"""Reads a workload into the batches that Heed makes of it, and times passes over them."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

PAD, UNK, BOS, EOS = range(4)
Batch = tuple[np.ndarray, np.ndarray]


def lines_of(path: Path) -> list[str]:
    return path.read_text("utf-8").removesuffix("\n").split("\n")


def encode(lines: list[str], tokens: list[str]) -> list[list[int]]:
    ids = {token: i for i, token in enumerate(tokens)}
    return [[ids.get(word, UNK) for word in line.split()] + [EOS] for line in lines]


def padded(rows: list[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([row + [PAD] * (width - len(row)) for row in rows], np.int64)


def load(folder: Path, size: int) -> tuple[list[Batch], int, int]:
    """Returns batches of similar length in shuffled order, and both vocabularies' sizes."""
    tokens = [lines_of(folder / f"{side}.vocab") for side in ("src", "tgt")]
    src = encode(lines_of(folder / "src.txt"), tokens[0])
    tgt = encode(lines_of(folder / "tgt.txt"), tokens[1])
    order = sorted(range(len(src)), key=lambda i: (len(tgt[i]), len(src[i])))
    groups = [order[i : i + size] for i in range(0, len(order), size)]
    batches = [(padded([src[i] for i in g]), padded([tgt[i] for i in g])) for g in groups]
    shuffled = np.random.default_rng(0).permutation(len(batches))
    return [batches[i] for i in shuffled], len(tokens[0]), len(tokens[1])


def training_flags(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model")
    parser.add_argument("workload", type=Path)
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    for name in ("embed", "hidden", "batch", "passes"):
        parser.add_argument(f"--{name}", type=int, required=True)
    return parser


def report_training(
    train: Callable[[list[Batch]], float], batches: list[Batch], passes: int
) -> None:
    """`train` takes a step on each batch and returns the last loss. The first pass warms up."""
    train(batches[:1])
    first_step_at = time.time()
    train(batches[1:] or batches)
    seconds = []
    for _ in range(passes):
        begin = time.perf_counter()
        loss = train(batches)
        seconds.append(time.perf_counter() - begin)
    print(json.dumps({"seconds": seconds, "first_step_at": first_step_at, "loss": loss}))
