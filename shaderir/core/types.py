"""WGSL's types. Every type is interned, so `is`, `==` and hashing all cost O(1)."""

from __future__ import annotations

import threading
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

__all__ = [
    "BOOL",
    "F16",
    "F32",
    "I32",
    "U32",
    "VOID",
    "AccessMode",
    "Array",
    "Atomic",
    "Attribute",
    "Matrix",
    "Member",
    "Pointer",
    "Scalar",
    "Space",
    "Struct",
    "SubgroupMatrix",
    "Type",
    "Vector",
]


class Space(StrEnum):
    FUNCTION = "function"
    PRIVATE = "private"
    WORKGROUP = "workgroup"
    UNIFORM = "uniform"
    STORAGE = "storage"
    IMMEDIATE = "immediate"
    INPUT = "input"  # Not WGSL: builtin inputs, once a pass has made variables of them.

    @property
    def host_shared(self) -> bool:
        return self in (Space.UNIFORM, Space.STORAGE, Space.IMMEDIATE)

    @property
    def default_access(self) -> AccessMode:
        return AccessMode.READ if self.host_shared or self is Space.INPUT else AccessMode.READ_WRITE


class AccessMode(StrEnum):
    READ = "read"
    READ_WRITE = "read_write"


class Attribute(NamedTuple):
    """An entry point's input or output attribute, such as `@builtin(position)` or `@location(0)`."""

    name: str
    arguments: tuple[int | str, ...] = ()

    def __str__(self) -> str:
        return f"@{self.name}({', '.join(map(str, self.arguments))})" if self.arguments else f"@{self.name}"


class _Interned(type):
    _instances: ClassVar[WeakValueDictionary[tuple[object, ...], Any]] = WeakValueDictionary()
    _lock = threading.RLock()

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        made = super().__call__(*args, **kwargs)
        with _Interned._lock:
            return _Interned._instances.setdefault((cls, *vars(made).values()), made)


@dataclass(frozen=True, eq=False, repr=False)
class Type(metaclass=_Interned):
    """`str` of a type is its WGSL spelling."""

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


class Void(Type):
    """The type of an instruction that gives no value, and of a function that returns none."""

    def __str__(self) -> str:
        return "void"


_DTYPES = {
    "bool": "?",
    "i32": "<i4",
    "u32": "<u4",
    "f32": "<f4",
    "f16": "<f2",
    "abstract-int": "<i8",
    "abstract-float": "<f8",
}


@dataclass(frozen=True, eq=False, repr=False)
class Scalar(Type):
    name: str

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_DTYPES[self.name])

    @cached_property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @cached_property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    @cached_property
    def is_abstract(self) -> bool:
        return self.name.startswith("abstract")

    def __str__(self) -> str:
        return self.name


VOID = Void()
BOOL, I32, U32, F32, F16, ABSTRACT_INT, ABSTRACT_FLOAT = map(Scalar, _DTYPES)


@dataclass(frozen=True, eq=False, repr=False)
class Vector(Type):
    element: Scalar
    size: int

    def __str__(self) -> str:
        return f"vec{self.size}<{self.element}>"


@dataclass(frozen=True, eq=False, repr=False)
class Matrix(Type):
    element: Scalar
    columns: int
    rows: int

    @cached_property
    def column(self) -> Vector:
        return Vector(self.element, self.rows)

    def __str__(self) -> str:
        return f"mat{self.columns}x{self.rows}<{self.element}>"


@dataclass(frozen=True, eq=False, repr=False)
class SubgroupMatrix(Type):
    role: str  # "left", "right" or "result"
    element: Scalar
    columns: int
    rows: int

    def __str__(self) -> str:
        return f"subgroup_matrix_{self.role}<{self.element}, {self.columns}, {self.rows}>"


@dataclass(frozen=True, eq=False, repr=False)
class Atomic(Type):
    element: Scalar

    def __str__(self) -> str:
        return f"atomic<{self.element}>"


