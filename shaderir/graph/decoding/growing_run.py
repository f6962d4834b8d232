"""One recorded run that serves every length of the caches, and appends to them in place."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import DeviceArray
from shaderir.graph.decoding.caches import Cache
from shaderir.graph.decoding.padding import LENGTH, Trial, padded_schedule
from shaderir.graph.decoding.prelude import Prelude
from shaderir.graph.inference import Analysis, analyse
from shaderir.graph.nodes import Port
from shaderir.graph.planner import Planner
from shaderir.graph.scheduler import Scheduler
from shaderir.graph.steps import schedule_of
from shaderir.ops.arguments import Array
from shaderir.ops.run.binding import bytes_of
from shaderir.ops.run.executable import Executable

LEAST_CAPACITY = 256
_STEPS_AHEAD = 8


class GrowingRun:
    """For runs like the one with the given `sizes`, but for the length of their caches, which is `past`.

    `buffers` are where the caches must lie. It takes over those of the given ones that have the right shape.
    """

    def __init__(
        self,
        planner: Planner,
        caches: Mapping[str, Cache],
        sizes: Mapping[str, int],
        past: int,
        buffers: Mapping[str, DeviceArray],
    ) -> None:
        self._planner, self._sizes, self._past = planner, sizes, past
        graph, device = planner.wiring.graph, planner.device
        presents = {name: graph.outputs[cache.present] for name, cache in caches.items()}
        first, (_, axis) = next(iter(caches.items()))
        self._analysis = planner.analyse(sizes)
        total = self._analysis.specs[presents[first].name][presents[first].index].shape[axis]
        self.added: int = total - past
        self._growing = _growing_lengths(planner, caches, sizes, total)

        # The ends of the range show what changes steadily, and two neighbours what changes by turns.
        largest = self._largest_trial(total)
        self._capacity = largest.total
        totals = sorted({min(n, largest.total) for n in (self.added + 1, total, total + 1)} - {largest.total})
        trials = [*map(self._trial, totals), largest]
        schedule, early = padded_schedule(trials, caches, presents, device.info)
        unfused = schedule_of(planner.wiring, largest.analysis).steps
        self._prelude = Prelude(planner, unfused, early) if early else None

        # What the host works out from the growing lengths becomes an input of each run.
        grown = [name for name, spec in graph.inputs.items() if self._growing.intersection(spec.shape)]
        changing = planner.wiring.on_host & planner.wiring.downstream_of(grown)
        read = [port for step in schedule.steps for port in step.node.ports] + schedule.outputs
        fed = {port: largest.analysis.specs[port.name][port.index] for port in read if port.name in changing}
        self._wiring = planner.wiring.up_to(port.name for port in [*fed, *early])
        self._ahead: dict[int, Analysis] = {}  # By the length of the caches.
        kept = {Port(name): schedule.inputs[Port(name)] for name in caches}
        given = {port: spec for port, spec in (schedule.inputs | fed).items() if port not in kept}
        self._padded = {port: np.zeros(*spec) for port, spec in given.items()}

        scheduler = Scheduler(device.info, planner.fuses)
        self.plan, sources = scheduler.plan(schedule._replace(inputs=given | kept), largest.analysis)
        self._constants = planner.constants(self.plan, sources, largest.analysis)
        self.buffers: dict[str, DeviceArray] = {}
        for name, (shape, dtype) in zip(caches, kept.values(), strict=True):
            is_usable = name in buffers and buffers[name].shape == shape
            self.buffers[name] = buffers[name] if is_usable else device.zeros(shape, dtype)
        # To the executable, the caches are memory that stays bound, as constants are.
        tensors = self.plan.inputs[len(given) :]
        bound = {t.buffer: bytes_of(x) for t, x in zip(tensors, self.buffers.values(), strict=True)}
        plan = copy.copy(self.plan)
        plan.inputs = plan.inputs[: len(given)]
        self._executable = Executable(plan, device, self._constants.memory | bound, keeps_memory=True)
        self._outputs = {
            name: schedule.outputs.index(port)
            for name, port in graph.outputs.items()
            if port in schedule.outputs
        }

    def serves(self, sizes: Mapping[str, int], past: int) -> bool:
        return past + self.added <= self._capacity and sizes == self._sizes_at(past)

    def __call__(self, inputs: Mapping[str, Array], past: int) -> dict[str, Any]:
        """The outputs other than the caches."""
        analysis = self._analysis_at(past)
        on_device = any(isinstance(x, DeviceArray) for x in inputs.values())
        given: dict[Port, Any] = {Port(name): x for name, x in inputs.items()}
        given[LENGTH] = np.int32(past + self.added)
        if self._prelude:
            early = self._prelude(inputs, analysis)
            given |= {port: x if on_device else x.numpy() for port, x in early.items()}
        arrays = []
        for port, padded in self._padded.items():
            real = given[port] if port in given else analysis.values[port.name][port.index]
            array: Any = self._planner.device.array(padded) if isinstance(real, DeviceArray) else padded
            array[tuple(map(slice, real.shape))] = real
            arrays.append(array)
        results = self._executable.on_device(arrays) if on_device else self._executable.on_host(arrays)
        return {name: results[index] for name, index in self._outputs.items()}

    def _analysis_at(self, past: int) -> Analysis:
        """Several steps are worked out together, which is quicker than each after a wait for the device."""
        if past not in self._ahead:
            self._analysis = analysis = analyse(self._wiring, self._sizes_at(past), self._analysis)
            self._ahead = {past: analysis}
            later = range(past + 1, min(past + _STEPS_AHEAD, self._capacity)) if self.added == 1 else ()
            with suppress(ArgumentError):  # The step that it concerns will raise it, if it is ever taken.
                for length in later:
                    self._ahead[length] = analysis = analyse(self._wiring, self._sizes_at(length), analysis)
        return self._ahead[past]

    def _sizes_at(self, past: int) -> dict[str, int]:
        return {name: n + (past - self._past) * (name in self._growing) for name, n in self._sizes.items()}

    def _trial(self, total: int) -> Trial:
        analysis = analyse(self._planner.wiring, self._sizes_at(total - self.added), self._analysis)
        return Trial(total, analysis, self._planner.schedule(analysis))

    def _largest_trial(self, total: int) -> Trial:
        """The capacity is a power of two, unless the model takes only fewer positions."""
        capacity = max(LEAST_CAPACITY, 1 << total.bit_length())
        while capacity > total:
            try:
                return self._trial(capacity)
            except ArgumentError:
                capacity = capacity // 2 if capacity // 2 > total else (capacity + total) // 2
        return self._trial(total)


def _growing_lengths(
    planner: Planner, caches: Mapping[str, Cache], sizes: Mapping[str, int], total: int
) -> set[str]:
    """The caches' own open lengths, and any other that counts all positions, as a mask's does."""
    shapes = [(planner.wiring.graph.inputs[name].shape, cache.axis) for name, cache in caches.items()]
    of_caches = {n for shape, _ in shapes for n in shape}
    others = {name for name, n in sizes.items() if n == total and name not in of_caches}
    return others | {shape[axis] for shape, axis in shapes}
