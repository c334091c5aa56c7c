"""Stands in for a PyTorch call only where the results stay the same, in values and in memory layout."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from ._calls import Call, Function
from ._context import forward_is_transformed, is_exporting, may_be_checkpointed, needs_gradient
from ._fallback import give_up, lacks_kernels, serves_gpu
from ._layer import Layer, Sizes, is_channels_last
from ._plan import NoKernel
from ._run import run
from ._shortcut import remember, repeat

_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_DTYPES = (*_FLOATS, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)

# For each tensor of indices that poolc returned: its windows, the size that was pooled and its version.
_index_origins = WeakIdKeyDictionary()


def _origin(indices: Tensor, layer: Layer, size: Sizes) -> tuple[object, ...]:
    version = None if indices.is_inference() else indices._version
    return layer.kernel, layer.stride, layer.padding, layer.dilation, tuple(size), indices.shape, version


def remember_indices(call: Call, indices: Tensor) -> None:
    _index_origins[indices] = _origin(indices, call.layer, call.input.shape[-call.rank :])


def norm_departure(p: float) -> str | None:
    if p > 0 and p % 2 == 0:
        return None
    return f"PyTorch sums x^p where poolc sums |x|^p, and p = {p} is no positive even number"


def _adaptive_max_departure(call: Call) -> str | None:
    x = call.input
    if x.dtype not in (torch.float16, torch.bfloat16) or not (call.return_indices or needs_gradient(x)):
        return None
    if call.rank < 3 and x.dim() == call.rank + 2 and is_channels_last(x.shape, x.stride()):
        return None
    return f"PyTorch rounds the indices of an adaptive max pool to {x.dtype}"


def departure(call: Call) -> str | None:
    """Why poolc's arithmetic may differ from PyTorch's on this call, if it may."""
    layer = call.layer
    if call.indices is not None:
        if not is_compiling() and _index_origins.get(call.indices) == _origin(call.indices, layer, call.size):
            return None
        return (
            "PyTorch follows an index out of its window, and these are not known to come from poolc's "
            "max pool with the same windows and input size"
        )
    if layer.p is not None:
        axes = zip(call.input.shape[-call.rank :], layer.kernel, layer.stride, strict=False)
        if layer.ceil_mode and any(n < k or (s > 0 and 0 < (k - n) % s < k) for n, k, s in axes):
            return "PyTorch scales up the norm of a window that ceil_mode cuts short"
        return norm_departure(layer.p)
    if layer.adaptive and layer.op == "max":
        return _adaptive_max_departure(call)
    return None


def _may_be_refused(call: Call) -> bool:
    """What PyTorch takes and the runtime does not. A compiled graph cannot wait for it to say so."""
    size, layer = call.input.shape[-call.rank :], call.layer
    if any(n == 0 for n in (*call.input.shape[-call.rank - 1 :], *layer.adaptive)):
        return True
    if layer.adaptive:  # PyTorch 2.7 cannot trace a zip of unequal lengths.
        return False
    return any(d > n and pad > 0 for n, d, pad in zip(size, layer.dilation, layer.padding, strict=False))


def _indices_lie_in_windows(call: Call, indices: Tensor) -> bool:
    if type(indices) is not Tensor or indices.dtype != torch.int64 or indices.shape != call.input.shape:
        return False
    if indices.dim() <= call.rank or min(call.size) < 1:
        return False
    layer, rest = call.layer, indices
    # Selective checkpointing counts the operators that it sees, and only one of its two runs may get here.
    with _disable_current_modes():
        for axis in range(-1, -call.rank - 1, -1):
            position, rest = rest % call.size[axis], rest // call.size[axis]
            window = torch.arange(indices.shape[axis], device=indices.device)
            tap = position.movedim(axis, -1) - (window * layer.stride[axis] - layer.padding[axis])
            if ((tap < 0) | (tap >= layer.kernel[axis])).any():
                return False
        return not rest.any()


def _obstacle(call: Call) -> str | None:
    x = call.input
    if x.dtype not in (_DTYPES if call.layer.op == "max" else _FLOATS):
        return f"poolc does not pool {x.dtype} as PyTorch does"
    if not (x.is_cpu or x.is_cuda) or x.is_nested or x.layout != torch.strided:
        return "poolc takes dense tensors on the CPU or a CUDA device"
    if is_compiling() and _may_be_refused(call):
        return "a window may have no tap inside the input"
    reason = departure(call)
    # A replay may get a copy of the indices, whose origin is unknown. Their values are the same in both runs.
    if reason and call.indices is not None and may_be_checkpointed():
        return None if _indices_lie_in_windows(call, call.indices) else reason
    return reason


def _result_is_contiguous(call: Call) -> bool:
    """Where PyTorch drops channels-last. A model may count on that, with `view` for one."""
    sliding_max = call.layer.op == "max" and len(call.layer.adaptive) == 0 and call.indices is None
    if call.rank == 3:
        return not sliding_max
    if call.input.dim() == call.rank + 1:
        return True
    if call.rank == 1 and sliding_max:
        return not (call.return_indices or needs_gradient(call.input) or call.input.is_cuda)
    return call.indices is not None and (call.rank == 1 or call.input.is_cuda)


def _run_like_pytorch(call: Call) -> Any:
    result = run(call)
    if _result_is_contiguous(call):
        result = (
            (result[0].contiguous(), result[1].contiguous()) if call.return_indices else result.contiguous()
        )
    if call.return_indices and not is_compiling():
        remember_indices(call, result[1])
    return result


def _is_for_pytorch(x: object) -> bool:
    """Tracers, exporters and tensor subclasses know PyTorch's operators and not poolc's."""
    if is_compiling():
        return is_exporting() or forward_is_transformed()
    return type(x) not in (Tensor, torch.nn.Parameter) or forward_is_transformed()


def attempt(
    function: Function,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    decline: Callable[[Call], bool] | None = None,
) -> Any:
    """Like `stand_in`, but raises ValueError, TypeError or NoKernel with the reason why poolc cannot."""
    x = args[0] if args else kwargs["input"]
    arguments = (function.family, function.rank, function.always_with_indices), args[1:], kwargs
    result = repeat(x, arguments)
    if result is not None or _is_for_pytorch(x):
        return result
    if x.is_cuda and decline is not None and not serves_gpu(x.device.index):
        return None
    call = function.read(args, kwargs)
    reason = _obstacle(call)
    if reason is not None:
        raise ValueError(reason)
    if decline is not None and decline(call):
        return None
    result = _run_like_pytorch(call)
    remember(call, arguments, result)
    return result


def stand_in(
    function: Function,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    name: str,
    strict: bool,
    decline: Callable[[Call], bool] = lacks_kernels,
) -> Any:
    """The result of PyTorch's `function`, or None if the call has to be left to PyTorch.

    Unless it is `strict`, so is a call on a GPU, and one that `decline` picks.
    """
    try:
        return attempt(function, args, kwargs, None if strict else decline)
    except (ValueError, TypeError) as refusal:  # TypeError: an argument that only PyTorch takes, such as out
        if strict:
            raise ValueError(f"{name} cannot run on poolc: {refusal}") from None
    except NoKernel as fault:
        if strict:
            raise
        give_up(function.read(args, kwargs), fault)
    return None
