"""Finds the inputs of a graph that are caches, and the outputs that they become."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.graph.nodes import GraphParts, Port


class Cache(NamedTuple):
    present: str  # The output that is the next run's input.
    axis: int  # Along which it grows.


def caches_of(graph: GraphParts, given: Mapping[str, str] | None) -> dict[str, Cache]:
    """By the name of the input. Unless they are `given`, they are the inputs that an output appends to."""
    found = {}
    for present, port in graph.outputs.items():
        node = graph.nodes.get(port.name)
        past = node.inputs[0] if node and node.operator == "concatenate" else None
        if node and isinstance(past, Port) and past.name in graph.inputs:
            shape, axis = graph.inputs[past.name].shape, node.attributes.get("axis", 0)
            if isinstance(axis, int) and isinstance(shape[axis], str):
                found[past.name] = Cache(present, axis % len(shape))
    if given is not None:
        if not isinstance(given, Mapping):
            raise ArgumentError(f"cache must be a dict of inputs' names to outputs' names, not {given!r}")
        found = {past: _named(graph, past, given, found.get(past)) for past in given}
    if not found:
        raise ArgumentError(
            "the graph has no output that appends to an input; name the pairs, as cache={'past': 'present'}"
        )
    return found


def _named(graph: GraphParts, past: str, given: Mapping[str, str], found: Cache | None) -> Cache:
    for kind, name, known in ("input", past, graph.inputs), ("output", given[past], graph.outputs):
        if name not in known:
            raise ArgumentError(f"the graph has no {kind} {name!r}{did_you_mean(str(name), known)}")
    if found:
        return Cache(given[past], found.axis)
    elsewhere = {n for name, spec in graph.inputs.items() if name not in given for n in spec.shape}
    shape = graph.inputs[past].shape
    axes = [axis for axis, n in enumerate(shape) if isinstance(n, str) and n not in elsewhere]
    if len(axes) != 1:
        raise ArgumentError(
            f"input {past!r} is {graph.inputs[past]}, but a cache has one open length that only caches have"
        )
    return Cache(given[past], axes[0])
