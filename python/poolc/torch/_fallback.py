"""Leaves a model to PyTorch, with one warning, where its kernels cannot be compiled."""

import warnings
from functools import cache

from torch.compiler import is_compiling

from .. import _core
from ._calls import Call
from ._context import constant_when_compiled, needs_gradient

_REMEDY = (
    "To compile kernels, install poolc's self-contained wheel, or the LLVM that this copy was built with, "
    "and leave POOLC_GENERATOR unset"
)

_warned = False
_failed: set[tuple[object, ...]] = set()


def _warn(fault: RuntimeError) -> None:
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(f"poolc leaves pooling to PyTorch: {fault}. {_REMEDY}", RuntimeWarning, stacklevel=2)


def _key(call: Call) -> tuple[object, ...]:
    return call.layer, call.return_indices, call.input.shape, call.input.stride(), call.input.dtype


def give_up(call: Call, fault: RuntimeError) -> None:
    _failed.add(_key(call))
    _warn(fault)


@cache
def _load_compiler() -> bool:
    try:
        _core.check_generator()
    except RuntimeError as fault:
        _warn(fault)
        return False
    return True


@constant_when_compiled
def _has_compiler() -> bool:
    return _load_compiler()


def lacks_kernels(call: Call) -> bool:
    """A backward pass and a compiled graph ask for their kernels when it is too late to fall back."""
    if is_compiling():
        return not _has_compiler()
    return (needs_gradient(call.input) and not _has_compiler()) or (bool(_failed) and _key(call) in _failed)
