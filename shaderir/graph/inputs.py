"""Checks what a run is given against what the graph declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device, DeviceArray
from shaderir.graph.nodes import GraphParts
from shaderir.host.strides import Shape
from shaderir.ops.arguments import Array, DTypeError, as_operand, integer, native_dtype, number_for
from shaderir.ops.definition import Spec


def by_name(graph: GraphParts, inputs: Any, named: Mapping[str, Any]) -> Mapping[str, Any]:
    """The arguments of a `run` method, as one mapping."""
    if not (inputs is None or isinstance(inputs, Mapping)):
        raise ArgumentError(f"inputs are passed by name, as in run({next(iter(graph.inputs), 'x')}=array)")
    return {**inputs, **named} if inputs else named


def checked_inputs(
    declared: Mapping[str, Spec], given: Mapping[str, Any], device: Device | None
) -> tuple[list[Array], dict[str, int]]:
    """The inputs in the graph's order, and the open lengths that they fix. Any `device` is the graph's."""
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
        elif device and x.device is not device:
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
