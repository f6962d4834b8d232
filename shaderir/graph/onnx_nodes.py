"""What each supported ONNX operator becomes in a graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.ops.operands import Number


class OnnxNode(NamedTuple):
    """`add` has the signature of `Graph.node`, and names the new node after this one."""

    inputs: list[Port | Number]
    # With the shape of a Reshape and the sizes of a Split, wherever they came from.
    attributes: dict[str, Any]
    outputs: int
    opset: int
    integral: bool
    add: Callable[..., Port]


def _plain(operator: str, **attributes: Any) -> Callable[[OnnxNode], Port]:
    return lambda node: node.add(operator, *node.inputs, **attributes)


def _arithmetic(operator: str) -> Callable[[OnnxNode], Port]:
    def convert(node: OnnxNode) -> Port:
        if node.attributes.get("broadcast") and "axis" in node.attributes:
            raise ArgumentError(
                "broadcasting from an axis, as before opset 7, is not supported; run onnx.version_converter"
            )
        return node.add(
            operator, *node.inputs, **({"truncate": True} if operator == "divide" and node.integral else {})
        )

    return convert


def _gemm(node: OnnxNode) -> Port:
    factors = [
        node.add("matrix_transpose", x, suffix=flag) if node.attributes.get(flag) else x
        for x, flag in zip(node.inputs, ("transA", "transB"), strict=False)
    ]
    alpha, beta = node.attributes.get("alpha", 1.0), node.attributes.get("beta", 1.0)
    if len(node.inputs) == 3:
        return node.add(
            "addmm",
            node.inputs[2],
            *factors,
            **{k: v for k, v in (("beta", beta), ("alpha", alpha)) if v != 1},
        )
    if alpha == 1:
        return node.add("matmul", *factors)
    return node.add("multiply", node.add("matmul", *factors, suffix="product"), alpha)


def _mean(node: OnnxNode) -> Port:
    # Scaling each input, not their sum, cannot overflow in float16.
    return node.add("eltwise", *node.inputs, coefficients=(1 / len(node.inputs),) * len(node.inputs))


def _softmax(node: OnnxNode) -> Port:
    if node.opset < 13:  # It then worked on the input as a matrix, flattened at `axis`.
        return node.add("softmax", *node.inputs, axis=node.attributes.get("axis", 1), trailing=True)
    return node.add("softmax", *node.inputs, axis=node.attributes.get("axis", -1))


def _reshape(node: OnnxNode) -> Port:
    if "shape" not in node.attributes:
        raise ArgumentError("it has no shape")
    keeps = not node.attributes.get("allowzero")
    return node.add(
        "reshape", *node.inputs, shape=tuple(None if keeps and not n else n for n in node.attributes["shape"])
    )


def _split(node: OnnxNode) -> Port:
    sizes = tuple(node.attributes.get("split", ())) or node.attributes.get("num_outputs", node.outputs)
    if (parts := len(sizes) if isinstance(sizes, tuple) else sizes) != node.outputs:
        raise ArgumentError(f"it makes {parts} parts, but has {node.outputs} outputs")
    return node.add("split", *node.inputs, sizes=sizes, axis=node.attributes.get("axis", 0))


ARITHMETIC = {"Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide"}
CONVERTERS: dict[str, Callable[[OnnxNode], Port]] = {
    "MatMul": _plain("matmul"),
    "Gemm": _gemm,
    **{name: _arithmetic(operator) for name, operator in ARITHMETIC.items()},
    "Sum": _plain("eltwise", mode="sum"),
    "Mean": _mean,
    "Max": _plain("eltwise", mode="max"),
    "Min": _plain("eltwise", mode="min"),
    "Relu": _plain("relu"),
    "Sigmoid": _plain("sigmoid"),
    "Tanh": _plain("tanh"),
    "Gelu": lambda node: node.add(
        "gelu", *node.inputs, approximate=node.attributes.get("approximate", "none")
    ),
    "Softmax": _softmax,
    "Transpose": lambda node: node.add("transpose", *node.inputs, axes=node.attributes.get("perm")),
    "Reshape": _reshape,
    "Flatten": lambda node: node.add("flatten", *node.inputs, axis=node.attributes.get("axis", 1)),
    "Split": _split,
    "Identity": _plain("identity"),
}
SUPPORTED = (*CONVERTERS, "Constant")

# Operators whose second input decides a shape, and the attribute that it stands for.
SHAPE_INPUTS = {"Reshape": "shape", "Split": "split"}
