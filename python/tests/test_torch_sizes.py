"""Which kernels serve a stream of new sizes."""

import copy
import json
import os
import random
import sys
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal
from support import Operators, PoolAndUnpool, channels_last, results_and_gradient, run
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import poolc
import poolc.torch as P
from poolc import _arrays, _choice


@pytest.fixture(autouse=True)
def new_process():
    """As far as choices go. The runtime keeps its kernels."""
    _choice._windows.clear()
    _arrays._found.clear()
    _arrays._kernels_of.cache_clear()
    P._plan.kernels_for.cache_clear()
    P._plan.plan_for.cache_clear()
    P._shortcut._shortcuts.clear()
    P._shortcut._for_any_size.clear()


@contextmanager
def at_most(kernels):
    before = poolc.counters()["kernels"]
    yield
    assert poolc.counters()["kernels"] - before <= kernels


def went_open():
    return any(window.open_channels or window.is_all_open for window in _choice._windows.values())


def sizes(count, rank=2):
    rng = random.Random(0)
    return [[rng.randint(8, 600 // rank**3) for _ in range(rank)] for _ in range(count)]


@pytest.mark.parametrize("axes", [(0, 1), 0])
def test_300_pictures(axes):
    with at_most(5):
        for size in sizes(300):
            x = np.random.default_rng(0).random((*size, 3), np.float32)
            expected = torch.from_numpy(x).movedim(-1, 0)
            expected = F.max_pool2d(expected, 3 if axes else (3, 1)).movedim(0, -1)
            assert_array_equal(poolc.max_pool(x, kernel=3, axes=axes), expected)


def test_array_gradients_follow_the_forward_pass():
    with at_most(2 * 4):
        for size in sizes(50):
            x = torch.randn(2, 3, *size)
            y, dx = results_and_gradient(lambda x: F.avg_pool2d(x, 3, 2), x)
            dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(1))
            assert_allclose(poolc.avg_pool(x, kernel=3, stride=2), y.detach(), atol=1e-6)
            assert_allclose(poolc.avg_pool_backward(dy, input=x.shape, kernel=3, stride=2), dx, atol=1e-6)


def test_channels_that_vary_go_open_too():
    with at_most(_choice._LAYERS_AT_A_PLACE + 1):
        for channels in range(1, 200):
            assert poolc.max_pool(np.ones((1, channels, 2)), kernel=2).sum() == channels


class Whole(nn.Module):
    def forward(self, x):
        return F.max_pool2d(x, x.shape[2:])


@pytest.mark.parametrize(
    ("module", "arrange", "passes"),
    [
        (nn.MaxPool2d(3, 2, 1, ceil_mode=True), channels_last, 2),
        (nn.AvgPool2d(3, 1, 1, count_include_pad=False), torch.clone, 2),
        (nn.LPPool2d(2, 2), torch.clone, 2),
        (nn.AdaptiveAvgPool2d(1), channels_last, 2),
        (nn.AdaptiveMaxPool2d(3), torch.clone, 2),
        (nn.AdaptiveAvgPool2d((1, None)), torch.clone, 2),
        (nn.AdaptiveAvgPool2d((None, 1)), channels_last, 2),
        (Whole(), torch.clone, 4),  # Its indices are bytes up to 256 taps.
        (PoolAndUnpool(nn.MaxPool2d(3, 2, 1, return_indices=True), nn.MaxUnpool2d(3, 2, 1)), torch.clone, 3),
    ],
)
def test_a_replaced_layer_trains_on_any_size(module, arrange, passes):
    ours = P.replace(copy.deepcopy(module), strict=True)
    with at_most(5 * passes):
        for size in sizes(60):
            x = arrange(torch.randn(2, 5, *size))
            assert_close(results_and_gradient(ours, x), results_and_gradient(module, x))


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
def test_the_short_way_to_an_open_kernel_gives_what_the_long_way_does(arrange):
    def pool(x):
        return P.avg_pool2d(x, 5, 2)

    for i, size in enumerate([*sizes(6), [5, 5], *sizes(9)]):
        x = arrange(torch.randn(i % 3, 3, *size))
        for given in x, x[..., :5]:
            found = pool(given)
            with Operators():
                assert_close(found, pool(given), rtol=0, atol=0, check_stride=True)
    assert P._shortcut._for_any_size
    with pytest.raises(ValueError, match='"kernel" spans 5'):
        pool(arrange(torch.randn(1, 3, 4, 9)))


def test_a_module_that_is_made_for_each_call_is_one_layer():
    with at_most(4):
        for size in sizes(300, 1):
            x = torch.randn(1, 2, *size)
            with P.intercept(strict=True):
                found = nn.AvgPool1d(4)(x)
            assert_close(found, F.avg_pool1d(x, 4))


def test_compiled_with_dynamic_sizes():
    torch.compiler.reset()
    module = nn.AvgPool2d(3, 2)
    compiled = torch.compile(P.replace(copy.copy(module), strict=True), dynamic=True, backend="aot_eager")
    with at_most(2 * 5):
        for size in sizes(40):
            x = torch.randn(2, 3, *size)
            assert_close(results_and_gradient(compiled, x), results_and_gradient(module, x))
    assert went_open()


class SharesItsPool(nn.Module):
    def __init__(self, widens):
        super().__init__()
        self.pool, self.widens = nn.MaxPool1d(2), widens

    def forward(self, x):
        for _ in range(6):
            x = self.pool(x.repeat(1, 2, 1)[..., 1:] if self.widens else x)
        return x


@pytest.mark.parametrize("way", ["replace", "intercept"])
@pytest.mark.parametrize(
    "model",
    [
        nn.Sequential(*[each for _ in range(6) for each in (nn.ConstantPad1d(1, 0), nn.MaxPool1d(2))]),
        SharesItsPool(widens=False),
        SharesItsPool(widens=True),
    ],
    ids=["sizes", "pyramid", "channels"],
)
def test_all_the_pools_of_a_network_keep_fixed_kernels(model, way):
    model = P.replace(copy.deepcopy(model)) if way == "replace" else model
    with P.intercept() if way == "intercept" else nullcontext():
        model(torch.randn(1, 2, 256, requires_grad=True)).sum().backward()
    assert sum(len(window.fixed) for window in _choice._windows.values()) == 6
    assert not went_open()


def test_a_replay_has_the_bits_of_its_forward_pass():
    """Between the two, the layer goes open, and another place asks for the same shapes."""
    seen = {}

    def block(x):
        y = P.avg_pool2d(x, 7, 1)
        seen.setdefault(x.shape, []).append(y.detach().clone())
        return y.square().sum()

    inputs = [torch.randn(1, 3, 20, 30 + i, requires_grad=True) for i in range(6)]
    loss = sum(checkpoint(block, x, use_reentrant=False) for x in inputs)
    P._plan.plan_for.cache_clear()
    P._shortcut._shortcuts.clear()
    P._shortcut._for_any_size.clear()
    others = [P.avg_pool2d(x, 7, 1) for x in reversed(inputs)][::-1]
    loss.backward()
    assert went_open()
    for (first, replayed), other in zip(seen.values(), others, strict=True):
        assert torch.equal(first, replayed)
        assert torch.equal(first, other)


def test_deterministic_algorithms_leave_history_out_of_it():
    x = torch.randn(1, 3, 40, 50)
    P.avg_pool2d(x, 6, 1)
    torch.use_deterministic_algorithms(True)
    try:
        found = P.avg_pool2d(x, 6, 1)
        with at_most(0):
            for size in sizes(20):
                P.avg_pool2d(torch.randn(1, size[0], *size), 6, 1)
    finally:
        torch.use_deterministic_algorithms(False)
    open_kernel = poolc.Kernel({"op": "avg", "input": [None] * 4, "kernel": 6, "stride": 1})
    assert_array_equal(found, open_kernel(x))


def test_what_is_kept_for_each_size_is_bounded():
    for length in range(2, _choice.SHAPES_KEPT + 100):
        x = torch.zeros(1, 1, length)
        poolc.max_pool(x.numpy(), kernel=2)
        P.max_pool1d(x, 2)
    kept = len(_arrays._found), len(P._shortcut._shortcuts), P._plan.plan_for.cache_info().currsize
    assert max(kept) <= _choice.SHAPES_KEPT
    assert sum(len(window.fixed) for window in _choice._windows.values()) < 10


SIX_LENGTHS = (
    "import numpy, poolc\nfor n in range(10, 16): poolc.max_pool(numpy.ones((1, 1, n), 'f4'), kernel=2)"
)


def test_the_disk_cache_changes_no_choice_unless_nothing_can_be_compiled(tmp_path):
    specs = [{"op": "max", "input": [1, 1, n], "kernel": 2} for n in range(10, 16)]
    (tmp_path / "specs.json").write_text(json.dumps(specs))
    environment = os.environ | {"POOLC_CACHE_DIR": str(tmp_path / "cache")}
    run(sys.executable, "-m", "poolc", "cache", "warm", tmp_path / "specs.json", env=environment)
    program = sys.executable, "-c", SIX_LENGTHS + "\nprint(poolc.counters()['cache_hits'])"
    assert run(*program, env=environment | {"POOLC_GENERATOR": "none"}).stdout == "6\n"
    assert run(*program, env=environment).stdout == "3\n"
