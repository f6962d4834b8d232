"""The arithmetic of views: shapes, and strides in bytes, by NumPy's rules."""

import math
import operator
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError
from shaderir.host.placement import Shape

_MOST_AXES = 64


class DeviceIndexError(ArgumentError, IndexError):
    """An index is out of range, or of a kind that no view can express."""


def whole_numbers(given: Any, what: str) -> Shape:
    try:
        numbers = tuple(map(operator.index, given)) if hasattr(given, "__len__") else (operator.index(given),)
    except TypeError:
        raise ArgumentError(f"{what} is a whole number or a sequence of them, not {given!r}") from None
    if len(numbers) > _MOST_AXES:
        raise ArgumentError(f"{what} has at most {_MOST_AXES} axes, as in NumPy, not {len(numbers)}")
    return numbers


def shape_of(given: Any, itemsize: int) -> Shape:
    shape = whole_numbers(given, "a shape")
    if shape and min(shape) < 0:
        raise ArgumentError(f"a shape has no negative sizes, but got {shape}")
    if 0 in shape:
        check_size(shape, itemsize)
    return shape


def check_size(shape: Shape, itemsize: int) -> None:
    """An empty or broadcast array takes no memory, but NumPy must still be able to describe it."""
    if math.prod(filter(None, shape), start=itemsize) > sys.maxsize:
        raise ArgumentError(f"the shape {shape} is too large for NumPy")


def footprint(address: int, shape: Shape, strides: Shape, itemsize: int) -> NDArray[Any]:
    """An array with no memory behind it, only to ask NumPy which bytes it shares with another."""
    interface = {"data": (address, True), "shape": shape, "strides": strides, "typestr": f"|V{itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def is_contiguous(shape: Shape, strides: Shape, itemsize: int) -> bool:
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size != 1 and stride != itemsize:
            return 0 in shape
        itemsize *= size
    return True


def extent(shape: Shape, strides: Shape, itemsize: int) -> int:
    """The bytes from the first element's start to the last one's end."""
    return 0 if 0 in shape else itemsize + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))


def resolved(shape: Shape, wanted: Shape) -> Shape:
    """The shape that `reshape` was asked for, with its -1 worked out."""
    size, new = math.prod(shape), wanted
    if -1 in wanted and (rest := -math.prod(wanted)) > 0:
        at = wanted.index(-1)
        new = (*wanted[:at], size // rest, *wanted[at + 1 :])
    if math.prod(new) != size or (new and min(new) < 0):
        raise ArgumentError(f"cannot reshape an array of shape {shape} into {wanted}")
    return new


def reshaped(shape: Shape, strides: Shape, new: Shape, itemsize: int) -> Shape | None:
    """The strides that show the same elements in the new shape, if any do."""
    runs: list[list[int]] = []  # The size and stride of axes that merge, the innermost last.
    for size, stride in zip(shape, strides, strict=True):
        if size > 1 and runs and runs[-1][1] == size * stride:
            runs[-1] = [runs[-1][0] * size, stride]
        elif size > 1:
            runs.append([size, stride])
    found = []
    left, stride = 1, itemsize
    for size in reversed(new):
        if left == 1 and runs:
            left, stride = runs.pop()
        if left % size:
            return None
        found.append(stride)
        left, stride = left // size, stride * size
    return tuple(reversed(found))


def indexed(shape: Shape, strides: Shape, index: Any) -> tuple[Shape, Shape, int]:
    """The shape, strides and offset that a basic index selects."""
    items = list(index) if isinstance(index, tuple) else [index]
    spare = len(shape) - sum(item is not None and item is not ... for item in items)
    gaps = [at for at, item in enumerate(items) if item is ...] or [len(items)]
    if spare < 0 or len(gaps) > 1:
        raise DeviceIndexError(f"too many indices for an array of shape {shape}")
    items[gaps[0] : gaps[0] + 1] = [slice(None)] * spare
    axes = zip(shape, strides, strict=True)
    sizes, steps, offset = [], [], 0
    for item in items:
        size, stride = (1, 0) if item is None else next(axes)
        chosen = _chosen(slice(None) if item is None else item, size)
        if isinstance(chosen, int):
            offset += chosen * stride
        else:
            sizes.append(len(chosen))
            steps.append(stride * (chosen.step if len(chosen) > 1 else 1))
            offset += chosen.start * stride
    return tuple(sizes), tuple(steps), 0 if 0 in sizes else offset


def _chosen(item: Any, size: int) -> int | range:
    try:
        chosen: int | range = range(size)[item]
    except IndexError:
        raise DeviceIndexError(f"index {item} is out of range for an axis of {size}") from None
    except (TypeError, ValueError):
        chosen = range(0, 0, -1)
    if isinstance(item, bool) or (isinstance(chosen, range) and chosen.step < 0):
        raise DeviceIndexError(
            f"a device array takes integers, forward slices, None and ... as indices, not {item!r}"
        )
    return chosen
