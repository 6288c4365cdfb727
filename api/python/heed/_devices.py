"""How PyTorch's tensors reach a compiled function and come back, on each kind of device."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from . import _core
from ._arrays import as_arrays


class Host:
    """Results are NumPy's arrays, whose memory PyTorch shares."""

    allocate = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def lend(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, Any]:
        return as_arrays(tensors)

    def receive(self, results: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array) for name, array in results.items()}


class Gpu:
    """PyTorch allocates the results. Within `with`, Heed's work takes its turn in the stream."""

    def __init__(self, device: torch.device, function: _core.Function):
        self._device, self._function = device, function
        self._stream = torch.cuda.current_stream(device).cuda_stream
        self._made: dict[int, torch.Tensor] = {}

    def __enter__(self) -> None:
        self._function.order(self._stream, True)

    def __exit__(self, *_: object) -> None:
        self._function.order(self._stream, False)

    def allocate(self, shape: list[int], is_ids: bool) -> int:
        kind = torch.int32 if is_ids else torch.float32
        tensor = torch.empty(shape, dtype=kind, device=self._device)
        # In its deterministic mode PyTorch fills new memory, on its own stream.
        if torch.are_deterministic_algorithms_enabled():
            self._function.order(self._stream, True)
        self._made[tensor.data_ptr()] = tensor
        return tensor.data_ptr()

    def lend(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, Any]:
        """Anything but dense float32 would be converted on the host, so PyTorch does that first."""
        return {
            name: to_dlpack((each.float() if each.is_floating_point() else each).contiguous())
            for name, each in as_arrays(tensors).items()
        }

    def receive(self, results: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        """They are other objects than those kept here, which would otherwise keep their tape."""
        return {name: self._made[at].view(shape).detach() for name, (at, shape) in results.items()}


def side_for(device: torch.device, function: _core.Function) -> Host | Gpu:
    return Gpu(device, function) if device.type == "cuda" else Host()
