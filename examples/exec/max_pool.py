"""A max pool of one's own, wired to `poolc test --backend exec`.

    poolc test examples/exec/specs.json --backend exec -- python3 examples/exec/max_pool.py

With --from-zero it starts each maximum at 0 rather than at -Inf. That passes on the output of a ReLU, and
poolc's data finds it at once.
"""

import argparse
import itertools
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SKIP = 77
SUPPORTED = {
    "op": "max",
    "pass": "forward",
    "layout": "nchw",
    "dtype": "f32",
    "dilation": [1, 1],
    "ceil_mode": False,
    "indices": False,
    "clamp": [None, None],
}


def max_pool(
    x: NDArray[np.float32], spec: dict[str, Any], start: float
) -> NDArray[np.float32]:
    padded = np.pad(x, [(0, 0), (0, 0), *spec["pad"]], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(
        padded, spec["kernel"], axis=(2, 3)
    )
    windows = windows[:, :, :: spec["stride"][0], :: spec["stride"][1]]
    y = np.full(windows.shape[:4], start, dtype=x.dtype)
    for row, column in itertools.product(*map(range, spec["kernel"])):
        y = np.maximum(y, windows[..., row, column])
    return y


def main() -> int:
    parser = argparse.ArgumentParser(description="Max pooling on .npy files.")
    parser.add_argument("--from-zero", action="store_true", help="plant the fault")
    parser.add_argument("spec", type=Path)
    parser.add_argument("tensors", nargs="+", help="the inputs, then the outputs")
    arguments = parser.parse_args()

    spec = json.loads(arguments.spec.read_text())
    if any(spec.get(key) != value for key, value in SUPPORTED.items()):
        return SKIP
    x_path, y_path = arguments.tensors
    np.save(
        y_path, max_pool(np.load(x_path), spec, 0.0 if arguments.from_zero else -np.inf)
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
