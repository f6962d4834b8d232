"""Builds the graph of an ONNX model, node by node."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.graphs import Graph
from shaderir.graph.nodes import GraphError, Port
from shaderir.graph.onnx.model import (
    ModelSource,
    OpenShape,
    array_of,
    check_supported,
    declared,
    dense_array_of,
    fed_inputs,
    import_onnx,
    load_model,
    name_of,
    node_error,
    nodes_in_order,
    opset_of,
    shape_inputs,
)
from shaderir.graph.onnx.rows import ROWS, OnnxNode
from shaderir.ops.arguments import Number, NumPyArray
from shaderir.ops.dtypes import STORABLE, DType

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, ValueInfoProto

_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def from_onnx(model: ModelSource) -> Graph:
    """The graph of a model, which is a ModelProto, its bytes or its path. Dynamic axes stay open."""
    graph = convert(load_model(model), {}, {})
    graph.infer()
    return graph


def convert(model: ModelProto, values: Mapping[str, NumPyArray], shapes: Mapping[str, OpenShape]) -> Graph:
    """`values` makes some inputs constants. `shapes` replace what is declared, and any initializer."""
    importer = _Importer(model, values)
    fed = {value.name for value in fed_inputs(model)}.difference(values).union(shapes)
    for value in model.graph.input:
        if value.name in fed:
            importer.add_input(value, shapes.get(value.name))
    for node in nodes_in_order(model):
        try:
            importer.add_node(node)
        except ArgumentError as error:
            raise node_error(node, error) from None
    for name in dict.fromkeys(value.name for value in model.graph.output):
        importer.graph.output(name, importer.port(name))
    return importer.graph


class _Importer:
    def __init__(self, model: ModelProto, values: Mapping[str, NumPyArray]) -> None:
        self.graph = Graph(model.graph.name or "model")
        self._opset = opset_of(model)
        self._constants = {tensor.name: array_of(tensor) for tensor in model.graph.initializer}
        self._constants |= {
            sparse.values.name: dense_array_of(sparse) for sparse in model.graph.sparse_initializer
        }
        self._constants |= values
        self._ports: dict[str, Port] = {}
        self._dtypes: dict[str, DType] = {}
        self._shape_inputs = shape_inputs(model)
        self._taken = {*self._constants, *(value.name for value in model.graph.input)}
        self._taken.update(
            name for node in model.graph.node if node.op_type == "Constant" for name in node.output
        )

    def add_input(self, value: ValueInfoProto, given: OpenShape | None) -> None:
        self._constants.pop(value.name, None)
        shape, dtype = declared(value)
        shape = shape if given is None else given
        if value.name in self._shape_inputs or shape is None:
            raise GraphError(
                f"shapes are not known until input {value.name!r} is; onnx_backend runs such models"
            )
        check_supported(dtype, f"input {value.name!r}")
        self._define(value.name, self.graph.input(value.name, shape, dtype), dtype)

    def port(self, name: str) -> Port:
        """A constant becomes a weight only once something reads its elements."""
        if name not in self._ports:
            if name not in self._constants:
                raise GraphError(f"nothing produces {name!r}")
            array = self._constants[name]
            check_supported(array.dtype, f"constant {name!r}")
            self._define(name, self.graph.weight(name, array), array.dtype)
        return self._ports[name]

    def add_node(self, node: NodeProto) -> None:
        attributes = {attribute.name: _value_of(attribute) for attribute in node.attribute}
        if node.op_type == "Constant":
            self._constants[node.output[0]] = _constant(attributes)
        elif node.op_type == "Identity" and node.input[0] in self._constants:
            self._rename_constant(node.input[0], node.output[0])
        else:
            self._convert(node, attributes)

    def _rename_constant(self, old: str, new: str) -> None:
        """Exporters tie weights with Identity nodes. Both names get the one weight."""
        array = self._constants[new] = self._constants[old]
        if array.dtype in STORABLE and new not in self._shape_inputs:
            self._define(new, self.port(old), array.dtype)

    def _convert(self, node: NodeProto, attributes: dict[str, Any]) -> None:
        row, names = ROWS[node.op_type], []
        for position, name in enumerate(node.input):
            if position not in row.attribute_inputs:
                names.append(name)
            elif name:
                attributes[row.attribute_inputs[position]] = self._integers(name)
        while names and not names[-1]:
            names.pop()
        if not names:
            raise ArgumentError("it has no inputs")
        sources: list[Port | Number | None] = []
        for name in names:
            number = self._number(name, names) if row.takes_numbers else None
            sources.append(self.port(name) if name and number is None else number)
        dtype = next(self._dtypes[name] for name in names if name in self._dtypes)
        add = partial(self._add, name_of(node))
        result = row.convert(OnnxNode(sources, attributes, len(node.output), self._opset, dtype, add))
        for index, name in enumerate(node.output):
            if name:
                self._define(name, result[index], dtype)

    def _add(self, stem: str, operator: str, /, *sources: Any, suffix: str = "", **attributes: Any) -> Port:
        """Adds a node to the graph. ONNX lets nodes share a name, so a taken one gets a number."""
        name = stem = f"{stem}.{suffix}" if suffix else stem
        serials = count(len(self._taken))
        while name in self._taken:
            name = f"{stem}_{next(serials)}"
        self._taken.add(name)
        return self.graph.node(operator, *sources, name=name, **attributes)

    def _integers(self, name: str) -> list[int]:
        array = self._constants.get(name)
        if array is None or array.dtype.kind not in "iu" or array.ndim != 1:
            raise ArgumentError(
                f"{name!r} must be a list of integers that is a constant or an input of the model"
            )
        return [int(n) for n in array]

    def _number(self, name: str, inputs: list[str]) -> Number | None:
        """The value of a scalar constant, if another of the inputs is computed and has its dtype."""
        array = self._constants.get(name)
        if array is None or array.ndim or array.dtype.kind == "b":
            return None
        computed = [self._dtypes[x] for x in inputs if x in self._dtypes and x not in self._constants]
        return array.item() if array.dtype in computed else None

    def _define(self, name: str, port: Port, dtype: DType) -> None:
        self._ports[name], self._dtypes[name] = port, dtype


def _value_of(attribute: Any) -> Any:
    value = import_onnx().helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _constant(attributes: dict[str, Any]) -> NumPyArray:
    if len(attributes) != 1:
        raise ArgumentError("it must have exactly one value")
    ((kind, value),) = attributes.items()
    if kind in ("value", "sparse_value"):
        return array_of(value) if kind == "value" else dense_array_of(value)
    return np.array(value, _CONSTANT_DTYPES.get(kind))
