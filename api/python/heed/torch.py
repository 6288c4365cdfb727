"""A spec as a PyTorch module, whose forward and backward passes are Heed's."""

import ctypes
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from . import _core
from ._arrays import as_arrays
from ._options import Options, StrPath, as_flags
from .errors import UserError
from .model import _names, _returned
from .spec import Lengths, Settings, Spec, WeightSource, _check

__all__ = ["Module", "module"]


# Kernels run on PyTorch's own threads, if those are OpenMP's.
_PARALLEL = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
_OPENMP = ctypes.cast(_PARALLEL, ctypes.c_void_p).value or 0


def _draw() -> int:
    """PyTorch's generator decides, so `manual_seed` and checkpointing work as they do elsewhere."""
    return int(torch.randint(2**63 - 1, (), device="cpu"))


def _autocasting() -> bool:
    if hasattr(torch.amp, "is_autocast_available"):
        return torch.is_autocast_enabled("cpu")
    return torch.is_autocast_cpu_enabled()  # Before PyTorch 2.4.


class _Compiled:
    """The machine code, which copies of a module share. It pickles as its spec."""

    def __init__(self, core: _core.Spec, machine: Options):
        self.spec = Spec(core, machine)
        self._functions: dict[int, _core.Function] = {}
        self.parameter_names = [each.name for each in self.spec.parameters]

    @property
    def function(self) -> _core.Function:
        threads = torch.get_num_threads()
        if threads not in self._functions:
            machine = self.spec._machine + as_flags(threads=threads)
            self._functions[threads] = _core.Function(self.spec._spec, machine, _OPENMP)
        return self._functions[threads]

    def __deepcopy__(self, memo: dict[int, object]) -> "_Compiled":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Compiled, (self.spec._spec, self.spec._machine)


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        compiled: _Compiled,
        outputs: list[str],
        training: bool,
        differentiated: set[str],
        arrays: dict[str, Any],
        names: list[str],
        *tensors: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        # A lone loss has its gradients made at once, while its logits are in cache.
        deferred = outputs != ["loss"]
        function = compiled.function
        request = function.request(training, outputs, differentiated, deferred, _autocasting())
        parameters = as_arrays(dict(zip(compiled.parameter_names, tensors, strict=False)))
        results, tape = function.call(request, arrays, parameters, None, _draw() if training else 0)
        values = tuple(torch.from_numpy(results.pop(name)) for name in outputs)
        ctx.mark_non_differentiable(*(each for each in values if not each.is_floating_point()))
        ctx.set_materialize_grads(False)
        # The backward pass reads these where they lie, so PyTorch must see to it that they last.
        if deferred:
            ctx.save_for_backward(*tensors, *values)
        ctx.state = function, outputs, names, tape if deferred else None, results
        return values

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        function, outputs, names, tape, made = ctx.state
        if tape is not None:
            _ = ctx.saved_tensors  # Raises if one has been changed in place.
            given = {n: seed for n, seed in zip(outputs, seeds, strict=True) if seed is not None}
            made = function.backward(tape, as_arrays(given))
        gradients = {name: torch.from_numpy(array) for name, array in made.items()}
        if tape is None:
            scale = 0 if seeds[0] is None else seeds[0]
            gradients = {name: gradient * scale for name, gradient in gradients.items()}
        return (None,) * 6 + tuple(gradients.get(f"grad.{name}") for name in names)


class _Layer(torch.nn.Module):
    """Holds the parameters under one name of a path, so that a `state_dict` has Heed's names."""

    # The library's `Bidirectional` has a layer of this name, which the method would hide.
    @property
    def forward(self) -> Any:  # type: ignore[override]
        raise AttributeError("forward")


class Module(torch.nn.Module):
    """Made by `heed.torch.module`. Its parameters have the spec's paths, and are PyTorch's own."""

    def __init__(self, compiled: _Compiled, weights: Mapping[str, Any], outputs: list[str]):
        super().__init__()
        self._compiled, self._outputs = compiled, outputs
        for each in compiled.spec.parameters:
            *path, leaf = each.name.split(".")
            layer: Any = self
            for name in path:
                layer = layer._modules.setdefault(name, _Layer())
            value = torch.from_numpy(weights[each.name])
            layer._parameters[leaf] = torch.nn.Parameter(value, requires_grad=not each.frozen)

    @property
    def spec(self) -> Spec:
        """The spec's inputs, parameters, axes and IR."""
        return self._compiled.spec

    def extra_repr(self) -> str:
        inputs = ", ".join(each.name for each in self.spec.inputs)
        return f"{self.spec.name}({inputs}) -> {', '.join(self._outputs)}"

    def forward(self, *inputs: Any, lengths: Lengths | None = None, **named: Any) -> Any:
        """Takes inputs and `lengths` as a `heed.Model` does. Several outputs are a tuple."""
        spec, given = self.spec, self.spec._named(inputs, named)
        tensors = {name: self._parameter(name) for name in self._compiled.parameter_names}
        for each in spec.inputs:
            value = given.get(each.name)
            if isinstance(value, torch.Tensor):
                tensors[each.name] = value
            elif _needs_gradient(value):
                raise UserError(
                    f"a gradient cannot reach `{each.name}` through a list; "
                    "pad it into one tensor, and give `lengths`"
                )
        ids = {each.name for each in spec.inputs if each.vocabulary}
        wanted = {name for name, tensor in tensors.items() if tensor.requires_grad} - ids
        results = _Call.apply(
            self._compiled,
            self._outputs,
            self.training,
            wanted if torch.is_grad_enabled() else set(),
            spec._arrays(given, lengths),
            list(tensors),
            *tensors.values(),
        )
        return results[0] if len(results) == 1 else results

    def _parameter(self, name: str) -> torch.Tensor:
        *path, leaf = name.split(".")
        layer: Any = self
        for part in path:
            layer = layer._modules[part]
        # Pruning and parametrisations put an attribute in a parameter's place.
        return layer._parameters[leaf] if leaf in layer._parameters else getattr(layer, leaf)


def _needs_gradient(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_needs_gradient, value))
    return torch.is_grad_enabled() and getattr(value, "requires_grad", False)


def module(
    spec: StrPath,
    *,
    fn: str | None = None,
    set: Settings | None = None,
    outputs: str | Iterable[str] | None = None,
    weights: WeightSource | None = None,
    precision: str | None = None,
    cpu: str | None = None,
) -> Module:
    """Takes a spec as `heed.compile` does.

    The module returns a function's results, or a model's summed loss; or the `outputs` that are
    named, such as `logits` and `watch.attention.weight`. Unless `precision` is given it multiplies
    in f32, or under `torch.autocast` in "auto". Dropout follows `train()` and `eval()`, and
    the threads `torch.set_num_threads`.
    """
    core, block = _check(spec, fn, set, weights, _draw())
    compiled = _Compiled(core, as_flags(precision=precision, cpu=cpu))
    chosen = _returned(compiled.spec, compiled.function) if outputs is None else _names(outputs)
    return Module(compiled, block.arrays(), chosen)
