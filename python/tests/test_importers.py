import copy
import json
import random
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import torchvision
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto
from onnx.helper import make_node, make_tensor_value_info
from support import SOURCE, channels_last, run
from torch import nn

import poolc
import poolc.torch
from poolc.importers import from_onnx, from_torch


def make_model(nodes, shape, outputs=("y",), dtype=TensorProto.FLOAT, opset=22, **constants):
    graph = onnx.helper.make_graph(
        nodes,
        "model",
        [make_tensor_value_info("x", dtype, shape)],
        [onnx.helper.make_empty_tensor_value_info(name) for name in outputs],
        [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset)], ir_version=10)


def run_model(model, x):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})


def kernels_of(model):
    imported = from_onnx(model)
    assert imported.skipped == []
    return [poolc.Kernel(spec) for spec in imported.specs]


def random_attributes(operator, size, rng):
    """Where docs/arithmetic.md says that ONNX Runtime agrees."""
    kernel = [rng.randint(1, min(n, 4)) for n in size]
    attributes = {"kernel_shape": kernel, "strides": rng.choice([None, [rng.randint(1, k) for k in kernel]])}
    padding = rng.choice(["pads", "pads", "pads", "SAME_UPPER", "SAME_LOWER", "VALID"])
    if padding == "pads":
        attributes |= {
            "pads": [rng.randint(0, k - 1) for k in kernel * 2],
            "ceil_mode": rng.choice([None, 0, 1]),
        }
        attributes["dilations"] = [
            rng.choice([1, 2]) if 2 * k <= n else 1 for n, k in zip(size, kernel, strict=True)
        ]
    else:
        attributes["auto_pad"] = padding
    if operator == "AveragePool":
        attributes["count_include_pad"] = None if attributes.get("ceil_mode") else rng.choice([None, 0, 1])
    return {} if operator.startswith("Global") else attributes


@pytest.mark.parametrize(
    ("operator", "seed"),
    [(op, seed) for op in ("MaxPool", "AveragePool", "LpPool") for seed in range(30)]
    + [(op, seed) for op in ("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool") for seed in range(3)],
)
def test_random_nodes_agree_with_onnx_runtime(operator, seed):
    rng = random.Random(f"{operator}{seed}")
    shape = [rng.randint(1, 2), rng.randint(1, 5), *(rng.randint(2, 12) for _ in range(1 + seed % 3))]
    attributes = random_attributes(operator, shape[2:], rng)
    if "Lp" in operator:
        attributes["p"] = rng.choice([None, 1, 3])
    outputs = ["y", "indices"] if operator == "MaxPool" and seed % 2 else ["y"]
    opset = 21 if operator == "GlobalLpPool" else 22
    model = make_model([make_node(operator, ["x"], outputs, **attributes)], shape, outputs, opset=opset)
    x = np.random.default_rng(seed).standard_normal(shape, np.float32)

    (kernel,), expected = kernels_of(model), run_model(model, x)
    if len(outputs) == 1:
        assert_allclose(kernel(x), expected[0], rtol=1e-5, atol=1e-6, strict=True)
    else:
        y, indices = kernel(x)
        assert_array_equal(y, expected[0])
        assert_array_equal(indices, expected[1] % np.prod(shape[2:]))


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("size", [6, 7])
def test_unpool_agrees_with_onnx_runtime(size, is_open):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        make_node("MaxPool", ["x"], ["pooled", "indices"], **window),
        make_node("Shape", ["x"], ["shape"]),
        make_node("MaxUnpool", ["pooled", "indices"] + ["shape"] * (size % 2), ["y"], **window),
    ]
    model = make_model(nodes, ["n", 3, "h", "w"] if is_open else [2, 3, size, size])
    x = np.random.default_rng(0).standard_normal((2, 3, size, size), np.float32)
    pool, unpool = kernels_of(model)
    assert_array_equal(unpool(*pool(x), input=x.shape), run_model(model, x)[0])


