"""Turns a graph, with all of its lengths known, into a plan."""

from __future__ import annotations

from typing import Any, NamedTuple

from shaderir.device import DeviceInfo
from shaderir.graph.fusion import fused_nodes
from shaderir.graph.inference import Analysis, Checked, looked_up
from shaderir.graph.nodes import Node, Port, blamed_on
from shaderir.graph.wiring import Wiring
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

    def __init__(self, wiring: Wiring, info: DeviceInfo, fuse: bool) -> None:
        self._wiring, self._info, self._fuse = wiring, info, fuse
        self._last: dict[str, _PlannedNode] = {}
        read = [port for node in wiring.computed for port in node.ports] + [*wiring.graph.outputs.values()]
        known = wiring.on_host.union(wiring.graph.weights)
        self._constants = list(dict.fromkeys(port.name for port in read if port.name in known))

    def plan(self, analysis: Analysis) -> tuple[Plan, dict[int, Port]]:
        """The plan, and the weight or host value that fills each of its given constant buffers."""
        graph, p = self._wiring.graph, PlanBuilder(self._info)
        values: dict[str, list[Any]] = {name: [p.input(*analysis.specs[name][0])] for name in graph.inputs}
        sources: dict[int, Port] = {}
        for name in self._constants:
            values[name] = [p.constant(*spec) for spec in analysis.specs[name]]
            sources |= {tensor.buffer: Port(name, index) for index, tensor in enumerate(values[name])}
        fused = fused_nodes(self._wiring, analysis) if self._fuse else set()
        for node in self._wiring.computed:
            inputs = looked_up(node, values)
            values[node.name] = self._add(p, node, inputs, analysis.checked[node.name], node.name in fused)
        results = []
        for port in graph.outputs.values():
            p.nodes = (port.name,)
            results.append(as_result(p, values[port.name][port.index]))
        return p.finish(results), sources

    def _add(
        self, p: PlanBuilder, node: Node, inputs: list[Any], checked: Checked, fused: bool
    ) -> list[Value]:
        first_buffer, first_dispatch = len(p.buffers), len(p.dispatches)
        context = inputs, fused, first_buffer
        last = self._last.get(node.name)
        if last and last.checked is checked and last.context == context:
            p.buffers += last.buffers
            p.dispatches += last.dispatches
            return last.outputs
        p.nodes = (node.name,)
        with blamed_on(node):
            outputs = plan_operator(p, self._wiring.operators[node.name], inputs, *checked)
            if not fused:
                outputs = [stored(p, output) for output in outputs]
        added = p.buffers[first_buffer:], p.dispatches[first_dispatch:]
        self._last[node.name] = _PlannedNode(checked, context, *added, outputs)
        return outputs
