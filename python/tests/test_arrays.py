import array
import json
import os
import pickle
import sys
import threading
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SOURCE, WRITES_THROUGH_DLPACK, run

import poolc

X = np.array([[[[1, 5, 2, 0], [3, 4, 8, 7], [9, 6, -1, -2], [0, 2, -3, -4]]]], np.float32)
MAX = np.array([[[[5, 8], [9, -1]]]], np.float32)
WINNERS = np.array([[[[1, 6], [8, 10]]]])


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


def test_forward():
    assert_array_equal(poolc.max_pool(X, kernel=2), MAX, strict=True)
    assert_array_equal(poolc.avg_pool(X, kernel=2), [[[[3.25, 4.25], [4.25, -2.5]]]])
    assert_allclose(poolc.lp_pool(X, kernel=2, p=1), [[[[13, 17], [17, 10]]]])
    assert_array_equal(
        poolc.max_pool(X.reshape(1, 4, 4, 1), kernel=2, layout="nhwc"), MAX.reshape(1, 2, 2, 1)
    )
    assert_array_equal(poolc.max_pool(X, kernel=[2, 2], stride=None, clamp=(0, 6)), [[[[5, 6], [6, 0]]]])
    assert_array_equal(
        poolc.avg_pool(X.astype("i1"), kernel=2, quant={"y_scale": 0.25}), [[[[13, 17], [17, -10]]]]
    )


@pytest.mark.parametrize(("index_type", "dtype"), [("i64", "i8"), ("i32", "i4"), ("tap", "u1")])
def test_indices_lead_back(index_type, dtype):
    y, indices = poolc.max_pool(X, kernel=2, indices=True, index_type=index_type)
    assert_array_equal(
        indices, np.array([[[[1, 2], [0, 0]]]] if index_type == "tap" else WINNERS, dtype), strict=True
    )
    spread = np.where(np.isin(np.arange(16).reshape(X.shape), WINNERS), X, 0)
    assert_array_equal(poolc.max_unpool(y, indices, input=X.shape, kernel=2), spread)
    assert_array_equal(poolc.max_pool_backward(y, indices=indices, input=X.shape, kernel=2), spread)
    assert_array_equal(poolc.max_pool_backward(y, X, kernel=2), spread)


def test_gradients_of_sums():
    assert_array_equal(
        poolc.avg_pool_backward(MAX, input=X.shape, kernel=2), np.kron(MAX, np.ones((2, 2))) / 4
    )
    assert_allclose(poolc.lp_pool_backward(poolc.lp_pool(X, kernel=2), X, kernel=2), X, rtol=1e-5)


@pytest.mark.parametrize(
    "dtype", [np.float64, np.float16, ml_dtypes.bfloat16, np.int8, np.int16, np.int32, np.int64]
)
def test_dtypes(dtype):
    y = poolc.max_pool(X.astype(dtype), kernel=2)
    assert y.dtype == dtype
    assert_array_equal(y.astype(np.float32), MAX)


def test_wide_integers_are_exact():
    x = np.array([[[2**63 - 1, 2**63 - 2, -(2**63), 1 - 2**63]]])
    assert poolc.min_pool(x, kernel=2).tolist() == [[[2**63 - 2, -(2**63)]]]
    assert poolc.max_pool(x, kernel=2, clamp=(None, 2**63 - 3)).tolist() == [[[2**63 - 3, 1 - 2**63]]]
    assert poolc.avg_pool(np.uint16([[[65535, 65533]]]), kernel=2).tolist() == [[[65534]]]


def test_bool():
    x = X > 0
    assert_array_equal(poolc.min_pool(x, kernel=2, out=np.ones(MAX.shape, bool)), [[[[1, 0], [0, 0]]]])
    y, taps = poolc.max_pool(x, kernel=2, indices=True, index_type="tap")
    assert_array_equal(y, MAX > 0, strict=True)
    assert taps.dtype == np.uint8
    assert poolc.max_unpool(y, taps, input=x.shape, kernel=2).dtype == bool
    for call in (
        lambda: poolc.avg_pool(x, kernel=2),
        lambda: poolc.max_pool(x, kernel=2, clamp=(2, 3)),
        lambda: poolc.max_pool(np.full(x.shape, 7, np.uint8), kernel=2, out=y),
    ):
        with pytest.raises(ValueError, match="bool"):
            call()


@pytest.mark.parametrize("p", ["inf", np.inf])
def test_the_largest_magnitude(p):
    assert_array_equal(poolc.lp_pool(X, kernel=2, p=p), [[[[5, 8], [9, 4]]]])


def test_bf16_as_bits():
    bits = X.astype(ml_dtypes.bfloat16).view(np.uint16)
    assert_array_equal(
        poolc.max_pool(bits, kernel=2, dtype="bf16").view(ml_dtypes.bfloat16).astype("f4"), MAX
    )


