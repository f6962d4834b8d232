"""Rows for arithmetic, activations, comparisons, logic and casts."""

from __future__ import annotations

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.model import check_supported, dtype_of
from shaderir.graph.onnx.row import OnnxNode, Row, plain
from shaderir.ops.dtypes import F32


def _binary(operator: str) -> Row:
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


def _mod(node: OnnxNode) -> Port:
    return node.add("fmod" if node.attributes.get("fmod") else "remainder", *node.inputs)


def _pow(node: OnnxNode) -> Port:
    """The exponent may have a dtype of its own. Unless both are integers, the power is then of float32."""
    base, exponent = node.inputs
    dtype, exponent_dtype, constant = node.dtype, node.dtype_of(1), node.constant(1)
    if constant is not None and not constant.ndim:
        number = constant.item()
        if dtype.kind == "f" or (0 <= number <= np.iinfo(dtype).max and number == int(number)):
            return node.add("power", base, number)
    common = dtype if dtype == exponent_dtype or "f" not in (dtype.kind, exponent_dtype.kind) else F32
    if exponent_dtype != common:
        exponent = node.add("astype", exponent, dtype=common.name, suffix="exponent")
    if dtype == common:
        return node.add("power", base, exponent)
    power = node.add("power", node.add("astype", base, dtype=common.name, suffix="base"), exponent)
    return node.add("astype", power, dtype=dtype.name, suffix="result")


def _clip(node: OnnxNode) -> Port:
    if node.opset < 11:
        return node.add("clip", *node.inputs, node.attributes.get("min"), node.attributes.get("max"))
    return node.add("clip", *node.inputs)


def _cast(node: OnnxNode) -> list[Port]:
    dtype = dtype_of(node.attributes["to"])
    if dtype is None:
        raise ArgumentError(f"{node.attributes['to']!r} is not a dtype")
    check_supported(dtype, "its result")
    return [node.inputs[0] if dtype == node.dtype else node.add("astype", *node.inputs, dtype=dtype.name)]


ROWS: dict[str, Row] = {
    "Add": _binary("add"),
    "Sub": _binary("subtract"),
    "Mul": _binary("multiply"),
    "Div": _binary("divide"),
    "Sum": plain("eltwise", {"mode": "sum"}),
    "Mean": Row(_mean),
    "Max": plain("eltwise", {"mode": "max"}),
    "Min": plain("eltwise", {"mode": "min"}),
    "Mod": Row(_mod, takes_numbers=True),
    "Pow": Row(_pow),
    "Neg": plain("negative"),
    "Abs": plain("abs"),
    "Sign": plain("sign"),
    "Sqrt": plain("sqrt"),
    "Reciprocal": plain("reciprocal"),
    "Exp": plain("exp"),
    "Log": plain("log"),
    "Erf": plain("erf"),
    "Sin": plain("sin"),
    "Cos": plain("cos"),
    "Tan": plain("tan"),
    "Asin": plain("asin"),
    "Acos": plain("acos"),
    "Atan": plain("atan"),
    "Sinh": plain("sinh"),
    "Cosh": plain("cosh"),
    "Asinh": plain("asinh"),
    "Acosh": plain("acosh"),
    "Atanh": plain("atanh"),
    "Floor": plain("floor"),
    "Ceil": plain("ceil"),
    "Round": plain("round"),
    "Clip": Row(_clip, takes_numbers=True),
    "Relu": plain("relu"),
    "LeakyRelu": plain("leaky_relu", negative_slope="alpha"),
    "PRelu": plain("prelu", takes_numbers=True),
    "Elu": plain("elu", alpha="alpha"),
    "HardSigmoid": plain("hardsigmoid", {"alpha": 0.2}, alpha="alpha", beta="beta"),
    "HardSwish": plain("hardswish"),
    "Softplus": plain("softplus"),
    "Sigmoid": plain("sigmoid"),
    "Tanh": plain("tanh"),
    "Gelu": plain("gelu", approximate="approximate"),
    "Equal": _binary("equal"),
    "Less": _binary("less"),
    "LessOrEqual": _binary("less_equal"),
    "Greater": _binary("greater"),
    "GreaterOrEqual": _binary("greater_equal"),
    "And": _binary("logical_and"),
    "Or": _binary("logical_or"),
    "Xor": _binary("logical_xor"),
    "Not": plain("logical_not"),
    "IsNaN": plain("isnan"),
    "IsInf": plain("isinf", negative="detect_negative", positive="detect_positive"),
    "Where": plain("where", takes_numbers=True),
    "Cast": Row(_cast),
}
