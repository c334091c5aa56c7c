"""Times PyTorch on the specs of a file, and prints a name and microseconds for each that it can compute."""

import argparse
import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

Spec = dict[str, Any]
Layer = tuple[Callable[..., Any], tuple[torch.Tensor, ...]]

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "u8": torch.uint8,
}
ROUNDS = 8
ROUND_SECONDS = 1e-3
MOST_REPEATS = 200


def make_input(spec: Spec, device: str) -> torch.Tensor:
    """In the spec's layout, with a unit axis before a single spatial one, as PyTorch itself adds."""
    x = (100 * torch.rand(spec["input"], device=device)).to(DTYPES[spec.get("dtype", "f32")])
    if spec.get("layout", "nchw").endswith("c"):
        x = x.movedim(-1, 1)
    return x.unsqueeze(2) if x.dim() == 3 else x


def make_layer(spec: Spec, device: str) -> Layer:
    x = make_input(spec, device)
    rank = x.dim() - 2
    if spec["kernel"] == "global":
        pool = getattr(functional, f"adaptive_{spec['op']}_pool{rank}d")
        return lambda x: pool(x, 1), (x,)

    def per_axis(value: int, unit: int) -> list[int]:
        return [unit, value] if len(spec["input"]) == 3 else [value] * rank

    window = (
        per_axis(spec["kernel"], 1),
        per_axis(spec.get("stride") or spec["kernel"], 1),
        per_axis(spec.get("pad", 0), 0),
    )
    ceil_mode = spec.get("ceil_mode", False)
    settings: tuple[object, ...]
    if spec["op"] == "avg":
        name = f"avg_pool{rank}d"
        settings = (*window, ceil_mode, spec.get("include_pad", True), None)
    else:
        name = f"max_pool{rank}d" + ("_with_indices" if spec.get("indices") else "")
        settings = (*window, [1] * rank, ceil_mode)
    forward = getattr(torch.ops.aten, name)
    if spec.get("pass") != "backward":
        return lambda x: forward(x, *settings), (x,)

    backward = getattr(torch.ops.aten, f"{name}_backward")
    y, *indices = forward(x, *settings) if spec["op"] == "max" else (forward(x, *settings),)
    return lambda dy, x, *rest: backward(dy, x, *settings, *rest), (y, x, *indices)


def best_seconds(work: Callable[[], object], on_gpu: bool) -> float:
    best = math.inf
    for _ in range(ROUNDS if on_gpu else 1):
        if on_gpu:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            work()
            end.record()
            end.synchronize()
            best = min(best, start.elapsed_time(end) / 1e3)
        else:
            began = time.perf_counter()
            work()
            best = min(best, time.perf_counter() - began)
    return best


def time_layer(layer: Layer, on_gpu: bool) -> float:
    """A graph leaves out the time that Python takes."""
    function, tensors = layer
    function(*tensors)
    once = best_seconds(lambda: function(*tensors), on_gpu)
    if not on_gpu:
        return once
    repeats = min(10 * math.ceil(ROUND_SECONDS / once), MOST_REPEATS)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(repeats):
            function(*tensors)
    return min(once, best_seconds(graph.replay, on_gpu) / repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", type=Path)
    parser.add_argument("--compiled", action="store_true")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    on_gpu = arguments.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        sys.exit("PyTorch: this build has no CUDA")

    for spec in json.loads(arguments.specs.read_text()):
        try:
            function, tensors = make_layer(spec, arguments.device)
            if arguments.compiled:
                torch.compiler.reset()
                backend = "inductor" if on_gpu else "aot_eager"
                function = torch.compile(function, dynamic=False, backend=backend)
            print(
                spec["name"],
                f"{1e6 * time_layer((function, tensors), on_gpu):.2f}",
                flush=True,
            )
        except RuntimeError as error:
            print(
                f"PyTorch: {spec['name']}: {str(error).splitlines()[0]}",
                file=sys.stderr,
            )


if __name__ == "__main__":
    main()
