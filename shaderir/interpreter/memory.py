"""Memory as bytes in WGSL's layout, whatever its address space.

A value of an array or a struct is bytes in that layout too, with the shape (lanes, size).
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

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
    element_count,
    element_type,
    parts_of,
    scalar_of,
    shape_of,
)
from shaderir.interpreter.lanes import Doubted, Lanes, doubted, marks_of, plain
from shaderir.ir import Instruction, Var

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

    __slots__ = ("data", "history", "marks", "name", "size", "type", "variable", "views", "written")

    def __init__(
        self, name: str | None, type_: Type, data: NDArray[np.uint8], variable: Var | None = None
    ) -> None:
        self.name = name
        self.type = type_
        self.variable = variable
        self.size = data.shape[-1]
        self.data = data.reshape(-1)
        self.views: dict[np.dtype[Any], Lanes] = {}
        self.history: Any = None  # A `races.History`, where races are looked for.
        self.written: Lanes = None  # A flag for each byte, where reads of unwritten memory are looked for.
        self.marks: Lanes = None  # For each byte, once a doubted value has been stored.

    @classmethod
    def holding(cls, name: str | None, type_: Type, value: Lanes) -> Memory:
        """Lets the value of an array or a struct be read as memory is."""
        memory = cls(name, type_, plain(value))
        if isinstance(value, Doubted):
            value_bytes, marks = np.broadcast_arrays(*value)
            memory.data, memory.marks = value_bytes.ravel(), marks.ravel()
        return memory

    def starts(self) -> Lanes:
        """The offset of each copy."""
        return np.arange(0, len(self.data), self.size)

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

    def read_with_marks(self, type_: Type, offsets: Lanes) -> Lanes:
        value = self.read(type_, offsets)
        if self.marks is None:
            return value
        cells = cells_of(type_)
        places = np.arange(size_of(type_)) if cells.aggregate else cells.positions * cells.dtype.itemsize
        return doubted(value, self.marks[np.add.outer(offsets, places)])

    def write(self, type_: Type, offsets: Lanes, value: Lanes) -> None:
        cells = cells_of(type_)
        if self.written is not None:
            self.written[np.add.outer(offsets, subdivide(cells, 1))] = True
        if self.marks is not None or isinstance(value, Doubted):
            self._write_marks(cells, offsets, marks_of(value))
            value = plain(value)
        if cells.aggregate:
            value = np.ascontiguousarray(value).view(cells.dtype)[:, cells.positions]
        self.view(cells.dtype)[np.add.outer(offsets // cells.dtype.itemsize, cells.positions)] = value

    def _write_marks(self, cells: Cells, offsets: Lanes, marks: Lanes) -> None:
        if self.marks is None:
            self.marks = np.zeros(len(self.data), np.int64)
        places = subdivide(cells, 1)
        if cells.aggregate:
            each_byte = marks[:, places]
        else:
            each_byte = marks.reshape(len(marks), -1).repeat(cells.dtype.itemsize, axis=1)
        self.marks[np.add.outer(offsets, places)] = each_byte


class Stray(NamedTuple):
    """An index that is out of range in some lanes."""

    inst: Instruction
    index: Lanes
    length: int
    composite: Type


class Reference(NamedTuple):
    """A pointer's value. Making one out of range is harmless, so its `strays` count only when it is used."""

    memory: Memory
    offsets: Lanes
    strays: tuple[Stray, ...] = ()


def marks_by_cell(type_: Type, marks: Lanes, size: int) -> Lanes:
    """Turns marks for each of a type's cells of this size into marks of the shape of its value."""
    cells = cells_of(type_)
    if not cells.aggregate:
        return marks.reshape(len(marks), *cells.positions.shape, -1).max(axis=-1)
    each_byte = np.zeros((len(marks), size_of(type_)), np.int64)
    each_byte[:, subdivide(cells, 1)] = marks.repeat(size, axis=1)
    return each_byte


def offset_of(type_: Array | Struct, index: int) -> int:
    return struct_layout(type_).offsets[index] if isinstance(type_, Struct) else index * stride_of(type_)


def assemble(type_: Array | Struct, elements: Sequence[Lanes]) -> Lanes:
    has_marks = any(isinstance(element, Doubted) for element in elements)
    arrays = [
        part for element in elements for part in (element if isinstance(element, Doubted) else [element])
    ]
    value = np.zeros((max(map(len, arrays)), size_of(type_)), np.uint8)
    memory = Memory(None, type_, value)
    starts = memory.starts()
    if isinstance(type_, Array) and not has_marks:  # In one write, since an array may be long.
        offsets = np.add.outer(np.arange(len(elements)) * stride_of(type_), starts)
        memory.write(type_.element, offsets.ravel(), np.concatenate(np.broadcast_arrays(*elements)))
    else:
        for index, element in enumerate(elements):
            memory.write(element_type(type_, index), starts + offset_of(type_, index), element)
    return Doubted(value, memory.marks.reshape(value.shape)) if has_marks else value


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


def scalars_in(
    type_: Type, starts: NDArray[np.int64], size: int
) -> Iterator[tuple[Scalar, NDArray[np.int64]]]:
    """The byte offsets of a buffer's scalars, in groups of one type."""
    if isinstance(type_, Struct):
        for member, offset in zip(type_.members, struct_layout(type_).offsets, strict=True):
            yield from scalars_in(member.type, starts + offset, size)
    elif isinstance(type_, Array | Matrix | Vector):
        count = element_count(type_) or (size - int(starts[0])) // stride_of(type_)
        elements = np.add.outer(starts, np.arange(count) * stride_of(type_))
        yield from scalars_in(element_type(type_), elements.ravel(), size)
    else:
        scalar = type_.element if isinstance(type_, Atomic) else type_
        assert isinstance(scalar, Scalar)
        yield scalar, starts


def viewed_as(data: NDArray[np.uint8], scalar: Scalar) -> NDArray[Any]:
    return data[: len(data) & -scalar.dtype.itemsize].view(scalar.dtype)
