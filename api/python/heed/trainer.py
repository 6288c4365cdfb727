"""Training on the caller's own batches."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, ArrayLike, as_arrays
from ._options import as_flags
from .errors import UserError, _warn
from .model import Model
from .spec import Lengths


def _rate(lr: float | None) -> float | None:
    if lr is not None and not 0 <= lr < math.inf:
        raise UserError(f"`lr` takes a number of at least 0, not {lr}")
    return None if lr is None else float(lr)


class Trainer:
    """Updates a model's weights, with the compiled step and optimiser of `heed train`.

    The options are that command's: `optimiser`, `lr`, `clip`, `beta1`, `beta2`, `epsilon`,
    `momentum`, `weight_decay`, `schedule`, `warmup`, `accumulate`, `average`, `freeze`, `steps`
    and `seed`.
    """

    def __init__(self, model: Model, **options: object):
        self.model = model
        with model._lock:
            self._core = _core.Trainer(model._function, model._weights, as_flags(**options))
            average = self._core.averaged(model._weights)
        self._averaged = model if average is None else Model(model._spec, average, model._machine)
        # A step writes to both.
        self._averaged._turns = model._turns

    @property
    def steps(self) -> int:
        """How many updates there have been."""
        return self._core.updates()

    @property
    def averaged(self) -> Model:
        """A model whose weights are the moving average so far. Without `average`, the model."""
        with self.model._lock:
            self._core.averaged(self.model._weights)  # The model may have been given new weights.
        return self._averaged

    def step(
        self,
        *inputs: ArrayLike,
        lengths: Lengths | None = None,
        lr: float | None = None,
        **named: Any,
    ) -> float:
        """One update. Returns the loss for each target token or, with no target, each example.

        With `accumulate=N`, only every Nth call updates, and it returns the loss of all N batches.
        `lr` stands in for the schedule's rate. If the gradient is not finite, it warns, changes
        nothing and returns NaN.
        """
        rate, model = _rate(lr), self.model
        arrays = model._arrays(model._named(inputs, named), lengths)
        with model._lock:
            taken = self._core.step(arrays, rate)
        return self._loss_of(*taken)

    def flush(self, lr: float | None = None) -> float | None:
        """Updates from the batches accumulated so far, as `heed train` does when an epoch ends.

        Returns their loss, or None if there are none.
        """
        with self.model._lock:
            taken = self._core.flush(_rate(lr))
        return None if taken is None else self._loss_of(*taken)

    def state_dict(self) -> dict[str, Array]:
        """A copy of the optimiser's state. With the model's, it resumes training exactly."""
        with self.model._lock:
            return self._core.state() | {"steps": np.array(self.steps)}

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Takes what `state_dict` gave, for the same model and options."""
        own = self.state_dict()
        # A saved state may have moments, all zero, for frozen parameters too.
        frozen = {each.name for each in self.model.parameters if each.frozen}
        given = {name: state[name] for name in state if name.partition(".")[2] not in frozen}
        for name in sorted(own.keys() | given.keys()):
            if name not in own or name not in given or np.shape(given[name]) != own[name].shape:
                raise UserError(
                    f"this is another model's or optimiser's state: see `{name}`; `optimiser`, "
                    "`accumulate`, `average` and `freeze` must be as they were"
                )
        with self.model._lock:
            self._core.restore(as_arrays(given))

    def _loss_of(self, loss: float, skipped: bool, cause: str) -> float:
        if not skipped:
            return loss
        _warn(
            f"step {self.steps + 1}: the gradient is not finite, so the update is skipped"
            + (f"; {cause}" if cause else "")
        )
        return math.nan
