"""Rows for quantized tensors and their products."""

from __future__ import annotations

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.model import ModelNode, ValueType, dtype_of
from shaderir.graph.onnx.row import OnnxNode, Row, plain


def _conversion(operator: str) -> Row:
    def convert(node: OnnxNode) -> Port:
        given = node.attributes
        dtype = dtype_of(given["output_dtype"]) if given.get("output_dtype") else None
        along = {name: given[name] for name in ("axis", "block_size") if name in given}
        return node.add(operator, *node.inputs, dtype=dtype, **along)

    return Row(convert)


def _matmul_integer(node: OnnxNode) -> Port:
    """Weights mostly have zero points that are all 0, which then cost no work."""

    def zero_point(position: int) -> Port | None:
        constant = node.constant(position)
        return None if constant is not None and not constant.any() else node.input(position)

    return node.add("matmul_integer", node.input(0), node.input(1), zero_point(2), zero_point(3))


def _matmul_nbits(node: OnnxNode) -> Port:
    x, weight, scales, zero_points, groups, bias = map(node.input, range(6))
    if groups:
        raise ArgumentError("its input g_idx, which reorders the blocks, is not supported")
    if node.attributes.get("weight_prepacked"):
        raise ArgumentError("its weight is packed for CUDA; quantize the model without weight_prepacked")
    return node.add("linear_nbits", x, weight, scales, zero_points, bias, bits=node.attributes.get("bits", 4))


def _nbits_types(node: ModelNode, x: ValueType) -> list[ValueType]:
    return [ValueType(x.shape and (*x.shape[:-1], f"{node.name}.columns"), x.dtype)]


ROWS: dict[str, Row] = {
    "QuantizeLinear": _conversion("quantize"),
    "DequantizeLinear": _conversion("dequantize"),
    "DynamicQuantizeLinear": plain("quantize_dynamic"),
    "MatMulInteger": Row(_matmul_integer),
    "com.microsoft.MatMulNBits": Row(_matmul_nbits, types=_nbits_types),
}
