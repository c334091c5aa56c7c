import copy
import pickle
import sys
from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F
import torchvision
from support import (
    EVERY_MODULE,
    Operators,
    PoolAndUnpool,
    as_tuple,
    channels_last,
    modules_of,
    results_and_gradient,
    run,
)
from torch import nn
from torch.testing import assert_close

import poolc.torch as P

MODELS = {
    "googlenet": (lambda: torchvision.models.googlenet(aux_logits=False, init_weights=False), (2, 3, 48, 48)),
    "densenet": (lambda: torchvision.models.DenseNet(8, (2, 2, 2, 2), 16), (2, 3, 64, 64)),
    "s3d": (lambda: torchvision.models.video.s3d().features[:8], (2, 3, 8, 32, 32)),
}


def outputs_and_gradients(model, x):
    x = x.detach().requires_grad_()
    torch.manual_seed(0)
    y = model(x)
    return y, *torch.autograd.grad(y, [x, *model.parameters()], torch.randn(y.shape, dtype=y.dtype))


@pytest.mark.parametrize("name", MODELS)
def test_real_models_keep_their_outputs_and_gradients(name):
    """Gradients are compared in float64, where rounding does not tip a ReLU over."""
    build, shape = MODELS[name]
    torch.manual_seed(0)
    original, x = build(), torch.randn(shape)
    replaced = P.replace(copy.deepcopy(original), strict=True)
    with torch.no_grad():
        assert_close(replaced.eval()(x), original.eval()(x))
    with Operators() as seen:
        ours = outputs_and_gradients(replaced.double().train(), x.double())
    assert "poolc::pool_backward" in seen.names
    assert seen.pooling_of("aten") == []
    assert_close(ours, outputs_and_gradients(original.double().train(), x.double()))


def layouts(results):
    return [
        [stride for size, stride in zip(t.shape, t.stride(), strict=True) if size > 1]
        for t in as_tuple(results)
    ]


@pytest.mark.parametrize("way", ["replace", "intercept"])
@pytest.mark.parametrize(("rank", "module"), EVERY_MODULE)
def test_every_module_keeps_its_values_and_layout(rank, module, way):
    ours = P.replace(copy.deepcopy(module), strict=True) if way == "replace" else module
    context = nullcontext() if way == "replace" else P.intercept(strict=True)
    x = torch.randn(2, 3, *[6] * rank)
    for given in (
        x,
        channels_last(x),
        channels_last(x),
        channels_last(x)[0],
        channels_last(x).requires_grad_(),
    ):
        with context:
            found = ours(given)
        assert_close(found, module(given))
        assert layouts(found) == layouts(module(given))
    with context, Operators() as seen:
        found = results_and_gradient(ours, x)
    assert seen.pooling_of("poolc") != []
    assert seen.pooling_of("aten") == []
    assert_close(found, results_and_gradient(module, x))


@pytest.mark.parametrize(("rank", "module"), EVERY_MODULE)
def test_autocast_gives_pytorchs_types(rank, module):
    """PyTorch rounds to bfloat16 at each step."""
    x = torch.randn(2, 3, *[6] * rank).bfloat16()
    rounds_indices = type(module).__name__.startswith("AdaptiveMax") and module.return_indices
    ours = P.replace(copy.deepcopy(module), strict=not rounds_indices)
    with torch.autocast("cpu"):
        assert_close(ours(x), module(x), rtol=2**-6, atol=2**-6)


