"""Roots, exponentials, logarithms and erf, with NumPy's results at zeros, infinities and NaNs.

Vulkan promises little of its own logarithm near 1, so that is our own.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand
from shaderir.ops.definition import Input
from shaderir.ops.dtypes import FLOATS
from shaderir.ops.expression import Function
from shaderir.ops.library.elementwise import elementwise
from shaderir.ops.library.float_bits import KEEP_NAN, MAGNITUDE, WITH_SIGN
from shaderir.ops.run.eager import call

_FLOAT = [Input("x", FLOATS)]

DECAY = Function(
    "decay({0})",
    """
    // exp(x) for x <= 0.
    fn decay(x: Lanes) -> Lanes {
        return keep_nan(x, select(exp(x), Lanes(0), x < Lanes(-104)));
    }""",
    calls=(KEEP_NAN,),
)
EXPONENTIAL = Function(
    "exponential({0})",
    """
    fn exponential(x: Lanes) -> Lanes {
        let overflows = x > Lanes(88.72283);
        return bitcast<Lanes>(select(bitcast<LaneBits>(decay(x)), INFINITY_BITS, overflows));
    }""",
    calls=(DECAY,),
)
LOG_1_PLUS = Function(
    "log_1_plus({0})",
    """
    // log(1 + x) for x from -0.5 to 1, as the series of 2 * atanh(x / (2 + x)).
    fn log_1_plus(x: Lanes) -> Lanes {
        let t = x / (2 + x);
        let s = t * t;
        let high = 1.0 / 7 + s * (1.0 / 9 + s * (1.0 / 11 + s * (1.0 / 13)));
        return 2 * t * (1 + s * (1.0 / 3 + s * (1.0 / 5 + s * high)));
    }""",
)
LOGARITHM = Function(
    "logarithm({0})",
    """
    // x is fraction * 2^exponent, with the fraction between sqrt(1/2) and sqrt(2).
    fn logarithm(x: Lanes) -> Lanes {
        let bits = magnitude_bits(x);
        let subnormal = bits < LaneBits(0x800000);
        let normal = select(bits, bitcast<LaneBits>(Lanes(bits)), subnormal);
        let biased = (normal + (0x3f800000 - 0x3f3504f3)) >> LaneBits(23);
        let fraction = bitcast<Lanes>(normal + 0x3f800000 - (biased << LaneBits(23)));
        let exponent = Lanes(biased) - select(Lanes(127), Lanes(127 + 149), subnormal);
        var result = bitcast<LaneBits>(exponent * log(2.0) + log_1_plus(fraction - 1));
        result = select(result, bits, bits >= INFINITY_BITS);
        result = select(result, NAN_BITS, bits != bitcast<LaneBits>(x));
        return bitcast<Lanes>(select(result, LaneBits(0xff800000), bits == LaneBits(0)));
    }""",
    calls=(LOG_1_PLUS, MAGNITUDE),
)
NORMAL_TAIL = Function(
    "normal_tail({0})",
    """
    // erfc(x) / 2 for x >= 0, as t * exp(p(t - 1/2) - x * x) with t = 2 / (2 + x).
    // p is a least-squares fit for x up to 14, with an error under 1e-7.
    fn normal_tail(x: Lanes) -> Lanes {
        let z = min(x, Lanes(14));
        let t = 2 / (2 + z);
        let u = t - 0.5;
        let high = 0.112535233 + u * (-0.263307691 + u * (-0.0481198801 + u * 0.167353137));
        let middle = -0.375031296 + u * (-0.157912876 + u * (0.278943596 + u * high));
        let p = -1.36494126 + u * (1.34528498 + u * (0.189371888 + u * middle));
        return t * decay(p - z * z);
    }""",
    calls=(DECAY,),
)
_ERF = Function(
    "erf({0})",
    """
    // Near 0 it takes the Taylor series, because 1 - erfc(x) cancels there.
    fn erf(x: Lanes) -> Lanes {
        let s = x * x;
        let high = -1.0 / 42 + s * (1.0 / 216 - s * (1.0 / 1320));
        let series = 1 + s * (-1.0 / 3 + s * (1.0 / 10 + s * high));
        let near = x * series * (2 / sqrt(radians(180.0)));
        let far = with_sign(bitcast<LaneBits>(1 - 2 * normal_tail(abs(x))), x);
        return keep_nan(x, select(far, near, abs(x) < Lanes(0.5)));
    }""",
    calls=(NORMAL_TAIL, WITH_SIGN),
)

SQRT = elementwise("sqrt", _FLOAT, Function("sqrt({0})"), np.sqrt)
EXP = elementwise("exp", _FLOAT, EXPONENTIAL, np.exp)
LOG = elementwise("log", _FLOAT, LOGARITHM, np.log)
ERF = elementwise("erf", _FLOAT, _ERF, np.vectorize(math.erf, [np.float64]))


def sqrt(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The square root."""
    return call(SQRT, (x,), out, device)


def exp(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """e to the power of x."""
    return call(EXP, (x,), out, device)


def log(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The natural logarithm."""
    return call(LOG, (x,), out, device)


def erf(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The error function."""
    return call(ERF, (x,), out, device)
