"""A PyTorch pooling layer, and the spec that it stands for on a given tensor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .._spec import channels_last_layout

Sizes = tuple[int, ...]

DTYPE_NAMES = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.int16: "i16",
    torch.uint16: "u16",
    torch.int32: "i32",
    torch.int64: "i64",
}


class Layer(NamedTuple):
    """Each tuple has one entry per spatial axis, or none. With no kernel and no adaptive size, it is global.

    The custom operators end with these arguments.
    """

    op: str
    kernel: Sizes = ()
    stride: Sizes = ()
    padding: Sizes = ()
    dilation: Sizes = ()
    ceil_mode: bool = False
    include_pad: bool = True
    divisor: int | None = None
    p: float | None = None
    adaptive: Sizes = ()


LAYER_SCHEMA = (
    "str op, SymInt[] kernel, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool ceil_mode, "
    "bool include_pad, SymInt? divisor, float? p, SymInt[] adaptive"
)


def layer_from_arguments(arguments: Sequence[Any]) -> Layer:
    return Layer._make([tuple(value) if isinstance(value, list) else value for value in arguments])


def memory_order(axes: int, channels_last: bool) -> list[int]:
    """The axes of an N, C, ... tensor, from the outermost in memory to the innermost."""
    return [0, *range(2, axes), 1] if channels_last else list(range(axes))


def is_channels_last(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """As in PyTorch, the strides need not be dense: they only have to grow in that order."""
    least = 1
    for axis in reversed(memory_order(len(shape), True)):
        if strides[axis] < least:
            return False
        least = strides[axis] * shape[axis]
    return True


def dense_strides(shape: Sequence[int], channels_last: bool) -> Sizes:
    strides, step = [0] * len(shape), 1
    for axis in reversed(memory_order(len(shape), channels_last)):
        strides[axis] = step
        step = step * shape[axis]
    return tuple(strides)


def spec_of(
    layer: Layer, shape: Sequence[int | None], channels_last: bool, dtype: torch.dtype
) -> dict[str, Any]:
    """The forward spec on an x of this N, C, ... shape."""
    spec: dict[str, Any] = {
        "op": layer.op,
        "input": [shape[i] for i in memory_order(len(shape), channels_last)],
    }
    if channels_last:
        spec["layout"] = channels_last_layout(len(shape) - 2)
    spec["dtype"] = DTYPE_NAMES.get(dtype, str(dtype))
    if layer.adaptive:
        return spec | {"adaptive": layer.adaptive}
    window = {
        "kernel": layer.kernel or "global",
        "stride": layer.stride or None,
        "pad": layer.padding if any(layer.padding) else None,
        "dilation": layer.dilation if set(layer.dilation) - {1} else None,
        "ceil_mode": layer.ceil_mode or None,
        "include_pad": None if layer.include_pad else False,
        "divisor": layer.divisor,
        "p": layer.p,
    }
    return spec | {key: value for key, value in window.items() if value is not None}


def pooled_shape(layer: Layer, x: torch.Tensor) -> Sizes:
    """Asks PyTorch, which can work with symbolic sizes and raises its own errors. Touches no data."""
    if layer.adaptive:
        return (*x.shape[:2], *layer.adaptive)
    rank = x.dim() - 2
    ones, zeros = (1,) * (3 - rank), (0,) * (3 - rank)
    no_samples = x.new_empty((0, 1, *ones, *x.shape[2:]), dtype=torch.float32)
    window = ones + layer.kernel, ones + layer.stride, zeros + layer.padding, ones + layer.dilation
    return (*x.shape[:2], *torch.max_pool3d(no_samples, *window, layer.ceil_mode).shape[-rank:])
