"""Examples in memory, as the lines and files that the runtime reads."""

import json
import os
import reprlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, cast

from ._options import StrPath
from .errors import UserError

Line = str | Sequence[object]
"""Text; or one field for each input."""
Corpus = StrPath | Iterable[StrPath] | Iterable[Sequence[object]]
"""One table, a file for each input, or the examples themselves, with a field for each input."""

SEPARATOR = "\x1f"
"""Between the fields of a line, in place of tabs, which fields may then hold."""


def _field(value: object) -> str:
    """Tags and numbers may be given as a list."""
    if isinstance(value, bytes):
        return _field(value.decode("utf-8", "surrogateescape"))
    if isinstance(value, str):
        return value.replace(SEPARATOR, " ")
    if isinstance(value, Iterable):
        return " ".join(map(_field, value))
    # A table's empty cell comes as None or NaN, and turns its column's whole numbers into floats.
    if value is None or value != value:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _rows(name: str, rows: Iterable[Any]) -> Iterator[Any]:
    """To iterate over a dict or a data frame gives its column names."""
    if isinstance(rows, str | Mapping) or hasattr(rows, "columns"):
        raise UserError(f"`{name}` takes a list of examples, not one {type(rows).__name__}")
    return iter(rows)


def _fields(name: str, number: int, example: object, widths: Sequence[int]) -> list[str]:
    is_row = isinstance(example, tuple | list) or getattr(example, "ndim", 0) == 1
    fields = [_field(value) for value in cast(Iterable[object], example)] if is_row else []
    if len(fields) not in widths or not fields:
        counts = " or ".join(str(width) for width in widths if width)
        raise UserError(
            f"example {number} of `{name}` is not a tuple of {counts or 'text'}, "
            f"with a field for each input; it is {reprlib.repr(example)}"
        )
    return fields


def as_lines(name: str, lines: Iterable[Line], *widths: int) -> list[str]:
    """A string is a line as it stands, with tabs between its fields."""
    return [
        line if isinstance(line, str) else SEPARATOR.join(_fields(name, number, line, widths))
        for number, line in enumerate(_rows(name, lines))
    ]


@contextmanager
def as_files(name: str, corpus: Corpus | None) -> Iterator[Corpus | None]:
    """Examples are written to line-aligned files, which last as long as the context."""
    if corpus is None or isinstance(corpus, str | PathLike):
        yield corpus
        return
    rest = _rows(name, corpus)
    first = next(rest, None)
    if first is None:
        raise UserError(f"`{name}` is empty")
    if isinstance(first, str | PathLike):
        if not os.path.exists(first):
            raise UserError(
                f"there is no file {first!r}; in `{name}`, a string is a path, "
                "and an example is a tuple, even of one field"
            )
        yield [first, *rest]
        return
    width = len(first) if isinstance(first, Sized) else 0
    with tempfile.TemporaryDirectory(prefix="heed-") as folder:
        paths = [Path(folder, f"{name}.{column + 1}.json-strings") for column in range(width)]
        with ExitStack() as stack:
            # The byte-order mark overrules an `encoding` that is meant for other files.
            files = [
                stack.enter_context(path.open("w", encoding="utf-8-sig", errors="surrogateescape"))
                for path in paths
            ]
            for number, example in enumerate(chain([first], rest)):
                texts = _fields(name, number, example, [width])
                for file, given, text in zip(files, example, texts, strict=True):
                    # A list stays one, since it may hold several references.
                    is_texts = isinstance(given, list | tuple) and all(
                        isinstance(x, str) for x in given
                    )
                    file.write(json.dumps(given if is_texts else text, ensure_ascii=False) + "\n")
        yield paths
