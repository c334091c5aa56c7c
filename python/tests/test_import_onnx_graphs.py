"""Pools that ONNX spells in other ways, and shapes that its own inference does not find."""

import io
import random

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal
from test_importers import kernels_of, run_model
from torch import nn

import poolc
from poolc.importers import from_onnx

SCALES = "float s = {0.64}, float t = {0.7}, int8 z = {3}, int8 w = {-9}"


def parse(x, nodes, constants=SCALES):
    versions = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1, "other": 1]>'
    return onnx.parser.parse_model(f"{versions} model ({x} x) => (y) <{constants}> {{ {nodes} }}")


def random_bytes(shape):
    return np.random.default_rng(0).integers(-128, 128, shape, np.int8)


@pytest.mark.parametrize("operator", ["ReduceMean", "ReduceMax", "ReduceMin"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [([2, 3, 4, 5], [-1, -2]), ([2, 3, 4, 5], [1, 2]), ([1, 3, 4, 5, 2], [1, 2, 3]), ([2, 7, 3], [1])],
)
def test_reductions_agree_with_onnx_runtime(operator, shape, axes):
    constants = f"int64[{len(axes)}] axes = {{{str(axes)[1:-1]}}}"
    model = parse(f"float{shape}", f"y = {operator}<keepdims=0>(x, axes)", constants)
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    (kernel,) = kernels_of(model)
    assert_allclose(kernel(x).reshape(shape[0], -1), run_model(model, x)[0], atol=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_onnx_runtimes_own_pools_agree_with_it(seed):
    """The mean of what the first gives shows that its shape was found. Few means come near a half."""
    rng = random.Random(seed)
    shape, last = [2, *(rng.randint(4, 9) for _ in range(3))], seed % 2
    window = (
        f"kernel_shape=[3,2], strides=[2,{rng.randint(1, 2)}], pads={[rng.randint(0, 1) for _ in range(4)]}, "
        f"ceil_mode={seed // 2 % 2}"
    )
    first = (
        f"QLinearAveragePool<{window}, count_include_pad={seed // 4 % 2}, channels_last={last}>(x,s,z,t,w)"
    )
    if last and seed >= 16:
        first = f"NhwcMaxPool<{window}>(x)"
    second = f"QLinearGlobalAveragePool<channels_last={last}>(a,s,w,t,z)"
    model = parse(f"int8{shape}", f"a = com.microsoft.{first} y = com.microsoft.{second}")
    model.graph.output.add(name="a")
    x = random_bytes(shape)
    (pool, mean), (y, a) = kernels_of(model), run_model(model, x)
    assert_array_equal(pool(x), a, strict=True)
    assert_array_equal(mean(a), y, strict=True)


@pytest.mark.parametrize(("x", "pooled"), [("1,2,4,4", [1, 2, 8, 4]), ("n,2,h,4", [None, 2, None, 4])])
def test_a_pool_after_onnx_runtimes_own_operators(x, pooled):
    nodes = """a = com.microsoft.QLinearAdd(x,s,z, x,s,z, t,w)
        b = com.microsoft.QLinearConcat<axis=2>(t,w, a,t,w, x,s,z)
        c = com.microsoft.QLinearSigmoid(b,t,w,s,z)
        d = com.microsoft.DequantizeLinear(c,s,z)
        y = GlobalMaxPool(d)"""
    (spec,) = from_onnx(parse(f"int8[{x}]", nodes)).specs
    assert (spec["input"], spec["dtype"]) == (pooled, "f32")


def test_a_pool_after_an_unpool_to_a_computed_shape():
    window = "kernel_shape=[2,2], strides=[2,2]"
    nodes = f"p, i = MaxPool<{window}>(x) n = Shape(x) u = MaxUnpool<{window}>(p, i, n) y = GlobalMaxPool(u)"
    assert [spec["input"] for spec in from_onnx(parse("float[1,2,5,7]", nodes)).specs] == [[1, 2, 5, 7]] * 3


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("a = other.Mystery(x) b = Relu(a) y = GlobalMaxPool(b)", '"a", the result of other.Mystery'),
        ("a = other.Mystery(x) y = ReduceMean(a, axes)", '"a", the result of other.Mystery'),
        ("a = NonZero(x) y = ReduceMean(x, a)", "its axes are unknown"),
    ],
)
def test_the_reason_is_the_true_one(nodes, reason):
    imported = from_onnx(parse("float[1,2,4,4]", nodes, "int64[2] axes = {2,3}"))
    assert imported.specs == []
    assert [reason in found for _, found in imported.skipped] == [True]


class ComputesShapes(nn.Module):
    def forward(self, x):
        for _ in range(2):
            n, c, h, w = x.shape
            x = x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, -1, h, w).chunk(2, 1)[0]
            x = F.max_pool2d(F.pad(x, (0, w % 4, 0, 1)), 2, 2, 1, ceil_mode=True)
        return x.mean((2, 3))


@pytest.mark.filterwarnings("ignore")
def test_shapes_that_the_graph_computes():
    file, x = io.BytesIO(), torch.zeros(2, 8, 10, 13)
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n", 2: "h", 3: "w"}}}
    torch.onnx.export(
        ComputesShapes(), (torch.zeros(1, 8, 8, 8),), file, dynamo=False, opset_version=17, **names
    )
    imported = from_onnx(onnx.load_from_string(file.getvalue()), shapes={"x": x.shape})
    expected = poolc.importers.from_torch(ComputesShapes(), x)
    assert imported.skipped == []
    assert [spec["input"] for spec in imported.specs] == [spec["input"] for spec in expected.specs]

    left_open = from_onnx(onnx.load_from_string(file.getvalue()))
    assert (left_open.skipped, len(left_open.names)) == ([], 3)
    for (_, name), fixed in zip(left_open.names, expected.specs, strict=True):
        (spec,), given = (
            (spec for spec in left_open.specs if spec["name"] == name),
            torch.rand(fixed["input"]),
        )
        assert_allclose(poolc.Kernel(spec)(given), poolc.Kernel(fixed)(given), rtol=1e-6)


def test_small_tensors_in_a_file_of_external_data(tmp_path):
    model = parse("float[1,2,4,4]", "y = ReduceMax(x, axes)")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.int64([2, 3]), "axes"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert [spec["op"] for spec in from_onnx(tmp_path / "model.onnx").specs] == ["max"]
    (tmp_path / "data").unlink()
    assert "external data that could not be read" in from_onnx(tmp_path / "model.onnx").skipped[0][1]
