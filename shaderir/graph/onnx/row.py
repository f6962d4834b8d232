"""What a row is: the rule that says what one ONNX operator becomes in a graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.host import DerivedAttribute
from shaderir.graph.onnx.model import ModelNode, OpenShape, ValueType
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.dtypes import DType


@dataclass
class OnnxNode:
    """A node as its row sees it. Inputs and outputs have ONNX's positions."""

    # Each is a port, or a number if the row `takes_numbers`. It is None if it is left out or has become
    # an attribute, and the list does not end with None.
    inputs: list[Any]
    attributes: dict[str, Any]  # Those that the model gives, and the row's `attribute_inputs`.
    outputs: tuple[str, ...]  # Their names. One that is left out is "".
    opset: int
    types: list[ValueType | None]  # Of the inputs.
    constants: list[NumPyArray | None]  # The values of the inputs that are constants.
    add: Callable[..., Port]  # As `Graph.node`. The new node is named after this one, and any `suffix=`.
    weight: Callable[[NumPyArray, str], Port]  # Adds an array, named after this node and a suffix.

    @property
    def dtype(self) -> DType:
        return self.dtype_of(0)

    def input(self, position: int) -> Any:
        return self.inputs[position] if position < len(self.inputs) else None

    def constant(self, position: int) -> NumPyArray | None:
        return self.constants[position] if position < len(self.constants) else None

    def wants(self, output: int) -> bool:
        return output < len(self.outputs) and bool(self.outputs[output])

    def dtype_of(self, position: int) -> DType:
        return self._type(position).dtype

    def declared_shape(self, position: int = 0) -> OpenShape | None:
        return self._type(position).shape

    def rank(self, position: int = 0) -> int:
        """Prefer an operator that needs no rank, such as one that takes negative axes: few are unknown."""
        shape = self.declared_shape(position)
        if shape is None:
            raise ArgumentError(f"the rank of input {position} is not known before the model runs")
        return len(shape)

    def derived(self, function: Callable[..., Any], *values: Any) -> Any:
        """An attribute that is `function(*values)`, where a value may be a port that shapes decide.

        The function sees numbers and lists. It must be at the top of its module, so that graphs pickle.
        """
        ports = [value for value in values if isinstance(value, Port)]
        if not ports:
            return function(*values)
        derive = DerivedAttribute(function, values)
        return self.add("on_host", *ports, function=derive, suffix=repr(derive))

    def single(self, attribute: str) -> Any:
        """An attribute that is one number, which exporters also write as a list of one."""
        return self.derived(_only_item, self.attributes.get(attribute))

    def _type(self, position: int) -> ValueType:
        known = self.types[position] if position < len(self.types) else None
        if known is None:
            raise ArgumentError(f"input {position} is missing")
        return known


def _only_item(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


class Row(NamedTuple):
    # Returns a port whose outputs are the node's, in order, or a port (or None) for each output.
    # It raises ArgumentError to refuse. It is None for an operator that only the host evaluates.
    convert: Callable[[OnnxNode], Port | Sequence[Port | None]] | None
    # By position, the inputs that decide shapes, and the attribute that each becomes. That is a number or
    # a list if the input is a constant, and a port if it is computed from shapes.
    attribute_inputs: Mapping[int, str] = MappingProxyType({})
    takes_numbers: bool = False  # A scalar constant arrives as a number, which costs a kernel no binding.
    # Whether the row takes a node, given the types of all values by name. If not, ONNX's function does.
    when: Callable[[ModelNode, Mapping[str, ValueType]], bool] | None = None
    # The types of its outputs, given that of its first input, for an operator outside ONNX's own domain.
    # Without it, they have that input's dtype and no known rank.
    types: Callable[[ModelNode, ValueType], list[ValueType]] | None = None


def plain(
    operator: str,
    fixed: Mapping[str, Any] | None = None,
    attribute_inputs: Mapping[int, str] | None = None,
    takes_numbers: bool = False,
    **renamed: str,
) -> Row:
    """One of our operators. Attributes are `renamed` as ours=ONNX's; `fixed` has defaults and the rest."""

    def convert(node: OnnxNode) -> Port:
        given = {
            ours: node.attributes[theirs] for ours, theirs in renamed.items() if theirs in node.attributes
        }
        return node.add(operator, *node.inputs, **{**(fixed or {}), **given})

    return Row(convert, attribute_inputs or {}, takes_numbers)
