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


def _groups_by_channels(groups: int, shape: list[int]) -> list[int]:
    return [groups, shape[0] // max(groups, 1) if shape else 0]


def _group_norm(node: OnnxNode) -> Port:
    (x, *factors), groups = node.inputs, node.attributes["num_groups"]
    if node.opset < 21:  # The scale and the bias then had a number for each group, not for each channel.
        shape = node.derived(_groups_by_channels, groups, node.add("shape", x, start=1, suffix="shape"))
        for index, factor in enumerate(factors):
            column = node.add("reshape", factor, shape=(groups, 1), suffix="groups")
            spread = node.add("expand", column, shape=shape, suffix="spread")
            factors[index] = node.add("reshape", spread, shape=(-1,), suffix="channels")
    return node.add("group_norm", x, *factors, num_groups=groups, eps=node.attributes.get("epsilon", 1e-5))


ROWS: dict[str, Row] = {
    "Softmax": _softmax("softmax"),
    "LogSoftmax": _softmax("log_softmax"),
    "LayerNormalization": Row(_layer_norm),
    "RMSNormalization": Row(_rms_norm),
    "GroupNormalization": Row(_group_norm),
    "InstanceNormalization": plain("instance_norm", eps="epsilon"),
}
