"""The custom operators torch.ops.poolc.*: their kernels, the shapes of their results and their derivatives.

Each derivative is built from differentiable operators, so that derivatives of any order work.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _launch
from ._context import eager_callback, in_transform, needs_dispatcher, needs_gradient
from ._layer import (
    LAYER_SCHEMA,
    Layer,
    Sizes,
    dense_strides,
    is_channels_last,
    layer_from_arguments,
    pooled_shape,
)

_LAYER_ARGUMENTS = len(Layer._fields)
_MOST_TAPS_IN_A_BYTE = 256


# Each differentiable operator again, for autograd without the dispatcher.
_direct: dict[str, Callable[..., Any]] = {}


def call_operator(name: str, layer: Layer, *own: Any) -> Any:
    """Does what torch.ops.poolc.NAME does, with less delay where that can be done unseen."""
    if any(needs_dispatcher(value) for value in own if isinstance(value, Tensor)) or in_transform():
        return getattr(torch.ops.poolc, name)(*own, *layer)
    return _direct[name](*own, layer) if needs_gradient(own[0]) else getattr(_launch, name)(*own, layer)


def taps_fit(layer: Layer) -> bool:
    return len(layer.adaptive) == 0 and math.prod(layer.kernel) <= _MOST_TAPS_IN_A_BYTE


def _unpack(arguments: tuple[Any, ...]) -> list[Any]:
    """Turns an operator's arguments into those of the functions here, which take tuples and a Layer."""
    own = [tuple(value) if isinstance(value, list) else value for value in arguments[:-_LAYER_ARGUMENTS]]
    return [*own, layer_from_arguments(arguments[-_LAYER_ARGUMENTS:])]


def _define(name: str, arguments: str, results: str, fake: Callable[..., Any]) -> None:
    kernel = getattr(_launch, name)
    name = f"poolc::{name}"
    torch.library.define(
        name, f"({arguments}, {LAYER_SCHEMA}) -> {results}", tags=[torch.Tag.pt2_compliant_tag]
    )
    torch.library.impl(name, ["cpu", "cuda"], lambda *given: kernel(*_unpack(given)))
    torch.library.register_fake(name, lambda *given: fake(*_unpack(given)))


