"""A checked graph that is ready to run."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device, DeviceArray, default_device
from shaderir.graph.backends import DeviceRun, run_on_numpy
from shaderir.graph.inference import analyse, definitions_for
from shaderir.graph.nodes import GraphError, Spec
from shaderir.graph.registry import BACKENDS, Definition
from shaderir.ops.operands import Array, as_operand, for_operands, integer, listed, native_dtype, number_for
from shaderir.ops.plans import Plan
from shaderir.ops.tensors import Shape

if TYPE_CHECKING:
    from shaderir.graph.graphs import Graph

KEPT_RUNS = 8  # Sets of lengths whose memory and recorded submission are kept.


class CompiledGraph:
    """Made by `Graph.compile`. Threads may share one. Unpickled, it runs on its process's default device."""

    def __init__(
        self, graph: Graph, backend: str, device: Device | None, fuse: bool, general: bool = True
    ) -> None:
        """Unless it is `general`, the graph may be right for some lengths only, which each run checks."""
        if backend not in BACKENDS:
            raise ArgumentError(f"backend must be {listed([repr(b) for b in BACKENDS])}, not {backend!r}")
        if not (device is None or isinstance(device, Device)):
            raise ArgumentError(f"device must be a shaderir.Device, not {type(device).__name__}")
        self.__setstate__((graph, backend, fuse))
        self._device = device
        definitions = self._operators()
        if general:
            analyse(graph, definitions, {})
        if not graph.outputs:
            raise GraphError(f"graph {graph.name!r} has no outputs; name one with graph.output")
        if backend == "vulkan" and not self._open:
            self._run_for({})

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
            definitions = self._operators()
            results = run_on_numpy(self._graph, analyse(self._graph, definitions, sizes), definitions, arrays)
        elif any(isinstance(x, DeviceArray) for x in arrays):
            results = self._run_for(sizes).on_device(arrays)
        elif self.device.recording:
            raise ArgumentError("a NumPy result cannot be read inside a batch; pass device arrays")
        else:
            results = self._run_for(sizes).on_host(arrays)
        return dict(zip(self._graph.outputs, results, strict=True))

    def plan(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> Plan:
        """The dispatches of a run, with their WGSL and IR. Open lengths are given by name."""
        if self.backend != "vulkan":
            raise ArgumentError(f"the {self.backend!r} backend runs no shaders")
        given = checked_sizes(self._graph, sizes, named)
        if missing := [name for name in self._open if name not in given]:
            raise ArgumentError(f"a plan needs a value for the open length {missing[0]!r}")
        return self._run_for(given).plan

    def __getstate__(self) -> tuple[Graph, str, bool]:
        return self._graph, self.backend, self._fuse

    def __setstate__(self, state: tuple[Graph, str, bool]) -> None:
        self._graph, self.backend, self._fuse = state
        self._open = open_lengths(self._graph)
        self._device = None
        self._definitions: dict[str, Definition] | None = None
        self._uploads: dict[str, DeviceArray] = {}
        self._runs: dict[tuple[int, ...], DeviceRun] = {}
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<CompiledGraph {self._graph.name!r} for {self.backend}>"

    def _operators(self) -> dict[str, Definition]:
        if self._definitions is None:
            found = definitions_for(self._graph)
            for node in self._graph.nodes.values():
                if self.backend not in found[node.operator].backends:
                    raise node.error(f"the operator has no {self.backend!r} implementation")
            self._definitions = found
        return self._definitions

    def _run_for(self, sizes: Mapping[str, int]) -> DeviceRun:
        key = tuple(sizes[name] for name in self._open)
        with self._lock:
            run = self._runs.pop(key, None)
            if run is None:
                definitions = self._operators()
                analysis = analyse(self._graph, definitions, sizes)
                # With no open length there is no later plan, so weights that were packed can go.
                uploads = self._uploads if self._open else {}
                run = DeviceRun(
                    self._graph, analysis, definitions, self.device, self._fuse, uploads, self._runs.values()
                )
                if self.device.recording and run.plan.setup:
                    return run  # Its constants are computed only if the caller's batch is run.
                if len(self._runs) == KEPT_RUNS:
                    del self._runs[next(iter(self._runs))]
            self._runs[key] = run
        return run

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
                raise ArgumentError(for_operands(f"{problem}; convert it with .astype(np.{spec.dtype})", [x]))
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


def open_lengths(graph: Graph) -> list[str]:
    return list(dict.fromkeys(n for spec in graph.inputs.values() for n in spec.shape if isinstance(n, str)))


def checked_sizes(graph: Graph, given: Mapping[str, Any] | None, named: Mapping[str, Any]) -> dict[str, int]:
    if not (given is None or isinstance(given, Mapping)):
        raise ArgumentError(f"open lengths are passed by name, as in batch=8, not as {given!r}")
    known, sizes = dict.fromkeys(open_lengths(graph)), {**(given or {}), **named}
    for name, size in sizes.items():
        if name not in known:
            raise ArgumentError(f"the graph has no open length {name!r}{did_you_mean(str(name), known)}")
        if integer(size, name) < 0:
            raise ArgumentError(f"{name} is {size}, but a length cannot be negative")
    return {name: int(size) for name, size in sizes.items()}
