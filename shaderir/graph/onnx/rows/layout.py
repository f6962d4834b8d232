"""Rows for operators that read shapes, make constants or move elements."""

from __future__ import annotations

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain
from shaderir.ops.arguments import integers


def _zeros_keep_lengths(shape: list[int]) -> tuple[int | None, ...]:
    return tuple(n or None for n in integers(shape, "shape"))


def _reshape(node: OnnxNode) -> Port:
    if "shape" not in node.attributes:
        raise ArgumentError("it has no shape")
    shape = node.attributes["shape"]
    if not node.attributes.get("allowzero"):
        shape = node.derived(_zeros_keep_lengths, shape)
    return node.add("reshape", *node.inputs, shape=shape)


def _concat(node: OnnxNode) -> Port | list[Port]:
    if len(node.inputs) == 1:  # Exporters leave these where they have dropped an empty tensor.
        return node.inputs
    return node.add("concatenate", *node.inputs, axis=node.attributes.get("axis", 0))


def _split(node: OnnxNode) -> Port:
    sizes = node.attributes.get("split") or node.attributes.get("num_outputs", len(node.outputs))
    parts = len(sizes) if isinstance(sizes, list) else sizes
    if not isinstance(parts, Port) and parts != len(node.outputs):
        raise ArgumentError(f"it makes {parts} parts, but has {len(node.outputs)} outputs")
    return node.add("split", *node.inputs, sizes=sizes, axis=node.attributes.get("axis", 0))


def _depth_as_blocks(shape: list[int], size: int, channels_first: bool) -> list[int]:
    if len(shape) != 4:
        raise ArgumentError(f"its input has shape {tuple(shape)}, but needs 4 axes")
    batch, depth, height, width = shape
    blocks = [depth // size**2, size, size] if channels_first else [size, size, depth // size**2]
    return [batch, *blocks, height, width]


def _spread_shape(blocks: list[int]) -> list[int]:
    batch, depth, height, rows, width, columns = blocks
    return [batch, depth, height * rows, width * columns]


def _depth_to_space(node: OnnxNode) -> Port:
    size, channels_first = node.attributes["blocksize"], node.attributes.get("mode") == "CRD"
    if size < 1:
        raise ArgumentError(f"blocksize is {size}, but must be positive")
    shape = node.add("shape", *node.inputs, suffix="shape")
    blocks = node.derived(_depth_as_blocks, shape, size, channels_first)
    x = node.add("reshape", *node.inputs, shape=blocks, suffix="blocks")
    x = node.add("transpose", x, axes=(0, 1, 4, 2, 5, 3) if channels_first else (0, 3, 4, 1, 5, 2))
    spread = node.derived(_spread_shape, node.add("shape", x, suffix="shape"))
    return node.add("reshape", x, shape=spread, suffix="spread")


def _dropout(node: OnnxNode) -> list[Port]:
    if node.attributes.get("training_mode") and node.attributes.get("ratio", 0.5):
        raise ArgumentError("training is not supported; export the model for inference")
    if not node.wants(1):
        return node.inputs
    shape = node.add("shape", *node.inputs, suffix="shape")
    return [*node.inputs, node.add("expand", node.weight(np.array(True), "kept"), shape=shape)]


ROWS: dict[str, Row] = {
    "Shape": plain("shape", start="start", end="end"),
    "Size": plain("size"),
    "Range": Row(None, {0: "start", 1: "limit", 2: "delta"}),
    "ConstantOfShape": Row(None, {0: "shape"}),
    "Identity": Row(lambda node: node.inputs),
    "Transpose": plain("transpose", axes="perm"),
    "Reshape": Row(_reshape, {1: "shape"}),
    "Flatten": plain("flatten", axis="axis"),
    "Squeeze": plain("squeeze", attribute_inputs={1: "axes"}, axis="axes"),
    "Unsqueeze": plain("expand_dims", attribute_inputs={1: "axes"}, axis="axes"),
    "Expand": plain("expand", attribute_inputs={1: "shape"}, shape="shape"),
    "Concat": Row(_concat),
    "Split": Row(_split, {1: "split"}),
    "DepthToSpace": Row(_depth_to_space),
    "Dropout": Row(_dropout, {1: "ratio", 2: "training_mode"}),
}
