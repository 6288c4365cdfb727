"""Training on the caller's own batches."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, ArrayLike
from ._options import as_flags
from .errors import UserError, _warn
from .model import Model
from .spec import Lengths, _tensor_file


class Trainer:
    """Updates a model's weights, with the compiled step and optimiser of `heed train`.

    The options are that command's: `optimiser`, `lr`, `clip`, `beta1`, `beta2`, `epsilon`,
    `momentum`, `weight_decay`, `schedule`, `warmup`, `steps` and `seed`.
    """

    def __init__(self, model: Model, **options: object):
        self.model = model
        with model._lock:
            self._core = _core.Trainer(model._function, model._weights, as_flags(**options))

    @property
    def steps(self) -> int:
        """How many updates there have been."""
        return self._core.updates

    def step(
        self,
        *inputs: ArrayLike,
        lengths: Lengths | None = None,
        lr: float | None = None,
        **named: Any,
    ) -> float:
        """One update. Returns the loss for each target token or, with no target, each example.

        `lr` stands in for the schedule's rate. If the gradient is not finite, it warns, changes
        nothing and returns NaN.
        """
        if lr is not None and not 0 <= lr < math.inf:
            raise UserError(f"`lr` takes a number of at least 0, not {lr}")
        model = self.model
        arrays = model._arrays(model._named(inputs, named), lengths)
        with model._lock:
            model._version += 1
            applied, loss = self._core.step(arrays, None if lr is None else float(lr))
        if applied:
            return loss
        _warn(f"step {self.steps + 1}: the gradient is not finite, so the update is skipped")
        return math.nan

    def state_dict(self) -> dict[str, Array]:
        """A copy of the optimiser's state. With the model's, it resumes training exactly."""
        with self.model._lock:
            return {"steps": np.array(self.steps)} | {
                f"{prefix}.{name}": array
                for prefix, block in self._core.blocks().items()
                for name, array in block.arrays().items()
            }

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Takes what `state_dict` gave, for the same model and optimiser."""
        own = self.state_dict()
        for name in sorted(own.keys() | state.keys()):
            if name not in own or name not in state or np.shape(state[name]) != own[name].shape:
                raise UserError(f"this is another model's or optimiser's state: see `{name}`")
        with self.model._lock:
            for prefix, block in self._core.blocks().items():
                part = {each.name: state[f"{prefix}.{each.name}"] for each in self.model.parameters}
                block.load(_tensor_file(part), True)
            self._core.updates = int(state["steps"])
