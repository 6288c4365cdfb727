"""The text that Heed and its peers train on: a few batches' worth of lines, and vocabularies."""

import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
T5_TOKENS = 32128
Lines = list[list[str]]


@dataclass
class Workload:
    src: Lines
    tgt: Lines
    src_vocab: list[str]
    tgt_vocab: list[str]
    end_marks: bool = True

    @property
    def tokens(self) -> int:
        return sum(len(line) + self.end_marks for line in self.tgt)

    def write(self, folder: Path) -> None:
        for side, lines, vocab in (
            ("src", self.src, self.src_vocab),
            ("tgt", self.tgt, self.tgt_vocab),
        ):
            (folder / f"{side}.txt").write_text(
                "".join(" ".join(line) + "\n" for line in lines), "utf-8"
            )
            (folder / f"{side}.vocab").write_text("\n".join(SPECIALS + vocab) + "\n", "utf-8")


def vocabulary(lines: Lines) -> list[str]:
    return [
        word for word, n in Counter(word for line in lines for word in line).most_common() if n >= 2
    ]


def batches_of(src: Lines, tgt: Lines, batch: int, count: int) -> Workload:
    """`count` batches of a sorted epoch, evenly spaced, so that their lengths are an epoch's."""
    order = list(range(len(src)))
    random.Random(0).shuffle(order)
    order.sort(key=lambda i: (len(tgt[i]), len(src[i])))
    starts = [int((k + 0.5) / count * (len(order) // batch)) * batch for k in range(count)]
    chosen = [i for start in starts for i in order[start : start + batch]]
    return Workload(
        [src[i] for i in chosen], [tgt[i] for i in chosen], vocabulary(src), vocabulary(tgt)
    )


def multi30k(data: Path, text: str, batch: int, count: int) -> Workload:
    """German to English. `text` is words, characters, classes, tags, joint (one vocabulary) or t5.

    The last is joint, with unused words that bring the vocabulary to the size of T5's.
    """
    src, tgt = (
        [line.split() for line in (data / f"train.{side}").read_text("utf-8").splitlines()]
        for side in ("de", "en")
    )
    if text == "characters":
        src, tgt = ([list("_".join(line)) for line in side] for side in (src, tgt))
    elif text == "classes":
        tgt = [[f"c{len(line) % 5}"] for line in tgt]
    elif text == "tags":
        tgt = [[f"t{min(len(word), 16)}" for word in line] for line in src]
    workload = batches_of(src, tgt, batch, count)
    workload.end_marks = text not in ("classes", "tags")
    if text in ("joint", "t5"):
        words = vocabulary(src + tgt)
        if text == "t5":
            words += [f"unused{i}" for i in range(len(SPECIALS + words), T5_TOKENS)]
        workload.src_vocab = workload.tgt_vocab = words
    return workload


def synthetic(words: int, source_length: int, lines: int) -> Workload:
    """Random words, with targets of 13."""
    rng, vocab = random.Random(0), [f"w{i}" for i in range(words - len(SPECIALS))]
    src, tgt = (
        [rng.choices(vocab, k=length) for _ in range(lines)] for length in (source_length, 13)
    )
    return Workload(src, tgt, vocab, vocab)
