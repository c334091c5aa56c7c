"""bottleneck's moving windows, along one axis after another. It cannot pad, so it gets a padded copy."""

from collections.abc import Iterator

import bottleneck
import numpy as np

from .filters import as_filter
from .layer import Array, Layer, Plan

VERSION = bottleneck.__version__


def plans(layer: Layer) -> Iterator[Plan]:
    window = as_filter(layer)
    if not window or window.source.dtype.kind != "f":
        return
    ends = window.places([taps - 1 for taps in window.kernel])
    sides = zip(window.starts, ends, window.source.shape[1:4], strict=True)
    pads = [(max(0, -starts[0]), max(0, last[-1] + 1 - size)) for starts, last, size in sides]
    padded = np.pad(window.source, [(0, 0), *pads, (0, 0)], constant_values=window.filler)
    places = window.places([taps - 1 + before for taps, (before, _) in zip(window.kernel, pads, strict=True)])
    function = bottleneck.move_max if window.is_max else bottleneck.move_mean
    moves = [(taps, axis) for axis, taps in enumerate(window.kernel, 1) if taps > 1]

    def run() -> Array:
        result = padded
        for taps, axis in moves:
            result = function(result, taps, 1, axis)
        return result

    yield Plan(function.__name__, run, lambda: window.take(run(), places))
