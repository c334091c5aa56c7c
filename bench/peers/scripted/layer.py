"""What scripted.c and a peer tell each other."""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# In the order of enum poolc_dtype. NumPy has no bf16, so its bits stand for it.
DTYPES = {"f32": "f4", "f64": "f8", "f16": "f2", "bf16": "u2", "i8": "i1", "u8": "u1"}


class Axis(NamedTuple):
    size: int = 1
    out: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def end(self) -> int:
        """Just past the last tap of the last window."""
        return (self.out - 1) * self.stride - self.before + (self.kernel - 1) * self.dilation + 1

    @property
    def padded(self) -> bool:
        return self.before > 0 or self.end > self.size

    @property
    def whole(self) -> bool:
        return self.out == 1 and self.kernel == self.size and not self.padded


@dataclass(frozen=True)
class Shape:
    """Tensors are [outer][depth][height][width][inner]. The channels are `inner`, or a part of `outer`."""

    is_max: bool
    dtype: str
    include_pad: bool
    outer: int
    axes: tuple[Axis, ...]
    inner: int

    @property
    def taps(self) -> int:
        return math.prod(axis.kernel for axis in self.axes)

    @property
    def equal_divisors(self) -> bool:
        if self.include_pad:
            return all(axis.end <= axis.size + axis.after for axis in self.axes)
        return not any(axis.padded for axis in self.axes)


@dataclass
class Layer:
    shape: Shape
    backward: bool
    x: Array  # dx and dy, if backward
    y: Array


class Plan(NamedTuple):
    mode: str
    run: Callable[[], object] | int  # or the address of a C function of x and y
    collect: Callable[[], object] = lambda: None  # puts the last run's results in place, and is not timed


def wrap(address: int, shape: Shape, sizes: list[int]) -> Array:
    dtype, extents = np.dtype(DTYPES[shape.dtype]), (shape.outer, *sizes, shape.inner)
    memory = (ctypes.c_char * (math.prod(extents) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(extents)


def list_plans(
    peer: ModuleType,
    is_max: int,
    dtype: int,
    backward: int,
    channels_last: int,
    include_pad: int,
    batch: int,
    channels: int,
    numbers: tuple[tuple[int, ...], ...],
    x: int,
    y: int,
) -> list[Plan]:
    axes = tuple(Axis(*axis) for axis in numbers)
    outer, inner = (batch, channels) if channels_last else (batch * channels, 1)
    shape = Shape(bool(is_max), list(DTYPES)[dtype], bool(include_pad), outer, axes, inner)
    sizes, outs = [axis.size for axis in axes], [axis.out for axis in axes]
    return list(peer.plans(Layer(shape, bool(backward), wrap(x, shape, sizes), wrap(y, shape, outs))))
