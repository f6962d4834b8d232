"""Comparisons and logic, whose results are bool."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, flag
from shaderir.ops.definition import Attribute, Input, Operator
from shaderir.ops.dtypes import ARITHMETIC, BOOL, F16, F32, FLOATS, STORABLE, DType
from shaderir.ops.expression import Expression, Function
from shaderir.ops.library.elementwise import elementwise
from shaderir.ops.library.float_bits import IS_NAN, MAGNITUDE
from shaderir.ops.run.eager import call

_NOT = Function("!{0}")
# Drivers turn !(a < b) into a >= b, and a select on it into min, and both are wrong for a NaN.
_BOTH_ARE_NUMBERS = "(max(magnitude_bits({0}), magnitude_bits({1})) <= INFINITY_BITS)"


def _always_bool(*_: DType, **__: Any) -> DType:
    return BOOL


def _compared(symbol: str, a: Expression, b: Expression) -> Expression:
    plain = f"{{0}} {symbol} {{1}}"
    if a.dtype != F32:
        return Function(plain)(a, b, dtype=BOOL)
    return Function(f"({plain}) & {_BOTH_ARE_NUMBERS}", calls=(MAGNITUDE,))(a, b, dtype=BOOL)


def _predicate(
    name: str, dtypes: tuple[DType, ...], formula: Callable[[Expression, Expression], Expression]
) -> Operator:
    """An operator of two inputs whose reference is NumPy's function of the same name."""
    inputs = Input("a", dtypes), Input("b", dtypes)
    return elementwise(name, inputs, formula, getattr(np, name), result_dtype=_always_bool)


EQUAL = _predicate("equal", STORABLE, lambda a, b: _compared("==", a, b))
NOT_EQUAL = _predicate("not_equal", STORABLE, lambda a, b: _NOT(_compared("==", a, b)))
LESS = _predicate("less", ARITHMETIC, lambda a, b: _compared("<", a, b))
LESS_EQUAL = _predicate("less_equal", ARITHMETIC, lambda a, b: _compared("<=", a, b))
GREATER = _predicate("greater", ARITHMETIC, lambda a, b: _compared("<", b, a))
GREATER_EQUAL = _predicate("greater_equal", ARITHMETIC, lambda a, b: _compared("<=", b, a))
LOGICAL_AND = _predicate("logical_and", (BOOL,), Function("{0} & {1}"))
LOGICAL_OR = _predicate("logical_or", (BOOL,), Function("{0} | {1}"))
LOGICAL_XOR = _predicate("logical_xor", (BOOL,), Function("{0} != {1}"))
LOGICAL_NOT = elementwise("logical_not", [Input("x", (BOOL,))], _NOT, np.logical_not)
ISNAN = elementwise(
    "isnan", [Input("x", FLOATS)], lambda x: IS_NAN(x, dtype=BOOL), np.isnan, result_dtype=_always_bool
)


def _isinf_formula(x: Expression, negative: bool, positive: bool) -> Expression:
    patterns = ["0xff800000"] * negative + ["0x7f800000"] * positive
    tests = [f"(bitcast<LaneBits>({{0}}) == LaneBits({pattern}))" for pattern in patterns]
    return Function(" | ".join(tests) or "{T}(false)", calls=(MAGNITUDE,))(x, dtype=BOOL)


ISINF = elementwise(
    "isinf",
    [Input("x", FLOATS)],
    _isinf_formula,
    lambda x, negative, positive: (np.isneginf(x) & negative) | (np.isposinf(x) & positive),
    {"negative": Attribute(flag, True), "positive": Attribute(flag, True)},
    _always_bool,
)


def _compare(operator: Operator, a: Operand, b: Operand, out: Array | None, device: Device | None) -> Any:
    """A number is first rounded to the array's float16, as in NumPy, so that 0.1 equals its nearest."""
    operands = [a, b]
    if any(getattr(x, "dtype", None) == F16 for x in operands):
        with np.errstate(over="ignore"):
            operands = [float(np.float16(x)) if isinstance(x, int | float) else x for x in operands]
    return call(operator, operands, out, device)


def equal(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a == b, with broadcasting."""
    return _compare(EQUAL, a, b, out, device)


def not_equal(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a != b, with broadcasting."""
    return _compare(NOT_EQUAL, a, b, out, device)


def less(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a < b, with broadcasting."""
    return _compare(LESS, a, b, out, device)


def less_equal(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a <= b, with broadcasting."""
    return _compare(LESS_EQUAL, a, b, out, device)


def greater(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a > b, with broadcasting."""
    return _compare(GREATER, a, b, out, device)


def greater_equal(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a >= b, with broadcasting."""
    return _compare(GREATER_EQUAL, a, b, out, device)


def logical_and(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Where both bool arrays are true."""
    return call(LOGICAL_AND, (a, b), out, device)


def logical_or(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Where either bool array is true."""
    return call(LOGICAL_OR, (a, b), out, device)


def logical_xor(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Where just one of the bool arrays is true."""
    return call(LOGICAL_XOR, (a, b), out, device)


def logical_not(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Where a bool array is false."""
    return call(LOGICAL_NOT, (x,), out, device)


def isnan(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Where x is a NaN."""
    return call(ISNAN, (x,), out, device)


def isinf(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Where x is an infinity of either sign."""
    return call(ISINF, (x,), out, device)
