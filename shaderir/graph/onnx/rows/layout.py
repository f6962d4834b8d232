"""Rows for operators that read shapes, make constants or move elements."""

from __future__ import annotations

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain


def _zeros_keep_lengths(shape: list[int]) -> tuple[int | None, ...]:
    return tuple(n or None for n in shape)


def _reshape(node: OnnxNode) -> Port:
    if "shape" not in node.attributes:
        raise ArgumentError("it has no shape")
    shape = node.attributes["shape"]
    if not node.attributes.get("allowzero"):
        shape = node.derived(_zeros_keep_lengths, shape)
    return node.add("reshape", *node.inputs, shape=shape)


def _split(node: OnnxNode) -> Port:
    sizes = node.attributes.get("split") or node.attributes.get("num_outputs", len(node.outputs))
    parts = len(sizes) if isinstance(sizes, list) else sizes
    if not isinstance(parts, Port) and parts != len(node.outputs):
        raise ArgumentError(f"it makes {parts} parts, but has {len(node.outputs)} outputs")
    return node.add("split", *node.inputs, sizes=sizes, axis=node.attributes.get("axis", 0))


ROWS: dict[str, Row] = {
    "Shape": plain("shape", start="start", end="end"),
    "Size": plain("size"),
    "Range": Row(None, {0: "start", 1: "limit", 2: "delta"}),
    "ConstantOfShape": Row(None, {0: "shape"}),
    "Identity": Row(lambda node: node.inputs),
    "Transpose": plain("transpose", axes="perm"),
    "Reshape": Row(_reshape, {1: "shape"}),
    "Flatten": plain("flatten", axis="axis"),
    "Split": Row(_split, {1: "split"}),
}
