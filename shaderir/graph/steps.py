"""What a run computes once its lengths are known: the nodes that need the device, as checked steps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from shaderir.graph.checking import Checked, checked_use
from shaderir.graph.inference import Analysis
from shaderir.graph.nodes import Node, Port
from shaderir.graph.wiring import Wiring
from shaderir.ops.definition import Operator, Spec, as_list


class Step(NamedTuple):
    """A node of the graph, or one that stands for several. `checked` has its attributes."""

    node: Node
    operator: Operator
    checked: Checked

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def inputs(self) -> tuple[Any, ...]:
        return self.node.inputs

    @property
    def attributes(self) -> dict[str, Any]:
        return self.checked.attributes

    @property
    def results(self) -> list[Spec]:
        return as_list(self.checked.result)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.results[0].shape


class Schedule(NamedTuple):
    """Any other port that the steps read is a weight or a value from the host."""

    inputs: dict[Port, Spec]
    steps: list[Step]
    outputs: list[Port]


def schedule_of(wiring: Wiring, analysis: Analysis) -> Schedule:
    graph = wiring.graph
    return Schedule(
        {Port(name): analysis.specs[name][0] for name in graph.inputs},
        [Step(node, wiring.operators[node.name], analysis.checked[node.name]) for node in wiring.computed],
        list(graph.outputs.values()),
    )


def new_step(
    name: str, operator: Operator, inputs: Sequence[Any], specs: Sequence[Any], **given: Any
) -> Step:
    """`specs` has a spec in place of each port among the inputs."""
    return Step(Node(name, operator.name, tuple(inputs)), operator, checked_use(operator, specs, given))


def needed_steps(steps: Sequence[Step], outputs: Iterable[Port]) -> list[Step]:
    needed = {port.name for port in outputs}
    for step in reversed(steps):
        if step.name in needed:
            needed.update(port.name for port in step.node.ports)
    return [step for step in steps if step.name in needed]
