"""Times the installed package beside PyTorch, taking turns in one process."""

import argparse
import copy
import json
import random
import re
import statistics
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
from turns import race, speed_up, summary, time_round

import poolc
import poolc.torch

WORKLOADS = Path(__file__).parents[2] / "specs/workloads/inference.json"
IMAGE = (1, 3, 224, 224)
SIZES = 300
INDUCTOR_CASES = [
    (3, 2, (32, 32, 32), "channels first"),
    (3, 2, (64, 32, 32), "channels first"),
    (2, 2, (64, 32, 32), "channels first"),
    (3, 2, (64, 56, 56), "channels last"),
    (5, 1, (64, 56, 56), "channels last"),
    (3, 2, (64, 56, 56), "convolutions"),
    (3, 1, (64, 56, 56), "convolutions"),
    (5, 1, (256, 20, 20), "convolutions"),
    (5, 1, (64, 80, 80), "convolutions"),
    (13, 1, (256, 20, 20), "convolutions"),
]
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


def compiles_to_poolc(model: nn.Module, x: Tensor) -> bool:
    """Whether torch.compile would hand Inductor any operator of poolc's."""
    operators: list[str] = []

    def note(module: torch.fx.GraphModule, _: object) -> torch.fx.GraphModule:
        operators.extend(str(node.target) for node in module.graph.nodes if node.op == "call_function")
        return module

    torch.compiler.reset()
    infer(torch.compile(model, backend=note, fullgraph=True), x)
    return any(name.startswith("poolc.") for name in operators)


def replaced_copy(model: nn.Module, strict: bool = False) -> nn.Module:
    """It shares the weights, so that where they lie in memory favours neither."""
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    return poolc.torch.replace(copy.deepcopy(model, shared), strict=strict)


def compare(options: argparse.Namespace, mode: str, original: nn.Module, x: Tensor) -> str:
    models: list[Any] = [original, replaced_copy(original)]
    if mode == "compiled":
        if not options.always_compile and not compiles_to_poolc(models[1], x):
            return "same graph"
        torch.compiler.reset()
        models = [torch.compile(model) for model in models]
    if mode != "training":
        torch.testing.assert_close(infer(models[1], x), infer(models[0], x), rtol=1e-4, atol=1e-4)
    step = train if mode == "training" else infer
    return speed_up(options.seconds, options.precision, *(partial(step, model, x) for model in models))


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


def time_inductor(options: argparse.Namespace) -> None:
    """A pool on either side of each rule in poolc/torch/_inductor.py, among operators that Inductor fuses."""
    print("| pool | input | among | `replace` picks | poolc's speed-up |\n| --- | --- | --- | --- | --: |")
    for kernel, stride, shape, among in INDUCTOR_CASES:
        layers = [nn.ReLU(), nn.MaxPool2d(kernel, stride, (kernel - 1) // 2), nn.Hardswish()]
        if among == "convolutions":
            layers = [nn.Conv2d(shape[0], shape[0], 1), *layers, nn.Conv2d(shape[0], shape[0], 1)]
        model, x = nn.Sequential(*layers).eval(), torch.randn(1, *shape)
        x = x.contiguous(memory_format=torch.channels_last) if among == "channels last" else x
        picked = "poolc" if poolc.torch.report(model, x)[0].compiled else "Inductor"
        torch.compiler.reset()
        both = [partial(infer, torch.compile(each), x) for each in (model, replaced_copy(model, strict=True))]
        torch.testing.assert_close(both[1](), both[0]())
        ratio = speed_up(options.seconds, options.precision, *both)
        print(f"| max {kernel}, stride {stride} | {shape} | {among} | {picked} | {ratio} |", flush=True)


def audio_network() -> nn.Module:
    """Convolutions on a waveform, each followed by a max pool, and an average over the whole length."""
    layers: list[nn.Module] = []
    for inputs, outputs, kernel, stride in (1, 32, 80, 16), (32, 32, 3, 1), (32, 64, 3, 1), (64, 64, 3, 1):
        layers += [
            nn.Conv1d(inputs, outputs, kernel, stride),
            nn.BatchNorm1d(outputs),
            nn.ReLU(),
            nn.MaxPool1d(4),
        ]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(64, 35))


def time_sizes(options: argparse.Namespace) -> None:
    """PyTorch's convolutions also prepare for each new size, and share that. So each round has two sizes of
    nearly the same work, and either model gets one."""
    rng = random.Random(0)
    sides = [(rng.randint(160, 320), rng.randint(160, 320)) for _ in range(SIZES)]
    lengths = [rng.randint(16_000, 160_000) for _ in range(SIZES)]
    images: list[list[tuple[int, ...]]] = [[(1, 3, h, w), (1, 3, w, h)] for h, w in sides]
    sounds: list[list[tuple[int, ...]]] = [[(1, 1, n), (1, 1, n + 1024)] for n in lengths]
    print("| model | pools | kernels | speed-up over all sizes | for a later size |\n| --- |" + " --: |" * 4)
    networks = (
        ("MobileNetV3", torchvision.models.mobilenet_v3_small().eval(), images),
        ("audio network", audio_network().eval(), sounds),
    )
    for strict, (name, model, shapes) in product((False, True), networks):
        models = model, replaced_copy(model, strict)
        name += ", `strict=True`" * strict
        before, times = poolc.counters()["kernels"], []
        for number, pair in enumerate(shapes):
            inputs = [torch.randn(shape) for shape in rng.sample(pair, 2)]
            times.append(time_round(number, *map(partial, [infer] * 2, models, inputs)))
        torch.testing.assert_close(*(infer(each, inputs[1]) for each in models), rtol=1e-4, atol=1e-4)
        pools = sum("Pool" in type(module).__name__ for module in model.modules())
        total = sum(theirs for theirs, _ in times) / sum(ours for _, ours in times)
        later = summary([theirs / ours for theirs, ours in times[SIZES // 10 :]])
        print(f"| {name} | {pools} | {poolc.counters()['kernels'] - before} | {total:.2f} | {later} |")


def main() -> None:
    parts = {
        "calls": time_calls,
        "layers": time_layers,
        "models": time_models,
        "sizes": time_sizes,
        "inductor": time_inductor,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--name", default="*", help="a pattern for the layers or models to time")
    parser.add_argument(
        "--seconds", type=float, help="for each comparison; default: 0.3, or for a model at most 6"
    )
    parser.add_argument(
        "--precision", type=float, default=0.01, help="at which a model's ratio is known well enough"
    )
    modes = ["eager", "compiled", "training"]
    parser.add_argument("--modes", nargs="+", choices=modes, default=modes[:2], help="for models")
    parser.add_argument("--always-compile", action="store_true", help="even if replace changes no operator")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    options.seconds = options.seconds or (6 if options.part == "models" else 0.3)
    torch.set_num_threads(options.threads)
    parts[options.part](options)


if __name__ == "__main__":
    main()
