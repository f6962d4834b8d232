"""Decides which values need no memory, because the one kernel that reads them can compute them.

Such a value stays an expression. A kernel's limits play no part here: an expression that grows too
large for one kernel is cut when it is written.
"""

from __future__ import annotations

from collections.abc import Hashable

from shaderir.graph.nodes import Port
from shaderir.graph.steps import Schedule

_IN_MEMORY = object()


def fused_nodes(schedule: Schedule) -> set[str]:
    """The nodes whose result is computed where it is read."""
    # For each value, the places that need it: memory, or an expression. An expression is known by the
    # node that stores it, or by the node and input whose kernel takes it.
    places: dict[str, set[Hashable]] = {port.name: {_IN_MEMORY} for port in schedule.outputs}
    fused = set()
    for step in reversed(schedule.steps):
        node, operator, outputs = step.node, step.operator, step.results
        expression: Hashable = node.name
        if len(outputs) == 1 and len(places[node.name]) == 1 and _IN_MEMORY not in places[node.name]:
            (expression,) = places[node.name]
            fused.add(node.name)
        for index, source in enumerate(node.inputs):
            if not isinstance(source, Port):
                continue
            place: Hashable
            if not operator.input_at(index).fused:
                place = _IN_MEMORY
            elif not operator.elementwise:
                place = node.name, index
            elif (spec := step.checked.inputs[index]) and spec.shape == step.shape:
                place = expression
            else:  # A smaller value would be computed again for each element that it is broadcast to.
                place = _IN_MEMORY
            places.setdefault(source.name, set()).add(place)
    return fused
