"""Training on text, as `heed train` does it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _core
from ._options import StrPath, as_flags
from ._text import Corpus, as_files
from .errors import UserError, _reworded, _warn
from .spec import _source
from .trained import Trained, load


class StopTraining(Exception):
    """Raise it in a callback: `train` saves, and returns."""


@dataclass(frozen=True)
class Status:
    """Losses are for each target token, so that their exponent is the perplexity."""

    epoch: int
    epoch_share: float
    steps: int
    skipped_steps: int
    train_loss: float
    """Since the last report."""
    lr: float
    target_tokens_per_s: float
    best_step: int
    valid_loss: float | None
    valid_metric: float | None
    """The value of `metric`, unless that is perplexity."""

    def __str__(self) -> str:
        valid = "" if self.valid_loss is None else f", valid loss {self.valid_loss:.4f}"
        metric = "" if self.valid_metric is None else f", metric {self.valid_metric:.2f}"
        return (
            f"epoch {self.epoch}, step {self.steps}: loss {self.train_loss:.4f}{valid}{metric}, "
            f"{self.target_tokens_per_s:.0f} tokens/s"
        )


def train(
    spec: StrPath,
    train: Corpus | None = None,
    out: StrPath | None = None,
    *,
    valid: Corpus | None = None,
    callback: Callable[[Status], object] | None = None,
    on_report: Callable[[Status], object] | None = None,
    verbose: bool = True,
    **options: Any,
) -> Trained:
    """Trains a spec (its text, its file or its name) into the folder `out`, and loads the result.

    `train` and `valid` are a table, a file for each input, or tuples of text. The options are the
    flags of `heed train`, as in `epochs=10, set={"Hidden": 256}, config="run.toml"`.

    `callback` is called after each step, and `on_report` after each epoch and validation. If one
    raises, or on Ctrl-C, a checkpoint is saved first, from which `resume=True` goes on.
    """
    if not isinstance(spec, str | os.PathLike):
        raise UserError(
            "`train` takes a spec's text, file or name; for a model's weights, add `init=FILE`"
        )

    def note(line: str) -> None:
        if verbose:
            print(_reworded(line), file=sys.stderr)

    def report(fields: tuple[Any, ...]) -> None:
        note(str(Status(*fields)))
        if on_report is not None:
            on_report(Status(*fields))

    step = None if callback is None else lambda fields: callback(Status(*fields))
    with as_files("train", train) as train_files, as_files("valid", valid) as valid_files:
        flags = as_flags(train=train_files, valid=valid_files, out=out, **options)
        folder, last, raised = _core.train(*_source(spec), flags, note, _warn, step, report)
    status = Status(*last)
    if raised is not None and not isinstance(raised, StopTraining):
        note(f"interrupted after step {status.steps}, and saved; add resume=True to continue")
        raise raised
    machine = {key: options.get(key) for key in ("threads", "precision", "cpu", "device")}
    trained = load(os.fsdecode(folder), **machine)
    trained.status = status
    return trained
