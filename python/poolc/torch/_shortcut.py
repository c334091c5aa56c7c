"""Repeats a plain call straight from its arguments, since reading them costs more than a small kernel. A
shortcut exists only after the full path has run the very same call, or with an open kernel, that call at
another size."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import _is_any_autocast_enabled

from .. import _core
from .._choice import keep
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
from ._plan import Plan, Task, kernels_for


class _Shortcut(NamedTuple):
    plan: Plan
    layer: Layer
    size: Sizes
    channels_last: bool


_Kind = tuple[bytes | None, torch.dtype, bool]
"""A call's arguments, its type, and whether algorithms must be deterministic."""

_shortcuts: dict[tuple[object, ...], _Shortcut] = {}
# An open kernel, and the spatial sizes that are not for it.
_for_any_size: dict[tuple[object, ...], tuple[_core.Kernel, set[Sizes]]] = {}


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


def _any_size_key(shape: Sizes, strides: Sizes, kind: _Kind) -> tuple[object, ...]:
    return len(shape), shape[1], strides[-1], kind


def _pool_new_size(x: Tensor, shape: Sizes, strides: Sizes, kind: _Kind) -> Tensor | None:
    found = _for_any_size.get(_any_size_key(shape, strides, kind)) if len(shape) > 2 else None
    bound = None if found is None or shape[2:] in found[1] else found[0].bind_tensor(shape, strides)
    if bound is None:
        return None
    y: Tensor = empty_strided_cpu(bound[1], bound[2], x.dtype)
    bound[0].run_addresses(shape[0], torch.get_num_threads(), 0, x.data_ptr(), y.data_ptr())
    return y


def repeat(x: Tensor, arguments: object) -> Tensor | None:
    """`arguments` is all that decides the result, apart from `x`."""
    if not _is_plain(x):
        return None
    shape, strides, recorded = tuple(x.shape), x.stride(), needs_gradient(x)
    kind = freeze(arguments), x.dtype, is_deterministic()
    shortcut = _shortcuts.get((shape, strides, recorded, kind))
    if not recorded:
        return _pool_new_size(x, shape, strides, kind) if shortcut is None else _pool(shortcut.plan, x)
    return None if shortcut is None or forward_is_transformed() else _record(x, shortcut)


def _is_alike_at_any_size(shortcut: _Shortcut) -> bool:
    """Else the size decides what the layer is, whether PyTorch agrees, or whether the result is copied."""
    layer = shortcut.layer
    if (
        any(m == n for m, n in zip(layer.adaptive, shortcut.size, strict=False))
        or layer.kernel == shortcut.size
    ):
        return False
    if (1 in layer.adaptive and max(layer.adaptive) > 1) or (layer.op == "lp" and layer.ceil_mode):
        return False
    return not shortcut.channels_last or len(shortcut.size) == 2


def _remember_for_any_size(x: Tensor, kind: _Kind, shortcut: _Shortcut) -> None:
    task = Task(shortcut.layer, "forward", None, shortcut.channels_last, x.dtype, x.device)
    found = kernels_for(task, x.dim() - 2, (), False).gone_open(x.size(1), by_shape_alone=is_deterministic())
    if found is not None:
        # A window that is the whole input is another layer's.
        keep(
            _for_any_size,
            _any_size_key(x.shape, x.stride(), kind),
            (found[0], found[1] | {shortcut.layer.kernel}),
        )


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
        kind = freeze(arguments), x.dtype, is_deterministic()
        shortcut = _Shortcut(plan, layer, x.shape[2:], is_channels_last(x.shape, x.stride()))
        keep(_shortcuts, (x.shape, x.stride(), recorded, kind), shortcut)
        if not recorded and _is_alike_at_any_size(shortcut):
            _remember_for_any_size(x, kind, shortcut)
