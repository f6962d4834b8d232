"""Operators that compute each element from the elements at the same place in their operands."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.ops.arguments import (
    Array,
    Number,
    Operand,
    broadcast_shape,
    flag,
    is_sequence,
    number,
    number_for,
    one_of,
    or_none,
    storable_dtype,
)
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import ARITHMETIC, BOOL, F16, F32, SIGNED, STORABLE, DType
from shaderir.ops.expression import Expression, Function
from shaderir.ops.library.float_bits import KEEP_NAN, MAGNITUDE, WITH_SIGN
from shaderir.ops.pending import Value, expression_of
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.run.eager import call


def elementwise(
    name: str,
    inputs: Sequence[Input],
    formula: Callable[..., Expression],
    reference: Callable[..., Any],
    attributes: Mapping[str, Attribute] | None = None,
    result_dtype: Callable[..., DType] | None = None,
) -> Operator:
    """Defines an operator whose inputs broadcast, and which fuses with its neighbours in a graph.

    `formula` takes an expression for each input. `result_dtype` takes their dtypes and may refuse
    them; by default the result has the first one. Both get the attributes by keyword.
    """

    def infer(*specs: Spec | None, **attributes: Any) -> Spec:
        dtypes = [None if spec is None else spec.dtype for spec in specs]
        given = [spec for spec in specs if spec is not None]
        dtype = result_dtype(*dtypes, **attributes) if result_dtype else given[0].dtype
        return Spec(broadcast_shape(*(spec.shape for spec in given)), dtype)

    def plan(p: PlanBuilder, result: Spec, *values: Value | None, **attributes: Any) -> Expression:
        terms = [None if value is None else expression_of(p, value, result.shape) for value in values]
        return formula(*terms, **attributes)

    fused = tuple(each._replace(fused=True) for each in inputs)
    return register(Operator(name, fused, infer, plan, reference, attributes or {}, elementwise=True))


def maximum(a: Expression, b: Expression) -> Expression:
    """As in NumPy, a NaN in either is the result."""
    return _extreme("max", a, b)


def minimum(a: Expression, b: Expression) -> Expression:
    """As in NumPy, a NaN in either is the result."""
    return _extreme("min", a, b)


def _extreme(builtin: str, a: Expression, b: Expression) -> Expression:
    plain = builtin + "({0}, {1})"
    if a.dtype != F32:
        return Function(plain)(a, b)
    return Function("keep_nan({0}, keep_nan({1}, " + plain + "))", calls=(KEEP_NAN,))(a, b)


PAIR = Input("a", ARITHMETIC), Input("b", ARITHMETIC)
ADD = elementwise("add", PAIR, operator.add, np.add)
SUBTRACT = elementwise("subtract", PAIR, operator.sub, np.subtract)
MULTIPLY = elementwise("multiply", PAIR, operator.mul, np.multiply)
NEGATIVE = elementwise("negative", [Input("x", SIGNED)], operator.neg, np.negative)
IDENTITY = elementwise("identity", [Input("x", STORABLE)], lambda x: x, lambda x: x)


def add(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a + b, with broadcasting."""
    return call(ADD, (a, b), out, device)


