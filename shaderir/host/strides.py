"""The arithmetic of strided views, by NumPy's rules.

Strides are in bytes and never negative. With an `itemsize` of 1, the same functions count elements.
"""

import math
import operator
import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError

Shape = tuple[int, ...]
_MOST_AXES = 64


class DeviceIndexError(ArgumentError, IndexError):
    """An index is out of range, or of a kind that no view can express."""


def whole_numbers(given: Any, what: str) -> Shape:
    """One integer or a sequence of them, as a tuple. `what` names the argument in the error."""
    try:
        numbers = tuple(map(operator.index, given)) if hasattr(given, "__len__") else (operator.index(given),)
    except TypeError:
        raise ArgumentError(f"{what} is a whole number or a sequence of them, not {given!r}") from None
    if len(numbers) > _MOST_AXES:
        raise ArgumentError(f"{what} has at most {_MOST_AXES} axes, as in NumPy, not {len(numbers)}")
    return numbers


def shape_of(given: Any, itemsize: int) -> Shape:
    """A caller's shape argument, checked."""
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


def c_strides(shape: Shape, itemsize: int) -> Shape:
    """The strides of an array in C order with no gaps."""
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize *= size or 1
    return tuple(reversed(strides))


def is_contiguous(shape: Shape, strides: Shape, itemsize: int) -> bool:
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size != 1 and stride != itemsize:
            return 0 in shape
        itemsize *= size
    return True


def is_broadcast(shape: Shape, strides: Shape) -> bool:
    """Whether several elements are one in memory. An empty array is not, though its strides may be 0."""
    if 0 not in strides or 0 in shape:
        return False
    return any(size > 1 and not stride for size, stride in zip(shape, strides, strict=True))


def extent(shape: Shape, strides: Shape, itemsize: int) -> int:
    """The bytes from the first element's start to the last one's end."""
    if 0 in shape:
        return 0
    return itemsize + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def footprint(address: int, shape: Shape, strides: Shape, itemsize: int) -> NDArray[Any]:
    """An array with no memory behind it, only to ask NumPy which bytes it shares with another."""
    interface = {"data": (address, True), "shape": shape, "strides": strides, "typestr": f"|V{itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def broadcast_strides(shape: Shape, strides: Shape, new: Shape) -> Shape:
    """The strides that repeat the array to fill the shape `new`."""
    added = len(new) - len(shape)
    if added < 0 or any(size not in (1, wanted) for size, wanted in zip(shape, new[added:], strict=True)):
        raise ArgumentError(f"cannot broadcast the shape {shape} to {new}")
    kept = (0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True))
    return (0,) * added + tuple(kept)


def merged_axes(shape: Shape, layouts: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """The fewest axes that walk the same elements of several arrays, whose strides are the `layouts`.

    Axes of length 1 are dropped, and two neighbours become one where that holds in every layout.
    """
    sizes: list[int] = []
    steps: list[list[int]] = []  # For each merged axis, its stride in each layout.
    for axis, size in enumerate(shape):
        if size == 1:
            continue
        strides = [layout[axis] for layout in layouts]
        if steps and steps[-1] == [stride * size for stride in strides]:
            sizes[-1] *= size
            steps[-1] = strides
        else:
            sizes.append(size)
            steps.append(strides)
    return tuple(sizes), [tuple(step[index] for step in steps) for index in range(len(layouts))]


def resolved(shape: Shape, wanted: Shape) -> Shape:
    """The shape that `reshape` was asked for, with its -1 worked out."""
    size, new = math.prod(shape), wanted
    if -1 in wanted and (known := -math.prod(wanted)) > 0:
        axis = wanted.index(-1)
        new = (*wanted[:axis], size // known, *wanted[axis + 1 :])
    if math.prod(new) != size or (new and min(new) < 0):
        raise ArgumentError(f"cannot reshape an array of shape {shape} into {wanted}")
    return new


def reshaped(shape: Shape, strides: Shape, new: Shape, itemsize: int) -> Shape | None:
    """The strides that show the same elements in the new shape, or None where that takes a copy."""
    if 0 in shape:
        return c_strides(new, itemsize)
    sizes, (steps,) = merged_axes(shape, [strides])
    runs = list(zip(sizes, steps, strict=True))
    found = []
    remaining, stride = 1, itemsize  # Of the run that the new axes are being cut from, innermost first.
    for size in reversed(new):
        if remaining == 1 and runs:
            remaining, stride = runs.pop()
        if remaining % size:
            return None
        found.append(stride)
        remaining //= size
        stride *= size
    return tuple(reversed(found))


def indexed(shape: Shape, strides: Shape, index: Any) -> tuple[Shape, Shape, int]:
    """The shape, strides and offset that a basic index selects."""
    axes = zip(shape, strides, strict=True)
    sizes, steps, offset = [], [], 0
    for item in _without_ellipsis(index, shape):
        if item is None:
            sizes.append(1)
            steps.append(0)
            continue
        size, stride = next(axes)
        chosen = _chosen(item, size)
        if isinstance(chosen, int):
            offset += chosen * stride
        else:
            sizes.append(len(chosen))
            steps.append(stride * chosen.step if len(chosen) > 1 else stride)
            offset += chosen.start * stride
    return tuple(sizes), tuple(steps), 0 if 0 in sizes else offset


def _without_ellipsis(index: Any, shape: Shape) -> list[Any]:
    """The index's items, with whole slices for the axes that `...` stands for or that it leaves out."""
    items = list(index) if isinstance(index, tuple) else [index]
    unnamed = len(shape) - sum(item is not None and item is not ... for item in items)
    ellipses = [position for position, item in enumerate(items) if item is ...]
    if unnamed < 0 or len(ellipses) > 1:
        raise DeviceIndexError(f"too many indices for an array of shape {shape}")
    gap = ellipses[0] if ellipses else len(items)
    items[gap : gap + 1] = [slice(None)] * unnamed
    return items


def _chosen(item: Any, size: int) -> int | range:
    """The positions that one item of an index selects along an axis."""
    try:
        chosen: int | range | None = range(size)[item]
    except IndexError:
        raise DeviceIndexError(f"index {item} is out of range for an axis of {size}") from None
    except (TypeError, ValueError):
        chosen = None
    if chosen is None or isinstance(item, bool) or (isinstance(chosen, range) and chosen.step < 0):
        raise DeviceIndexError(
            f"a device array takes integers, forward slices, None and ... as indices, not {item!r}"
        )
    return chosen
