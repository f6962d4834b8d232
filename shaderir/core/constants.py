"""The data of constant values.

A scalar, vector or matrix is a NumPy array with its scalar's dtype and the shape that `shape_of` gives.
An array or struct is a tuple of its elements' data, or None where all of it is zero, so that a huge
zero value takes no room. Data is never changed in place.
"""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shaderir.core.types import Array, Struct, Type, element_type, scalar_of, shape_of

Data: TypeAlias = NDArray[Any] | tuple["Data", ...] | None


def numeric(type_: Type, value: ArrayLike) -> NDArray[Any]:
    """Data for a scalar, vector or matrix. A single number fills every component."""
    scalar = scalar_of(type_)
    if scalar is None:
        raise TypeError(f"{type_} is not made of numbers")
    return np.full(shape_of(type_), np.asarray(value, scalar.dtype))


def exact_array(given: Any) -> NDArray[Any]:
    """As `np.asarray`, which would round a list such as [1, 2**64 - 1] to floats."""
    array = np.asarray(given)
    if array.dtype == np.float64 and array.ndim and (array >= 2**63).any():
        items = np.asarray(given, object)
        if all(isinstance(item, int) and item >= 0 for item in items.flat):
            return items.astype(np.uint64)
    return array


def zero(type_: Type) -> Data:
    return None if isinstance(type_, Array | Struct) else numeric(type_, 0)


def compose(type_: Type, elements: Sequence[Data]) -> Data:
    """A composite from one datum for each of its elements (a matrix's elements are its columns)."""
    return tuple(elements) if isinstance(type_, Array | Struct) else np.array(elements)


def element(type_: Type, data: Data, index: int) -> Data:
    if data is None:
        return zero(element_type(type_, index))
    return data[index] if isinstance(data, tuple) else data[index, ...]


def is_zero(data: Data) -> bool:
    """Whether every bit is zero, which -0.0's are not."""
    if isinstance(data, tuple):
        return all(map(is_zero, data))
    return data is None or not any(data.tobytes())


def key(data: Data) -> Hashable:
    """Equal for two data of one type exactly when they have the same bits."""
    if isinstance(data, tuple):
        return None if is_zero(data) else tuple(map(key, data))
    return None if data is None else data.tobytes()
