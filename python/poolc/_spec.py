"""Specs as Python values. The extension reads and checks them; nothing here knows their rules."""

import json
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from . import _core

Spec = Mapping[str, Any]
OpenShape = list[Any]
"""Sizes, with None for each open one."""

MOST_SPATIAL_AXES = 3


class TensorInfo(NamedTuple):
    """An input or output of a kernel. The shape is in memory order and leaves out the batch.

    A size that depends on an open one is None.
    """

    name: str
    dtype: str
    shape: tuple[Any, ...]


class Description(NamedTuple):
    key: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]


def _plain_value(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a spec holds numbers, strings, lists and dicts, not {value!r}")


def to_json(spec: Spec) -> str:
    """None stands for a key's default, NumPy's numbers for Python's, and an infinite p for "inf"."""
    given = {key: value for key, value in spec.items() if value is not None}
    if isinstance(given.get("p"), Real) and given["p"] == math.inf:
        given["p"] = "inf"
    return json.dumps(given, default=_plain_value)


def describe(spec: Spec) -> Description:
    """Raises ValueError if the spec is refused. Compiles nothing."""
    key, (inputs, outputs) = _core.describe(to_json(spec))
    return Description(key, tuple(map(TensorInfo._make, inputs)), tuple(map(TensorInfo._make, outputs)))


def channels_last_layout(rank: int) -> str:
    return "n" + "dhw"[-rank:] + "c"


def pads_for_windows(
    windows: Sequence[int],
    size: Sequence[int],
    extent: Sequence[int],
    stride: Sequence[int],
    before: Sequence[int],
) -> list[list[int]]:
    """A spec's "pad" for a layer that states its number of windows instead of its padding at the end."""
    return [
        [b, max(0, (m - 1) * s + e - b - n)]
        for m, n, e, s, b in zip(windows, size, extent, stride, before, strict=True)
    ]