def quantized(operator, dtype, x_scale, y_scale, x_zero, y_zero, **attributes):
    nodes = [
        make_node("DequantizeLinear", ["x", "x_scale", "x_zero"], ["real"]),
        make_node(operator, ["real"], ["pooled"], "pool", **attributes),
        make_node("Constant", [], ["y_scale"], value=onnx.numpy_helper.from_array(np.float32(y_scale))),
        make_node("QuantizeLinear", ["pooled", "y_scale", "y_zero"], ["y"]),
    ]
    constants = {"x_scale": np.float32(x_scale), "x_zero": dtype(x_zero), "y_zero": dtype(y_zero)}
    return make_model(
        nodes, [1, 2, 9, 9], dtype=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), **constants
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_pools_agree_with_onnx_runtime(dtype):
    """With odd divisors and these scales, no mean comes near a half."""
    x = np.random.default_rng(0).integers(0, 256, (1, 2, 9, 9)).astype(dtype)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    for model in (
        quantized("MaxPool", dtype, 0.1, 0.1, 3, 3, **window),
        quantized("AveragePool", dtype, 0.5, 0.25, 100, 7, count_include_pad=1, **window),
        quantized("GlobalAveragePool", dtype, 0.5, 0.5, 0, 9),
    ):
        (kernel,) = kernels_of(model)
        assert_array_equal(kernel(x), run_model(model, x)[0], strict=True)


def one_node(operator="MaxPool", shape=(1, 2, 8, 8), outputs=("y",), dtype=TensorProto.FLOAT, **attributes):
    return make_model([make_node(operator, ["x"], outputs, "pool", **attributes)], shape, outputs, dtype)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (one_node(kernel_shape=[2, 2], pads=[2, 0, 0, 0]), "no tap inside"),
        (one_node(kernel_shape=[2, 2], pads=[1, 1]), "2 pads for 2 axes"),
        (one_node(), "no kernel_shape"),
        (one_node(kernel_shape=[3, 3], strides=[2, 2], auto_pad="VALID", ceil_mode=1), "[3, 3] windows by"),
        (one_node(kernel_shape=[2, 2], outputs=("y", "i"), storage_order=1), "column-major"),
        (one_node(kernel_shape=[2, 2], dtype=TensorProto.UINT32), "UINT32"),
        (one_node(kernel_shape=[2] * 4, shape=[1, 1, 4, 4, 4, 4]), '"input"'),
        (one_node(kernel_shape=[2, 2], shape=None), "no shape; give"),
        (
            one_node(kernel_shape=[3], strides=[2], auto_pad="VALID", ceil_mode=1, shape=[1, 1, "L"]),
            "two meanings",
        ),
        (one_node("MaxRoiPool", pooled_shape=[2, 2]), "ai.onnx.MaxRoiPool"),
    ],
)
def test_what_no_spec_expresses_is_listed(model, reason):
    imported = from_onnx(model)
    assert imported.specs == []
    ((layer, found),) = imported.skipped
    assert layer == "pool"
    assert reason in found


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (quantized("MaxPool", np.uint8, 1, 2, 0, 0, kernel_shape=[2, 2]), "one positive scale"),
        (quantized("GlobalAveragePool", np.uint8, [1, 2], 2, [0, 0], 0), "per channel"),
        (quantized("GlobalLpPool", np.uint8, 1, 2, 0, 0), "floating-point type for lp"),
    ],
)
def test_a_pool_that_fits_no_quantized_spec_gets_the_float_one(model, reason):
    (spec,) = from_onnx(model).specs
    assert spec["dtype"] == "f32"
    assert reason in spec["note"]


@pytest.mark.parametrize(("batch", "width"), [(1, 5), (None, None)])
def test_later_layers_get_true_sizes_in_old_opsets(batch, width):
    first = make_node(
        "MaxPool", ["x"], ["a"], kernel_shape=[2, 2], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1
    )
    model = make_model(
        [first, make_node("GlobalAveragePool", ["a"], ["y"])], [batch, 1, 5, width], ["a", "y"], opset=12
    )
    specs = from_onnx(model).specs
    assert specs[0]["ceil_mode"]
    assert run_model(model, np.zeros((1, 1, 5, 5), np.float32))[0].shape == (1, 1, 3, 3)
    assert specs[1]["input"] == [batch, 1, 3, width and 3]