def _differentiate(
    name: str, save: Callable[..., None], derivative: Callable[[Any, Tensor], Tensor | None]
) -> None:
    """Only an operator's first argument and first result have gradients."""

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        *own, ctx.layer = _unpack(inputs)
        ctx.no_gradients = (None,) * (len(inputs) - 1)
        save(ctx, output, *own)

    @eager_callback  # Tracing would read the saved tensors a second time, which a checkpoint forbids.
    def backward(ctx: Any, gradient: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        return (derivative(ctx, gradient), *ctx.no_gradients)

    def forward(ctx: Any, *arguments: Any) -> Any:
        *own, ctx.layer = arguments
        ctx.no_gradients = (None,) * len(own)
        output = getattr(_launch, name)(*arguments)
        save(ctx, output, *own)
        return output

    torch.library.register_autograd(f"poolc::{name}", backward, setup_context=setup_context)
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(f"poolc_{name}", (torch.autograd.Function,), methods)
    _direct[name] = function.apply


# The shapes and strides of the results


def _empty(like: Tensor, shape: Sizes, channels_last: bool | None = None) -> Tensor:
    if channels_last is None:
        channels_last = is_channels_last(like.shape, like.stride())
    return like.new_empty_strided(shape, dense_strides(shape, channels_last))


def _fake_pool(x: Tensor, layer: Layer) -> Tensor:
    return _empty(x, pooled_shape(layer, x))


def _fake_pool_with_indices(x: Tensor, taps: bool, layer: Layer) -> tuple[Tensor, Tensor]:
    y = _fake_pool(x, layer)
    return y, y.new_empty_strided(y.shape, y.stride(), dtype=torch.uint8 if taps else torch.int64)


def _fake_pool_backward(
    dy: Tensor, indices: Tensor | None, size: Sizes, channels_last: bool, layer: Layer
) -> Tensor:
    return _empty(dy, (*dy.shape[:2], *size), channels_last)


def _fake_lp_pool_backward(dy: Tensor, x: Tensor, layer: Layer) -> Tensor:
    return _empty(x, x.shape)


def _fake_unpool(y: Tensor, indices: Tensor, size: Sizes, layer: Layer) -> Tensor:
    return _empty(y, (*y.shape[:2], *size))


# What the derivatives need


def _save_geometry(ctx: Any, x: Tensor) -> None:
    ctx.size, ctx.channels_last = x.shape[2:], is_channels_last(x.shape, x.stride())


def _save_for_pool(ctx: Any, y: Tensor, x: Tensor) -> None:
    _save_geometry(ctx, x)
    if ctx.layer.op != "avg":
        ctx.save_for_backward(x)


def _save_winners(ctx: Any, results: tuple[Tensor, Tensor], x: Tensor, taps: bool) -> None:
    _save_geometry(ctx, x)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(results[1])


def _save_indices(ctx: Any, result: Tensor, source: Tensor, indices: Tensor | None, *_: object) -> None:
    ctx.save_for_backward(indices)


# The derivatives


def _spread(ctx: Any, dy: Tensor, indices: Tensor | None, layer: Layer) -> Tensor:
    dx: Tensor = call_operator("pool_backward", layer, dy, indices, ctx.size, ctx.channels_last)
    return dx


def _power_of_nonzero(base: Tensor, exponent: float) -> Tensor:
    """Is 0 where `base` is, with finite derivatives there."""
    zero = base == 0
    return base.masked_fill(zero, 1).pow(exponent).masked_fill(zero, 0)


def _differentiable_lp_derivative(ctx: Any, dy: Tensor, x: Tensor) -> Tensor:
    layer, dtype = ctx.layer, x.dtype
    x = x.to(torch.promote_types(dtype, torch.float32))
    weights = dy * _power_of_nonzero(call_operator("pool", layer, x), 1 - layer.p)
    sums = _spread(ctx, weights, None, layer._replace(op="avg", divisor=1, p=None))
    slope = x if layer.p == 2 else x.sign() * _power_of_nonzero(x.abs(), layer.p - 1)
    return (slope * sums).to(dtype)


def pool_derivative(ctx: Any, dy: Tensor) -> Tensor:
    if ctx.layer.op == "avg":
        return _spread(ctx, dy, None, ctx.layer)
    (x,) = ctx.saved_tensors
    if ctx.layer.op == "max":
        _, indices = call_operator("pool_with_indices", ctx.layer, x.detach(), taps_fit(ctx.layer))
        return _spread(ctx, dy, indices, ctx.layer)
    if torch.is_grad_enabled():
        return _differentiable_lp_derivative(ctx, dy, x)
    dx: Tensor = call_operator("lp_pool_backward", ctx.layer, dy, x)
    return dx


def winners_derivative(ctx: Any, dy: Tensor | None) -> Tensor | None:
    return None if dy is None else _spread(ctx, dy, ctx.saved_tensors[0], ctx.layer)


def _offsets_of_taps(taps: Tensor, size: Sizes, layer: Layer) -> Tensor:
    offsets = torch.zeros_like(taps, dtype=torch.int64)
    for axis, length in enumerate(size):
        tap = taps.long() // math.prod(layer.kernel[axis + 1 :]) % layer.kernel[axis]
        window = torch.arange(taps.shape[2 + axis], device=taps.device).view(
            -1, *[1] * (len(size) - axis - 1)
        )
        offsets = (
            offsets * length + window * layer.stride[axis] - layer.padding[axis] + tap * layer.dilation[axis]
        )
    return offsets


def _scatter_derivative(ctx: Any, ddx: Tensor) -> Tensor:
    (indices,) = ctx.saved_tensors
    if indices is None:
        ddy: Tensor = call_operator("pool", ctx.layer, ddx)
        return ddy
    if indices.dtype == torch.uint8:
        indices = _offsets_of_taps(indices, ddx.shape[2:], ctx.layer)
    # A vectorised Hessian batches ddx in a way that knows reshape, but not flatten.
    planes = ddx.reshape(*ddx.shape[:2], math.prod(ddx.shape[2:]))
    return planes.gather(2, indices.flatten(2)).view(indices.shape)


_define("pool", "Tensor x", "Tensor", _fake_pool)
_define("pool_with_indices", "Tensor x, bool taps", "(Tensor, Tensor)", _fake_pool_with_indices)
_define(
    "pool_backward",
    "Tensor dy, Tensor? indices, SymInt[] size, bool channels_last",
    "Tensor",
    _fake_pool_backward,
)
_define("lp_pool_backward", "Tensor dy, Tensor x", "Tensor", _fake_lp_pool_backward)
_define("unpool", "Tensor y, Tensor indices, SymInt[] size", "Tensor", _fake_unpool)

_differentiate("pool", _save_for_pool, pool_derivative)
_differentiate("pool_with_indices", _save_winners, winners_derivative)
_differentiate("pool_backward", _save_indices, _scatter_derivative)
_differentiate("unpool", _save_indices, _scatter_derivative)
