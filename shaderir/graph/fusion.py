"""Decides which values need no memory, because the one kernel that reads them can compute them.

Such a value stays an expression. A kernel's limits play no part here: an expression that grows too
large for one kernel is cut when it is written.
"""

from __future__ import annotations

from collections.abc import Hashable

from shaderir.graph.nodes import Port
from shaderir.graph.steps import Schedule, Step

_IN_MEMORY = object()


def fused_groups(schedule: Schedule) -> list[list[Step]]:
    """The steps in groups, in order. Only a group's last step is stored, or read by another group."""
    # For each value, the places that need it: memory, or an expression. An expression is known by the
    # node that stores it, or by the node and input whose kernel takes it.
    places: dict[str, set[Hashable]] = {port.name: {_IN_MEMORY} for port in schedule.outputs}
    groups: list[list[Step]] = []
    read_by: dict[str, list[Step]] = {}  # A group that reads each value. For a fused value there is no other.
    for step in reversed(schedule.steps):
        node, operator, outputs = step.node, step.operator, step.results
        expression: Hashable = node.name
        if len(outputs) == 1 and len(places[node.name]) == 1 and _IN_MEMORY not in places[node.name]:
            (expression,) = places[node.name]
            group = read_by[node.name]
        else:
            groups.append(group := [])
        group.append(step)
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
            read_by[source.name] = group
    return [group[::-1] for group in reversed(groups)]
