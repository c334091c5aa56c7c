"""Times the installed package beside eager PyTorch, taking turns in one process."""

import argparse
import copy
import json
import re
import statistics
import time
import timeit
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch import Tensor, nn

import poolc
import poolc.torch

WORKLOADS = Path(__file__).parents[2] / "specs/workloads/inference.json"
IMAGE, CLIP = (1, 3, 224, 224), (1, 3, 16, 224, 224)
MODELS = {"resnet18": IMAGE, "googlenet": IMAGE, "densenet121": IMAGE, "s3d": CLIP}
SHORTEST_TURN = 1e-3


def race(seconds: float, *contenders: Callable[[], object]) -> list[float]:
    """The best time of each in microseconds, over at least three turns that follow an untimed call."""
    timers = [timeit.Timer(contender) for contender in contenders]
    for timer in timers:
        timer.timeit(1)
    best = [timer.timeit(1) for timer in timers]
    end, turns = time.monotonic() + seconds, 1
    while turns < 3 or time.monotonic() < end:
        for i, timer in enumerate(timers):
            calls = 1 + int(SHORTEST_TURN / best[i])
            best[i] = min(best[i], timer.timeit(calls) / calls)
        turns += 1
    return [1e6 * each for each in best]


def time_calls(options: argparse.Namespace) -> None:
    array, out = np.zeros((1, 2, 4, 4), np.float32), np.zeros((1, 2, 2, 2), np.float32)
    tensor, tracked = torch.from_numpy(array), torch.zeros(array.shape, requires_grad=True)
    module, replaced = nn.MaxPool2d(3, 2, 1), poolc.torch.replace(nn.MaxPool2d(3, 2, 1))
    calls: dict[str, Callable[[], object]] = {
        "poolc.max_pool": lambda: poolc.max_pool(array, kernel=3, stride=2, pad=1),
        "poolc.max_pool with out": lambda: poolc.max_pool(array, kernel=3, stride=2, pad=1, out=out),
        "poolc.torch.max_pool2d": lambda: poolc.torch.max_pool2d(tensor, 3, 2, 1),
        "F.max_pool2d": lambda: nn.functional.max_pool2d(tensor, 3, 2, 1),
        "MaxPool2d, replaced": lambda: replaced(tensor),
        "MaxPool2d": lambda: module(tensor),
        "poolc.torch.max_pool2d with autograd": lambda: poolc.torch.max_pool2d(tracked, 3, 2, 1),
        "F.max_pool2d with autograd": lambda: nn.functional.max_pool2d(tracked, 3, 2, 1),
    }
    for name, microseconds in zip(calls, race(options.seconds, *calls.values()), strict=True):
        print(f"{name:40}{microseconds:7.2f} us")


def layer_of(spec: dict[str, Any], functions: Any) -> Callable[[Tensor], Tensor]:
    rank, size = len(spec["input"]) - 2, spec["kernel"]
    if size == "global":
        return partial(getattr(functions, f"adaptive_{spec['op']}_pool{rank}d"), output_size=1)
    keywords = {
        "stride": spec.get("stride", size),
        "padding": spec.get("pad", 0),
        "ceil_mode": spec.get("ceil_mode", False),
    }
    if "include_pad" in spec:
        keywords["count_include_pad"] = spec["include_pad"]
    return partial(getattr(functions, f"{spec['op']}_pool{rank}d"), kernel_size=size, **keywords)


def time_layers(options: argparse.Namespace) -> None:
    print(f"{'':28}{'PyTorch us':>12}{'poolc us':>12}{'ratio':>8}")
    ratios = {}
    for spec in json.loads(re.sub("//.*", "", WORKLOADS.read_text())):
        if not fnmatch(spec["name"], options.name):
            continue
        x = torch.randn(spec["input"])
        x = x.movedim(-1, 1) if spec.get("layout", "").endswith("c") else x
        contenders = [partial(layer_of(spec, functions), x) for functions in (nn.functional, poolc.torch)]
        torch.testing.assert_close(contenders[1](), contenders[0]())
        theirs, ours = race(options.seconds, *contenders)
        ratios[spec["name"]] = theirs / ours
        print(f"{spec['name']:28}{theirs:12.1f}{ours:12.1f}{theirs / ours:8.2f}", flush=True)
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        print(f"geometric mean {mean:.2f}; worst {ratios[worst]:.2f}, {worst}")


def infer(model: nn.Module, x: Tensor) -> Any:
    with torch.no_grad():
        return model(x)


def train(model: nn.Module, x: Tensor) -> object:
    return torch.autograd.grad(model(x).sum(), list(model.parameters()))


def time_models(options: argparse.Namespace) -> None:
    print(f"{'':40}{'PyTorch ms':>12}{'poolc ms':>12}{'ratio':>8}")
    for name in filter(partial(fnmatch, pat=options.name), MODELS):
        extras = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
        original, x = torchvision.models.get_model(name, **extras), torch.randn(MODELS[name])
        last = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
        for mode, step, layout in (
            ("inference", infer, torch.contiguous_format),
            ("training", train, torch.contiguous_format),
            ("inference, channels last", infer, last),
        ):
            original, x = (
                original.train(step is train).to(memory_format=layout),
                x.contiguous(memory_format=layout),
            )
            replaced = poolc.torch.replace(copy.deepcopy(original), strict=True)
            if step is infer:
                torch.testing.assert_close(infer(replaced, x), infer(original, x), rtol=1e-4, atol=1e-4)
            theirs, ours = race(options.seconds, partial(step, original, x), partial(step, replaced, x))
            print(
                f"{name + ', ' + mode:40}{theirs / 1e3:12.1f}{ours / 1e3:12.1f}{theirs / ours:8.2f}",
                flush=True,
            )


def main() -> None:
    parts = {"calls": time_calls, "layers": time_layers, "models": time_models}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--name", default="*", help="a pattern for the layers or models to time")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each comparison")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    parts[options.part](options)


if __name__ == "__main__":
    main()
