"""OpenCV, which takes one image at a time."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from .filters import as_filter
from .layer import Array, Layer, Plan

VERSION = cv2.__version__
MOST_CHANNELS, MOST_CHANNELS_OF_A_MEAN = 128, 4

cv2.setNumThreads(1)


def each_image(
    function: Callable[[Array, Array], object], sources: Array, targets: Array
) -> Callable[[], object]:
    pairs = list(zip(sources[:, 0], targets[:, 0], strict=True))
    return lambda: [function(*pair) for pair in pairs]


def store_mean(image: Array, pixel: Array) -> None:
    means = cv2.mean(image)[: pixel.size]
    pixel[0, 0] = means if pixel.dtype.kind == "f" else np.rint(means)


def plans(layer: Layer) -> Iterator[Plan]:
    shape, window = layer.shape, as_filter(layer)
    if not window or shape.axes[0].size > 1 or shape.inner > MOST_CHANNELS or shape.dtype == "i8":
        return
    if all(axis.whole for axis in shape.axes):
        if not shape.is_max and not layer.backward and shape.inner <= MOST_CHANNELS_OF_A_MEAN:
            yield Plan("mean", each_image(store_mean, layer.x, layer.y))
        return
    if not (centres := window.centres()):
        return
    _, height, width = window.kernel
    ones, result = np.ones((height, width), np.uint8), window.room()

    def dilate(image: Array, target: Array) -> None:
        cv2.dilate(image, ones, target)

    def blur(image: Array, target: Array) -> None:
        cv2.blur(image, (width, height), target, borderType=cv2.BORDER_CONSTANT)

    function = dilate if window.is_max else blur
    run = each_image(function, window.source, result)
    yield Plan(function.__name__, run, partial(window.take, result, centres))
