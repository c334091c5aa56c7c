"""Pooling on NumPy arrays, and on anything with DLPack or the buffer protocol."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._axes import on_axes
from ._choice import SHAPES_KEPT, Kernels, keep
from ._freeze import freeze, freezes_exactly
from ._spec import MOST_SPATIAL_AXES, Spec, describe, to_json

Array = NDArray[Any]
Sizes = int | Sequence[int]


class Quant(TypedDict, total=False):
    x_scale: float | None
    x_zero: int | None
    y_scale: float | None
    y_zero: int | None
    rounding: str | None


class Keys(TypedDict, total=False):
    axes: Sizes | None
    input: Sequence[int | None] | None
    layout: str | None
    dtype: str | None
    kernel: Sizes | Literal["global"] | None
    adaptive: Sizes | None
    stride: Sizes | None
    pad: int | Sequence[Sizes] | str | None
    dilation: Sizes | None
    ceil_mode: bool | None
    border: str | None
    nan: str | None
    clamp: Sequence[float | None] | None
    x_channels: int | None
    y_channels: int | None


class WinnerKeys(Keys, total=False):
    index_type: str | None


class MeanKeys(Keys, total=False):
    include_pad: bool | None
    divisor: int | None


class AvgKeys(MeanKeys, total=False):
    quant: Quant | None


class LpKeys(MeanKeys, total=False):
    p: float | Literal["inf"] | None
    mean: bool | None


_NO_INPUT = '"input" is missing; give the shape of the array that was pooled'


class Kernel:
    """The compiled kernel of a spec, which is a dict with the keys of a spec file.

    It runs on any batch, and on any size where "input" has None.
    """

    def __init__(self, spec: Spec) -> None:
        self._json = to_json(spec)
        self._kernel = _core.Kernel(self._json)
        self.key, self.inputs, self.outputs = describe(spec)
        self._is_open = any(None in tensor.shape for tensor in self.inputs + self.outputs)

    def __call__(
        self, *inputs: object, input: Sequence[int] | None = None, out: object = None, threads: int = 1
    ) -> Any:
        """Takes the arrays that `inputs` lists, and returns the output or a tuple of both.

        With open sizes, a pass that is not given x needs its shape as `input`.
        """
        if input is None and self._is_open:
            if self.inputs[-1].name != "x":
                raise ValueError(_NO_INPUT)
            if len(inputs) != len(self.inputs):
                raise TypeError(f"this kernel takes {' and '.join(tensor.name for tensor in self.inputs)}")
            input = _core.as_array(inputs[-1]).shape
        kernel = self._kernel if input is None else self._kernel.bind(input)
        return kernel.run_arrays(out, threads, *inputs)

    def __reduce__(self) -> tuple[type["Kernel"], tuple[Spec]]:
        return Kernel, (json.loads(self._json),)

    def __repr__(self) -> str:
        return f"<poolc.Kernel {self.key}>"


@lru_cache(SHAPES_KEPT)
def _kernels_of(spec_json: str, channels_vary: bool) -> Kernels:
    return Kernels(json.loads(spec_json), channels_vary=channels_vary)


def _dtype_name(op: str, x: Array) -> str:
    if x.dtype != np.bool_:
        return x.dtype.name
    if op not in ("max", "min"):
        raise ValueError('"dtype" is bool, which only max and min take; pass x.astype(np.float32)')
    return "u8"


def _kernel_for(op: str, pass_: str, x: Array, keys: Spec, channels_vary: bool) -> _core.Kernel:
    given = json.loads(to_json(keys))
    for key, value in ("op", op), ("pass", pass_):
        if given.setdefault(key, value) != value:
            raise ValueError(f'"{key}" is {given[key]!r}, but this function is for {value!r}')
    spec = {"input": list(x.shape), "dtype": _dtype_name(op, x)} | given
    shape = spec["input"]
    if isinstance(shape, list) and shape[:1] in ([0], [None]):
        shape[0] = 1
    if isinstance(shape, list) and None in shape:
        return _core.Kernel(to_json(spec)).bind(x.shape)
    if "input" not in given and not 0 < x.ndim - 2 <= MOST_SPATIAL_AXES:
        raise ValueError(
            f'"input" has {x.ndim} axes, where a layout has 3 to 5; say which to pool, as in axes=(0, 1)'
        )
    if "input" in given:
        describe(spec)  # It may hold anything.
    any_size = to_json(spec | {"input": [None] * len(shape)})
    return _kernels_of(any_size, channels_vary).find(tuple(shape[1:]))


_found: dict[tuple[object, ...], _core.Kernel] = {}


def _find(op: str, pass_: str, x: Array, keys: Spec, channels_vary: bool = False) -> _core.Kernel:
    """`x` gives the dtype and the input's shape, unless `keys` does."""
    spelling = op, pass_, x.shape[1:], x.dtype, freeze(keys)
    kernel = _found.get(spelling)
    if kernel is None:
        kernel = _kernel_for(op, pass_, x, keys, channels_vary)
        if freezes_exactly(keys):
            keep(_found, spelling, kernel)
    return kernel


