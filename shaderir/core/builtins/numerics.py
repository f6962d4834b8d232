"""What the operators and pure builtins compute when the shader runs.

Arrays may have leading axes, which broadcast. A scalar beside a vector or matrix comes with trailing axes
of length 1. Callers silence NumPy's warnings, or make errors of them.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

Numbers = Any  # An array, or the NumPy scalar that an operation on 0-d arrays gives.


def widened(function: Callable[..., Numbers]) -> Callable[..., Numbers]:
    """Computes in float64 and rounds once, so that results do not depend on NumPy's narrow kernels."""
    return lambda *arguments: function(*[a.astype(np.float64) for a in arguments]).astype(arguments[0].dtype)


def _width(e: Numbers) -> int:
    return int(8 * e.dtype.itemsize)


def _unsigned(e: Numbers) -> Numbers:
    return e.astype(f"u{e.dtype.itemsize}")


def _divisor(a: Numbers, b: Numbers) -> Numbers:
    unsafe = b == 0
    if a.dtype.kind == "i":
        unsafe = unsafe | ((b == -1) & (a == np.iinfo(a.dtype).min))
    return np.where(unsafe, 1, b)


def divide(a: Numbers, b: Numbers) -> Numbers:
    if a.dtype.kind == "f":
        return a / b
    b = _divisor(a, b)
    return a // b if a.dtype.kind == "u" else (a - np.fmod(a, b)) // b


def remainder(a: Numbers, b: Numbers) -> Numbers:
    if a.dtype == np.float16:  # In f16 the quotient would overflow for operands as plain as 1000 and 0.01.
        return widened(remainder)(a, b)
    return a - b * np.trunc(a / b) if a.dtype.kind == "f" else np.fmod(a, _divisor(a, b))


def shift(operation: Callable[..., Numbers], a: Numbers, count: Numbers) -> Numbers:
    """The count is taken modulo the width."""
    return operation(a, (count & (_width(a) - 1)).astype(a.dtype))


def shift_abstract(operation: Callable[..., Numbers], a: Numbers, count: Numbers) -> Numbers:
    """An abstract integer has no width for the count to wrap round."""
    return shift(operation, a, np.minimum(count, 63))


def _total(terms: Numbers) -> Numbers:
    """The sum along the last axis, from left to right and rounded at each step."""
    return reduce(np.add, [terms[..., i] for i in range(terms.shape[-1])])


def dot(a: Numbers, b: Numbers) -> Numbers:
    return _total(a * b)


def _dot(a: Numbers, b: Numbers) -> Numbers:
    return np.asarray(dot(a, b))[..., None]


def transpose(m: Numbers) -> Numbers:
    return np.swapaxes(m, -1, -2)


def matrix_vector(m: Numbers, v: Numbers) -> Numbers:
    return dot(transpose(m), v[..., None, :])


def vector_matrix(v: Numbers, m: Numbers) -> Numbers:
    return dot(m, v[..., None, :])


def matrix_matrix(a: Numbers, b: Numbers) -> Numbers:
    return matrix_vector(a[..., None, :, :], b)


def determinant(m: Numbers) -> Numbers:
    size = m.shape[-1]
    if size == 1:
        return m[..., 0, 0]
    terms = [m[..., 0, i] * determinant(np.delete(m[..., 1:, :], i, axis=-1)) for i in range(size)]
    return reduce(np.add, [-term if i % 2 else term for i, term in enumerate(terms)])


def cross(a: Numbers, b: Numbers) -> Numbers:
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def length(v: Numbers) -> Numbers:
    return np.sqrt(dot(v, v))


def normalize(v: Numbers) -> Numbers:
    return v / np.sqrt(_dot(v, v))


def face_forward(a: Numbers, b: Numbers, c: Numbers) -> Numbers:
    return np.where(_dot(b, c) < 0, a, -a)


def reflect(incident: Numbers, normal: Numbers) -> Numbers:
    return incident - 2 * _dot(normal, incident) * normal


def refract(incident: Numbers, normal: Numbers, ratio: Numbers) -> Numbers:
    cosine = _dot(normal, incident)
    k = 1 - ratio * ratio * (1 - cosine * cosine)
    return np.where(k < 0, 0, ratio * incident - (ratio * cosine + np.sqrt(np.maximum(k, 0))) * normal)


