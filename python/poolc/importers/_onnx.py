"""ONNX's pooling operators as specs. A layer that cannot be one raises ValueError with the reason."""

import math
import os
from collections.abc import Mapping, Sequence

import onnx
from onnx import NodeProto, TensorProto

from .._reductions import channel_axis
from .._spec import OpenShape, channels_last_layout, describe, pads_for_windows
from . import _onnx_graph
from ._imported import Imported
from ._onnx_graph import Scope, attributes_of, is_standard
from ._onnx_shapes import channels_first, has_channels_last, nodes_with_shapes
from ._onnx_windows import OPS, Keys, settled_window, window_keys

_REDUCTIONS = {"ReduceMean": "avg", "ReduceMax": "max", "ReduceMin": "min"}
# ONNX Runtime's own pools, and the standard ones whose attributes they have.
_CONTRIB_POOLS = {
    "QLinearAveragePool": "AveragePool",
    "QLinearGlobalAveragePool": "GlobalAveragePool",
    "NhwcMaxPool": "MaxPool",
}
_DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
    TensorProto.INT16: "i16",
    TensorProto.UINT16: "u16",
    TensorProto.INT32: "i32",
    TensorProto.INT64: "i64",
}
_INDEX_NOTE = "indices count within a plane; ONNX's add (n*C + c) * the size of the plane"


def _dtype(scope: Scope, value: str) -> str:
    element_type = scope.element_type(value)
    if element_type not in _DTYPES:
        raise ValueError(
            f'"{value}" has the type {TensorProto.DataType.Name(element_type)}, which poolc lacks'
        )
    return _DTYPES[element_type]


def _tensor_keys(scope: Scope, x: str, channels_last: bool) -> Keys:
    keys: Keys = {"input": scope.open_shape(x), "dtype": _dtype(scope, x)}
    return keys | {"layout": channels_last_layout(len(keys["input"]) - 2)} if channels_last else keys


def _pool(scope: Scope, node: NodeProto, operator: str) -> Keys:
    attributes, op, last = attributes_of(node), OPS[operator.removeprefix("Global")], has_channels_last(node)
    spec: Keys = {"op": op, **_tensor_keys(scope, node.input[0], last)}
    if operator.startswith("Global"):
        spec["kernel"] = "global"
    else:
        spec |= settled_window(channels_first(spec["input"]) if last else spec["input"], attributes)
    if operator == "AveragePool":
        spec["include_pad"] = bool(attributes.get("count_include_pad"))
    if op == "lp":
        spec["p"] = attributes.get("p", 2)
    if len(node.output) > 1 and node.output[1] and node.output[1] in scope.consumers:
        if attributes.get("storage_order") and len(spec["input"]) > 3:
            raise ValueError("its indices are column-major (storage_order = 1)")
        spec |= {"indices": True, "note": _INDEX_NOTE}
    return spec


def _output_shape(node: NodeProto) -> str:
    return node.input[2] if len(node.input) > 2 else ""


def _measured_value(scope: Scope, shape: str) -> str | None:
    source = scope.producers.get(shape)
    return (
        source.input[0] if source is not None and source.op_type == "Shape" and not source.attribute else None
    )


def _unpool_size(scope: Scope, node: NodeProto) -> OpenShape:
    if not _output_shape(node):
        return scope.open_shape(node.output[0])
    if measured := _measured_value(scope, node.input[2]):
        return scope.open_shape(measured)
    return [int(size) for size in scope.constant(node.input[2]).flat]


def _open_unpool_window(scope: Scope, node: NodeProto) -> Keys:
    """With open sizes, only the pool that is undone tells how many windows a given output has."""
    if not _output_shape(node):
        return window_keys(attributes_of(node))
    pool = scope.producers.get(node.input[1])
    if pool is None or pool.op_type != "MaxPool" or pool.input[0] != _measured_value(scope, node.input[2]):
        raise ValueError(
            "its output is not the input of its pool; give the sizes of the inputs with --dim or --shape"
        )
    return settled_window(scope.open_shape(pool.input[0]), attributes_of(pool))


def _unpool(scope: Scope, node: NodeProto) -> Keys:
    pooled, shape = scope.open_shape(node.input[0]), _unpool_size(scope, node)
    spec: Keys = {"op": "max", "pass": "unpool", "input": shape, "dtype": _dtype(scope, node.input[0])}
    if None in shape[2:] + pooled[2:]:
        spec |= _open_unpool_window(scope, node)
    else:
        spec |= window_keys(attributes_of(node))
        before = [pair[0] for pair in spec["pad"]] if "pad" in spec else [0] * len(spec["kernel"])
        spec["pad"] = pads_for_windows(pooled[2:], shape[2:], spec["kernel"], spec["stride"], before)
    needed = [shape[0], *describe(spec).inputs[0].shape]
    if len(needed) != len(pooled) or any(m and n and m != n for m, n in zip(needed, pooled, strict=True)):
        raise ValueError(f"pooling its output {shape} would not give its input {pooled}")
    return spec | {"note": f"{_INDEX_NOTE}; each must lie in its own window"}


