"""A checked spec: what it declares, and how a call's arguments meet its inputs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from . import _core
from ._arrays import ArrayLike, as_arrays, as_numpy, depth, pad
from ._options import Options, StrPath, as_flags
from .display import Listing
from .errors import UserError, _warn

Lengths = Mapping[str, ArrayLike] | ArrayLike
Settings = Mapping[str, float]
WeightSource = StrPath | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Input:
    """Its array is the batch, then `lengths`, then `shape`. Floats have no `vocabulary`."""

    name: str
    lengths: list[str]
    shape: list[int]
    vocabulary: str


@dataclass(frozen=True)
class Parameter:
    name: str
    shape: list[int]
    axes: str
    frozen: bool


def _source(spec: StrPath) -> tuple[str, str | None]:
    """Every spec has a brace, and hardly any path."""
    if isinstance(spec, str) and ("{" in spec or "\n" in spec) and not os.path.isfile(spec):
        return "spec.heed", spec
    return os.fsdecode(spec), None


def _tensor_file(weights: WeightSource) -> _core.TensorFile:
    if isinstance(weights, Mapping):
        return _core.TensorFile.of(as_arrays(weights))
    return _core.TensorFile.read(os.fsdecode(weights))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"


class Spec:
    """The declarations that `Model`, `Trained` and a PyTorch module share."""

    def __init__(self, core: _core.Spec, machine: Options):
        self._spec, self._machine = core, machine
        about = core.describe()
        self.name: str = about["name"]
        self.inputs = [Input(*fields) for fields in about["inputs"]]
        self.target: str = about["target"]
        """The input that is generated or predicted; or empty."""
        self.parameters = [Parameter(*fields) for fields in about["parameters"]]
        self.axes: dict[str, int] = about["axes"]
        self.constants: dict[str, float] = about["constants"]
        self.watches: dict[str, list[str]] = about["watches"]
        """The axes of each watched value, after the batch."""
        self._is_function: bool = about["is_function"]

    def ir(self, **options: object) -> Listing:
        """What `heed ir` prints, with its flags: `mode`, `emit`, `after`, `source`, and so on."""
        return Listing(self._spec.ir(self._machine + as_flags(**options)))

    def _load(self, block: _core.Weights, weights: WeightSource, strict: bool) -> None:
        file, names = _tensor_file(weights), [each.name for each in self.parameters]
        unknown = sorted(set(file.names()) - set(names))
        if unknown and (strict or len(unknown) == len(file.names())):
            raise UserError(
                f"the model has no {', '.join(unknown[:5])}{', ...' * (len(unknown) > 5)}; "
                f"its parameters are {', '.join(names)}"
            )
        block.load(file, strict)

    def _named(
        self, positional: Sequence[ArrayLike], named: Mapping[str, ArrayLike]
    ) -> dict[str, ArrayLike]:
        names = [each.name for each in self.inputs]
        if len(positional) > len(names):
            raise UserError(
                f"`{self.name}` has {len(names)} inputs ({', '.join(names)}), "
                f"but {len(positional)} were given"
            )
        inputs = dict(zip(names, positional, strict=False))
        for name in named.keys() & inputs.keys():
            raise UserError(f"`{name}` is given twice")
        return inputs | dict(named)

    def _lengths_by_axis(self, lengths: Lengths | None) -> dict[str, ArrayLike]:
        if lengths is None:
            return {}
        axes = {axis: axis for each in self.inputs for axis in each.lengths}
        if not isinstance(lengths, Mapping):
            if len(axes) != 1:
                raise UserError(f"`lengths` must be a dict; the lengths are {_listed(axes)}")
            lengths = {next(iter(axes)): lengths}
        axes |= {each.name: each.lengths[0] for each in self.inputs if len(each.lengths) == 1}
        by_axis: dict[str, ArrayLike] = {}
        for name, given in lengths.items():
            if name not in axes:
                raise UserError(f"`lengths` has `{name}`, but can have {_listed(axes)}")
            values = as_numpy(given)
            if not np.array_equal(by_axis.setdefault(axes[name], values), values):
                raise UserError(f"`lengths` gives `{axes[name]}` twice, and differently")
        return by_axis

    def _arrays(
        self, inputs: Mapping[str, ArrayLike], lengths: Lengths | None
    ) -> dict[str, ArrayLike]:
        """The inputs, with a `NAME.length` for those that are padded."""
        arrays = dict(inputs)
        by_axis = self._lengths_by_axis(lengths)
        for each in self.inputs:
            value, key = arrays.get(each.name), f"{each.name}.length"
            if value is None or not each.lengths:
                continue
            rank = len(each.lengths) + len(each.shape)
            if isinstance(value, list | tuple) and depth(value) == rank + 1:
                arrays[each.name], arrays[key] = pad(each.name, value, len(each.lengths))
            given = [by_axis[axis].reshape(-1) for axis in each.lengths if axis in by_axis]
            if not given:
                continue
            if len(given) < len(each.lengths) or len({len(column) for column in given}) > 1:
                raise UserError(
                    f"`lengths` must give each example's {' and '.join(each.lengths)}, "
                    f"for `{each.name}`"
                )
            stated = np.stack(given, axis=1)
            own = arrays.get(key)
            if own is not None and own.shape == stated.shape and (stated > own).any():
                raise UserError(f"`lengths` is beyond the end of an example of `{each.name}`")
            arrays[key] = stated
        return as_arrays(arrays)


def _check(
    spec: StrPath,
    fn: str | None,
    settings: Settings | None,
    weights: WeightSource | None,
    seed: int,
) -> tuple[_core.Spec, _core.Weights]:
    file = None if weights is None else _tensor_file(weights)
    core = _core.Spec.check(*_source(spec), fn or "", as_flags(set=settings), file)
    if warnings := core.describe()["warnings"]:
        _warn(warnings)
    block = _core.Weights(core, int(seed) % 2**64) if file is None else _core.Weights(core, file)
    return core, block
