"""Pooling kernels, compiled at their first use. Keywords are the keys of a spec file.

    poolc.max_pool(picture, kernel=2, axes=(0, 1))  # halves a (480, 640, 3) picture

Without `axes`, an array is a batch, channels and 1 to 3 spatial axes, or what `layout` says.

`poolc.torch` is for PyTorch, and `poolc.importers` writes a model's layers as a spec file.
"""

from ._arrays import (
    Kernel,
    avg_pool,
    avg_pool_backward,
    lp_pool,
    lp_pool_backward,
    max_pool,
    max_pool_backward,
    max_unpool,
    min_pool,
    min_pool_backward,
    min_unpool,
)
from ._core import counters
from ._core import version as __version__
from ._spec import TensorInfo

__all__ = [
    "Kernel",
    "TensorInfo",
    "__version__",
    "avg_pool",
    "avg_pool_backward",
    "counters",
    "lp_pool",
    "lp_pool_backward",
    "max_pool",
    "max_pool_backward",
    "max_unpool",
    "min_pool",
    "min_pool_backward",
    "min_unpool",
]
