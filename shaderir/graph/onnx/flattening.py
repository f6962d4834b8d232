"""Reduces a model to nodes that a graph can hold, and decides where each will run.

Functions are inlined, small constants are folded, and every value gets a dtype and, where possible, a rank.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import GraphError
from shaderir.graph.onnx.functions import inlined, standard_function
from shaderir.graph.onnx.host import ReferenceNode, is_repeatable
from shaderir.graph.onnx.model import Model, ModelNode, OpenShape, ValueType
from shaderir.graph.onnx.row import Row
from shaderir.graph.onnx.rows import ROWS
from shaderir.graph.onnx.value_types import is_standard, output_types
from shaderir.graph.weight_files import check_readable
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.definition import REGISTRY, Operator, Spec, as_list
from shaderir.ops.dtypes import F32

LEFT_OUT = ValueType((0,), F32)  # What a user's operator gets for an optional input that is not given.
# A node that reads a larger constant is left to the device, which can view or convert a weight as it reads.
_LARGEST_FOLDED = 1024
_READS_ONLY_SHAPES = ("Shape", "Size")
_CONSTANT_DTYPES = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}
_WHY_UNSUPPORTED = {
    **dict.fromkeys(("If", "Loop", "Scan", "SequenceMap"), "control flow"),
    **dict.fromkeys(("NonZero", "Compress", "Unique", "NonMaxSuppression"), "its shape depends on data"),
    "ai.onnx.ml.ZipMap": "it returns dicts; export with options={'zipmap': False}",
}


class FlatModel:
    """`values` makes some inputs constants. `shapes` replace what is declared, and any initializer."""

    def __init__(
        self, model: Model, values: Mapping[str, NumPyArray], shapes: Mapping[str, OpenShape]
    ) -> None:
        check_readable(model.constants.values())
        self.model = model
        self.constants = {name: x for name, x in model.constants.items() if name not in shapes} | dict(values)
        self.inputs = {
            name: ValueType(shapes.get(name, shape), dtype)
            for name, (shape, dtype) in model.inputs.items()
            if name not in self.constants
        }
        self.types = {name: ValueType(x.shape, x.dtype) for name, x in self.constants.items()} | self.inputs
        self.nodes: list[ModelNode] = []
        self.known = set(self.constants)  # The values that constants and shapes decide.
        self.from_shapes: set[str] = set()  # Those of them that depend on a shape.
        self._taken = {*self.types, *(name for node in model.nodes for name in node.outputs)}
        for node in model.nodes:
            self._add(node)
        for name in model.outputs:
            if name not in self.types:
                raise GraphError(f"nothing produces {name!r}")
        self.nodes = self._needed_nodes()
        self._check_operators()
        self.deciding = self._deciding_inputs()

    def row_of(self, node: ModelNode) -> Row | None:
        row = ROWS.get(node.operator)
        return row if row and (row.when is None or row.when(node, self.types)) else None

    def is_known(self, node: ModelNode) -> bool:
        """Whether the host can evaluate the node before any input's elements are known."""
        return (
            self.known.issuperset(filter(None, node.inputs))
            and is_standard(node.operator, node.opset)
            and is_repeatable(node.operator)
            and _WHY_UNSUPPORTED.get(node.operator) != "control flow"
        )

    def _add(self, node: ModelNode) -> None:
        for name in node.inputs:
            if name and name not in self.types:
                raise node.error(f"nothing produces {name!r}")
        if function := self._function_of(node):
            for inner in inlined(node, function, self._unused):
                self._add(inner)
        elif (arrays := self._folded(node)) is not None:
            for name, array in zip(node.outputs, arrays, strict=False):
                if name:
                    self.constants[name], self.types[name] = array, ValueType(array.shape, array.dtype)
                    self.known.add(name)
        else:
            self._keep(node)

    def _function_of(self, node: ModelNode) -> Any:
        if self.row_of(node) or users_operator(node) or node.operator == "Constant":
            return None
        # A function of the model's cannot redefine one of ONNX's own operators.
        own = None if is_standard(node.operator, node.opset) else self.model.functions.get(node.operator)
        return own or standard_function(node, self.types)

    def _folded(self, node: ModelNode) -> list[NumPyArray] | None:
        if node.operator == "Constant":
            if len(node.attributes) != 1:
                raise node.error("it must have exactly one value")
            ((kind, value),) = node.attributes.items()
            return [np.asarray(value, _CONSTANT_DTYPES.get(kind))]
        if not all(name in self.constants for name in node.inputs if name):
            return None
        arrays = [self.constants[name] for name in node.inputs if name]
        if node.operator == "Identity":  # Exporters tie weights so. Both names get the one array.
            return arrays
        is_large = any(array.size > _LARGEST_FOLDED for array in arrays)
        if not self.is_known(node) or (is_large and node.operator not in _READS_ONLY_SHAPES):
            return None
        try:
            return ReferenceNode(node, self.constants)()
        except ArgumentError as error:
            raise node.error(error) from None

    def _keep(self, node: ModelNode) -> None:
        self.nodes.append(node)
        outputs = [name for name in node.outputs if name]
        first = next((self.types[name] for name in node.inputs if name), LEFT_OUT)
        if (row := self.row_of(node)) and row.types:
            found = dict(zip(node.outputs, row.types(node, first), strict=False))
        else:
            found = output_types(node, self.types, self.constants) or self._types_by_user(node)
        self.types |= {name: found.get(name, ValueType(None, first.dtype)) for name in outputs}
        reads_shapes = node.operator in _READS_ONLY_SHAPES
        if reads_shapes or self.is_known(node):
            self.known.update(outputs)
            if reads_shapes or not self.from_shapes.isdisjoint(node.inputs):
                self.from_shapes.update(outputs)

    def _types_by_user(self, node: ModelNode) -> dict[str, ValueType]:
        """What a user's shape rule tells of dtypes and ranks, with 1 for each open length."""
        operator = users_operator(node)
        if operator is None:
            return {}
        inputs = [self.types.get(name, LEFT_OUT) for name in node.inputs]
        while inputs and inputs[-1] is LEFT_OUT:
            inputs.pop()
        specs = [Spec(tuple(n if isinstance(n, int) else 1 for n in x.shape or ()), x.dtype) for x in inputs]
        with suppress(Exception):  # The rule may refuse those lengths in any way.
            return {
                name: ValueType(tuple(f"{name}.{axis}" for axis in range(len(shape))), dtype)
                for name, (shape, dtype) in zip(
                    node.outputs, as_list(operator.result(specs, node.attributes)), strict=False
                )
            }
        return {}

    def _unused(self, stem: str) -> str:
        return unused_name(stem, self._taken)

    def _needed_nodes(self) -> list[ModelNode]:
        needed, nodes = set(self.model.outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(filter(None, node.inputs))
                nodes.append(node)
        return nodes[::-1]

    def _check_operators(self) -> None:
        lacking = {
            node.operator
            for node in self.nodes
            if not (self.row_of(node) or users_operator(node) or self.is_known(node))
        }
        if lacking:
            names = [f"{x} ({_WHY_UNSUPPORTED[x]})" if x in _WHY_UNSUPPORTED else x for x in sorted(lacking)]
            advice = "; register_operator can supply one" if lacking - _WHY_UNSUPPORTED.keys() else ""
            raise GraphError(f"the model has operators that are not supported: {', '.join(names)}{advice}")

    def _deciding_inputs(self) -> set[str]:
        """The inputs whose values decide shapes, such as one that is the second input of a Reshape.

        Such an input reaches its node as it is, or is a list of integers that other nodes work on first.
        """
        readers: dict[str, ModelNode] = {}  # For each value that decides shapes, the node whose shapes.
        for node in reversed(self.nodes):
            reader = next((readers[name] for name in node.outputs if name in readers), None)
            row = self.row_of(node)
            for position, name in enumerate(node.inputs):
                if not name or name in self.known:
                    continue
                if row and position in row.attribute_inputs:
                    readers[name] = node
                elif reader:
                    shape, dtype = self.types[name]
                    is_list = dtype.kind in "iub" and len(shape or ()) <= 1
                    if name in self.inputs and not is_list and shape != ():
                        raise reader.error(f"its shape depends on the data of input {name!r}")
                    readers[name] = reader
        return readers.keys() & self.inputs.keys()


def users_operator(node: ModelNode) -> Operator | None:
    """What `register_operator` has supplied for the node, with or without the domain in its name."""
    operator = REGISTRY.get(node.operator) or REGISTRY.get(node.op_type)
    return operator if operator and not operator.built_in else None


def unused_name(stem: str, taken: set[str]) -> str:
    """`stem`, with a number if it is taken. The name is taken from then on."""
    name, serials = stem, count(len(taken))
    while name in taken:
        name = f"{stem}_{next(serials)}"
    taken.add(name)
    return name