def clamp(e: Numbers, low: Numbers, high: Numbers) -> Numbers:
    return np.fmin(np.fmax(e, low), high)


def mix(a: Numbers, b: Numbers, t: Numbers) -> Numbers:
    return a * (1 - t) + b * t


def smoothstep(low: Numbers, high: Numbers, x: Numbers) -> Numbers:
    t = clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def power(base: Numbers, exponent: Numbers) -> Numbers:
    return np.where(base < 0, np.nan, np.abs(base) ** exponent)


def ldexp(fraction: Numbers, exponent: Numbers) -> Numbers:
    return np.ldexp(fraction, clamp(exponent, -4096, 4096).astype(np.int32))


def frexp(e: Numbers, exponents: type = np.int32) -> tuple[Numbers, Numbers]:
    fraction, exponent = np.frexp(e)
    return fraction, exponent.astype(exponents)


def modf(e: Numbers) -> tuple[Numbers, Numbers]:
    return e - np.trunc(e), np.trunc(e)


def count_ones(e: Numbers) -> Numbers:
    return np.bitwise_count(_unsigned(e)).astype(e.dtype)


def _bit_length(e: Numbers) -> Numbers:
    """Sets every bit below the highest, and counts the ones."""
    bits = _unsigned(e)
    for distance in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> distance
    return count_ones(bits).astype(e.dtype)


def leading_zeros(e: Numbers) -> Numbers:
    return _width(e) - _bit_length(e)


def trailing_zeros(e: Numbers) -> Numbers:
    return count_ones(~e & (e - 1))


def first_leading_bit(e: Numbers) -> Numbers:
    return _bit_length(np.where(e < 0, ~e, e)) - 1


def first_trailing_bit(e: Numbers) -> Numbers:
    return _bit_length(e & (~e + 1)) - 1


_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def reverse_bits(e: Numbers) -> Numbers:
    bytes_ = np.array(e, order="C")[..., None].view(np.uint8)
    return np.ascontiguousarray(_REVERSED_BYTES[bytes_[..., ::-1]]).view(e.dtype)[..., 0]


def _bit_field(e: Numbers, offset: Numbers, count: Numbers) -> tuple[Numbers, Numbers]:
    """The offset and the count, cut down so that the field lies inside `e`, in its dtype.

    The callers rely on NumPy's shifts by a whole width, which push every bit out.
    """
    start = np.minimum(offset, _width(e))
    return start.astype(e.dtype), np.minimum(count, _width(e) - start).astype(e.dtype)


def extract_bits(e: Numbers, offset: Numbers, count: Numbers) -> Numbers:
    start, length = _bit_field(e, offset, count)
    at_top = e >> start << (_width(e) - length)
    return at_top >> (_width(e) - length)  # This extends the sign, where there is one.


def insert_bits(e: Numbers, new: Numbers, offset: Numbers, count: Numbers) -> Numbers:
    start, length = _bit_field(e, offset, count)
    mask = ((1 << length) - 1) << start
    return (e & ~mask) | ((new << start) & mask)


def pack(parts: Numbers, part: str) -> Numbers:
    """Narrows each component to the dtype `part`, and joins them with the first in the lowest bits."""
    return parts.astype(part, order="C").view("<u4")[..., 0]


def unpack(word: Numbers, part: str) -> Numbers:
    return np.array(word, "<u4", order="C")[..., None].view(part)


def pack_normalized(e: Numbers, part: str) -> Numbers:
    limits = np.iinfo(part)
    return pack(np.floor(0.5 + limits.max * clamp(e.astype(np.float64), max(limits.min, -1), 1)), part)


def pack_clamped(e: Numbers, part: str) -> Numbers:
    return pack(clamp(e, np.iinfo(part).min, np.iinfo(part).max), part)


def unpack_normalized(word: Numbers, part: str) -> Numbers:
    return np.maximum(unpack(word, part) / np.iinfo(part).max, -1).astype(np.float32)


def unpack_widened(word: Numbers, part: str) -> Numbers:
    return unpack(word, part).astype(f"{np.dtype(part).kind}4")


def dot_packed(a: Numbers, b: Numbers, part: str) -> Numbers:
    return dot(unpack_widened(a, part), unpack_widened(b, part))
