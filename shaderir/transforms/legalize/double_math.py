"""GLSL.std.450 has no exponentials, logarithms or trigonometry for f64.

Each function here reduces its argument to a small range, and sums enough of a Taylor series there for
53 bits. Nothing branches, so the same code serves scalars and vectors.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from shaderir.core.types import F64, I32, scalar_of
from shaderir.ir import Builder, Builtin, Value
from shaderir.transforms.editing.formulas import Term
from shaderir.transforms.rewriter import rewrite

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436")
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755")


@rewrite("double-math", on=Builtin)
def double_math(inst: Builtin, b: Builder) -> Value | None:
    """Writes exp, log, pow, sin, atan2 and their kin for f64 with arithmetic."""
    if inst.builtin not in _FUNCTIONS or scalar_of(inst.type) is not F64:
        return None
    return _FUNCTIONS[inst.builtin](*[Term(b, operand) for operand in inst.operands]).value


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """The coefficients start with the constant term."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.call("fma", x, coefficient)
    return total


def _odd_series(x: Term, coefficient: Callable[[int], float], terms: int) -> Term:
    """The sum of coefficient(n) * x^(2n + 1)."""
    return x * _polynomial(x * x, [coefficient(n) for n in range(terms)])


def _reduce(x: Term, period: Fraction) -> tuple[Term, Term]:
    """The whole number k nearest to x / period, and x - k * period.

    The period is subtracted in pieces of 24 bits, whose products with a k below 2^29 are exact.
    """
    k = (x * float(1 / period)).call("round")
    for last_bit in (2**23, 2**47, 2**71, 2**124):
        piece = Fraction(round(period * last_bit), last_bit)
        x = k.call("fma", -float(piece), x)
        # Only a larger k leaves so much. The choice keeps a driver from adding up the pieces first.
        x = x.unless(abs(x) > 2**10, 0)
        period -= piece
    return k, x


def _clamp(x: Term, limit: float) -> Term:
    """Unlike the builtin, this keeps a NaN."""
    return x.unless(x > limit, limit).unless(x < -limit, -limit)


def _with_sign_of(x: Term, magnitude: Term) -> Term:
    return magnitude.unless(x < 0, -magnitude)


def _scaled_exp(small: Term, exponent: Term) -> Term:
    """e^small * 2^exponent, for |small| <= ln(2) / 2."""
    result = _polynomial(small, [1 / math.factorial(n) for n in range(14)])
    # A driver's ldexp need not overflow or underflow properly, so the last factor is multiplied in.
    half = (exponent * 0.5).call("floor")
    return result.call("ldexp", half.to(I32)) * small.like(1).call("ldexp", (exponent - half).to(I32))


def _exp(x: Term, halvings: int = 0) -> Term:
    k, rest = _reduce(_clamp(x, 800), _LN2)
    return _scaled_exp(rest, k - halvings if halvings else k)


def _exp2(x: Term) -> Term:
    x = _clamp(x, 1200)
    k = x.call("round")
    return _scaled_exp((x - k) * float(_LN2), k)


def _log_near_one(difference: Term) -> Term:
    """ln(1 + difference), where that sum is between sqrt(1/2) and sqrt(2)."""
    return _odd_series(difference / (difference + 2), lambda n: 2 / (2 * n + 1), 11)


def _logarithm(x: Term, of_two: float, of_e: float) -> Term:
    """To the base in which 2 and e have these logarithms."""
    parts = x.call("frexp")
    fraction, exponent = parts.member("fract"), parts.member("exp").to(F64)
    low = fraction < math.sqrt(0.5)
    fraction, exponent = fraction.unless(low, fraction * 2), exponent.unless(low, exponent - 1)
    result = exponent * of_two + _log_near_one(fraction - 1) * of_e
    result = x.unless(x < math.inf, result)  # Infinity and NaN give themselves.
    return result.unless(x.equals(0), -math.inf).unless(x < 0, math.nan)


def _log(x: Term) -> Term:
    return _logarithm(x, float(_LN2), 1)


def _log2(x: Term) -> Term:
    return _logarithm(x, 1, float(1 / _LN2))


