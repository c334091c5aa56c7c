"""Modules whose own code calls a pooling function. They run under `intercept`."""

import inspect
from abc import ABCMeta
from collections.abc import Iterator
from functools import cache
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling

from ._calls import FUNCTIONS
from ._context import is_inference
from ._intercept import intercept

_NAMES = {f"{each.family}{each.rank}d{end}" for each in FUNCTIONS.values() for end in ("", "_with_indices")}
# intercept delays every call within the module by microseconds, which its pooling has to win back.
_MOST_SUBMODULES = 64
# PyTorch vectorises channels-last pools, so only an input this large wins back the delay of a few layers.
_LEAST_CHANNELS_LAST_BYTES = 4 << 20
TOO_SLIGHT = "catching the call would slow the rest of its module by more than it gains"


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _methods(cls: type, name: str) -> list[object]:
    return [vars(base)[name] for base in cls.__mro__ if name in vars(base) and base is not nn.Module]


@cache
def _functions_named(cls: type) -> frozenset[str]:
    """The pooling that `forward` names, or a method or a global function that it names, and so on."""
    names, seen, waiting = set(), set(), _methods(cls, "forward")
    while waiting:
        found = waiting.pop()
        found = found.__func__ if isinstance(found, (staticmethod, classmethod)) else found
        if not isinstance(found, (FunctionType, BuiltinFunctionType)) or found in seen:
            continue
        seen.add(found)
        if found in FUNCTIONS:
            names.add(f"{FUNCTIONS[found].family}{FUNCTIONS[found].rank}d")
        elif isinstance(function := inspect.unwrap(found), FunctionType):
            for name in _names_in(function.__code__):
                names.add(name)
                waiting += _methods(cls, name)
                if not str(function.__module__).startswith("torch."):
                    waiting.append(function.__globals__.get(name))
    return frozenset(names & _NAMES)


def functions_called(module: nn.Module) -> frozenset[str]:
    """A submodule may have the name of a function."""
    cls: type = type(module)
    return _functions_named(cls).difference(module._modules)


def _can_be_extended(module: nn.Module) -> bool:
    """A subclass must go unnoticed, and so must its way of being pickled."""
    cls = type(module)
    hooks = ("__init_subclass__", "__reduce__", "__reduce_ex__")
    own_bases = [base for base in cls.__mro__ if base.__module__ not in ("builtins", "typing")]
    return (
        type(cls) in (type, ABCMeta)
        and not any(hook in vars(base) for base in own_bases for hook in hooks if base is not Caller)
        and not isinstance(module, nn.modules.lazy.LazyModuleMixin)
        and not torch.nn.utils.parametrize.is_parametrized(module)
    )


def reason_to_stay(module: nn.Module, strict: bool) -> str | None:
    inner = list(module.modules())[1:]
    if not _can_be_extended(module):
        return f"the class {type(module).__name__} cannot be extended safely; intercept catches its calls"
    if any(isinstance(each, nn.MultiheadAttention) for each in inner):
        return "catching its calls would turn off PyTorch's fused attention"
    slight = all(name.startswith("adaptive_avg") for name in functions_called(module))
    if not strict and len(inner) > (0 if slight else _MOST_SUBMODULES):
        return TOO_SLIGHT
    return None


def gains_too_little(module: nn.Module, x: object) -> bool:
    if type(x) is not torch.Tensor or not module._modules or vars(module).get("poolc_strict"):
        return False
    dense = x.layout is torch.strided and not x.is_nested
    if not dense or not x.is_contiguous(memory_format=torch.channels_last) or x.is_contiguous():
        return False
    return x.nbytes < _LEAST_CHANNELS_LAST_BYTES


class Caller(nn.Module):
    """Goes before the class of such a module. Its `forward` stays, for the tools that read it."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling() or self._compiled_call_impl is not None:
            return super().__call__(*args, **kwargs)
        if args and is_inference() and gains_too_little(self, args[0]):
            return super().__call__(*args, **kwargs)
        with intercept(strict=vars(self).get("poolc_strict", False)):
            return super().__call__(*args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """Pickle cannot find the class by its name."""
        return new_caller, (type(self).__bases__[-1],), self.__getstate__()  # type: ignore[no-untyped-call]


@cache
def caller_class(original: type[nn.Module]) -> type[nn.Module]:
    # torch.compile keeps a few graphs for each code object, which all classes must not have to share.
    call: Any = Caller.__call__
    members = {
        "__call__": FunctionType(call.__code__.replace(), call.__globals__, closure=call.__closure__),
        "__module__": original.__module__,
        "__qualname__": original.__qualname__,
        "__annotations__": inspect.get_annotations(original),  # TorchScript does not inherit them.
    }
    return type(original.__name__, (Caller, original), members)


def new_caller(original: type) -> nn.Module:
    return object.__new__(caller_class(original))
