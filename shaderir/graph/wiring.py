"""What a graph's connections decide, whatever its lengths: the order of its nodes, and where each runs."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from shaderir.core.errors import did_you_mean
from shaderir.graph.nodes import GraphError, GraphParts, Node, Port, attribute_ports, blamed_on
from shaderir.ops.definition import Operator, find

_Key = TypeVar("_Key")


class Wiring:
    """A graph's nodes with their operators, their order, and whether the host or the device runs each.

    Operators are looked up only here, so a compiled graph still runs after one of them is unregistered.
    """

    def __init__(self, graph: GraphParts) -> None:
        self.graph = graph
        self.operators: dict[str, Operator] = {}  # By the name of the node.
        self.feeders: dict[str, list[str]] = {}  # The names that a node's inputs and attributes refer to.
        self.ports: dict[str, dict[str, Port]] = {}  # Those inputs and attributes, by what errors call them.
        self._names = {*graph.inputs, *graph.weights, *graph.nodes}
        for name, node in graph.nodes.items():
            with blamed_on(node):
                self.operators[name] = find(node.operator, node.built_in)
            self.ports[name] = ports = _labelled_ports(node)
            for label, port in ports.items():
                if problem := self._unconnected(port):
                    raise node.error(f"{label} {problem}")
            self.feeders[name] = [port.name for port in ports.values()]
        for name, port in graph.outputs.items():
            if problem := self._unconnected(port):
                raise GraphError(f"output {name!r} {problem}")
        self.order = self._ordered()
        self.on_host = self._found_on_host()
        self.computed = self._computed_in_each_run()

    def downstream_of(self, names: Iterable[str]) -> set[str]:
        """Those names, and the nodes that depend on them in any way."""
        reached = set(names)
        for node in self.order:
            if not reached.isdisjoint(self.feeders[node.name]):
                reached.add(node.name)
        return reached

    def up_to(self, names: Iterable[str]) -> Wiring:
        """A wiring whose `order` has only those nodes, and the ones that they depend on."""
        needed, part = set(names), copy.copy(self)
        for node in reversed(self.order):
            if node.name in needed:
                needed.update(self.feeders[node.name])
        part.order = [node for node in self.order if node.name in needed]
        return part

    def _unconnected(self, port: Port) -> str:
        if port.name in self._names:
            return ""
        return f"is not connected: nothing is named {port.name!r}{did_you_mean(port.name, self._names)}"

    def _ordered(self) -> list[Node]:
        nodes = self.graph.nodes
        try:
            return [nodes[name] for name in in_dependency_order(self.feeders)]
        except CycleError as error:
            cycle = error.args[1]
            raise nodes[cycle[0]].error(f"it feeds itself: {' -> '.join(map(repr, cycle))}") from None

    def _found_on_host(self) -> set[str]:
        """The nodes that are evaluated along with the shapes, once for each set of lengths.

        They read only shapes and weights. One that reads weights alone still runs on the device,
        once, unless an attribute or another such node needs its value.
        """
        knowable, on_host = set(self.graph.weights), set[str]()
        for node in self.order:
            operator, names = self.operators[node.name], [port.name for port in node.ports]
            if not operator.reads_elements or (operator.built_in and knowable.issuperset(names)):
                knowable.add(node.name)
                if operator.plan is None or not on_host.isdisjoint(names):
                    on_host.add(node.name)
            elif operator.built_in and operator.plan is None:
                raise node.error("its inputs must depend only on shapes and weights")
        for node in reversed(self.order):
            for name, port in attribute_ports(node).items():
                if port.name not in knowable:
                    raise node.error(f"attribute {name!r} must depend only on shapes and weights")
                on_host.add(port.name)
            if node.name in on_host and self.operators[node.name].reads_elements:
                on_host.update(port.name for port in node.ports)
        return on_host - set(self.graph.weights)

    def _computed_in_each_run(self) -> list[Node]:
        """The other nodes whose elements some output depends on, in order."""
        needed = {port.name for port in self.graph.outputs.values()} - self.on_host
        for node in reversed(self.order):
            if node.name in needed:
                needed.update(port.name for port in node.ports if port.name not in self.on_host)
        return [node for node in self.order if node.name in needed]


def _labelled_ports(node: Node) -> dict[str, Port]:
    inputs = {f"input {index}": x for index, x in enumerate(node.inputs) if isinstance(x, Port)}
    return inputs | {f"attribute {name!r}": port for name, port in attribute_ports(node).items()}


def in_dependency_order(feeders: Mapping[_Key, Collection[_Key]]) -> list[_Key]:
    """The keys, each after those of its feeders that are keys too. Raises graphlib's CycleError.

    An order that is already right is kept, because authors write a value close to its use, and a
    value that lives briefly can share its memory.
    """
    place = {key: index for index, key in enumerate(feeders)}
    if all(place.get(feeder, -1) < place[key] for key in feeders for feeder in feeders[key]):
        return list(feeders)
    return [key for key in TopologicalSorter(feeders).static_order() if key in place]
