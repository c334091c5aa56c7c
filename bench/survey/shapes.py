"""The specs of each part of the survey."""

import json
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Spec = dict[str, Any]

PASSES: dict[str, Spec] = {
    "max": {"op": "max"},
    "max with indices": {"op": "max", "indices": True},
    "max grad from indices": {"op": "max", "pass": "backward", "indices": True},
    "max grad from x": {"op": "max", "pass": "backward"},
    "unpool": {"op": "max", "pass": "unpool"},
    "avg": {"op": "avg"},
    "avg grad": {"op": "avg", "pass": "backward"},
    "lp": {"op": "lp"},
    "lp grad": {"op": "lp", "pass": "backward"},
}
WINDOWS = ["small", "medium", "long", "frames", "patches", "sparse", "dilated", "strip", "adaptive", "global"]
FEW_CHANNELS = [1, 2, 3, 3, 4, 5, 6]
MANY_CHANNELS = [8, 12, 17, 21, 24, 32, 40, 48, 64, 80, 96, 100, 128, 192, 256, 320, 512]
LENGTHS = {1: (30, 200_000), 2: (5, 1000), 3: (4, 100)}
LONGEST_WINDOWS = {1: 2000, 2: 101, 3: 21}
LEAST_ELEMENTS, MOST_ELEMENTS = 20_000, 1_000_000


@dataclass
class Case:
    """What is timed together, and the classes that it belongs to."""

    specs: list[Spec]
    traits: dict[str, str]


def spread(rng: random.Random, low: int, high: int) -> int:
    """Each order of magnitude is as likely as the next."""
    return round(low * math.pow(high / low, rng.random()))


def tensor(batch: int, channels: int, sizes: list[int], last: bool) -> Spec:
    axes = "dhw"[-len(sizes) :]
    if last:
        return {"layout": f"n{axes}c", "input": [batch, *sizes, channels]}
    return {"layout": f"nc{axes}", "input": [batch, channels, *sizes]}


def draw_operation(rng: random.Random, name: str) -> Spec:
    spec = dict(PASSES[name])
    integers = ["u8", "u8", "i8"] if spec["op"] != "lp" and spec.get("pass") != "backward" else []
    spec["dtype"] = rng.choice(["f32"] * 7 + ["f16", "bf16", "f64", *integers])
    if spec["op"] == "lp":
        spec["p"] = rng.choice([1, 2, 2, 2, 3, 4, 1.5])
    if spec["op"] == "avg":
        spec["include_pad"] = rng.random() < 0.6
    if spec.get("indices"):
        spec["index_type"] = rng.choice(["i64", "i64", "i32"])
    return spec


