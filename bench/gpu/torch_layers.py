"""Compares poolc.torch with PyTorch on the GPU: values, layouts and gradients, on a side stream, in a graph
and compiled."""

import copy
import itertools
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import poolc
import poolc.torch
import torch
from torch import Tensor, nn

REHEARSAL = "--rehearse" in sys.argv
DEVICE = "cpu" if REHEARSAL else "cuda"


class PoolAndUnpool(nn.Module):
    def __init__(self, rank: int) -> None:
        super().__init__()
        self.pool = getattr(nn, f"MaxPool{rank}d")(2, return_indices=True)
        self.unpool = getattr(nn, f"MaxUnpool{rank}d")(2)

    def forward(self, x: Tensor) -> Tensor:
        unpooled: Tensor = self.unpool(*self.pool(x))
        return unpooled


def layers(rank: int) -> list[nn.Module]:
    settings = {"MaxPool": (3, 2, 1), "AvgPool": (3, 2, 1), "LPPool": (2, 2), "AdaptiveAvgPool": (1,)}
    return [PoolAndUnpool(rank), *(getattr(nn, f"{name}{rank}d")(*own) for name, own in settings.items())]


def sample(rank: int, channels_last: bool = False, dtype: torch.dtype = torch.float32) -> Tensor:
    x = torch.randn(3, 8, *[12] * rank, device=DEVICE).to(dtype)
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x


def replaced(layer: nn.Module) -> nn.Module:
    return poolc.torch.replace(copy.deepcopy(layer), strict=True)


def same_inference(layer: nn.Module, x: Tensor) -> None:
    torch.testing.assert_close(replaced(layer)(x), layer(x), check_stride=True)


def same_training(layer: nn.Module, x: Tensor, wrap: Callable[..., Any] = lambda own: own) -> None:
    x = x.requires_grad_()
    own, expected = wrap(replaced(layer))(x), layer(x)
    dy = torch.randn_like(expected)
    torch.testing.assert_close(own, expected)
    torch.testing.assert_close(torch.autograd.grad(own, x, dy), torch.autograd.grad(expected, x, dy))


def same_in_a_graph(layer: nn.Module, x: Tensor) -> None:
    """Capture takes a side stream, so a launch on any other is not replayed."""
    own = replaced(layer)
    own(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = own(x)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(y, layer(x))


def tests() -> Iterator[tuple[str, Callable[[], None]]]:
    for rank, last in itertools.product((2,) if REHEARSAL else (1, 2, 3), (True, False)):
        for layer in layers(rank):
            title = f"{rank}-D {type(layer).__name__}, channels {'last' if last else 'first'}"
            yield title, partial(same_inference, layer, sample(rank, last))
            yield f"{title}, gradient", partial(same_training, layer, sample(rank, last))
    stem = nn.MaxPool2d(3, 2, 1)
    for dtype in torch.float16, torch.bfloat16:
        yield str(dtype), partial(same_inference, stem, sample(2, True, dtype))
    yield "compiled", partial(same_training, stem, sample(2), partial(torch.compile, backend="aot_eager"))
    if not REHEARSAL:
        yield "graph", partial(same_in_a_graph, stem, sample(2))


def main() -> int:
    if REHEARSAL:  # The stand-in driver runs GPU kernels on the memory of CPU tensors.
        find = poolc._core.Kernel
        vars(poolc._core)["Kernel"] = lambda spec, *_: find(spec, 0)
    torch.manual_seed(0)
    passed = failed = 0
    for title, test in tests():
        try:
            test()
            passed += 1
        except (AssertionError, RuntimeError, ValueError) as error:
            print(f"FAIL {title}: {error}")
            failed += 1
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or poolc.counters()["kernels"] == 0)


if __name__ == "__main__":
    sys.exit(main())
