"""The schedules that are worth trying on a layer."""

from collections.abc import Iterator
from dataclasses import replace

from .halide_pipelines import UNROLLED_PIXELS, Recipe, accumulator
from .layer import Axis, Shape

# Windows are unrolled, but for runs: long ones in one dimension that overlap little.
MOST_UNROLLED_TAPS, LEAST_RUN, LEAST_RUN_STRIDE = 32, 16, 8
LEAST_LANES, CACHE_LINE = 4, 64


def as_one_row(shape: Shape) -> Shape:
    """A global window has the same taps in one dimension."""
    if not all(axis.whole for axis in shape.axes):
        return shape
    return replace(shape, axes=(Axis(), Axis(), Axis(shape.taps, 1, shape.taps, shape.taps)))


def as_one_plane(shape: Shape) -> Shape:
    """Where no window would cross from one plane into the next, strips may."""
    depth, height, width = shape.axes
    if depth.size > 1 or height.padded or height.out * height.stride != height.size:
        return shape
    tall = height._replace(size=height.size * shape.outer, out=height.out * shape.outer)
    return replace(shape, outer=1, axes=(depth, tall, width))


def as_one_channel(shape: Shape) -> Shape:
    """With a stride of 1, interleaved channels are a dilated window."""
    depth, height, width = shape.axes
    if width.stride > 1 or not (shape.is_max or shape.equal_divisors):
        return shape
    wide = Axis(*(number * shape.inner for number in width))._replace(kernel=width.kernel, stride=1)
    return replace(shape, inner=1, axes=(depth, height, wide))


def fitting(lanes: int, extent: int) -> int:
    return min(lanes, 1 << (extent.bit_length() - 1))


def over_channels(shape: Shape, lanes: int, line: int) -> Iterator[Recipe]:
    _, height, width = shape.axes

    def recipe(family: str, lines: int, rows: int, columns: int) -> Recipe:
        vectors = min(lines * line // lanes, shape.inner // lanes)
        return Recipe(shape, family, lanes, vectors, min(rows, height.out), min(columns, width.out))

    if height.kernel < 6:
        yield recipe("channel_tiles", 1, 2, 4)
        yield recipe("channel_tiles", 4, 1, 1)
    if height.kernel > 1 and (height.stride < height.kernel or height.kernel >= 6):
        short = width.out <= UNROLLED_PIXELS
        for lines, rows, columns in [(1, height.out, 4), (2, 4, 4), (4, height.out, 1)]:
            yield recipe("channel_strips", lines, rows, width.out if short else columns)


def along_rows(shape: Shape, lanes: int) -> Iterator[Recipe]:
    shape = as_one_plane(as_one_channel(shape))
    _, height, width = shape.axes
    for rows in [] if width.padded else [1, 4]:
        yield Recipe(shape, "row_tiles", lanes, rows=min(rows, height.out))
    if not width.padded and shape.taps == width.kernel:
        return
    for rows, most in [(4, 4), (32, 8), (32, 19)] if height.kernel > 1 else [(1, 1), (4, 4)]:
        strip = min(rows, height.out)
        together = max(number for number in range(1, most + 1) if strip % number == 0)
        yield Recipe(shape, "row_strips", lanes, rows=strip, together=together)


def runs(shape: Shape, lanes: int) -> Iterator[Recipe]:
    if shape.inner >= LEAST_LANES:
        lanes = fitting(lanes, shape.inner)
        for vectors in (4, 8):
            yield Recipe(shape, "channel_runs", lanes, min(vectors, shape.inner // lanes))
        return
    lanes = fitting(lanes, shape.taps)
    for vectors in (1, 4, 8):
        yield Recipe(shape, "row_runs", lanes, fitting(vectors, shape.taps // lanes))


def recipes(shape: Shape, vector_bytes: int) -> list[Recipe]:
    """With 512-bit vectors, those of 256 bits are tried too, since some layers run faster with them."""
    if not shape.is_max and not shape.equal_divisors and any(axis.dilation > 1 for axis in shape.axes):
        return []
    shape = as_one_row(shape)
    width, size = shape.axes[2], accumulator(shape).bytes()
    widths = [vector_bytes // size, min(vector_bytes, 32) // size]
    found: list[Recipe] = []
    long = width.kernel >= LEAST_RUN and width.stride >= LEAST_RUN_STRIDE and width.dilation == 1
    if shape.taps == width.kernel and not any(axis.padded for axis in shape.axes) and long:
        found += [recipe for lanes in widths for recipe in runs(shape, lanes)]
    elif max(axis.kernel for axis in shape.axes) <= MOST_UNROLLED_TAPS:
        if shape.inner >= LEAST_LANES:
            for lanes in widths:
                found += over_channels(shape, fitting(lanes, shape.inner), CACHE_LINE // size)
        if shape.inner < min(widths[1], 2 * LEAST_LANES):
            found += [recipe for lanes in widths for recipe in along_rows(shape, lanes)]
    return list(dict.fromkeys(found))
