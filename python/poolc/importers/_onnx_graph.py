"""An ONNX model with its shapes inferred, and what a node can see of it."""

import os
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

# Shape inference reads the values of small constants alone, such as shapes and axes.
_MOST_CONSTANT_BYTES = 1 << 16


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for subgraph in _subgraphs(node):
            yield from all_graphs(subgraph)


def _declared(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    return [*graph.value_info, *graph.output, *graph.input]


class Scope:
    """The values of a graph, and of the graphs around it."""

    def __init__(self, graph: onnx.GraphProto, outer: "Scope | None" = None) -> None:
        self.graph = graph
        self._types: ChainMap[str, onnx.TypeProto] = outer._types.new_child() if outer else ChainMap()
        self._constants: ChainMap[str, onnx.TensorProto] = (
            outer._constants.new_child() if outer else ChainMap()
        )
        self.producers: ChainMap[str, onnx.NodeProto] = outer.producers.new_child() if outer else ChainMap()
        self.consumers: dict[str, list[onnx.NodeProto | None]] = {}
        """None stands for whoever reads a graph's output."""

        for tensor in graph.initializer:
            self._constants[tensor.name] = tensor
            self._types[tensor.name] = onnx.helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        self._types.update({value.name: value.type for value in _declared(graph)})
        self.producers.update({name: node for node in graph.node for name in node.output})
        for inner in all_graphs(graph):
            for node in inner.node:
                for name in node.input:
                    self.consumers.setdefault(name, []).append(node)
            for output in inner.output:
                self.consumers.setdefault(output.name, []).append(None)

    def nodes(self) -> Iterator[tuple["Scope", onnx.NodeProto]]:
        for node in self.graph.node:
            yield self, node
            for subgraph in _subgraphs(node):
                yield from Scope(subgraph, self).nodes()

    def element_type(self, name: str) -> int:
        return self._types[name].tensor_type.elem_type if name in self._types else onnx.TensorProto.UNDEFINED

    def dims(self, name: str) -> list[int | str]:
        """Empty if even the rank is unknown."""
        dims = self._types[name].tensor_type.shape.dim if name in self._types else []
        return [dim.dim_value if dim.dim_value > 0 else dim.dim_param or "?" for dim in dims]

    def shape(self, name: str) -> list[int]:
        dims = self.dims(name)
        sizes = [dim for dim in dims if isinstance(dim, int)]
        if not dims:
            raise ValueError(f'shape inference found no shape for "{name}"')
        if sizes != dims:
            raise ValueError(
                f'"{name}" has the shape {dims}; give the sizes of the inputs with --dim or --shape'
            )
        return sizes

    def constant(self, name: str) -> NDArray[Any]:
        tensor, node = self._constants.get(name), self.producers.get(name)
        if node is not None and node.op_type == "Identity":
            return self.constant(node.input[0])
        if node is not None and node.op_type == "Constant" and node.attribute:
            value = onnx.helper.get_attribute_value(node.attribute[0])
            if not isinstance(value, onnx.TensorProto):
                return np.asarray(value)
            tensor = value
        if tensor is None or onnx.external_data_helper.uses_external_data(tensor):
            raise ValueError(f'"{name}" is no constant inside the model file')
        return onnx.numpy_helper.to_array(tensor)


def load(source: onnx.ModelProto | str | os.PathLike[str]) -> onnx.ModelProto:
    """A model of our own to change, with its functions inlined and without its weights."""
    model = onnx.ModelProto()
    if isinstance(source, onnx.ModelProto):
        model.CopyFrom(source)
    else:
        try:
            model = onnx.load(source, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise ValueError(f"not an ONNX model ({error})") from None
    if not model.HasField("graph") or not model.opset_import:
        raise ValueError("not an ONNX model (it lacks a graph or an operator set)")
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) > _MOST_CONSTANT_BYTES:
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def forget_inner_shapes(model: onnx.ModelProto) -> None:
    for graph in all_graphs(model.graph):
        for value in [*graph.value_info, *graph.output]:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")


def set_input_shapes(model: onnx.ModelProto, shapes: Mapping[str, Sequence[int]]) -> None:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = {value.name: value.type.tensor_type for value in model.graph.input if value.name not in weights}
    for name, shape in shapes.items():
        if name not in inputs:
            raise ValueError(f'there is no input "{name}"; the inputs are {list(inputs)}')
        dims = inputs[name].shape.dim
        if dims and len(dims) != len(shape):
            raise ValueError(f'the input "{name}" has {len(dims)} axes, not {len(shape)}')
        if any(0 < dim.dim_value != size for dim, size in zip(dims, shape, strict=False)):
            forget_inner_shapes(model)
        del dims[:]
        dims.extend(onnx.TensorShapeProto.Dimension(dim_value=size) for size in shape)


def set_dims(model: onnx.ModelProto, sizes: Mapping[str, int]) -> None:
    values = [value for graph in all_graphs(model.graph) for value in _declared(graph)]
    dims = [dim for value in values for dim in value.type.tensor_type.shape.dim]
    names = sorted({dim.dim_param for dim in dims if dim.dim_param})
    for name in sizes:
        if name not in names:
            raise ValueError(f'there is no symbolic dimension "{name}"; the model has {names or "none"}')
    for dim in dims:
        if dim.dim_param in sizes:
            dim.dim_value = sizes[dim.dim_param]
        elif dim.dim_value < 0:  # some exporters' way to say that it is open
            dim.ClearField("dim_value")


def infer(model: onnx.ModelProto) -> Scope:
    try:
        return Scope(onnx.shape_inference.infer_shapes(model, data_prop=True).graph)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise ValueError(f"shape inference failed: {error}") from None
