"""The decoder that users hold."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import DeviceArray
from shaderir.graph.decoding.caches import caches_of
from shaderir.graph.decoding.growing_run import GrowingRun
from shaderir.graph.inputs import by_name, checked_inputs, fits
from shaderir.graph.nodes import GraphParts
from shaderir.graph.planner import Planner
from shaderir.ops.arguments import Array, integer
from shaderir.ops.plan.plan import Plan

_KEPT_RUNS = 4  # For different numbers of new positions.
_log = logging.getLogger("shaderir")


class Decoder:
    """Runs a graph step by step, and feeds each step the cache that the last one left on the device.

    Made by the `decoder` method of a compiled graph or a prepared model. It is for one thread at a time.
    """

    def __init__(
        self,
        graph: GraphParts,
        run: Callable[[Mapping[str, Any]], dict[str, Any]],
        planner: Planner | None,
        cache: Mapping[str, str] | None,
    ) -> None:
        """There is no `planner` for the NumPy backend."""
        self._graph, self._run, self._planner = graph, run, planner
        self._caches = caches_of(graph, cache)
        self._others = {name: spec for name, spec in graph.inputs.items() if name not in self._caches}
        # Each cache lies at the start of its array, which a growing run makes longer than it is.
        self._arrays: Mapping[str, Any] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._runs: list[GrowingRun] = []
        self._refused: set[tuple[tuple[int, int], ...]] = set()
        self._last: GrowingRun | None = None

    @property
    def length(self) -> int:
        """How many positions the cache holds."""
        name, cache = next(iter(self._caches.items()))
        return self._shapes[name][cache.axis] if self._shapes else 0

    @property
    def cache(self) -> dict[str, Any]:
        """The cache, by the names of the graph's inputs. These are views, which later steps may overwrite."""
        return {name: self._arrays[name][tuple(map(slice, shape))] for name, shape in self._shapes.items()}

    @property
    def plan(self) -> Plan | None:
        """The last step's plan if it serves many lengths, and None if the step was planned on its own."""
        return self._last.plan if self._last else None

    def truncate(self, length: int) -> None:
        """Forgets all but the first positions. After `truncate(0)`, the next step starts a new sequence."""
        if not 0 <= integer(length, "length") <= self.length:
            raise ArgumentError(f"length is {length}, but the cache holds {self.length} positions")
        if length:
            self._resize(int(length))
        else:
            self._arrays, self._shapes = {}, {}

    def run(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        """One step. It takes and returns what the graph does, but for the cache.

        If the cache's inputs are given too, they replace it. A step that fails adds nothing.
        """
        given = by_name(self._graph, inputs, named)
        device = self._planner.device if self._planner else None
        if device and device.recording:
            raise ArgumentError("a decoder's step cannot be recorded in a batch, as each step differs")
        if not self._caches.keys().isdisjoint(given):
            return self._step_alone(given, {})
        arrays, sizes = checked_inputs(self._others, given, device)
        if not self._shapes:
            return self._step_alone(given, self._empty_cache(sizes))
        for name, shape in self._shapes.items():
            if not fits(self._graph.inputs[name].shape, shape, sizes):
                raise ArgumentError(
                    f"the inputs do not go with the cache, where {name!r} has shape {shape}; "
                    "truncate(0) starts a new sequence"
                )
        past = self.length
        run = next((each for each in self._runs if each.serves(sizes, past)), None) or self._new_run(sizes)
        if run is None:
            return self._step_alone(given, self.cache)
        if self._arrays is not run.buffers:
            self._move_to(run.buffers)
        outputs = run(dict(zip(self._others, arrays, strict=True)), past)
        self._resize(past + run.added)
        self._last = run
        return outputs

    def __repr__(self) -> str:
        return f"<Decoder of {self._graph.name!r}: {len(self._caches)} caches of {self.length} positions>"

    def _step_alone(self, given: Mapping[str, Any], cache: Mapping[str, Array]) -> dict[str, Any]:
        """An ordinary run of the graph, which is planned for its lengths and copies the cache."""
        on_device = any(isinstance(given.get(name), DeviceArray) for name in self._others)
        outputs = self._run({**given, **cache})
        arrays = {name: outputs[each.present] for name, each in self._caches.items()}
        self._arrays, self._shapes, self._last = arrays, {name: x.shape for name, x in arrays.items()}, None
        presents = {each.present for each in self._caches.values()}
        return {
            name: x if on_device else np.asarray(x) for name, x in outputs.items() if name not in presents
        }

    def _empty_cache(self, sizes: Mapping[str, int]) -> dict[str, Array]:
        empty = {}
        for name, cache in self._caches.items():
            declared, dtype = self._graph.inputs[name]
            shape = [0 if axis == cache.axis else sizes.get(n, n) for axis, n in enumerate(declared)]
            if unknown := [n for n in shape if isinstance(n, str)]:
                raise ArgumentError(
                    f"no other input gives the length {unknown[0]!r} of {name!r}; "
                    "pass the cache in the first step"
                )
            empty[name] = (self._planner.device if self._planner else np).zeros(shape, dtype)
        return empty

    def _new_run(self, sizes: Mapping[str, int]) -> GrowingRun | None:
        past = self.length
        lengths = {self._shapes[name][cache.axis] for name, cache in self._caches.items()}
        # From step to step, each open length either stays or keeps its distance from the cache's.
        steady = tuple((n, 0) if n < past else (0, n - past) for n in sizes.values())
        if self._planner is None or lengths != {past} or not past or steady in self._refused:
            return None
        self._planner.analyse(sizes)  # Inputs that do not fit the graph raise their own error.
        try:
            run = GrowingRun(
                self._planner, self._caches, sizes, past, self._runs[0].buffers if self._runs else {}
            )
        except ArgumentError as error:
            _log.info("each step of graph %r is planned on its own: %s", self._graph.name, error)
            self._refused.add(steady)
            return None
        sharing = [each for each in self._runs if all(each.buffers[x] is run.buffers[x] for x in run.buffers)]
        self._runs = [run, *sharing][:_KEPT_RUNS]
        return run

    def _move_to(self, buffers: Mapping[str, DeviceArray]) -> None:
        for name, x in self.cache.items():
            if self._arrays[name] is not buffers[name]:
                buffers[name][tuple(map(slice, x.shape))] = x
        self._arrays = buffers

    def _resize(self, length: int) -> None:
        for name, (_, axis) in self._caches.items():
            shape = self._shapes[name]
            self._shapes[name] = (*shape[:axis], length, *shape[axis + 1 :])
