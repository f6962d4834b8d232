"""Rows for operators that pick or place elements by index."""

from __future__ import annotations

import math

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain
from shaderir.ops.arguments import integer


def _gather(node: OnnxNode) -> Port:
    axis, index = node.attributes.get("axis", 0), node.constant(1)
    if index is not None and not index.ndim and index.dtype.kind in "iu":
        return node.add("select", node.inputs[0], axis=axis, index=int(index))
    return node.add("take", *node.inputs, axis=axis)


def _reduction(node: OnnxNode) -> str | None:
    reduction: str = node.attributes.get("reduction", "none")
    return None if reduction == "none" else reduction


def _scatter_elements(node: OnnxNode) -> Port:
    return node.add("scatter", *node.inputs, axis=node.attributes.get("axis", 0), reduction=_reduction(node))


def _count(depth: float) -> int:
    """ONNX lets it be a float, and rounds that toward zero."""
    return integer(int(depth) if isinstance(depth, float) and math.isfinite(depth) else depth, "depth")


def _one_hot(node: OnnxNode) -> Port:
    if node.opset < 11:
        raise ArgumentError("OneHot is supported from opset 11; run onnx.version_converter")
    indices, _, values = node.inputs
    if node.declared_shape(2) is not None and node.rank(2) != 1:
        raise ArgumentError("its values must be a list of two, for off and on")
    if node.dtype.kind == "f":
        indices = node.add("astype", indices, dtype="int32", suffix="indices")
    count, axis = node.derived(_count, node.single("depth")), node.attributes.get("axis", -1)
    is_on = node.add("one_hot", indices, num_classes=count, axis=axis, dtype="bool", suffix="is_on")
    both = node.add("split", values, sizes=(1, 1), suffix="values")
    return node.add("where", is_on, both[1], both[0])


def _pad(node: OnnxNode) -> Port:
    given = node.attributes
    # Before opset 11 the constant was an attribute.
    value = given.get("value") if node.input(2) is None else node.input(2)
    where = {"widths": given.get("pads"), "axes": given.get("axes")}
    return node.add("pad", node.inputs[0], value, **where, mode=given.get("mode", "constant"))


def _triangle(node: OnnxNode) -> Port:
    k = node.single("k") if "k" in node.attributes else 0
    return node.add("triu" if node.attributes.get("upper", 1) else "tril", *node.inputs, k=k)


_RESIZE_OPTIONS = {
    "mode": "mode",
    "coordinates": "coordinate_transformation_mode",
    "rounding": "nearest_mode",
    "aspect": "keep_aspect_ratio_policy",
    "cubic_a": "cubic_coeff_a",
    "extrapolation": "extrapolation_value",
    **{name: name for name in ("roi", "scales", "sizes", "axes", "antialias", "exclude_outside")},
}


def _resize(node: OnnxNode) -> Port:
    if node.opset < 11:
        raise ArgumentError("Resize is supported from opset 11; run onnx.version_converter")
    given = {
        ours: node.attributes[theirs] for ours, theirs in _RESIZE_OPTIONS.items() if theirs in node.attributes
    }
    if node.dtype.kind not in "iu" or given.get("mode", "nearest") == "nearest":
        return node.add("resize", *node.inputs, **given)
    # Integers are blended as floats and rounded toward zero, as ONNX Runtime does.
    blended = node.add("resize", node.add("astype", *node.inputs, dtype="float32", suffix="floats"), **given)
    return node.add("astype", blended, dtype=node.dtype, suffix="result")


_BOUNDS = {1: "starts", 2: "ends", 3: "axes", 4: "steps"}

ROWS: dict[str, Row] = {
    "Gather": Row(_gather),
    "GatherElements": plain("gather", axis="axis"),
    "GatherND": plain("gather_nd", batch_dims="batch_dims"),
    "ScatterElements": Row(_scatter_elements),
    "ScatterND": Row(lambda node: node.add("scatter_nd", *node.inputs, reduction=_reduction(node))),
    "OneHot": Row(_one_hot, {1: "depth"}),
    "Slice": plain("slice", None, _BOUNDS, starts="starts", stops="ends", axes="axes", steps="steps"),
    "Pad": Row(_pad, {1: "pads", 3: "axes"}),
    "Tile": plain("tile", None, {1: "repeats"}, reps="repeats"),
    "Resize": Row(_resize, {1: "roi", 2: "scales", 3: "sizes"}),
    "Trilu": Row(_triangle, {1: "k"}),
}
