"""The graph that users build."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, filterfalse
from typing import Any, TypeAlias

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device
from shaderir.graph import display
from shaderir.graph.compiled import CompiledGraph
from shaderir.graph.inference import infer_open
from shaderir.graph.inputs import checked_sizes
from shaderir.graph.nodes import GraphError, GraphParts, Node, Port
from shaderir.graph.wiring import Wiring
from shaderir.ops.arguments import Number, as_operand, check_dtype, integer, number, storable_dtype
from shaderir.ops.definition import Spec, check_describable

# What feeds a node: a port, the name of one, a number, or None for an input that is left out for now.
Source: TypeAlias = Port | str | Number | None


class Graph(GraphParts):
    """Named inputs, weights, nodes and outputs. Nothing runs until it is compiled."""

    def __init__(self, name: str = "graph") -> None:
        super().__init__(_checked_name(name))

    def input(self, name: str, shape: Sequence[int | str | None], dtype: Any = np.float32) -> Port:
        """A length that is a string is left open, and is the same wherever it appears. None is "batch"."""
        label = f"input {self._unused(name)!r}"
        if not isinstance(shape, list | tuple):
            raise GraphError(f"{label}: shape must be a tuple, not {shape!r}")
        lengths = [
            n if isinstance(n, str) else "batch" if n is None else integer(n, f"{label}: a length")
            for n in shape
        ]
        if any(isinstance(n, int) and n < 0 for n in lengths):
            raise GraphError(
                f"{label}: shape {tuple(shape)} has a negative length; an open one is a name, as 'batch'"
            )
        try:
            spec = Spec(tuple(lengths), storable_dtype(dtype, label))
            check_describable(spec, label)
        except ArgumentError as error:
            raise GraphError(str(error)) from None
        self.inputs[name] = spec
        return Port(name)

    def weight(self, name: str, array: Any) -> Port:
        """A constant. The graph keeps a read-only copy."""
        label = f"weight {self._unused(name)!r}"
        given = np.asarray(as_operand(array, label))
        self.weights[name] = np.array(given, check_dtype(given.dtype, label), order="C")
        self.weights[name].flags.writeable = False
        return Port(name)

    def node(self, operator: str, /, *inputs: Source, name: str | None = None, **attributes: Any) -> Port:
        """Adds a node and returns its first output. Its inputs may name nodes that are added later."""
        if not isinstance(operator, str):
            raise GraphError(f"an operator is given by its name, as 'matmul', not as {operator!r}")
        if name is None:
            names = (f"{operator}_{serial}" for serial in count(len(self.nodes)))
            name = next(filterfalse(self._has, names))
        sources = tuple(_source(source, f"node {name!r}: input {i}") for i, source in enumerate(inputs))
        try:
            attributes = copy.deepcopy(attributes)
        except TypeError as error:
            raise GraphError(f"node {name!r}: its attributes cannot be copied: {error}") from None
        self.nodes[self._unused(name)] = Node(name, operator, sources, attributes)
        return Port(name)

    def connect(self, node: Port | str, index: int, source: Source) -> None:
        """Feeds a node's input from `source`, in place of whatever fed it."""
        name = node.name if isinstance(node, Port) else _checked_name(node)
        if name not in self.nodes:
            raise GraphError(f"there is no node {name!r}{did_you_mean(name, self.nodes)}")
        inputs = list(self.nodes[name].inputs)
        if not 0 <= integer(index, "index") < len(inputs):
            raise self.nodes[name].error(f"it has {len(inputs)} inputs, so there is no input {index}")
        inputs[index] = _source(source, f"node {name!r}: input {index}")
        self.nodes[name] = replace(self.nodes[name], inputs=tuple(inputs))

    def output(self, name: str, source: Port | str | None = None) -> None:
        """Names a result. By default it is the input, weight or node of the same name."""
        if _checked_name(name) in self.outputs:
            raise GraphError(f"there is already an output {name!r}")
        port = _source(name if source is None else source, f"output {name!r}")
        if not isinstance(port, Port):
            raise GraphError(f"output {name!r} must be a port or a name, not a number")
        self.outputs[name] = port

    def infer(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> dict[Port, Spec]:
        """The shape and dtype of every value, with some open lengths fixed, as in `infer(batch=8)`.

        A value is left out if not even its rank can be told before the other lengths are known.
        """
        specs = infer_open(Wiring(self), checked_sizes(self, sizes, named))
        return {Port(name, index): spec for name in specs for index, spec in enumerate(specs[name])}

    def compile(
        self, backend: str = "vulkan", *, device: Device | None = None, fuse: bool = True
    ) -> CompiledGraph:
        """Checks the graph as it is now, and prepares it to run."""
        return CompiledGraph(self.clone(), backend, device, fuse)

    def clone(self) -> Graph:
        """A graph that can be changed apart from this one. The two share their read-only weights."""
        other = Graph(self.name)
        other.inputs, other.weights, other.outputs = dict(self.inputs), dict(self.weights), dict(self.outputs)
        other.nodes = copy.deepcopy(self.nodes)
        return other

    def to_mermaid(self) -> str:
        """A Mermaid flowchart."""
        return display.mermaid(self, self._known_specs())

    def __str__(self) -> str:
        return display.text(self, self._known_specs())

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: {len(self.nodes)} nodes>"

    def _known_specs(self) -> dict[Port, Spec]:
        """A graph with a mistake in it still prints, which helps to find the mistake."""
        try:
            return self.infer()
        except ArgumentError:
            weights = {name: Spec(array.shape, array.dtype) for name, array in self.weights.items()}
            return {Port(name): spec for name, spec in (self.inputs | weights).items()}

    def _has(self, name: str) -> bool:
        return name in self.inputs or name in self.weights or name in self.nodes

    def _unused(self, name: str) -> str:
        if self._has(_checked_name(name)):
            raise GraphError(f"the graph already has an input, weight or node named {name!r}")
        return name


def _checked_name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise GraphError(f"a name must be a string that is not empty, not {name!r}")
    return name


def _source(source: Any, label: str) -> Port | Number | None:
    if source is None:
        return None
    if isinstance(source, Port):
        return Port(_checked_name(source.name))[source.index]
    if isinstance(source, str):
        return Port(source)
    if isinstance(source, int | float | np.number):
        return number(source, label)
    raise GraphError(
        f"{label} must be a port, a name or a number, not {type(source).__name__}; "
        "an array goes in through graph.weight(name, array)"
    )
