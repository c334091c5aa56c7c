"""Layers as sliding filters, which is how libraries for signals and images know long windows."""

from dataclasses import dataclass

import numpy as np

from .layer import Array, Layer

# Under this, the libraries for networks are far ahead.
LEAST_TAPS = 64


@dataclass
class Filter:
    """A max or a mean over windows of stride 1. The arrays have five axes, as a layer's do."""

    is_max: bool
    kernel: list[int]
    source: Array
    target: Array
    starts: list[range]  # of the windows that the target wants, in the source

    @property
    def filler(self) -> float:
        """What padding must hold so as to change nothing."""
        if not self.is_max:
            return 0
        return -np.inf if self.source.dtype.kind == "f" else np.iinfo(self.source.dtype).min

    def places(self, anchors: list[int]) -> list[range]:
        """Where the target's windows are in a result that has each window at its tap `anchors`."""
        pairs = zip(self.starts, anchors, strict=True)
        return [range(starts[0] + tap, starts[-1] + tap + 1, starts.step) for starts, tap in pairs]

    def centres(self) -> list[range] | None:
        """The same for the middle taps. None if one is in the padding."""
        places = self.places([taps // 2 for taps in self.kernel])
        sizes = self.source.shape[1:4]
        inside = all(at[0] >= 0 and at[-1] < size for at, size in zip(places, sizes, strict=True))
        return places if inside else None

    def room(self) -> Array:
        """For a result of the source's size."""
        return self.target if self.target.shape == self.source.shape else np.empty_like(self.source)

    def take(self, result: Array, places: list[range]) -> None:
        self.target[...] = result[:, *(slice(at.start, at.stop, at.step) for at in places)]


def as_filter(layer: Layer) -> Filter | None:
    shape, axes = layer.shape, layer.shape.axes
    if shape.taps < LEAST_TAPS or shape.dtype in ("f16", "bf16") or any(axis.dilation > 1 for axis in axes):
        return None
    if not shape.is_max and not shape.equal_divisors:
        return None
    kernel = [axis.kernel for axis in axes]
    if not layer.backward:
        starts = [range(-axis.before, axis.out * axis.stride - axis.before, axis.stride) for axis in axes]
        return Filter(shape.is_max, kernel, layer.x, layer.y, starts)

    # The gradient of a mean is the mean of the gradients, with the window turned round.
    if shape.is_max or any(axis.stride > 1 for axis in axes):
        return None
    starts = [
        range(axis.before - axis.kernel + 1, axis.before - axis.kernel + 1 + axis.size) for axis in axes
    ]
    return Filter(False, kernel, layer.y, layer.x, starts)
