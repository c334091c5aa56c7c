"""Pools chosen axes of arrays of any rank, by viewing them as a batch, those axes, and channels."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._spec import MOST_SPATIAL_AXES, Spec, channels_last_layout

Array = NDArray[Any]
Shape = tuple[int, ...]
Run = Callable[[Sequence[Array], Spec, Any], Any]
"""Runs a pass on its inputs in one of a spec's layouts, with these keys and this `out`."""

_PER_AXIS = ("kernel", "adaptive", "stride", "pad", "dilation")
_OF_A_LAYOUT = ("layout", "x_channels", "y_channels")


def _checked(axes: Any, rank: int) -> list[int]:
    try:
        given = list(map(operator.index, axes if isinstance(axes, tuple) or np.ndim(axes) else [axes]))
    except TypeError:
        raise TypeError(f'"axes" is {axes!r}; give the number of an axis, or several') from None
    if not given or min(given) < -rank or max(given) >= rank:
        raise ValueError(f'"axes" is {axes!r}; name one or more of the {rank} axes of the array')
    numbers = [axis % rank for axis in given]
    if len(set(numbers)) < len(numbers):
        raise ValueError(f'"axes" is {axes!r}, which names an axis twice')
    return numbers


def _select(keys: Spec, places: Sequence[int], count: int) -> Spec:
    """The keys for some of `count` axes, in a new order."""
    selected = dict(keys)
    for key in _PER_AXIS:
        value: Any = keys.get(key)
        if isinstance(value, list | tuple) or np.ndim(value):
            if len(value) != count:
                raise ValueError(
                    f'"{key}" has {len(value)} entries; give one, or one for each of the {count} axes'
                )
            selected[key] = [value[place] for place in places]
    return selected


def _each(function: Callable[[Any], Any], arrays: Any) -> Any:
    return tuple(map(function, arrays)) if isinstance(arrays, tuple) else function(arrays)


def _listed(arrays: Any) -> tuple[Array, ...]:
    return arrays if isinstance(arrays, tuple) else (arrays,)


def _copy_out(results: Any, out: Any) -> None:
    if len(_listed(out)) != len(_listed(results)):
        raise TypeError("out must be one array, or with indices a tuple (y, indices)")
    pairs = list(zip(_listed(results), _listed(out), strict=True))
    for result, given in pairs:
        if (given.shape, given.dtype.newbyteorder("=")) != (result.shape, result.dtype):
            raise ValueError(
                f"out is {given.dtype} {given.shape}, where the result is {result.dtype} {result.shape}"
            )
        if not given.flags.writeable:
            raise ValueError("out is read-only")
    for result, given in pairs:
        np.copyto(given, result)


