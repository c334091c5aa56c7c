"""Carries out a call on poolc: through the custom operators, or directly if nobody is watching."""

from typing import Any

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active, _is_tracing, _len_torch_dispatch_stack
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.overrides import has_torch_function_unary

from . import _launch
from ._calls import Call
from ._operators import ops, taps_fit

_HALVES = (torch.float16, torch.bfloat16)
_BYTES = (torch.int8, torch.uint8)


def in_transform() -> bool:
    """torch.func, forward-mode autograd and TorchScript's tracer need PyTorch's own operators."""
    if forward_ad._current_level >= 0 or _are_functorch_transforms_active():
        return True
    return not is_compiling() and _is_tracing()


def needs_gradient(x: Tensor) -> bool:
    return x.requires_grad and torch.is_grad_enabled()


def needs_dispatcher(x: Tensor) -> bool:
    """The dispatcher costs more than most kernels, so it is passed by when it would do nothing."""
    return (
        is_compiling()
        or type(x) is not Tensor
        or not (x.is_cpu or x.is_cuda)
        or x.is_neg()
        or has_torch_function_unary(x)
        or _len_torch_dispatch_stack() > 0
    )


def _autocast_widens(call: Call) -> bool:
    """PyTorch computes these layers in float32 under autocast, and leaves the type of the others alone."""
    if call.input.is_cuda:
        return call.layer.op == "lp" and torch.is_autocast_enabled("cuda")
    if not call.input.is_cpu or not torch.is_autocast_enabled("cpu"):
        return False
    if call.indices is not None:
        return True
    return call.rank == 3 and not (call.return_indices and not call.layer.adaptive)


def operand(call: Call) -> Tensor:
    """The input as the kernel gets it: with a batch axis, and in the type that autocast asks for."""
    x = call.input
    if x.dtype in _HALVES and _autocast_widens(call):
        x = x.float()
    elif x.dtype in _BYTES and call.layer.op != "max":
        raise ValueError(f'"dtype" is {x.dtype}, on which PyTorch defines only max pooling')
    if x.dim() == call.rank + 2:
        return x
    if x.dim() == call.rank + 1:
        # The new axis needs the largest stride, or channels-last would not be recognised.
        return x.movedim(0, -1).unsqueeze(0).movedim(-1, 1) if x.stride(0) == 1 else x.unsqueeze(0)
    raise ValueError(
        f'"input" has {x.dim()} axes; {call.rank}-D pooling takes {call.rank + 1} or {call.rank + 2}'
    )


def _run_batched(call: Call, x: Tensor) -> Any:
    layer = call.layer
    if call.indices is not None:
        indices = call.indices if call.indices.dim() == x.dim() else call.indices.unsqueeze(0)
        return ops.unpool(x, indices, call.size, *layer)
    if needs_gradient(x):
        if layer.op == "max" and not call.return_indices:
            return ops.pool_with_indices(x, taps_fit(layer), *layer)[0]
    elif not needs_dispatcher(x):
        return _launch.pool_with_indices(x, False, layer) if call.return_indices else _launch.pool(x, layer)
    return ops.pool_with_indices(x, False, *layer) if call.return_indices else ops.pool(x, *layer)


def run(call: Call) -> Any:
    x = operand(call)
    result = _run_batched(call, x)
    if x is call.input or x.dim() == call.input.dim():
        return result
    return (result[0].squeeze(0), result[1].squeeze(0)) if call.return_indices else result.squeeze(0)
