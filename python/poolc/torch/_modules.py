"""`replace`: puts a model's pooling modules on poolc."""

import copy
from typing import Any, ClassVar, TypeVar

from torch import Tensor, nn

from ._calls import Function
from ._fidelity import norm_departure, stand_in

Model = TypeVar("Model", bound=nn.Module)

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


class _OnPoolc(nn.Module):
    """Goes before a class of torch.nn, whose attributes it reads at each call."""

    original: ClassVar[type[nn.Module]]
    function: ClassVar[Function]
    attributes: ClassVar[tuple[str, ...]]
    poolc_name: str
    poolc_strict: bool

    def _stand_in(self, *tensors: Tensor, **more: Any) -> Any:
        settings = [getattr(self, attribute) for attribute in self.attributes]
        return stand_in(self.function, (*tensors, *settings), more, self.poolc_name, self.poolc_strict)

    def __prepare_scriptable__(self) -> nn.Module:
        """TorchScript gets PyTorch's module."""
        module = copy.copy(self)
        module.__class__ = self.original  # type: ignore[assignment]
        return module


class _Pool(_OnPoolc):
    def forward(self, input: Tensor) -> Any:
        result = self._stand_in(input)
        return super().forward(input) if result is None else result


class _Unpool(_OnPoolc):
    def forward(self, input: Tensor, indices: Tensor, output_size: list[int] | None = None) -> Any:
        result = self._stand_in(input, indices, output_size=output_size)
        return super().forward(input, indices, output_size) if result is None else result


def _derive(family: str, rank: int) -> tuple[type[nn.Module], type[nn.Module]]:
    original = getattr(nn, f"{family}{rank}d")
    function, attributes = _FAMILIES[family]
    if original is nn.AvgPool1d:
        attributes = attributes[:-1]
    members = {"original": original, "function": Function(function, rank), "attributes": attributes}
    bases = (_Unpool if family == "MaxUnpool" else _Pool, original)
    return original, type(f"Poolc{original.__name__}", bases, members | {"__module__": __name__})


_REPLACEMENTS = dict(_derive(family, rank) for family in _FAMILIES for rank in (1, 2, 3))

# A pickled model finds its classes here by name.
globals().update({replacement.__name__: replacement for replacement in _REPLACEMENTS.values()})


def _reason_to_stay(module: nn.Module) -> str | None:
    if type(module) not in _REPLACEMENTS and not isinstance(module, _OnPoolc):
        return f"poolc does not know what {type(module).__name__} computes"
    return (
        norm_departure(module.norm_type)
        if isinstance(module, (nn.LPPool1d, nn.LPPool2d, nn.LPPool3d))
        else None
    )


def replace(model: Model, *, strict: bool = False) -> Model:
    """Puts the model's pooling modules on poolc, in place, and returns the model.

    A layer whose results would change, or that poolc refuses, stays with PyTorch. With `strict` it raises
    ValueError: here if the module alone shows it, leaving the model as it was, else when it meets its input.
    """
    pooling: tuple[type[nn.Module], ...] = (*_REPLACEMENTS, nn.FractionalMaxPool2d, nn.FractionalMaxPool3d)
    chosen = []
    for path, module in model.named_modules():
        if not isinstance(module, pooling):
            continue
        name = f'layer "{path}"' if path else type(module).__name__
        reason = _reason_to_stay(module)
        if reason is None:
            chosen.append((name, module))
        elif strict:
            raise ValueError(f"{name} cannot run on poolc: {reason}")

    # The objects stay, so their hooks and all references to them hold.
    for name, module in chosen:
        module.__class__ = _REPLACEMENTS.get(type(module), type(module))
        vars(module).update(poolc_name=name, poolc_strict=strict)
    return model
