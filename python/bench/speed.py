"""Times the installed package beside PyTorch, taking turns in one process."""

import argparse
import copy
import json
import math
import re
import statistics
import time
import timeit
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch import Tensor, nn
from torch._dynamo.backends.common import aot_autograd

import poolc
import poolc.torch

WORKLOADS = Path(__file__).parents[2] / "specs/workloads/inference.json"
IMAGE = (1, 3, 224, 224)
MODELS = {
    "alexnet": IMAGE,
    "densenet121": IMAGE,
    "efficientnet_b0": IMAGE,
    "googlenet": IMAGE,
    "inception_v3": (1, 3, 299, 299),
    "mobilenet_v3_small": IMAGE,
    "resnet18": IMAGE,
    "s3d": (1, 3, 16, 224, 224),
    "shufflenet_v2_x1_0": IMAGE,
    "squeezenet1_1": IMAGE,
}
FEWEST_ROUNDS = 20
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
    layer: list[object] = ["max", [3, 3], [2, 2], [1, 1], [1, 1], False, True, None, None, []]
    calls: dict[str, Callable[[], object]] = {
        "poolc.max_pool": lambda: poolc.max_pool(array, kernel=3, stride=2, pad=1),
        "poolc.max_pool with out": lambda: poolc.max_pool(array, kernel=3, stride=2, pad=1, out=out),
        "poolc.torch.max_pool2d": lambda: poolc.torch.max_pool2d(tensor, 3, 2, 1),
        "F.max_pool2d": lambda: nn.functional.max_pool2d(tensor, 3, 2, 1),
        "MaxPool2d, replaced": lambda: replaced(tensor),
        "MaxPool2d": lambda: module(tensor),
        "torch.ops.poolc.pool": lambda: torch.ops.poolc.pool.default(tensor, *layer),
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


def infer(model: Callable[[Tensor], Any], x: Tensor) -> Any:
    with torch.no_grad():
        return model(x)


def train(model: nn.Module, x: Tensor) -> object:
    return torch.autograd.grad(model(x).sum(), list(model.parameters()))


def speed_up(seconds: float, theirs: Callable[[], object], ours: Callable[[], object]) -> str:
    """The median ratio of the process's CPU time over rounds of one run each, and its 95% interval."""
    timers = [timeit.Timer(contender, timer=time.process_time) for contender in (theirs, ours)]
    for timer in timers:
        timer.timeit(2)
    ratios: list[float] = []
    end = time.process_time() + seconds
    while len(ratios) < FEWEST_ROUNDS or time.process_time() < end:
        order = (0, 1) if len(ratios) % 2 else (1, 0)
        taken = {i: timers[i].timeit(1) for i in order}
        ratios.append(taken[0] / taken[1])
    ratios.sort()
    beyond = int(
        len(ratios) / 2 - math.sqrt(len(ratios))
    )  # The median's rank has a deviation of sqrt(n) / 2.
    return f"{statistics.median(ratios):.2f} ({ratios[beyond]:.2f} to {ratios[-1 - beyond]:.2f})"


def compiled_operators(model: nn.Module, x: Tensor) -> list[str]:
    """What torch.compile would hand to Inductor."""
    operators: list[str] = []

    def note(module: torch.fx.GraphModule, _: object) -> torch.fx.GraphModule:
        operators.extend(str(node.target) for node in module.graph.nodes if node.op == "call_function")
        return module

    torch.compiler.reset()
    infer(torch.compile(model, backend=aot_autograd(fw_compiler=note), fullgraph=True), x)
    torch.compiler.reset()
    return operators


def compare(options: argparse.Namespace, mode: str, original: nn.Module, x: Tensor) -> str:
    shared = {id(tensor): tensor for tensor in (*original.parameters(), *original.buffers())}
    models: list[Any] = [original, poolc.torch.replace(copy.deepcopy(original, shared))]
    if mode == "compiled":
        if not options.always_compile and compiled_operators(original, x) == compiled_operators(models[1], x):
            return "same graph"
        torch.compiler.reset()
        models = [torch.compile(model) for model in models]
    if mode != "training":
        torch.testing.assert_close(infer(models[1], x), infer(models[0], x), rtol=1e-4, atol=1e-4)
    step = train if mode == "training" else infer
    return speed_up(options.seconds, *(partial(step, model, x) for model in models))


def time_models(options: argparse.Namespace) -> None:
    columns = [title for mode in options.modes for title in (mode, f"{mode}, channels last")]
    print("| model |", " | ".join(columns), "|\n| --- |" + " --: |" * len(columns))
    for name in filter(partial(fnmatch, pat=options.name), MODELS):
        extras = {"aux_logits": False, "init_weights": False} if name in ("googlenet", "inception_v3") else {}
        model, x = torchvision.models.get_model(name, **extras), torch.randn(MODELS[name])
        last = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
        print(f"| {name} |", end="")
        for mode, layout in product(options.modes, (torch.contiguous_format, last)):
            model = model.train(mode == "training").to(memory_format=layout)
            print(
                f" {compare(options, mode, model, x.contiguous(memory_format=layout))} |", end="", flush=True
            )
        print()


def main() -> None:
    parts = {"calls": time_calls, "layers": time_layers, "models": time_models}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--name", default="*", help="a pattern for the layers or models to time")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each comparison")
    modes = ["eager", "compiled", "training"]
    parser.add_argument("--modes", nargs="+", choices=modes, default=modes[:2], help="for models")
    parser.add_argument("--always-compile", action="store_true", help="even if replace changes no operator")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    parts[options.part](options)


if __name__ == "__main__":
    main()
