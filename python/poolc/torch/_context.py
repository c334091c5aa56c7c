"""What else in PyTorch takes an interest in a call."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._C import (
    DispatchKey,
    DispatchKeySet,
    _are_functorch_transforms_active,
    _dispatch_keys,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch._C._dynamo import eval_frame
from torch.autograd import forward_ad, profiler
from torch.autograd.graph import disable_saved_tensors_hooks
from torch.compiler import is_compiling
from torch.overrides import has_torch_function_unary

# Any other key marks a tensor whose memory is not simply its values: sparse, batched, negated, all zero, ...
_PLAIN_KEYS = reduce(
    DispatchKeySet.add,
    [
        getattr(DispatchKey, kind + device)
        for kind in ("", "Autograd", "Autocast")
        for device in ("CPU", "CUDA")
    ],
    DispatchKeySet(DispatchKey.ADInplaceOrView),
).raw_repr()

is_deterministic = torch._C._get_deterministic_algorithms

Callback = TypeVar("Callback", bound=Callable[..., Any])


def eager_callback(function: Callback) -> Callback:
    """torch.compile also traces what autograd calls back while a compiled function runs. This keeps it out.

    Unlike torch.compiler.disable, it costs nothing per call and lets compiled autograd inline the function.
    """
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


def constant_when_compiled(function: Callback) -> Callback:
    """torch.compiler.assume_constant_result, without the seconds that its import of the compiler takes."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@constant_when_compiled
def is_exporting() -> bool:
    """Up to PyTorch 2.11, torch.compile answers True for PyTorch's function where it traces it."""
    return torch.compiler.is_exporting()


def in_transform() -> bool:
    """torch.func, forward-mode autograd and TorchScript's tracer need PyTorch's own operators."""
    if forward_ad._current_level >= 0 or _are_functorch_transforms_active():
        return True
    return not is_compiling() and _is_tracing()


def _transform_depths() -> tuple[int, int, bool]:
    return forward_ad._current_level, torch._C._functorch.get_dynamic_layer_stack_depth(), _is_tracing()


class _Replay(threading.local):
    """The transforms around this thread's replay, and whether there were any around its forward pass."""

    depths: tuple[int, int, bool] | None = None
    transformed = False


_replay = _Replay()


@contextmanager
def replaying_forward(transformed: bool) -> Iterator[None]:
    outer = _replay.depths, _replay.transformed
    _replay.depths, _replay.transformed = _transform_depths(), transformed
    try:
        yield
    finally:
        _replay.depths, _replay.transformed = outer


def forward_is_transformed() -> bool:
    """`in_transform`, but a replay gets the answer of its forward pass until it starts a transform itself."""
    if not is_compiling() and _replay.depths is not None and _replay.depths == _transform_depths():
        return _replay.transformed
    return in_transform()


def may_be_checkpointed() -> bool:
    """A checkpoint sets hooks on saved tensors, or if it is reentrant, replays within a backward pass."""
    if is_compiling():
        return False
    try:
        with disable_saved_tensors_hooks(""):  # This fails if any are set.
            return torch._C._current_graph_task_id() >= 0
    except RuntimeError:
        return True


def is_inference() -> bool:
    """No replay can follow. A reentrant checkpoint has no gradients either, but turns forward mode off."""
    return not torch.is_grad_enabled() and (
        torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()
    )


def needs_gradient(x: Tensor) -> bool:
    return x.requires_grad and torch.is_grad_enabled()


def needs_dispatcher(x: Tensor) -> bool:
    """The dispatcher costs more than most kernels, so it is passed by when it would do nothing."""
    return (
        is_compiling()
        or type(x) is not Tensor
        or _dispatch_keys(x).raw_repr() & ~_PLAIN_KEYS != 0
        or has_torch_function_unary(x)
        or _len_torch_dispatch_stack() > 0
        or profiler._is_profiler_enabled
    )
