"""Rows for matrix products."""

from __future__ import annotations

from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row, plain


def _gemm(node: OnnxNode) -> Port:
    factors = [
        node.add("matrix_transpose", x, suffix=flag) if node.attributes.get(flag) else x
        for x, flag in zip(node.inputs, ("transA", "transB"), strict=False)
    ]
    scales = {name: node.attributes[name] for name in ("beta", "alpha") if node.attributes.get(name, 1) != 1}
    if len(node.inputs) == 3:
        return node.add("addmm", node.inputs[2], *factors, **scales)
    if "alpha" in scales:  # As one node, so that only the scaled product has to fit in a float16.
        return node.add("addmm", 0, *factors, beta=0, alpha=scales["alpha"])
    return node.add("matmul", *factors)


ROWS: dict[str, Row] = {
    "MatMul": plain("matmul"),
    "Gemm": Row(_gemm),
}