def test_any_strides_byte_order_and_alignment():
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in np.asfortranarray(X), X.astype(">f4"), unaligned, X[..., ::-1].copy()[..., ::-1]:
        assert_array_equal(poolc.max_pool(x, kernel=2), MAX, strict=True)


def test_any_batch_shares_a_kernel():
    poolc.max_pool(X, kernel=3, stride=1)
    before = poolc.counters()
    assert poolc.max_pool(np.repeat(X, 5, axis=0), kernel=(3, 3), stride=1).shape == (5, 1, 2, 2)
    assert poolc.max_pool(X[:0], kernel=[3, 3], stride=1).shape == (0, 1, 2, 2)
    assert poolc.counters() == before


@pytest.mark.parametrize(
    "wrap", [np.asarray, memoryview, pytest.param(OnlyDLPack, marks=WRITES_THROUGH_DLPACK)]
)
def test_nothing_is_copied(wrap):
    x, y = (
        np.random.default_rng(0).random((1, 4, 256, 256), np.float32),
        np.zeros((1, 4, 128, 128), np.float32),
    )
    poolc.max_pool(x, kernel=2)
    out = wrap(y)
    tracemalloc.start()
    assert poolc.max_pool(wrap(x), kernel=2, out=out) is out
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < y.nbytes / 8
    assert_array_equal(y, x.reshape(1, 4, 128, 2, 128, 2).max(axis=(3, 5)))


def test_buffer_of_the_standard_library():
    x = memoryview(array.array("f", X.flat)).cast("B").cast("f", X.shape)
    assert_array_equal(poolc.max_pool(x, kernel=2), MAX)


