"""Rows for softmax and the norms."""

from __future__ import annotations

from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain


def _softmax(operator: str) -> Row:
    def convert(node: OnnxNode) -> Port:
        if node.opset < 13:  # It then worked on the input as a matrix, flattened at `axis`.
            return node.add(operator, *node.inputs, axis=node.attributes.get("axis", 1), trailing=True)
        return node.add(operator, *node.inputs, axis=node.attributes.get("axis", -1))

    return Row(convert)


def _settings(node: OnnxNode) -> dict[str, float]:
    return {"axis": node.attributes.get("axis", -1), "eps": node.attributes.get("epsilon", 1e-5)}


def _layer_norm(node: OnnxNode) -> Port:
    return node.add("layer_norm", *node.inputs, **_settings(node), statistics=node.wants(1) or node.wants(2))


def _rms_norm(node: OnnxNode) -> Port:
    if node.dtype_of(1) == node.dtype:
        return node.add("rms_norm", *node.inputs, **_settings(node))
    # The result has the dtype of the scale.
    normalized = node.add("rms_norm", node.inputs[0], **_settings(node), suffix="normalized")
    converted = node.add("astype", normalized, dtype=node.dtype_of(1), suffix="converted")
    return node.add("multiply", converted, node.inputs[1])


ROWS: dict[str, Row] = {
    "Softmax": _softmax("softmax"),
    "LogSoftmax": _softmax("log_softmax"),
    "LayerNormalization": Row(_layer_norm),
    "RMSNormalization": Row(_rms_norm),
    # ONNX withdrew the form from before opset 21, and its checker refuses that.
    "GroupNormalization": plain("group_norm", num_groups="num_groups", eps="epsilon"),
    "InstanceNormalization": plain("instance_norm", eps="epsilon"),
}