def _log1p(x: Term) -> Term:
    """ln(1 + x) for x >= 0, without losing a small x in the sum."""
    return _log(x + 1).unless(x < math.sqrt(2) - 1, _log_near_one(x))


def _pow(base: Term, exponent: Term) -> Term:
    return _exp2(exponent * _log2(base)).unless(exponent.equals(0), 1)


def _sine_and_cosine(x: Term) -> tuple[Term, Term]:
    quarters, rest = _reduce(x, _HALF_PI)
    rest = _clamp(rest, 1)  # For a huge x the reduction is inexact, but the results stay in range.
    sine = _odd_series(rest, lambda n: (-1) ** n / math.factorial(2 * n + 1), 9)
    cosine = _polynomial(rest * rest, [(-1) ** n / math.factorial(2 * n) for n in range(9)])
    odd = (quarters * 0.5).call("fract") > 0.25
    sine, cosine = sine.unless(odd, cosine), cosine.unless(odd, -sine)
    opposite = (quarters * 0.25).call("fract") > 0.375
    return sine.unless(opposite, -sine), cosine.unless(opposite, -cosine)


def _tan(x: Term) -> Term:
    sine, cosine = _sine_and_cosine(x)
    return sine / cosine


def _atan2(y: Term, x: Term) -> Term:
    """Mirrors the point to an angle below 45 degrees, and measures it from the nearer end of that range."""
    steep = abs(y) > abs(x)
    rise, run = abs(y).unless(steep, abs(x)), abs(x).unless(steep, abs(y))
    slope = (rise / run).unless(rise.equals(run), 1).unless((rise + run).equals(0), 0)
    turned = slope > math.tan(math.pi / 8)
    angle = _odd_series(
        slope.unless(turned, (slope - 1) / (slope + 1)), lambda n: (-1) ** n / (2 * n + 1), 21
    )
    angle = angle.unless(turned, angle + math.pi / 4)
    angle = angle.unless(steep, math.pi / 2 - angle)
    return _with_sign_of(y, angle.unless(x < 0, math.pi - angle))


def _other_leg(x: Term) -> Term:
    """sqrt(1 - x^2), in a form that is accurate near 1."""
    return ((1 - x) * (x + 1)).call("sqrt")


def _sinh(x: Term) -> Term:
    half = _exp(abs(x), halvings=1)
    series = _odd_series(x, lambda n: 1 / math.factorial(2 * n + 1), 10)
    return _with_sign_of(x, half - 0.25 / half).unless(abs(x) < 1, series)


def _cosh(x: Term) -> Term:
    half = _exp(abs(x), halvings=1)
    return half + 0.25 / half


def _tanh(x: Term) -> Term:
    sinh = _sinh(_clamp(x, 20))  # From there on the result rounds to 1.
    return sinh / (sinh * sinh + 1).call("sqrt")


def _unless_huge(x: Term, result: Term) -> Term:
    """Where x^2 might overflow, asinh(x) and acosh(x) are both ln(2x)."""
    return result.unless(x > 2.0**28, _log(x) + float(_LN2))


def _asinh(x: Term) -> Term:
    size, square = abs(x), x * x
    return _with_sign_of(x, _unless_huge(size, _log1p(size + square / ((square + 1).call("sqrt") + 1))))


def _acosh(x: Term) -> Term:
    excess = x - 1
    return _unless_huge(x, _log1p(excess + (excess * (x + 1)).call("sqrt"))).unless(x < 1, math.nan)


def _atanh(x: Term) -> Term:
    size = abs(x)
    return _with_sign_of(x, _log1p(size * 2 / (1 - size)) * 0.5).unless(size > 1, math.nan)


_FUNCTIONS: dict[str, Callable[..., Term]] = {
    "exp": _exp,
    "exp2": _exp2,
    "log": _log,
    "log2": _log2,
    "pow": _pow,
    "sin": lambda x: _sine_and_cosine(x)[0],
    "cos": lambda x: _sine_and_cosine(x)[1],
    "tan": _tan,
    "asin": lambda x: _atan2(x, _other_leg(x)),
    "acos": lambda x: _atan2(_other_leg(x), x),
    "atan": lambda x: _atan2(x, x.like(1)),
    "atan2": _atan2,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
}
