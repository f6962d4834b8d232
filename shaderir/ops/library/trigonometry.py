"""Circular and hyperbolic functions and their inverses, with NumPy's results at special values.

Vulkan promises nothing of its own sine beyond pi, and only a few digits of the others, so these are our own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand
from shaderir.ops.definition import Input
from shaderir.ops.dtypes import FLOATS
from shaderir.ops.expression import Function
from shaderir.ops.library.elementwise import elementwise
from shaderir.ops.library.float_bits import KEEP_NAN, MAGNITUDE, WITH_SIGN
from shaderir.ops.library.transcendental import EXPONENTIAL, LOGARITHM
from shaderir.ops.run.eager import call

_FLOAT = [Input("x", FLOATS)]

_SINE = Function(
    "sine({0}, 0)",
    """
    // Word i of the binary digits of 1 / (2 pi), where word 0 is its integer part.
    fn turn_word(i: LaneBits) -> LaneBits {
        const WORDS = array(0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
        var word = LaneBits(0);
        for (var n = 0u; n < 6; n++) {
            word = select(word, LaneBits(WORDS[n]), i == LaneBits(n + 1));
        }
        return word;
    }

    fn turn_digits(start: LaneBits) -> LaneBits {
        let word = start >> LaneBits(5);
        let shift = start & LaneBits(31);
        return (turn_word(word) << shift) | ((turn_word(word + 1) >> LaneBits(1)) >> (31 - shift));
    }

    // What is left of |x| >= 1/2 after whole turns, in units of 2^-32 turns. The digits of 1 / (2 pi) that
    // would give whole turns are skipped, so it is as accurate for 1e30 as for 1.
    fn part_of_turn(bits: LaneBits) -> LaneBits {
        let mantissa = (bits & LaneBits(0x7fffff)) | LaneBits(0x800000);
        let start = (bits >> LaneBits(23)) - (150 - 32);
        let carry = LaneBits(Lanes(mantissa) * Lanes(turn_digits(start + 32)) * 0x1p-32f);
        return mantissa * turn_digits(start) + carry;
    }

    // sin(x + quarters * pi / 2), where `quarters` is 0 or 1.
    fn sine(x: Lanes, quarters: u32) -> Lanes {
        let bits = magnitude_bits(x);
        let small = abs(x) < Lanes(0.75);
        let turn = part_of_turn(bits) + 0x20000000;
        let rest = Lanes(LaneKeys(turn & LaneBits(0x3fffffff)) - 0x20000000);
        let r = select(rest * (radians(360.0) * 0x1p-32f), abs(x), small);
        let quadrant = select(turn >> LaneBits(30), LaneBits(0), small) + quarters;
        let s = r * r;
        let odd = r * (1 + s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s * (1.0 / 362880)))));
        let even = 1 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320))));
        let value = select(odd, even, (quadrant & LaneBits(1)) == LaneBits(1));
        let mirrored = (bitcast<LaneBits>(x) ^ bits) * (1 - quarters);
        let signed = bitcast<LaneBits>(value) ^ ((quadrant >> LaneBits(1)) << LaneBits(31)) ^ mirrored;
        return bitcast<Lanes>(select(signed, NAN_BITS, bits >= INFINITY_BITS));
    }""",
    calls=(MAGNITUDE,),
)
_COSINE = Function("sine({0}, 1)", calls=(_SINE,))
_TANGENT = Function("sine({0}, 0) / sine({0}, 1)", calls=(_SINE,))

_ANGLE = Function(
    "angle_to({0}, {1})",
    """
    // The angle to a point in the first quadrant. A turn by 0, 45 or 90 degrees brings it near the x axis,
    // where the series of atan is short.
    fn angle_to(x: Lanes, y: Lanes) -> Lanes {
        let is_low = y <= x * (sqrt(2.0) - 1);
        let is_high = y > x * (sqrt(2.0) + 1);
        let turn = select(select(Lanes(radians(45.0)), Lanes(radians(90.0)), is_high), Lanes(0), is_low);
        let t = select(select(y - x, -x, is_high), y, is_low) / select(select(y + x, y, is_high), x, is_low);
        let s = t * t;
        let high = 1.0 / 9 + s * (-1.0 / 11 + s * (1.0 / 13 + s * (-1.0 / 15)));
        return turn + t * (1 + s * (-1.0 / 3 + s * (1.0 / 5 + s * (-1.0 / 7 + s * high))));
    }

    // The other coordinate of a point on the unit circle.
    fn other_side(a: Lanes) -> Lanes {
        return sqrt((1 - a) * (1 + a));
    }""",
)
_UP_TO_ONE = Function(
    "up_to_one({0}, {1})",
    """
    // The result of a function that has none where |x| > 1.
    fn up_to_one(x: Lanes, result: Lanes) -> Lanes {
        let is_beyond = magnitude_bits(x) > LaneBits(0x3f800000);
        return bitcast<Lanes>(select(bitcast<LaneBits>(result), NAN_BITS, is_beyond));
    }""",
    calls=(MAGNITUDE,),
)
_ARC_SINE = Function(
    "arc_sine({0})",
    """
    fn arc_sine(x: Lanes) -> Lanes {
        return up_to_one(x, with_sign(magnitude_bits(angle_to(other_side(abs(x)), abs(x))), x));
    }""",
    calls=(_ANGLE, _UP_TO_ONE, WITH_SIGN),
)
_ARC_COSINE = Function(
    "arc_cosine({0})",
    """
    fn arc_cosine(x: Lanes) -> Lanes {
        let acute = angle_to(abs(x), other_side(abs(x)));
        return up_to_one(x, select(acute, radians(180.0) - acute, x < Lanes(0)));
    }""",
    calls=(_ANGLE, _UP_TO_ONE),
)
_ARC_TANGENT = Function(
    "arc_tangent({0})",
    """
    fn arc_tangent(x: Lanes) -> Lanes {
        return keep_nan(x, with_sign(magnitude_bits(angle_to(Lanes(1), min(abs(x), Lanes(1e30)))), x));
    }""",
    calls=(_ANGLE, KEEP_NAN, WITH_SIGN),
)

_HYPERBOLIC = Function(
    "hyperbolic({0}, 1)",
    """
    // (exp(|x|) + sign * exp(-|x|)) / 2, which is finite a little beyond where exp(|x|) is.
    fn hyperbolic(x: Lanes, sign: f32) -> Lanes {
        let lower = select(Lanes(0), Lanes(1), abs(x) > Lanes(88));
        let growth = exponential(abs(x) - lower) * select(Lanes(0.5), Lanes(exp(1.0) / 2), lower > Lanes(0));
        return keep_nan(x, growth + sign / 2 * decay(-abs(x)));
    }""",
    calls=(EXPONENTIAL,),
)
_HYPERBOLIC_SINE = Function(
    "hyperbolic_sine({0})",
    """
    // Near 0 it takes the Taylor series, because the difference cancels there.
    fn hyperbolic_sine(x: Lanes) -> Lanes {
        let s = x * x;
        let near = x * (1 + s * (1.0 / 6 + s * (1.0 / 120 + s * (1.0 / 5040 + s * (1.0 / 362880)))));
        return with_sign(magnitude_bits(select(hyperbolic(x, -1), near, abs(x) < Lanes(1))), x);
    }""",
    calls=(_HYPERBOLIC, WITH_SIGN),
)

_AREA = Function(
    "area({0}, {1})",
    """
    // log(1 + x) for any x >= 0.
    fn log_above_one(x: Lanes) -> Lanes {
        return select(logarithm(1 + x), log_1_plus(x), x < Lanes(1));
    }

    // asinh or acosh of |x|, as log(1 + excess). For a large x, where that overflows, it is log(2 |x|).
    fn area(x: Lanes, excess: Lanes) -> LaneBits {
        let is_large = magnitude_bits(x) > bitcast<LaneBits>(Lanes(0x1p12f));
        let large = logarithm(bitcast<Lanes>(magnitude_bits(x))) + log(2.0);
        return magnitude_bits(select(log_above_one(excess), large, is_large));
    }""",
    calls=(LOGARITHM,),
)
_AREA_SINE = Function(
    "area_sine({0})",
    """
    fn area_sine(x: Lanes) -> Lanes {
        return with_sign(area(x, abs(x) + x * x / (1 + sqrt(1 + x * x))), x);
    }""",
    calls=(_AREA, WITH_SIGN),
)
_AREA_COSINE = Function(
    "area_cosine({0})",
    """
    fn area_cosine(x: Lanes) -> Lanes {
        let above = x - 1;
        let is_below_one = bitcast<LaneKeys>(x) < LaneKeys(0x3f800000);
        return bitcast<Lanes>(select(area(x, above + sqrt(above * (x + 1))), NAN_BITS, is_below_one));
    }""",
    calls=(_AREA,),
)
_AREA_TANGENT = Function(
    "area_tangent({0})",
    """
    fn area_tangent(x: Lanes) -> Lanes {
        let finite = magnitude_bits(log_above_one(2 * abs(x) / (1 - abs(x))) / 2);
        return up_to_one(x, with_sign(select(finite, INFINITY_BITS, abs(x) == Lanes(1)), x));
    }""",
    calls=(_AREA, _UP_TO_ONE, WITH_SIGN),
)

SIN = elementwise("sin", _FLOAT, _SINE, np.sin)
COS = elementwise("cos", _FLOAT, _COSINE, np.cos)
TAN = elementwise("tan", _FLOAT, _TANGENT, np.tan)
ASIN = elementwise("asin", _FLOAT, _ARC_SINE, np.arcsin)
ACOS = elementwise("acos", _FLOAT, _ARC_COSINE, np.arccos)
ATAN = elementwise("atan", _FLOAT, _ARC_TANGENT, np.arctan)
SINH = elementwise("sinh", _FLOAT, _HYPERBOLIC_SINE, np.sinh)
COSH = elementwise("cosh", _FLOAT, _HYPERBOLIC, np.cosh)
ASINH = elementwise("asinh", _FLOAT, _AREA_SINE, np.arcsinh)
ACOSH = elementwise("acosh", _FLOAT, _AREA_COSINE, np.arccosh)
ATANH = elementwise("atanh", _FLOAT, _AREA_TANGENT, np.arctanh)


def sin(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The sine of an angle of any size, in radians."""
    return call(SIN, (x,), out, device)


def cos(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The cosine of an angle of any size, in radians."""
    return call(COS, (x,), out, device)


def tan(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The tangent of an angle of any size, in radians."""
    return call(TAN, (x,), out, device)


def asin(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The angle whose sine is x, from -pi / 2 to pi / 2."""
    return call(ASIN, (x,), out, device)


def acos(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The angle whose cosine is x, from 0 to pi."""
    return call(ACOS, (x,), out, device)


def atan(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The angle whose tangent is x, from -pi / 2 to pi / 2."""
    return call(ATAN, (x,), out, device)


def sinh(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The hyperbolic sine."""
    return call(SINH, (x,), out, device)


def cosh(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The hyperbolic cosine."""
    return call(COSH, (x,), out, device)


def asinh(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The inverse of `sinh`."""
    return call(ASINH, (x,), out, device)


def acosh(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The inverse of `cosh` that is not negative."""
    return call(ACOSH, (x,), out, device)


def atanh(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The inverse of `tanh`."""
    return call(ATANH, (x,), out, device)
