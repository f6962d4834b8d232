"""A checked graph that is ready to run."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.bounded_cache import BoundedCache
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device, DeviceArray, default_device
from shaderir.graph.constants import Constants
from shaderir.graph.inference import Analysis, analyse, infer_open
from shaderir.graph.nodes import GraphError, GraphParts
from shaderir.graph.numpy_backend import run_on_numpy
from shaderir.graph.patterns import with_patterns_fused
from shaderir.graph.scheduler import Scheduler
from shaderir.graph.steps import Schedule, schedule_of
from shaderir.graph.user_operators import BACKENDS, backends_of
from shaderir.graph.wiring import Wiring
from shaderir.host.strides import Shape
from shaderir.ops.arguments import Array, DTypeError, as_operand, integer, listed, native_dtype, number_for
from shaderir.ops.definition import Spec
from shaderir.ops.plan.plan import Plan
from shaderir.ops.run.executable import Executable

KEPT_RUNS = 8  # Sets of lengths whose memory and recorded submission are kept.


class _Prepared(NamedTuple):
    """The graph, ready to run on a device for one set of lengths."""

    executable: Executable
    constants: Constants


class CompiledGraph:
    """Made by `Graph.compile`. Threads may share one. Unpickled, it runs on its process's default device."""

    def __init__(
        self, graph: GraphParts, backend: str, device: Device | None, fuse: bool, general: bool = True
    ) -> None:
        """Unless it is `general`, the graph may be right for some lengths only, which each run checks."""
        if backend not in BACKENDS:
            raise ArgumentError(f"backend must be {listed([repr(b) for b in BACKENDS])}, not {backend!r}")
        if not (device is None or isinstance(device, Device)):
            raise ArgumentError(f"device must be a shaderir.Device, not {type(device).__name__}")
        self.__setstate__((graph, backend, fuse))
        self._device = device
        infer_open(self._wiring, {}, strict=general)
        if not graph.outputs:
            raise GraphError(f"graph {graph.name!r} has no outputs; name one with graph.output")
        if backend == "vulkan" and not self._open:
            self._executable_for({})

    @property
    def inputs(self) -> dict[str, Spec]:
        return dict(self._graph.inputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self._graph.outputs)

    @property
    def device(self) -> Device:
        self._device = self._device or default_device()
        return self._device

    def run(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        """Takes inputs by name and returns outputs by name: device arrays if any input is one."""
        if not (inputs is None or isinstance(inputs, Mapping)):
            raise ArgumentError(f"inputs are passed by name, as in run({next(iter(self.inputs), 'x')}=array)")
        arrays, sizes = self._checked({**inputs, **named} if inputs else named)
        results: list[Any]
        if self.backend == "numpy":
            results = run_on_numpy(self._wiring, analyse(self._wiring, sizes), arrays)
        elif any(isinstance(x, DeviceArray) for x in arrays):
            in_c_order = [x.contiguous() if isinstance(x, DeviceArray) else x for x in arrays]
            results = self._executable_for(sizes).on_device(in_c_order)
        else:
            results = self._executable_for(sizes).on_host(arrays)
        return dict(zip(self._graph.outputs, results, strict=True))

    def plan(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> Plan:
        """The dispatches of a run, with their WGSL and IR. Open lengths are given by name."""
        if self.backend != "vulkan":
            raise ArgumentError(f"the {self.backend!r} backend runs no shaders")
        given = checked_sizes(self._graph, sizes, named)
        if missing := [name for name in self._open if name not in given]:
            raise ArgumentError(f"a plan needs a value for the open length {missing[0]!r}")
        return self._executable_for(given).plan

    def __getstate__(self) -> tuple[GraphParts, str, bool]:
        return self._graph, self.backend, self._fuse

    def __setstate__(self, state: tuple[GraphParts, str, bool]) -> None:
        self._graph, self.backend, self._fuse = state
        self._open = open_lengths(self._graph)
        self._device = None
        self._analysis: Analysis | None = None  # The latest, from which the next one starts.
        self._prepared: BoundedCache[tuple[int, ...], _Prepared] = BoundedCache(KEPT_RUNS)
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<CompiledGraph {self._graph.name!r} for {self.backend}>"

    @cached_property
    def _wiring(self) -> Wiring:
        """Made on first use, so that a process may unpickle a graph before it registers its operators."""
        wiring = Wiring(self._graph)
        for node in wiring.order:
            if node.name not in wiring.on_host and self.backend not in backends_of(
                wiring.operators[node.name]
            ):
                raise node.error(f"the operator has no {self.backend!r} implementation")
        return wiring

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(self.device.info, self._fuse)

    def _executable_for(self, sizes: Mapping[str, int]) -> Executable:
        key = tuple(sizes[name] for name in self._open)
        with self._lock:
            prepared = self._prepared.get(key)
            if prepared is None:
                prepared = self._prepare(sizes)
                # Inside a batch the setup is only recorded. The batch may never run, so nothing is kept.
                if not (self.device.recording and prepared.executable.plan.setup):
                    self._prepared.put(key, prepared)
        return prepared.executable

    def _prepare(self, sizes: Mapping[str, int]) -> _Prepared:
        self._analysis = analysis = analyse(self._wiring, sizes, self._analysis)
        plan, sources = self._scheduler.plan(self._schedule(analysis), analysis)
        ready = {mark: x for other in self._prepared.values() for mark, x in other.constants.shared.items()}
        # With no open length there is no later plan, so a weight that has been packed can go.
        constants = Constants(plan, self.device, sources, analysis, ready, keeps_weights=bool(self._open))
        return _Prepared(Executable(plan, self.device, constants.memory, keeps_memory=True), constants)

    def _schedule(self, analysis: Analysis) -> Schedule:
        schedule = schedule_of(self._wiring, analysis)
        return with_patterns_fused(schedule, analysis) if self._fuse else schedule

    def _checked(self, given: Mapping[str, Any]) -> tuple[list[Array], dict[str, int]]:
        """The inputs in the graph's order, and the open lengths that they fix."""
        declared = self._graph.inputs
        for name in given:
            if name not in declared:
                raise ArgumentError(f"the graph has no input {name!r}{did_you_mean(str(name), declared)}")
        arrays: list[Array] = []
        sizes: dict[str, int] = {}
        for name, spec in declared.items():
            if name not in given:
                raise ArgumentError(f"input {name!r} ({spec}) is missing")
            x = given[name]
            label = f"input {name!r}"
            if not isinstance(x, DeviceArray):
                x = x if type(x) is np.ndarray else as_operand(x, label)
                if isinstance(x, int | float):
                    x = np.array(number_for(x, spec.dtype, label), spec.dtype)
            elif self.backend == "vulkan" and x.device is not self.device:
                raise ArgumentError(f"{label} is on another device than the graph")
            if native_dtype(x.dtype) != spec.dtype:
                problem = f"{label} is {x.dtype}, but must be {spec.dtype}"
                advice = DTypeError(f"{problem}; convert it with .astype(np.{spec.dtype})").advice_for([x])
                raise ArgumentError(advice)
            earlier = {n: sizes[n] for n in spec.shape if n in sizes}
            if not fits(spec.shape, x.shape, sizes):
                fixed = "".join(f", where {n} is {size}" for n, size in earlier.items())
                raise ArgumentError(f"{label} has shape {x.shape}, but must be {spec}{fixed}")
            arrays.append(x)
        return arrays, sizes


def fits(declared: tuple[int | str, ...], shape: Shape, sizes: dict[str, int]) -> bool:
    """`sizes` holds the open lengths that other inputs have fixed, and gains those that this one fixes."""
    return len(shape) == len(declared) and all(
        m == (sizes.setdefault(n, m) if isinstance(n, str) else n)
        for n, m in zip(declared, shape, strict=True)
    )


def open_lengths(graph: GraphParts) -> list[str]:
    return list(dict.fromkeys(n for spec in graph.inputs.values() for n in spec.shape if isinstance(n, str)))


def checked_sizes(
    graph: GraphParts, given: Mapping[str, Any] | None, named: Mapping[str, Any]
) -> dict[str, int]:
    if not (given is None or isinstance(given, Mapping)):
        raise ArgumentError(f"open lengths are passed by name, as in batch=8, not as {given!r}")
    known, sizes = dict.fromkeys(open_lengths(graph)), {**(given or {}), **named}
    for name, size in sizes.items():
        if name not in known:
            raise ArgumentError(f"the graph has no open length {name!r}{did_you_mean(str(name), known)}")
        if integer(size, name) < 0:
            raise ArgumentError(f"{name} is {size}, but a length cannot be negative")
    return {name: int(size) for name, size in sizes.items()}
