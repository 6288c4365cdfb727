"""A model that training left in a folder, with its vocabularies."""

import math
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from . import _core
from ._arrays import Array, pad
from ._options import Options, StrPath, as_flags
from ._text import SEPARATOR, Corpus, Line, as_files, as_lines
from .display import HeatMap
from .errors import UserError, _warn
from .model import Model, _names
from .spec import Spec, WeightSource

if TYPE_CHECKING:
    from .training import Status

_MOST_DRAWN = 20


@dataclass(frozen=True)
class Prediction:
    """A value watched within `generate` has a row for each step, the end mark's included."""

    text: str
    tokens: list[str]
    log_probability: float
    score: float
    watch: dict[str, Array]


@dataclass(frozen=True)
class Answer:
    """The best prediction is first. `warning` says why it is `cut`, or `unanswered`."""

    predictions: list[Prediction]
    source_tokens: list[str]
    warning: str
    cut: bool = False
    unanswered: bool = False

    @property
    def text(self) -> str:
        return self.predictions[0].text


def _prediction(*fields: Any) -> Prediction:
    # Weights over `past` grow with each step, and are padded with zeros.
    watch = {
        name: pad(name, value, value[0].ndim)[0] if isinstance(value, list) else value
        for name, value in fields[4].items()
    }
    return Prediction(fields[0], fields[1], fields[2], fields[3], watch)


