"""A spec with weights, as a function of arrays."""

import os
import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, ArrayLike
from ._options import Options, StrPath, as_flags
from .errors import _warn
from .spec import Lengths, Settings, Spec, WeightSource, _check, _tensor_file


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _returned(spec: Spec, function: _core.Function) -> list[str]:
    """A function's results, and then its added loss if it has one; or a model's loss."""
    usual = function.usual_outputs()
    if not spec._is_function:
        return ["loss"]
    results = [name for name in usual if name.startswith("result")]
    return results + [name for name in usual if name == "loss.added"]


class _Turns:
    """The lock by which calls on some weights take turns."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        _ALL_TURNS.add(self)


_ALL_TURNS: "weakref.WeakSet[_Turns]" = weakref.WeakSet()


def _renew_locks() -> None:
    """A forked child has none of the threads that may have held them."""
    for turns in _ALL_TURNS:
        turns.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)


class Model(Spec):
    """Made by `heed.compile`. Machine code is made for each kind of call when it first comes.

    Inputs go by position or by name. Each is one example, a padded batch, or a list of examples.
    `lengths` gives a padded batch's true lengths, by the name of the input or of its axis.
    """

    def __init__(self, core: _core.Spec, weights: _core.Weights, machine: Options):
        super().__init__(core, machine)
        self._function = _core.Function(core, machine, 0)
        self._weights = weights
        self._generator: _core.Generator | None = None
        self._turns = _Turns()
        self._results = _returned(self, self._function)

    @property
    def _lock(self) -> "threading.RLock":
        return self._turns.lock

    def __repr__(self) -> str:
        return f"<heed.Model {self.name}({', '.join(each.name for each in self.inputs)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._spec, self.state_dict(), self._machine)

    def __call__(self, *inputs: ArrayLike, lengths: Lengths | None = None, **named: Any) -> Any:
        """A function's result, or a tuple of them; or a model's loss, summed over the batch."""
        outputs = self._call(self._named(inputs, named), lengths, self._results)
        results = tuple(outputs[name] for name in self._results)
        return results[0] if len(results) == 1 else results

    def value_and_grad(
        self, *inputs: ArrayLike, lengths: Lengths | None = None, **named: Any
    ) -> tuple[float, dict[str, Array]]:
        """The loss, and its gradient for each float input and each parameter that is not frozen.

        A function's loss is the sum of its results' elements.
        """
        outputs = self._call(
            self._named(inputs, named), lengths, ["loss"], self._function.differentiable()
        )
        loss = float(outputs.pop("loss"))
        return loss, {name.removeprefix("grad."): value for name, value in outputs.items()}

    def run(
        self,
        *inputs: ArrayLike,
        lengths: Lengths | None = None,
        outputs: str | Iterable[str] | None = None,
        watch: str | Iterable[str] = (),
        grad: bool | str | Iterable[str] = False,
        dropout_seed: int | None = None,
        **named: Any,
    ) -> dict[str, Array]:
        """What `heed run` gives, by name.

        `outputs` chooses among `result`, `loss`, `cross_entropy` and `logits`. `watch` adds
        `watch.NAME`. `grad` adds `grad.NAME`, for everything or for the given names. With
        `dropout_seed`, the model runs as in training.
        """
        wanted = self._function.usual_outputs() if outputs is None else _names(outputs)
        wanted += [f"watch.{name}" for name in _names(watch)]
        if isinstance(grad, bool | np.bool_):
            grad = self._function.differentiable() if grad else ()
        return self._call(self._named(inputs, named), lengths, wanted, _names(grad), dropout_seed)

    def predict(self, *inputs: ArrayLike, lengths: Lengths | None = None, **named: Any) -> Any:
        """For each example a label's id, or a list of tags or of generated ids, without the end.

        Leave the target out, or give it as a prefix for each output. The other keywords are the
        options of `heed translate`, such as `beam`, `max_length` and `temperature`.
        """
        given = {each.name: named.pop(each.name) for each in self.inputs if each.name in named}
        arrays = self._arrays(self._named(inputs, given), lengths)
        with self._lock:
            if self._generator is None:
                self._generator = _core.Generator(self._function, self._weights)
            answers, batched = self._generator.predict(self._function, arrays, as_flags(**named))
        for number, (_, warning) in enumerate(answers):
            if warning:
                _warn(f"example {number}: {warning}")
        is_label = any(each.name == self.target and not each.lengths for each in self.inputs)
        results = [ids[0] if is_label and ids else ids for ids, _ in answers]
        return results if batched else results[0]

    def state_dict(self) -> dict[str, Array]:
        """A copy of the weights, by their paths. The library's layers have PyTorch's layouts."""
        with self._lock:
            return self._weights.arrays()

    def load_state_dict(self, weights: WeightSource, strict: bool = True) -> None:
        """Copies in arrays, tensors or a safetensors file. If it fails, nothing has changed.

        Unless `strict`, names that only one side has are passed over.
        """
        with self._lock:
            self._load(self._weights, weights, strict)

    def save(self, path: StrPath) -> None:
        """Writes safetensors, for `heed.compile(weights=...)` and `heed train --init`."""
        with self._lock:
            self._weights.save(self._spec, os.fsdecode(path))

    def _call(
        self,
        inputs: Mapping[str, ArrayLike],
        lengths: Lengths | None,
        outputs: list[str],
        differentiated: Iterable[str] = (),
        key: int | None = None,
    ) -> dict[str, Array]:
        arrays = self._arrays(inputs, lengths)
        request = self._function.request(
            key is not None, outputs, set(differentiated), False, set(), False
        )
        with self._lock:
            return self._function.call(request, arrays, self._weights, int(key or 0) % 2**64, None)[
                0
            ]


def _restored(core: _core.Spec, weights: Mapping[str, Array], machine: Options) -> Model:
    return Model(core, _core.Weights(core, _tensor_file(weights)), machine)


def compile(
    spec: StrPath,
    *,
    fn: str | None = None,
    set: Settings | None = None,
    weights: WeightSource | None = None,
    seed: int = 1,
    threads: int | None = None,
    precision: str | None = None,
    cpu: str | None = None,
    device: str | None = None,
) -> Model:
    """Checks a spec: its text, its file, or the name of a shipped model. Raises `SpecError`.

    `fn` names a function or layer to use in place of the model, and `set` overrides axes and
    constants. Axis sizes follow `weights`, a state dict or a safetensors file; without it, `seed`
    decides the initial values. By default, calls multiply in f32 and a `Trainer` in "auto".
    With `device="cuda"` the weights lie on the GPU, and inputs may too.
    """
    core, block = _check(spec, fn, set, weights, seed)
    return Model(
        core, block, as_flags(threads=threads, precision=precision, cpu=cpu, device=device)
    )