def _run(op: str, pass_: str, keys: Any, out: object, threads: int, *inputs: object) -> Any:
    """A pass is given x as its last input, or else the shape of x among the keys."""
    axes, arrays = keys.pop("axes", None), [_core.as_array(each) for each in inputs]
    typed = 0 if pass_ != "forward" and keys.get("indices") else -1
    if axes is None:
        return _find(op, pass_, arrays[typed], keys).run_arrays(out, threads, *arrays)

    def run(folded: Sequence[Array], keys: Spec, out: object) -> Any:
        return _find(op, pass_, folded[typed], keys, channels_vary=True).run_arrays(out, threads, *folded)

    return on_axes(run, op, arrays, axes, keys, out)


def _forward(op: str, keys: Any, out: object, threads: int, x: object) -> Any:
    """`_run`, with less delay."""
    if "axes" in keys:
        return _run(op, "forward", keys, out, threads, x)
    x = _core.as_array(x)
    return _find(op, "forward", x, keys).run_arrays(out, threads, x)


@overload
def max_pool(
    x: object,
    *,
    indices: Literal[False] | None = False,
    out: object = None,
    threads: int = 1,
    **keys: Unpack[WinnerKeys],
) -> Array: ...
@overload
def max_pool(
    x: object, *, indices: Literal[True], out: object = None, threads: int = 1, **keys: Unpack[WinnerKeys]
) -> tuple[Array, Array]: ...
@overload
def max_pool(
    x: object, *, indices: bool, out: object = None, threads: int = 1, **keys: Unpack[WinnerKeys]
) -> Array | tuple[Array, Array]: ...
def max_pool(x: object, *, out: object = None, threads: int = 1, **keys: Any) -> Any:
    """The largest value of each window; with `indices=True`, that and where it was found.

    `max_pool(picture, kernel=2, axes=(0, 1))` halves a picture.
    Without `axes`, x has a batch, channels and its spatial axes.
    """
    return _forward("max", keys, out, threads, x)


@overload
def min_pool(
    x: object,
    *,
    indices: Literal[False] | None = False,
    out: object = None,
    threads: int = 1,
    **keys: Unpack[WinnerKeys],
) -> Array: ...
@overload
def min_pool(
    x: object, *, indices: Literal[True], out: object = None, threads: int = 1, **keys: Unpack[WinnerKeys]
) -> tuple[Array, Array]: ...
@overload
def min_pool(
    x: object, *, indices: bool, out: object = None, threads: int = 1, **keys: Unpack[WinnerKeys]
) -> Array | tuple[Array, Array]: ...
def min_pool(x: object, *, out: object = None, threads: int = 1, **keys: Any) -> Any:
    """The smallest value of each window; with `indices=True`, that and where it was found.

    `min_pool(picture, kernel=2, axes=(0, 1))` halves a picture.
    Without `axes`, x has a batch, channels and its spatial axes.
    """
    return _forward("min", keys, out, threads, x)


