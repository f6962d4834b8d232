"""Converts between texels as they are stored and the four components that a shader sees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.core.texel_formats import Encoding, TexelFormat

_F16_BITS = 15  # Without the sign. An unsigned float is the top bits of these.
_F16_INFINITY = 0x7C00


def decode(format_: TexelFormat, stored: NDArray[Any]) -> NDArray[Any]:
    """From shape (..., format_.channels) to (..., 4). A missing colour is 0, and a missing alpha is 1."""
    bits, encoding = np.array(format_.bits), format_.encoding
    values = (stored >> _shifts(bits)) & (2**bits - 1) if format_.is_packed else stored
    if encoding is Encoding.UFLOAT:
        values = (values << (_F16_BITS - bits)).astype(np.uint16).view(np.float16)
    elif encoding in (Encoding.UNORM, Encoding.SNORM, Encoding.SRGB):
        values = np.maximum(values / integer_range(format_)[1], -1)
    if encoding is Encoding.SRGB:
        colour = values[..., :3]
        values[..., :3] = np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)
    components = np.zeros((*stored.shape[:-1], 4), format_.element.dtype)
    components[..., 3] = 1
    components[..., _places(format_)] = values
    return components


def encode(format_: TexelFormat, components: NDArray[Any]) -> NDArray[Any]:
    """What a store leaves in a storage texture. A value that the format cannot hold becomes the nearest."""
    bits, encoding = np.array(format_.bits), format_.encoding
    values = components[..., _places(format_)]
    if encoding is Encoding.UFLOAT:
        values = _unsigned_floats(values, bits)
    elif encoding in (Encoding.UINT, Encoding.SINT):
        values = np.clip(values, *integer_range(format_))
    elif encoding is not Encoding.SFLOAT:
        least = -1 if encoding is Encoding.SNORM else 0
        values = np.rint(np.clip(np.nan_to_num(values), least, 1) * integer_range(format_)[1])
    if format_.is_packed:
        values = (values.astype(np.int64) << _shifts(bits)).sum(axis=-1, keepdims=True)
    with np.errstate(over="ignore"):
        return values.astype(format_.dtype)


def integer_range(format_: TexelFormat) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The least and the greatest integer that each channel's bits hold."""
    bits = np.array(format_.bits, np.int64)
    if format_.encoding in (Encoding.SINT, Encoding.SNORM):
        return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return np.zeros_like(bits), 2**bits - 1


def _places(format_: TexelFormat) -> list[int]:
    return ["rgba".index(channel) for channel in format_.order]


def _shifts(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.cumsum(bits) - bits


def _unsigned_floats(values: NDArray[Any], bits: NDArray[np.int64]) -> NDArray[Any]:
    dropped = _F16_BITS - bits
    infinity = _F16_INFINITY >> dropped
    halves = np.clip(values, 0, np.finfo(np.float16).max).astype(np.float16).view(np.uint16) & 0x7FFF
    finite = np.minimum((halves + (1 << (dropped - 1))) >> dropped, infinity - 1)
    return np.select([np.isnan(values), values == np.inf], [infinity + 1, infinity], finite)