def test_pools_in_branches_functions_and_means_are_found():
    def branch(operator):
        nodes = [make_node(operator, ["x"], [operator])]
        return onnx.helper.make_graph(
            nodes, "branch", [], [make_tensor_value_info(operator, TensorProto.FLOAT, None)]
        )

    nodes = [
        make_node(
            "If", ["which"], ["y"], then_branch=branch("GlobalMaxPool"), else_branch=branch("GlobalLpPool")
        ),
        make_node("Halve", ["x"], ["half"], domain="local"),
        make_node("ReduceMean", ["half", "spatial"], ["mean"]),
        make_node("ReduceMean", ["x", "others"], ["no_pool"]),
    ]
    model = make_model(nodes, [1, 2, 8, 8], which=True, spatial=[-1, -2], others=[1, 3])
    body = [make_node("MaxPool", ["a"], ["b"], kernel_shape=[2, 2], strides=[2, 2])]
    model.functions.append(
        onnx.helper.make_function("local", "Halve", ["a"], ["b"], body, model.opset_import)
    )
    model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    found = [(spec["op"], spec["input"][2], spec["kernel"]) for spec in from_onnx(model).specs]
    assert found == [("lp", 8, "global"), ("max", 8, "global"), ("max", 8, [2, 2]), ("avg", 4, "global")]


def poolc_import(*arguments, **options):
    return run(sys.executable, "-m", "poolc", "import", *arguments, **options)


