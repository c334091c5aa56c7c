import inspect
import random
from contextlib import nullcontext
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from support import Operators, as_tuple, channels_last, results_and_gradient
from torch.autograd import gradcheck, gradgradcheck
from torch.autograd.functional import hessian, jacobian
from torch.testing import assert_close

import poolc
import poolc.torch as P
from poolc.torch._context import needs_dispatcher
from poolc.torch._layer import Layer

FAMILIES = ["max_pool", "avg_pool", "lp_pool", "adaptive_max_pool", "adaptive_avg_pool"]
ARRANGEMENTS = [
    torch.Tensor.contiguous,
    channels_last,
    channels_last,
    lambda x: x[0],
    lambda x: x.transpose(0, -1).contiguous().transpose(0, -1),
    lambda x: channels_last(x.repeat_interleave(2, 1))[:, ::2],
]


def random_keywords(family, size, rng):
    """Within what PyTorch takes, and where docs/arithmetic.md says that the two agree."""
    if family.startswith("adaptive"):
        keywords = {"output_size": [rng.choice([1, rng.randint(1, n + 2)]) for n in size]}
    else:
        kernel = [rng.randint(1, min(n, 4)) for n in size]
        keywords = {"kernel_size": kernel, "stride": rng.choice([None, [rng.randint(1, 3) for _ in size]])}
    if family in ("max_pool", "avg_pool"):
        keywords |= {"padding": [rng.randint(0, k // 2) for k in kernel], "ceil_mode": rng.random() < 0.5}
    if family == "max_pool":
        keywords["dilation"] = [
            rng.choice([1, 2]) if 2 * k <= n else 1 for n, k in zip(size, kernel, strict=True)
        ]
    if family.endswith("max_pool"):
        keywords["return_indices"] = rng.random() < 0.5
    if family == "avg_pool":
        keywords["count_include_pad"] = rng.random() < 0.5
    if family == "avg_pool" and len(size) > 1:
        keywords["divisor_override"] = rng.choice([None, None, 3])
    if family == "lp_pool":
        keywords |= {
            "norm_type": rng.choice([1, 1.5, 2, 3, 4]),
            "kernel_size": kernel if kernel[1:] else kernel[0],
        }
    return keywords


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_random_layers_agree_with_pytorch(family, rank, seed):
    rng = random.Random(f"{family}{rank}{seed}")
    torch.manual_seed(seed)
    size = [rng.randint(1, 40 // rank) for _ in range(rank)]
    keywords = random_keywords(family, size, rng)
    x = torch.randn(
        rng.randint(1, 3), rng.choice([1, 3, 8, 17]), *size, dtype=rng.choice([torch.float32, torch.float64])
    )
    if "max" in family:
        x = (2 * x).round().masked_fill(torch.rand(x.shape) < 0.02, torch.nan)  # ties and NaN
    if family == "lp_pool" and keywords["norm_type"] % 2:
        x = x.abs()
    x = ARRANGEMENTS[seed % len(ARRANGEMENTS)](x)

    ours, theirs = (partial(getattr(module, f"{family}{rank}d"), **keywords) for module in (P, F))
    for _ in range(2):  # the second calls take shortcuts
        assert_close(results_and_gradient(ours, x), results_and_gradient(theirs, x), equal_nan=True)
        assert_close(ours(x), theirs(x), equal_nan=True)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_random_unpools_agree_with_pytorch(rank, seed):
    rng = random.Random(seed)
    size = [rng.randint(4, 11) for _ in range(rank)]
    kernel, stride = [rng.randint(2, 3) for _ in size], [rng.randint(2, 3) for _ in size]
    window = kernel, stride, [rng.randint(0, 1) for _ in size]
    x = ARRANGEMENTS[seed](torch.randn(2, 3, *size))
    y, indices = getattr(F, f"max_pool{rank}d")(x, *window, return_indices=True)
    if seed % 2:  # PyTorch's default size, which the indices must then fit
        size = getattr(F, f"max_unpool{rank}d")(y, torch.zeros_like(indices), *window).shape[-rank:]
        y, indices = getattr(F, f"max_pool{rank}d")(x[(..., *map(slice, size))], *window, return_indices=True)
        size = None
    ours, theirs = (getattr(module, f"max_unpool{rank}d") for module in (P, F))
    assert_close(
        results_and_gradient(lambda y: ours(y, indices, *window, size), y),
        results_and_gradient(lambda y: theirs(y, indices, *window, size), y),
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_round_once(dtype):
    x = torch.randn(2, 5, 9, 9).to(dtype)
    for name, arguments in ("max_pool2d", (3, 2, 1)), ("avg_pool2d", (3, 1)), ("lp_pool2d", (2, 3)):
        assert_close(getattr(P, name)(x, *arguments), getattr(F, name)(x.float(), *arguments).to(dtype))


@pytest.mark.parametrize("name", [name for name in P.__all__ if name[-2].isdigit()])
def test_signatures_are_pytorchs(name):
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    theirs = getattr(F, f"{name}_with_indices", getattr(F, name))
    if inspect.isbuiltin(theirs):
        documented = theirs.__doc__.split("(")[1].split(")")[0].split(", ")
        ours = parameters(getattr(P, name))
        assert [
            n if default is inspect.Parameter.empty else f"{n}={default}" for n, default in ours
        ] == documented
    else:
        assert parameters(getattr(P, name)) == parameters(theirs)


def unpool(x):
    y, indices = P.max_pool2d(x, 2, return_indices=True)
    return P.max_unpool2d(y * y, indices, 2, output_size=x.shape)


LAYERS = {
    "max": lambda x: P.max_pool2d(x, (3, 2), (2, 1), (1, 1), (1, 2), True),
    "max_with_indices": lambda x: P.max_pool2d(x, 3, 2, 1, return_indices=True)[0],
    "max_1d": lambda x: P.max_pool1d(x[0], 3, 2, 1),
    "max_3d": lambda x: P.max_pool3d(x, (2, 2, 3), 1, (1, 0, 1)),
    "avg": lambda x: P.avg_pool2d(x, 3, 2, 1, True, False),
    "lp_2": lambda x: P.lp_pool2d(x, 2, 2, 1),
    "lp_3": lambda x: P.lp_pool2d(x, 3, 3, 2, True),
    "adaptive_max": lambda x: P.adaptive_max_pool2d(x, (3, None)),
    "adaptive_avg": lambda x: P.adaptive_avg_pool2d(x, (2, 4)),
    "unpool": unpool,
}


@pytest.mark.parametrize("arrange", ARRANGEMENTS[:2])
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("watcher", [nullcontext, Operators], ids=["direct", "through the dispatcher"])
def test_first_and_second_derivatives(name, arrange, watcher):
    torch.manual_seed(0)
    x = arrange(torch.randn(1, 2, 5, 6, dtype=torch.float64)).requires_grad_()
    with watcher():
        assert gradcheck(LAYERS[name], x, fast_mode=watcher is Operators)
        assert gradgradcheck(LAYERS[name], x, fast_mode=watcher is Operators)
    y = LAYERS[name](x).sum()
    assert_close(torch.autograd.grad(y, x, create_graph=True), torch.autograd.grad(y, x))


@pytest.mark.parametrize("arrange", ARRANGEMENTS[:2])
def test_opcheck(arrange):
    x = arrange(torch.randn(2, 3, 6, 7))
    window = (3, 3), (2, 2), (1, 1), (1, 1)
    max_, avg, lp = Layer("max", *window), Layer("avg", *window), Layer("lp", *window, p=3.0)
    ops, size = torch.ops.poolc, x.shape[2:]
    y, indices = ops.pool_with_indices(x, False, *max_)
    _, taps = ops.pool_with_indices(x, True, *max_)
    torch.library.opcheck(ops.lp_pool_backward.default, (y, x, *lp))
    x, y = x.requires_grad_(), y.requires_grad_()
    for op, *arguments in [
        (ops.pool, x, *max_),
        (ops.pool, x, *avg),
        (ops.pool, x, *lp),
        (ops.pool, x, *Layer("avg", adaptive=(4, 2))),
        (ops.pool_with_indices, x, True, *max_),
        (ops.pool_with_indices, x, False, *max_),
        (ops.pool_backward, y, None, size, False, *avg),
        (ops.pool_backward, y, taps, size, True, *max_),
        (ops.unpool, y, indices, size, *max_),
    ]:
        assert set(torch.library.opcheck(op.default, tuple(arguments)).values()) == {"SUCCESS"}


def all_layers(x):
    return torch.stack([layer(x).square().sum() for layer in LAYERS.values()]).sum()


def test_compile_with_changing_sizes():
    compiled = torch.compile(all_layers, fullgraph=True, dynamic=True, backend="aot_eager")
    x = torch.randn(2, 3, 8, 10)
    assert_close(results_and_gradient(compiled, x), results_and_gradient(all_layers, x))
    x = torch.randn(4, 3, 12, 14)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(results_and_gradient(compiled, x), results_and_gradient(all_layers, x))


def test_deterministic_algorithms():
    x = torch.randn(2, 3, 8, 10)
    expected = results_and_gradient(all_layers, x)
    torch.use_deterministic_algorithms(True)
    try:
        assert_close(results_and_gradient(all_layers, x), expected)
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(("kernel", "dtype"), [(3, torch.uint8), (16, torch.uint8), (17, torch.int64)])
def test_autograd_keeps_only_taps(kernel, dtype):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        y = P.max_pool2d(torch.randn(1, 2, 20, 20, requires_grad=True), kernel)
    assert [(t.dtype, t.shape) for t in saved] == [(dtype, y.shape)]


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
def test_channels_last_stays_without_a_copy(name, rank):
    x = channels_last(torch.randn(2, 3, *[4] * rank)).requires_grad_()
    dy = channels_last(torch.randn(2, 3, *[2] * rank))
    with torch.profiler.profile() as profile:
        y = getattr(P, f"{name}{rank}d")(x, 2)
        (dx,) = torch.autograd.grad(y, x, dy)
    operators = {event.name for event in profile.events()}
    assert "poolc::pool_backward" in operators
    assert "aten::copy_" not in operators
    assert (y.stride(), dx.stride()) == (dy.stride(), x.stride())


@pytest.mark.parametrize("name", [name for name in LAYERS if name[-1] != "d"])
def test_empty_batch(name):
    y, dx = results_and_gradient(LAYERS[name], torch.randn(0, 2, 6, 6))
    assert (y.shape, dx.shape) == ((0, *LAYERS[name](torch.randn(1, 2, 6, 6)).shape[1:]), (0, 2, 6, 6))


def test_a_repeated_call_still_sees_its_surroundings():
    x = torch.randn(1, 2, 4, 4, 4, dtype=torch.bfloat16)
    y = P.avg_pool3d(x, 2)
    assert P.avg_pool3d(x.clone().requires_grad_(), 2).requires_grad
    assert_close(P.avg_pool3d(x._neg_view(), 2), -y)
    assert P.avg_pool3d(x.to("meta"), 2).is_meta
    with torch.autocast("cpu"):
        assert P.avg_pool3d(x, 2).dtype == torch.float32
    with Operators() as seen:
        P.avg_pool3d(x, 2)
    assert seen.names == ["poolc::pool"]
    with torch.device("meta"):
        assert_close(P.avg_pool3d(x, 2), y)


def test_batched_gradients():
    x = torch.randn(1, 2, 4, 4)
    ours, theirs = (partial(module.max_pool2d, kernel_size=2) for module in (P, F))
    assert_close(jacobian(ours, x, vectorize=True), jacobian(theirs, x))


@pytest.mark.parametrize("name", ["max", "avg", "lp_2", "adaptive_max", "unpool"])
def test_vectorised_hessians(name):
    def loss(x):
        return LAYERS[name](x).square().sum()

    x = torch.randn(1, 1, 4, 4)
    assert_close(hessian(loss, x, vectorize=True), hessian(loss, x))


def test_fx_records_a_call_whose_window_comes_from_its_input():
    x, traced = torch.randn(1, 2, 3, 5), torch.fx.symbolic_trace(lambda x: P.avg_pool2d(x, x.size()[2:]))
    assert_close(traced(x), x.mean((2, 3), keepdim=True))


def test_a_gradient_of_zeros_without_memory():
    x = torch.randn(1, 2, 4, 4, requires_grad=True)
    assert_close(torch.autograd.grad(P.avg_pool2d(x, 2).sgn().sum(), x)[0], torch.zeros_like(x))


def test_plain_calls_pass_the_dispatcher_by():
    assert not needs_dispatcher(torch.zeros(1, requires_grad=True))
    with torch.inference_mode():
        assert not needs_dispatcher(torch.zeros(1))


def test_another_batch_or_spelling_compiles_nothing():
    P.max_pool2d(torch.randn(1, 7, 31, 33), 3)
    before = poolc.counters()["compiles"]
    P.max_pool2d(torch.randn(4, 7, 31, 33), (3, 3), stride=3)
    assert poolc.counters()["compiles"] == before


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64])
def test_max_of_wide_integers(dtype):
    x = torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max, (2, 3, 9, 9), dtype=dtype)
    with P.intercept(strict=True):
        found = F.max_pool2d(x, 3, 2, 1, return_indices=True)
    assert_close(found, F.max_pool2d(x, 3, 2, 1, return_indices=True))


def test_transforms_use_pytorchs_operators():
    x = torch.randn(2, 3, 6, 6)
    for transform in (
        lambda f: torch.func.jvp(f, (x,), (x.cos(),)),
        lambda f: torch.func.grad(lambda x: f(x).sum())(x),
        lambda f: torch.func.vmap(f)(x),
    ):
        assert_close(
            as_tuple(transform(lambda x: P.max_pool2d(x, 2))),
            as_tuple(transform(lambda x: F.max_pool2d(x, 2))),
        )
        with pytest.raises(NotImplementedError, match="no positive even number"):
            transform(lambda x: P.lp_pool2d(x, 3, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: P.max_pool2d(x, 5), '"kernel" spans 5'),
        (lambda x: P.max_pool2d(x, (2, 2, 2)), "has 3 numbers"),
        (lambda x: P.max_pool2d(x[0, 0], 2), '"input" has 2 axes'),
        (lambda x: P.avg_pool2d(x.short(), 2), '"dtype"'),
        (lambda x: P.lp_pool2d(x, torch.inf, 2), '"p"'),
        (lambda x: P.avg_pool2d(x.byte(), 2), '"dtype"'),
        (lambda x: P.avg_pool2d(x, 2, divisor_override=0), '"divisor"'),
        (lambda x: P.max_unpool2d(x, x.int(), 2), "indices is torch.int32"),
        (lambda x: P.max_unpool2d(x, x.long()[..., :2], 2), r"indices is torch.int64 \(1, 2, 4, 2\)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.zeros(1, 2, 4, 4))
