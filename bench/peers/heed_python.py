"""Times one job through Heed's Python package; takes and prints JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import heed
from corpus import PAD, load


def seconds(job: Callable[[], object], passes: int = 3) -> float:
    """The median, after a pass to warm up."""
    marks = []
    for _ in range(passes + 1):
        job()
        marks.append(time.perf_counter())
    return statistics.median(b - a for a, b in zip(marks, marks[1:], strict=False))


def train(**options: Any) -> dict[str, float]:
    statuses: list[heed.Status] = []
    begin = time.perf_counter()
    trained = heed.train(**options, overwrite=True, callback=statuses.append, verbose=False)
    whole = time.perf_counter() - begin

    batches = load(Path(options["train"][0]).parent, options["batch"])[0]
    trainer = heed.Trainer(trained.model())

    def epoch() -> None:
        for src, tgt in batches:
            trainer.step(src, tgt, lengths={"S": (src != PAD).sum(1), "T": (tgt != PAD).sum(1)})

    return {"seconds": whole, "own_batches": seconds(epoch)}


def translate(folder: str, lines: list[str], beam: int, together: bool) -> dict[str, float]:
    model = heed.load(folder)
    groups = [lines] if together else [[line] for line in lines]
    return {"rate": len(lines) / seconds(lambda: [model.translate(g, beam=beam) for g in groups])}


if __name__ == "__main__":
    jobs: dict[str, Callable[..., object]] = {"train": train, "translate": translate}
    print(json.dumps(jobs[sys.argv[1]](**json.loads(sys.argv[2]))))
