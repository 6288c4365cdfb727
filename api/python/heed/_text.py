"""Examples in memory, as the lines and files that the runtime reads."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from ._options import StrPath
from .errors import UserError

Line = str | Sequence[object]
"""Text; or one field for each input."""
Corpus = StrPath | Iterable[StrPath] | Iterable[Sequence[object]]
"""One table, a file for each input, or the examples themselves, with a field for each input."""

_SEPARATOR = re.compile(r"[\t\r\n]")


def _field(value: object) -> str:
    """Tags and numbers may be given as a list."""
    if isinstance(value, bytes):
        return _field(value.decode("utf-8", "surrogateescape"))
    if isinstance(value, str):
        return _SEPARATOR.sub(" ", value)
    if isinstance(value, Iterable):
        return " ".join(map(_field, value))
    # A table's empty cell comes as None or NaN.
    return "" if value is None or value != value else str(value)


def as_line(line: Line) -> str:
    if isinstance(line, str):
        return line
    if not isinstance(line, tuple | list):
        raise UserError(f"a line is a string, or a tuple with one for each input, not {line!r}")
    return "\t".join(map(_field, line))


@contextmanager
def as_files(name: str, corpus: Corpus | None) -> Iterator[Corpus | None]:
    """Examples are written to line-aligned files, which last as long as the context."""
    if corpus is None or isinstance(corpus, str | PathLike):
        yield corpus
        return
    rest: Iterator[Any] = iter(corpus)
    first = next(rest, None)
    if first is None:
        raise UserError(f"`{name}` is empty")
    if isinstance(first, str | PathLike):
        yield [first, *rest]
        return
    width = len(first) if isinstance(first, tuple | list) else 0
    with tempfile.TemporaryDirectory(prefix="heed-") as folder:
        paths = [Path(folder, f"{name}.{column + 1}") for column in range(width)]
        with ExitStack() as stack:
            files = [
                stack.enter_context(path.open("w", encoding="utf-8", errors="surrogateescape"))
                for path in paths
            ]
            for number, example in enumerate(chain([first], rest)):
                if not isinstance(example, tuple | list) or len(example) != width:
                    raise UserError(
                        f"example {number} of `{name}` is not a tuple with a field for each input"
                    )
                for file, value in zip(files, example, strict=True):
                    file.write(_field(value) + "\n")
        yield paths
