#!/usr/bin/env python3
"""Write a corpus of dates as people write them, each with its ISO form."""

import argparse
import datetime
import random
from pathlib import Path

FIRST, LAST = datetime.date(1900, 1, 1), datetime.date(2099, 12, 31)
STYLES = [
    "{day} {month} {year}",
    "{day} {mon} {year}",
    "{nth} {month} {year}",
    "{nth} of {month}, {year}",
    "the {nth} of {month} {year}",
    "{month} {day}, {year}",
    "{month} {day} {year}",
    "{month} {nth}, {year}",
    "{mon} {day}, {year}",
    "{mon}. {nth} {year}",
    "{weekday}, {day} {month} {year}",
    "{weekday}, {month} {nth}, {year}",
    "{wkd} {mon} {day} {year}",
    "{dd}-{mon}-{year}",
    "{dd}.{mm}.{year}",
    "{year}/{mm}/{dd}",
]


def ordinal(day: int) -> str:
    suffix = "th" if 11 <= day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    return f"{day}{suffix}"


def written(date: datetime.date, rng: random.Random) -> str:
    text = rng.choice(STYLES).format(
        year=date.year,
        month=f"{date:%B}",
        mon=f"{date:%b}",
        mm=f"{date:%m}",
        day=date.day,
        dd=f"{date:%d}",
        nth=ordinal(date.day),
        weekday=f"{date:%A}",
        wkd=f"{date:%a}",
    )
    return rng.choice([text, text, text, text.lower(), text.upper()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets train.tsv and test.tsv")
    parser.add_argument("--train", type=int, default=20_000, help="dates to train on")
    parser.add_argument("--test", type=int, default=500, help="other dates, to test on")
    args = parser.parse_args()

    rng = random.Random(1)
    days = rng.sample(range(FIRST.toordinal(), LAST.toordinal() + 1), args.train + args.test)
    lines = [f"{written(date, rng)}\t{date}\n" for date in map(datetime.date.fromordinal, days)]
    args.folder.mkdir(parents=True, exist_ok=True)
    (args.folder / "train.tsv").write_text("".join(lines[: args.train]))
    (args.folder / "test.tsv").write_text("".join(lines[args.train :]))


if __name__ == "__main__":
    main()
