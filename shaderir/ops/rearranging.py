"""Operators that move elements and compute nothing. In a plan they are views until a copy is needed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray
from shaderir.ops.calls import Operator, call
from shaderir.ops.mapping import contiguous_copy
from shaderir.ops.operands import Array, Operand, as_words, axis_of, integer, integers, is_sequence
from shaderir.ops.planner import Planner
from shaderir.ops.tensors import Shape, Tensor, ceil_div, dense_strides

MAX_PARTS = 2**16


def contiguous(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """A copy in C order. A device array may also hold structs, or numbers of 8 bytes."""
    if isinstance(x, DeviceArray) and out is None and (words := as_words(x)) is not x:
        return call(_CONTIGUOUS, (words,), (), None, device).view(x.dtype).reshape(x.shape)
    return call(_CONTIGUOUS, (x,), (), out, device)


def transpose(
    x: Operand, axes: Sequence[int] | None = None, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """A copy with its axes in the given order, or reversed. `x.T` is a view, and copies nothing."""
    return call(_TRANSPOSE, (x,), (None if axes is None else integers(axes, "transpose: axes"),), out, device)


def split(
    x: Operand,
    sizes: int | Sequence[int],
    axis: int = 0,
    *,
    out: Sequence[Array] | None = None,
    device: Device | None = None,
) -> Any:
    """A list of copies of consecutive parts along an axis.

    `sizes` gives each part's length, or is the number of equal parts, of which the last may be shorter.
    """
    return call(
        _SPLIT, (x,), (_count_or_sizes(sizes, "split: sizes"), integer(axis, "split: axis")), out, device
    )


def permutation(shape: Shape, axes: Sequence[int] | None = None) -> list[int]:
    if axes is None:
        return list(reversed(range(len(shape))))
    order = [axis_of(axis, shape) for axis in integers(axes, "axes")]
    if sorted(order) != list(range(len(shape))):
        raise ArgumentError(f"axes {tuple(axes)} do not name each axis of shape {shape} once")
    return order


def part_sizes(shape: Shape, sizes: int | Sequence[int], axis: int = 0) -> Shape:
    length = shape[axis_of(integer(axis, "axis"), shape)]
    given = _count_or_sizes(sizes, "sizes")
    if isinstance(given, tuple):
        if not given or min(given) < 0 or sum(given) != length:
            raise ArgumentError(f"parts of sizes {given} do not make up axis {axis} of shape {shape}")
        return given
    if not 1 <= given <= MAX_PARTS:
        raise ArgumentError(f"the number of parts must be from 1 to {MAX_PARTS:,}, not {given}")
    each = ceil_div(length, given)
    if each * (given - 1) > length:
        raise ArgumentError(
            f"axis {axis} of shape {shape} does not split into {given} parts; give their sizes"
        )
    return (*[each] * (given - 1), length - each * (given - 1))


def new_shape(old: Shape, shape: Sequence[int | None]) -> Shape:
    """One -1 in `shape` takes what is left, and None keeps the length of the same axis."""
    if not is_sequence(shape):
        raise ArgumentError(f"shape must be a tuple of integers, not {shape!r}")
    shape = tuple(n if n is None else integer(n, "a length") for n in shape)
    refusal = f"cannot reshape {old} into {shape}"
    if None in shape[len(old) :]:
        raise ArgumentError(refusal)
    sizes = [old[axis] if n is None else n for axis, n in enumerate(shape)]
    # Kept axes are left out of the division, so that an empty batch does not hide the other lengths.
    rest = prod(n for axis, n in enumerate(old) if axis >= len(shape) or shape[axis] is not None)
    if sizes.count(-1) == 1 and (known := -prod(n for n in shape if n is not None)):
        sizes[sizes.index(-1)] = rest // known
    if prod(sizes) != prod(old) or min(sizes, default=0) < 0:
        raise ArgumentError(refusal)
    return tuple(sizes)


def plan_transpose(p: Planner, x: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    return x.permuted(permutation(x.shape, axes))


def plan_split(p: Planner, x: Tensor, sizes: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    lengths = part_sizes(x.shape, sizes, axis)
    return [x.sliced(axis, stop - n, stop) for n, stop in zip(lengths, accumulate(lengths), strict=True)]


def plan_reshape(p: Planner, x: Tensor, shape: Sequence[int | None]) -> Tensor:
    sizes = new_shape(x.shape, shape)
    return x.reshaped(sizes) or contiguous_copy(p, x).viewed(sizes, dense_strides(sizes))


def _count_or_sizes(sizes: Any, label: str) -> int | Shape:
    return integers(sizes, label) if is_sequence(sizes) else integer(sizes, label)


_CONTIGUOUS = Operator("contiguous", lambda p, x: x, ("x",))
_TRANSPOSE = Operator("transpose", plan_transpose, ("x",))
_SPLIT = Operator("split", plan_split, ("x",))
