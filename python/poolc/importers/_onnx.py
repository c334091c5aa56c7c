"""ONNX's pooling operators as specs. A layer that cannot be one raises ValueError with the reason."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx import NodeProto, TensorProto

from .._spec import describe, pads_for_windows
from . import _onnx_graph
from ._imported import Imported
from ._onnx_graph import Scope, attributes_of

Keys = dict[str, Any]

_OPS = {"MaxPool": "max", "AveragePool": "avg", "LpPool": "lp"}
_DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
}
_INDEX_NOTE = "indices count within a plane; ONNX's add (n*C + c) * the size of the plane"


def _dtype(scope: Scope, value: str) -> str:
    element_type = scope.element_type(value)
    if element_type not in _DTYPES:
        raise ValueError(
            f'"{value}" has the type {TensorProto.DataType.Name(element_type)}, which poolc lacks'
        )
    return _DTYPES[element_type]


def _window(attributes: Keys) -> Keys:
    if "kernel_shape" not in attributes:
        raise ValueError("it has no kernel_shape")
    rank = len(attributes["kernel_shape"])
    keys = {"kernel": attributes["kernel_shape"], "stride": attributes.get("strides") or [1] * rank}
    auto_pad, pads = attributes.get("auto_pad", b"").decode().lower(), attributes.get("pads", [])
    if pads and len(pads) != 2 * rank:
        raise ValueError(f"it has {len(pads)} pads for {rank} axes")
    if auto_pad not in ("", "notset"):
        keys["pad"] = auto_pad
    elif any(pads):
        keys["pad"] = [[pads[axis], pads[rank + axis]] for axis in range(rank)]
    if any(dilation != 1 for dilation in attributes.get("dilations", [])):
        keys["dilation"] = attributes["dilations"]
    if attributes.get("ceil_mode"):
        keys["ceil_mode"] = True
    return keys


def _pool(scope: Scope, node: NodeProto) -> Keys:
    attributes, op = attributes_of(node), _OPS[node.op_type.removeprefix("Global")]
    spec: Keys = {"op": op, "input": scope.shape(node.input[0]), "dtype": _dtype(scope, node.input[0])}
    spec |= {"kernel": "global"} if node.op_type.startswith("Global") else _window(attributes)
    if node.op_type == "AveragePool":
        spec["include_pad"] = bool(attributes.get("count_include_pad"))
    if op == "lp":
        spec["p"] = attributes.get("p", 2)
    if len(node.output) > 1 and node.output[1] and node.output[1] in scope.consumers:
        if attributes.get("storage_order") and len(spec["input"]) > 3:
            raise ValueError("its indices are column-major (storage_order = 1)")
        spec |= {"indices": True, "note": _INDEX_NOTE}
    return spec


def _unpool_size(scope: Scope, node: NodeProto) -> list[int]:
    if len(node.input) < 3 or not node.input[2]:
        return scope.shape(node.output[0])
    source = scope.producers.get(node.input[2])
    if source is not None and source.op_type == "Shape" and not source.attribute:
        return scope.shape(source.input[0])
    return [int(size) for size in scope.constant(node.input[2]).flat]


def _unpool(scope: Scope, node: NodeProto) -> Keys:
    pooled, shape, window = (
        scope.shape(node.input[0]),
        _unpool_size(scope, node),
        _window(attributes_of(node)),
    )
    before = [pair[0] for pair in window["pad"]] if "pad" in window else [0] * len(window["kernel"])
    spec = {"op": "max", "pass": "unpool", "input": shape, "dtype": _dtype(scope, node.input[0]), **window}
    spec["pad"] = pads_for_windows(pooled[2:], shape[2:], window["kernel"], window["stride"], before)
    if [shape[0], *describe(spec).inputs[0].shape] != pooled:
        raise ValueError(f"pooling its output {shape} would not give its input {pooled}")
    return spec | {"note": f"{_INDEX_NOTE}; each must lie in its own window"}


def _is_global_mean(scope: Scope, node: NodeProto) -> bool:
    """PyTorch exports an adaptive average pool of size 1 as a ReduceMean."""
    axes = len(scope.dims(node.input[0]))
    try:
        reduced = attributes_of(node)["axes"] if len(node.input) < 2 else scope.constant(node.input[1]).flat
    except (KeyError, ValueError):
        return False
    return axes in (4, 5) and sorted(axis % axes for axis in reduced) == list(range(2, axes))


def _global_mean(scope: Scope, node: NodeProto) -> Keys:
    x = node.input[0]
    return {"op": "avg", "input": scope.shape(x), "dtype": _dtype(scope, x), "kernel": "global"}


def _quantization(scope: Scope, node: NodeProto) -> tuple[float, int]:
    scale = scope.constant(node.input[1])
    zero = scope.constant(node.input[2]) if len(node.input) > 2 and node.input[2] else None
    if scale.size != 1:
        raise ValueError("its scales are per channel or per block")
    return float(scale.item()), 0 if zero is None else int(zero.item())


def _quantized(scope: Scope, node: NodeProto, spec: Keys) -> Keys:
    """The 8-bit spec of a pool between DequantizeLinear and QuantizeLinear. Any other keeps its spec."""
    before, after = scope.producers.get(node.input[0]), scope.consumers.get(node.output[0], [None])
    if before is None or before.op_type != "DequantizeLinear" or "pass" in spec:
        return spec
    if len(after) != 1 or after[0] is None or after[0].op_type != "QuantizeLinear":
        return spec

    dtype = _dtype(scope, before.input[0])
    if dtype != _dtype(scope, after[0].output[0]):
        raise ValueError("its input and output are quantised to different types")
    x, y = _quantization(scope, before), _quantization(scope, after[0])
    if spec["op"] == "max" and (x != y or x[0] <= 0):
        raise ValueError("an 8-bit max needs one positive scale and one zero point for input and output")
    spec = spec | {"dtype": dtype}
    if spec["op"] == "avg":
        spec["quant"] = {"x_scale": x[0], "x_zero": x[1], "y_scale": y[0], "y_zero": y[1]}
    return spec


def _spec(scope: Scope, node: NodeProto) -> Keys | None:
    """None for a node that does no pooling."""
    standard = node.domain in ("", "ai.onnx") and bool(node.input) and bool(node.output)
    if standard and node.op_type.removeprefix("Global") in _OPS:
        return _pool(scope, node)
    if standard and node.op_type == "MaxUnpool":
        return _unpool(scope, node)
    if standard and node.op_type == "ReduceMean" and _is_global_mean(scope, node):
        return _global_mean(scope, node)
    if "pool" in node.op_type.lower():
        raise ValueError(f"poolc does not import the operator {node.domain or 'ai.onnx'}.{node.op_type}")
    return None


def _true_pads(scope: Scope, node: NodeProto) -> list[list[int]] | None:
    """Pads that give the node its true output without ceil_mode, if shape inference got that wrong."""
    if node.op_type not in _OPS or not attributes_of(node).get("ceil_mode"):
        return None
    try:
        spec = _pool(scope, node)
        windows = list(describe(spec).outputs[0].shape[1:])
    except ValueError:
        return None
    if scope.dims(node.output[0])[2:] == windows:
        return None
    dilation = spec.get("dilation", [1] * len(windows))
    extent = [d * (k - 1) + 1 for d, k in zip(dilation, spec["kernel"], strict=True)]
    before = [pair[0] for pair in spec["pad"]] if isinstance(spec.get("pad"), list) else [0] * len(windows)
    return pads_for_windows(windows, spec["input"][2:], extent, spec["stride"], before)


def _infer_with_true_windows(model: onnx.ModelProto) -> list[tuple[Scope, NodeProto]]:
    """Before opset 22, shape inference counts a last window that starts in the padding. No runtime does, so
    later layers would get wrong sizes. Such nodes are restated, for shape inference alone."""
    nodes = [node for _, node in Scope(model.graph).nodes()]
    originals: dict[int, NodeProto] = {}
    while True:
        inferred = list(_onnx_graph.infer(model).nodes())
        faults = ((i, pads) for i, pair in enumerate(inferred) if (pads := _true_pads(*pair)))
        place, pads = next(faults, (0, []))
        if not pads:
            return [(scope, originals.get(i, node)) for i, (scope, node) in enumerate(inferred)]
        originals[place] = inferred[place][1]
        kept = [a for a in originals[place].attribute if a.name not in ("pads", "auto_pad", "ceil_mode")]
        del nodes[place].attribute[:]
        flat_pads = [pair[side] for side in (0, 1) for pair in pads]
        nodes[place].attribute.extend([*kept, onnx.helper.make_attribute("pads", flat_pads)])
        _onnx_graph.forget_inner_shapes(model)


def import_model(
    source: onnx.ModelProto | str | os.PathLike[str],
    dims: Mapping[str, int],
    shapes: Mapping[str, Sequence[int]],
) -> Imported:
    model = _onnx_graph.load(source)
    _onnx_graph.set_dims(model, dims)
    _onnx_graph.set_input_shapes(model, shapes)
    imported = Imported()
    for scope, node in _infer_with_true_windows(model):
        layer = node.name or next(iter(node.output), node.op_type)
        try:
            if spec := _spec(scope, node):
                imported._add(layer, _quantized(scope, node, spec))
        except ValueError as refusal:
            imported.skipped.append((layer, str(refusal)))
    return imported
