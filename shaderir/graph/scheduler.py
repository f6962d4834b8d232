"""Turns a graph, with all of its lengths known, into a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from shaderir.device import DeviceInfo
from shaderir.graph.fusion import fused_groups
from shaderir.graph.inference import Analysis
from shaderir.graph.nodes import Port, blamed_on
from shaderir.graph.steps import Schedule, Step
from shaderir.ops.pending import as_result, plan_operator, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.memory import Buffer, Window
from shaderir.ops.plan.plan import Dispatch, Plan
from shaderir.ops.plan.tensor import Tensor


class _PlannedGroup(NamedTuple):
    """What a group of steps added to a plan. With other numbers and names, it serves any group like it."""

    steps: Sequence[Step]
    numbers: list[int]  # Of the buffers that it was given, and then of its own.
    buffers: list[Buffer]
    dispatches: list[Dispatch]
    outputs: list[Tensor]

    def add_again(self, p: PlanBuilder, steps: Sequence[Step], given: Sequence[int]) -> list[Tensor]:
        own = range(len(p.buffers), len(p.buffers) + len(self.buffers))
        numbers = dict(zip(self.numbers, (*given, *own), strict=True))
        names = {old.name: new.name for old, new in zip(self.steps, steps, strict=True)}
        p.buffers += self.buffers
        for dispatch in self.dispatches:
            windows = [Window(w.name, numbers[w.buffer], *w[2:]) for w in dispatch.windows]
            nodes = [names[name] for name in dispatch.nodes]
            p.dispatches.append(dispatch._replace(windows=tuple(windows), nodes=tuple(nodes)))
        return [output._replace(buffer=numbers[output.buffer]) for output in self.outputs]


class Scheduler:
    """Groups of steps that are alike are planned once, so a model's layers cost little more than one.

    It remembers those of its last plan, so that a new length replans only the groups that it affects.
    """

    def __init__(self, info: DeviceInfo, fuse: bool) -> None:
        self._info, self._fuse = info, fuse
        self._last: dict[Hashable, _PlannedGroup] = {}

    def plan(self, schedule: Schedule, analysis: Analysis) -> tuple[Plan, dict[int, Port]]:
        """The plan, and the weight or host value that fills each of its given constant buffers."""
        p = PlanBuilder(self._info)
        tensors = {port: p.input(*spec) for port, spec in schedule.inputs.items()}
        computed = {step.name for step in schedule.steps}
        sources: dict[int, Port] = {}
        for port in [port for step in schedule.steps for port in step.node.ports] + schedule.outputs:
            if port.name not in computed and port not in tensors:
                tensors[port] = p.constant(*analysis.specs[port.name][port.index])
                sources[tensors[port].buffer] = port

        planned: dict[Hashable, _PlannedGroup] = {}
        users: dict[int, frozenset[str]] = defaultdict(frozenset)  # The kernels that bind each buffer so far.
        for steps in fused_groups(schedule) if self._fuse else [[step] for step in schedule.steps]:
            outline, given = _outline(steps, tensors, users)
            first_dispatch = len(p.dispatches)
            if group := planned.get(outline) or self._last.get(outline):
                outputs = group.add_again(p, steps, given)
            else:
                group = _plan_group(p, steps, tensors, given)
                outputs = group.outputs
            planned[outline] = group
            tensors |= {Port(steps[-1].name, index): output for index, output in enumerate(outputs)}
            for dispatch in p.dispatches[first_dispatch:]:
                for window in dispatch.windows:
                    users[window.buffer] |= {dispatch.name}
        self._last = planned

        results = []
        for port in schedule.outputs:
            p.nodes = (port.name,)
            results.append(as_result(p, tensors[port], analysis.specs[port.name][port.index].dtype))
        return p.finish(results), sources


def _outline(
    steps: Sequence[Step], tensors: Mapping[Port, Tensor], users: Mapping[int, frozenset[str]]
) -> tuple[Hashable, list[int]]:
    """All that the group's plan depends on, without names and buffers' numbers; and the buffers it reads.

    The kernels that use a constant count too: a product packs no large weight that another reads in place.
    """
    places = {step.name: place for place, step in enumerate(steps)}
    given: dict[int, int] = {}
    outline: list[Hashable] = []
    for step in steps:
        sources: list[Hashable] = []
        for port in step.node.ports:
            if port.name in places:
                sources.append(places[port.name])
            else:
                tensor = tensors[port]
                place = given.setdefault(tensor.buffer, len(given))
                sources.append((place, tensor[1:], tensor.constant and users[tensor.buffer]))
        # `checked` stands for the operator, the attributes and the numbers. A planned group keeps it alive.
        outline.append((id(step.checked), *sources))
    return tuple(outline), list(given)


def _plan_group(
    p: PlanBuilder, steps: Sequence[Step], tensors: Mapping[Port, Tensor], given: Sequence[int]
) -> _PlannedGroup:
    first_buffer, first_dispatch = len(p.buffers), len(p.dispatches)
    fused: dict[Port, Any] = {}
    for node, operator, checked in steps:
        inputs = [(fused.get(x) or tensors[x]) if isinstance(x, Port) else x for x in node.inputs]
        p.nodes = (node.name,)
        with blamed_on(node):
            values = plan_operator(p, operator, inputs, *checked)
        fused[Port(node.name)] = values[0]
    with blamed_on(steps[-1].node):
        outputs = [stored(p, value) for value in values]
    numbers = [*given, *range(first_buffer, len(p.buffers))]
    return _PlannedGroup(steps, numbers, p.buffers[first_buffer:], p.dispatches[first_dispatch:], outputs)