def test_from_a_model_file_to_c(tmp_path):
    names = [
        "/stem/pool/MaxPool",
        "stem.pool.MaxPool",
        "int",
        "0",
        "池",
        "x" * 300,
        "poolc",
        "poolc",
        '*/ "\n',
        "twin",
    ]
    nodes = [
        make_node("MaxPool", ["x"], [f"y{i}"], name, kernel_shape=[1 + i % 9, 2])
        for i, name in enumerate(names)
    ]
    nodes.append(make_node("MaxPool", ["x"], ["y"], "wide", kernel_shape=[99, 99]))
    onnx.save(make_model(nodes, ["batch", 2, "side", "side"]), tmp_path / "model.onnx")

    done = poolc_import(
        "model.onnx", "--dim", "batch=3", "--dim", "side=9", "-o", "new/specs.json", cwd=tmp_path
    )
    assert 'model.onnx: left out "wide": "kernel" spans 99' in done.stderr
    assert "9 specs for 10 layers" in done.stderr
    text = (tmp_path / "new/specs.json").read_text()
    specs = json.loads(text)
    assert [spec["name"] for spec in specs[:4]] == [
        "stem_pool_MaxPool",
        "stem_pool_MaxPool_2",
        "layer_int",
        "layer_0",
    ]
    assert specs[0]["input"] == [3, 2, 9, 9]
    assert poolc_import("model.onnx", "--shape", "x=3,2,9,9", cwd=tmp_path).stdout == text
    left_open = json.loads(poolc_import("model.onnx", cwd=tmp_path).stdout)
    assert [spec["input"] for spec in left_open] == [[None, 2, None, None]] * 10
    run(
        sys.executable, "-m", "poolc", "compile", "new/specs.json", "--emit", "c", "-o", "pools", cwd=tmp_path
    )
    assert "void layer_int(const float *x, float *y);" in (tmp_path / "pools.h").read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing.onnx", 2, "No such file"),
        ("text.onnx", 2, "text.onnx: not an ONNX model"),
        ("empty.onnx", 2, "empty.onnx: not an ONNX model"),
        ("model.onnx --shape x=1,2,1,1", 1, "has no pooling layer that can be written"),
        ("model.onnx --dim M=1", 2, "no symbolic dimension \"M\"; the model has ['N']"),
        ("model.onnx --dim N=0", 2, "'N=0' is not NAME=SIZE"),
        ("model.onnx --shape x=1,2", 2, "has 4 axes, not 2"),
        ("model.onnx --dim N=1 -o model.onnx", 2, "would overwrite the model"),
        ("model.onnx --dim N=1 -o .", 1, "cannot write"),
    ],
)
def test_a_failed_import_writes_nothing(tmp_path, arguments, status, message):
    onnx.save(one_node(kernel_shape=[2, 2], shape=["N", 2, 8, 8]), tmp_path / "model.onnx")
    for name, text in ("text.onnx", "no model\n"), ("empty.onnx", ""), ("specs.json", "earlier"):
        (tmp_path / name).write_text(text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in poolc_import("-o", "specs.json", *arguments.split(), status=status, cwd=tmp_path).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.odd = nn.BatchNorm2d(3), nn.LPPool2d(3, 2)
        self.down, self.up = nn.MaxPool2d(2, return_indices=True), nn.MaxUnpool2d(2)

    def forward(self, x, side):
        x = self.up(*self.down(self.norm(x)))
        return (
            self.odd(x),
            F.adaptive_avg_pool2d(x, side),
            poolc.torch.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
        )


@pytest.mark.parametrize("prepare", [copy.copy, poolc.torch.replace])
def test_import_from_torch(prepare):
    model = prepare(Mixed())
    imported = from_torch(model, channels_last(torch.randn(2, 3, 8, 6)), side=1)
    tensor = {"input": [2, 8, 6, 3], "layout": "nhwc", "dtype": "f32"}
    halves = {"op": "max", **tensor, "kernel": [2, 2], "stride": [2, 2]}
    blur = {"op": "avg", **tensor, "kernel": [3, 3], "stride": [1, 1], "pad": [1, 1], "include_pad": False}
    assert json.loads(imported.to_json()) == [
        {"name": "down", **halves, "indices": True},
        {"name": "up", **halves, "pass": "unpool", "pad": [[0, 0], [0, 0]]},
        {"name": "adaptive_avg_pool2d", "op": "avg", **tensor, "adaptive": [1, 1]},
        {"name": "pool", **blur},
    ]
    assert [layer for layer, _ in imported.skipped] == ["odd"]
    assert model.norm.num_batches_tracked == 0
    assert not model.down._forward_hooks


@pytest.mark.parametrize(
    ("reduce", "op", "keys"),
    [
        (lambda x: x.mean((2, 3), keepdim=True), "avg", {"input": [2, 3, 4, 5]}),
        (
            lambda x: torch.amax(channels_last(x), dim=[-1, -2]),
            "max",
            {"input": [2, 4, 5, 3], "layout": "nhwc"},
        ),
        (lambda x: torch.mean(input=x, axis=(1, 2)), "avg", {"input": [2, 3, 4, 5], "layout": "nhwc"}),
        (lambda x: x.amin((2, 3)), "min", {"input": [2, 3, 4, 5]}),
        (lambda x: x.flatten(2).mean(-1), "avg", {"input": [2, 3, 20]}),
    ],
)
def test_a_reduction_in_a_torch_model_is_a_global_pool(reduce, op, keys):
    class Model(nn.Module):
        def forward(self, x):
            return reduce(x), x.mean(), x.mean(1), x[0].mean(-1, True)

    x = torch.randn(2, 3, 4, 5)
    imported = from_torch(Model(), x)
    (spec,) = imported.specs
    assert (spec["op"], {key: spec[key] for key in ("input", "layout") if key in spec}) == (op, keys)
    in_memory = x.movedim(1, -1) if keys["input"][-1] == 3 else x.view(keys["input"])
    assert_allclose(poolc.Kernel(spec)(in_memory).reshape(2, -1), reduce(x).view(2, -1), atol=1e-6)
    assert imported.skipped == []


def test_equal_layers_of_googlenet_are_merged():
    model = torchvision.models.googlenet(aux_logits=False, init_weights=False).eval()
    imported = from_torch(model, torch.zeros(1, 3, 224, 224))
    assert (len(imported.names), len(imported.specs)) == (14, 11)
    assert dict(imported.names)["inception4d.branch4.0"] == "inception4b_branch4_0"


def test_the_example(tmp_path):
    done = run(sys.executable, SOURCE / "examples/python/ahead_of_time.py", "--model", "googlenet", tmp_path)
    assert "14 layers agree with the model" in done.stdout
