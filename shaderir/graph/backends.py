"""A graph, with all of its lengths known, made ready to run on NumPy or on a device."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray
from shaderir.device.routine import Routine
from shaderir.graph.fusion import plan_graph
from shaderir.graph.inference import Analysis, needed
from shaderir.graph.nodes import Port, Spec, blamed_on
from shaderir.graph.registry import Definition
from shaderir.ops.execution import Executable, Memory, NumPyArray, Replay, allocate, bytes_of
from shaderir.ops.operands import Array
from shaderir.ops.planner import Planner
from shaderir.ops.plans import Plan

if TYPE_CHECKING:
    from shaderir.graph.graphs import Graph


def run_on_numpy(
    graph: Graph, analysis: Analysis, definitions: Mapping[str, Definition], inputs: Sequence[Array]
) -> list[NumPyArray]:
    values = {Port(name): array for name, array in graph.weights.items()}
    for (name, spec), array in zip(graph.inputs.items(), inputs, strict=True):
        values[Port(name)] = np.asarray(array, spec.dtype)
    for node in needed(graph, analysis.order):
        arguments = [values[x] if isinstance(x, Port) else x for x in node.inputs]
        with blamed_on(node):
            result = definitions[node.operator].backends["numpy"](*arguments, **node.attributes)
            results = [np.asarray(x) for x in (result if isinstance(result, list | tuple) else [result])]
            found, promised = [Spec(x.shape, x.dtype) for x in results], analysis.specs[node.name]
            if found != promised:
                both = [", ".join(map(str, specs)) for specs in (found, promised)]
                raise ArgumentError("it returned {}, but its shape rule says {}".format(*both))
        values |= {Port(node.name, index): array for index, array in enumerate(results)}
    return [np.array(values[port], order="C") for port in graph.outputs.values()]


class DeviceRun:
    """The kernels, constants and recorded submission for one set of lengths.

    `uploads` holds the weights that are on the device, and gains those that are missing. Packed or
    folded weights are taken from `siblings`, the runs for other lengths, where those have the same.
    """

    prepared: dict[Hashable, DeviceArray]

    def __init__(
        self,
        graph: Graph,
        analysis: Analysis,
        definitions: Mapping[str, Definition],
        device: Device,
        fuse: bool,
        uploads: dict[str, DeviceArray],
        siblings: Iterable[DeviceRun],
    ) -> None:
        self.plan, tensors = plan_graph(Planner(device.info), graph, analysis, definitions, fuse)
        self._executable = Executable(self.plan, device)
        self._inputs = [tensors[name] for name in graph.inputs]
        self._replay: Replay | None = None
        self._routine = Routine(device)
        self._lock = threading.Lock()

        weights = {tensors[name].buffer: name for name in graph.weights}
        recipes = _recipes(self.plan, weights)
        ready = {recipe: memory for sibling in siblings for recipe, memory in sibling.prepared.items()}
        wanted = [
            w.buffer for d in self.plan.dispatches for w in d.windows if w.buffer in self.plan.constants
        ]
        missing = any(buffer not in weights and recipes[buffer] not in ready for buffer in wanted)
        memory: Memory = {}
        for buffer in dict.fromkeys(
            wanted + [w.buffer for d in self.plan.setup for w in d.windows if missing]
        ):
            if buffer not in weights:
                memory[buffer] = (
                    allocate(device, self.plan.buffers[buffer].nbytes) if missing else ready[recipes[buffer]]
                )
                continue
            if (name := weights[buffer]) not in uploads:
                uploads[name] = bytes_of(device.array(graph.weights[name]))
            memory[buffer] = uploads[name]
        if missing:
            with device.batch():
                for step in self._executable.setup:
                    step.run(memory)
        self._constants = {buffer: ready.get(recipes[buffer], memory[buffer]) for buffer in wanted}
        self.prepared = {recipes[buffer]: memory for buffer, memory in self._constants.items()}

    @cached_property
    def _kept(self) -> Memory:
        return self._constants | self._executable.temporaries()

    def on_host(self, inputs: Sequence[Any]) -> list[NumPyArray]:
        with self._lock:
            # Taken while it runs, so that an interrupted run's memory is never written again.
            replay, self._replay = self._replay, None
            replay = replay or Replay(self._executable, self._inputs, self._kept)
            results = replay(inputs)
            self._replay = replay
        return results

    def on_device(self, inputs: Sequence[Array]) -> list[DeviceArray]:
        """Binds the caller's arrays and new results, so nothing is copied and nothing waits."""
        device, results = self._executable.device, self._executable.results()
        arrays = [x.contiguous() if isinstance(x, DeviceArray) else device.array(x) for x in inputs] + results

        def work() -> None:
            pairs = zip([*self._inputs, *self.plan.results], arrays, strict=True)
            self._executable.submit_with(self._kept | {tensor.buffer: bytes_of(x) for tensor, x in pairs})

        self._routine.run(arrays, work)
        return results


def _recipes(plan: Plan, weights: Mapping[int, str]) -> dict[int, Hashable]:
    """For each constant buffer, a key that is equal in two plans only where its contents are."""
    recipes: dict[int, Hashable] = {i: (weights.get(i), plan.buffers[i].nbytes) for i in plan.constants}
    for dispatch in plan.setup:
        windows = [window._replace(buffer=0) for window in dispatch.windows]
        sources = [recipes[window.buffer] for window in dispatch.windows]
        with np.printoptions(threshold=2**62, floatmode="unique"):
            work = repr((dispatch.program, dispatch.workgroups, dispatch.params, windows, sources))
        recipes |= {w.buffer: (sha256(work.encode()).digest(), w.name) for w in dispatch.windows if w.written}
    return recipes
