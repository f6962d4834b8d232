"""A graph as text and as a Mermaid flowchart."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, takewhile

from shaderir.graph.nodes import GraphParts, Node, Port, attribute_ports
from shaderir.ops.definition import Spec, shown


def text(graph: GraphParts, specs: Mapping[Port, Spec]) -> str:
    lines = [f"graph {shown(graph.name)}"]
    lines += [f"  input {shown(name)}: {specs[Port(name)]}" for name in graph.inputs]
    lines += [f"  weight {shown(name)}: {specs[Port(name)]}" for name in graph.weights]
    for name, node in graph.nodes.items():
        arguments = [_source(x, specs) for x in node.inputs] + _attributes(node, specs)
        line = f"  {shown(name)} = {shown(node.operator)}({', '.join(arguments)})"
        results = ", ".join(map(str, _results(name, specs)))
        lines.append(f"{line} -> {results}" if results else line)
    lines += [f"  output {shown(name)} = {_port(port, specs)}" for name, port in graph.outputs.items()]
    return "\n".join(lines)


def mermaid(graph: GraphParts, specs: Mapping[Port, Spec]) -> str:
    """Boxes are numbered, and names appear only in their labels, escaped."""
    boxes = {name: f"n{i}" for i, name in enumerate([*graph.inputs, *graph.weights, *graph.nodes])}
    lines = [f"{boxes[name]}([{_label(name)}])" for name in graph.inputs]
    lines += [f"{boxes[name]}[({_label(name)})]" for name in graph.weights]
    edges = []
    for name, node in graph.nodes.items():
        details = [repr(x) for x in node.inputs if isinstance(x, int | float)] + _attributes(node, specs)
        lines.append(f"{boxes[name]}[{_label(name, ' '.join([node.operator, *details]))}]")
        edges += [(port, boxes[name]) for port in (*node.ports, *attribute_ports(node).values())]
    for i, (name, port) in enumerate(graph.outputs.items()):
        lines.append(f"o{i}([{_label(name)}])")
        edges.append((port, f"o{i}"))
    for port, target in edges:
        if port.name in boxes:
            words = [f"[{port.index}]"] if _is_one_of_many(port, specs) else []
            words += [str(specs[port])] if port in specs else []
            caption = f"|{_label(' '.join(words))}|" if words else ""
            lines.append(f"{boxes[port.name]} -->{caption} {target}")
    return "\n    ".join(["flowchart TD", *lines])


def _results(name: str, specs: Mapping[Port, Spec]) -> list[Spec]:
    return [specs[port] for port in takewhile(specs.__contains__, (Port(name, i) for i in count()))]


def _is_one_of_many(port: Port, specs: Mapping[Port, Spec]) -> bool:
    return bool(port.index) or port[1] in specs


def _port(port: Port, specs: Mapping[Port, Spec]) -> str:
    return f"{shown(port.name)}[{port.index}]" if _is_one_of_many(port, specs) else shown(port.name)


def _source(source: object, specs: Mapping[Port, Spec]) -> str:
    if isinstance(source, Port):
        return _port(source, specs)
    return "?" if source is None else repr(source)


def _attributes(node: Node, specs: Mapping[Port, Spec]) -> list[str]:
    return [
        f"{shown(key)}={_port(value, specs) if isinstance(value, Port) else repr(value)}"
        for key, value in node.attributes.items()
    ]


def _label(*lines: str) -> str:
    """Mermaid reads `#35;` as the character of that code, and as nothing else."""
    escaped = [
        "".join(c if c.isalnum() or c in " _.,=-[]()" else f"#{ord(c)};" for c in line) for line in lines
    ]
    return '"' + "<br/>".join(escaped) + '"'
