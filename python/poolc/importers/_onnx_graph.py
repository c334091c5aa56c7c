"""An ONNX model with its shapes inferred, and what a node can see of it."""

import math
import os
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from .._spec import OpenShape

# Shape inference reads the values of small constants alone, such as shapes and axes.
_MOST_CONSTANT_BYTES = 1 << 16
MOST_CONSTANT_ELEMENTS = 1 << 8


def is_standard(node: onnx.NodeProto) -> bool:
    return node.domain in ("", "ai.onnx")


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

    def has_rank(self, name: str) -> bool:
        return name in self._types and self._types[name].tensor_type.HasField("shape")

    def has_shape(self, name: str) -> bool:
        return self.has_rank(name) and all(isinstance(dim, int) for dim in self.dims(name))

    def _is_settled(self, name: str, known: Callable[[str], bool]) -> bool:
        """An empty constant looks as if it had an open size."""
        node = self.producers.get(name)
        return known(name) or name in self._constants or (node is not None and not node.input)

    def _why_not(self, known: Callable[[str], bool], name: str) -> str:
        """Goes back to where the ranks or the sizes were lost."""
        passed = {name}
        while (node := self.producers.get(name)) is not None:
            unknown = [value for value in node.input if value and not self._is_settled(value, known)]
            if not unknown or unknown[0] in passed:
                operator = f"{node.domain or 'ai.onnx'}.{node.op_type}"
                return f'shape inference finds no sizes for "{name}", the result of {operator}'
            name = unknown[0]
            passed.add(name)
        shape = f"the shape {self.dims(name)}" if self.dims(name) else "no shape"
        return f'"{name}" has {shape}; give the sizes of the inputs with --dim or --shape'

    def shape(self, name: str) -> list[int]:
        if not self.has_shape(name):
            raise ValueError(self._why_not(self.has_shape, name))
        return list(map(int, self.dims(name)))

    def open_shape(self, name: str) -> OpenShape:
        if not self.has_rank(name):
            raise ValueError(self._why_not(self.has_rank, name))
        return [dim if isinstance(dim, int) else None for dim in self.dims(name)]

    def declare(self, name: str, found: onnx.TypeProto) -> bool:
        """Writes a value's type into the graph. False if it was there already."""
        values = [value for value in _declared(self.graph) if value.name == name]
        if values and all(value.type == found for value in values):
            return False
        for value in values or [self.graph.value_info.add(name=name)]:
            value.type.CopyFrom(found)
        self._types[name] = found
        return True

    def constant(self, name: str) -> NDArray[Any]:
        tensor, node = self._constants.get(name), self.producers.get(name)
        if node is not None and node.op_type == "Identity":
            return self.constant(node.input[0])
        if node is not None and node.op_type == "Constant" and node.attribute:
            value = onnx.helper.get_attribute_value(node.attribute[0])
            if not isinstance(value, onnx.TensorProto):
                return np.asarray(value)
            tensor = value
        if tensor is None:
            raise ValueError(f'"{name}" is no constant')
        if onnx.external_data_helper.uses_external_data(tensor):
            raise ValueError(f'"{name}" lies in a file of external data that could not be read')
        return onnx.numpy_helper.to_array(tensor)


def _load_small_tensors(model: onnx.ModelProto, folder: str) -> None:
    """Scales, axes and pads may lie among the weights. If they are missing, only their layers are."""
    for graph in all_graphs(model.graph):
        values = [
            attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t")
        ]
        for tensor in filter(onnx.external_data_helper.uses_external_data, [*graph.initializer, *values]):
            if math.prod(tensor.dims) <= MOST_CONSTANT_ELEMENTS:
                with suppress(OSError, ValueError, onnx.checker.ValidationError):
                    onnx.external_data_helper.load_external_data_for_tensor(tensor, folder)
                    tensor.data_location = onnx.TensorProto.DEFAULT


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
        _load_small_tensors(model, os.path.dirname(os.path.abspath(source)))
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
