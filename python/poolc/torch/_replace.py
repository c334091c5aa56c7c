"""`replace` and `restore`. They change the classes of modules, so hooks and all references to them hold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import nn

from . import _callers
from ._callers import Caller, caller_class, functions_called
from ._fidelity import norm_departure
from ._inductor import has_convolutions
from ._modules import REPLACEMENTS, OnPoolc

Model = TypeVar("Model", bound=nn.Module)

_POOLING: tuple[type[nn.Module], ...] = (*REPLACEMENTS, nn.FractionalMaxPool2d, nn.FractionalMaxPool3d)
_SETTINGS = ("poolc_name", "poolc_strict", "poolc_among_convolutions")


def is_replaced(module: nn.Module) -> bool:
    return type(module).__bases__[0] is Caller or type(module) in REPLACEMENTS.values()


def _original_class(module: nn.Module) -> Any:
    return type(module).__bases__[-1] if is_replaced(module) else type(module)


@contextmanager
def restored(model: nn.Module) -> Iterator[None]:
    classes = [(module, type(module)) for module in model.modules() if is_replaced(module)]
    try:
        for module, _ in classes:
            module.__class__ = _original_class(module)
        yield
    finally:
        for module, cls in classes:
            module.__class__ = cls


def survey(model: nn.Module, strict: bool) -> list[tuple[str, nn.Module, str | None]]:
    """Each module that pools, with its name in messages and any reason for it to stay with PyTorch."""
    found = []
    for path, module in model.named_modules():
        cls = _original_class(module)
        if cls in (nn.LPPool1d, nn.LPPool2d, nn.LPPool3d):
            reason = norm_departure(module.norm_type)
        elif cls in REPLACEMENTS or isinstance(module, OnPoolc):
            reason = None
        elif not isinstance(module, torch.jit.ScriptModule) and functions_called(module):
            reason = _callers.reason_to_stay(module, strict)
        elif isinstance(module, _POOLING):
            reason = f"poolc does not know what {cls.__name__} computes"
        else:
            continue
        found.append((f'layer "{path}"' if path else cls.__name__, module, reason))
    return found


def replace(model: Model, *, strict: bool = False) -> Model:
    """Puts the model's pooling on poolc, in place, and returns the model.

    A layer stays with PyTorch if its results would change, if poolc refuses it or if PyTorch is faster.
    With `strict`, speed is no reason and the others raise ValueError: here if the module alone shows it,
    leaving the model as it was, else when it meets its input.
    """
    found = survey(model, strict)
    refusals = [f"{name} cannot run on poolc: {reason}" for name, _, reason in found if reason]
    if strict and (refusals or not found):
        raise ValueError(refusals[0] if refusals else "the model has no pooling module or function for poolc")
    if len(refusals) == len(found):
        message = "replace left all of this model to PyTorch; poolc.torch.report(model, input) tells why"
        warnings.warn(message, stacklevel=2)

    convolutions = has_convolutions(model)
    for name, module, reason in found:
        if reason is None:
            if not isinstance(module, (OnPoolc, Caller)):
                cls = _original_class(module)
                module.__class__ = REPLACEMENTS.get(cls) or caller_class(cls)
            vars(module).update(zip(_SETTINGS, (name, strict, convolutions), strict=True))
    return model


def restore(model: Model) -> Model:
    """Undoes `replace`, in place, and returns the model."""
    for module in filter(is_replaced, model.modules()):
        module.__class__ = _original_class(module)
        for setting in _SETTINGS:
            vars(module).pop(setting, None)
    return model
