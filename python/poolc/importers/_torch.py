"""Finds a PyTorch module's pooling layers by watching it run."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from .._spec import pads_for_windows
from ..torch._calls import FUNCTIONS, Call
from ..torch._fidelity import departure, remember_indices
from ..torch._layer import is_channels_last, layer_from_arguments, spec_of
from ..torch._run import operand
from ._imported import Imported


def _spec(call: Call) -> dict[str, Any]:
    reason = departure(call)
    if reason is not None:
        raise ValueError(reason)
    x, layer = operand(call), call.layer
    channels_last = is_channels_last(x.shape, x.stride())
    if call.indices is None:
        return spec_of(layer, x.shape, channels_last, x.dtype) | (
            {"indices": True} if call.return_indices else {}
        )
    pad = pads_for_windows(x.shape[2:], call.size, layer.kernel, layer.stride, layer.padding)
    return spec_of(layer, (*x.shape[:2], *call.size), channels_last, x.dtype) | {"pass": "unpool", "pad": pad}


def _call_of_operator(name: str, args: tuple[Any, ...]) -> Call | None:
    """For a model that calls poolc.torch itself."""
    own = {"poolc::pool": 1, "poolc::pool_with_indices": 2, "poolc::unpool": 3}.get(name)
    if own is None:
        return None
    call = Call(args[0].dim() - 2, args[0], layer_from_arguments(args[own:]), return_indices=own == 2)
    return call._replace(indices=args[1], size=tuple(args[2])) if own == 3 else call


class _Watcher(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.imported = Imported()
        self.module_paths: list[str] = []

    def watch(self, path: str, module: nn.Module, hooks: ExitStack) -> None:
        def leave(*_: object) -> None:
            self.module_paths.pop()

        hooks.enter_context(module.register_forward_pre_hook(lambda *_: self.module_paths.append(path)))
        hooks.enter_context(module.register_forward_hook(leave, always_call=True))

    def _note(self, layer: str, call: Call, result: Any) -> None:
        if call.return_indices:
            remember_indices(call, result[1])
        try:
            self.imported._add(layer, _spec(call))
        except ValueError as refusal:
            self.imported.skipped.append((layer, str(refusal)))

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        layer = self.module_paths[-1] if self.module_paths and self.module_paths[-1] else name
        if func in FUNCTIONS:
            self._note(layer, FUNCTIONS[func].read(args, kwargs or {}), result)
        elif call := _call_of_operator(getattr(func, "_qualified_op_name", ""), args):
            self._note(layer, call, result)
        elif name.startswith("fractional_max_pool"):
            self.imported.skipped.append((layer, "its windows are drawn at random"))
        return result


def import_model(model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Imported:
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise ValueError("the calls of a TorchScript module cannot be watched; import it before scripting")
    watcher = _Watcher()
    # In training mode, the run would change the statistics of the batch norms.
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    with ExitStack() as hooks:
        for path, module in model.named_modules():
            watcher.watch(path, module, hooks)
        with torch.no_grad(), torch.compiler.set_stance("force_eager"), watcher:
            torch.func.functional_call(model, buffers, args, kwargs)
    return watcher.imported
