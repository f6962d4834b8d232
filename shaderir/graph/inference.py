"""Infers every shape and dtype of a graph, and evaluates the nodes that depend only on shapes and weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.checking import Checked, checked_use
from shaderir.graph.host_nodes import ON_HOST
from shaderir.graph.nodes import GraphError, Node, Port, attribute_ports, blamed_on
from shaderir.graph.open_lengths import OpenLength, Symbol, apply_rule, open_lengths_in, with_names
from shaderir.graph.weight_files import check_readable
from shaderir.graph.wiring import Wiring
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.definition import Operator, Spec, as_list, check_describable


class Analysis(NamedTuple):
    """Each is by the name of an input, weight or node."""

    specs: dict[str, list[Spec]]
    values: dict[str, list[NumPyArray]]  # Of the weights, and of the nodes that are evaluated on the host.
    checked: dict[str, Checked]


def analyse(wiring: Wiring, sizes: Mapping[str, int], earlier: Analysis | None = None) -> Analysis:
    """`sizes` has every open length. Given an `earlier` analysis, it visits only the nodes that change."""
    start = earlier or _of_weights(wiring)
    analysis = Analysis(dict(start.specs), dict(start.values), dict(start.checked))
    changed = set()
    for name, (shape, dtype) in wiring.graph.inputs.items():
        analysis.specs[name] = [Spec(tuple(sizes.get(n, n) for n in shape), dtype)]
        if analysis.specs[name] != start.specs.get(name):
            check_describable(analysis.specs[name][0], f"input {name!r}")
            changed.add(name)
    for node in wiring.order:
        name = node.name
        if earlier and changed.isdisjoint(wiring.feeders[name]):
            continue
        operator = wiring.operators[name]
        with blamed_on(node):
            if operator is ON_HOST:
                _call_on_host(node, analysis)
            else:
                _infer(node, checked_use(operator, *_arguments(node, wiring, analysis)), analysis)
                if name in wiring.on_host:
                    _evaluate(node, operator, analysis)
        if not (earlier and _is_same(name, earlier, analysis)):
            changed.add(name)
    _check_outputs(wiring, analysis)
    return analysis


def infer_open(wiring: Wiring, sizes: Mapping[str, int], strict: bool = True) -> dict[str, list[Spec]]:
    """The specs, with strings for the lengths that `sizes` leaves open.

    A node is left out if even its rank waits for those lengths. `apply_rule` says what `strict` does.
    """
    analysis = _of_weights(wiring)
    lengths: dict[Any, Any] = dict(sizes)
    for name, (shape, dtype) in wiring.graph.inputs.items():
        lengths |= {n: OpenLength((Symbol(n),)) for n in shape if isinstance(n, str) and n not in lengths}
        analysis.specs[name] = [Spec(tuple(lengths.get(n, n) for n in shape), dtype)]
    for node in wiring.order:
        has_specs = all(name in analysis.specs for name in wiring.feeders[node.name])
        if has_specs and all(port.name in analysis.values for port in attribute_ports(node).values()):
            with blamed_on(node):
                _infer_open_node(node, wiring, analysis, strict)
    _check_outputs(wiring, analysis)
    return {name: list(map(with_names, specs)) for name, specs in analysis.specs.items()}


def _infer_open_node(node: Node, wiring: Wiring, analysis: Analysis, strict: bool) -> None:
    operator = wiring.operators[node.name]
    if operator is ON_HOST:
        if all(port.name in analysis.values for port in node.ports):
            _call_on_host(node, analysis)
        return
    inputs, given = _arguments(node, wiring, analysis)
    if open_lengths_in([x for x in inputs if isinstance(x, Spec)]):
        specs, attributes = operator.checked_inputs(inputs), operator.checked_attributes(given)

        def rule(trial: list[Spec | None]) -> list[Spec]:
            return as_list(operator.result(trial, attributes))

        if outputs := apply_rule(rule, specs, strict, operator.built_in):
            analysis.specs[node.name] = outputs
        return
    _infer(node, checked_use(operator, inputs, given), analysis)
    has_values = all(port.name in analysis.values for port in node.ports)
    if node.name in wiring.on_host and (has_values or not operator.reads_elements):
        _evaluate(node, operator, analysis)


def _of_weights(wiring: Wiring) -> Analysis:
    weights = wiring.graph.weights
    specs = {name: [Spec(array.shape, array.dtype)] for name, array in weights.items()}
    return Analysis(specs, {name: [array] for name, array in weights.items()}, {})


def _arguments(node: Node, wiring: Wiring, analysis: Analysis) -> tuple[list[Any], dict[str, Any]]:
    """The node's inputs, with specs for ports, and its attributes, with numbers or lists for ports."""
    for label, port in wiring.ports[node.name].items():
        if problem := _missing_output(port, analysis):
            raise ArgumentError(f"{label} {problem}")
    attributes = {
        name: analysis.values[x.name][x.index].tolist() if isinstance(x, Port) else x
        for name, x in node.attributes.items()
    }
    return looked_up(node, analysis.specs), attributes


def looked_up(node: Node, outputs: Mapping[str, Sequence[Any]]) -> list[Any]:
    """The node's inputs, with each port replaced by its entry in `outputs`."""
    return [outputs[x.name][x.index] if isinstance(x, Port) else x for x in node.inputs]


def _infer(node: Node, checked: Checked, analysis: Analysis) -> None:
    analysis.specs[node.name], analysis.checked[node.name] = as_list(checked.result), checked


def _evaluate(node: Node, operator: Operator, analysis: Analysis) -> None:
    inputs, attributes, _ = analysis.checked[node.name]
    if operator.reads_elements:
        arrays = looked_up(node, analysis.values)
        check_readable(arrays)
    else:  # Stand-ins of the right shapes, which take no memory.
        arrays = [spec and np.broadcast_to(np.zeros((), spec.dtype), spec.shape) for spec in inputs]
    analysis.values[node.name] = operator.evaluate(arrays, attributes)


def _call_on_host(node: Node, analysis: Analysis) -> None:
    arrays = node.attributes["function"](*looked_up(node, analysis.values))
    specs = [Spec(array.shape, array.dtype) for array in arrays]
    analysis.values[node.name], analysis.specs[node.name] = arrays, specs
    analysis.checked[node.name] = Checked([], {}, specs)


def _is_same(name: str, earlier: Analysis, later: Analysis) -> bool:
    if earlier.specs[name] != later.specs[name]:
        return False
    pairs = zip(earlier.values.get(name, ()), later.values.get(name, ()), strict=True)
    return all(_contents(old) == _contents(new) for old, new in pairs)


def _contents(array: NumPyArray) -> object:
    """Bytes tell 0.0 from -0.0, and make a NaN equal to itself. Those of objects would be mere addresses."""
    return array.tolist() if array.dtype.hasobject else array.tobytes()


def _check_outputs(wiring: Wiring, analysis: Analysis) -> None:
    for name, port in wiring.graph.outputs.items():
        if port.name in analysis.specs and (problem := _missing_output(port, analysis)):
            raise GraphError(f"output {name!r} {problem}")


def _missing_output(port: Port, analysis: Analysis) -> str:
    outputs = len(analysis.specs[port.name])
    return (
        "" if 0 <= port.index < outputs else f"is output {port.index} of {port.name!r}, which has {outputs}"
    )
