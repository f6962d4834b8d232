"""Operators that move elements and compute nothing. In a plan they are views until a copy is needed."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray
from shaderir.host.strides import Shape
from shaderir.ops.arguments import (
    Array,
    Operand,
    axis_of,
    broadcast_shape,
    integer,
    integers,
    is_sequence,
    one_or_more,
    or_none,
)
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import I64, NUMBERS, STORABLE, U32
from shaderir.ops.kernels.copy import plan_copy, reshaped
from shaderir.ops.library.matmul.factors import permuted
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div
from shaderir.ops.run.eager import call

MAX_PARTS = 2**16
_ANY = (Input("x", STORABLE),)
_ANY_OR_QUANTIZED = (Input("x", STORABLE, fused=True),)


def contiguous(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """A copy in C order. A device array may also hold structs, or any numbers of 8 bytes."""
    if isinstance(x, DeviceArray) and out is None and x.dtype not in NUMBERS and not x.dtype.itemsize % 4:
        words = x[..., None].view(U32)  # Each element becomes one more axis, of 32-bit words.
        return call(CONTIGUOUS, (words,), None, device).view(x.dtype).reshape(x.shape)
    return call(CONTIGUOUS, (x,), out, device)


# Every result is copied to C order anyway. Graphs choose their own layouts, so this is not registered.
CONTIGUOUS = Operator("contiguous", _ANY, lambda x: x, lambda p, result, x: x, lambda x: x)


def transpose(
    x: Operand, axes: Sequence[int] | None = None, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """A copy with its axes in the given order, or reversed. `x.T` is a view, and copies nothing."""
    return call(TRANSPOSE, (x,), out, device, axes=axes)


def _permutation(shape: Shape, axes: Shape | None) -> list[int]:
    if axes is None:
        return list(reversed(range(len(shape))))
    order = [axis_of(axis, shape) for axis in axes]
    if sorted(order) != list(range(len(shape))):
        raise ArgumentError(f"axes {axes} do not name each axis of shape {shape} once")
    return order


TRANSPOSE = register(
    Operator(
        "transpose",
        _ANY_OR_QUANTIZED,
        infer=lambda x, axes: Spec(tuple(x.shape[axis] for axis in _permutation(x.shape, axes)), x.dtype),
        plan=lambda p, result, x, axes: permuted(p, x, _permutation(x.shape, axes)),
        reference=lambda x, axes: x.transpose(axes),
        attributes={"axes": Attribute(or_none(integers), None)},
    )
)


def _last_two_swapped(items: Sequence[int]) -> Shape:
    return (*items[:-2], *items[-2:][::-1])


MATRIX_TRANSPOSE = register(
    Operator(
        "matrix_transpose",
        _ANY_OR_QUANTIZED,
        infer=lambda x: Spec(_last_two_swapped(x.shape), x.dtype),
        plan=lambda p, result, x: permuted(p, x, _last_two_swapped(range(len(x.shape)))),
        reference=lambda x: x.mT if x.ndim > 1 else x,
    )
)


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
    return call(SPLIT, (x,), out, device, sizes=sizes, axis=axis)


def _count_or_sizes(sizes: Any, label: str) -> int | Shape:
    return integers(sizes, label) if is_sequence(sizes) else integer(sizes, label)


def _infer_split(x: Spec, sizes: int | Shape, axis: int) -> list[Spec]:
    at = axis_of(axis, x.shape)
    length, where = x.shape[at], f"axis {axis} of shape {x.shape}"
    if isinstance(sizes, int):
        if not 1 <= sizes <= MAX_PARTS:
            raise ArgumentError(f"the number of parts must be from 1 to {MAX_PARTS:,}, not {sizes}")
        each = ceil_div(length, sizes)
        last = length - each * (sizes - 1)
        if last < 0:
            raise ArgumentError(f"{where} does not split into {sizes} parts; give their sizes")
        sizes = (each,) * (sizes - 1) + (last,)
    elif not sizes or min(sizes) < 0 or sum(sizes) != length:
        raise ArgumentError(f"parts of sizes {sizes} do not make up {where}")
    return [Spec((*x.shape[:at], n, *x.shape[at + 1 :]), x.dtype) for n in sizes]


def _plan_split(p: PlanBuilder, results: list[Spec], x: Tensor, sizes: Any, axis: int) -> list[Tensor]:
    parts, start = [], 0
    for result in results:
        parts.append(x.sliced(axis, start, start + result.shape[axis]))
        start += result.shape[axis]
    return parts


def _split_reference(x: Any, sizes: int | Shape, axis: int) -> Any:
    lengths = [int(np.ceil(x.shape[axis] / sizes))] * sizes if isinstance(sizes, int) else sizes
    return np.split(x, np.cumsum(lengths)[:-1], axis)


SPLIT = register(
    Operator(
        "split",
        _ANY,
        _infer_split,
        _plan_split,
        _split_reference,
        {"sizes": Attribute(_count_or_sizes), "axis": Attribute(integer, 0)},
    )
)


def _plan_reshape(p: PlanBuilder, result: Spec, x: Tensor, **_: Any) -> Tensor:
    return reshaped(p, x, result.shape)


def _lengths(shape: Any, label: str) -> tuple[int | None, ...]:
    if not is_sequence(shape):
        raise ArgumentError(f"{label} must be a tuple of integers, not {shape!r}")
    return tuple(None if n is None else integer(n, "a length") for n in shape)


def _infer_reshape(x: Spec, shape: tuple[int | None, ...]) -> Spec:
    """One -1 in `shape` takes what is left, and None keeps the length of the same axis."""
    refusal = f"cannot reshape {x.shape} into {shape}"
    if None in shape[len(x.shape) :]:
        raise ArgumentError(refusal)
    lengths = [x.shape[axis] if n is None else n for axis, n in enumerate(shape)]
    # Kept axes are left out of the division, so that an empty batch does not hide the other lengths.
    kept = [axis for axis, n in enumerate(shape) if n is None]
    elements = prod(n for axis, n in enumerate(x.shape) if axis not in kept)
    given = prod(n for n in shape if n is not None and n != -1)
    if not given:  # `shape` has a 0, as an exported model's may. Empty axes are then left out too.
        elements = prod(n for axis, n in enumerate(x.shape) if n and axis not in kept)
        given = prod(n for n in shape if n and n != -1)
    if lengths.count(-1) == 1 and elements % given == 0:
        lengths[lengths.index(-1)] = elements // given
    if prod(lengths) != x.size or min(lengths, default=0) < 0:
        raise ArgumentError(refusal)
    return Spec(tuple(lengths), x.dtype)


def _reshape_reference(x: Any, shape: tuple[int | None, ...]) -> Any:
    # NumPy works out the -1, on a stand-in whose kept axes have length 1, because they may be empty.
    kept = {axis for axis, n in enumerate(shape) if n is None}
    least = int(0 in shape)  # If the new shape has an empty axis, the stand-in has none.
    stand_in = np.broadcast_to(0, [1 if axis in kept else n or least for axis, n in enumerate(x.shape)])
    lengths = list(shape)
    if -1 in shape:
        lengths[shape.index(-1)] = stand_in.reshape([n or 1 for n in shape]).shape[shape.index(-1)]
    return x.reshape([x.shape[axis] if axis in kept else n for axis, n in enumerate(lengths)])


RESHAPE = register(
    Operator(
        "reshape", _ANY, _infer_reshape, _plan_reshape, _reshape_reference, {"shape": Attribute(_lengths)}
    )
)


def reshape(
    x: Operand, shape: Sequence[int], *, out: Array | None = None, device: Device | None = None
) -> Any:
    """A copy in another shape, in which one length may be -1."""
    return call(RESHAPE, (x,), out, device, shape=shape)


def _infer_flatten(x: Spec, axis: int) -> Spec:
    cut = axis if axis == len(x.shape) else axis_of(axis, x.shape)
    return Spec((prod(x.shape[:cut]), prod(x.shape[cut:])), x.dtype)


FLATTEN = register(
    Operator(
        "flatten",
        _ANY,
        _infer_flatten,
        _plan_reshape,
        lambda x, axis: x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:])),
        {"axis": Attribute(integer, 1)},
    )
)


def squeeze(
    x: Operand,
    axis: int | Sequence[int] | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """A copy without the given axes of length 1, or without all of them."""
    return call(SQUEEZE, (x,), out, device, axis=axis)


def expand_dims(
    x: Operand, axis: int | Sequence[int], *, out: Array | None = None, device: Device | None = None
) -> Any:
    """A copy with new axes of length 1, whose places in the result are `axis`."""
    return call(EXPAND_DIMS, (x,), out, device, axis=axis)


def _distinct_axes(axes: Shape, rank: int) -> set[int]:
    if not all(-rank <= axis < rank for axis in axes):
        raise ArgumentError(f"axes {axes} are out of range for {rank} axes")
    distinct = {axis % rank for axis in axes}
    if len(distinct) < len(axes):
        raise ArgumentError(f"axes {axes} name an axis twice")
    return distinct


def _infer_squeeze(x: Spec, axis: Shape | None) -> Spec:
    ones = {index for index, n in enumerate(x.shape) if n == 1}
    dropped = ones if axis is None else _distinct_axes(axis, len(x.shape))
    if not dropped <= ones:
        raise ArgumentError(f"axis {min(dropped - ones)} of shape {x.shape} does not have length 1")
    return Spec(tuple(n for index, n in enumerate(x.shape) if index not in dropped), x.dtype)


def _infer_expand_dims(x: Spec, axis: Shape) -> Spec:
    rank, lengths = len(x.shape) + len(axis), iter(x.shape)
    added = _distinct_axes(axis, rank)
    return Spec(tuple(1 if index in added else next(lengths) for index in range(rank)), x.dtype)


SQUEEZE = register(
    Operator(
        "squeeze",
        _ANY,
        _infer_squeeze,
        _plan_reshape,
        np.squeeze,
        {"axis": Attribute(or_none(one_or_more), None)},
    )
)
EXPAND_DIMS = register(
    Operator(
        "expand_dims",
        _ANY,
        _infer_expand_dims,
        _plan_reshape,
        np.expand_dims,
        {"axis": Attribute(one_or_more)},
    )
)


def expand(
    x: Operand, shape: Sequence[int], *, out: Array | None = None, device: Device | None = None
) -> Any:
    """A copy of x, broadcast with `shape` as it would be with an array of that shape."""
    return call(EXPAND, (x,), out, device, shape=shape)


def _infer_expand(x: Spec, shape: Shape) -> Spec:
    if min(shape, default=0) < 0:
        raise ArgumentError(f"shape {shape} has a negative length")
    return Spec(broadcast_shape(x.shape, shape), x.dtype)


EXPAND = register(
    Operator(
        "expand",
        _ANY,
        _infer_expand,
        plan=lambda p, result, x, shape: x.broadcast_to(result.shape),
        reference=lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, shape)),
        attributes={"shape": Attribute(integers)},
    )
)


def concatenate(
    arrays: Sequence[Operand], axis: int = 0, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """The arrays, one after another along an axis."""
    if not isinstance(arrays, list | tuple):
        raise ArgumentError(f"concatenate: arrays must be a list, not {type(arrays).__name__}")
    return call(CONCATENATE, arrays, out, device, axis=axis)


def _infer_concatenate(*parts: Spec, axis: int) -> Spec:
    if not parts:
        raise ArgumentError("there must be at least one input")
    first = parts[0].shape
    at = axis_of(axis, first)
    for shape, _ in parts:
        if len(shape) != len(first) or (shape[:at], shape[at + 1 :]) != (first[:at], first[at + 1 :]):
            raise ArgumentError(f"shapes {first} and {shape} differ in more than axis {axis}")
    return Spec((*first[:at], sum(part.shape[at] for part in parts), *first[at + 1 :]), parts[0].dtype)


def _plan_concatenate(p: PlanBuilder, result: Spec, *parts: Tensor, axis: int) -> Tensor:
    if whole := next((part for part in parts if part.shape == result.shape), None):
        return whole
    out, start = p.temporary(*result), 0
    for part in parts:
        plan_copy(p, part, out.sliced(axis, start, start + part.shape[axis]))
        start += part.shape[axis]
    return out


CONCATENATE = register(
    Operator(
        "concatenate",
        (Input("arrays", STORABLE, repeated=True),),
        _infer_concatenate,
        _plan_concatenate,
        lambda *parts, axis: np.concatenate(parts, axis),
        {"axis": Attribute(integer, 0)},
    )
)

SHAPE = register(
    Operator(
        "shape",
        _ANY,
        infer=lambda x, start, end: Spec((len(x.shape[start:end]),), I64),
        plan=None,
        reference=lambda x, start, end: np.array(x.shape)[start:end],
        attributes={"start": Attribute(integer, 0), "end": Attribute(or_none(integer), None)},
        reads_elements=False,
    )
)

SIZE = register(Operator("size", _ANY, lambda x: Spec((), I64), None, np.size, reads_elements=False))
