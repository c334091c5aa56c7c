"""Finds a PyTorch module's pooling layers by watching it run."""

from typing import Any

from torch import nn

from .._spec import pads_for_windows
from ..torch._calls import Call
from ..torch._fidelity import departure
from ..torch._layer import is_channels_last, spec_of
from ..torch._run import operand
from ..torch._watch import Sighting, watch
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


def import_model(model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Imported:
    imported = Imported()

    def note(seen: Sighting) -> None:
        if isinstance(seen.call, str):
            imported.skipped.append((seen.layer, seen.call))
            return
        try:
            imported._add(seen.layer, _spec(seen.call))
        except ValueError as refusal:
            imported.skipped.append((seen.layer, str(refusal)))

    watch(model, args, kwargs, note)
    return imported
