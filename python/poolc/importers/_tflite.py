"""LiteRT's pooling operators as specs. A layer that cannot be one raises ValueError with the reason."""

import math
import os
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .._reductions import channel_axis
from .._spec import OpenShape, channels_last_layout
from ._imported import Imported

Keys = dict[str, Any]


def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


_OPERATORS, _TYPES = _names(schema.BuiltinOperator), _names(schema.TensorType)
_ACTIVATIONS = _names(schema.ActivationFunctionType)
_POOLS = {"MAX_POOL_2D": "max", "AVERAGE_POOL_2D": "avg", "L2_POOL_2D": "lp"}
_REDUCTIONS = {"MEAN": "avg", "REDUCE_MAX": "max", "REDUCE_MIN": "min"}
_DTYPES = {
    "FLOAT32": "f32",
    "FLOAT64": "f64",
    "FLOAT16": "f16",
    "BFLOAT16": "bf16",
    "INT8": "i8",
    "UINT8": "u8",
    "INT16": "i16",
    "INT32": "i32",
    "INT64": "i64",
}
_STORED_RANGES = {"i8": (-128, 127), "u8": (0, 255), "i16": (-32768, 32767)}
_BOUNDS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def _name(tensor: Any) -> str:
    return (tensor.Name() or b"").decode(errors="replace")


def _dtype(tensor: Any) -> str:
    name = _TYPES.get(tensor.Type(), str(tensor.Type()))
    if name not in _DTYPES:
        raise ValueError(f'"{_name(tensor)}" has the type {name}, which poolc lacks')
    return _DTYPES[name]


def _quantization(tensor: Any) -> tuple[float, int]:
    found = tensor.Quantization()
    if found is None or found.ScaleLength() != 1 or not 0 < found.Scale(0) < math.inf:
        raise ValueError(f'"{_name(tensor)}" does not have one positive scale')
    return found.Scale(0), found.ZeroPoint(0) if found.ZeroPointLength() else 0


def _quant(x: Any, y: Any) -> Keys:
    keys = "x_scale", "x_zero", "y_scale", "y_zero"
    return dict(zip(keys, (*_quantization(x), *_quantization(y)), strict=True))


def _stored_bound(bound: float, y: Any) -> int:
    """LiteRT divides in float32, and rounds halves away from zero."""
    (scale, zero), (low, high) = _quantization(y), _STORED_RANGES[_dtype(y)]
    steps = float(np.float32(min(abs(bound) / scale, 2**16)))
    return min(max(zero + int(math.copysign(math.floor(steps + 0.5), bound)), low), high)


def _clamp(activation: str, y: Any) -> list[int | None]:
    if activation not in _BOUNDS:
        raise ValueError(f"its fused activation {activation} is no clamp")
    stored = _dtype(y) in _STORED_RANGES
    return [
        _stored_bound(bound, y) if stored and bound is not None else bound for bound in _BOUNDS[activation]
    ]


class _Graph:
    def __init__(self, data: bytes, model: Any, index: int, shapes: Mapping[int, list[int]]) -> None:
        self.data, self.model, self.graph, self.shapes = data, model, model.Subgraphs(index), shapes

    def shape(self, index: int) -> OpenShape:
        if index in self.shapes:
            return self.shapes[index]
        tensor = self.graph.Tensors(index)
        signature = [tensor.ShapeSignature(i) for i in range(tensor.ShapeSignatureLength())]
        sizes = signature or [tensor.Shape(i) for i in range(tensor.ShapeLength())]
        return [None if size == -1 else size for size in sizes]

    def axes(self, index: int) -> list[int]:
        tensor = self.graph.Tensors(index)
        buffer = self.model.Buffers(tensor.Buffer())
        if buffer.Offset() > 1:  # A large model keeps its buffers after the tables.
            data = self.data[buffer.Offset() : buffer.Offset() + buffer.Size()]
        elif buffer.DataLength():
            data = buffer.DataAsNumpy().tobytes()
        else:
            raise ValueError("its axes are no constant, so it may or may not be a pool")
        return list(map(int, np.frombuffer(data, "<i8" if _TYPES.get(tensor.Type()) == "INT64" else "<i4")))

    def operator_name(self, operator: Any) -> str:
        code = self.model.OperatorCodes(operator.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())  # Old files have only the second.
        return (code.CustomCode() or b"").decode(errors="replace") or _OPERATORS.get(number, str(number))


def _options(operator: Any, kind: type) -> Any:
    options, table = kind(), operator.BuiltinOptions()
    if table is None:
        return None
    options.Init(table.Bytes, table.Pos)
    return options


