"""Rows for reductions."""

from __future__ import annotations

from typing import Any

from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain


def _axes(axes: Any, empty_means_none: bool) -> Any:
    """An empty list means every axis, unless the node says otherwise."""
    if axes in (None, [], ()):
        return [] if empty_means_none else None
    return axes


def _reduction(operator: str, extreme: bool = False) -> Row:
    def convert(node: OnnxNode) -> Port:
        given = node.attributes
        axis = node.derived(_axes, given.get("axes"), bool(given.get("noop_with_empty_axes")))
        rest = {"allow_empty": True} if extreme else {"dtype": node.dtype}
        return node.add(operator, *node.inputs, axis=axis, keepdims=given.get("keepdims", 1), **rest)

    return Row(convert, {1: "axes"})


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
    "ReduceL2": _reduction("vector_norm"),
    "ReduceMax": _reduction("max", extreme=True),
    "ReduceMin": _reduction("min", extreme=True),
    "ArgMax": _place_of_extreme("argmax"),
    "ArgMin": _place_of_extreme("argmin"),
    "CumSum": Row(_cumulative_sum, {1: "axis"}),
}
