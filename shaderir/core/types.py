"""WGSL's types. Every type is interned, so `is`, `==` and hashing all cost O(1)."""

from __future__ import annotations

from dataclasses import fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.interning import interned_record

__all__ = [
    "BOOL",
    "F16",
    "F32",
    "F64",
    "I8",
    "I16",
    "I32",
    "I64",
    "U8",
    "U16",
    "U32",
    "U64",
    "VOID",
    "AccessMode",
    "Array",
    "Atomic",
    "Attribute",
    "Matrix",
    "Member",
    "Pointer",
    "Sampler",
    "Scalar",
    "ScalarKind",
    "Space",
    "Struct",
    "SubgroupMatrix",
    "Texture",
    "TextureKind",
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
    HANDLE = "handle"  # Textures and samplers. WGSL never spells it.
    # Not WGSL: an entry point's inputs and outputs, once passes have made variables of them.
    INPUT = "input"
    OUTPUT = "output"

    @cached_property
    def host_shared(self) -> bool:
        return self in (Space.UNIFORM, Space.STORAGE, Space.IMMEDIATE)

    @cached_property
    def is_stage_io(self) -> bool:
        return self in (Space.INPUT, Space.OUTPUT)

    @cached_property
    def is_bound(self) -> bool:
        """Whether the host supplies such a variable: a buffer, immediate data, a texture or a sampler."""
        return self.host_shared or self is Space.HANDLE

    @cached_property
    def default_access(self) -> AccessMode:
        return AccessMode.READ if self.is_bound or self is Space.INPUT else AccessMode.READ_WRITE


class AccessMode(StrEnum):
    READ = "read"
    READ_WRITE = "read_write"
    WRITE = "write"  # Only for storage textures.


class Attribute(NamedTuple):
    """An entry point's input or output attribute, such as `@builtin(position)` or `@location(0)`."""

    name: str
    arguments: tuple[int | str, ...] = ()

    def __str__(self) -> str:
        return f"@{self.name}({', '.join(map(str, self.arguments))})" if self.arguments else f"@{self.name}"


@interned_record
class Type:
    """`str` of a type is its WGSL spelling."""

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


class Void(Type):
    """The type of an instruction that gives no value, and of a function that returns none."""

    def __str__(self) -> str:
        return "void"


class ScalarKind(StrEnum):
    """The values are NumPy's letters for the same kinds."""

    BOOL = "b"
    SIGNED = "i"
    UNSIGNED = "u"
    FLOAT = "f"


# Every scalar's kind and width in bits. A bool has the width that it takes in memory.
_SCALAR_FORMATS = {
    "bool": (ScalarKind.BOOL, 32),
    **{f"i{bits}": (ScalarKind.SIGNED, bits) for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (ScalarKind.UNSIGNED, bits) for bits in (8, 16, 32, 64)},
    **{f"f{bits}": (ScalarKind.FLOAT, bits) for bits in (16, 32, 64)},
    "abstract-int": (ScalarKind.SIGNED, 64),
    "abstract-float": (ScalarKind.FLOAT, 64),
}


@interned_record
class Scalar(Type):
    """A bool or a number. Its name settles its `kind` and `bits`, and all else follows from those two."""

    name: str

    @staticmethod
    def of(kind: str, bits: int) -> Scalar:
        """The concrete number type of a kind and width: `Scalar.of(ScalarKind.SIGNED, 8)` is `I8`."""
        if (scalar := SCALARS.get(f"{kind}{bits}")) is None:
            raise ValueError(f"there is no number type {kind}{bits}")
        return scalar

    @cached_property
    def kind(self) -> ScalarKind:
        return _SCALAR_FORMATS[self.name][0]

    @cached_property
    def bits(self) -> int:
        return _SCALAR_FORMATS[self.name][1]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("?" if self.kind is ScalarKind.BOOL else f"<{self.kind}{self.bits // 8}")

    @cached_property
    def is_float(self) -> bool:
        return self.kind is ScalarKind.FLOAT

    @cached_property
    def is_integer(self) -> bool:
        return self.is_signed or self.is_unsigned

    @cached_property
    def is_signed(self) -> bool:
        """Whether it is a signed integer. A float is neither signed nor unsigned."""
        return self.kind is ScalarKind.SIGNED

    @cached_property
    def is_unsigned(self) -> bool:
        return self.kind is ScalarKind.UNSIGNED

    @cached_property
    def is_abstract(self) -> bool:
        return self.name.startswith("abstract")

    @cached_property
    def min(self) -> int:
        """The least finite value, which is a whole number for a float too."""
        return -self.max if self.is_float else -self.max - 1 if self.is_signed else 0

    @cached_property
    def max(self) -> int:
        if self.kind is ScalarKind.BOOL:
            return 1
        return int(np.finfo(self.dtype).max if self.is_float else np.iinfo(self.dtype).max)

    @cached_property
    def unsigned(self) -> Scalar:
        """The unsigned integer type of the same width."""
        return Scalar.of(ScalarKind.UNSIGNED, self.bits)

    @cached_property
    def signed(self) -> Scalar:
        return Scalar.of(ScalarKind.SIGNED, self.bits)

    def __str__(self) -> str:
        return self.name


VOID = Void()
BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, ABSTRACT_INT, ABSTRACT_FLOAT = map(
    Scalar, _SCALAR_FORMATS
)

# In these tuples WGSL's own types come first, as messages list them in this order.
INTEGERS = (I32, U32, I64, U64, I16, U16, I8, U8)
FLOATS = (F32, F16, F64)
SCALARS = {scalar.name: scalar for scalar in (BOOL, *INTEGERS, *FLOATS)}
# The `enable` that WGSL source needs before it names each of these.
EXTENSION_OF: dict[Type, str] = {F16: "f16", **dict.fromkeys((I8, U8, I16, U16), "shaderir_narrow_integers")}
# The suffixes of literals, in WGSL and in IR text. The 8- and 16-bit integers have none: write `u8(3)`.
SUFFIXED = {"i": I32, "u": U32, "f": F32, "h": F16, "li": I64, "lu": U64, "lf": F64}


@interned_record
class Vector(Type):
    element: Scalar
    size: int

    def __str__(self) -> str:
        return f"vec{self.size}<{self.element}>"


@interned_record
class Matrix(Type):
    element: Scalar
    columns: int
    rows: int

    @cached_property
    def column(self) -> Vector:
        return Vector(self.element, self.rows)

    def __str__(self) -> str:
        return f"mat{self.columns}x{self.rows}<{self.element}>"


@interned_record
class SubgroupMatrix(Type):
    """In the IR, overrides may give the columns or the rows. `sized_by` names them, and the number is 1."""

    role: str  # "left", "right" or "result"
    element: Scalar
    columns: int
    rows: int
    sized_by: tuple[str | None, str | None] = (None, None)

    @staticmethod
    def of(role: str, element: Scalar, columns: int | str, rows: int | str) -> SubgroupMatrix:
        """Each side is a number or the name of an override."""
        (columns, by_columns), (rows, by_rows) = (
            (side, None) if isinstance(side, int) else (1, side) for side in (columns, rows)
        )
        return SubgroupMatrix(role, element, columns, rows, (by_columns, by_rows))

    @property
    def sides(self) -> tuple[int | str, int | str]:
        return self.sized_by[0] or self.columns, self.sized_by[1] or self.rows

    def __str__(self) -> str:
        return "subgroup_matrix_{}<{}, {}, {}>".format(self.role, self.element, *self.sides)


@interned_record
class Atomic(Type):
    element: Scalar

    def __str__(self) -> str:
        return f"atomic<{self.element}>"


@interned_record
class Array(Type):
    """`count` is a number, the name of the override that gives it, or None for a runtime size.

    `laid_out`, here and on structs, marks the twin of a type that carries offsets and strides in SPIR-V.
    Only the explicit-layout pass makes those.

    The rest is for buffers from SPIR-V. `stride` replaces WGSL's. `matrix` says that the elements are the
    "rows" or the "columns" of a matrix, which is how the host then sees it.
    """

    element: Type
    count: int | str | None = None
    laid_out: bool = False
    stride: int | None = None
    matrix: str | None = None

    @property
    def layout_attributes(self) -> str:
        """The text after the count, as in `array<vec3<f32>, 4 @stride(12) @matrix(rows)>`."""
        given = {"stride": self.stride, "matrix": self.matrix}
        return "".join(f" @{name}({value})" for name, value in given.items() if value is not None)

    def __str__(self) -> str:
        count = "" if self.count is None else f", {self.count}"
        return f"{'laid_out ' * self.laid_out}array<{self.element}{count}{self.layout_attributes}>"


class Member(NamedTuple):
    """`align` and `size` are the attributes as written; `core.layout` gives the outcome.

    In a buffer from SPIR-V, all members may state their `offset` instead. They are then aligned only to
    their scalars, and may be in any order.
    """

    name: str
    type: Type
    align: int | None = None
    size: int | None = None
    attributes: tuple[Attribute, ...] = ()
    offset: int | None = None


@interned_record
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


@interned_record
class Pointer(Type):
    space: Space
    store: Type
    access: AccessMode

    def __post_init__(self) -> None:
        # A plain string equals the member of its name, so it would be interned in the member's place.
        vars(self).update(space=Space(self.space), access=AccessMode(self.access))

    def to(self, store: Type) -> Pointer:
        return Pointer(self.space, store, self.access)

    def __str__(self) -> str:
        access = f", {self.access}" if self.space is Space.STORAGE else ""
        return f"ptr<{self.space}, {self.store}{access}>"


class TextureKind(StrEnum):
    SAMPLED = "sampled"
    DEPTH = "depth"
    STORAGE = "storage"
    EXTERNAL = "external"  # One 2-D texture, with fewer functions.


@interned_record
class Texture(Type):
    """`dimension` is WebGPU's view dimension: "1d", "2d", "2d-array", "3d", "cube" or "cube-array".

    Only a storage texture has a `format`, and an `access` other than read. Its `element` is that of its
    format. In the IR it may have no format, as in SPIR-V, and then takes that of the texture that is bound.
    """

    kind: TextureKind
    dimension: str
    element: Scalar = F32
    multisampled: bool = False
    format: str | None = None
    access: AccessMode = AccessMode.READ

    def __post_init__(self) -> None:
        vars(self).update(kind=TextureKind(self.kind), access=AccessMode(self.access))  # Never plain strings.

    @cached_property
    def name(self) -> str:
        """WGSL's name for the type, without a template list."""
        if self.kind is TextureKind.EXTERNAL:
            return "texture_external"
        kind = "" if self.kind is TextureKind.SAMPLED else f"{self.kind}_"
        return f"texture_{kind}{'multisampled_' * self.multisampled}{self.dimension.replace('-', '_')}"

    @property
    def arrayed(self) -> bool:
        return self.dimension.endswith("-array")

    @property
    def is_cube(self) -> bool:
        return self.dimension.startswith("cube")

    @property
    def axes(self) -> int:
        """How many components its coordinates have. A cube's are a direction."""
        return 3 if self.is_cube else int(self.dimension[0])

    @property
    def size_axes(self) -> int:
        """How many components `textureDimensions` gives."""
        return 2 if self.is_cube else self.axes

    @property
    def writable(self) -> bool:
        return self.access is not AccessMode.READ

    def __str__(self) -> str:
        if self.kind is TextureKind.STORAGE:
            return f"{self.name}<{self.format or self.element}, {self.access}>"
        return f"{self.name}<{self.element}>" if self.kind is TextureKind.SAMPLED else self.name


@interned_record
class Sampler(Type):
    comparison: bool = False

    def __str__(self) -> str:
        return "sampler_comparison" if self.comparison else "sampler"


_TEXTURE_DIMENSIONS = {
    TextureKind.SAMPLED: ("1d", "2d", "2d-array", "3d", "cube", "cube-array"),
    TextureKind.DEPTH: ("2d", "2d-array", "cube", "cube-array"),
    TextureKind.STORAGE: ("1d", "2d", "2d-array", "3d"),
    TextureKind.EXTERNAL: ("2d",),
}
_TEXTURES = [
    *(
        Texture(kind, dimension)
        for kind, dimensions in _TEXTURE_DIMENSIONS.items()
        for dimension in dimensions
    ),
    *(Texture(kind, "2d", multisampled=True) for kind in (TextureKind.SAMPLED, TextureKind.DEPTH)),
]
# Every texture type by its name. Those that take a template list stand here with the defaults in its place.
TEXTURES = {texture.name: texture for texture in _TEXTURES}
SAMPLERS = {str(sampler): sampler for sampler in (Sampler(), Sampler(comparison=True))}


def is_handle(type_: Type) -> bool:
    """Whether it is a texture or a sampler, which can be loaded and passed on, but never stored."""
    return isinstance(type_, Texture | Sampler)


def scalar_of(type_: Type) -> Scalar | None:
    """The component type of a scalar, vector or (subgroup) matrix."""
    if isinstance(type_, Scalar):
        return type_
    return type_.element if isinstance(type_, (Vector, Matrix, SubgroupMatrix)) else None


def component_of(type_: Type) -> Scalar:
    """As `scalar_of`, for a type that is known to have one."""
    scalar = scalar_of(type_)
    assert scalar is not None, type_
    return scalar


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
    if isinstance(type_, Array):
        return type_.count if isinstance(type_.count, int) else None
    if isinstance(type_, Vector):
        return type_.size
    if isinstance(type_, Struct):
        return len(type_.members)
    return type_.columns if isinstance(type_, Matrix) else None


def element_type(type_: Type, index: int = 0) -> Type:
    """The type of a composite's element. The index matters only for a struct."""
    if isinstance(type_, (Array, Vector)):
        return type_.element
    if isinstance(type_, Struct):
        return type_.members[index].type
    if isinstance(type_, Matrix):
        return type_.column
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
    """Whether values of the type exist, so that it can be loaded, stored and returned.

    In the IR that includes arrays that an override sizes. In WGSL it does not: see `core.traits`.
    """
    if isinstance(type_, Scalar | Vector | Matrix):
        return True
    return not any(
        isinstance(part, Atomic | Pointer | Void | Texture | Sampler)
        or (isinstance(part, Array) and part.count is None)
        for part in parts_of(type_)
    )
