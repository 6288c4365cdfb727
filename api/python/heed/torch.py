"""A spec as a PyTorch module, whose forward and backward passes are Heed's."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from ._autograd import Call, Compiled, Node
from ._options import StrPath, as_flags
from .errors import UserError
from .model import Model, _names, _returned
from .spec import Lengths, Settings, Spec, WeightSource, _check
from .trained import Trained

__all__ = ["Module", "module"]

_COMPILER: Any = getattr(torch, "compiler", None)


def _draw() -> int:
    """PyTorch's generator decides, so `manual_seed` and checkpointing work as they do elsewhere."""
    return int(torch.randint(2**63 - 1, (), device="cpu"))


def _autocasting(device: torch.device) -> bool:
    if hasattr(torch.amp, "is_autocast_available"):
        return torch.is_autocast_enabled(device.type)
    # Before PyTorch 2.4.
    return torch.is_autocast_cpu_enabled() if device.type == "cpu" else torch.is_autocast_enabled()


def _device_of(tensors: Mapping[str, torch.Tensor], wanted: set[str]) -> torch.device:
    """Ids and lengths may stay on the CPU, where they are checked."""
    gpus = {name: tensor.device for name, tensor in tensors.items() if tensor.is_cuda}
    first, device = next(iter(gpus.items()), ("", torch.device("cpu")))
    for name, tensor in tensors.items():
        if gpus and tensor.device != device and (tensor.is_cuda or name in wanted):
            raise UserError(f"`{name}` is on {tensor.device}, but `{first}` is on {device}")
    return device


class _Layer(torch.nn.Module):
    """Holds the parameters under one name of a path, so that a `state_dict` has Heed's names."""

    # The library's `Bidirectional` has a layer of this name, which the method would hide.
    @property
    def forward(self) -> Any:  # type: ignore[override]
        raise AttributeError("forward")

    def __call__(self, *_: object) -> Any:
        raise UserError("this only holds parameters; the whole module is what is called")


class Module(torch.nn.Module):
    """Made by `heed.torch.module`. Its parameters have the spec's paths, and are PyTorch's own."""

    def __init__(self, compiled: Compiled, weights: Mapping[str, Any], outputs: tuple[str, ...]):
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
        if hasattr(_COMPILER, "is_compiling") and _COMPILER.is_compiling():
            return _COMPILER.disable(self._run)(inputs, lengths, named)
        return self._run(inputs, lengths, named)

    def _run(self, inputs: tuple[Any, ...], lengths: Lengths | None, named: dict[str, Any]) -> Any:
        if torch.jit.is_tracing():
            raise UserError("a Heed module cannot be traced")
        spec, given, tensors = self.spec, self.spec._named(inputs, named), self._weights()
        for name, array in spec._arrays(given, lengths).items():
            if name in tensors:
                raise UserError(f"`{name}` is a parameter, not an input")
            tensors[name] = _as_tensor(name, given.get(name), array)
        ids = {each.name for each in spec.inputs if each.vocabulary}
        wanted = {name for name, tensor in tensors.items() if tensor.requires_grad} - ids
        device = _device_of(tensors, wanted)
        call = Call(
            self._compiled,
            list(tensors),
            self._outputs,
            wanted if torch.is_grad_enabled() else set(),
            self.training,
            _autocasting(device),
            _draw() if self.training else 0,
            device,
        )
        results = Node.apply(call, *tensors.values())
        return results[0] if len(results) == 1 else results

    def _weights(self) -> dict[str, torch.Tensor]:
        weights, renewed = {}, set()
        for each in self.spec.parameters:
            *path, leaf = each.name.split(".")
            layer: Any = self
            for part in path:
                layer = layer._modules[part]
            if leaf in layer._parameters:
                weights[each.name] = layer._parameters[leaf]
                continue
            # Pruning and the norms put an attribute in a parameter's place, which a hook renews.
            if layer is not self and layer not in renewed:
                renewed.add(layer)
                for hook in layer._forward_pre_hooks.values():
                    hook(layer, ())
            weights[each.name] = getattr(layer, leaf)
        return weights


def _as_tensor(name: str, given: object, array: Any) -> torch.Tensor:
    """Others are copied, since autograd could not tell if they changed before the backward pass."""
    if isinstance(given, torch.Tensor):
        # Under autocast they come in 16 bits, which PyTorch widens on all its threads.
        return given.float() if given.dtype in (torch.bfloat16, torch.float16) else given
    if _needs_gradient(given):
        raise UserError(
            f"a gradient cannot reach `{name}` through a list; "
            "pad it into one tensor, and give `lengths`"
        )
    return torch.from_numpy(np.array(array))


def _needs_gradient(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_needs_gradient, value))
    return torch.is_grad_enabled() and getattr(value, "requires_grad", False)


def module(
    spec: StrPath | Model | Trained,
    *,
    fn: str | None = None,
    set: Settings | None = None,
    outputs: str | Iterable[str] | None = None,
    weights: WeightSource | None = None,
    precision: str | None = None,
    cpu: str | None = None,
) -> Module:
    """Takes a spec as `heed.compile` does; or a model or a loaded run, and copies its weights.

    The module returns a function's results, or a model's summed loss; or the `outputs` that are
    named, such as `logits` and `watch.attention.weight`. Unless `precision` is given it multiplies
    in f32, or under `torch.autocast` in "auto". Dropout follows `train()` and `eval()`, and
    the threads `torch.set_num_threads`. It runs where its tensors are: `.cuda()` moves it.
    """
    if isinstance(spec, Model | Trained):
        if any(option is not None for option in (fn, set, weights)):
            raise UserError("a compiled model has its own `fn`, `set` and `weights`")
        core, arrays = spec._spec, spec.state_dict()
    else:
        core, block = _check(spec, fn, set, weights, _draw())
        arrays = block.arrays()
    compiled = Compiled(core, as_flags(precision=precision, cpu=cpu))
    chosen = _returned(compiled.spec, compiled.function()) if outputs is None else _names(outputs)
    if not chosen or any(chosen.count(name) > 1 for name in chosen):
        raise UserError("`outputs` must name at least one output, and each once")
    return Module(compiled, arrays, tuple(chosen))
