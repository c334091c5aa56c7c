import subprocess
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode

SOURCE = Path(__file__).resolve().parents[2]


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