def subtract(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a - b, with broadcasting."""
    return call(SUBTRACT, (a, b), out, device)


def multiply(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a * b, with broadcasting."""
    return call(MULTIPLY, (a, b), out, device)


def negative(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """-x."""
    return call(NEGATIVE, (x,), out, device)


def divide(
    a: Operand, b: Operand, *, truncate: bool = False, out: Array | None = None, device: Device | None = None
) -> Any:
    """a / b, with broadcasting. Integers need `truncate=True`, and round toward zero."""
    return call(DIVIDE, (a, b), out, device, truncate=truncate)


def _quotient_dtype(dtype: DType, _: DType, truncate: bool) -> DType:
    if dtype.kind != "f" and not truncate:
        raise ArgumentError(
            f"the operands are {dtype}; pass truncate=True to ops.divide to round toward zero, "
            "or convert them with .astype(np.float32)"
        )
    if dtype.kind == "f" and truncate:
        raise ArgumentError("truncate=True is for integer operands")
    return dtype


def _divide_reference(a: Any, b: Any, truncate: bool) -> Any:
    if not truncate:
        return a / b
    divisor = np.where(b, b, 1)  # In WGSL, a / 0 is a.
    return (a - np.fmod(a, divisor)) // divisor


DIVIDE = elementwise(
    "divide",
    PAIR,
    lambda a, b, truncate: a / b,
    _divide_reference,
    {"truncate": Attribute(flag, False)},
    _quotient_dtype,
)


def eltwise(
    inputs: Sequence[Operand],
    mode: str = "sum",
    coefficients: Sequence[float] | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Combines any number of inputs, with broadcasting, from left to right.

    `mode` is "sum", which may have a coefficient for each input, "sub", "prod", "max" or "min".
    """
    if not isinstance(inputs, list | tuple):
        raise ArgumentError(f"eltwise: inputs must be a list of arrays, not {type(inputs).__name__}")
    return call(ELTWISE, inputs, out, device, mode=mode, coefficients=coefficients)


_FOLDS: dict[str, Callable[[Expression, Expression], Expression]] = {
    "sum": operator.add,
    "sub": operator.sub,
    "prod": operator.mul,
    "max": maximum,
    "min": minimum,
}


def _coefficients(given: Any, label: str) -> tuple[Number, ...]:
    if not is_sequence(given):
        raise ArgumentError(f"{label} must be a list of numbers")
    return tuple(number(each, "a coefficient") for each in given)


def _eltwise_dtype(*dtypes: DType, mode: str, coefficients: Sequence[Number] | None) -> DType:
    if not dtypes:
        raise ArgumentError("there must be at least one input")
    if coefficients is not None:
        if mode != "sum":
            raise ArgumentError(f"coefficients go with mode 'sum', not with '{mode}'")
        if len(coefficients) != len(dtypes):
            raise ArgumentError(f"there are {len(dtypes)} inputs but {len(coefficients)} coefficients")
        for coefficient in coefficients:
            number_for(coefficient, dtypes[0], "a coefficient")
    return dtypes[0]


def _eltwise_formula(*terms: Expression, mode: str, coefficients: Sequence[Number] | None) -> Expression:
    return reduce(_FOLDS[mode], map(Expression.scaled, terms, coefficients) if coefficients else terms)


def _eltwise_reference(*arrays: Any, mode: str, coefficients: Sequence[Number] | None) -> Any:
    folds = {"sum": np.add, "sub": np.subtract, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
    if coefficients:
        arrays = tuple(x * x.dtype.type(factor) for x, factor in zip(arrays, coefficients, strict=True))
    return reduce(folds[mode], arrays)


ELTWISE = elementwise(
    "eltwise",
    [Input("inputs", ARITHMETIC, repeated=True)],
    _eltwise_formula,
    _eltwise_reference,
    {"mode": Attribute(one_of(_FOLDS), "sum"), "coefficients": Attribute(or_none(_coefficients), None)},
    _eltwise_dtype,
)


def astype(x: Operand, dtype: Any, *, out: Array | None = None, device: Device | None = None) -> Any:
    """x in another dtype. Floats become integers by rounding toward zero, and integers wrap around."""
    return call(ASTYPE, (x,), out, device, dtype=dtype)


_ROUND_TO_HALF = Function(
    "round_to_half({0})",
    """
    // The nearest f16, as an f32. It works on the bits, because drivers simplify f32(f16(x)) to x.
    fn round_to_half(x: Lanes) -> Lanes {
        let bits = bitcast<LaneBits>(abs(x));
        let ties_to_even = (bits >> LaneBits(13)) & LaneBits(1);
        let normal = (bits + 0xfff + ties_to_even) & LaneBits(0xffffe000);
        let subnormal = bitcast<LaneBits>(round(abs(x) * 0x1p24f) * 0x1p-24f);
        let finite = select(normal, subnormal, abs(x) < Lanes(0x1p-14f));
        let magnitude = select(finite, INFINITY_BITS, abs(x) >= Lanes(65520));
        return keep_nan(x, with_sign(magnitude, x));
    }""",
    calls=(KEEP_NAN, WITH_SIGN),
)
_IS_NOT_ZERO = Function("magnitude_bits({0}) != LaneBits(0)", calls=(MAGNITUDE,))  # So is a NaN.


def _astype_formula(x: Expression, dtype: DType) -> Expression:
    if dtype == F16:
        return _ROUND_TO_HALF(x.converted(F32))
    return _IS_NOT_ZERO(x, dtype=BOOL) if (x.dtype, dtype) == (F32, BOOL) else x.converted(dtype)


ASTYPE = elementwise(
    "astype",
    [Input("x", STORABLE)],
    _astype_formula,
    lambda x, dtype: x.astype(dtype),
    {"dtype": Attribute(storable_dtype)},
    lambda _, dtype: dtype,
)


def where(
    condition: Operand, a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """a where the bool array `condition` is true, and b elsewhere, with broadcasting."""
    return call(WHERE, (condition, a, b), out, device)


WHERE = elementwise(
    "where",
    [Input("condition", (BOOL,), group=None), Input("a", STORABLE), Input("b", STORABLE)],
    lambda condition, a, b: Function("select({0}, {1}, {2})")(b, a, condition),
    np.where,
    result_dtype=lambda condition, a, b: a,
)
