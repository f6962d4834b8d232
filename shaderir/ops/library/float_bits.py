"""WGSL for a float's special values. It works on the bits, because drivers assume that there are none."""

from __future__ import annotations

from shaderir.ops.expression import Function

MAGNITUDE = Function(
    "magnitude_bits({0})",
    """
    const INFINITY_BITS = LaneBits(0x7f800000);
    const NAN_BITS = LaneBits(0x7fc00000);

    // The bits without the sign, which are in the same order as the magnitudes. NaNs come last.
    fn magnitude_bits(x: Lanes) -> LaneBits {
        return bitcast<LaneBits>(x) & LaneBits(0x7fffffff);
    }""",
)
WITH_SIGN = Function(
    "with_sign({0}, {1})",
    """
    // The float that has the bits `magnitude`, and the sign of `x`.
    fn with_sign(magnitude: LaneBits, x: Lanes) -> Lanes {
        return bitcast<Lanes>(magnitude | (bitcast<LaneBits>(x) & LaneBits(0x80000000)));
    }""",
)
KEEP_NAN = Function(
    "keep_nan({0}, {1})",
    """
    // Drivers may fold `x != x` away and drop a NaN in min, max and exp, so this looks at the bits.
    fn keep_nan(x: Lanes, result: Lanes) -> Lanes {
        return select(result, x, magnitude_bits(x) > INFINITY_BITS);
    }""",
    calls=(MAGNITUDE,),
)
IS_NAN = Function("magnitude_bits({0}) > INFINITY_BITS", calls=(MAGNITUDE,))
