"""Turns keywords into the text that the command line's flags would have."""

import os
from collections.abc import Iterable, Mapping

Options = list[tuple[str, list[str]]]
StrPath = str | os.PathLike[str]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def _values(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={_text(item)}" for name, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        # An array or a tensor of no dimensions is a number.
        if getattr(value, "ndim", None) == 0:
            return [_text(value.item())]  # type: ignore[attr-defined]
        return [_text(item) for item in value]
    return [_text(value)]


def as_flags(**keywords: object) -> Options:
    """None leaves a flag out."""
    return [(key, _values(value)) for key, value in keywords.items() if value is not None]
