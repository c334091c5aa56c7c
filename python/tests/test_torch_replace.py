"""What `replace` takes and what it leaves, and how it says so."""

import copy
import os
import pickle
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F
import torchvision
from support import Operators, channels_last, results_and_gradient, run
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import poolc.torch as P


def pad_and_pool(x, size: int):
    return F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-9.0), size)


class PadsFirst(nn.MaxPool2d):
    def forward(self, x):
        return pad_and_pool(x, self.kernel_size)


class Doubled(nn.AvgPool2d):
    def forward(self, x):
        return 2 * super().forward(x)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 2, 1)

    def branch(self, x):
        return nn.functional.avg_pool2d(self.conv(x), 3, 1, 1)

    def forward(self, x):
        return x + self.branch(x)


def operators_of(model, x):
    with Operators() as seen:
        model(x)
    return {library: len(seen.pooling_of(library)) for library in ("poolc", "aten")}


def graph_of(model, x, **options):
    graphs = []
    torch.compiler.reset()
    compiled = torch.compile(
        model, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph, **options
    )
    assert_close(compiled(x), model(x))
    return graphs[0].code


def test_modules_that_call_functions_are_served_until_restored():
    original, x = nn.Sequential(PadsFirst(2), Doubled(2), Block(), nn.MaxPool2d(2)), torch.randn(1, 2, 9, 9)
    model = P.replace(P.replace(copy.deepcopy(original)))
    for each in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_close(results_and_gradient(each, x), results_and_gradient(original, x))
        assert operators_of(each, x) == {"poolc": 4, "aten": 0}
    assert b"poolc" not in pickle.dumps(P.restore(model))
    assert list(map(type, model)) == list(map(type, original))


@pytest.mark.filterwarnings("ignore")
def test_modules_that_call_functions_work_with_pytorchs_tools():
    model, x = P.replace(nn.Sequential(PadsFirst(2), Block())), torch.randn(1, 2, 9, 9)
    for each in (
        torch.jit._script.script(model),
        torch.fx.symbolic_trace(model),
        torch.export.export(model, (x,)).module(),
    ):
        assert_close(each(x), model(x))
    for each in model, model[1]:
        assert "poolc" not in graph_of(each, x)
    with pytest.raises(RuntimeError):
        model(x[:, :1])
    assert operators_of(nn.MaxPool2d(2), x) == {"poolc": 0, "aten": 1}


class Registered(Block):
    def __init_subclass__(cls):
        raise AssertionError


def test_replace_says_when_it_does_nothing():
    attentive = Block()
    attentive.attention = nn.MultiheadAttention(2, 1)
    for model, reason in (nn.ReLU(), "no pooling"), (attentive, "attention"), (Registered(), "extended"):
        with pytest.raises(ValueError, match=reason):
            P.replace(model, strict=True)
        with pytest.warns(UserWarning, match="left all of this model to PyTorch"):
            P.replace(model)


def test_strict_serves_what_is_otherwise_not_worth_it():
    model, x = torchvision.models.mobilenet_v2(width_mult=0.1).eval(), torch.randn(1, 3, 64, 64)
    (entry,) = P.report(model, x)
    assert "slow the rest of its module" in entry.reason
    assert operators_of(P.replace(model, strict=True), x) == {"poolc": 1, "aten": 0}
    assert P.report(model, x)[0].served


@pytest.mark.parametrize(
    ("side", "strict", "served"), [(8, False, False), (8, True, True), (512, False, True)]
)
def test_a_small_global_average_stays(side, strict, served):
    model, x = P.replace(nn.Sequential(nn.AdaptiveAvgPool2d(1)), strict=strict), torch.randn(1, 2, side, side)
    assert operators_of(model, x)["poolc"] == P.report(model, x)[0].served == served


@pytest.mark.parametrize(
    ("length", "stride", "learns", "served"),
    [(1000, 4, False, False), (1000, 4, True, True), (300_000, 4, False, True), (80_000, 1, False, True)],
)
def test_a_small_max_along_one_axis_stays(length, stride, learns, served):
    model = P.replace(nn.Sequential(nn.MaxPool1d(4, stride)))
    x = torch.randn(1, 2, length, requires_grad=learns)
    assert operators_of(model, x)["poolc"] == served
    assert learns or P.report(model, x)[0].served == served


