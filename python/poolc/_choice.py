"""Chooses between a kernel of fixed shape and one with open sizes, so that compiles and memory are bounded.

A layer is a window and a number of channels at one place in the program. Its first sizes get fixed kernels.
When it meets one more, the window goes open for those channels, and gets no more fixed kernels for them.

The two kinds of kernel may sum in different orders. So a choice is for a window and a shape, whichever layer
or pass asks, and never changes: a call repeats its bits, also when a checkpoint replays it.
"""

import os
import threading
from collections import Counter
from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import Any

from . import _core
from ._place import place_of_call
from ._spec import Spec, describe, to_json

Shape = tuple[int, ...]

ON_CPU = -1
SHAPES_KEPT = 4096  # By each table of bound kernels or plans. One that is forgotten costs microseconds.

_FIXED_SIZES = 3  # For a layer. With its two open kernels, that makes five at most.
_LAYERS_AT_A_PLACE = 24  # A loop may run all the layers of a network. More means that the channels vary.
_FIXED_SHAPES = 512  # For a window, even if a program makes up new places without end.
_PIXEL_CHANNELS = 4  # So few channels last share a vector with their neighbours, if their number is fixed.

_lock = threading.Lock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def keep(table: dict[Any, Any], key: object, value: object) -> None:
    """Stores what was worked out for a shape, in a table that does not grow without end."""
    if len(table) >= SHAPES_KEPT:
        table.clear()
    table[key] = value


class _Kind(Enum):
    FIXED = auto()
    OPEN_SIZES = auto()
    OPEN_CHANNELS_TOO = auto()


class _Layer:
    def __init__(self) -> None:
        self.sizes = 0
        self.next_level: Shape | None = None
        """Its last output. Pooling that again, as a pyramid does, is no new size but one more layer."""
        self.went_open = False


class _Window:
    """The choices so far for one window, type and layout. Shapes leave out the batch."""

    def __init__(self) -> None:
        self.fixed: set[Shape] = set()
        self.open_channels: set[int] = set()
        self.is_all_open = False
        self._layers: dict[Hashable, _Layer] = {}
        self._layers_at: Counter[Hashable] = Counter()

    def open_kind(self, channels: int) -> _Kind | None:
        """What serves the shapes that are not fixed, once that is settled."""
        if channels in self.open_channels:
            return _Kind.OPEN_SIZES
        return _Kind.OPEN_CHANNELS_TOO if self.is_all_open else None

    def settle(self, shape: Shape, pooled: Shape, channels: int, channels_vary: bool) -> _Kind:
        place = place_of_call()
        name = place, None if channels_vary else channels
        if name not in self._layers:
            self._layers[name] = _Layer()
            self._layers_at[place] += 1
        layer = self._layers[name]
        if layer.went_open or self._layers_at[place] > _LAYERS_AT_A_PLACE or len(self.fixed) >= _FIXED_SHAPES:
            self.is_all_open = True
            return _Kind.OPEN_CHANNELS_TOO
        layer.sizes += shape != layer.next_level
        if layer.sizes > _FIXED_SIZES:
            layer.went_open = True
            self.open_channels.add(channels)
            return _Kind.OPEN_SIZES
        halves = any(2 * m <= n + 1 and m < n for m, n in zip(pooled, shape, strict=True))
        layer.next_level = pooled if halves else None
        self.fixed.add(shape)
        return _Kind.FIXED


_windows: dict[str, _Window] = {}


class Kernels:
    """Those of one pass of a window, on one device. Of the spec's "input", only the length counts.

    With `channels_vary`, a new number of channels is a new size and not a new layer.
    """

    def __init__(self, spec: Spec, device: int = ON_CPU, *, channels_vary: bool = False) -> None:
        self._spec, self._device, self._channels_vary = spec, device, channels_vary
        self._channels_last = str(spec.get("layout")).lower().endswith("c")
        self._open: dict[int | None, _core.Kernel | None] = {}
        self._window: _Window | None = None
        if spec.get("x_channels") is None and spec.get("y_channels") is None:  # A slice cannot be open.
            any_pass = {
                "input": [None] * len(spec["input"]),
                "pass": None,
                "indices": None,
                "index_type": None,
            }
            self._window = _windows.setdefault(describe({**spec, **any_pass}).key, _Window())

    def _choose(self, shape: Shape, channels: int) -> _Kind:
        if self._window is None:
            return _Kind.FIXED
        with _lock:
            kind = _Kind.FIXED if shape in self._window.fixed else self._window.open_kind(channels)
            if kind is None:
                _, inputs, outputs = describe(
                    {**self._spec, "input": (1, *shape)}
                )  # A refusal uses up nothing.
                pooled = next(tensor.shape for tensor in inputs + outputs if tensor.name in ("y", "dy"))
                kind = self._window.settle(shape, pooled, channels, self._channels_vary)
            return kind

    def _find(self, shape: Sequence[int | None]) -> _core.Kernel:
        return _core.Kernel(to_json({**self._spec, "input": shape}), self._device)

    def _find_open(self, kind: _Kind, count: int) -> _core.Kernel | None:
        """None if it cannot be made. Without a compiler, the cache may yet hold each fixed kernel."""
        channels = count if kind is _Kind.OPEN_SIZES else None
        if channels not in self._open:
            shape: list[int | None] = [None] * len(self._spec["input"])
            shape[-1 if self._channels_last else 1] = channels
            try:
                self._open[channels] = self._find(shape)
            except (RuntimeError, ValueError):
                self._open[channels] = None
        return self._open[channels]

    def _kind_by_shape(self, channels: int) -> _Kind:
        return (
            _Kind.OPEN_SIZES
            if self._channels_last and channels <= _PIXEL_CHANNELS
            else _Kind.OPEN_CHANNELS_TOO
        )

    def find(self, shape: Shape, *, by_shape_alone: bool = False) -> _core.Kernel:
        """The kernel for an x of this shape, in memory order and without the batch."""
        channels = shape[-1 if self._channels_last else 0]
        kind = self._kind_by_shape(channels) if by_shape_alone else self._choose(shape, channels)
        kernel = None if kind is _Kind.FIXED else self._find_open(kind, channels)
        return self._find((1, *shape)) if kernel is None else kernel.bind((1, *shape))

    def gone_open(
        self, channels: int, *, by_shape_alone: bool = False
    ) -> tuple[_core.Kernel, set[Shape]] | None:
        """The open kernel that `find` has settled on, if any, and the spatial sizes that stay fixed."""
        if self._window is None:
            return None
        with _lock:
            kind = self._kind_by_shape(channels) if by_shape_alone else self._window.open_kind(channels)
            fixed = [] if by_shape_alone or kind is None else list(self._window.fixed)
        kernel = None if kind is None else self._open.get(channels if kind is _Kind.OPEN_SIZES else None)
        if kernel is None:
            return None
        if self._channels_last:
            return kernel, {shape[:-1] for shape in fixed if shape[-1] == channels}
        return kernel, {shape[1:] for shape in fixed if shape[0] == channels}
