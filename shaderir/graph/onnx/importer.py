"""Builds the graph of an ONNX model, node by node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.graphs import Graph
from shaderir.graph.nodes import GraphError, Node, Port
from shaderir.graph.onnx.flattening import LEFT_OUT, FlatModel, unused_name, users_operator
from shaderir.graph.onnx.host import ReferenceNode
from shaderir.graph.onnx.loading import ModelSource, load_model
from shaderir.graph.onnx.model import ModelNode, check_supported
from shaderir.graph.onnx.row import OnnxNode, Row
from shaderir.ops.arguments import Number, NumPyArray, number


def from_onnx(model: ModelSource) -> Graph:
    """The graph of a model, which is a ModelProto, its bytes or its path. Dynamic axes stay open."""
    graph = convert(FlatModel(load_model(model), {}, {}))
    graph.infer()
    return graph


def convert(flat: FlatModel) -> Graph:
    importer = _Importer(flat)
    for name, (shape, dtype) in flat.inputs.items():
        if name in flat.deciding or shape is None:
            raise GraphError(f"shapes are not known until input {name!r} is; onnx_backend runs such models")
        check_supported(dtype, f"input {name!r}")
        importer.ports[name] = importer.graph.input(name, shape, dtype)
    for node in flat.nodes:
        try:
            importer.add_node(node)
        except ArgumentError as error:
            raise node.error(error) from None
    for name in dict.fromkeys(flat.model.outputs):
        importer.graph.output(name, importer.port(name))
    return importer.graph


class _Importer:
    def __init__(self, flat: FlatModel) -> None:
        self.graph = Graph(flat.model.name)
        self.ports: dict[str, Port] = {}
        self._flat = flat
        self._weights: dict[int, Port] = {}  # By the identity of the array, which tied weights share.
        self._taken = {*flat.constants, *flat.inputs}

    def port(self, name: str) -> Port:
        """A constant becomes a weight only once something reads its elements."""
        if name in self.ports:
            return self.ports[name]
        array = self._flat.constants[name]
        if id(array) not in self._weights:
            self._weights[id(array)] = self._add_weight(name, array)
        return self._weights[id(array)]

    def add_node(self, node: ModelNode) -> None:
        result = self._converted(node)
        outputs = [result[i] for i in range(len(node.outputs))] if isinstance(result, Port) else result
        for index, name in enumerate(node.outputs):
            port = outputs[index] if index < len(outputs) else None
            if port:
                self.ports[name] = port
            elif name:
                raise ArgumentError(f"its output {index}, {name!r}, is not supported")

    def _converted(self, node: ModelNode) -> Port | Sequence[Port | None]:
        flat = self._flat
        row, is_known = flat.row_of(node), flat.is_known(node)
        if row is None and (operator := users_operator(node)):
            row = Row(partial(self._add_users_node, operator.name))
        # Work on weights alone goes to the device, where it is done once or as the weight is read.
        if row and row.convert and (not is_known or flat.from_shapes.isdisjoint(node.inputs)):
            try:
                return row.convert(self._view(node, row))
            except ArgumentError:
                if not is_known:
                    raise
        computed = [self.ports[name] for name in node.inputs if name and name not in flat.constants]
        return self._add(node, "on_host", *computed, function=ReferenceNode(node, flat.constants))

    def _add_users_node(self, operator: str, node: OnnxNode) -> Port:
        """An input that is left out keeps its place as an empty array."""
        inputs = [x or node.weight(np.empty(0, LEFT_OUT.dtype), "left_out") for x in node.inputs]
        port = node.add(operator, *inputs)
        # The attributes are not passed as keywords, because one may be called `name`.
        self.graph.nodes[port.name] = replace(self.graph.nodes[port.name], attributes=node.attributes)
        return port

    def _view(self, node: ModelNode, row: Row) -> OnnxNode:
        flat = self._flat
        # Nodes that are alike share their lists, but a user may change those of one node in the graph.
        attributes = {name: list(x) if isinstance(x, list) else x for name, x in node.attributes.items()}
        inputs: list[Port | Number | None] = [None] * len(node.inputs)
        for position, name in enumerate(node.inputs):
            if name and position in row.attribute_inputs:
                value = flat.constants[name].tolist() if name in flat.constants else self.ports[name]
                attributes[row.attribute_inputs[position]] = value
            elif name:
                value = self._number(name, node) if row.takes_numbers else None
                inputs[position] = self.port(name) if value is None else value
        while inputs and inputs[-1] is None:
            inputs.pop()
        return OnnxNode(
            inputs,
            attributes,
            node.outputs,
            node.opset,
            types=[flat.types.get(name) for name in node.inputs],
            constants=[flat.constants.get(name) for name in node.inputs],
            add=partial(self._add, node),
            weight=lambda x, suffix: self._add_weight(unused_name(f"{node.name}.{suffix}", self._taken), x),
        )

    def _number(self, name: str, node: ModelNode) -> Number | None:
        """The value of a scalar constant, if another of the inputs is computed and has its dtype."""
        flat = self._flat
        array = flat.constants.get(name)
        if array is None or array.ndim or array.dtype.kind not in "fiu":
            return None
        computed = [flat.types[x].dtype for x in node.inputs if x and x not in flat.constants]
        return array.item() if array.dtype in computed else None

    def _add(
        self, origin: ModelNode, operator: str, /, *sources: Any, suffix: str = "", **attributes: Any
    ) -> Port:
        """Adds a node to the graph. ONNX lets nodes share a name, so a taken one gets a number."""
        name = unused_name(f"{origin.name}.{suffix}" if suffix else origin.name, self._taken)
        inputs = [x if x is None or isinstance(x, Port) else number(x, "an input") for x in sources]
        supplied = users_operator(origin)
        built_in = supplied is None or supplied.name != operator
        self.graph.nodes[name] = Node(name, operator, tuple(inputs), attributes, built_in)
        return Port(name)

    def _add_weight(self, name: str, array: NumPyArray) -> Port:
        """Unlike `Graph.weight`, it makes no copy: nothing else can change the importer's arrays."""
        check_supported(array.dtype, f"constant {name!r}")
        self.graph.weights[name] = np.asarray(array, order="C").view()
        self.graph.weights[name].flags.writeable = False
        return Port(name)
