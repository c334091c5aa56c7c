"""Leaves a model to PyTorch, with one warning, where its kernels cannot be compiled."""

import warnings
from functools import cache

import torch
from torch.compiler import is_compiling

from .. import _core
from .._choice import keep
from ._calls import Call
from ._context import constant_when_compiled, needs_gradient
from ._layer import Layer
from ._plan import Task, plan_for

GPU_KERNELS_ARE_PROVEN = False
"""They have not run on hardware. Until they have, only a strict layer takes a GPU's tensors."""

_CPU_REMEDY = (
    "To compile kernels, install poolc's self-contained wheel, or the LLVM that this copy was built with, "
    "and leave POOLC_GENERATOR unset"
)
_GPU_REMEDY = "poolc needs an NVIDIA GPU, and an NVRTC that suits its driver"

_remedies_given: set[str] = set()
_failed: dict[tuple[object, ...], None] = {}
_gpu_is_served: dict[int, bool] = {}


def _warn(fault: Exception, remedy: str) -> None:
    if remedy not in _remedies_given:
        _remedies_given.add(remedy)
        warnings.warn(f"poolc leaves pooling to PyTorch: {fault}. {remedy}", RuntimeWarning, stacklevel=2)


def _key(call: Call) -> tuple[object, ...]:
    return call.layer, call.return_indices, call.input.shape, call.input.stride(), call.input.dtype


def _give_up_gpu(index: int, fault: Exception) -> None:
    _gpu_is_served[index] = False
    _warn(fault, _GPU_REMEDY)


def give_up(call: Call, fault: RuntimeError) -> None:
    if call.input.is_cuda:
        _give_up_gpu(call.input.device.index, fault)
        return
    keep(_failed, _key(call), None)
    _warn(fault, _CPU_REMEDY)


@constant_when_compiled
def serves_gpu(index: int) -> bool:
    """One small kernel tells, before a backward pass or a compiled graph has come to depend on it."""
    if GPU_KERNELS_ARE_PROVEN and index not in _gpu_is_served:
        task = Task(Layer("max"), "forward", None, False, torch.float32, torch.device("cuda", index))
        try:
            plan_for(task, (1, 1, 2), False)
            _gpu_is_served[index] = True
        except (RuntimeError, ValueError) as fault:
            _give_up_gpu(index, fault)
    return _gpu_is_served.get(index, False)


@cache
def _load_compiler() -> bool:
    try:
        _core.check_generator()
    except RuntimeError as fault:
        _warn(fault, _CPU_REMEDY)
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
