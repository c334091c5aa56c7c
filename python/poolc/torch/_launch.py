"""Runs kernels on the memory of real tensors, which all have a batch axis."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _core
from .._spec import TensorInfo, describe, pads_for_windows, to_json
from ._layer import DTYPE_NAMES, Layer, Sizes, dense_strides, is_channels_last, pooled_shape, spec_of

_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
_CPU = torch.device("cpu")
PLANS_KEPT = 4096  # A forgotten plan costs microseconds, since the runtime keeps its kernel.

# Inductor's allocator, which takes a third of the time of torch.empty_strided.
empty_strided_cpu = torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]
_is_channels_last = lru_cache(PLANS_KEPT)(is_channels_last)


class NoKernel(RuntimeError):
    """The layer is valid, but its kernel could be neither found nor compiled."""


class _Operand(NamedTuple):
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
    inputs: tuple[_Operand, ...]
    outputs: tuple[_Operand, ...]


def _operand(tensor: TensorInfo, batch: int, channels_last: bool) -> _Operand:
    shape = (batch, tensor.shape[-1], *tensor.shape[:-1]) if channels_last else (batch, *tensor.shape)
    return _Operand(tensor.name, shape, dense_strides(shape, channels_last), _DTYPES[tensor.dtype])


@lru_cache(PLANS_KEPT)
def _plan(
    layer: Layer,
    pass_: str,
    index_type: str | None,
    x_shape: Sizes,
    channels_last: bool,
    dtype: torch.dtype,
    device: torch.device,
    windows: Sizes = (),
) -> Plan:
    if device.type == "cuda" and torch.version.hip:
        raise ValueError("this tensor is on an AMD GPU, and poolc has kernels only for NVIDIA's")
    spec = spec_of(layer, (1, *x_shape[1:]), channels_last, dtype) | {"pass": pass_}
    if index_type:
        spec |= {"indices": True, "index_type": index_type}
    if windows:
        spec["pad"] = pads_for_windows(windows, x_shape[2:], layer.kernel, layer.stride, layer.padding)
    _, inputs, outputs = describe(spec)
    if pass_ == "forward":
        # Refuses what PyTorch does, such as a pad above half the kernel, just as torch.compile would.
        pooled_shape(layer, torch.empty((0, *x_shape[1:]), device="cpu"))
    try:
        kernel = _core.Kernel(to_json(spec), device.index if device.type == "cuda" else -1)
    except RuntimeError as error:
        raise NoKernel(error) from None
    return Plan(
        kernel,
        tuple(_operand(tensor, x_shape[0], channels_last) for tensor in inputs),
        tuple(_operand(tensor, x_shape[0], channels_last) for tensor in outputs),
    )


def _allocate(operand: _Operand, device: torch.device) -> Tensor:
    if device == _CPU:
        tensor: Tensor = empty_strided_cpu(operand.shape, operand.strides, operand.dtype)
        return tensor
    return torch.empty_strided(operand.shape, operand.strides, dtype=operand.dtype, device=device)


def _conform(tensor: Tensor, operand: _Operand, device: torch.device) -> Tensor:
    if tensor.shape != operand.shape or tensor.dtype != operand.dtype or tensor.device != device:
        raise ValueError(
            f"{operand.name} is {tensor.dtype} {tuple(tensor.shape)} on {tensor.device}, "
            f"where the layer needs {operand.dtype} {operand.shape} on {device}"
        )
    return tensor if operand.fits(tensor) else _allocate(operand, device).copy_(tensor)


def _run(plan: Plan, *inputs: Tensor) -> list[Tensor]:
    device = inputs[0].device
    dense = [_conform(tensor, operand, device) for tensor, operand in zip(inputs, plan.inputs, strict=True)]
    outputs = [_allocate(operand, device) for operand in plan.outputs]
    addresses = [tensor.data_ptr() for tensor in dense + outputs]
    stream = torch.cuda.current_stream(device).cuda_stream if inputs[0].is_cuda else 0
    plan.kernel.run_addresses(plan.inputs[0].shape[0], torch.get_num_threads(), stream, *addresses)
    return outputs


def forward_plan(x: Tensor, index_type: str | None, layer: Layer) -> Plan:
    return _plan(
        layer, "forward", index_type, x.shape, _is_channels_last(x.shape, x.stride()), x.dtype, x.device
    )


def pool(x: Tensor, layer: Layer) -> Tensor:
    return _run(forward_plan(x, None, layer), x)[0]


def pool_with_indices(x: Tensor, taps: bool, layer: Layer) -> tuple[Tensor, Tensor]:
    y, indices = _run(forward_plan(x, "tap" if taps else "i64", layer), x)
    return y, indices


def pool_backward(
    dy: Tensor, indices: Tensor | None, size: Sizes, channels_last: bool, layer: Layer
) -> Tensor:
    index_type = None if indices is None else "tap" if indices.dtype == torch.uint8 else "i64"
    plan = _plan(layer, "backward", index_type, (*dy.shape[:2], *size), channels_last, dy.dtype, dy.device)
    return _run(plan, dy)[0] if indices is None else _run(plan, dy, indices)[0]


def lp_pool_backward(dy: Tensor, x: Tensor, layer: Layer) -> Tensor:
    channels_last = _is_channels_last(x.shape, x.stride())
    return _run(_plan(layer, "backward", None, x.shape, channels_last, x.dtype, dy.device), dy, x)[0]


def unpool(y: Tensor, indices: Tensor, size: Sizes, layer: Layer) -> Tensor:
    channels_last = _is_channels_last(y.shape, y.stride())
    plan = _plan(layer, "unpool", "i64", (*y.shape[:2], *size), channels_last, y.dtype, y.device, y.shape[2:])
    return _run(plan, y, indices)[0]
