"""RMS norm, x / sqrt(mean(x * x) + eps), and layer norm, which is that of x - mean(x).

A weight and a bias need no pattern, since any elementwise step fuses with the norm before it.
"""

from __future__ import annotations

from typing import Any

from shaderir.graph.nodes import Port
from shaderir.graph.patterns.matching import Match, both_ways
from shaderir.graph.steps import Step
from shaderir.ops.library.norms import LAYER_NORM, RMS_NORM


def match_norm(match: Match, root: Step) -> Step | None:
    candidates = [(*root.inputs, 0.5)]
    if root.operator.name == "multiply":
        candidates = [(*inputs, -0.5) for inputs in both_ways(root)]
    for x, factor, wanted in candidates:
        match.inner.clear()
        base, exponent = _as_power(match, factor)
        if exponent == wanted and isinstance(x, Port) and (norm := _norm_of(match, x, base)):
            return norm
    return None


def _as_power(match: Match, source: Any) -> tuple[Any, float]:
    """The value as a base and an exponent, through any roots, reciprocals and powers."""
    exponent = 1.0
    while step := match.producer(source, "sqrt", "reciprocal", "divide", "power"):
        kind, first, last = step.operator.name, step.inputs[0], step.inputs[-1]
        if kind == "sqrt":
            source, exponent = first, exponent / 2
        elif kind == "reciprocal" or (kind == "divide" and match.number(first) == 1):
            source, exponent = last, -exponent
        elif kind == "power" and (power := match.number(last)) in (0.5, -0.5):
            source, exponent = first, exponent * power
        else:
            break
        match.inner.add(step.name)
    return source, exponent


def _square_of(match: Match, source: Any) -> Any:
    step = match.take(source, "multiply", "power")
    if step is None:
        return None
    base, other = step.inputs
    return base if (other == base if step.operator.name == "multiply" else match.number(other) == 2) else None


def _norm_of(match: Match, x: Port, radicand: Any) -> Step | None:
    for variance, eps in match.beside_numbers(match.take(radicand, "add")):
        squares, axis = _trailing_mean(match, variance)
        squared = _square_of(match, squares)
        if squared is None:
            continue
        rms_inner = set(match.inner)
        # Some exporters subtract the mean twice, once for each use.
        first, second = match.take(x, "subtract"), match.take(squared, "subtract")
        if first and second and first.inputs == second.inputs:
            uncentred, mean = first.inputs
            if _trailing_mean(match, mean) == (uncentred, axis):
                return match.finish(LAYER_NORM, uncentred, axis=axis, eps=eps)
        match.inner = rms_inner
        if squared == x:
            return match.finish(RMS_NORM, x, axis=axis, eps=eps)
    return None


def _trailing_mean(match: Match, source: Any) -> tuple[Any, int]:
    """For a mean over the last axes that keeps them, its input and the first of those axes."""
    step = match.take(source, "mean")
    if step and step.attributes["keepdims"] and step.shape:
        spec, rank = match.spec(step.inputs[0]), len(step.shape)
        given = step.attributes["axis"]
        axes = sorted(axis % rank for axis in (range(rank) if given is None else given))
        is_plain = spec.dtype.kind == "f" and spec.dtype == step.results[0].dtype
        if is_plain and axes and axes == list(range(axes[0], rank)):
            return step.inputs[0], axes[0]
    return None, 0
