"""Repeats a plain call of inference straight from its arguments, since reading them costs more than a small
kernel. A shortcut exists only after the full path has run the very same call."""

import torch
from torch import Tensor
from torch._C import _is_any_autocast_enabled

from .._freeze import freeze, freezes_exactly
from ._calls import Call
from ._context import in_transform, needs_dispatcher, needs_gradient
from ._launch import PLANS_KEPT, Plan, forward_plan

# Inductor's allocator, which takes a third of the time of torch.empty_strided.
_empty_strided_cpu = torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]

_plans: dict[tuple[object, ...], Plan] = {}


def _is_plain(x: Tensor) -> bool:
    if needs_dispatcher(x) or needs_gradient(x) or in_transform():
        return False
    return x.is_cpu and (x.dtype is torch.float32 or not _is_any_autocast_enabled())


def repeat(x: Tensor, arguments: object) -> Tensor | None:
    """`arguments` is all that decides the result, apart from `x`."""
    plan = _plans.get((freeze(arguments), x.shape, x.stride(), x.dtype)) if _is_plain(x) else None
    if plan is None:
        return None
    _, shape, strides, dtype = plan.outputs[0]
    y: Tensor = _empty_strided_cpu(shape, strides, dtype)
    plan.kernel.run_addresses(shape[0], torch.get_num_threads(), 0, x.data_ptr(), y.data_ptr())
    return y


def remember(call: Call, arguments: object, result: object) -> None:
    """Makes a shortcut if `result` came from one kernel with no copy before or after it."""
    x = call.input
    if not _is_plain(x) or not isinstance(result, Tensor) or call.indices is not None:
        return
    if x.dim() != call.rank + 2 or not freezes_exactly(arguments):
        return
    plan = forward_plan(x, None, call.layer)
    if plan.inputs[0].fits(x) and plan.outputs[0].fits(result):
        if len(_plans) >= PLANS_KEPT:
            _plans.clear()
        _plans[freeze(arguments), x.shape, x.stride(), x.dtype] = plan
