"""Signs, rounding, bounds, remainders and powers."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand
from shaderir.ops.definition import Input
from shaderir.ops.dtypes import ARITHMETIC, F32, FLOATS, DType, WgslType
from shaderir.ops.expression import Expression, Function, Parameter
from shaderir.ops.library.elementwise import PAIR, elementwise
from shaderir.ops.library.elementwise import maximum as larger
from shaderir.ops.library.elementwise import minimum as smaller
from shaderir.ops.library.float_bits import KEEP_NAN, MAGNITUDE, WITH_SIGN
from shaderir.ops.library.transcendental import EXPONENTIAL, LOGARITHM
from shaderir.ops.run.eager import call

_NUMBER, _FLOAT = [Input("x", ARITHMETIC)], [Input("x", FLOATS)]


def _sign_formula(x: Expression) -> Expression:
    if x.dtype == F32:
        return Function("keep_nan({0}, sign({0}))", calls=(KEEP_NAN,))(x)
    return Function("sign({0})" if x.dtype.kind == "i" else "min({0}, {T}(1))")(x)


def _clip_formula(x: Expression, least: Expression | None, most: Expression | None) -> Expression:
    raised = x if least is None else larger(x, least)
    return raised if most is None else smaller(raised, most)


def _clip_reference(x: Any, least: Any, most: Any) -> Any:
    return x if least is None and most is None else np.clip(x, least, most)


ABS = elementwise("abs", _NUMBER, Function("abs({0})"), np.abs)
SIGN = elementwise("sign", _NUMBER, _sign_formula, np.sign)
RECIPROCAL = elementwise("reciprocal", _FLOAT, Function("1 / {0}"), np.reciprocal)
FLOOR = elementwise("floor", _FLOAT, Function("floor({0})"), np.floor)
CEIL = elementwise("ceil", _FLOAT, Function("ceil({0})"), np.ceil)
ROUND = elementwise("round", _FLOAT, Function("round({0})"), np.rint)
MAXIMUM = elementwise("maximum", PAIR, larger, np.maximum)
MINIMUM = elementwise("minimum", PAIR, smaller, np.minimum)
CLIP = elementwise(
    "clip",
    [*_NUMBER, Input("min", ARITHMETIC, optional=True), Input("max", ARITHMETIC, optional=True)],
    _clip_formula,
    _clip_reference,
)

_FLOAT_FMOD = Function(
    "exact_fmod({0}, {1})",
    """
    // Long division of the mantissas. The builtin subtracts a rounded product, which fails for large a / b.
    fn exact_fmod(a: Lanes, b: Lanes) -> Lanes {
        let a_bits = magnitude_bits(a);
        let b_bits = magnitude_bits(b);
        let a_exponent = max(a_bits >> LaneBits(23), LaneBits(1));
        let b_exponent = max(b_bits >> LaneBits(23), LaneBits(1));
        let divisor = b_bits - ((b_exponent - 1) << LaneBits(23));
        var rest = (a_bits - ((a_exponent - 1) << LaneBits(23))) % divisor;
        var digits = max(a_exponent, b_exponent) - b_exponent;
        while any(digits > LaneBits(0)) {
            let taken = min(digits, LaneBits(8));
            rest = (rest << taken) % divisor;
            digits -= taken;
        }
        let scale = bitcast<Lanes>(b_exponent << LaneBits(23));
        let magnitude = select(bitcast<LaneBits>(Lanes(rest) * 0x1p-23f * scale), a_bits, a_bits < b_bits);
        let invalid = (a_bits >= INFINITY_BITS) | (b_bits > INFINITY_BITS) | (b_bits == LaneBits(0));
        return with_sign(select(magnitude, NAN_BITS, invalid), a);
    }""",
    calls=(MAGNITUDE, WITH_SIGN),
)
_TOWARD_DIVISOR = Function("select({0}, {0} + {1}, ({0} != {T}(0)) & (({0} < {T}(0)) != ({1} < {T}(0))))")


def _fmod_formula(a: Expression, b: Expression) -> Expression:
    return _FLOAT_FMOD(a, b) if a.dtype == F32 else Function("{0} % {1}")(a, b)


def _remainder_formula(a: Expression, b: Expression) -> Expression:
    rest = _fmod_formula(a, b)
    return rest if a.dtype.kind == "u" else _TOWARD_DIVISOR(rest, b)


FMOD = elementwise("fmod", PAIR, _fmod_formula, np.fmod)
REMAINDER = elementwise("remainder", PAIR, _remainder_formula, np.remainder)

_FLOAT_POWER = Function(
    "power({0}, {1})",
    """
    // Small whole exponents are multiplied out, so that 3 to the 2 is exactly 9.
    fn power(base: Lanes, exponent: Lanes) -> Lanes {
        let base_bits = magnitude_bits(base);
        let exponent_bits = magnitude_bits(exponent);
        let whole = floor(exponent) == exponent;
        let count = LaneBits(min(abs(exponent), Lanes(0x1p25f)));
        var square = select(abs(base), 1 / abs(base), exponent < Lanes(0));
        var product = Lanes(1);
        for (var bit = 1u; bit < 32; bit *= 2) {
            product = select(product, product * square, (count & LaneBits(bit)) != LaneBits(0));
            square *= square;
        }
        let general = exponential(exponent * logarithm(bitcast<Lanes>(base_bits)));
        var bits = magnitude_bits(select(general, product, whole & (count < LaneBits(32))));
        bits = select(bits, LaneBits(0x3f800000), base_bits == LaneBits(0x3f800000));
        let negative = bitcast<LaneBits>(base) ^ base_bits;
        bits |= select(LaneBits(0), negative & (count << LaneBits(31)), whole);
        let no_root = (base < Lanes(0)) & (base_bits < INFINITY_BITS) & !whole;
        let has_nan = max(base_bits, exponent_bits) > INFINITY_BITS;
        let is_one = (bitcast<LaneBits>(base) == LaneBits(0x3f800000)) | (exponent_bits == LaneBits(0));
        bits = select(bits, NAN_BITS, no_root | has_nan);
        return select(bitcast<Lanes>(bits), Lanes(1), is_one);
    }""",
    calls=(EXPONENTIAL, LOGARITHM),
)
# What norms and activations raise to. Each is far cheaper than the general power.
_COMMON_POWERS = {1: "{0}", 2: "{0} * {0}", 3: "{0} * {0} * {0}"}


def _integer_power(dtype: DType) -> Function:
    name, lanes = f"power_{WgslType(dtype)}", f"Lanes_{WgslType(dtype)}"
    definition = f"""
    // By squaring. With a negative exponent the result is rounded toward zero, so only 1 and -1 leave any.
    fn {name}(base: {lanes}, exponent: {lanes}) -> {lanes} {{
        const ZERO = {lanes}(0);
        const ONE = {lanes}(1);
        var product = select(ONE, ZERO, (exponent < ZERO) & (abs(base) != ONE));
        var square = base;
        for (var rest = exponent; any(rest != ZERO); rest /= 2) {{
            product = select(product, product * square, (rest & ONE) == ONE);
            square *= square;
        }}
        return product;
    }}"""
    return Function(name + "({0}, {1})", definition, lanes_of=(dtype,))


def _power_formula(base: Expression, exponent: Expression) -> Expression:
    if isinstance(exponent, Parameter) and exponent.value in _COMMON_POWERS:
        return Function(_COMMON_POWERS[int(exponent.value)])(base)
    return (_FLOAT_POWER if base.dtype == F32 else _integer_power(base.dtype))(base, exponent)


def _power_reference(base: Any, exponent: Any) -> Any:
    if base.dtype.kind == "f":
        return np.power(base, exponent)
    return np.where(
        exponent < 0, (np.abs(base) == 1) * base ** (exponent % 2), base ** np.maximum(exponent, 0)
    )


POWER = elementwise("power", PAIR, _power_formula, _power_reference)


def abs(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """|x|."""
    return call(ABS, (x,), out, device)


def sign(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """-1, 0 or 1."""
    return call(SIGN, (x,), out, device)


def reciprocal(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """1 / x."""
    return call(RECIPROCAL, (x,), out, device)


def floor(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The nearest whole number that is not above x."""
    return call(FLOOR, (x,), out, device)


def ceil(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The nearest whole number that is not below x."""
    return call(CEIL, (x,), out, device)


def round(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The nearest whole number. A half goes to the even one."""
    return call(ROUND, (x,), out, device)


def maximum(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The larger of a and b, with broadcasting. A NaN in either is the result."""
    return call(MAXIMUM, (a, b), out, device)


def minimum(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The smaller of a and b, with broadcasting. A NaN in either is the result."""
    return call(MINIMUM, (a, b), out, device)


def clip(
    x: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """x, raised to `min` and then lowered to `max`, with broadcasting."""
    return call(CLIP, (x, min, max), out, device)


def fmod(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The remainder of a / b that has the sign of a, as in C."""
    return call(FMOD, (a, b), out, device)


def remainder(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The remainder of a / b that has the sign of b, as in Python."""
    return call(REMAINDER, (a, b), out, device)


def power(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a to the power of b, with broadcasting. Integers wrap around."""
    return call(POWER, (a, b), out, device)