def _tensor_keys(graph: _Graph, operator: Any) -> Keys:
    x, y = graph.graph.Tensors(operator.Inputs(0)), graph.graph.Tensors(operator.Outputs(0))
    if _dtype(x) != _dtype(y):
        raise ValueError("its input and output have different types")
    return {"input": graph.shape(operator.Inputs(0)), "dtype": _dtype(x)}


def _pool(graph: _Graph, operator: Any, op: str) -> Keys:
    options, y = _options(operator, schema.Pool2DOptions), graph.graph.Tensors(operator.Outputs(0))
    if options is None:
        raise ValueError("it has no window")
    spec = {"op": op, **_tensor_keys(graph, operator), "layout": "nhwc"}
    spec["kernel"] = [options.FilterHeight(), options.FilterWidth()]
    spec["stride"] = [options.StrideH(), options.StrideW()]
    spec["pad"] = "same_upper" if options.Padding() == schema.Padding.SAME else "valid"
    if op == "lp":
        spec["mean"] = True
    if op != "max":
        spec["include_pad"] = False
    if op == "avg" and spec["dtype"] in _STORED_RANGES:
        # LiteRT averages the stored values, and never looks at the input's scale.
        spec["quant"] = _quant(y, y) | {"rounding": "tflite"}
    if activation := options.FusedActivationFunction():
        spec["clamp"] = _clamp(_ACTIVATIONS.get(activation, str(activation)), y)
    return spec


def _reduction(graph: _Graph, operator: Any, op: str) -> Keys | None:
    x, y = graph.graph.Tensors(operator.Inputs(0)), graph.graph.Tensors(operator.Outputs(0))
    options, rank = _options(operator, schema.ReducerOptions), x.ShapeLength()
    channels = channel_axis(rank, graph.axes(operator.Inputs(1)), bool(options and options.KeepDims()))
    if channels is None:
        return None
    spec = {"op": op, **_tensor_keys(graph, operator), "kernel": "global"}
    if channels == -1:
        spec["layout"] = channels_last_layout(rank - 2)
    if op == "avg" and spec["dtype"] in _STORED_RANGES:
        spec["quant"] = _quant(x, y)
    return spec


def _spec(graph: _Graph, operator: Any) -> Keys | None:
    """None for an operator that does no pooling."""
    name = graph.operator_name(operator)
    if name in _POOLS:
        return _pool(graph, operator, _POOLS[name])
    if name in _REDUCTIONS:
        return _reduction(graph, operator, _REDUCTIONS[name])
    if "pool" in name.lower() or "REDUCE_WINDOW" in name:
        raise ValueError(f"poolc does not import the operator {name}")
    return None


def _resized_shapes(data: bytes, shapes: Mapping[str, Sequence[int]]) -> dict[int, list[int]]:
    """Some shapes are known only once the model has run."""
    try:
        interpreter = Interpreter(
            model_content=data, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
        )
        inputs = {each["name"]: each["index"] for each in interpreter.get_input_details()}
        for name, shape in shapes.items():
            if name not in inputs:
                raise ValueError(f'there is no input "{name}"; the inputs are {list(inputs)}')
            interpreter.resize_tensor_input(inputs[name], list(shape))
        interpreter.allocate_tensors()
        for each in interpreter.get_input_details():
            interpreter.set_tensor(each["index"], np.zeros(each["shape"], each["dtype"]))
        interpreter.invoke()
    except RuntimeError as error:
        raise ValueError(f"LiteRT cannot run the model on these shapes: {error}") from None
    return {each["index"]: each["shape"].tolist() for each in interpreter.get_tensor_details()}


def _import_graph(graph: _Graph, imported: Imported) -> None:
    for operator in map(graph.graph.Operators, range(graph.graph.OperatorsLength())):
        if not operator.OutputsLength():
            continue
        layer = _name(graph.graph.Tensors(operator.Outputs(0))) or graph.operator_name(operator)
        try:
            if spec := _spec(graph, operator):
                imported._add(layer, spec)
        except ValueError as refusal:
            imported.skipped.append((layer, str(refusal)))


def import_model(source: bytes | str | os.PathLike[str], shapes: Mapping[str, Sequence[int]]) -> Imported:
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    if not schema.Model.ModelBufferHasIdentifier(data, 0):
        raise ValueError("not a LiteRT model (it lacks the mark TFL3)")
    resized = _resized_shapes(data, shapes) if shapes else {}
    imported = Imported()
    try:
        model = schema.Model.GetRootAs(data)
        for index in range(model.SubgraphsLength()):
            _import_graph(_Graph(data, model, index, {} if index else resized), imported)
    except (struct.error, TypeError, AttributeError) as error:  # FlatBuffers follows offsets unchecked.
        raise ValueError(f"the model is damaged or cut short ({error})") from None
    return imported