class Trained(Spec):
    """Made by `heed.load` and `heed.train`. Several threads may use it at the same time.

    A line is a string or, for a model with several sources, a tuple. The options of search are
    those of `heed translate`, such as `beam`, `length_penalty`, `max_length` and `temperature`.
    """

    def __init__(self, core: _core.TrainedModel, machine: Options):
        super().__init__(core.spec(), machine)
        self._core = core
        self.status: Status | None = None
        """How training ended, if this came from `heed.train`."""

    def __repr__(self) -> str:
        return f"<heed.Trained {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory(prefix="heed-") as folder:
            self.save(folder)
            paths = [path for path in Path(folder).rglob("*") if path.is_file()]
            files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        return _restored, (files, self._machine)

    @overload
    def translate(self, lines: str, **options: Any) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, lines: Iterable[Line], **options: Any) -> list[str]: ...
    def translate(self, lines: str | Iterable[Line], **options: Any) -> str | list[str]:
        """The best output for each line: generated text, a label, or tags.

        `prefix` starts every output, or each with its own.
        """
        texts = []
        for text, warning in self._translate(lines, [], **options).texts():
            texts.append(text)
            if warning:
                _warn(f"line {len(texts)}: {warning}")
        return texts[0] if isinstance(lines, str) else texts

    predict = translate

    def answers(
        self, lines: str | Iterable[Line], *, watch: bool | str | Iterable[str] = (), **options: Any
    ) -> list[Answer]:
        """Tokens, scores, the `n_best` predictions, and the values named in `watch`, or all."""
        watched = (None if watch else []) if isinstance(watch, bool) else _names(watch)
        found = self._translate(lines, watched, **options).answers()
        return [Answer([_prediction(*fields) for fields in each[0]], *each[1:]) for each in found]

    def attention(
        self, lines: str | Iterable[Line], *, watch: str | Iterable[str] = (), **options: Any
    ) -> HeatMap:
        """Draws where the model looked: by default at the source; or `watch`ed names, or "all"."""
        lines = self._sources(lines)
        if len(lines) > _MOST_DRAWN:
            raise UserError(f"one picture holds at most {_MOST_DRAWN} lines, not {len(lines)}")
        watched = self._core.watches_to_draw(_names(watch))
        return HeatMap(self._core.draw(self._translate(lines, watched, **options)))

    def score(self, examples: Iterable[Line]) -> list[float]:
        """Each example's log-probability, given a field for each input; or a warning, and NaN."""
        scores = []
        for value, fault in self._core.score(as_lines("examples", examples, len(self.inputs))):
            scores.append(math.nan if fault else value)
            if fault:
                _warn(f"example {len(scores)}: it has {fault}, so no score")
        return scores

    def evaluate(self, test: Corpus, **options: object) -> dict[str, float]:
        """What `heed eval` measures, such as `perplexity`, `bleu`, `chrf` and `exact_match`.

        Fields after the model's inputs are further references.
        """
        with as_files("test", test) as files:
            pairs, notes, tokeniser = self._core.evaluate(as_flags(test=files, **options))
        figures = dict(pairs)
        for note in notes:
            _warn(note)
        if (
            "bleu" in figures
            and tokeniser != "13a"
            and not {"bleu_tokens", "tokenize"} & {*options}
        ):
            _warn(f"BLEU's tokeniser is {tokeniser}, to suit the references' script")
        for kind in ("unanswered", "cut"):
            if figures[kind]:
                _warn(f"{figures[kind]:.0f} of the lines are {kind}; `answers` says which and why")
        if unscored := figures.pop("unscored"):
            _warn(f"perplexity leaves out {unscored:.0f} of the lines; `score` says which and why")
        return figures

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        """Each vocabulary's tokens, in the order of their ids."""
        return self._core.vocabularies()

    def encode(self, examples: Iterable[Line]) -> dict[str, list[Array]]:
        """A batch for a `Model` or a `Trainer`, by input: ids, with their end marks.

        The examples may all lack their target, for `Model.predict`.
        """
        names = [each.name for each in self.inputs]
        batch: dict[str, list[Array]] = {}
        lines = as_lines("examples", examples, len(names) - 1, len(names))
        for line in lines:
            fields = line.split(SEPARATOR if SEPARATOR in line else "\t")
            if len(names) == 1:
                fields = [line]
            if self.target and len(fields) == len(names) - 1:
                fields.insert(names.index(self.target), "")
            for each, ids in zip(
                self.inputs, self._core.encode(SEPARATOR.join(fields)), strict=True
            ):
                if ids:
                    array = np.array(ids, np.int32).reshape([-1] * len(each.lengths) + each.shape)
                    batch.setdefault(each.name, []).append(
                        array if each.vocabulary else array.view(np.float32)
                    )
        if any(len(arrays) != len(lines) for arrays in batch.values()):
            raise UserError(f"some of the examples have a `{self.target}`, and some do not")
        return batch

    def model(self) -> Model:
        """The spec as a function of arrays, with a copy of the weights."""
        return Model(self._spec, self._core.weights(), self._machine)

    def state_dict(self) -> dict[str, Array]:
        """A copy of the weights."""
        return self._core.weights().arrays()

    def load_state_dict(self, weights: WeightSource, strict: bool = True) -> None:
        """As `Model.load_state_dict`. The folder is not touched."""
        block = self._core.weights()
        self._load(block, weights, strict)
        self._core = _core.TrainedModel(self._core, block, self._machine)

    def save(self, folder: StrPath, overwrite: bool = False) -> None:
        """Writes a folder that `heed.load` and the commands can use."""
        self._core.save(os.fsdecode(folder), overwrite)

    def _sources(self, lines: str | Iterable[Line]) -> list[str]:
        width = max(len(self.inputs) - 1, 1)
        return [lines] if isinstance(lines, str) else as_lines("lines", lines, width)

    def _translate(
        self,
        lines: str | Iterable[Line],
        watched: list[str] | None,
        prefix: str | Iterable[str] = "",
        **options: object,
    ) -> _core.Translation:
        given = self._sources(lines)
        prefixes = [prefix] * len(given) if isinstance(prefix, str) else list(prefix)
        if len(prefixes) != len(given):
            raise UserError(f"there are {len(given)} lines, but {len(prefixes)} prefixes")
        return self._core.translate(given, prefixes, watched, as_flags(**options))


def _restored(files: dict[str, bytes], machine: Options) -> Trained:
    with tempfile.TemporaryDirectory(prefix="heed-") as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        return Trained(_core.TrainedModel([folder], machine), machine)


def load(
    folder: StrPath,
    *more: StrPath,
    threads: int | None = None,
    precision: str | None = None,
    cpu: str | None = None,
    device: str | None = None,
) -> Trained:
    """Opens a folder that training wrote. Several are an ensemble."""
    machine = as_flags(threads=threads, precision=precision, cpu=cpu, device=device)
    return Trained(_core.TrainedModel([os.fsdecode(f) for f in (folder, *more)], machine), machine)