def around(before: Shape, after: Shape) -> tuple[Shape, Shape]:
    """The batch and the channels that stand for the sizes on either side of the pooled axes."""
    outer, inner = math.prod(before), math.prod(after)
    if after:
        return (outer if inner else 0,), (inner or 1,)
    return (before[0], outer // before[0]) if before and outer else (outer, 1), ()


def _on_neighbours(run: Run, arrays: Sequence[Array], shape: Shape, axes: range, keys: Spec, out: Any) -> Any:
    before, after, merges = shape[: axes.start], shape[axes.stop :], len(axes) > MOST_SPATIAL_AXES
    head, tail = around(before, after)

    def folded(whole: Shape) -> Shape:
        if len(whole) != len(shape) or whole[: axes.start] != before or whole[axes.stop :] != after:
            raise ValueError(f'an array has the shape {whole}, which differs from {shape} outside "axes"')
        pooled = whole[axes.start : axes.stop]
        return head + ((math.prod(pooled),) if merges else pooled) + tail

    def fold(array: Array) -> Array:
        return array.reshape(folded(array.shape))

    def unfold(array: Array) -> Array:
        pooled = array.shape[len(head) : array.ndim - len(tail)]
        if merges:
            pooled = (1,) * len(axes) if pooled == (1,) else shape[axes.start : axes.stop]
        return array.reshape(before + pooled + after)

    keys = dict(keys)
    if after:
        keys["layout"] = channels_last_layout(1 if merges else len(axes))
    if keys.get("input") is not None:
        keys["input"] = folded(shape)
    results = run([fold(array) for array in arrays], keys, None if out is None else _each(fold, out))
    return _each(unfold, results) if out is None else out


def _on_scattered(run: Run, arrays: Sequence[Array], shape: Shape, axes: list[int], keys: Spec) -> Any:
    together = range(axes[-1] + 1 - len(axes), axes[-1] + 1)
    order = [axis for axis in range(len(shape)) if axis not in axes]
    order[together.start : together.start] = axes
    if any(array.ndim != len(shape) for array in arrays):
        raise ValueError(f"each array must have the {len(shape)} axes of the shape {shape}")
    moved = [array.transpose(order) for array in arrays]
    results = _on_neighbours(run, moved, tuple(shape[axis] for axis in order), together, keys, None)
    return _each(lambda array: np.ascontiguousarray(np.moveaxis(array, together, axes)), results)


def _only_reads_values(arrays: Sequence[Array], keys: Spec) -> bool:
    """Then the order in which taps are scanned does not show."""
    return len(arrays) == 1 and not keys.get("indices") and keys.get("input") is None


def _in_groups(run: Run, op: str, arrays: Sequence[Array], axes: list[int], keys: Spec) -> Array:
    """A window is a box, so its max is a max of maxima, and likewise its mean and its norm."""
    y, sums = arrays[0], op in ("avg", "lp")
    if not _only_reads_values(arrays, keys) or (
        sums and (y.dtype.name not in ("float32", "float64") or str(keys.get("nan")).lower() == "skip")
    ):
        raise ValueError(
            f'"axes" has {len(axes)} axes; a window that is not global has at most {MOST_SPATIAL_AXES} in a '
            "backward pass, with indices, and in a sum that skips NaN or is not of float32 or float64"
        )
    for first in range(0, len(axes), MOST_SPATIAL_AXES):
        places = range(first, min(first + MOST_SPATIAL_AXES, len(axes)))
        own = dict(_select(keys, places, len(axes)))
        if places.stop < len(axes):
            own |= {"clamp": None, "divisor": None if own.get("divisor") is None else 1}
        y = on_axes(run, op, [y], tuple(axes[place] for place in places), own, None)
    return y


def _is_dense(array: Array) -> bool:
    return array.flags.c_contiguous


def on_axes(run: Run, op: str, arrays: Sequence[Array], axes: Any, keys: Spec, out: Any) -> Any:
    """The last of `arrays` is x, unless `keys` has its shape."""
    for key in _OF_A_LAYOUT:
        if keys.get(key) is not None:
            raise ValueError(f'"{key}" cannot go with "axes"')
    if keys.get("input") is not None and None in keys["input"]:
        raise ValueError('"input" cannot have an open size with "axes"')
    x = arrays[-1]
    shape = x.shape if keys.get("input") is None else tuple(map(operator.index, keys["input"]))
    axes, views = _checked(axes, len(shape)), None if out is None else _each(_core.as_array, out)

    if not _is_dense(x) and _is_dense(x.T) and _only_reads_values(arrays, keys):
        mirrored = tuple(x.ndim - 1 - axis for axis in axes)
        y = on_axes(run, op, [x.T], mirrored, keys, None if out is None else _each(np.transpose, views))
        return y.T if out is None else out

    if axes != sorted(axes):
        keys, axes = _select(keys, sorted(range(len(axes)), key=axes.__getitem__), len(axes)), sorted(axes)
    span = range(axes[0], axes[-1] + 1)
    if len(axes) > MOST_SPATIAL_AXES and str(keys.get("kernel")).lower() != "global":
        results = _in_groups(run, op, arrays, axes, keys)
    elif len(span) > len(axes):
        results = _on_scattered(run, arrays, shape, axes, keys)
    elif out is None or all(map(_is_dense, _listed(views))):
        results = _on_neighbours(run, arrays, shape, span, keys, views)
        return results if out is None else out
    else:
        results = _on_neighbours(run, arrays, shape, span, keys, None)
    if out is None:
        return results
    _copy_out(results, views)
    return out
