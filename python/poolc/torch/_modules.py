"""The classes that `replace` gives to the pooling modules of torch.nn."""

from functools import wraps
from typing import Any, ClassVar

import torch.nn.functional as F  # noqa: F401 (TorchScript reads PyTorch's source among this file's globals)
from torch import Tensor, nn
from torch.compiler import is_compiling

from ._calls import Call, Function
from ._fallback import lacks_kernels
from ._fidelity import stand_in
from ._inductor import inductor_is_faster
from ._intercept import is_intercepting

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


class OnPoolc(nn.Module):
    """Goes before a class of torch.nn, whose attributes it reads at each call."""

    function: ClassVar[Function]
    attributes: ClassVar[tuple[str, ...]]
    poolc_name: str
    poolc_strict: bool
    poolc_among_convolutions = True

    def _declines(self, call: Call) -> bool:
        if is_compiling() and inductor_is_faster(call, self.poolc_among_convolutions):
            return True
        return lacks_kernels(call)

    def _stand_in(self, *tensors: Tensor, **more: Any) -> Any:
        if not self.poolc_strict and is_intercepting():
            return None  # It reaches a kernel sooner, since it need not be shown poolc's operator.
        args = (*tensors, *[getattr(self, attribute) for attribute in self.attributes])
        return stand_in(self.function, args, more, self.poolc_name, self.poolc_strict, self._declines)


def _derive(family: str, rank: int) -> tuple[type[nn.Module], type[nn.Module]]:
    original = getattr(nn, f"{family}{rank}d")
    function, attributes = _FAMILIES[family]
    if original is nn.AvgPool1d:
        attributes = attributes[:-1]

    def pool(self: OnPoolc, input: Tensor) -> Any:
        result = self._stand_in(input)
        return original.forward(self, input) if result is None else result

    def unpool(self: OnPoolc, input: Tensor, indices: Tensor, output_size: list[int] | None = None) -> Any:
        result = self._stand_in(input, indices, output_size=output_size)
        return original.forward(self, input, indices, output_size) if result is None else result

    # TorchScript compiles the source of the function that is wrapped, and so gets PyTorch's operator.
    forward = wraps(original.forward)(unpool if family == "MaxUnpool" else pool)
    members = {"forward": forward, "function": Function(function, rank), "attributes": attributes}
    return original, type(
        f"Poolc{original.__name__}", (OnPoolc, original), members | {"__module__": __name__}
    )


REPLACEMENTS = dict(_derive(family, rank) for family in _FAMILIES for rank in (1, 2, 3))

# A pickled model finds its classes here by name.
globals().update({replacement.__name__: replacement for replacement in REPLACEMENTS.values()})
