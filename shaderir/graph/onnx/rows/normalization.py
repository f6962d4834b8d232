"""Rows for softmax and the norms."""

from __future__ import annotations

from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row


def _softmax(node: OnnxNode) -> Port:
    if node.opset < 13:  # It then worked on the input as a matrix, flattened at `axis`.
        return node.add("softmax", *node.inputs, axis=node.attributes.get("axis", 1), trailing=True)
    return node.add("softmax", *node.inputs, axis=node.attributes.get("axis", -1))


ROWS: dict[str, Row] = {
    "Softmax": Row(_softmax),
}
