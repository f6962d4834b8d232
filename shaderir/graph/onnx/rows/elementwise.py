"""Rows for arithmetic, activations, comparisons, logic and casts."""

from __future__ import annotations

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.model import check_supported, dtype_of
from shaderir.graph.onnx.row import OnnxNode, Row, plain


def _arithmetic(operator: str) -> Row:
    def convert(node: OnnxNode) -> Port:
        if node.attributes.get("broadcast") and "axis" in node.attributes:
            raise ArgumentError(
                "broadcasting from an axis, as before opset 7, is not supported; run onnx.version_converter"
            )
        if operator == "divide" and node.dtype.kind != "f":
            return node.add(operator, *node.inputs, truncate=True)
        return node.add(operator, *node.inputs)

    return Row(convert, takes_numbers=True)


def _mean(node: OnnxNode) -> Port:
    # Scaling each input, not their sum, cannot overflow.
    return node.add("eltwise", *node.inputs, coefficients=(1 / len(node.inputs),) * len(node.inputs))


def _cast(node: OnnxNode) -> list[Port]:
    dtype = dtype_of(node.attributes["to"])
    if dtype is None:
        raise ArgumentError(f"{node.attributes['to']!r} is not a dtype")
    check_supported(dtype, "its result")
    return [node.inputs[0] if dtype == node.dtype else node.add("astype", *node.inputs, dtype=dtype.name)]


ROWS: dict[str, Row] = {
    "Add": _arithmetic("add"),
    "Sub": _arithmetic("subtract"),
    "Mul": _arithmetic("multiply"),
    "Div": _arithmetic("divide"),
    "Sum": plain("eltwise", {"mode": "sum"}),
    "Mean": Row(_mean),
    "Max": plain("eltwise", {"mode": "max"}),
    "Min": plain("eltwise", {"mode": "min"}),
    "Neg": plain("negative"),
    "Relu": plain("relu"),
    "Sigmoid": plain("sigmoid"),
    "Tanh": plain("tanh"),
    "Gelu": plain("gelu", approximate="approximate"),
    "Where": plain("where", takes_numbers=True),
    "Cast": Row(_cast),
}
