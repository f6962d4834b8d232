"""A graph as text and as a Mermaid flowchart."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, takewhile
from typing import TYPE_CHECKING

from shaderir.graph.nodes import Node, Port, Spec, shown

if TYPE_CHECKING:
    from shaderir.graph.graphs import Graph


def text(graph: Graph, specs: Mapping[Port, Spec]) -> str:
    lines = [f"graph {shown(graph.name)}"]
    lines += [f"  input {shown(name)}: {specs[Port(name)]}" for name in graph.inputs]
    lines += [f"  weight {shown(name)}: {specs[Port(name)]}" for name in graph.weights]
    for name, node in graph.nodes.items():
        inputs = [
            _port(x, specs) if isinstance(x, Port) else "?" if x is None else repr(x) for x in node.inputs
        ]
        results = ", ".join(map(str, _results(name, specs)))
        call = f"{shown(node.operator)}({', '.join(inputs + _attributes(node))})"
        lines.append(f"  {shown(name)} = {call}{results and ' -> '}{results}")
    lines += [f"  output {shown(name)} = {_port(port, specs)}" for name, port in graph.outputs.items()]
    return "\n".join(lines)


def mermaid(graph: Graph, specs: Mapping[Port, Spec]) -> str:
    """Boxes are numbered, and names appear only in their labels, escaped."""
    boxes = {name: f"n{i}" for i, name in enumerate([*graph.inputs, *graph.weights, *graph.nodes])}
    lines = [f"{boxes[name]}([{_label(name)}])" for name in graph.inputs]
    lines += [f"{boxes[name]}[({_label(name)})]" for name in graph.weights]
    edges = []
    for name, node in graph.nodes.items():
        details = [repr(x) for x in node.inputs if isinstance(x, int | float)] + _attributes(node)
        lines.append(f"{boxes[name]}[{_label(name, ' '.join([node.operator, *details]))}]")
        edges += [(port, boxes[name]) for port in node.ports]
    for i, (name, port) in enumerate(graph.outputs.items()):
        lines.append(f"o{i}([{_label(name)}])")
        edges.append((port, f"o{i}"))
    for port, target in edges:
        if port.name in boxes:
            words = [f"[{port.index}]"] * _is_one_of_many(port, specs) + (
                [str(specs[port])] if port in specs else []
            )
            caption = f"|{_label(' '.join(words))}|" if words else ""
            lines.append(f"{boxes[port.name]} -->{caption} {target}")
    return "\n    ".join(["flowchart TD", *lines])


def _results(name: str, specs: Mapping[Port, Spec]) -> list[Spec]:
    return [specs[port] for port in takewhile(specs.__contains__, (Port(name, i) for i in count()))]


def _is_one_of_many(port: Port, specs: Mapping[Port, Spec]) -> bool:
    return bool(port.index) or port[1] in specs


def _port(port: Port, specs: Mapping[Port, Spec]) -> str:
    return shown(port.name) + f"[{port.index}]" * _is_one_of_many(port, specs)


def _attributes(node: Node) -> list[str]:
    return [f"{shown(key)}={value!r}" for key, value in node.attributes.items()]


def _label(*lines: str) -> str:
    """Mermaid reads `#35;` as the character of that code, and as nothing else."""
    escaped = [
        "".join(c if c.isalnum() or c in " _.,=-[]()" else f"#{ord(c)};" for c in line) for line in lines
    ]
    return '"' + "<br/>".join(escaped) + '"'
