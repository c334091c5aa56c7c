"""Carries out a call on poolc."""

import math
from typing import Any

import torch
from torch import Tensor

from ._calls import Call
from ._context import needs_gradient
from ._operators import call_operator, taps_fit

_HALVES = (torch.float16, torch.bfloat16)


def _autocast_widens(call: Call) -> bool:
    """PyTorch computes these layers in float32 under autocast, and leaves the type of the others alone."""
    if call.input.is_cuda:
        return call.layer.op == "lp" and torch.is_autocast_enabled("cuda")
    if not call.input.is_cpu or not torch.is_autocast_enabled("cpu"):
        return False
    if call.indices is not None:
        return True
    return call.rank == 3 and not (call.return_indices and len(call.layer.adaptive) == 0)


def operand(call: Call) -> Tensor:
    """The input as the kernel gets it: with a batch axis, and in the type that autocast asks for."""
    x = call.input
    if x.dtype in _HALVES and _autocast_widens(call):
        x = x.float()
    elif not x.dtype.is_floating_point and call.layer.op not in ("max", "min"):
        raise ValueError(f'"dtype" is {x.dtype}, on which poolc.torch offers only max pooling')
    if call.layer.p == math.inf:
        raise ValueError('"p" is infinite; take the max pool of x.abs()')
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
        return call_operator("unpool", layer, x, indices, call.size)
    if call.return_indices:
        return call_operator("pool_with_indices", layer, x, False)
    if layer.op == "max" and needs_gradient(x):
        return call_operator("pool_with_indices", layer, x, taps_fit(layer))[0]
    return call_operator("pool", layer, x)


def run(call: Call) -> Any:
    x = operand(call)
    result = _run_batched(call, x)
    if x is call.input or x.dim() == call.input.dim():
        return result
    return (result[0].squeeze(0), result[1].squeeze(0)) if call.return_indices else result.squeeze(0)