def _reduced_axes(scope: Scope, node: NodeProto) -> list[int]:
    if len(node.input) < 2 or not node.input[1]:
        return list(attributes_of(node).get("axes", []))
    try:
        return [int(axis) for axis in scope.constant(node.input[1]).flat]
    except ValueError as fault:
        raise ValueError(f"it may be a pool, but its axes are unknown: {fault}") from None


def _reduction(scope: Scope, node: NodeProto) -> Keys | None:
    """Exporters write a global pool this way."""
    x, axes, keeps = node.input[0], _reduced_axes(scope, node), bool(attributes_of(node).get("keepdims", 1))
    if not scope.dims(x) and any(channel_axis(rank, axes, keeps) for rank in (3, 4, 5)):
        scope.open_shape(x)  # Without a rank, there is no telling. This raises the reason.
    channels = channel_axis(len(scope.dims(x)), axes, keeps)
    if channels is None:
        return None
    return {"op": _REDUCTIONS[node.op_type], **_tensor_keys(scope, x, channels == -1), "kernel": "global"}


def _quantization(scope: Scope, inputs: Sequence[str]) -> tuple[float, int]:
    """`inputs` name a scale, and perhaps a zero point."""
    if not inputs:
        raise ValueError("it has no scale")
    scale = scope.constant(inputs[0])
    zero = scope.constant(inputs[1]) if len(inputs) > 1 and inputs[1] else None
    if scale.size != 1:
        raise ValueError("its scales are per channel or per block")
    return float(scale.item()), 0 if zero is None else int(zero.item())


def _quant(x: tuple[float, int], y: tuple[float, int]) -> Keys:
    return {"x_scale": x[0], "x_zero": x[1], "y_scale": y[0], "y_zero": y[1]}


def _contrib_pool(scope: Scope, node: NodeProto) -> Keys:
    spec = _pool(scope, node, _CONTRIB_POOLS[node.op_type])
    if spec["op"] == "avg":
        spec["quant"] = _quant(_quantization(scope, node.input[1:3]), _quantization(scope, node.input[3:5]))
    if spec.get("include_pad") and spec.get("ceil_mode"):
        spec["divisor"] = math.prod(spec["kernel"])  # It also counts the taps that ceil_mode adds.
    return spec


def _fused(scope: Scope, spec: Keys, dequantize: NodeProto, quantize: NodeProto) -> Keys:
    dtype = _dtype(scope, dequantize.input[0])
    if dtype != _dtype(scope, quantize.output[0]):
        raise ValueError("its input and output are quantised to different types")
    x, y = _quantization(scope, dequantize.input[1:]), _quantization(scope, quantize.input[1:])
    if spec["op"] in ("max", "min") and (x != y or x[0] <= 0):
        raise ValueError(
            f"a quantised {spec['op']} needs one positive scale and one zero point for input and output"
        )
    fused = spec | {"dtype": dtype} | ({"quant": _quant(x, y)} if spec["op"] == "avg" else {})
    describe(fused)
    return fused


def _quantized(scope: Scope, node: NodeProto, spec: Keys) -> Keys:
    """The integer spec of a pool between DequantizeLinear and QuantizeLinear. Any other keeps its spec."""
    before, after = scope.producers.get(node.input[0]), scope.consumers.get(node.output[0], [None])
    if before is None or before.op_type != "DequantizeLinear" or "pass" in spec:
        return spec
    if len(after) != 1 or after[0] is None or after[0].op_type != "QuantizeLinear":
        return spec
    try:
        return _fused(scope, spec, before, after[0])
    except ValueError as misfit:
        notes = [f"it pools the dequantised values, since {misfit}", spec.get("note")]
        return spec | {"note": "; ".join(filter(None, notes))}


def _spec(scope: Scope, node: NodeProto) -> Keys | None:
    """None for a node that does no pooling."""
    whole = bool(node.input) and bool(node.output)
    standard = whole and is_standard(node)
    if standard and node.op_type.removeprefix("Global") in OPS:
        return _pool(scope, node, node.op_type)
    if standard and node.op_type == "MaxUnpool":
        return _unpool(scope, node)
    if standard and node.op_type in _REDUCTIONS:
        return _reduction(scope, node)
    if whole and node.domain == "com.microsoft" and node.op_type in _CONTRIB_POOLS:
        return _contrib_pool(scope, node)
    if "pool" in node.op_type.lower() or node.op_type == "QLinearReduceMean":
        raise ValueError(f"poolc does not import the operator {node.domain or 'ai.onnx'}.{node.op_type}")
    return None


def _lacks_facts(scope: Scope, node: NodeProto) -> bool:
    try:
        spec = _spec(scope, node)
    except ValueError:
        return True
    return spec is not None and None in spec["input"]


def import_model(
    source: onnx.ModelProto | str | os.PathLike[str],
    dims: Mapping[str, int],
    shapes: Mapping[str, Sequence[int]],
) -> Imported:
    model = _onnx_graph.load(source)
    _onnx_graph.set_dims(model, dims)
    _onnx_graph.set_input_shapes(model, shapes)
    imported = Imported()
    for scope, node in nodes_with_shapes(model, _lacks_facts):
        layer = node.name or next(iter(node.output), node.op_type)
        try:
            if spec := _spec(scope, node):
                imported._add(layer, _quantized(scope, node, spec))
        except ValueError as refusal:
            imported.skipped.append((layer, str(refusal)))
    return imported
