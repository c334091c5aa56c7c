"""Finds the kernel for a layer and a shape, and how the kernel needs its tensors to lie."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._axes import around
from .._choice import ON_CPU, SHAPES_KEPT, Kernels
from .._spec import pads_for_windows
from ._layer import DTYPE_NAMES, Layer, Sizes, dense_strides, memory_order, pooled_shape, spec_of

_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}


class NoKernel(RuntimeError):
    """The layer is valid, but its kernel could be neither found nor compiled."""


class Operand(NamedTuple):
    name: str
    shape: Sizes
    strides: Sizes
    dtype: torch.dtype

    def fits(self, tensor: Tensor) -> bool:
        """Whether a tensor of this shape lies as the kernel needs it."""
        strides = tensor.stride()
        return strides == self.strides or all(
            size == 1 or found == wanted
            for size, found, wanted in zip(self.shape, strides, self.strides, strict=True)
        )


class Plan(NamedTuple):
    kernel: _core.Kernel
    batch: int
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


class Task(NamedTuple):
    """All but the sizes."""

    layer: Layer
    pass_: str
    index_type: str | None
    channels_last: bool
    dtype: torch.dtype
    device: torch.device


@lru_cache(SHAPES_KEPT)
def kernels_for(task: Task, rank: int, pad: tuple[Sizes, ...], channels_vary: bool) -> Kernels:
    layer, device = task.layer, task.device
    if device.type == "cuda" and torch.version.hip:
        raise ValueError("this tensor is on an AMD GPU, and poolc has kernels only for NVIDIA's")
    spec = spec_of(layer, [None] * (rank + 2), task.channels_last, task.dtype) | {"pass": task.pass_}
    if task.index_type:
        spec |= {"indices": True, "index_type": task.index_type}
    if pad:
        spec["pad"] = pad
    kernels = Kernels(spec, device.index if device.type == "cuda" else ON_CPU, channels_vary=channels_vary)
    if task.pass_ == "forward" and layer.kernel:
        # Refuses what PyTorch does, such as a pad above half the kernel, just as torch.compile would.
        extent = [d * (k - 1) + 1 for k, d in zip(layer.kernel, layer.dilation, strict=True)]
        pooled_shape(layer, torch.empty((0, 1, *extent), device="cpu"))
    return kernels


def _find(kernels: Kernels, shape: Sizes, deterministic: bool) -> _core.Kernel:
    try:
        return kernels.find(shape, by_shape_alone=deterministic)
    except RuntimeError as error:
        raise NoKernel(error) from None


def _operands(
    tensors: tuple[tuple[str, str, Sizes], ...], x: Sizes, y: Sizes, last: bool
) -> tuple[Operand, ...]:
    shapes = [x if name in ("x", "dx") else y for name, _, _ in tensors]
    return tuple(
        [
            Operand(name, shape, dense_strides(shape, last), _DTYPES[dtype])
            for (name, dtype, _), shape in zip(tensors, shapes, strict=True)
        ]
    )


def _plan(kernel: _core.Kernel, batch: int, x: Sizes, y: Sizes | None, last: bool) -> Plan:
    inputs, outputs = kernel.tensors()
    if y is None:
        pooled = (inputs if outputs[0][0] != "y" else outputs)[0][2]
        y = x[:2] + (pooled[:-1] if last else pooled[1:])
    return Plan(kernel, batch, _operands(inputs, x, y, last), _operands(outputs, x, y, last))


def _is_global(layer: Layer, size: Sizes) -> bool:
    """A program that takes the window from its input would else have a new one for each size."""
    return (
        layer.kernel == size
        and not any(layer.padding)
        and set(layer.dilation) == {1}
        and min(layer.stride) > 0
    )


def _reduction_plan(task: Task, x: Sizes, deterministic: bool) -> Plan | None:
    """For an adaptive size such as (1, None), which is a global pool of the axes that it does not keep."""
    y, order = x[:2] + task.layer.adaptive, memory_order(len(x), task.channels_last)
    places = [place for place, axis in enumerate(order) if axis >= 2 and y[axis] == 1]
    if task.index_type or not places or places[-1] - places[0] >= len(places) or min(x[1:]) < 1:
        return None
    if any(m not in (1, n) for n, m in zip(x, y, strict=True)):
        return None
    sizes, first, end = tuple(x[axis] for axis in order), places[0], places[-1] + 1
    head, tail = around(sizes[:first], sizes[end:])
    kernels = kernels_for(task._replace(layer=Layer(task.layer.op), channels_last=bool(tail)), 1, (), True)
    kernel = _find(kernels, (*head[1:], math.prod(sizes[first:end]), *tail), deterministic)
    return _plan(kernel, head[0], x, y, task.channels_last)


def _unpool_pad(layer: Layer, size: Sizes, windows: Sizes) -> tuple[Sizes, ...]:
    """The layer's own if that gives these windows, so that all such sizes have one open kernel."""
    axes = zip(size, layer.kernel, layer.stride, layer.padding, windows, strict=True)
    if all(0 <= n + 2 * pad - k - (m - 1) * s < s for n, k, s, pad, m in axes):
        return ()
    return tuple(map(tuple, pads_for_windows(windows, size, layer.kernel, layer.stride, layer.padding)))


@lru_cache(SHAPES_KEPT)
def plan_for(task: Task, x_shape: Sizes, deterministic: bool, windows: Sizes = ()) -> Plan:
    """An unpool says how many `windows` it has."""
    layer, x = task.layer, tuple(x_shape)
    size = x[2:]
    if layer.adaptive and max(layer.adaptive) > 1 and (plan := _reduction_plan(task, x, deterministic)):
        return plan
    pad = _unpool_pad(layer, size, windows) if windows else ()
    if not pad and _is_global(layer, size):
        task = task._replace(layer=Layer(layer.op, divisor=layer.divisor, p=layer.p))
    in_memory = (*size, x[1]) if task.channels_last else x[1:]
    return _plan(
        _find(kernels_for(task, len(size), pad, False), in_memory, deterministic),
        x[0],
        x,
        None,
        task.channels_last,
    )
