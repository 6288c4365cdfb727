"""Times Heed in bf16 on more and more of the CPU's threads, and PyTorch on all of them."""

import os
import sys
import tempfile

from contestants import Case, arena, surviving
from tables import head, row, times

MODELS = ["bahdanau_gru", "luong_dot", "transformer"]
LIMIT_SECONDS = 40


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    counts = [*(2**power for power in range((cores - 1).bit_length())), cores]
    head("Model", *(f"Heed on {count}" for count in counts), f"PyTorch on {cores}", "Ratio")
    for model in sys.argv[1:] or MODELS:
        ours: dict[int, float] = {}
        theirs = 0.0
        with arena(Case(model, batches=4)) as field, tempfile.TemporaryDirectory() as cache:
            for count in counts:
                with surviving(f"{model}, Heed on {count}"):
                    flags = "--precision", "bf16", "--threads", str(count)
                    ours[count] = field.heed(
                        *flags, cache=cache, repeats=max(count // 4, 1), limit_s=LIMIT_SECONDS
                    ).tokens_per_s
            with surviving(f"{model}, PyTorch"):
                theirs = field.peer("PyTorch bf16", LIMIT_SECONDS).tokens_per_s
        ratio = times(ours[cores] / theirs) if cores in ours and theirs else ""
        row(model, *(ours.get(count, "") for count in counts), theirs or "", ratio)


if __name__ == "__main__":
    main()
