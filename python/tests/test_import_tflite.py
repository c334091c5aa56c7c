import json
import random
import sys

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.testing import assert_allclose, assert_array_equal
from support import run

import poolc
from poolc.importers import from_tflite


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def make_model(operator, shape, dtype, options, scales=((0.05, 3), (0.05, 3)), axes=None, signature=None):
    def tensor(name, shape, scale, zero):
        quantization = table("QuantizationParameters", scale=[scale], zeroPoint=[zero])
        return table(
            "Tensor",
            name=name,
            shape=shape,
            type=getattr(schema.TensorType, dtype.upper()),
            quantization=None if dtype == "float32" else quantization,
        )

    tensors, buffers = [tensor("x", shape, *scales[0]), tensor("y", [], *scales[1])], [table("Buffer")]
    tensors[0].shapeSignature = signature
    if axes:
        tensors.append(
            table("Tensor", name="axes", shape=[len(axes)], type=schema.TensorType.INT32, buffer=1)
        )
        buffers.append(table("Buffer", data=np.int32(axes).view(np.uint8)))
    kind = "ReducerOptions" if axes else "Pool2DOptions"
    node = table(
        "Operator",
        inputs=[0, 2] if axes else [0],
        outputs=[1],
        builtinOptionsType=getattr(schema.BuiltinOptions, kind),
        builtinOptions=table(kind, **options),
    )
    code = getattr(schema.BuiltinOperator, operator)
    model = table(
        "Model",
        version=3,
        operatorCodes=[table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[table("SubGraph", tensors=tensors, inputs=[0], outputs=[1], operators=[node])],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def interpret(model, x, kernels=OpResolverType.BUILTIN_REF):
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    return interpreter.get_tensor(1)


def random_array(shape, dtype, seed):
    rng = np.random.default_rng(seed)
    return (5 * rng.standard_normal(shape) if dtype == "float32" else rng.integers(0, 2**16, shape)).astype(
        dtype
    )


def random_pool(operator, dtype, seed):
    rng = random.Random(f"{operator}{dtype}{seed}")
    shape = [rng.randint(1, 2), rng.randint(4, 12), rng.randint(4, 12), rng.randint(1, 20)]
    options = {key: rng.randint(1, 4) for key in ("filterHeight", "filterWidth", "strideH", "strideW")}
    options |= {"padding": seed // 4 % 2, "fusedActivationFunction": seed % 4}
    scale = rng.choice([0.01, 0.08, 0.4, 2.0]), 0 if dtype == "int16" else rng.randint(0, 100)
    return make_model(operator, shape, dtype, options, (scale, scale)), random_array(shape, dtype, seed)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("operator", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_pools_agree_with_the_interpreter(operator, dtype, seed):
    model, x = random_pool(operator, dtype, seed)
    (spec,) = from_tflite(model).specs
    sums_floats = (operator, dtype) == ("AVERAGE_POOL_2D", "float32")
    assert_allclose(poolc.Kernel(spec)(x), interpret(model, x), rtol=0, atol=4e-6 * sums_floats, strict=True)


@pytest.mark.parametrize("seed", range(8))
def test_l2_pools_agree_with_the_interpreter(seed):
    """Only the order of the sum and the way to divide differ."""
    model, x = random_pool("L2_POOL_2D", "float32", seed)
    assert_allclose(poolc.Kernel(*from_tflite(model).specs)(x), interpret(model, x), rtol=4e-7, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("axes", [[1, 2], [-1, 2]])
def test_reductions_agree_with_the_interpreter(axes, dtype):
    """With an odd number of taps and these scales, no mean comes near a half."""
    x = random_array([2, 5, 3, 7], dtype, 0)
    zeros = (0, 0) if dtype == "int16" else (9, 100)
    mean = make_model("MEAN", x.shape, dtype, {}, ((0.5, zeros[0]), (0.25, zeros[1])), axes)
    found = poolc.Kernel(*from_tflite(mean).specs)(x).reshape(2, -1)
    expected = interpret(mean, x, OpResolverType.BUILTIN)
    if dtype == "int16":  # The interpreter misses the nearest value.
        assert_allclose(found, expected, rtol=0, atol=1)
        expected = np.rint(2 * x.mean(tuple(axes))).clip(-(2**15), 2**15 - 1)
    assert_allclose(found, expected, rtol=0, atol=4e-6)
    for operator in "REDUCE_MAX", "REDUCE_MIN":
        model = make_model(operator, x.shape, dtype, {"keepDims": True}, [(0.05, zeros[0])] * 2, axes)
        assert_array_equal(poolc.Kernel(*from_tflite(model).specs)(x), interpret(model, x), strict=True)


WINDOW = {"filterHeight": 2, "filterWidth": 2, "strideH": 2, "strideW": 2}
SHAPE = [1, 4, 4, 2]
OPEN = make_model("MAX_POOL_2D", [1, 1, 1, 2], "float32", WINDOW, signature=[-1, -1, -1, 2])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (make_model("MAX_POOL_2D", SHAPE, "uint32", WINDOW), "UINT32, which poolc lacks"),
        (make_model("MAX_POOL_2D", SHAPE, "float32", WINDOW | {"fusedActivationFunction": 4}), "TANH"),
    ],
    ids=range(2),
)
def test_what_no_spec_expresses_is_listed(model, reason):
    imported = from_tflite(model)
    assert imported.specs == []
    assert [(layer, reason in found) for layer, found in imported.skipped] == [("y", True)]


def test_open_sizes_stay_open():
    assert [spec["input"] for spec in from_tflite(OPEN).specs] == [[None, None, None, 2]]


def test_a_file_that_is_cut_short_is_refused():
    for size in range(0, len(OPEN) - 40, 7):
        with pytest.raises(ValueError, match=r"not a LiteRT model|cut short"):
            from_tflite(OPEN[:size])


def test_from_the_command_line(tmp_path):
    (tmp_path / "model.tflite").write_bytes(OPEN)
    command = sys.executable, "-m", "poolc"
    done = run(*command, "import", "model.tflite", "--shape", "x=3,9,8,2", cwd=tmp_path)
    assert [spec["input"] for spec in json.loads(done.stdout)] == [[3, 9, 8, 2]]
    done = run(*command, "compile", "model.tflite", "--emit", "c", "-o", "pools", cwd=tmp_path, status=2)
    assert "python -m poolc import" in done.stderr
