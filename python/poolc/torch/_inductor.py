"""Which layers torch.compile does better by itself.

Inductor fuses a pool with the operators around it, and is free to choose its layout. A kernel of poolc's ends
both, so it has to win by more than that costs. `speed.py inductor` times both sides of each limit.
"""

import math

from torch import nn

from ._calls import Call
from ._layer import is_channels_last

_FEWEST_ELEMENTS = 1 << 16  # In a sample. Fewer are pooled in the time that calling an operator takes.
_HEAVY_OVERLAP = 16  # Windows for each element. Inductor reads it again for each, and poolc does not.
_FEWEST_TAPS = 1 << 22  # In a sample, for that to pay.


def has_convolutions(model: nn.Module) -> bool:
    """Inductor runs such a model channels-last, whatever the layout of its input."""
    return any(isinstance(module, (nn.Conv2d, nn.ConvTranspose2d)) for module in model.modules())


def inductor_is_faster(call: Call, among_convolutions: bool) -> bool:
    x, layer = call.input, call.layer
    if layer.adaptive or tuple(x.shape[-call.rank :]) == layer.kernel:
        return True
    elements = math.prod(x.shape[-call.rank - 1 :])
    taps, steps = math.prod(layer.kernel), math.prod(layer.stride)
    if taps >= _HEAVY_OVERLAP * steps and elements * taps >= _FEWEST_TAPS * steps:
        return False
    if elements < _FEWEST_ELEMENTS:
        return True
    # Inductor vectorises well over channels, and badly along rows.
    return (among_convolutions and call.rank == 2) or is_channels_last(x.shape, x.stride())
