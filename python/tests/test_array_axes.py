"""`axes`, judged by NumPy's sliding windows."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import poolc


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def windows(x, axes, kernel):
    """At a stride of 1. The last axis holds each window's taps."""
    view = sliding_window_view(x, kernel, axes)
    return view.reshape(*view.shape[: x.ndim], np.prod(kernel))


CASES = [
    ((9,), (0,), (3,)),
    ((6, 7), (1, 0), (2, 4)),
    ((6, 7, 3), (0, 1), (2, 3)),
    ((2, 3, 2, 6, 5), (-1, -2), (2, 3)),
    ((2, 3, 6, 2, 1, 2), (2,), (4,)),
    ((5, 3, 6, 2), (2, 0), (2, 3)),
    ((4, 2, 5, 4, 3), (0, -1, 2), (2, 3, 1)),
    ((0, 6, 2), (1,), (2,)),
    ((2, 6, 0), (1,), (2,)),
    ((2, 0, 6), (2,), (2,)),
]
MANY_AXES = [((3, 4, 2, 3, 5, 4), (5, 0, 1, 3, 4), (3, 2, 2, 1, 4))]


@pytest.mark.parametrize(("shape", "axes", "kernel"), CASES + MANY_AXES)
def test_forward(shape, axes, kernel):
    x, keys = noise(*shape), {"axes": axes, "kernel": kernel, "stride": 1}
    taps = windows(x, axes, kernel)
    for given in x, np.asfortranarray(x), np.flip(np.flip(x).copy()):
        assert_array_equal(poolc.min_pool(given, **keys), taps.min(-1), strict=True)
        for out in np.zeros(taps.shape[:-1]), np.zeros(taps.shape[:-1], order="F"):
            assert poolc.avg_pool(given, out=out, divisor=2, clamp=(-1, 1), **keys) is out
            assert_allclose(out, (taps.sum(-1) / 2).clip(-1, 1), atol=1e-12)


@pytest.mark.parametrize(("shape", "axes", "kernel"), CASES[1:8])
def test_indices_and_the_passes_that_go_back(shape, axes, kernel):
    x, keys = noise(*shape), {"axes": axes, "kernel": kernel}
    y, indices = poolc.min_pool(x, indices=True, **keys)
    ordered = sorted(axis % x.ndim for axis in axes)
    where = list(np.indices(y.shape))
    for axis, at in zip(ordered, np.unravel_index(indices, [shape[axis] for axis in ordered]), strict=True):
        where[axis] = at
    assert_array_equal(x[*where], poolc.min_pool(x, **keys))

    spread = np.zeros(shape)
    spread[*where] = y
    assert_array_equal(poolc.min_unpool(y, indices, input=shape, **keys), spread)
    assert_array_equal(poolc.min_pool_backward(y, x, **keys), spread)
    assert_array_equal(poolc.min_pool_backward(y, indices=indices, input=shape, **keys), spread)
    assert_allclose(
        (poolc.avg_pool_backward(y, input=shape, **keys) * x).sum(), (y * poolc.avg_pool(x, **keys)).sum()
    )
    out = np.zeros_like(y), np.zeros_like(indices)
    assert poolc.min_pool(x, indices=True, out=out, **keys) is out
    assert_array_equal(out, (y, indices))


def test_a_global_window_has_any_number_of_axes():
    x, keys = noise(2, 3, 2, 4, 3, 2), {"axes": range(1, 5), "kernel": "global"}
    y, indices = poolc.max_pool(x, indices=True, **keys)
    assert_array_equal(y, x.max((1, 2, 3, 4), keepdims=True), strict=True)
    assert_array_equal(indices.reshape(2, 2), x.reshape(2, -1, 2).argmax(1))
    assert_array_equal(poolc.max_unpool(y, indices, input=x.shape, **keys), np.where(x == y, x, 0))


def test_keys_follow_the_order_of_the_axes():
    x = noise(7, 8)
    forth = poolc.max_pool(
        x, axes=(0, 1), kernel=(2, 3), stride=(1, 2), pad=[(1, 0), (0, 2)], dilation=(2, 1)
    )
    back = poolc.max_pool(
        x,
        axes=np.array([1, 0]),
        kernel=np.array([3, 2]),
        stride=[2, 1],
        pad=[(0, 2), (1, 0)],
        dilation=(1, 2),
    )
    assert_array_equal(forth, back, strict=True)
    assert poolc.avg_pool(x, axes=(1, 0), adaptive=(3, 2)).shape == (2, 3)


@pytest.mark.parametrize("order", "CF")
def test_neighbours_are_not_copied(order):
    x, out = np.zeros((3, 2, 128, 128, 2), order=order), np.ones((3, 2, 64, 64, 2), order=order)
    poolc.max_pool(x, kernel=2, axes=(3, 2), out=out)
    tracemalloc.start()
    poolc.max_pool(x, kernel=2, axes=(3, 2), out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < out.nbytes / 8
    assert not out.any()


X = noise(4, 6, 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"axes": 3}, "one or more of the 3 axes"),
        ({"axes": ()}, "one or more"),
        ({"axes": (0, -3)}, "twice"),
        ({"axes": 0, "layout": "nwc"}, '"layout" cannot go with "axes"'),
        ({"axes": (1, 0), "stride": (1, 1, 1)}, '"stride" has 3 entries'),
        ({"axes": 0, "out": np.zeros((2, 2, 6))}, 'outside "axes"'),
        ({"axes": (0, 1), "out": np.zeros((3, 2, 2))}, "y has the shape"),
        ({"axes": (0, 2), "out": np.zeros((2, 6, 1), "f4")}, "out is float32"),
        ({"axes": 0, "out": X[:2]}, "overlaps"),
        ({"axes": 0, "input": (4, 2, 6)}, 'outside "axes"'),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(ValueError, match=message):
        poolc.max_pool(X, kernel=2, **keys)


def test_what_cannot_be_done_an_axis_at_a_time_is_refused():
    x, keys = np.zeros((2, 2, 2, 2)), {"axes": (0, 1, 2, 3), "kernel": 2}
    for call in (
        lambda: poolc.max_pool(x, indices=True, **keys),
        lambda: poolc.avg_pool(x, nan="skip", **keys),
        lambda: poolc.avg_pool(x.astype("u1"), **keys),
        lambda: poolc.lp_pool_backward(x[:1, :1, :1, :1], x, **keys),
    ):
        with pytest.raises(ValueError, match='"axes" has 4 axes'):
            call()


def test_a_plain_picture_is_told_of_axes():
    with pytest.raises(ValueError, match=r"axes=\(0, 1\)"):
        poolc.max_pool(np.zeros((4, 4)), kernel=2)
    assert poolc.max_pool(np.zeros((4, 6, 3)), kernel=2, axes=None).shape == (4, 6, 1)
