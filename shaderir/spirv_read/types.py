"""The types that a module declares. Values have plain IR types; `layouts` gives those of buffers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

from shaderir.core import limits
from shaderir.core.headroom import Headroom
from shaderir.core.layout import size_of
from shaderir.core.types import (
    BOOL,
    SCALARS,
    U32,
    U64,
    VOID,
    Array,
    Matrix,
    Member,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
)
from shaderir.ir import IRError
from shaderir.spirv_format.grammar import NEEDS, enumerant, name_of
from shaderir.spirv_read.sections import Sections, unique_name

_ROLES = {"MatrixAKHR": "left", "MatrixBKHR": "right", "MatrixAccumulatorKHR": "result"}
_T = TypeVar("_T", bound=Type)


class PointerType(NamedTuple):
    storage_class: str
    pointee: int


class ImageType(NamedTuple):
    element: Scalar
    dimension: str
    arrayed: bool
    multisampled: bool
    is_storage: bool
    format: str


class HandleType(NamedTuple):
    """An image, a sampler, or the two combined."""

    image: ImageType | None
    sampler: bool


class Unreadable(NamedTuple):
    """A type that the IR lacks. Declaring it is harmless; using it is the error."""

    reason: str


Declared: TypeAlias = Type | PointerType | HandleType | Unreadable


class Types:
    """`extent` turns the id of a constant into a number, or into the name of the override that gives it."""

    def __init__(self, sections: Sections, headroom: Headroom, extent: Callable[[int], int | str]) -> None:
        self.sections = sections
        self.headroom = headroom
        self.extent = extent
        self.declared: dict[int, Declared] = {}
        self.parts: dict[int, list[int]] = {}  # The ids of a struct's members, or of an array's element.
        self.counts: dict[int, int | str | None] = {}  # Of each array, readable or not.
        self._depths: dict[int, int] = {}

    def __getitem__(self, id_: int) -> Declared:
        if id_ not in self.declared:
            raise IRError(f"%{id_} is not a type that was declared before this")
        return self.declared[id_]

    def value_type(self, id_: int) -> Type:
        found = self[id_]
        if not isinstance(found, Type):
            raise IRError(why_no_value(found))
        return found

    def pointer(self, id_: int) -> PointerType:
        if not isinstance(found := self[id_], PointerType):
            raise IRError(f"%{id_} is not a pointer type")
        return found

    def _part(self, id_: int, kind: type[_T]) -> _T:
        if not isinstance(found := self.value_type(id_), kind):
            raise IRError(f"%{id_} is {found}, not a {kind.__name__.lower()}")
        return found

    def declare(self, opcode: str, id_: int, operands: list[int]) -> None:
        """Only a pointer may be declared ahead. Anything else could come to contain itself."""
        if id_ in self.declared and opcode != "TypePointer":
            raise IRError(f"%{id_} is declared twice")
        self.declared[id_] = self._read(opcode, id_, operands)

    def _read(self, opcode: str, id_: int, operands: list[int]) -> Declared:
        match opcode, operands:
            case "TypeVoid", _:
                return VOID
            case "TypeBool", _:
                return BOOL
            case "TypeInt", [bits, signed]:
                return _scalar("i" if signed else "u", bits)
            case "TypeFloat", [bits]:
                return _scalar("f", bits)
            case "TypeFloat", [bits, _]:
                # bfloat16 and the 8-bit floats can only be reflected, as their bits.
                return _scalar("u", bits)
            case "TypeVector", [element, size]:
                if not 2 <= size <= 4:
                    return Unreadable(f"a vector has two to four components, not {size}")
                return Vector(self._part(element, Scalar), size)
            case "TypeMatrix", [column_id, columns]:
                column = self._part(column_id, Vector)
                if not (column.element.is_float and 2 <= columns <= 4):
                    raise IRError("a matrix has two to four columns of floats")
                return Matrix(column.element, columns, column.size)
            case "TypeArray", [element, count]:
                return self._array(id_, element, self.extent(count))
            case "TypeRuntimeArray", [element]:
                return self._array(id_, element, None)
            case "TypeStruct", _:
                return self._struct(id_, operands)
            case (("TypePointer" | "TypeForwardPointer"), [storage_class, *pointee]):
                space = name_of("StorageClass", storage_class)
                # A device address can only be reflected, as the number that the host puts there.
                return (
                    U64 if space == "PhysicalStorageBuffer" or not pointee else PointerType(space, *pointee)
                )
            case "TypeImage", [element, dimension, _, arrayed, multisampled, sampled, format_, *_]:
                shape = name_of("Dim", dimension), bool(arrayed), bool(multisampled)
                texels = name_of("ImageFormat", format_)
                return HandleType(ImageType(self._part(element, Scalar), *shape, sampled == 2, texels), False)
            case "TypeSampler", _:
                return HandleType(None, True)
            case "TypeSampledImage", [image_id]:
                if not isinstance(image := self[image_id], HandleType) or not image.image:
                    raise IRError(f"%{image_id} is not an image type")
                return HandleType(image.image, True)
            case "TypeCooperativeMatrixKHR", [element, scope, rows, columns, use]:
                return self._subgroup_matrix(self._part(element, Scalar), scope, rows, columns, use)
            case "TypeFunction", _:
                return Unreadable("a function is not a value")
        return Unreadable(cannot_read(opcode))

    def _members(self, id_: int, parts: list[int]) -> list[Type] | Unreadable:
        self.parts[id_] = parts
        self._depths[id_] = 1 + max([self._depths.get(part, 0) for part in parts], default=0)
        if self._depths[id_] > limits.TYPE_DEPTH + 1:  # One more for the block around a buffer.
            raise IRError(f"types nest more than {limits.TYPE_DEPTH} deep, which is the limit")
        self.headroom.deepen(self._depths[id_])
        if any(isinstance(self[part], HandleType) for part in parts):
            return Unreadable("the IR has no arrays or structs of images and samplers")
        if any(self[part] is VOID for part in parts):
            raise IRError("an element cannot be void")
        try:
            return [self.value_type(part) for part in parts]
        except IRError as error:
            return Unreadable(error.message)

    def _array(self, id_: int, element: int, count: int | str | None) -> Declared:
        self.counts[id_] = count
        if isinstance(count, int) and count < 1:
            raise IRError(f"an array has at least one element, not {count}")
        types = self._members(id_, [element])
        return types if isinstance(types, Unreadable) else within_limit(Array(types[0], count))

    def _struct(self, id_: int, parts: list[int]) -> Declared:
        types = self._members(id_, parts)
        if isinstance(types, Unreadable):
            return types
        taken: dict[str, int] = {}
        members = [
            Member(unique_name(self.sections.member_names.get((id_, index)) or f"m{index}", taken), type_)
            for index, type_ in enumerate(types)
        ]
        name = self.sections.names.get(id_) or "Struct"
        return within_limit(Struct(name, tuple(members) or (Member("unused", U32),)))

    def _subgroup_matrix(self, element: Scalar, scope: int, rows: int, columns: int, use: int) -> Declared:
        role = self.extent(use)
        role = _ROLES.get(name_of("CooperativeMatrixUse", role), "") if isinstance(role, int) else ""
        if not role or self.extent(scope) != enumerant("Scope", "Subgroup"):
            return Unreadable("a cooperative matrix needs the subgroup scope, and a constant use")
        sides = self.extent(columns), self.extent(rows)
        if not all(isinstance(side, str) or 0 < side <= limits.SUBGROUP_MATRIX_SIDE for side in sides):
            raise IRError(f"a cooperative matrix has 1 to {limits.SUBGROUP_MATRIX_SIDE} rows and columns")
        return SubgroupMatrix.of(role, element, *sides)


VARIABLE_POINTERS = "pointers that are chosen at run time (the capability VariablePointers) cannot be read"


def why_no_value(type_: PointerType | HandleType | Unreadable) -> str:
    if isinstance(type_, Unreadable):
        return type_.reason
    return (
        VARIABLE_POINTERS if isinstance(type_, PointerType) else "an image or a sampler cannot be used here"
    )


def cannot_read(opcode: str) -> str:
    needs = f", of the capability {NEEDS[opcode]}," if opcode in NEEDS else ""
    return f"Op{opcode}{needs} cannot be read into the IR here"


def _scalar(kind: str, bits: int) -> Declared:
    return SCALARS.get(f"{kind}{bits}") or Unreadable(f"the IR has no type {kind}{bits}")


def within_limit(type_: _T) -> _T:
    """Called on each type after its parts, so that `size_of` finds their sizes cached and stays shallow."""
    if size_of(type_) > limits.TYPE_SIZE:
        raise IRError(f"the type takes {size_of(type_):,} bytes; the limit is {limits.TYPE_SIZE:,}")
    return type_
