"""SciPy's filters of any rank, whose work does not grow with the window."""

from collections.abc import Iterator
from functools import partial

import scipy
from scipy import ndimage

from .filters import as_filter
from .layer import Layer, Plan

VERSION = scipy.__version__


def plans(layer: Layer) -> Iterator[Plan]:
    window = as_filter(layer)
    if not window or not (centres := window.centres()):
        return
    if not window.is_max and window.source.dtype.kind != "f":
        return  # it truncates after each axis
    function = ndimage.maximum_filter if window.is_max else ndimage.uniform_filter
    result, size = window.room(), (1, *window.kernel, 1)
    run = partial(function, window.source, size, output=result, mode="constant", cval=window.filler)
    yield Plan(function.__name__, run, partial(window.take, result, centres))
