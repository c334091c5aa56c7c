"""Pooling on NumPy arrays, and on anything with DLPack or the buffer protocol."""

import json
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._freeze import freeze, freezes_exactly
from ._spec import Spec, describe, to_json

Array = NDArray[Any]
Sizes = int | Sequence[int]


class Quant(TypedDict, total=False):
    x_scale: float | None
    x_zero: int | None
    y_scale: float | None
    y_zero: int | None
    rounding: str | None


class Keys(TypedDict, total=False):
    input: Sequence[int] | None
    layout: str | None
    dtype: str | None
    kernel: Sizes | Literal["global"] | None
    adaptive: Sizes | None
    stride: Sizes | None
    pad: int | Sequence[Sizes] | str | None
    dilation: Sizes | None
    ceil_mode: bool | None
    nan: str | None
    clamp: Sequence[float | None] | None
    x_channels: int | None
    y_channels: int | None


class MaxKeys(Keys, total=False):
    index_type: str | None


class AvgKeys(Keys, total=False):
    include_pad: bool | None
    divisor: int | None
    quant: Quant | None


class LpKeys(Keys, total=False):
    p: float | None


class Kernel:
    """The compiled kernel of a spec, which is a dict with the keys of a spec file. It runs on any batch."""

    def __init__(self, spec: Spec) -> None:
        self._json = to_json(spec)
        self._kernel = _core.Kernel(self._json)
        self.key, self.inputs, self.outputs = describe(spec)

    def __call__(self, *inputs: object, out: object = None, threads: int = 1) -> Any:
        """Takes the arrays that `inputs` lists, and returns the output or a tuple of both."""
        return self._kernel.run_arrays(out, threads, *inputs)

    def __reduce__(self) -> tuple[type["Kernel"], tuple[Spec]]:
        return Kernel, (json.loads(self._json),)

    def __repr__(self) -> str:
        return f"<poolc.Kernel {self.key}>"


_kernels: dict[tuple[object, ...], _core.Kernel] = {}


def _find(op: str, pass_: str, x: Array, keys: Any) -> _core.Kernel:
    """`x` gives the dtype and the input's shape, unless `keys` does."""
    spelling = op, pass_, x.shape[1:], x.dtype, freeze(keys)
    kernel = _kernels.get(spelling)
    if kernel is not None:
        return kernel

    given = json.loads(to_json(keys))
    for key, value in ("op", op), ("pass", pass_):
        if given.setdefault(key, value) != value:
            raise ValueError(f'"{key}" is {given[key]!r}, but this function is for {value!r}')
    spec = {"input": list(x.shape), "dtype": x.dtype.name} | given
    if isinstance(spec["input"], list) and spec["input"][:1] == [0]:
        spec["input"][0] = 1
    kernel = _core.Kernel(to_json(spec))
    if freezes_exactly(keys):
        _kernels[spelling] = kernel
    return kernel


@overload
def max_pool(
    x: object,
    *,
    indices: Literal[False] | None = False,
    out: object = None,
    threads: int = 1,
    **keys: Unpack[MaxKeys],
) -> Array: ...
@overload
def max_pool(
    x: object, *, indices: Literal[True], out: object = None, threads: int = 1, **keys: Unpack[MaxKeys]
) -> tuple[Array, Array]: ...
@overload
def max_pool(
    x: object, *, indices: bool, out: object = None, threads: int = 1, **keys: Unpack[MaxKeys]
) -> Array | tuple[Array, Array]: ...
def max_pool(x: object, *, out: object = None, threads: int = 1, **keys: Any) -> Any:
    """The largest value of each window; with `indices=True`, that and where it was found."""
    x = _core.as_array(x)
    return _find("max", "forward", x, keys).run_arrays(out, threads, x)


def avg_pool(x: object, *, out: object = None, threads: int = 1, **keys: Unpack[AvgKeys]) -> Array:
    """The mean of each window."""
    x = _core.as_array(x)
    y: Array = _find("avg", "forward", x, keys).run_arrays(out, threads, x)
    return y


def lp_pool(x: object, *, out: object = None, threads: int = 1, **keys: Unpack[LpKeys]) -> Array:
    """The p-norm of each window."""
    x = _core.as_array(x)
    y: Array = _find("lp", "forward", x, keys).run_arrays(out, threads, x)
    return y


def _spread(
    op: str, pass_: str, keys: Spec, out: object, threads: int, pooled: object, *more: object
) -> Array:
    """Runs a pass that is not given x, whose shape the pooled array leaves open."""
    if keys.get("input") is None:
        raise ValueError('"input" is missing; give the shape of the array that was pooled')
    pooled = _core.as_array(pooled)
    result: Array = _find(op, pass_, pooled, keys).run_arrays(out, threads, pooled, *more)
    return result


def _with_index_keys(indices: object, keys: Spec) -> Spec:
    dtype = _core.as_array(indices).dtype
    index_type = "tap" if dtype == np.uint8 else f"i{8 * dtype.itemsize}"
    given = keys.get("index_type")
    return {**keys, "indices": True, "index_type": index_type if given is None else given}


def max_pool_backward(
    dy: object,
    x: object = None,
    *,
    indices: object = None,
    out: object = None,
    threads: int = 1,
    **keys: Unpack[MaxKeys],
) -> Array:
    """The gradient of `max_pool`, from its `x`, or from its `indices` and the shape `input`."""
    if (x is None) == (indices is None):
        raise TypeError("give either x or indices")
    if indices is not None:
        return _spread("max", "backward", _with_index_keys(indices, keys), out, threads, dy, indices)
    x = _core.as_array(x)
    dx: Array = _find("max", "backward", x, keys).run_arrays(out, threads, dy, x)
    return dx


def avg_pool_backward(dy: object, *, out: object = None, threads: int = 1, **keys: Unpack[AvgKeys]) -> Array:
    """The gradient of `avg_pool` on an array of the shape `input`."""
    return _spread("avg", "backward", keys, out, threads, dy)


def lp_pool_backward(
    dy: object, x: object, *, out: object = None, threads: int = 1, **keys: Unpack[LpKeys]
) -> Array:
    """The gradient of `lp_pool` at `x`."""
    x = _core.as_array(x)
    dx: Array = _find("lp", "backward", x, keys).run_arrays(out, threads, dy, x)
    return dx


def max_unpool(
    y: object, indices: object, *, out: object = None, threads: int = 1, **keys: Unpack[MaxKeys]
) -> Array:
    """An array of the shape `input`, with each value of `y` at its index and zero elsewhere."""
    return _spread("max", "unpool", _with_index_keys(indices, keys), out, threads, y, indices)
