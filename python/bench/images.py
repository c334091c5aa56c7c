"""Times filters on a 1080p picture beside SciPy and OpenCV, and prints the tables of docs/images.md."""

import argparse
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from turns import race

import poolc

Array = NDArray[Any]

WINDOWS = 3, 15, 101
DTYPES = {"u8": np.uint8, "u16": np.uint16, "f32": np.float32}
POOLS: dict[str, Callable[..., Any]] = {"max": poolc.max_pool, "min": poolc.min_pool, "avg": poolc.avg_pool}


def picture(dtype: Any, channels: int) -> Array:
    noise = np.random.default_rng(0).random((1080, 1920) if channels == 1 else (1080, 1920, channels))
    result: Array = (noise * (np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1)).astype(dtype)
    return result


@cache
def _output(shape: tuple[int, ...], dtype: Any) -> Array:
    """One for all of poolc's contenders, so that where it lies favours none."""
    return np.empty(shape, dtype)


def ours(op: str, x: Array, size: int, **keys: Any) -> Callable[[], Array]:
    same = {"stride": 1, "pad": size // 2, "border": "symmetric", "axes": (0, 1)}
    return partial(POOLS[op], x, kernel=size, out=_output(x.shape, x.dtype), **same | keys)


def peers(op: str, x: Array, size: int) -> list[Callable[[], Array]]:
    scipys = ndimage.maximum_filter if op == "max" else ndimage.uniform_filter
    box = np.ones((size, size), np.uint8)
    opencvs = partial(cv2.dilate, x, box) if op == "max" else partial(cv2.blur, x, (size, size))
    return [
        partial(scipys, x, size, output=np.empty_like(x), axes=(0, 1)),
        partial(opencvs, dst=np.empty_like(x), borderType=cv2.BORDER_REFLECT),
    ]


def print_head(*titles: str) -> None:
    print("\n|", " | ".join(titles), "|\n| --- |" + " --: |" * (len(titles) - 1))


def print_row(title: str, *cells: str) -> None:
    print("|", " | ".join([title, *cells]), "|", flush=True)


def beside_peers(options: argparse.Namespace) -> None:
    print_head("filter", "poolc ms", "times as fast as SciPy", "as OpenCV")
    for op, (name, dtype), size in product(("max", "avg"), DTYPES.items(), WINDOWS):
        x = picture(dtype, options.channels)
        contenders = [ours(op, x, size), *peers(op, x, size)]
        slack = 0 if op == "max" else 1e-5 if name == "f32" else 2  # SciPy cuts off a fraction for each axis.
        for peer in contenders[1:]:
            np.testing.assert_allclose(contenders[0]().astype(np.float32), peer(), rtol=0, atol=slack)
        own, scipys, opencvs = race(options.seconds, *contenders)
        print_row(
            f"{op} `{name}` {size} x {size}",
            f"{own / 1e3:.2f}",
            f"{scipys / own:.1f}",
            f"{opencvs / own:.2f}",
        )


def costs(options: argparse.Namespace) -> None:
    """The time with a key over the time without it."""
    print_head("time of", *(f"{size} x {size}" for size in WINDOWS))

    def row(
        title: str, x: Array, op: str, keys: dict[str, Any], base: Callable[[int], Callable[[], Array]]
    ) -> None:
        times = [race(options.seconds / 2, ours(op, x, size, **keys), base(size)) for size in WINDOWS]
        print_row(title, *(f"{own / plain:.2f}" for own, plain in times))

    pictures = {name: picture(dtype, options.channels) for name, dtype in DTYPES.items()}
    for name, x in pictures.items():
        row(f"min over max, `{name}`", x, "min", {}, partial(ours, "max", x))
    halves = partial(ours, "max", pictures["f32"].astype(np.float16), border=None)
    row("max of `u16` over that of `f16`", pictures["u16"], "max", {"border": None}, halves)
    for op, (name, x) in product(("max", "avg"), pictures.items()):
        row(f"a border over none, {op} `{name}`", x, op, {}, partial(ours, op, x, border=None))
    holed = np.where(pictures["f32"] < 0.01, np.float32("nan"), pictures["f32"])
    for op in "max", "avg":
        plain = partial(ours, op, pictures["f32"], border=None)
        row(f"`skip` with 1% NaN over no NaN, {op} `f32`", holed, op, {"nan": "skip", "border": None}, plain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each comparison")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    beside_peers(options)
    costs(options)


if __name__ == "__main__":
    main()