@pytest.mark.parametrize(
    ("module", "x", "reason"),
    [
        (nn.LPPool2d(1, 2), torch.randn(1, 2, 4, 4), "no positive even number"),
        (nn.LPPool2d(float("inf"), 2), torch.randn(1, 2, 4, 4), "no positive even number"),
        (nn.LPPool2d(2, 2, ceil_mode=True), torch.randn(1, 2, 4, 5), "ceil_mode cuts short"),
        (nn.MaxPool2d(2, 1, 1, 3), torch.randn(1, 2, 2, 2), "no tap inside"),
        (nn.AvgPool2d(2), torch.arange(32).view(1, 2, 4, 4), "torch.int64"),
        (nn.AdaptiveMaxPool2d(1, True), torch.randn(1, 2, 30, 30).bfloat16(), "rounds the indices"),
        (
            PoolAndUnpool(nn.MaxPool2d(3, 2, 1, return_indices=True), nn.MaxUnpool2d(2)),
            torch.randn(1, 2, 8, 8),
            "window",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:replace left")
def test_a_departure_stays_with_pytorch(module, x, reason):
    def model():
        return nn.ModuleDict({"odd": copy.deepcopy(module)})

    assert_close(P.replace(model())["odd"](x), module(x), rtol=0, atol=0)
    with P.intercept():
        found = module(x)
    assert_close(found, module(x), rtol=0, atol=0)
    with pytest.raises(ValueError, match=f'layer "odd.*" cannot run on poolc: .*{reason}'):
        P.replace(model(), strict=True)["odd"](x)
    with pytest.raises(ValueError, match=f"pool2d cannot run on poolc: .*{reason}"), P.intercept(strict=True):
        module(x)


def test_ceil_mode_that_cuts_no_window_short_is_no_departure():
    module, x = nn.LPPool1d(2, 2, 3, ceil_mode=True), torch.randn(1, 2, 6)
    assert_close(P.replace(copy.deepcopy(module), strict=True)(x), module(x))


def test_indices_that_were_changed_stay_with_pytorch():
    with P.intercept():
        y, indices = F.max_pool2d(torch.randn(1, 1, 4, 4), 2, return_indices=True)
        found = F.max_unpool2d(y, indices.copy_(indices.flip(-1)), 2)
    assert_close(found, F.max_unpool2d(y, indices, 2))


def test_an_unknown_layer_stays_and_strict_changes_nothing():
    model = nn.Sequential(nn.MaxPool2d(2), nn.FractionalMaxPool2d(2, 1))
    with pytest.raises(ValueError, match=r'layer "1" .* FractionalMaxPool2d'):
        P.replace(model, strict=True)
    assert type(model[0]) is nn.MaxPool2d
    names = [type(module).__name__ for module in P.replace(P.replace(model))]
    assert names == ["PoolcMaxPool2d", "FractionalMaxPool2d"]


def test_pytorchs_errors_remain():
    for module, shape in (
        (nn.MaxPool2d(5), (1, 1, 4, 4)),
        (nn.MaxPool2d(3, 1, 2), (1, 1, 4, 4)),
        (nn.AvgPool2d(2), (4, 4)),
    ):
        with pytest.raises((RuntimeError, IndexError)):
            P.replace(module)(torch.zeros(shape))


def small_model():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.MaxPool2d(3, 2, 1), nn.LPPool2d(2, 2), nn.AdaptiveAvgPool2d((2, 2)), nn.Flatten(), nn.Linear(12, 2)
    )


@pytest.mark.filterwarnings("ignore")
def test_a_replaced_model_works_with_pytorchs_tools():
    original, replaced, x = small_model(), P.replace(small_model()), torch.randn(2, 3, 12, 12)
    assert replaced.state_dict().keys() == original.state_dict().keys()
    for strict in True, False:
        exported = torch.export.export(P.replace(small_model(), strict=True), (x,), strict=strict)
        assert "poolc" not in exported.graph_module.code
    for model in (
        pickle.loads(pickle.dumps(replaced)),
        exported.module(),
        torch.jit._script.script(replaced),
        torch.func.vmap(lambda sample: replaced(sample[None])[0]),
    ):
        assert_close(model(x), original(x))
    assert type(replaced[0]).__name__ == "PoolcMaxPool2d"
    with torch.inference_mode():
        pair = P.replace(modules_of(2)[-1], strict=True)
        assert_close(pair(x), modules_of(2)[-1](x))


def test_hooks_and_settings_stay_live():
    module, calls = nn.MaxPool2d(2), []
    module.register_forward_hook(lambda *_: calls.append(True))
    assert P.replace(module)(torch.zeros(1, 1, 4, 4)).shape == (1, 1, 2, 2)
    module.stride = 1
    assert module(torch.zeros(1, 1, 4, 4)).shape == (1, 1, 3, 3)
    assert len(calls) == 2


def test_intercept_ends_with_its_block():
    x = torch.randn(1, 2, 6, 6)
    with Operators() as seen:
        with P.intercept():
            F.avg_pool2d(x, x.size()[2:])
            torch.max_pool2d(input=x, kernel_size=2)
        F.avg_pool2d(x, 2)
    assert (seen.pooling_of("poolc"), seen.pooling_of("aten")) == (["poolc::pool"] * 2, ["aten::avg_pool2d"])


def test_intercept_leaves_a_call_with_out_to_pytorch():
    x, out = torch.randn(1, 2, 4, 4), torch.zeros(1, 2, 2, 2)
    with P.intercept():
        F.avg_pool2d(x, 2, out=out)
    assert_close(out, F.avg_pool2d(x, 2))


def test_inductor_runs_a_replaced_model():
    x = channels_last(torch.randn(2, 3, 12, 12))
    compiled = torch.compile(P.replace(small_model(), strict=True), fullgraph=True)
    assert_close(outputs_and_gradients(compiled, x), outputs_and_gradients(small_model(), x))
    with torch.profiler.profile() as profile:
        compiled(x.requires_grad_())
    assert "poolc::pool_with_indices" in {event.name for event in profile.events()}


def test_intercept_under_compile():
    def model(x):
        with P.intercept():
            return F.max_pool2d(x, 2)

    graphs, x = [], torch.randn(1, 2, 4, 4)
    compiled = torch.compile(model, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    assert_close(compiled(x), F.max_pool2d(x, 2))
    assert "poolc" in graphs[0].code


THREADS_AND_FORKS = """
import os, torch, poolc.torch as P

def threads():
    return len(os.listdir("/proc/self/task"))

torch.set_num_threads(1)
x = torch.randn(8, 16, 128, 128)
expected, before = P.max_pool2d(x, 2), threads()
P.max_pool2d(x, 2)
assert threads() == before
torch.set_num_threads(2)
before = threads()
P.max_pool2d(x, 2)
assert threads() == before + 1

def pool(sizes):
    torch.set_num_threads(2)
    P.avg_pool2d(x, sizes[0])
    return P.max_pool2d(x, 2).numpy().tobytes()

workers = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 300}
loader = torch.utils.data.DataLoader([2, 3, 4, 5], collate_fn=pool, **workers)
assert list(loader) == [expected.numpy().tobytes()] * 4
"""


def test_threads_follow_pytorch_and_forked_workers_do_not_hang():
    run(sys.executable, "-c", THREADS_AND_FORKS)
