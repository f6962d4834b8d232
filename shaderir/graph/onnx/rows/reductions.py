"""Rows for reductions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain
from shaderir.ops.dtypes import F16, F32

_LARGEST = float(np.finfo(F32).max)


def _axes(axes: Any, empty_means_none: bool) -> Any:
    """An empty list means every axis, unless the node says otherwise."""
    if axes in (None, [], ()):
        return [] if empty_means_none else None
    return axes


def _along(node: OnnxNode) -> dict[str, Any]:
    given = node.attributes
    axis = node.derived(_axes, given.get("axes"), bool(given.get("noop_with_empty_axes")))
    return {"axis": axis, "keepdims": given.get("keepdims", 1)}


def _reduction(operator: str, extreme: bool = False) -> Row:
    def convert(node: OnnxNode) -> Port:
        rest = {"allow_empty": True} if extreme else {"dtype": node.dtype}
        return node.add(operator, *node.inputs, **_along(node), **rest)

    return Row(convert, {1: "axes"})


def _formula(build: Callable[[OnnxNode, Port], Port], needs_floats: bool = False) -> Row:
    """A reduction of several nodes. It rounds once, because float16 is widened before the first.

    ONNX has functions for these, but only from opset 18, and that of ReduceLogSumExp needs float64.
    """

    def convert(node: OnnxNode) -> Port:
        if node.dtype == F32 or not (needs_floats or node.dtype == F16):
            return build(node, node.inputs[0])
        wide = node.add("astype", *node.inputs, dtype=F32, suffix="widened")
        return node.add("astype", build(node, wide), dtype=node.dtype, suffix="result")

    return Row(convert, {1: "axes"})


def _sum(node: OnnxNode, terms: Port) -> Port:
    return node.add("sum", terms, dtype=F32 if node.dtype.kind == "f" else node.dtype, **_along(node))


def _sum_of_magnitudes(node: OnnxNode, x: Port) -> Port:
    return _sum(node, node.add("abs", x, suffix="terms"))


def _sum_of_squares(node: OnnxNode, x: Port) -> Port:
    return _sum(node, node.add("multiply", x, x, suffix="terms"))


def _log_sum(node: OnnxNode, x: Port) -> Port:
    return node.add("log", node.add("sum", x, **_along(node), suffix="sum"))


def _log_sum_exp(node: OnnxNode, x: Port) -> Port:
    """The largest element is taken off first, so that no power overflows."""
    along = _along(node)
    kept = {**along, "keepdims": True}
    peak = node.add("max", x, **kept, allow_empty=True, suffix="peak")
    peak = node.add("clip", peak, -_LARGEST, _LARGEST, suffix="finite")  # inf - inf would be NaN.
    powers = node.add("exp", node.add("subtract", x, peak, suffix="shifted"), suffix="powers")
    logarithm = node.add("log", node.add("sum", powers, **kept, suffix="sum"), suffix="log")
    result = node.add("add", logarithm, peak)
    return result if along["keepdims"] else node.add("squeeze", result, axis=along["axis"], suffix="squeezed")


def _place_of_extreme(operator: str) -> Row:
    return plain(
        operator, {"axis": 0, "keepdims": True}, axis="axis", keepdims="keepdims", last="select_last_index"
    )


def _cumulative_sum(node: OnnxNode) -> Port:
    flags = {name: node.attributes.get(name, 0) for name in ("exclusive", "reverse")}
    return node.add("cumsum", *node.inputs, axis=node.single("axis"), dtype=node.dtype, **flags)


ROWS: dict[str, Row] = {
    "ReduceSum": _reduction("sum"),
    "ReduceMean": _reduction("mean"),
    "ReduceProd": _reduction("prod"),
    "ReduceL1": _formula(_sum_of_magnitudes),
    "ReduceSumSquare": _formula(_sum_of_squares),
    "ReduceLogSum": _formula(_log_sum, needs_floats=True),
    "ReduceLogSumExp": _formula(_log_sum_exp, needs_floats=True),
    "ReduceL2": _reduction("vector_norm"),
    "ReduceMax": _reduction("max", extreme=True),
    "ReduceMin": _reduction("min", extreme=True),
    "ArgMax": _place_of_extreme("argmax"),
    "ArgMin": _place_of_extreme("argmin"),
    "CumSum": Row(_cumulative_sum, {1: "axis"}),
}
