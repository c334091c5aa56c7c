"""Views other objects as NumPy arrays. A kernel sees only memory, so what means more than that is refused."""

import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MASKED = "it has a mask, which pooling would ignore; fill in the masked values and pass a plain array"


def _has_mask(source: object) -> bool:
    """Libraries agree on the attribute's name. A method of that name, as in pandas, is no mask."""
    mask = getattr(source, "mask", None)
    if mask is None or callable(mask):
        mask = getattr(source, "_mask", None)
    return mask is not None and not callable(mask)


def _wraps_masked(source: Any) -> bool:
    """DLPack and the buffer protocol drop a mask, so this looks at the array behind them."""
    if isinstance(source, memoryview):
        return _has_mask(source.obj)
    if hasattr(source, "__array__"):
        with suppress(Exception):  # It may refuse to convert, and yet export its memory.
            if _has_mask(source.__array__()):
                return True
    return _has_mask(getattr(getattr(source, "__dlpack__", None), "__self__", None))


def kind_obstacle(tensor: Any) -> str | None:
    """Why a PyTorch tensor is no dense block of plain numbers, if it is not."""
    torch = sys.modules["torch"]
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) and (
        isinstance(tensor, torch.masked.MaskedTensor) or _has_mask(tensor)
    ):
        return _MASKED
    if tensor.is_nested:
        return "it is nested; pool each part of its unbind()"
    if tensor.layout is not torch.strided:
        return f"its layout is {tensor.layout}; pass its to_dense()"
    if tensor.is_quantized:
        return "it is quantised; pass its dequantize()"
    return None


def _memory_obstacle(tensor: Any) -> str | None:
    """PyTorch exports these through DLPack as the wrong numbers, as a null pointer or not at all."""
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return "its class computes its values, which need not be in its memory; pass a plain tensor"
    if tensor.is_neg():
        return "its negative bit is set, so its memory has the opposite signs; pass its resolve_neg()"
    if tensor._is_zerotensor():
        return "it stands for zeros and has no memory; pass its clone()"
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return "it belongs to a transform of torch.func; use poolc.torch"
    return None


def _is_tensor(source: object) -> bool:
    return isinstance(source, getattr(sys.modules.get("torch"), "Tensor", ()))


def _writable(array: NDArray[Any]) -> NDArray[Any]:
    """PyTorch has no read-only tensors, but with an older PyTorch or NumPy, DLPack does not tell."""
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _obstacle(source: object) -> str | None:
    if isinstance(source, np.ndarray):
        return _MASKED if _has_mask(source) else None
    if _is_tensor(source):
        return kind_obstacle(source) or _memory_obstacle(source)
    return _MASKED if _has_mask(source) or _wraps_masked(source) else None


def view(source: Any) -> NDArray[Any]:
    """A plain array on the memory of `source`. The extension calls this for all that is not one already."""
    reason = _obstacle(source)
    if reason is not None:
        raise ValueError(f"a {type(source).__name__} cannot be used as an array: {reason}")
    if isinstance(source, np.ndarray):
        return np.asarray(source)
    if hasattr(source, "__dlpack__"):
        array = np.from_dlpack(source)
        return _writable(array) if _is_tensor(source) and not array.flags.writeable else array
    try:
        buffer = memoryview(source)
    except TypeError:
        raise TypeError(
            f"a {type(source).__name__} is no array: it has neither DLPack nor the buffer protocol"
        ) from None
    return np.asarray(buffer)
