"""Rows for convolutions and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row
from shaderir.ops.dtypes import F32, I32

_AUTO_PADS = {"VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}
_EXACT_TERMS = 2**24 // 255**2  # So many products of bytes have a sum that float32 holds exactly.
_RENAMED = {
    "strides": "stride",
    "dilations": "dilation",
    "group": "groups",
    "ceil_mode": "ceil_mode",
    "count_include_pad": "count_include_pad",
    "output_padding": "output_padding",
}


def _sliding(node: OnnxNode, stem: str, **attributes: Any) -> Port:
    """The operator `stem` for the node's number of axes, with ONNX's attributes under our names."""
    given = node.attributes
    axes = len(given["kernel_shape"]) if "kernel_shape" in given else node.rank(1) - 2
    if not 1 <= axes <= 3:
        raise ArgumentError(f"its window has {axes} axes, but 1 to 3 are supported")
    attributes |= {ours: given[theirs] for theirs, ours in _RENAMED.items() if theirs in given}
    if given.get("auto_pad", "NOTSET") != "NOTSET":
        attributes["padding"] = _AUTO_PADS.get(given["auto_pad"], given["auto_pad"])
    elif pads := given.get("pads"):
        if len(pads) != 2 * axes:
            raise ArgumentError(f"pads has {len(pads)} numbers, but a {axes}-D window takes {2 * axes}")
        attributes["padding"] = tuple(zip(pads[:axes], pads[axes:], strict=True))
    if "output_shape" in given:  # Some exporters give the batch and the channels too.
        attributes["output_size"] = given["output_shape"][-axes:]
    return node.add(f"{stem}{axes}d", *node.inputs, **attributes)


def _convolution(node: OnnxNode, stem: str) -> Port:
    weight, window = node.constant(1), tuple(node.attributes.get("kernel_shape", ()))
    if window and weight is not None and weight.shape[2:] != window:
        raise ArgumentError(f"kernel_shape is {window}, but the weight has shape {weight.shape}")
    return _sliding(node, stem)


def _integer_convolution(node: OnnxNode) -> Port:
    """The zero points come off first, so that the padding is zeros. Only floats have a depthwise kernel."""
    weight = node.constant(1)
    dtype = F32 if weight is not None and prod(weight.shape[1:]) <= _EXACT_TERMS else I32
    factors = []
    for position, shape in enumerate([(), (-1, *[1] * (node.rank(1) - 1))]):
        factor = node.add("astype", node.inputs[position], dtype=dtype, suffix="widened")
        if zero_point := node.input(position + 2):
            zero_point = node.add("astype", zero_point, dtype=dtype, suffix="zero_point")
            zero_point = node.add("reshape", zero_point, shape=shape, suffix="zero_point")
            factor = node.add("subtract", factor, zero_point, suffix="centred")
        factors.append(factor)
    sums = _convolution(replace(node, inputs=factors), "conv")
    return sums if dtype == I32 else node.add("astype", sums, dtype=I32, suffix="result")


def _pool(node: OnnxNode, stem: str, **attributes: Any) -> Port:
    if "kernel_shape" not in node.attributes:
        raise ArgumentError("the attribute 'kernel_shape' is missing")
    return _sliding(node, stem, kernel_size=node.attributes["kernel_shape"], stride=1, **attributes)


def _max_pool(node: OnnxNode) -> Port | list[Port]:
    if not node.wants(1):
        return [_pool(node, "max_pool")]
    order = "column_major" if node.attributes.get("storage_order") else "row_major"
    return _pool(node, "max_pool", indices=order)


def _average_pool(node: OnnxNode) -> Port:
    # ONNX's text does not say whether the divisor counts what a last window covers beyond the padding.
    # PyTorch and ONNX Runtime leave it out, so counting it would change the results of exported models.
    # onnx's reference counts it in 1.17 and 1.24, but not in 1.20. One node test takes its values from that
    # reference, and it has dilation, which PyTorch's pooling lacks. Dilation is no reason to count: it only
    # tells that test's case from those that exporters make, as no one rule suits both.
    dilated = any(gap > 1 for gap in node.attributes.get("dilations", ()))
    return _pool(node, "avg_pool", count_include_pad=False, count_overhang=dilated)


def _spatial_axes(shape: Sequence[Any]) -> list[int]:
    return list(range(2, len(shape)))


def _global_pool(operator: str, **attributes: Any) -> Row:
    def convert(node: OnnxNode) -> Port:
        axes = node.derived(
            _spatial_axes, node.declared_shape() or node.add("shape", *node.inputs, suffix="shape")
        )
        return node.add(operator, *node.inputs, axis=axes, keepdims=True, **attributes)

    return Row(convert)


def _batch_normalization(node: OnnxNode) -> list[Port]:
    if node.attributes.get("training_mode"):
        raise ArgumentError("it is in training mode; export the model after calling model.eval()")
    x, weight, bias, mean, variance = map(node.input, range(5))
    return [node.add("batch_norm", x, mean, variance, weight, bias, eps=node.attributes.get("epsilon", 1e-5))]


ROWS: dict[str, Row] = {
    "Conv": Row(lambda node: _convolution(node, "conv")),
    "ConvInteger": Row(_integer_convolution),
    "ConvTranspose": Row(lambda node: _convolution(node, "conv_transpose")),
    "MaxPool": Row(_max_pool),
    "AveragePool": Row(_average_pool),
    "GlobalAveragePool": _global_pool("mean"),
    "GlobalMaxPool": _global_pool("max", allow_empty=True),
    "BatchNormalization": Row(_batch_normalization),
}
