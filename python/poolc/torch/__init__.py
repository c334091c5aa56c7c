"""poolc's kernels for PyTorch: the pooling functions of torch.nn.functional, `replace` and `intercept`."""

import torch as _torch

if _torch.__version__ < "2.7":
    raise ImportError(f"poolc.torch needs PyTorch 2.7 or later, and this is {_torch.__version__}")

from . import _calls
from ._functional import pooling_function as _function
from ._intercept import intercept
from ._replace import replace, restore
from ._replay import tie_unpack_hooks as _tie_unpack_hooks
from ._report import report

_tie_unpack_hooks()

max_pool1d = _function(_calls.max_pool, 1)
max_pool2d = _function(_calls.max_pool, 2)
max_pool3d = _function(_calls.max_pool, 3)
avg_pool1d = _function(_calls.avg_pool, 1)
avg_pool2d = _function(_calls.avg_pool, 2)
avg_pool3d = _function(_calls.avg_pool, 3)
lp_pool1d = _function(_calls.lp_pool, 1)
lp_pool2d = _function(_calls.lp_pool, 2)
lp_pool3d = _function(_calls.lp_pool, 3)
adaptive_max_pool1d = _function(_calls.adaptive_max_pool, 1)
adaptive_max_pool2d = _function(_calls.adaptive_max_pool, 2)
adaptive_max_pool3d = _function(_calls.adaptive_max_pool, 3)
adaptive_avg_pool1d = _function(_calls.adaptive_avg_pool, 1)
adaptive_avg_pool2d = _function(_calls.adaptive_avg_pool, 2)
adaptive_avg_pool3d = _function(_calls.adaptive_avg_pool, 3)
max_unpool1d = _function(_calls.max_unpool, 1)
max_unpool2d = _function(_calls.max_unpool, 2)
max_unpool3d = _function(_calls.max_unpool, 3)

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "intercept",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "replace",
    "report",
    "restore",
]
