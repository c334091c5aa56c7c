"""Prints the specs that the planner's costs are fitted on: the workloads, but not the held-out ones,
seeded layers like those of real models, batches of some, and filters of large pictures."""

import json
import math
import random
from pathlib import Path
from typing import Any

DRAWN_LAYERS = 150
LEAST_ELEMENTS, MOST_ELEMENTS = 20_000, 1_500_000
LEAST_BATCHED_SAMPLE, BATCH_ELEMENTS = 300_000, 16_000_000
WORKLOADS = Path(__file__).parents[2] / "specs" / "workloads"

# Kernel, stride and pad, with the usual ones repeated.
WINDOWS = [(2, 2, 0), (3, 2, 1), (3, 2, 0), (3, 1, 1)] * 3 + [
    (2, 1, 0),
    (3, 3, 0),
    (4, 4, 0),
    (4, 2, 1),
    (5, 1, 2),
    (5, 2, 2),
    (5, 3, 0),
    (7, 1, 3),
    (8, 8, 0),
    (9, 1, 4),
]
LONG_WINDOWS = [(16, 16, 0), (15, 1, 7), (31, 1, 0), (50, 10, 0), (8, 4, 2)]
WIDE_WINDOWS = [(7, 1, 3), (11, 1, 5), (15, 2, 7), (17, 1, 8), (25, 4, 0), (41, 1, 20), (12, 12, 0)]
LENGTHS = {1: (64, 4000), 2: (7, 260), 3: (6, 40)}
CHANNELS = [1, 3, 4, 8, 12, 16, 24, 32, 32, 48, 64, 64, 96, 128, 128, 160, 192, 256, 256, 384, 512, 768, 1024]


def draw_layer(rng: random.Random) -> dict[str, object] | None:
    rank = rng.choice([1, 2, 2, 2, 2, 2, 2, 3])
    low, high = LENGTHS[rank]
    length = round(low * (high / low) ** rng.random())
    channels = rng.choice(CHANNELS)
    kernel, stride, pad = rng.choice(WINDOWS + LONG_WINDOWS * 3 if rank == 1 else WINDOWS)
    if rng.random() < 0.15:
        kernel, stride, pad = rng.choice(WIDE_WINDOWS)
    if kernel > length or not LEAST_ELEMENTS <= channels * math.pow(length, rank) <= MOST_ELEMENTS:
        return None

    axes, sizes = "dhw"[-rank:], [length] * rank
    layer: dict[str, object] = {"op": rng.choice(["max", "avg"])}
    if rng.random() < 0.5:
        layer |= {"layout": f"nc{axes}", "input": [1, channels, *sizes]}
    else:
        layer |= {"layout": f"n{axes}c", "input": [1, *sizes, channels]}
    layer |= {"kernel": "global"} if rng.random() < 0.1 else {"kernel": kernel, "stride": stride, "pad": pad}

    if rng.random() < 0.06:
        layer = {key: layer[key] for key in ("op", "layout", "input")} | {"adaptive": rng.randint(2, length)}

    use = rng.random()
    if use < 0.25:
        layer["dtype"] = rng.choice(["u8", "f16", "bf16"])
    elif use < 0.45:
        if layer["op"] == "max":
            layer["indices"] = True
        if layer["op"] == "avg" or rng.random() < 0.5:
            layer["pass"] = "backward"
    elif use < 0.53:
        layer |= {"op": rng.choice(["max", "max", "lp"]), "pass": "backward"}
    return layer


def pictures() -> list[dict[str, object]]:
    """Filters of large planes, which outgrow every cache. There the order of memory decides."""
    filters: list[tuple[int, dict[str, str]]] = [(3, {}), (5, {}), (9, {}), (15, {}), (31, {})]
    layers: list[dict[str, object]] = []
    for op, more in ("max", [(7, {"dtype": "u16"})]), ("avg", [(3, {"nan": "skip"}), (7, {"dtype": "u8"})]):
        for kernel, keys in [*filters, *more]:
            shape = {"input": [1, 3, 1080, 1920], "kernel": kernel, "stride": 1, "pad": kernel // 2}
            layers.append({"name": f"picture{len(layers)}", "op": op, **shape, **keys})
    return layers


def batches(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Large layers again, in batches that outgrow every cache. The planner does not know the batch, so its
    choice must serve these too."""
    large = [layer for layer in layers if math.prod(layer["input"]) >= LEAST_BATCHED_SAMPLE]
    return [
        {
            **layer,
            "name": f"batch_of_{layer['name']}",
            "input": [BATCH_ELEMENTS // math.prod(layer["input"]), *layer["input"][1:]],
        }
        for layer in large[::2]
    ]


def main() -> None:
    layers = []
    for name in ("inference", "training", "narrow", "wide"):
        lines = (WORKLOADS / f"{name}.json").read_text().splitlines()
        layers += json.loads("".join(line for line in lines if not line.startswith("//")))
    rng = random.Random(0)
    wanted = len(layers) + DRAWN_LAYERS
    while len(layers) < wanted:
        if layer := draw_layer(rng):
            layers.append({"name": f"drawn{len(layers)}", **layer})
    print("[\n" + ",\n".join(map(json.dumps, layers + batches(layers[-DRAWN_LAYERS:]) + pictures())) + "\n]")


if __name__ == "__main__":
    main()
