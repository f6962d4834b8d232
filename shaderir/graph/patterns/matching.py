"""What patterns use to look at steps and to make new ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from shaderir.graph.inference import Analysis
from shaderir.graph.nodes import Port
from shaderir.graph.steps import Step, new_step
from shaderir.ops.definition import Operator, Spec


class Values:
    """All that is known about the values of one schedule."""

    def __init__(self, steps: Sequence[Step], analysis: Analysis) -> None:
        self.steps = {step.name: step for step in steps}
        self.places = {step.name: place for place, step in enumerate(steps)}
        self.analysis = analysis


class Match:
    """One attempt to match a pattern that ends in `root`.

    `inner` names the steps that the pattern does away with, and `added` has those that its last step needs.
    """

    def __init__(self, values: Values, root: Step) -> None:
        self.inner: set[str] = set()
        self.added: list[Step] = []
        self._values, self._root = values, root

    def producer(self, source: Any, *operators: str) -> Step | None:
        """The step that computes a value, if it is built in and one of any `operators` that are named."""
        step = self._values.steps.get(source.name) if isinstance(source, Port) else None
        if step and step.operator.built_in and (not operators or step.operator.name in operators):
            return step
        return None

    def take(self, source: Any, *operators: str) -> Step | None:
        """The `producer`, which then counts as part of the pattern."""
        if step := self.producer(source, *operators):
            self.inner.add(step.name)
        return step

    def place(self, port: Port) -> int:
        """A value's place in the order of the steps."""
        return self._values.places.get(port.name, -1)

    def spec(self, port: Port) -> Spec:
        step = next((x for x in self.added if x.name == port.name), None) or self._values.steps.get(port.name)
        return (step.results if step else self._values.analysis.specs[port.name])[port.index]

    def shape(self, port: Port) -> tuple[int, ...]:
        return self.spec(port).shape

    def number(self, source: Any) -> float | None:
        """The value of a number, or of a float that is one element and known before the run."""
        if not isinstance(source, Port):
            return None if source is None else float(source)
        known = self._values.analysis.values.get(source.name)
        if known is None or self.spec(source).size != 1 or self.spec(source).dtype.kind != "f":
            return None
        return float(known[source.index].item())

    def beside_numbers(self, step: Step | None) -> Iterator[tuple[Port, float]]:
        """The other input of a sum or a product of which one is a number, and that number."""
        for source, other in both_ways(step):
            if isinstance(source, Port) and (number := self.number(other)) is not None:
                yield source, number

    def add(self, operator: Operator, *inputs: Any, **attributes: Any) -> Port:
        name = f"{self._root.name}.{operator.name}{len(self.added)}"
        while name in self._values.analysis.specs:
            name += "_"
        self.added.append(self._step(name, operator, inputs, attributes))
        return Port(name)

    def finish(self, operator: Operator, *inputs: Any, **attributes: Any) -> Step:
        """The step that takes the root's place and name."""
        return self._step(self._root.name, operator, inputs, attributes)

    def _step(self, name: str, operator: Operator, inputs: Sequence[Any], attributes: dict[str, Any]) -> Step:
        specs = [self.spec(x) if isinstance(x, Port) else x for x in inputs]
        return new_step(name, operator, inputs, specs, **attributes)


def both_ways(step: Step | None) -> list[tuple[Any, ...]]:
    """The two inputs of a step that commutes, in each order."""
    return [step.inputs, step.inputs[::-1]] if step else []