def test_slices_of_one_buffer():
    buffer = np.random.default_rng(0).random((2, 5, 5, 7), np.float32)
    expected = buffer.copy()
    keys = {"layout": "nhwc", "kernel": 3, "stride": 1, "pad": 1}
    expected[..., 3:6] = poolc.max_pool(buffer[..., :3], **keys)
    poolc.max_pool(buffer[..., :3], x_channels=7, y_channels=7, out=buffer[..., 3:6], **keys)
    assert_array_equal(buffer, expected)
    with pytest.raises(ValueError, match="out for y overlaps x"):
        poolc.max_pool(buffer[..., :3], x_channels=7, y_channels=7, out=buffer[..., 2:5], **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kernel": 5}, '"kernel" spans 5 along H'),
        ({"kernel": 2, "pad": 2}, '"pad" .* no tap inside'),
        ({"kernel_size": 2}, 'did you mean "kernel"'),
        ({"kernel": 2, "stride": 0}, '"stride" has the value 0'),
        ({"kernel": 2, "p": 2}, '"p" is only for lp'),
        ({"kernel": 2, "clamp": [float("nan"), 1]}, '"clamp"'),
        ({"kernel": 2, "op": "avg"}, '"op"'),
        ({"kernel": 2, "threads": 0}, "threads is 0"),
        ({"kernel": 2, "dtype": "f64"}, "x has the dtype float32, where the spec needs f64"),
        ({"kernel": 2, "input": [1, 1, 8, 8]}, r"x has the shape \(1, 1, 4, 4\)"),
        ({"kernel": 2, "x_channels": 2, "layout": "nhwc"}, '"x_channels" is 2, below'),
        ({"kernel": 1, "x_channels": 5, "layout": "nhwc"}, '"x_channels" needs x to be a slice'),
        ({"kernel": 2, "y_channels": 3}, '"y_channels" needs out'),
        ({"kernel": 2, "out": np.zeros((2, 1, 2, 2), "f4")}, "y has the shape"),
        ({"kernel": 2, "out": np.zeros((1, 1, 2, 2), "f2")}, "y has the dtype"),
        ({"kernel": 2, "out": np.zeros((1, 1, 2, 2), ">f4")}, "native byte order"),
        ({"kernel": 2, "out": np.zeros((1, 1, 2, 4), "f4")[..., ::2]}, "C-contiguous"),
        ({"kernel": 2, "out": np.frombuffer(bytes(16), "f4").reshape(1, 1, 2, 2)}, "read-only"),
        ({"kernel": 1, "out": X}, "overlaps x"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(ValueError, match=message):
        poolc.max_pool(X, **keys)


def test_wrong_kinds_of_argument():
    with pytest.raises(TypeError, match="a list is no array"):
        poolc.max_pool(X.tolist(), kernel=2)
    with pytest.raises(TypeError, match=r"a tuple \(y, indices\)"):
        poolc.max_pool(X, kernel=2, indices=True, out=MAX.copy())
    with pytest.raises(ValueError, match='"dtype" has the value "uint64"'):
        poolc.max_pool(np.ones(X.shape, np.uint64), kernel=2)
    with pytest.raises(ValueError, match='"input" is missing'):
        poolc.avg_pool_backward(MAX, kernel=2)


def test_earlier_calls_do_not_change_what_keywords_mean():
    poolc.max_pool(X, kernel=2, ceil_mode=True)
    with pytest.raises(ValueError, match='"ceil_mode"'):
        poolc.max_pool(X, kernel=2, ceil_mode=1)
    # These two have the same bytes.
    assert poolc.max_pool(X, kernel=2, pad=np.int64(1)).shape == (1, 1, 3, 3)
    assert poolc.max_pool(X, kernel=2, pad=np.array([1, 0], np.int32)).shape == (1, 1, 3, 2)


def test_kernel_of_a_spec():
    kernel = poolc.Kernel({"name": "stem", "op": "max", "input": [8, 1, 4, 4], "kernel": 2, "indices": True})
    assert kernel.key == "max f32 nchw channels=1 size=4,4 kernel=2,2 indices=i64"
    assert kernel.outputs == (("y", "f32", (1, 2, 2)), ("indices", "i64", (1, 2, 2)))
    out = np.zeros_like(MAX), np.zeros_like(WINNERS)
    assert pickle.loads(pickle.dumps(kernel))(X, out=out) is out
    assert_array_equal(out, [MAX, WINNERS])
    with pytest.raises(TypeError, match="takes 1 array, not 2"):
        kernel(X, X)


def test_kernel_of_an_open_spec():
    spec = {"op": "max", "input": [None, 1, None, None], "kernel": 2}
    kernel, back = poolc.Kernel(spec), poolc.Kernel(spec | {"pass": "unpool"})
    assert kernel.outputs == (("y", "f32", (1, None, None)),)
    assert_array_equal(pickle.loads(pickle.dumps(kernel))(X), MAX)
    assert_array_equal(poolc.max_pool(X[..., :3], input=spec["input"], kernel=2), MAX[..., :1])
    assert back(MAX, WINNERS, input=X.shape).sum() == MAX.sum()
    for call, message in (
        (lambda: kernel(X[..., :1]), '"kernel" spans 2'),
        (lambda: kernel(X.reshape(1, 2, 2, 4)), '"input" has 2 along axis 1'),
        (lambda: kernel(X[0]), "where the spec has 4 axes"),
        (lambda: back(MAX, WINNERS), '"input" is missing'),
        (lambda: back(MAX, WINNERS, input=(1, 1, 6, 4)), "y has the shape"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_calls_leak_no_references():
    x, out = X.copy(), MAX.copy()
    before = sys.getrefcount(x), sys.getrefcount(out), sys.getrefcount(x.dtype)
    for _ in range(100):
        poolc.max_pool(x, kernel=2, out=out)
        poolc.max_pool(x.T.copy().T, kernel=2, indices=True)
        with pytest.raises(ValueError, match="shape"):
            poolc.max_pool(x, kernel=1, out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before[:2]
    assert abs(sys.getrefcount(x.dtype) - before[2]) < 100


def another_thread_runs_during(work):
    """With so long a switch interval, only a thread that gives up the GIL lets another run."""
    interval, start, ran = sys.getswitchinterval(), threading.Event(), []
    thread = threading.Thread(target=lambda: (start.wait(), ran.append(True)))
    sys.setswitchinterval(1000)
    try:
        thread.start()
        start.set()
        for attempt in range(1, 1000):
            work(attempt)
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_compiling_and_running_release_the_gil():
    x = np.ones((4, 16, 256, 256), np.float32)
    y = poolc.max_pool(x, kernel=2)
    assert not another_thread_runs_during(lambda attempt: attempt**2)
    assert another_thread_runs_during(lambda _: poolc.max_pool(x, kernel=2, out=y))
    assert another_thread_runs_during(
        lambda n: poolc.Kernel({"op": "avg", "input": [1, 77, 7 * n], "kernel": 7})
    )


def test_threads_give_the_same_bits():
    x = np.random.default_rng(0).random((4, 16, 128, 128), np.float32)
    assert_array_equal(poolc.avg_pool(x, kernel=3, threads=2), poolc.avg_pool(x, kernel=3))


def test_the_program_shares_the_cache(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"op": "max", "input": [1, 3, 9], "kernel": 3}))
    environment = os.environ | {"POOLC_CACHE_DIR": str(tmp_path / "cache")}
    run(sys.executable, "-m", "poolc", "cache", "warm", tmp_path / "spec.json", env=environment)
    script = (
        "import numpy, poolc; poolc.max_pool(numpy.ones((2, 3, 9), 'f'), kernel=3); print(poolc.counters())"
    )
    counts = run(sys.executable, "-c", script, env=environment | {"POOLC_GENERATOR": "none"}).stdout
    assert "'cache_hits': 1" in counts


def test_the_manuals_examples_run(tmp_path):
    blocks = [
        block.split("```")[0] for block in (SOURCE / "docs/python.md").read_text().split("```python\n")[1:]
    ]
    assert blocks
    run(sys.executable, "-c", "\n".join(blocks), cwd=tmp_path)
