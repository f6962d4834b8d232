"""Sizes, alignments and offsets, by the WGSL spec's section "Memory Layout"."""

from functools import lru_cache
from typing import NamedTuple

from shaderir.core.types import (
    Array,
    Atomic,
    Matrix,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
    element_type,
)


class StructLayout(NamedTuple):
    offsets: tuple[int, ...]
    size: int
    align: int


def round_up(size: int, align: int) -> int:
    return -(-size // align) * align


@lru_cache(maxsize=4096)
def size_of(type_: Type) -> int:
    """In bytes. An array whose count is not a number counts as one element: the least that it can hold."""
    match type_:
        case Scalar(bits=bits) | Atomic(Scalar(bits=bits)):
            return bits // 8
        case Vector(element, size):
            return size * size_of(element)
        case Matrix(columns=count) | Array(count=int(count)):
            return count * stride_of(type_)
        case Array():
            return stride_of(type_)
        case SubgroupMatrix(_, element, columns, rows):
            return columns * rows * size_of(element)
        case Struct():
            return struct_layout(type_).size
    raise TypeError(f"{type_} has no size")


@lru_cache(maxsize=4096)
def align_of(type_: Type) -> int:
    match type_:
        case Vector(element, size):
            return (2 if size == 2 else 4) * size_of(element)
        case Matrix():
            return align_of(type_.column)
        case Array(element) | SubgroupMatrix(_, element):
            return align_of(element)
        case Struct():
            return struct_layout(type_).align
    return size_of(type_)


def stride_of(type_: Type) -> int:
    """The distance between an array's elements, a matrix's columns or a vector's components."""
    match type_:
        case Matrix():
            return align_of(type_.column)
        case Array(stride=int(stride)):
            return stride
        case Array(element) | Vector(element):
            return round_up(size_of(element), align_of(element))
    raise TypeError(f"{type_} has no stride")


@lru_cache(maxsize=4096)
def struct_layout(struct: Struct) -> StructLayout:
    offsets = []
    end, widest = 0, 1
    for member in struct.members:
        if member.offset is None:
            align = member.align or align_of(member.type)
            offsets.append(round_up(end, align))
        else:
            align = scalar_align_of(member.type)
            offsets.append(member.offset)
        end = max(end, offsets[-1] + (member.size or size_of(member.type)))
        widest = max(widest, align)
    return StructLayout(tuple(offsets), round_up(end, widest), widest)


@lru_cache(maxsize=4096)
def scalar_align_of(type_: Type) -> int:
    """The size of the widest scalar inside, which is all that Vulkan's scalar block layout aligns to."""
    if isinstance(type_, Struct):
        return max([scalar_align_of(member.type) for member in type_.members])
    return scalar_align_of(type_.element) if isinstance(type_, Array | Matrix | Vector) else size_of(type_)


@lru_cache(maxsize=4096)
def used_size(type_: Type) -> int:
    """The size without the padding at the end."""
    if isinstance(type_, Struct):
        places = zip(struct_layout(type_).offsets, type_.members, strict=True)
        return max([offset + used_size(member.type) for offset, member in places])
    if isinstance(type_, Array | Matrix):
        return size_of(type_) - stride_of(type_) + used_size(element_type(type_))
    return size_of(type_)


def runtime_array(type_: Type) -> tuple[int, Array] | None:
    """The offset and type of the runtime-sized array that ends a buffer of this type, if one does."""
    match type_:
        case Array(count=None):
            return 0, type_
        case Struct(members=[*_, last]) if isinstance(last.type, Array) and last.type.count is None:
            return struct_layout(type_).offsets[-1], last.type
    return None
