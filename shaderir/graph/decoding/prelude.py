"""The nodes that padding would spoil but that read no cache, such as some ways to build a mask."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from shaderir.device import DeviceArray
from shaderir.graph.inference import Analysis
from shaderir.graph.nodes import Port
from shaderir.graph.planner import Planner
from shaderir.graph.scheduler import Scheduler
from shaderir.graph.steps import Schedule, Step, needed_steps
from shaderir.ops.arguments import Array
from shaderir.ops.run.executable import Executable


class Prelude:
    """Computes the `outputs` before each step. Only its few nodes are planned for each length."""

    def __init__(self, planner: Planner, steps: Sequence[Step], outputs: Sequence[Port]) -> None:
        self._planner, self._outputs = planner, list(outputs)
        self._steps = needed_steps(steps, outputs)
        self._scheduler = Scheduler(planner.device.info, planner.fuses)
        # The last plan's constants are kept alive, so that the next plan need not upload them again.
        self._constants: object = None

    def __call__(self, inputs: Mapping[str, Array], analysis: Analysis) -> dict[Port, DeviceArray]:
        steps = [step._replace(checked=analysis.checked[step.name]) for step in self._steps]
        specs = {Port(name): analysis.specs[name][0] for name in inputs}
        plan, sources = self._scheduler.plan(Schedule(specs, steps, self._outputs), analysis)
        self._constants = constants = self._planner.constants(plan, sources, analysis)
        executable = Executable(plan, self._planner.device, constants.memory, keeps_memory=False)
        arrays = [x.contiguous() if isinstance(x, DeviceArray) else x for x in inputs.values()]
        return dict(zip(self._outputs, executable.on_device(arrays), strict=True))
