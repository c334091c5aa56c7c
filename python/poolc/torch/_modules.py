"""The classes that `replace` gives to the pooling modules of torch.nn."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, ClassVar

import torch.nn.functional as F  # noqa: F401 (TorchScript reads PyTorch's source among this file's globals)
from torch import Tensor, nn
from torch.compiler import is_compiling, is_dynamo_compiling

from ._calls import Call, Function
from ._context import needs_gradient
from ._fallback import lacks_kernels
from ._fidelity import stand_in
from ._inductor import inductor_is_faster
from ._intercept import is_intercepting
from ._shortcut import repeat

# For each family of modules: its function, and the attributes that are that function's arguments.
_FAMILIES = {
    "MaxPool": ("max_pool", ("kernel_size", "stride", "padding", "dilation", "ceil_mode", "return_indices")),
    "AvgPool": (
        "avg_pool",
        ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad", "divisor_override"),
    ),
    "LPPool": ("lp_pool", ("norm_type", "kernel_size", "stride", "ceil_mode")),
    "AdaptiveMaxPool": ("adaptive_max_pool", ("output_size", "return_indices")),
    "AdaptiveAvgPool": ("adaptive_avg_pool", ("output_size",)),
    "MaxUnpool": ("max_unpool", ("kernel_size", "stride", "padding")),
}


# PyTorch vectorises its global average, and its max along one axis without indices or a gradient. Below this,
# a kernel gains less than reaching it takes, with the caches as a convolution leaves them.
_LEAST_BYTES = 2 << 20
_GLOBAL = (1, (1,), (1, 1), (1, 1, 1), [1], [1, 1], [1, 1, 1])


def is_small_global_average(module: nn.Module, x: Tensor) -> bool:
    """Of an adaptive average that is not strict. It asks no tracer for a size, which might be symbolic."""
    return (
        type(x) is Tensor
        and not is_dynamo_compiling()
        and x.nbytes < _LEAST_BYTES
        and module.output_size in _GLOBAL
    )


def is_small_line_max(module: nn.MaxPool1d, x: Tensor) -> bool:
    """The same of a MaxPool1d. An element counts once for each window that holds it."""
    if type(x) is not Tensor or is_dynamo_compiling() or module.return_indices or needs_gradient(x):
        return False
    kernel, stride = module.kernel_size, module.stride
    overlap = kernel / stride if type(kernel) is int and type(stride) is int and stride > 0 else math.inf
    return x.is_cpu and x.is_contiguous() and x.nbytes * overlap < _LEAST_BYTES


_SMALL_CALLS: dict[type[nn.Module], Callable[[Any, Tensor], bool]] = {
    nn.AdaptiveAvgPool1d: is_small_global_average,
    nn.AdaptiveAvgPool2d: is_small_global_average,
    nn.AdaptiveAvgPool3d: is_small_global_average,
    nn.MaxPool1d: is_small_line_max,
}


def is_small_call(module: nn.Module, x: Tensor) -> bool:
    """Of one of PyTorch's own modules: whether it would stay with PyTorch after `replace`."""
    is_small = _SMALL_CALLS.get(type(module))
    return is_small is not None and is_small(module, x)


class OnPoolc(nn.Module):
    """Goes before a class of torch.nn, whose attributes it reads at each call."""

    function: ClassVar[Function]
    poolc_name: str
    poolc_strict: bool
    poolc_among_convolutions = True

    def _declines(self, call: Call) -> bool:
        if is_compiling() and inductor_is_faster(call, self.poolc_among_convolutions):
            return True
        return lacks_kernels(call)

    def _stand_in(self, *args: Any, **more: Any) -> Any:
        if not self.poolc_strict and is_intercepting():
            return None  # It reaches a kernel sooner, since it need not be shown poolc's operator.
        return stand_in(self.function, args, more, self.poolc_name, self.poolc_strict, self._declines)


def _derive(family: str, rank: int) -> tuple[type[nn.Module], type[nn.Module]]:
    original = getattr(nn, f"{family}{rank}d")
    function, attributes = _FAMILIES[family]
    if original is nn.AvgPool1d:
        attributes = attributes[:-1]

    spelling = tuple(Function(function, rank))

    def pool(self: OnPoolc, input: Tensor) -> Any:
        settings = tuple([getattr(self, attribute) for attribute in attributes])
        result = repeat(input, (spelling, settings, {}))  # as `stand_in` would, four calls later
        if result is None:
            result = self._stand_in(input, *settings)
        return original.forward(self, input) if result is None else result

    def pool_unless_small(self: OnPoolc, input: Tensor) -> Any:
        if not self.poolc_strict and _SMALL_CALLS[original](self, input):
            return original.forward(self, input)
        return pool(self, input)

    def unpool(self: OnPoolc, input: Tensor, indices: Tensor, output_size: list[int] | None = None) -> Any:
        result = self._stand_in(
            input, indices, *[getattr(self, each) for each in attributes], output_size=output_size
        )
        return original.forward(self, input, indices, output_size) if result is None else result

    # TorchScript compiles the source of the function that is wrapped, and so gets PyTorch's operator.
    own: Any = unpool if family == "MaxUnpool" else pool_unless_small if original in _SMALL_CALLS else pool
    forward = wraps(original.forward)(own)
    members = {"forward": forward, "function": Function(function, rank)}
    return original, type(
        f"Poolc{original.__name__}", (OnPoolc, original), members | {"__module__": __name__}
    )


REPLACEMENTS = dict(_derive(family, rank) for family in _FAMILIES for rank in (1, 2, 3))

# A pickled model finds its classes here by name.
globals().update({replacement.__name__: replacement for replacement in REPLACEMENTS.values()})
