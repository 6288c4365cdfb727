"""What counts as an array, and how a list of examples becomes one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from .errors import UserError

Array = NDArray[Any]
ArrayLike = Any  # Anything with DLPack or the buffer protocol, or that NumPy can convert.
_DLPACK_CUDA = 2


def as_array(value: ArrayLike) -> ArrayLike:
    """Arrays pass as they are, so that their memory is shared."""
    if isinstance(value, np.ma.MaskedArray):
        raise UserError("a masked array's mask would be ignored; give its data, and `lengths`")
    if isinstance(value, np.ndarray):
        return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder())
    # PyTorch may note that a tensor is negated, and not negate its memory. DLPack loses the note.
    if hasattr(value, "resolve_neg"):
        value = value.resolve_neg()
    if getattr(value, "requires_grad", False):
        return value.detach()
    return value if hasattr(value, "__dlpack__") else np.asarray(value)


def as_numpy(value: ArrayLike) -> Array:
    """An array on a GPU is copied, as float32."""
    value = as_array(value)
    on_gpu = hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == _DLPACK_CUDA
    return _core.to_host(value) if on_gpu else np.asarray(value)


def as_arrays(values: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
    return {name: as_array(value) for name, value in values.items()}


def depth(value: object) -> int:
    """The number of axes of an array, or of nested lists that may be ragged."""
    if isinstance(value, list | tuple):
        return 1 + max(map(depth, [*value[:1], *value[-1:]]), default=0)
    return getattr(value, "ndim", 0)


def pad(name: str, examples: Sequence[ArrayLike], lengths: int) -> tuple[Array, Array]:
    """Returns the batch, and the sizes of each example's first `lengths` axes."""
    arrays = [as_numpy(example) for example in examples]
    for number, array in enumerate(arrays):
        if array.size == 0:
            raise UserError(f"example {number} of `{name}` is empty")
    features = arrays[0].shape[lengths:]
    for number, array in enumerate(arrays):
        if array.ndim != arrays[0].ndim or array.shape[lengths:] != features:
            raise UserError(
                f"example {number} of `{name}` has the shape {list(array.shape)}, "
                f"which does not go with the first's, {list(arrays[0].shape)}"
            )
    sizes = np.array([array.shape[:lengths] for array in arrays])
    kind = np.result_type(*{array.dtype for array in arrays})
    batch = np.zeros((len(arrays), *sizes.max(axis=0), *features), kind)
    for row, array in zip(batch, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return batch, sizes
