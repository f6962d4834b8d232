"""Checks a graph's wiring, orders its nodes, and infers every shape and dtype."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.graph import registry
from shaderir.graph.builtin_operators import BUILTINS, called
from shaderir.graph.nodes import GraphError, Node, Port, Spec, blamed_on
from shaderir.graph.open_sizes import OpenSizes
from shaderir.graph.registry import Definition
from shaderir.ops.operands import check_dtype, integers, number_for

if TYPE_CHECKING:
    from shaderir.graph.graphs import Graph


class Analysis(NamedTuple):
    order: list[Node]  # Each node after those that feed it.
    specs: dict[str, list[Spec]]  # The outputs of every input, weight and node.

    def spec(self, port: Port) -> Spec:
        return self.specs[port.name][port.index]


def definitions_for(graph: Graph) -> dict[str, Definition]:
    found = {}
    for node in graph.nodes.values():
        with blamed_on(node):
            found[node.operator] = registry.find(node.operator)
    return found


def analyse(graph: Graph, definitions: Mapping[str, Definition], sizes: Mapping[str, int]) -> Analysis:
    """`sizes` fixes open lengths by name; the others stay open."""
    open_sizes = OpenSizes()
    specs = {name: [Spec(array.shape, array.dtype)] for name, array in graph.weights.items()}
    for name, (shape, dtype) in graph.inputs.items():
        specs[name] = [Spec(open_sizes.stand_ins(tuple(sizes.get(n, n) for n in shape)), dtype)]
    analysis = Analysis(_ordered(graph), specs)
    for node in analysis.order:
        with blamed_on(node):
            result = called(
                definitions[node.operator].infer, _input_specs(node, specs), dict(node.attributes)
            )
            specs[node.name] = [Spec(open_sizes.stand_ins(s.shape), s.dtype) for s in _checked(result)]
    for name, port in graph.outputs.items():
        if problem := _unconnected(port, specs):
            raise GraphError(f"output {name!r} {problem}")
    return analysis


def needed(graph: Graph, order: list[Node]) -> list[Node]:
    """The nodes that some output depends on."""
    names = {port.name for port in graph.outputs.values()}
    for node in reversed(order):
        if node.name in names:
            names.update(port.name for port in node.ports)
    return [node for node in order if node.name in names]


def _ordered(graph: Graph) -> list[Node]:
    """In the order they were added, which keeps values short-lived, except for those wired backwards."""
    feeders = {
        n.name: [port.name for port in n.ports if port.name in graph.nodes] for n in graph.nodes.values()
    }
    place = {name: i for i, name in enumerate(graph.nodes)}
    if all(place[feeder] < place[name] for name in feeders for feeder in feeders[name]):
        return list(graph.nodes.values())
    try:
        return [graph.nodes[name] for name in TopologicalSorter(feeders).static_order()]
    except CycleError as error:
        cycle = error.args[1]
        raise graph.nodes[cycle[0]].error(f"it feeds itself: {' -> '.join(map(repr, cycle))}") from None


def _input_specs(node: Node, specs: dict[str, list[Spec]]) -> list[Spec]:
    for index, source in enumerate(node.inputs):
        if not isinstance(source, int | float) and (problem := _unconnected(source, specs)):
            raise ArgumentError(f"input {index} {problem}")
    arrays = [specs[port.name][port.index] for port in node.ports]
    inputs = []
    for index, source in enumerate(node.inputs):
        if isinstance(source, int | float):
            if not arrays or node.operator not in BUILTINS:
                raise ArgumentError(f"input {index} is a number, where an array is needed; make it a weight")
            number_for(source, arrays[0].dtype, f"input {index}")
        inputs.append(
            specs[source.name][source.index] if isinstance(source, Port) else Spec((), arrays[0].dtype)
        )
    return inputs


def _unconnected(port: Port | None, specs: dict[str, list[Spec]]) -> str:
    if port is None:
        return "is not connected"
    if port.name not in specs:
        return f"is not connected: nothing is named {port.name!r}{did_you_mean(port.name, specs)}"
    if not 0 <= port.index < len(specs[port.name]):
        return f"is output {port.index} of {port.name!r}, which has {len(specs[port.name])}"
    return ""


def _checked(result: Any) -> list[Spec]:
    results = [result] if isinstance(result, Spec) else result
    if not (isinstance(results, list | tuple) and results and all(isinstance(r, Spec) for r in results)):
        raise ArgumentError(f"its shape rule must return a Spec or a list of them, not {result!r}")
    specs = [
        Spec(integers(r.shape, "a shape"), check_dtype(np.dtype(r.dtype), "its result")) for r in results
    ]
    if any(n < 0 for spec in specs for n in spec.shape):
        raise ArgumentError(f"its shape rule returned a negative length: {result!r}")
    return specs
