"""Intervals that hold every result which the WGSL specification's accuracy rules allow."""

import math
from typing import NamedTuple


class NoResult(Exception):
    """An error in a const-expression, and an indeterminate value at run time."""


class Unspecified(Exception):
    """The specification sets no bound on the result."""


class Format(NamedTuple):
    name: str
    precision: int  # Bits, with the hidden one.
    bias: int

    @property
    def largest(self):
        return math.ldexp(2 - 2.0 ** (1 - self.precision), self.bias)

    @property
    def smallest(self):
        """The smallest normal number."""
        return math.ldexp(1, 1 - self.bias)

    def ulp(self, x):
        return math.ldexp(1, math.frexp(max(abs(x), self.smallest))[1] - self.precision)

    def rounded(self, x, direction=round):
        return direction(x / self.ulp(x)) * self.ulp(x)

    def choose(self, single, half):
        return half if self.name == "f16" else single


FORMATS = {
    form.name: form
    for form in (
        Format("f16", 11, 15),
        Format("f32", 24, 127),
        Format("f64", 53, 1023),
        Format("float", 53, 1023),
    )
}


class Real:
    """The numbers of a format from `low` to `high`. Its operators round either way, and may flush to zero."""

    def __init__(self, form, low, high=None):
        self.form, self.low, self.high = form, low, low if high is None else high

    def __repr__(self):
        return repr(self.low) if self.low == self.high else f"[{self.low!r}, {self.high!r}]"

    def __contains__(self, x):
        return self.low <= x <= self.high

    @property
    def magnitude(self):
        return max(-self.low, self.high)

    def around(self, *values, ulps=0, absolute=0):
        """Whatever rounds from these values, or from between them, or from within an error of them."""
        form, low, high = self.form, min(values), max(values)
        if not max(-low, high) <= form.largest:
            raise Unspecified
        low, high = low - ulps * form.ulp(low) - absolute, high + ulps * form.ulp(high) + absolute
        if not max(-low, high) <= form.largest:
            raise Unspecified
        low, high = form.rounded(low, math.floor), form.rounded(high, math.ceil)
        return Real(form, 0.0 if 0 < low < form.smallest else low, 0.0 if -form.smallest < high < 0 else high)

    def through(self, function, ulps=0, absolute=0):
        """The image under a monotonic function."""
        try:
            return self.around(function(self.low), function(self.high), ulps=ulps, absolute=absolute)
        except (OverflowError, ValueError, ZeroDivisionError):
            raise Unspecified from None

    def join(self, other):
        return Real(self.form, min(self.low, other.low), max(self.high, other.high))

    def lifted(self, other):
        return other if isinstance(other, Real) else self.around(other)

    def __neg__(self):
        return Real(self.form, -self.high, -self.low)

    def __add__(self, other):
        other = self.lifted(other)
        return self.around(self.low + other.low, self.high + other.high)

    def __sub__(self, other):
        return self + -self.lifted(other)

    def __rsub__(self, other):
        return -self + other

    def __mul__(self, other):
        other = self.lifted(other)
        products = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        # Python has already rounded an f64 product to the nearest, but a device may fuse it into a sum.
        return self.around(*products, ulps=self.form.name == "f64")

    def __truediv__(self, other):
        other = self.lifted(other)
        if 0 in other or other.magnitude > 1 / self.form.smallest:
            raise Unspecified
        return self.around(*(a / b for a in (self.low, self.high) for b in (other.low, other.high)), ulps=2.5)

    def __rtruediv__(self, other):
        return self.lifted(other) / self

    __radd__, __rmul__ = __add__, __mul__


def total(terms):
    """A sum in any order."""
    first = terms[0]
    if len(terms) <= 2:
        return sum(terms[1:], first)
    largest = first.around(sum(term.magnitude for term in terms)).high
    slack = (len(terms) - 1) * max(first.form.ulp(largest), first.form.smallest)
    return first.around(sum(term.low for term in terms), sum(term.high for term in terms), absolute=slack)