def test_a_block_is_not_intercepted_for_inference_on_a_small_channels_last_input():
    model, x = P.replace(Block()), channels_last(torch.randn(1, 2, 9, 9))
    assert "slow the rest of its module" in P.report(model, x)[0].reason
    with torch.no_grad():
        assert operators_of(model, x) == {"poolc": 0, "aten": 1}
    reentrant = partial(checkpoint, model, use_reentrant=True)
    assert operators_of(reentrant, x.requires_grad_()) == operators_of(model, x) == {"poolc": 1, "aten": 0}


@pytest.mark.parametrize("prepare", [copy.copy, P.replace])
def test_report(prepare):
    class Head(nn.Module):
        def forward(self, x):
            return P.avg_pool2d(x, 1).mean((2, 3))

    model = prepare(nn.Sequential(nn.MaxPool2d(5, 1), Block(), nn.LPPool2d(1, 2), nn.BatchNorm2d(2), Head()))
    classes = list(map(type, model))
    found = P.report(model, torch.randn(1, 2, 300, 300))
    assert [
        (each.layer, each.served, each.compiled, bool(each.pytorch_us), bool(each.poolc_us)) for each in found
    ] == [
        ("0", True, True, True, True),
        ("1", True, False, True, True),
        ("2", False, False, True, False),
        ("4", True, True, False, True),
        ("4", False, False, True, False),
    ]
    lines = str(found).splitlines()
    assert lines[3].split()[:3] == ["2", "lp_pool2d", "1x2x296x296"]
    assert "no positive even number" in lines[3]
    assert lines[-1] == "poolc serves 3 of 5 pooling calls"
    assert list(map(type, model)) == classes
    assert model[3].num_batches_tracked == 0


LARGE = torch.randn(1, 8, 160, 160)


@pytest.mark.parametrize(
    ("layers", "x", "served"),
    [
        ([nn.MaxPool2d(3, 2)], LARGE, True),
        ([nn.MaxPool2d(3, 2)], channels_last(LARGE), False),
        ([nn.MaxPool2d(3, 2)], LARGE[:, :1], False),
        ([nn.AdaptiveMaxPool2d((1, None))], LARGE, False),
        ([nn.Conv2d(8, 8, 1), nn.MaxPool2d(3, 2)], LARGE, False),
        ([nn.Conv2d(8, 8, 1), nn.MaxPool2d(5, 1, 2)], LARGE, True),
        ([nn.Conv2d(8, 8, 1), nn.MaxPool2d(5, 1, 2)], LARGE[..., :80], False),
    ],
)
def test_compile_leaves_to_inductor_what_it_does_better(layers, x, served):
    model = nn.Sequential(*layers)
    assert ("poolc" in graph_of(P.replace(model), x, dynamic=True)) == served
    assert "poolc" in graph_of(P.replace(model, strict=True), x, dynamic=True)


WITHOUT_A_COMPILER = """
import warnings, pytest, torch, poolc.torch as P
from torch import nn

original = nn.Sequential(nn.MaxPool2d(2), nn.AvgPool2d(2))
model, x = P.replace(nn.Sequential(nn.MaxPool2d(2), nn.AvgPool2d(2))), torch.randn(1, 2, 8, 8)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for _ in range(2):
        assert torch.equal(model(x), original(x))
    model(x.clone().requires_grad_()).sum().backward()
(warning,) = caught
assert "self-contained wheel" in str(warning.message)
assert not any(entry.served for entry in P.report(model, x))
with pytest.raises(RuntimeError, match="generator"):
    P.replace(model, strict=True)(x)
"""


def test_without_a_compiler_pytorch_runs_after_one_warning():
    settings = {"POOLC_GENERATOR": "/missing/libpoolc_gen.so", "POOLC_CACHE": "off"}
    run(sys.executable, "-c", WITHOUT_A_COMPILER, env=os.environ | settings)
