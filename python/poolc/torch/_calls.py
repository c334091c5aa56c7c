"""Reads the arguments of torch.nn.functional's pooling functions. Each reader takes the rank first."""

import operator
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._layer import Layer, Sizes

PerAxis = int | Sequence[int]
OutputSize = int | Sequence[int | None] | None


class Call(NamedTuple):
    """`input` may lack the batch axis. An unpool has `indices`, and the spatial `size` of its result."""

    rank: int
    input: Tensor
    layer: Layer
    return_indices: bool = False
    indices: Tensor | None = None
    size: Sizes = ()


def _per_axis(value: Any, rank: int) -> tuple[Any, ...]:
    if value is None or isinstance(value, (int, torch.SymInt)):
        return (value,) * rank
    if not isinstance(value, (tuple, list)):
        return (operator.index(value),) * rank
    if len(value) == rank:
        return tuple(value)
    if len(value) == 1:
        return (value[0],) * rank
    raise ValueError(f"{value} has {len(value)} numbers; give one, or one per spatial axis ({rank} here)")


def _window(
    rank: int, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis
) -> tuple[Sizes, Sizes, Sizes]:
    kernel = _per_axis(kernel_size, rank)
    default_stride = stride is None or (isinstance(stride, (tuple, list)) and len(stride) == 0)
    return kernel, kernel if default_stride else _per_axis(stride, rank), _per_axis(padding, rank)


def _adaptive(op: str, rank: int, input: Tensor, output_size: OutputSize) -> Layer:
    sizes = _per_axis(output_size, rank)
    return Layer(op, adaptive=tuple([input.size(i - rank) if n is None else n for i, n in enumerate(sizes)]))


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Call:
    layer = Layer(
        "max", *_window(rank, kernel_size, stride, padding), _per_axis(dilation, rank), bool(ceil_mode)
    )
    return Call(rank, input, layer, return_indices)


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Call:
    window = _window(rank, kernel_size, stride, padding)
    layer = Layer("avg", *window, (1,) * rank, bool(ceil_mode), bool(count_include_pad), divisor_override)
    return Call(rank, input, layer)


def lp_pool(
    rank: int,
    input: Tensor,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
) -> Call:
    layer = Layer(
        "lp", *_window(rank, kernel_size, stride, 0), (1,) * rank, bool(ceil_mode), p=float(norm_type)
    )
    return Call(rank, input, layer)


def adaptive_max_pool(
    rank: int, input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Call:
    return Call(rank, input, _adaptive("max", rank, input, output_size), return_indices)


def adaptive_avg_pool(rank: int, input: Tensor, output_size: OutputSize) -> Call:
    return Call(rank, input, _adaptive("avg", rank, input, output_size))


def max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[int] | None = None,
) -> Call:
    window = _window(rank, kernel_size, stride, padding)
    if output_size is None:
        axes = zip(input.shape[-rank:], *window, strict=True)
        output_size = [(n - 1) * step + taps - 2 * pad for n, taps, step, pad in axes]
    size = _per_axis(output_size[2:] if len(output_size) == rank + 2 else output_size, rank)
    return Call(rank, input, Layer("max", *window, (1,) * rank), False, indices, size)


_READERS: dict[str, Any] = {
    reader.__name__: reader
    for reader in (max_pool, avg_pool, lp_pool, adaptive_max_pool, adaptive_avg_pool, max_unpool)
}


class Function(NamedTuple):
    """One of PyTorch's pooling functions."""

    family: str
    rank: int
    always_with_indices: bool = False

    def read(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call: Call = _READERS[self.family](self.rank, *args, **kwargs)
        return Call(call.rank, call.input, call.layer, True) if self.always_with_indices else call


def _find_functions() -> dict[object, Function]:
    functions = {}
    for family, rank, module, suffix in product(
        _READERS, (1, 2, 3), (torch.nn.functional, torch), ("", "_with_indices")
    ):
        if found := getattr(module, f"{family}{rank}d{suffix}", None):
            functions[found] = Function(family, rank, bool(suffix) or found is torch.adaptive_max_pool1d)
    return functions


FUNCTIONS = _find_functions()
