"""The values of numeric literals. Both functions raise ValueError, with a message, for one out of range."""

import math
import sys
from typing import NamedTuple

_INTEGERS = {
    "i": ("i32", 2**31 - 1),
    "u": ("u32", 2**32 - 1),
    "li": ("i64", 2**63 - 1),
    "lu": ("u64", 2**64 - 1),
    "": ("a 64-bit abstract integer", 2**63 - 1),
}


class _Format(NamedTuple):
    name: str
    largest: float
    precision: int  # Significant bits.
    lowest_bit: int  # The exponent of the smallest subnormal.


_FLOATS = {
    "f": _Format("f32", float.fromhex("0x1.fffffep127"), 24, -149),
    "h": _Format("f16", 65504.0, 11, -24),
    "lf": _Format("f64", sys.float_info.max, 53, -1074),
    "": _Format("a 64-bit abstract float", sys.float_info.max, 53, -1074),
}


def integer(text: str) -> tuple[int, str]:
    """The value and the suffix."""
    suffix = text[len(text.rstrip("liu")) :]
    value = int(text.removesuffix(suffix), 0)
    name, largest = _INTEGERS[suffix]
    if value > largest:
        raise ValueError(f"{text} does not fit in {name}, whose largest value is {largest}")
    return value, suffix


def floating(text: str) -> tuple[float, str]:
    """The value and the suffix."""
    lower = text.lower()
    hexadecimal = lower.startswith("0x")
    suffix = "" if hexadecimal and "p" not in lower else text[len(text.rstrip("lfh")) :]
    digits, form = lower.removesuffix(suffix), _FLOATS[suffix]
    try:
        value = float.fromhex(digits) if hexadecimal else float(digits)
    except OverflowError:
        value = math.inf
    if _overflows(value, form):
        raise ValueError(f"{text} does not fit in {form.name}, whose largest value is {form.largest:.9g}")
    if hexadecimal and suffix and not _is_exact(digits, form):
        raise ValueError(f"{text} cannot be represented exactly in {form.name}")
    return min(value, form.largest), suffix


def _overflows(value: float, form: _Format) -> bool:
    """What rounds down to the largest value is in range: the spec leaves that choice to us."""
    half_step = math.ldexp(1, math.frexp(form.largest)[1] - form.precision - 1)
    return value - form.largest >= half_step


def _is_exact(digits: str, form: _Format) -> bool:
    significand, _, exponent = digits[2:].partition("p")
    whole, _, fraction = significand.partition(".")
    bits = int(whole + fraction, 16)
    zeros = (bits & -bits).bit_length() - 1
    lowest = int(exponent) - 4 * len(fraction) + zeros
    return not bits or (bits.bit_length() - zeros <= form.precision and lowest >= form.lowest_bit)
