"""Heed's exceptions and its warning."""

import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal


class Error(Exception):
    """Any failure of Heed's, such as training that diverges."""


class UserError(Error, ValueError):
    """A mistake in the arguments, the spec or the files. The message names the cause."""


class InternalError(Error):
    """A bug in Heed."""


class HeedWarning(UserWarning):
    """About a spec that compiles, a cut output, text that was left out, or a skipped step."""


@dataclass(frozen=True)
class Diagnostic:
    """Lines and columns count from 1, columns in bytes. They are 0 where there is no place."""

    severity: Literal["error", "warning"]
    message: str
    file: str
    line: int
    column: int
    notes: list[str]
    help: str


class SpecError(UserError):
    """A spec that does not compile. Its text is what `heed check` prints."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()):
        super().__init__(message)
        self.diagnostics = list(diagnostics)


# A line that quotes the spec is left alone, and so is a word that only starts like a flag.
_FLAG = re.compile(r"^ *\d* \|.*$|(?<=[ `(])--([a-z][a-z\d-]*)(?![\w/]|\.\w)|^--([a-z\d-]+)", re.M)
# The files that stand for examples in memory.
_TEMPORARY = re.compile(r"\S*/(\w+)\.1\.json-strings(?: and \S+\.json-strings)*")
# A message may quote a file, whose text must not command the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _reworded(message: str) -> str:
    """The runtime's messages name flags, which are keywords here."""

    def keyword(match: re.Match[str]) -> str:
        if match.lastindex is None:
            return match[0]
        name = match[match.lastindex].replace("-", "_")
        return name if message[: match.start()].endswith("`") else f"`{name}`"

    message = _TEMPORARY.sub(r"`\1`", message)
    printable = _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", message)
    return _FLAG.sub(keyword, printable).rstrip("\n")


def _from_core(kind: str, message: str, detail: Any = None) -> Exception:
    if kind == "OSError":
        return OSError(detail, message)
    if kind == "SpecError":
        return SpecError(_reworded(message), [Diagnostic(*fields) for fields in detail])
    return globals()[kind](_reworded(message))


def _warn(message: str) -> None:
    """Blames the first caller outside the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(_reworded(message), HeedWarning, stacklevel=level)
