"""Memory as bytes in WGSL's layout, whatever its address space.

A value of an array or a struct is bytes in that layout too, with the shape (lanes, size).
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderir.core.constants import Data
from shaderir.core.layout import size_of, stride_of, struct_layout
from shaderir.core.types import (
    BOOL,
    U32,
    Array,
    Atomic,
    Matrix,
    Scalar,
    Struct,
    Type,
    Vector,
    element_type,
    parts_of,
    scalar_of,
    shape_of,
)
from shaderir.interpreter.machine import Lanes

if TYPE_CHECKING:
    from shaderir.interpreter.races import History

ORIGIN = np.zeros(1, np.int64)


class Cells(NamedTuple):
    """Where a type's bits lie: in cells of `dtype`, at `positions` that count cells and leave out padding."""

    dtype: np.dtype[Any]
    positions: NDArray[np.int64]
    aggregate: bool
    boolean: bool


def cell_size(type_: Type) -> int:
    """The size of the narrowest scalar in the type."""
    return min(size_of(part) for part in parts_of(type_) if isinstance(part, Scalar))


@lru_cache(maxsize=256)
def cells_of(type_: Type) -> Cells:
    scalar = scalar_of(type_.element if isinstance(type_, Atomic) else type_)
    if scalar is None:
        size = cell_size(type_)
        return Cells(np.dtype(f"<u{size}"), _filled(type_, size), True, False)
    positions = np.arange(size_of(type_) // size_of(scalar))
    if isinstance(type_, Matrix):
        positions = positions.reshape(type_.columns, -1)[:, : type_.rows]
    return Cells(
        (U32 if scalar is BOOL else scalar).dtype, positions.reshape(shape_of(type_)), False, scalar is BOOL
    )


def _filled(type_: Type, size: int) -> NDArray[np.int64]:
    """The positions, in cells of this size, of all but the padding."""
    if isinstance(type_, Array):
        starts = np.arange(0, size_of(type_), stride_of(type_)) // size
        return (starts[:, None] + _filled(type_.element, size)).ravel()
    if isinstance(type_, Struct):
        members = zip(struct_layout(type_).offsets, type_.members, strict=True)
        return np.concatenate([start // size + _filled(member.type, size) for start, member in members])
    return subdivide(cells_of(type_), size)


def subdivide(cells: Cells, size: int) -> NDArray[np.int64]:
    """The positions as one row, in cells of the same or a smaller size."""
    positions, parts = cells.positions.ravel(), cells.dtype.itemsize // size
    return positions if parts == 1 else (parts * positions[:, None] + np.arange(parts)).ravel()


class Memory:
    """One variable's bytes: for each lane, for each workgroup, or once. `size` is that of one copy."""

    __slots__ = ("data", "history", "name", "size", "type", "views")

    def __init__(self, name: str | None, type_: Type, data: NDArray[np.uint8]) -> None:
        self.name = name
        self.type = type_
        self.size = data.shape[-1]
        self.data = data.reshape(-1)
        self.views: dict[np.dtype[Any], Lanes] = {}
        self.history: History | None = None

    def view(self, dtype: np.dtype[Any]) -> Lanes:
        view = self.views.get(dtype)
        if view is None:
            view = self.views[dtype] = self.data[: len(self.data) & -dtype.itemsize].view(dtype)
        return view

    def read(self, type_: Type, offsets: Lanes) -> Lanes:
        cells = cells_of(type_)
        size = cells.dtype.itemsize
        if cells.aggregate:
            whole = np.add.outer(offsets // size, np.arange(size_of(type_) // size))
            return self.view(cells.dtype).take(whole).view(np.uint8)
        value = self.view(cells.dtype).take(np.add.outer(offsets // size, cells.positions))
        return value != 0 if cells.boolean else value

    def write(self, type_: Type, offsets: Lanes, value: Lanes) -> None:
        cells = cells_of(type_)
        if cells.aggregate:
            value = np.ascontiguousarray(value).view(cells.dtype)[:, cells.positions]
        self.view(cells.dtype)[np.add.outer(offsets // cells.dtype.itemsize, cells.positions)] = value


def starts_of(copies: Lanes) -> Lanes:
    """The offset of each row of bytes."""
    return np.arange(len(copies)) * copies.shape[1]


def assemble(type_: Array | Struct, elements: Sequence[Lanes]) -> Lanes:
    value = np.zeros((max(map(len, elements)), size_of(type_)), np.uint8)
    memory, starts = Memory(None, type_, value), starts_of(value)
    if isinstance(type_, Array):
        offsets = np.add.outer(np.arange(len(elements)) * stride_of(type_), starts)
        memory.write(type_.element, offsets.ravel(), np.concatenate(np.broadcast_arrays(*elements)))
    else:
        for member, offset, element in zip(
            type_.members, struct_layout(type_).offsets, elements, strict=True
        ):
            memory.write(member.type, starts + offset, element)
    return value


def from_constant(type_: Type, data: Data) -> Lanes:
    if data is None:
        return np.zeros((1, size_of(type_)), np.uint8)
    if isinstance(data, tuple):
        assert isinstance(type_, Array | Struct)
        return assemble(type_, [from_constant(element_type(type_, i), part) for i, part in enumerate(data)])
    return np.asarray(data)[None]


def path_to(type_: Type, offset: int) -> str:
    """What follows a variable's name to reach the scalar at this offset, such as `[3].position.y`."""
    path = ""
    while isinstance(type_, Struct | Array | Matrix | Vector):
        if isinstance(type_, Struct):
            offsets = struct_layout(type_).offsets
            index = bisect_right(offsets, offset) - 1
            offset -= offsets[index]
            path += f".{type_.members[index].name}"
        else:
            index, offset = divmod(offset, stride_of(type_))
            path += f".{'xyzw'[index]}" if isinstance(type_, Vector) and index < 4 else f"[{index}]"
        type_ = element_type(type_, index)
    return path