def avg_pool(x: object, *, out: object = None, threads: int = 1, **keys: Unpack[AvgKeys]) -> Array:
    """The mean of each window.

    `avg_pool(signal, kernel=5, stride=1, axes=0)` is a rolling mean.
    Without `axes`, x has a batch, channels and its spatial axes.
    """
    y: Array = _forward("avg", keys, out, threads, x)
    return y


def lp_pool(x: object, *, out: object = None, threads: int = 1, **keys: Unpack[LpKeys]) -> Array:
    """The p-norm of each window.

    `lp_pool(audio, kernel=400, mean=True, axes=-1)` is each frame's RMS.
    Without `axes`, x has a batch, channels and its spatial axes.
    """
    y: Array = _forward("lp", keys, out, threads, x)
    return y


def _spread(op: str, pass_: str, keys: Any, out: object, threads: int, *inputs: object) -> Array:
    """Runs a pass that is not given x, whose shape the pooled array leaves open."""
    if keys.get("input") is None or (isinstance(keys["input"], list | tuple) and None in keys["input"][1:]):
        raise ValueError(_NO_INPUT)
    result: Array = _run(op, pass_, keys, out, threads, *inputs)
    return result


def _with_index_keys(indices: object, keys: Spec) -> Spec:
    dtype = _core.as_array(indices).dtype
    index_type = "tap" if dtype == np.uint8 else f"i{8 * dtype.itemsize}"
    given = keys.get("index_type")
    return {**keys, "indices": True, "index_type": index_type if given is None else given}


def _to_winners(
    op: str, dy: object, x: object, indices: object, keys: Spec, out: object, threads: int
) -> Array:
    if (x is None) == (indices is None):
        raise TypeError("give either x or indices")
    if indices is not None:
        return _spread(op, "backward", _with_index_keys(indices, keys), out, threads, dy, indices)
    dx: Array = _run(op, "backward", keys, out, threads, dy, x)
    return dx


def max_pool_backward(
    dy: object,
    x: object = None,
    *,
    indices: object = None,
    out: object = None,
    threads: int = 1,
    **keys: Unpack[WinnerKeys],
) -> Array:
    """The gradient of `max_pool`, from its `x`, or from its `indices` and the shape `input`."""
    return _to_winners("max", dy, x, indices, keys, out, threads)


def min_pool_backward(
    dy: object,
    x: object = None,
    *,
    indices: object = None,
    out: object = None,
    threads: int = 1,
    **keys: Unpack[WinnerKeys],
) -> Array:
    """The gradient of `min_pool`, from its `x`, or from its `indices` and the shape `input`."""
    return _to_winners("min", dy, x, indices, keys, out, threads)


def avg_pool_backward(dy: object, *, out: object = None, threads: int = 1, **keys: Unpack[AvgKeys]) -> Array:
    """The gradient of `avg_pool` on an array of the shape `input`."""
    return _spread("avg", "backward", keys, out, threads, dy)


def lp_pool_backward(
    dy: object, x: object, *, out: object = None, threads: int = 1, **keys: Unpack[LpKeys]
) -> Array:
    """The gradient of `lp_pool` at `x`."""
    dx: Array = _run("lp", "backward", keys, out, threads, dy, x)
    return dx


def max_unpool(
    y: object, indices: object, *, out: object = None, threads: int = 1, **keys: Unpack[WinnerKeys]
) -> Array:
    """An array of the shape `input`, with each value of `y` at its index and zero elsewhere."""
    return _spread("max", "unpool", _with_index_keys(indices, keys), out, threads, y, indices)


def min_unpool(
    y: object, indices: object, *, out: object = None, threads: int = 1, **keys: Unpack[WinnerKeys]
) -> Array:
    """`max_unpool`, for the results of `min_pool`."""
    return _spread("min", "unpool", _with_index_keys(indices, keys), out, threads, y, indices)
