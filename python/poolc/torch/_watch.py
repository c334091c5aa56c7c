"""Runs a model once, and shows an observer each pooling that it does."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._reductions import channel_axis
from ._calls import FUNCTIONS, Call
from ._fidelity import remember_indices
from ._intercept import Catcher
from ._layer import Layer, layer_from_arguments
from ._replace import restored

_REDUCTIONS = {
    getattr(owner, name): op
    for name, op in (("mean", "avg"), ("amax", "max"), ("amin", "min"))
    for owner in (torch, Tensor)
}


class Sighting(NamedTuple):
    layer: str
    modules: tuple[nn.Module, ...]
    """Those that are running, the outermost first."""
    invocation: "partial[Any]"
    call: Call | str
    """Or why poolc has no such layer."""


def _read_operator(name: str, args: tuple[Any, ...]) -> Call | None:
    """For a model that calls poolc.torch itself."""
    own = {"poolc::pool": 1, "poolc::pool_with_indices": 2, "poolc::unpool": 3}.get(name)
    if own is None:
        return None
    call = Call(args[0].dim() - 2, args[0], layer_from_arguments(args[own:]), return_indices=own == 2)
    return call._replace(indices=args[1], size=tuple(args[2])) if own == 3 else call


def _read_reduction(
    op: str, input: Tensor, dim: Any = None, keepdim: bool = False, **more: Any
) -> Call | str | None:
    """PyTorch takes NumPy's names for the arguments too."""
    dim = more.get("axis", dim)
    axes = dim if isinstance(dim, (tuple, list)) else [] if dim is None else [dim]
    channels = channel_axis(input.dim(), axes, more.get("keepdims", keepdim))
    if channels is None:
        return None
    if more.get("dtype") not in (None, input.dtype):
        return f"it turns {input.dtype} into {more['dtype']}"
    rank = input.dim() - 2
    return Call(rank, input.movedim(channels, 1), Layer(op, adaptive=(1,) * rank))


def _read(func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | str | None:
    if func in FUNCTIONS:
        return FUNCTIONS[func].read(args, {name: value for name, value in kwargs.items() if name != "out"})
    if func in _REDUCTIONS:
        return _read_reduction(_REDUCTIONS[func], *args, **kwargs)
    if getattr(func, "__name__", "").startswith("fractional_max_pool"):
        return "its windows are drawn at random"
    return _read_operator(getattr(func, "_qualified_op_name", ""), args)


class _Watcher(Catcher):
    def __init__(self, observe: Callable[[Sighting], None]) -> None:
        super().__init__()
        self.observe = observe
        self.running: list[tuple[str, nn.Module]] = []

    def follow(self, path: str, module: nn.Module, hooks: ExitStack) -> None:
        def leave(*_: object) -> None:
            self.running.pop()

        hooks.enter_context(module.register_forward_pre_hook(lambda *_: self.running.append((path, module))))
        hooks.enter_context(module.register_forward_hook(leave, always_call=True))

    def catch(self, func: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        result = func(*args, **keywords)
        call = _read(func, args, keywords)
        if isinstance(call, Call) and call.return_indices:
            remember_indices(call, result[1])
        if call is not None:
            layer = (self.running[-1][0] if self.running else "") or func.__name__
            modules = tuple(module for _, module in self.running)
            self.observe(Sighting(layer, modules, partial(func, *args, **keywords), call))
        return result


def watch(
    model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], observe: Callable[[Sighting], None]
) -> None:
    """The model runs as it did before `replace`, and is left as it was."""
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise ValueError("the calls of a TorchScript module cannot be watched; pass it before scripting")
    watcher = _Watcher(observe)
    # In training mode, the run would change the statistics of the batch norms.
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    with ExitStack() as hooks, restored(model):
        for path, module in model.named_modules():
            watcher.follow(path, module, hooks)
        with torch.no_grad(), torch.compiler.set_stance("force_eager"), watcher:
            torch.func.functional_call(model, buffers, args, kwargs)
