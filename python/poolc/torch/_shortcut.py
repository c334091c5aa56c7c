"""Repeats a plain call straight from its arguments, since reading them costs more than a small kernel. A
shortcut exists only after the full path has run the very same call."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import _is_any_autocast_enabled

from .._choice import SHAPES_KEPT
from .._freeze import freeze, freezes_exactly
from ._calls import Call
from ._context import (
    eager_callback,
    forward_is_transformed,
    in_transform,
    is_deterministic,
    needs_dispatcher,
    needs_gradient,
)
from ._launch import empty_strided_cpu, forward_plan
from ._layer import Layer, Sizes, is_channels_last
from ._operators import pool_derivative, taps_fit, winners_derivative
from ._plan import Plan


class _Shortcut(NamedTuple):
    plan: Plan
    layer: Layer
    size: Sizes
    channels_last: bool


_shortcuts: dict[tuple[object, ...], _Shortcut] = {}


def _pool(plan: Plan, x: Tensor, *more_addresses: int) -> Tensor:
    _, shape, strides, dtype = plan.outputs[0]
    y: Tensor = empty_strided_cpu(shape, strides, dtype)
    plan.kernel.run_addresses(
        plan.batch, torch.get_num_threads(), 0, x.data_ptr(), y.data_ptr(), *more_addresses
    )
    return y


class poolc_pool(torch.autograd.Function):
    """Saves just what the operators do, since a checkpoint may take one path and its replay the other."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shortcut: _Shortcut) -> Tensor:
        plan, ctx.layer, ctx.size, ctx.channels_last = shortcut
        if shortcut.layer.op == "max":
            _, shape, strides, dtype = plan.outputs[1]
            indices = empty_strided_cpu(shape, strides, dtype)
            ctx.save_for_backward(indices)
            return _pool(plan, x, indices.data_ptr())
        if shortcut.layer.op == "lp":
            ctx.save_for_backward(x)
        return _pool(plan, x)

    @staticmethod
    @eager_callback
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, None]:
        return (winners_derivative if ctx.layer.op == "max" else pool_derivative)(ctx, dy), None


# Function.apply first looks for transforms, which takes as long as the rest.
_record = super(torch.autograd.Function, poolc_pool).apply


def _is_plain(x: Tensor) -> bool:
    if needs_dispatcher(x) or in_transform():
        return False
    return x.is_cpu and (x.dtype is torch.float32 or not _is_any_autocast_enabled())


def repeat(x: Tensor, arguments: object) -> Tensor | None:
    """`arguments` is all that decides the result, apart from `x`."""
    if not _is_plain(x):
        return None
    recorded = needs_gradient(x)
    shortcut = _shortcuts.get((freeze(arguments), x.shape, x.stride(), x.dtype, recorded, is_deterministic()))
    if shortcut is None or (recorded and forward_is_transformed()):
        return None
    return _record(x, shortcut) if recorded else _pool(shortcut.plan, x)


def remember(call: Call, arguments: object, result: object) -> None:
    """Makes a shortcut if `result` came from one kernel with no copy before or after it."""
    x, layer = call.input, call.layer
    if not _is_plain(x) or not isinstance(result, Tensor) or call.indices is not None:
        return
    if x.dim() != call.rank + 2 or not freezes_exactly(arguments):
        return
    recorded = needs_gradient(x)
    index_type = ("tap" if taps_fit(layer) else "i64") if recorded and layer.op == "max" else None
    plan = forward_plan(x, index_type, layer)
    if plan.inputs[0].fits(x) and plan.outputs[0].fits(result):
        if len(_shortcuts) >= SHAPES_KEPT:
            _shortcuts.clear()
        shortcut = _Shortcut(plan, layer, x.shape[2:], is_channels_last(x.shape, x.stride()))
        _shortcuts[freeze(arguments), x.shape, x.stride(), x.dtype, recorded, is_deterministic()] = shortcut
