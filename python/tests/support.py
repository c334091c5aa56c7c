import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

SOURCE = Path(__file__).resolve().parents[2]


WRITES_THROUGH_DLPACK = pytest.mark.skipif(
    not np.from_dlpack(np.zeros(1)).flags.writeable, reason="this NumPy takes all from DLPack as read-only"
)


def run(*command, status=0, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=900, check=False, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


class Operators(TorchDispatchMode):
    """Notes the names of the operators that run, forward and backward."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.name())
        return func(*args, **(kwargs or {}))

    def pooling_of(self, library):
        return [name for name in self.names if name.startswith(library) and "pool" in name.split("::")[1]]


def results_and_gradient(function, x):
    x = x.detach().requires_grad_()
    results = as_tuple(function(x))
    weights = torch.randn(
        results[0].shape, dtype=results[0].dtype, generator=torch.Generator().manual_seed(1)
    )
    return *results, *torch.autograd.grad(results[0], x, weights)


class PoolAndUnpool(nn.Module):
    def __init__(self, pool, unpool):
        super().__init__()
        self.pool, self.unpool = pool, unpool

    def forward(self, x):
        return self.unpool(*self.pool(x), output_size=x.shape[-len(self.unpool.kernel_size) :])


def modules_of(rank):
    def make(family, *arguments, **keywords):
        return getattr(nn, f"{family}{rank}d")(*arguments, **keywords)

    return [
        make("MaxPool", 3, 2, 1, ceil_mode=True),
        make("MaxPool", 2, return_indices=True),
        make("AvgPool", 3, 2, 1, count_include_pad=False),
        make("LPPool", 2, 2),
        make("AdaptiveMaxPool", 4),
        make("AdaptiveMaxPool", 4, return_indices=True),
        make("AdaptiveAvgPool", 4),
        make("AdaptiveAvgPool", 1),
        PoolAndUnpool(make("MaxPool", 2, return_indices=True), make("MaxUnpool", 2)),
    ]


EVERY_MODULE = [
    pytest.param(rank, module, id=f"{rank}d-{i}")
    for rank in (1, 2, 3)
    for i, module in enumerate(modules_of(rank))
]