def draw_window(rng: random.Random, kind: str, sizes: list[int]) -> Spec | None:
    """None if it does not fit."""
    rank = len(sizes)
    if kind == "global":
        return {"kernel": "global"}
    if kind == "adaptive":
        shrink = spread(rng, 13, 400) / 10
        return {"adaptive": [max(2, round(size / shrink)) for size in sizes]}
    long = spread(rng, 12, LONGEST_WINDOWS[rank])
    patch = spread(rng, 3, 64 if rank < 3 else 8)
    kernel, stride = {
        "small": (rng.randint(2, 4), rng.randint(1, 2)),
        "medium": (rng.randint(5, 11), rng.randint(1, 3)),
        "long": (long, 1),
        "frames": (long, max(2, round(long * rng.uniform(0.1, 0.7)))),
        "patches": (patch, patch),
        "sparse": (rng.randint(1, 3), rng.randint(4, 9)),
        "dilated": (rng.randint(2, 5), rng.randint(1, 2)),
        "strip": (long, rng.choice([1, 1, long])),
    }[kind]
    dilation = spread(rng, 2, 16) if kind == "dilated" else 1
    axes = [rng.randrange(rank)] if kind == "strip" else list(range(rank))
    if any((kernel - 1) * dilation >= sizes[axis] for axis in axes) or (kind == "strip" and rank == 1):
        return None
    padded = stride < kernel and rng.random() < 0.6

    def along_axes(value: int, elsewhere: int) -> list[int]:
        return [value if axis in axes else elsewhere for axis in range(rank)]

    window = {"kernel": along_axes(kernel, 1), "stride": along_axes(stride, 1)}
    window |= {"dilation": along_axes(dilation, 1)} if dilation > 1 else {}
    return {**window, "pad": along_axes((kernel - 1) // 2 * dilation * padded, 0)}


def sweep(seed: int, count: int) -> Iterator[Case]:
    """Odd but realistic layers. Passes, windows and layouts take turns, so that each class has members."""
    rng = random.Random(seed)
    layouts = ["channels first", "channels last", "few channels last"]
    classes = [(name, kind, layout) for name in PASSES for kind in WINDOWS for layout in layouts]
    classes += [each for each in classes if each[0] in ("max", "avg")] * 2
    rng.shuffle(classes)
    for number in range(count):
        name, kind, layout = classes[number % len(classes)]
        choices = [FEW_CHANNELS + MANY_CHANNELS, MANY_CHANNELS, FEW_CHANNELS[1:]][layouts.index(layout)]
        rank = rng.choice([2, 2, 3] if kind == "strip" else [1, 1, 2, 2, 2, 3])
        window = None
        while not window:
            length = spread(rng, *LENGTHS[rank])
            sizes = [max(2, round(length * rng.choice([0.3, 0.75, 1, 1]))) for _ in range(rank - 1)]
            sizes.append(length)
            batch, channels = rng.choice([1, 1, 1, 2, 8]), rng.choice(choices)
            if LEAST_ELEMENTS <= batch * channels * math.prod(sizes) <= MOST_ELEMENTS:
                window = draw_window(rng, kind, sizes)
        spec = {"name": f"sweep{number}", **draw_operation(rng, name)}
        spec |= tensor(batch, channels, sizes, layout != layouts[0]) | window
        traits = {"pass": name, "window": kind, "layout": layout, "type": spec["dtype"], "rank": f"{rank}-D"}
        yield Case([spec], traits)


def growing_windows() -> Iterator[Case]:
    """Pairs that differ only in that the second's window is ten times as long, on one axis or on all."""
    growths = [
        ([8000], [10], [100]),
        ([8000], [100], [1000]),
        ([128, 128], [5, 5], [50, 5]),
        ([128, 128], [5, 5], [5, 50]),
        ([128, 128], [5, 5], [50, 50]),
        ([24, 24, 32], [2, 2, 2], [20, 20, 20]),
    ]
    for name, operation in PASSES.items():
        for last in (False, True):
            for sizes, *kernels in growths:
                layer = {**operation, **tensor(1, 16, sizes, last), "stride": 1, "pad": "same_upper"}
                shapes = ["x".join(map(str, kernel)) for kernel in kernels]
                stem = f"{name.replace(' ', '_')}_{layer['layout']}"
                specs = [{"name": f"{stem}_{shapes[i]}", **layer, "kernel": kernels[i]} for i in (0, 1)]
                layout = "channels last" if last else "channels first"
                yield Case(specs, {"pass": name, "layout": layout, "window": " to ".join(shapes)})


def far_out(seed: int, count: int) -> Iterator[Case]:
    """Specs that nobody would run, with every axis drawn by itself. poolc may refuse a few."""
    rng = random.Random(seed)
    for number in range(count):
        name, rank = rng.choice(list(PASSES)), rng.randint(1, 3)
        sizes = [spread(rng, 1, rng.choice([40, 300, 1_000_000 // 30 ** (rank - 1)])) for _ in range(rank)]
        spec = {"name": f"far{number}", **draw_operation(rng, name)}
        spec |= tensor(1, spread(rng, 1, 600), sizes, rng.random() < 0.5)
        kind = rng.choice(["global", "adaptive"] + ["sliding"] * 8)
        if kind == "global":
            spec["kernel"] = "global"
        elif kind == "adaptive":
            spec["adaptive"] = [spread(rng, 1, 2 * size) for size in sizes]
        else:
            padded = rng.random() < 0.6
            dilations = [min(size, rng.choice([1, 1, 1, 2, spread(rng, 1, 40)])) for size in sizes]
            fitting = [(size - 1) // dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
            spec["kernel"] = [
                rng.randint(1, min(taps * (1 + padded), spread(rng, 2, 2000))) for taps in fitting
            ]
            spec["stride"] = [rng.choice([1, 2, 5, spread(rng, 1, 70)]) for _ in sizes]
            spec["dilation"] = dilations
            spec |= {"pad": "same_upper"} if padded else {"ceil_mode": rng.random() < 0.3}
        yield Case([spec], {"pass": name, "window": kind, "rank": f"{rank}-D"})


def workloads(paths: list[Path]) -> Iterator[Case]:
    for path in paths:
        lines = path.read_text(encoding="utf-8").splitlines()
        for spec in json.loads("".join(line for line in lines if not line.lstrip().startswith("//"))):
            operation = {key: spec[key] for key in ("op", "pass", "indices") if key in spec}
            name = next(name for name, keys in PASSES.items() if keys == operation)
            yield Case([spec], {"workloads": path.stem, "pass": name})
