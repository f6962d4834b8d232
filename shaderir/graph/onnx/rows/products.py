"""Rows for matrix products."""

from __future__ import annotations

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row
from shaderir.ops.dtypes import I64, U64


def _facing_rows(a: list[int], b: list[int]) -> list[int]:
    """The shape in which `b` broadcasts over the rows of `a`. The summed axis itself must not broadcast."""
    if not a or not b or a[-1] != b[-2:][0]:
        raise ArgumentError(f"shapes {tuple(a)} and {tuple(b)} cannot be multiplied")
    return b if 1 in (len(a), len(b)) else [*b[:-2], 1, *b[-2:]]


def _summed_products(node: OnnxNode, a: Port, b: Port) -> Port:
    """The matmul kernels take no 64-bit integers. The products fuse into their sum, and are not stored."""
    shapes = [node.add("shape", factor, suffix="shape") for factor in (a, b)]
    b, axis = node.add("reshape", b, shape=node.derived(_facing_rows, *shapes), suffix="columns"), -1
    if node.rank(1) > 1:
        a, axis = node.add("expand_dims", a, axis=-1, suffix="rows"), -2
    return node.add("sum", node.add("multiply", a, b, suffix="products"), axis=axis)


def _matmul(node: OnnxNode) -> Port:
    if node.dtype in (I64, U64):
        return _summed_products(node, *node.inputs)
    return node.add("matmul", *node.inputs)


def _gemm(node: OnnxNode) -> Port:
    factors = [
        node.add("matrix_transpose", x, suffix=flag) if node.attributes.get(flag) else x
        for x, flag in zip(node.inputs, ("transA", "transB"), strict=False)
    ]
    scales = {name: node.attributes[name] for name in ("beta", "alpha") if node.attributes.get(name, 1) != 1}
    if node.dtype in (I64, U64):
        terms = _summed_products(node, *factors), *node.inputs[2:]
        coefficients = (scales.get("alpha", 1), scales.get("beta", 1))[: len(terms)]
        return node.add("eltwise", *terms, coefficients=coefficients, suffix="scaled")
    if len(node.inputs) == 3:
        return node.add("addmm", node.inputs[2], *factors, **scales)
    if "alpha" in scales:  # As one node, so that only the scaled product has to fit in a float16.
        return node.add("addmm", 0, *factors, beta=0, alpha=scales["alpha"])
    return node.add("matmul", *factors)


ROWS: dict[str, Row] = {
    "MatMul": Row(_matmul),
    "Gemm": Row(_gemm),
}
