"""Turns a graph, with all of its lengths known, into a plan."""

from __future__ import annotations

from typing import Any, NamedTuple

from shaderir.device import DeviceInfo
from shaderir.graph.fusion import fused_nodes
from shaderir.graph.inference import Analysis, Checked
from shaderir.graph.nodes import Port, blamed_on
from shaderir.graph.steps import Schedule, Step
from shaderir.ops.pending import Value, as_result, plan_operator, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.memory import Buffer
from shaderir.ops.plan.plan import Dispatch, Plan


class _PlannedNode(NamedTuple):
    """What a node added to a plan. It holds for any plan in which `checked` and `context` are the same."""

    checked: Checked
    context: tuple[Any, ...]
    buffers: list[Buffer]
    dispatches: list[Dispatch]
    outputs: list[Value]


class Scheduler:
    """It remembers its last plan, so that a new length replans only the nodes that it affects."""

    def __init__(self, info: DeviceInfo, fuse: bool) -> None:
        self._info, self._fuse = info, fuse
        self._last: dict[str, _PlannedNode] = {}

    def plan(self, schedule: Schedule, analysis: Analysis) -> tuple[Plan, dict[int, Port]]:
        """The plan, and the weight or host value that fills each of its given constant buffers."""
        p = PlanBuilder(self._info)
        values: dict[Port, Any] = {port: p.input(*spec) for port, spec in schedule.inputs.items()}
        computed = {step.name for step in schedule.steps}
        sources: dict[int, Port] = {}
        for port in [port for step in schedule.steps for port in step.node.ports] + schedule.outputs:
            if port.name not in computed and port not in values:
                values[port] = p.constant(*analysis.specs[port.name][port.index])
                sources[values[port].buffer] = port
        fused = fused_nodes(schedule) if self._fuse else set()
        for step in schedule.steps:
            inputs = [values[x] if isinstance(x, Port) else x for x in step.inputs]
            for index, output in enumerate(self._add(p, step, inputs, step.name in fused)):
                values[Port(step.name, index)] = output
        results = []
        for port in schedule.outputs:
            p.nodes = (port.name,)
            results.append(as_result(p, values[port], analysis.specs[port.name][port.index].dtype))
        return p.finish(results), sources

    def _add(self, p: PlanBuilder, step: Step, inputs: list[Any], fused: bool) -> list[Value]:
        node, operator, checked = step
        first_buffer, first_dispatch = len(p.buffers), len(p.dispatches)
        context = inputs, fused, first_buffer
        last = self._last.get(node.name)
        if last and last.checked is checked and last.context == context:
            p.buffers += last.buffers
            p.dispatches += last.dispatches
            return last.outputs
        p.nodes = (node.name,)
        with blamed_on(node):
            outputs = plan_operator(p, operator, inputs, *checked)
            if not fused:
                outputs = [stored(p, output) for output in outputs]
        added = p.buffers[first_buffer:], p.dispatches[first_dispatch:]
        self._last[node.name] = _PlannedNode(checked, context, *added, outputs)
        return outputs
