"""A forward pass and its replay must take the same path. PyTorch without a checkpoint is the judge."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from support import EVERY_MODULE, Operators, as_tuple, channels_last
from torch import nn
from torch.autograd import forward_ad
from torch.autograd.graph import save_on_cpu, saved_tensors_hooks
from torch.testing import assert_close
from torch.utils.checkpoint import (
    CheckpointPolicy,
    checkpoint,
    checkpoint_sequential,
    create_selective_checkpoint_contexts,
)

import poolc.torch as P

plain = partial(checkpoint, use_reentrant=False)
reentrant = partial(checkpoint, use_reentrant=True)


def selective(policy):
    contexts = partial(create_selective_checkpoint_contexts, lambda *_, **__: policy)
    return partial(plain, context_fn=contexts)


def of_another_library(function, *inputs):
    """Matches saved tensors by their order, and checks nothing."""
    numbers, replayed = iter(range(1000)), []

    def unpack(number):
        if not replayed:
            with torch.enable_grad(), saved_tensors_hooks(lambda t: replayed.append(t.detach()), lambda t: t):
                function(*inputs)
        return replayed[number]

    with saved_tensors_hooks(lambda _: next(numbers), unpack):
        return function(*inputs)


def with_copied_inputs(function, *inputs):
    with saved_tensors_hooks(lambda t: t.detach().clone(), lambda t: t):
        return plain(function, *inputs)


def intercepted_inside(function, *inputs):
    def inner(*given):
        with P.intercept():
            return function(*given)

    return plain(inner, *inputs)


CHECKPOINTS = {
    "plain": plain,
    "reentrant": reentrant,
    "nested": lambda f, *inputs: plain(lambda *given: plain(f, *given).sin(), *inputs).asin(),
    "plain in reentrant": lambda f, *inputs: reentrant(partial(plain, f), *inputs),
    "reentrant in plain": lambda f, *inputs: plain(partial(reentrant, f), *inputs),
    "selective, saving": selective(CheckpointPolicy.MUST_SAVE),
    "selective, recomputing": selective(CheckpointPolicy.PREFER_RECOMPUTE),
    "another library's": of_another_library,
    "copied inputs": with_copied_inputs,
    "intercepted inside": intercepted_inside,
}


def on_another_thread(y):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(torch.autograd.backward, y).result()


def within_intercept(backward):
    def run(y):
        with P.intercept(strict=True):
            backward(y)

    return run


# Tensor.backward suspends `intercept`, and torch.autograd.backward does not.
BACKWARDS = [
    torch.Tensor.backward,
    on_another_thread,
    within_intercept(torch.Tensor.backward),
    within_intercept(torch.autograd.backward),
]


def between_saving_operators(pool):
    return lambda x: as_tuple(pool(x.sin()))[0].sin().sin()


def gradient(function, x, forward_context=nullcontext, backward=torch.Tensor.backward):
    x = x.detach().requires_grad_()
    with forward_context():
        y = function(x).square().sum()
    backward(y)
    return x.grad


def sample(rank=2):
    return torch.randn(2, 3, *[6] * rank, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


BLOCK = between_saving_operators(lambda x: F.max_pool2d(F.avg_pool2d(x, 3, 1, 1), 2))


@pytest.mark.parametrize("name", CHECKPOINTS)
@pytest.mark.parametrize(("rank", "module"), EVERY_MODULE)
def test_every_module_wherever_the_passes_run(rank, module, name):
    x = sample(rank)
    expected = gradient(between_saving_operators(module), x)
    for pool in module, P.replace(copy.deepcopy(module), strict=True):
        function = partial(CHECKPOINTS[name], between_saving_operators(pool))
        for context in nullcontext, partial(P.intercept, strict=True):
            for backward in BACKWARDS:
                assert_close(gradient(function, x, context, backward), expected)


def test_both_runs_and_the_gradient_stay_on_poolc():
    with Operators() as seen:
        gradient(partial(plain, BLOCK), channels_last(sample()), P.intercept)
    forward = ["poolc::pool", "poolc::pool_with_indices"]
    assert seen.pooling_of("poolc") == 2 * forward + 2 * ["poolc::pool_backward"]
    assert seen.pooling_of("aten") == []


def test_hooks_that_replay_nothing_stay_on_poolc():
    with Operators() as seen, save_on_cpu():
        found = gradient(BLOCK, sample(), P.intercept)
    assert seen.pooling_of("aten") == []
    assert_close(found, gradient(BLOCK, sample()))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_sequential(use_reentrant):
    model = nn.Sequential(nn.AvgPool2d(3, 1, 1), nn.Tanh(), nn.MaxPool2d(2), nn.Tanh(), nn.LPPool2d(2, 2))
    function = partial(checkpoint_sequential, model, 2, use_reentrant=use_reentrant)
    assert_close(gradient(function, sample(), P.intercept), gradient(model, sample()))


def test_second_derivatives():
    def second(function, context):
        x = sample().requires_grad_()
        with context:
            y = function(x).sum()
        (dx,) = torch.autograd.grad(y, x, create_graph=True)
        return torch.autograd.grad(dx.square().sum(), x)

    assert_close(second(partial(plain, BLOCK), P.intercept()), second(BLOCK, nullcontext()))


@pytest.mark.parametrize("name", CHECKPOINTS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_indices_from_outside_the_checkpoint(rank, name):
    def model(wrap, layers, x):
        y, indices = layers[0](x)
        return wrap(lambda y, indices: layers[1](y.sin(), indices).sin(), y, indices)

    layers = nn.ModuleList(
        [getattr(nn, f"MaxPool{rank}d")(2, return_indices=True), getattr(nn, f"MaxUnpool{rank}d")(2)]
    )
    replaced = P.replace(copy.deepcopy(layers), strict=True)
    for x in sample(rank), sample(rank)[0]:
        expected = gradient(partial(model, lambda f, *inputs: f(*inputs), layers), x)
        assert_close(gradient(partial(model, CHECKPOINTS[name], replaced), x), expected)
        assert_close(gradient(partial(model, CHECKPOINTS[name], layers), x, P.intercept), expected)


@pytest.mark.parametrize("axis", [-1, -2])
def test_indices_out_of_their_windows_stay_with_pytorch(axis):
    y, indices = F.max_pool2d(sample(), 2, return_indices=True)

    def unpool(y):
        return F.max_unpool2d(y.sin(), indices.flip(axis), 2).sin()

    assert_close(gradient(partial(plain, unpool), y, P.intercept), gradient(unpool, y))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("way", ["replace", "intercept", "function"])
def test_a_transform_around_only_one_of_the_runs(way):
    pools = {"replace": P.replace(nn.MaxPool2d(2)), "function": partial(P.max_pool2d, kernel_size=2)}
    function = partial(plain, between_saving_operators(pools.get(way, nn.MaxPool2d(2))))
    context = P.intercept() if way == "intercept" else nullcontext()
    expected = gradient(between_saving_operators(nn.MaxPool2d(2)), sample())

    x = sample().requires_grad_()
    with context, forward_ad.dual_level():
        y = function(x).square().sum()
    assert_close(torch.autograd.grad(y, x)[0], expected)

    with context:
        y = function(x).square().sum()
    with forward_ad.dual_level():
        assert_close(torch.autograd.grad(y, x, retain_graph=True)[0], expected)
    batched = torch.func.vmap(lambda dy: torch.autograd.grad(y, x, dy)[0])(torch.tensor([1.0, 2.0]).double())
    assert_close(batched, torch.stack([expected, 2 * expected]))


def test_autocast_around_the_forward_pass():
    block, x = between_saving_operators(nn.AvgPool3d(2)), sample(3).bfloat16()
    autocast = partial(torch.autocast, "cpu")
    with P.intercept(strict=True):
        assert_close(gradient(partial(plain, block), x, autocast), gradient(block, x, autocast))


@pytest.mark.parametrize("backward", BACKWARDS[::3])
@pytest.mark.parametrize("context", [nullcontext, P.intercept])
def test_compiled_inside_and_around_a_checkpoint(context, backward):
    torch.compiler.reset()
    compile_ = partial(torch.compile, backend="aot_eager", fullgraph=True)
    for function in partial(plain, compile_(BLOCK)), compile_(lambda x: plain(BLOCK, x)):
        assert_close(gradient(function, sample(), context, backward), gradient(BLOCK, sample()))


@pytest.mark.parametrize("context", [nullcontext, P.intercept])
def test_a_backward_pass_in_a_compiled_function(context):
    torch.compiler.reset()
    backward = torch.compile(lambda y: (y * 1).backward(), backend="aot_eager")
    assert_close(gradient(partial(plain, BLOCK), sample(), context, backward), gradient(BLOCK, sample()))


@pytest.mark.parametrize("context", [nullcontext, P.intercept])
def test_compiled_autograd_with_hooks(context):
    def backward(y):
        # Without `intercept`, the hooks must stay as traceable as they were.
        compiler = partial(torch.compile, backend="aot_eager", fullgraph=context is nullcontext)
        with torch._dynamo.compiled_autograd._enable(compiler):
            y.backward()

    def negating(x):
        with saved_tensors_hooks(lambda t: -t.detach(), lambda t: -t):
            return BLOCK(x)

    torch.compiler.reset()
    assert_close(gradient(negating, sample(), context, backward), gradient(BLOCK, sample()))


def test_a_replay_that_fails_leaves_nothing_intercepted():
    failing = False

    def block(x):
        if failing:
            raise KeyError
        return BLOCK(x)

    with P.intercept():
        y = plain(block, sample().requires_grad_())
    failing = True
    with pytest.raises(KeyError):
        _ = y.grad_fn._saved_self
    with Operators() as seen:
        BLOCK(sample())
    assert seen.pooling_of("poolc") == []
