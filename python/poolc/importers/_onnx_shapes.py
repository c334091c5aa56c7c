"""Finds the shapes that ONNX's shape inference misses or gets wrong, by helping it and running it again."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper
from onnx.reference import ReferenceEvaluator

from .._spec import OpenShape, pads_for_windows
from ._onnx_graph import MOST_CONSTANT_ELEMENTS, Scope, attributes_of, forget_inner_shapes, infer, is_standard
from ._onnx_windows import OPS, count_windows, window_keys

# What exporters compute shapes with. The first may give far more than they are given.
_GROWING = {"ConstantOfShape", "Expand", "Pad", "Range", "Tile"}
_ARITHMETIC = {
    *_GROWING,
    *("Abs", "Add", "Div", "Max", "Min", "Mod", "Mul", "Neg", "Pow", "Reciprocal", "Sqrt", "Sub"),
    *("Cast", "CastLike", "Ceil", "Clip", "Floor", "ReduceProd", "Round"),
    *("And", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or", "Where"),
    *("Concat", "Flatten", "Gather", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"),
}

# ONNX Runtime's own operators: a standard one that gives the same shape, and which inputs that takes.
_FIRST = slice(1)
_TWINS = {
    "QLinearAdd": ("Add", slice(0, 4, 3)),
    "QLinearMul": ("Mul", slice(0, 4, 3)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearConv": ("Conv", slice(0, 4, 3)),
    "QGemm": ("Gemm", slice(0, 4, 3)),
    "QLinearAveragePool": ("AveragePool", _FIRST),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", _FIRST),
    "NhwcMaxPool": ("MaxPool", _FIRST),
    "FusedConv": ("Conv", slice(2)),
    "FusedGemm": ("Gemm", slice(2)),
    **dict.fromkeys(["QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"], ("Identity", _FIRST)),
    **dict.fromkeys(["QuantizeLinear", "DequantizeLinear", "SkipLayerNormalization"], ("Identity", _FIRST)),
    **dict.fromkeys(["Gelu", "BiasGelu", "FastGelu", "QuickGelu"], ("Identity", _FIRST)),
}
_TYPED_BY_INPUT = {"QuantizeLinear": 2, "DequantizeLinear": 1, "QGemm": 8}
_TWIN_OPSET = 22  # The first whose pools count their windows as runtimes do.


def has_channels_last(node: NodeProto) -> bool:
    return node.op_type == "NhwcMaxPool" or bool(attributes_of(node).get("channels_last"))


def channels_first(shape: OpenShape) -> OpenShape:
    return shape[:1] + shape[-1:] + shape[1:-1]


def _contrib_element_type(scope: Scope, node: NodeProto, first_input: str) -> int:
    place = _TYPED_BY_INPUT.get(node.op_type)
    if place is None:
        return scope.element_type(first_input)
    if place < len(node.input) and node.input[place]:
        return scope.element_type(node.input[place])
    return TensorProto.UINT8 if node.op_type == "QuantizeLinear" else TensorProto.FLOAT


def _contrib_type(scope: Scope, node: NodeProto) -> onnx.TypeProto | None:
    name, places = _TWINS[node.op_type]
    schema, inputs = onnx.defs.get_schema(name, _TWIN_OPSET), node.input[places]
    if not inputs or not all(map(scope.has_rank, inputs)):
        return None
    shapes = [scope.open_shape(value) for value in inputs]
    if has_channels_last(node):
        shapes[0] = channels_first(shapes[0])
    types = {
        str(i): helper.make_tensor_type_proto(TensorProto.FLOAT, shape) for i, shape in enumerate(shapes)
    }
    twin = helper.make_node(name, list(types), ["y"])
    twin.attribute.extend(attribute for attribute in node.attribute if attribute.name in schema.attributes)
    try:
        result = onnx.shape_inference.infer_node_outputs(schema, twin, types)["y"]
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return None
    shape = [dim.dim_value if dim.HasField("dim_value") else None for dim in result.tensor_type.shape.dim]
    if not shape or any(size is not None and size < 1 for size in shape):
        return None
    if has_channels_last(node):
        shape = [shape[0], *shape[2:], shape[1]]
    return helper.make_tensor_type_proto(_contrib_element_type(scope, node, inputs[0]), shape)


def _unpool_type(scope: Scope, node: NodeProto) -> onnx.TypeProto | None:
    try:
        shape = [int(size) for size in scope.constant(node.input[2]).flat]
    except ValueError:
        return None
    return helper.make_tensor_type_proto(scope.element_type(node.input[0]), shape)


def _says_more(found: onnx.TypeProto, scope: Scope, name: str) -> bool:
    sizes = sum(dim.dim_value > 0 for dim in found.tensor_type.shape.dim)
    return not scope.has_rank(name) or sizes > sum(size is not None for size in scope.open_shape(name))


def _declare(scope: Scope, node: NodeProto, own: Scope) -> bool:
    """Gives a type to the result of a node that inference cannot see through."""
    result, found = node.output[0], None
    if scope.has_shape(result):
        return False
    if node.domain == "com.microsoft" and node.op_type in _TWINS:
        found = _contrib_type(scope, node)
    elif is_standard(node) and node.op_type == "MaxUnpool" and len(node.input) > 2:
        found = _unpool_type(scope, node)
    if found is None or not _says_more(found, scope, result):
        return False
    return own.declare(result, found) and scope.declare(result, found)


def _evaluate(scope: Scope, node: NodeProto, opset: int) -> Any:
    """Raises ValueError unless the node gives a small constant."""
    if node.op_type == "Shape":
        attributes = attributes_of(node)
        return np.array(scope.shape(node.input[0])[attributes.get("start") : attributes.get("end")], np.int64)
    if node.op_type not in _ARITHMETIC:
        raise ValueError
    inputs = {name: scope.constant(name) for name in node.input if name}
    sizes = [value.size for value in inputs.values()]
    if node.op_type in _GROWING:
        sizes.append(math.prod(scope.shape(node.output[0])))
    if max(sizes) > MOST_CONSTANT_ELEMENTS:
        raise ValueError
    values = [helper.make_empty_tensor_value_info(name) for name in (*inputs, node.output[0])]
    graph = helper.make_graph([node], "constant", values[:-1], values[-1:])
    try:
        return np.asarray(ReferenceEvaluator(graph, opsets={"": opset}).run(None, inputs)[0])  # type: ignore[index]
    except Exception as error:  # It passes on whatever NumPy raises for a faulty node.
        raise ValueError from error


def _fold(scope: Scope, node: NodeProto, own: NodeProto, opset: int) -> bool:
    if not is_standard(node) or len(node.output) != 1:
        return False
    try:
        value = onnx.numpy_helper.from_array(_evaluate(scope, node, opset))
    except ValueError:
        return False
    constant = helper.make_node("Constant", [], node.output, node.name, value=value)
    own.CopyFrom(constant)
    node.CopyFrom(constant)  # The nodes that follow need not wait for the next inference.
    return True


def _correct_windows(scope: Scope, node: NodeProto, own: NodeProto) -> bool:
    """Before opset 22, inference counts a last window that starts in the padding. No runtime does, so later
    layers would get wrong sizes. Such a node is given the pads that need no ceil_mode."""
    if node.op_type not in OPS or not is_standard(node) or not attributes_of(node).get("ceil_mode"):
        return False
    try:
        shape, window = scope.open_shape(node.input[0]), window_keys(attributes_of(node))
        windows = count_windows(shape, window)
    except ValueError:
        return False
    inferred = scope.dims(node.output[0])[2:]
    if len(inferred) == len(windows) and all(m in (None, n) for m, n in zip(windows, inferred, strict=True)):
        return False
    dilation = window.get("dilation", [1] * len(windows))
    extent = [d * (k - 1) + 1 for d, k in zip(dilation, window["kernel"], strict=True)]
    before = (
        [pair[0] for pair in window["pad"]] if isinstance(window.get("pad"), list) else [0] * len(windows)
    )
    # Along an open axis, any pad will do.
    pads = pads_for_windows(
        [m or 1 for m in windows], [n or 1 for n in shape[2:]], extent, window["stride"], before
    )
    kept = [each for each in node.attribute if each.name not in ("pads", "auto_pad", "ceil_mode")]
    del own.attribute[:]
    own.attribute.extend([*kept, helper.make_attribute("pads", [pair[i] for i in (0, 1) for pair in pads])])
    return True


def nodes_with_shapes(
    model: onnx.ModelProto, lacks_facts: Callable[[Scope, NodeProto], bool]
) -> list[tuple[Scope, NodeProto]]:
    """Works on `model` until no node lacks facts, or no more can be found. Pools come back as they were."""
    own = list(Scope(model.graph).nodes())
    opset = max((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=1)
    corrected: dict[int, NodeProto] = {}
    while True:
        inferred = list(infer(model).nodes())
        place = next((i for i, pair in enumerate(inferred) if _correct_windows(*pair, own[i][1])), None)
        if place is not None:
            corrected[place] = inferred[place][1]
            forget_inner_shapes(model)
            continue
        helped = False
        if any(lacks_facts(*pair) for pair in inferred):
            for (scope, node), (own_scope, own_node) in zip(inferred, own, strict=True):
                if node.input and node.output:
                    helped |= _fold(scope, node, own_node, opset) or _declare(scope, node, own_scope)
        if not helped:
            return [(scope, corrected.get(i, node)) for i, (scope, node) in enumerate(inferred)]
