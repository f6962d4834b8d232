"""Rows for operators that pick or place elements by index."""

from __future__ import annotations

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain


def _gather(node: OnnxNode) -> Port:
    axis, index = node.attributes.get("axis", 0), node.constant(1)
    if index is not None and not index.ndim and index.dtype.kind in "iu":
        return node.add("select", node.inputs[0], axis=axis, index=int(index))
    return node.add("take", *node.inputs, axis=axis)


def _scatter(node: OnnxNode) -> Port:
    reduction = node.attributes.get("reduction", "none")
    return node.add("scatter_nd", *node.inputs, reduction=None if reduction == "none" else reduction)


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
    "ScatterND": Row(_scatter),
    "Slice": plain("slice", None, _BOUNDS, starts="starts", stops="ends", axes="axes", steps="steps"),
    "Pad": Row(_pad, {1: "pads", 3: "axes"}),
    "Tile": plain("tile", None, {1: "repeats"}, reps="repeats"),
    "Resize": Row(_resize, {1: "roi", 2: "scales", 3: "sizes"}),
    "Trilu": Row(_triangle, {1: "k"}),
}
