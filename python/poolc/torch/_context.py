"""What else in PyTorch takes an interest in a call."""

from functools import reduce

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
from torch.autograd import forward_ad, profiler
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


def in_transform() -> bool:
    """torch.func, forward-mode autograd and TorchScript's tracer need PyTorch's own operators."""
    if forward_ad._current_level >= 0 or _are_functorch_transforms_active():
        return True
    return not is_compiling() and _is_tracing()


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
