"""A checked graph that is ready to run."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray, default_device
from shaderir.graph.decoding.decoder import Decoder
from shaderir.graph.inference import analyse, infer_open
from shaderir.graph.inputs import by_name, checked_inputs, checked_sizes, open_lengths
from shaderir.graph.nodes import GraphError, GraphParts
from shaderir.graph.numpy_backend import run_on_numpy
from shaderir.graph.planner import Planner
from shaderir.graph.user_operators import BACKENDS, backends_of
from shaderir.graph.weight_files import check_readable
from shaderir.graph.wiring import Wiring
from shaderir.ops.arguments import listed
from shaderir.ops.definition import Spec
from shaderir.ops.plan.plan import Plan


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
            self._planner.executable_for({})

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
        device = self.device if self.backend == "vulkan" else None
        arrays, sizes = checked_inputs(self._graph.inputs, by_name(self._graph, inputs, named), device)
        results: list[Any]
        if self.backend == "numpy":
            results = run_on_numpy(self._wiring, analyse(self._wiring, sizes), arrays)
        elif any(isinstance(x, DeviceArray) for x in arrays):
            in_c_order = [x.contiguous() if isinstance(x, DeviceArray) else x for x in arrays]
            results = self._planner.executable_for(sizes).on_device(in_c_order)
        else:
            results = self._planner.executable_for(sizes).on_host(arrays)
        return dict(zip(self._graph.outputs, results, strict=True))

    def plan(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> Plan:
        """The dispatches of a run, with their WGSL and IR. Open lengths are given by name."""
        if self.backend != "vulkan":
            raise ArgumentError(f"the {self.backend!r} backend runs no shaders")
        given = checked_sizes(self._graph, sizes, named)
        if missing := [name for name in self._open if name not in given]:
            raise ArgumentError(f"a plan needs a value for the open length {missing[0]!r}")
        return self._planner.executable_for(given).plan

    def decoder(self, cache: Mapping[str, str] | None = None) -> Decoder:
        """Runs the graph step by step, with a cache of its own that stays on the device.

        `cache` names each input of the cache and the output that it becomes. By default they are the
        open-ended inputs that an output concatenates with something new, such as past keys and values.
        """
        return Decoder(self._graph, self.run, self._planner if self.backend == "vulkan" else None, cache)

    def __getstate__(self) -> tuple[GraphParts, str, bool]:
        check_readable(self._graph.weights.values())
        return self._graph, self.backend, self._fuse

    def __setstate__(self, state: tuple[GraphParts, str, bool]) -> None:
        self._graph, self.backend, self._fuse = state
        self._open = open_lengths(self._graph)
        self._device = None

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
    def _planner(self) -> Planner:
        return Planner(self._wiring, self.device, self._fuse)
