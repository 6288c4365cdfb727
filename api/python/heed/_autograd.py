"""One call of a spec, as a node of PyTorch's autograd graph."""

import ctypes
import itertools
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from . import _core
from ._devices import Gpu, Host, side_for
from ._options import Options, as_flags
from .errors import UserError
from .spec import Spec

# Kernels run on PyTorch's own threads, if those are OpenMP's.
_PARALLEL = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
_OPENMP = ctypes.cast(_PARALLEL, ctypes.c_void_p).value or 0


class Compiled:
    """The machine code, which copies of a module share. It pickles as its spec."""

    def __init__(self, core: _core.Spec, machine: Options):
        self.spec = Spec(core, machine)
        self.unused: dict[tuple[str, ...], set[str]] = {}
        """For each choice of outputs, those that had no gradient in the last backward pass."""
        self._functions: dict[tuple[int, str], _core.Function] = {}

    def function(self, device: str = "cpu") -> _core.Function:
        threads = torch.get_num_threads() if device == "cpu" else 1
        if (threads, device) not in self._functions:
            dropped = {"device"} if device == "cpu" else {"device", "cpu"}
            machine = [each for each in self.spec._machine if each[0] not in dropped]
            machine += as_flags(threads=threads, device=device)
            self._functions[threads, device] = _core.Function(self.spec._spec, machine, _OPENMP)
        return self._functions[threads, device]

    def __deepcopy__(self, memo: dict[int, object]) -> "Compiled":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.spec._spec, self.spec._machine)


@dataclass(frozen=True)
class Call:
    """All but its tensors, which are the parameters and then the inputs, as `names` lists them."""

    compiled: Compiled
    names: list[str]
    outputs: tuple[str, ...]
    differentiated: set[str]
    training: bool
    fast: bool
    key: int
    device: torch.device

    @property
    def deferred(self) -> bool:
        """A lone loss has its gradients made at once, while its logits are in cache."""
        return self.outputs != ("loss",)

    def run(
        self, tensors: Sequence[torch.Tensor], unused: set[str]
    ) -> tuple[dict[str, torch.Tensor], "_Ticket"]:
        function = self.compiled.function(str(self.device))
        count, side = len(self.compiled.spec.parameters), side_for(self.device, function)
        request = function.request(
            self.training, self.outputs, self.differentiated, self.deferred, unused, self.fast
        )
        parameters = side.lend(dict(zip(self.names[:count], tensors[:count], strict=True)))
        inputs = side.lend(dict(zip(self.names[count:], tensors[count:], strict=True)))
        with side:
            results, tape = function.call(request, inputs, parameters, self.key, side.allocate)
        ticket = np.array(next(_SERIALS)).view(_Ticket)
        ticket.function, ticket.tape, ticket.unused, ticket.side = function, tape, unused, side
        _TICKETS[int(ticket)] = ticket
        return side.receive(results), ticket


class _Ticket(np.ndarray):
    """A number that owns a tape. Saved as a tensor, it lets autograd free the tape as it would any
    other residual: after the backward pass or, under checkpointing, before it.
    """

    function: _core.Function
    tape: object
    unused: set[str]
    side: Host | Gpu
    """Keeps the results alive, which the backward pass may read."""


_SERIALS = itertools.count()
_TICKETS: weakref.WeakValueDictionary[int, _Ticket] = weakref.WeakValueDictionary()


class Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Call, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results, ticket = call.run(tensors, call.compiled.unused.get(call.outputs, set()))
        values = tuple(results[name] for name in call.outputs)
        ctx.mark_non_differentiable(*(each for each in values if not each.is_floating_point()))
        ctx.set_materialize_grads(False)
        ctx.call = call
        if call.deferred:
            ctx.save_for_backward(torch.from_numpy(ticket), *tensors)
        else:
            ctx.save_for_backward(*(results.get(f"grad.{name}") for name in call.names))
        return values

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise UserError("a Heed module has no second derivative, so create_graph must be False")
        call: Call = ctx.call
        given = {n: seed for n, seed in zip(call.outputs, seeds, strict=True) if seed is not None}
        if not given:
            return (None,) * (1 + len(call.names))
        if not call.deferred:
            return None, *(None if made is None else made * seeds[0] for made in ctx.saved_tensors)

        # Zeros for an unused output would not do: times an infinite slope, they are NaN. So the
        # forward pass expects the outputs that were used last time, and is repeated if need be.
        unused = call.compiled.unused[call.outputs] = set(call.outputs) - given.keys()
        number, *tensors = ctx.saved_tensors
        ticket = _TICKETS.get(int(number))
        if ticket is None or ticket.unused != unused:
            ticket = call.run(tensors, unused)[1]
        side = side_for(call.device, ticket.function)
        lent = side.lend(given)
        with side:
            made = side.receive(ticket.function.backward(ticket.tape, lent, side.allocate))
        return None, *(made.get(f"grad.{name}") for name in call.names)