@dataclass(frozen=True, eq=False, repr=False)
class Array(Type):
    """`count` is a number, the name of the override that gives it, or None for a runtime size.

    `laid_out`, here and on structs, marks the twin of a type that carries offsets and strides in SPIR-V.
    Only the explicit-layout pass makes those.
    """

    element: Type
    count: int | str | None = None
    laid_out: bool = False

    def __str__(self) -> str:
        count = "" if self.count is None else f", {self.count}"
        return f"{'laid_out ' * self.laid_out}array<{self.element}{count}>"


class Member(NamedTuple):
    """`align` and `size` are the attributes as written; `core.layout` gives the outcome."""

    name: str
    type: Type
    align: int | None = None
    size: int | None = None
    attributes: tuple[Attribute, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Struct(Type):
    """Names that start with two underscores are those of builtins' results, such as `__modf_result_f32`."""

    name: str
    members: tuple[Member, ...]
    laid_out: bool = False

    @cached_property
    def indices(self) -> dict[str, int]:
        return {member.name: index for index, member in enumerate(self.members)}

    @cached_property
    def parts(self) -> frozenset[Type]:
        """Every type inside, at any depth. Kept, as a struct may hold another many times over."""
        return frozenset().union(*(parts_of(member.type) for member in self.members))

    def __str__(self) -> str:
        return f"{'laid_out ' * self.laid_out}{self.name}"


@dataclass(frozen=True, eq=False, repr=False)
class Pointer(Type):
    space: Space
    store: Type
    access: AccessMode

    def to(self, store: Type) -> Pointer:
        return Pointer(self.space, store, self.access)

    def __str__(self) -> str:
        access = f", {self.access}" if self.space is Space.STORAGE else ""
        return f"ptr<{self.space}, {self.store}{access}>"


def scalar_of(type_: Type) -> Scalar | None:
    """The component type of a scalar, vector or (subgroup) matrix."""
    if isinstance(type_, Scalar):
        return type_
    return type_.element if isinstance(type_, Vector | Matrix | SubgroupMatrix) else None


def with_scalar(type_: Type, scalar: Scalar) -> Type:
    """The same shape with other components."""
    if isinstance(type_, Array):
        return replace(type_, element=with_scalar(type_.element, scalar))
    return replace(type_, element=scalar) if isinstance(type_, Vector | Matrix | SubgroupMatrix) else scalar


def shape_of(type_: Type) -> tuple[int, ...]:
    """The NumPy shape of a scalar, vector or matrix. Matrices are (columns, rows), as WGSL indexes them."""
    if isinstance(type_, Vector):
        return (type_.size,)
    return (type_.columns, type_.rows) if isinstance(type_, Matrix | SubgroupMatrix) else ()


def element_count(type_: Type) -> int | None:
    """How many elements one index chooses from; None if there are none, or the number is not yet known."""
    match type_:
        case Vector(size=count) | Matrix(columns=count) | Array(count=int(count)):
            return count
        case Struct(members=members):
            return len(members)
    return None


def element_type(type_: Type, index: int = 0) -> Type:
    """The type of a composite's element. The index matters only for a struct."""
    match type_:
        case Vector(element) | Array(element):
            return element
        case Matrix():
            return type_.column
        case Struct(members=members):
            return members[index].type
    raise TypeError(f"{type_} has no elements")


def parts_of(type_: Type) -> frozenset[Type]:
    """The type and every type inside it."""
    match type_:
        case Struct():
            return type_.parts | {type_}
        case Pointer(store=inner) | Array(inner) | Atomic(inner) | Vector(inner) | SubgroupMatrix(_, inner):
            return parts_of(inner) | {type_}
        case Matrix():
            return parts_of(type_.column) | {type_}
    return frozenset([type_])


def is_constructible(type_: Type) -> bool:
    """Whether values of the type exist, so that it can be loaded, stored and returned."""
    if isinstance(type_, Scalar | Vector | Matrix):
        return True
    return not any(
        isinstance(part, Atomic | Pointer | Void)
        or (isinstance(part, Array) and not isinstance(part.count, int))
        for part in parts_of(type_)
    )
