"""Runs kernels on the memory of real tensors, which all have a batch axis."""

from functools import lru_cache

import torch
from torch import Tensor

from .._choice import SHAPES_KEPT
from ._context import is_deterministic
from ._layer import Layer, Sizes, is_channels_last
from ._plan import Operand, Plan, Task, plan_for

_CPU = torch.device("cpu")

# Inductor's allocator, which takes a third of the time of torch.empty_strided.
empty_strided_cpu = torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]
_is_channels_last = lru_cache(SHAPES_KEPT)(is_channels_last)


def _allocate(operand: Operand, device: torch.device) -> Tensor:
    if device == _CPU:
        tensor: Tensor = empty_strided_cpu(operand.shape, operand.strides, operand.dtype)
        return tensor
    return torch.empty_strided(operand.shape, operand.strides, dtype=operand.dtype, device=device)


def _conform(tensor: Tensor, operand: Operand, device: torch.device) -> Tensor:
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
    plan.kernel.run_addresses(plan.batch, torch.get_num_threads(), stream, *addresses)
    return outputs


def forward_plan(x: Tensor, index_type: str | None, layer: Layer) -> Plan:
    task = Task(layer, "forward", index_type, _is_channels_last(x.shape, x.stride()), x.dtype, x.device)
    return plan_for(task, x.shape, is_deterministic())


def pool(x: Tensor, layer: Layer) -> Tensor:
    return _run(forward_plan(x, None, layer), x)[0]


def pool_with_indices(x: Tensor, taps: bool, layer: Layer) -> tuple[Tensor, Tensor]:
    y, indices = _run(forward_plan(x, "tap" if taps else "i64", layer), x)
    return y, indices


def pool_backward(
    dy: Tensor, indices: Tensor | None, size: Sizes, channels_last: bool, layer: Layer
) -> Tensor:
    index_type = None if indices is None else "tap" if indices.dtype == torch.uint8 else "i64"
    task = Task(layer, "backward", index_type, channels_last, dy.dtype, dy.device)
    plan = plan_for(task, (*dy.shape[:2], *size), is_deterministic())
    return _run(plan, dy)[0] if indices is None else _run(plan, dy, indices)[0]


def lp_pool_backward(dy: Tensor, x: Tensor, layer: Layer) -> Tensor:
    task = Task(layer, "backward", None, _is_channels_last(x.shape, x.stride()), x.dtype, dy.device)
    return _run(plan_for(task, x.shape, is_deterministic()), dy, x)[0]


def unpool(y: Tensor, indices: Tensor, size: Sizes, layer: Layer) -> Tensor:
    task = Task(layer, "unpool", "i64", _is_channels_last(y.shape, y.stride()), y.dtype, y.device)
    return _run(plan_for(task, (*y.shape[:2], *size), is_deterministic(), y.shape[2:]), y, indices)[0]
