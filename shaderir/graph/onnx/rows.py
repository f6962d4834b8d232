"""One row for each supported ONNX operator, which says what it becomes in a graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.ops.arguments import Number
from shaderir.ops.dtypes import DType


class OnnxNode(NamedTuple):
    """A node as its row sees it."""

    inputs: list[Port | Number | None]  # An optional input that is left out is None, unless it is last.
    attributes: dict[str, Any]  # With the inputs that the row turns into attributes.
    outputs: int
    opset: int
    dtype: DType  # Of its first input that is an array.
    add: Callable[..., Port]  # As `Graph.node`. The new node is named after this one, and any `suffix=`.


class Row(NamedTuple):
    convert: Callable[[OnnxNode], Port]  # Returns a port whose outputs are the node's, in order.
    # By position, the inputs that decide shapes, and the attribute that each becomes: a list of integers.
    attribute_inputs: Mapping[int, str] = MappingProxyType({})
    takes_numbers: bool = False  # A scalar constant arrives as a number, which costs a kernel no binding.


def _plain(operator: str, fixed: Mapping[str, Any] | None = None, **renamed: str) -> Row:
    """One of our operators, with `fixed` attributes, and others that are `renamed` as ours=ONNX's."""

    def convert(node: OnnxNode) -> Port:
        given = {
            ours: node.attributes[theirs] for ours, theirs in renamed.items() if theirs in node.attributes
        }
        return node.add(operator, *node.inputs, **(fixed or {}), **given)

    return Row(convert)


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


def _mean(node: OnnxNode) -> Port:
    # Scaling each input, not their sum, cannot overflow.
    return node.add("eltwise", *node.inputs, coefficients=(1 / len(node.inputs),) * len(node.inputs))


def _softmax(node: OnnxNode) -> Port:
    if node.opset < 13:  # It then worked on the input as a matrix, flattened at `axis`.
        return node.add("softmax", *node.inputs, axis=node.attributes.get("axis", 1), trailing=True)
    return node.add("softmax", *node.inputs, axis=node.attributes.get("axis", -1))


def _reshape(node: OnnxNode) -> Port:
    if "shape" not in node.attributes:
        raise ArgumentError("it has no shape")
    zero = 0 if node.attributes.get("allowzero") else None  # None keeps the input's length.
    return node.add("reshape", *node.inputs, shape=tuple(n or zero for n in node.attributes["shape"]))


def _split(node: OnnxNode) -> Port:
    sizes = tuple(node.attributes.get("split", ())) or node.attributes.get("num_outputs", node.outputs)
    parts = len(sizes) if isinstance(sizes, tuple) else sizes
    if parts != node.outputs:
        raise ArgumentError(f"it makes {parts} parts, but has {node.outputs} outputs")
    return node.add("split", *node.inputs, sizes=sizes, axis=node.attributes.get("axis", 0))


ROWS: dict[str, Row] = {
    "MatMul": _plain("matmul"),
    "Gemm": Row(_gemm),
    "Add": _arithmetic("add"),
    "Sub": _arithmetic("subtract"),
    "Mul": _arithmetic("multiply"),
    "Div": _arithmetic("divide"),
    "Sum": _plain("eltwise", {"mode": "sum"}),
    "Mean": Row(_mean),
    "Max": _plain("eltwise", {"mode": "max"}),
    "Min": _plain("eltwise", {"mode": "min"}),
    "Relu": _plain("relu"),
    "Sigmoid": _plain("sigmoid"),
    "Tanh": _plain("tanh"),
    "Gelu": _plain("gelu", approximate="approximate"),
    "Softmax": Row(_softmax),
    "Transpose": _plain("transpose", axes="perm"),
    "Reshape": Row(_reshape, {1: "shape"}),
    "Flatten": _plain("flatten", axis="axis"),
    "Split": Row(_split, {1: "split"}),
    "Identity": _plain("identity"),
}
SUPPORTED = (*ROWS, "Constant")  # The importer itself makes a weight of a Constant.
