"""Prepares a graph to run on one device, for any lengths. Its plans share their weights."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakSet

from shaderir.core.bounded_cache import BoundedCache
from shaderir.device import Device
from shaderir.graph.constants import Constants
from shaderir.graph.inference import Analysis, analyse
from shaderir.graph.inputs import open_lengths
from shaderir.graph.nodes import Port
from shaderir.graph.patterns import with_patterns_fused
from shaderir.graph.scheduler import Scheduler
from shaderir.graph.steps import Schedule, schedule_of
from shaderir.graph.wiring import Wiring
from shaderir.ops.plan.plan import Plan
from shaderir.ops.run.executable import Executable

KEPT_RUNS = 8  # Sets of lengths whose memory and recorded submission are kept.


class _Prepared(NamedTuple):
    """The graph, ready to run for one set of lengths."""

    executable: Executable
    constants: Constants


class Planner:
    """Threads may share one."""

    def __init__(self, wiring: Wiring, device: Device, fuses: bool) -> None:
        self.wiring, self.device, self.fuses = wiring, device, fuses
        self._open = open_lengths(wiring.graph)
        self._scheduler = Scheduler(device.info, fuses)
        self._analysis: Analysis | None = None  # The latest, from which the next one starts.
        self._prepared: BoundedCache[tuple[int, ...], _Prepared] = BoundedCache(KEPT_RUNS)
        self._constants: WeakSet[Constants] = WeakSet()  # Of all the plans that are still in use.
        self._lock = threading.RLock()

    def executable_for(self, sizes: Mapping[str, int]) -> Executable:
        key = tuple(sizes[name] for name in self._open)
        with self._lock:
            prepared = self._prepared.get(key)
            if prepared is None:
                analysis = self.analyse(sizes)
                plan, sources = self._scheduler.plan(self.schedule(analysis), analysis)
                constants = self.constants(plan, sources, analysis)
                executable = Executable(plan, self.device, constants.memory, keeps_memory=True)
                prepared = _Prepared(executable, constants)
                if constants in self._constants:
                    self._prepared.put(key, prepared)
        return prepared.executable

    def analyse(self, sizes: Mapping[str, int]) -> Analysis:
        self._analysis = analysis = analyse(self.wiring, sizes, self._analysis)
        return analysis

    def schedule(self, analysis: Analysis) -> Schedule:
        schedule = schedule_of(self.wiring, analysis)
        return with_patterns_fused(schedule, analysis) if self.fuses else schedule

    def constants(self, plan: Plan, sources: Mapping[int, Port], analysis: Analysis) -> Constants:
        """Later plans share them for as long as the caller holds the result."""
        with self._lock:
            ready = {mark: x for other in self._constants for mark, x in other.shared.items()}
            constants = Constants(plan, self.device, sources, analysis, ready)
            # Inside a batch the setup is only recorded. The batch may never run, so nothing is kept.
            if not (self.device.recording and plan.setup):
                self._constants.add(constants)
        return constants
