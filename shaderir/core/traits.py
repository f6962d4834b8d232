"""What a type has inside it, and the tables that say where such a type may be used.

The resolver and the IR verifier both check types against these tables, so that they accept the same ones.
"""

from typing import Final

from shaderir.core import types
from shaderir.core.types import Array, Atomic, Matrix, Pointer, Space, Struct, SubgroupMatrix, Type, Vector

BOOL: Final = 1
ATOMIC: Final = 2
ARRAY: Final = 4
RUNTIME_ARRAY: Final = 8
OVERRIDE_ARRAY: Final = 16
POINTER: Final = 32
SUBGROUP_MATRIX: Final = 64
HANDLE: Final = 128

NOT_CONSTRUCTIBLE: Final = ATOMIC | RUNTIME_ARRAY | OVERRIDE_ARRAY | POINTER | HANDLE
NOT_IN_ARRAYS: Final = POINTER | HANDLE | RUNTIME_ARRAY | OVERRIDE_ARRAY

_NEVER_SHARED = POINTER | HANDLE | SUBGROUP_MATRIX
_NOT_ON_HOST = _NEVER_SHARED | BOOL | OVERRIDE_ARRAY
# The traits that each address space cannot hold.
UNSTORABLE: Final = {
    Space.FUNCTION: NOT_CONSTRUCTIBLE,
    Space.PRIVATE: NOT_CONSTRUCTIBLE | SUBGROUP_MATRIX,
    Space.WORKGROUP: _NEVER_SHARED | RUNTIME_ARRAY,
    Space.UNIFORM: _NOT_ON_HOST | NOT_CONSTRUCTIBLE,
    Space.STORAGE: _NOT_ON_HOST,
    Space.IMMEDIATE: _NOT_ON_HOST | NOT_CONSTRUCTIBLE | ARRAY,
    Space.HANDLE: 0,  # A separate check allows only textures and samplers here.
    Space.INPUT: NOT_CONSTRUCTIBLE | SUBGROUP_MATRIX,
    Space.OUTPUT: NOT_CONSTRUCTIBLE | SUBGROUP_MATRIX,
}

# The IR allows what SPIR-V does beyond this: overrides size arrays anywhere, and immediates hold arrays.
ALLOWED_IN_IR: Final = OVERRIDE_ARRAY | ARRAY

# The component types of the kinds of type that do not take every scalar.
COMPONENTS: Final[dict[type[Type], tuple[types.Scalar, ...]]] = {
    Matrix: types.FLOATS,
    Atomic: (types.I32, types.U32, types.I64, types.U64, types.F32),
    types.Texture: (types.F32, types.I32, types.U32),
    SubgroupMatrix: (types.F32, types.F16, types.I32, types.U32, types.I8, types.U8),
}

_NOUNS = {
    POINTER: "a pointer",
    HANDLE: "an opaque handle",
    RUNTIME_ARRAY: "a runtime-sized array",
    OVERRIDE_ARRAY: "an array sized by an override",
    ATOMIC: "an atomic",
    SUBGROUP_MATRIX: "a subgroup matrix",
    BOOL: "a bool",
    ARRAY: "an array",
}


class Traits(dict[Type, int]):
    """Maps a type to the bitwise or of the traits in it, working each out on first use."""

    def __init__(self) -> None:
        self.depths: dict[Type, int] = {}

    def __missing__(self, type_: Type) -> int:
        found = _own(type_)
        for part in _parts(type_):
            found |= self[part]
        self[type_] = found
        return found

    def depth(self, type_: Type) -> int:
        """How many levels of composites the type has: 0 for a scalar, 1 for a vector, 2 for a matrix."""
        if type_ not in self.depths:
            self.depths[type_] = max([1 + self.depth(part) for part in _parts(type_)], default=0)
        return self.depths[type_]

    def obstacle(self, type_: Type, unwanted: int) -> str | None:
        """A phrase such as "holds an atomic", if the type has one of the unwanted traits."""
        found = self[type_] & unwanted
        if not found:
            return None
        trait = next(trait for trait in _NOUNS if trait & found)
        return f"{'is' if _own(type_) & trait else 'holds'} {_NOUNS[trait]}"


def _parts(type_: Type) -> list[Type]:
    if isinstance(type_, Struct):
        return [member.type for member in type_.members]
    return [types.element_type(type_)] if isinstance(type_, Array | Matrix | Vector) else []


def not_in_member(type_: Type) -> int:
    """The traits that a struct's member may not have. It may be a runtime-sized array, but not hold one."""
    return NOT_IN_ARRAYS & ~(_own(type_) & RUNTIME_ARRAY)


def _own(type_: Type) -> int:
    match type_:
        case Array(count=None):
            return ARRAY | RUNTIME_ARRAY
        case Array(count=str()):
            return ARRAY | OVERRIDE_ARRAY
        case Array():
            return ARRAY
        case Atomic():
            return ATOMIC
        case Pointer():
            return POINTER
        case types.Texture() | types.Sampler():
            return HANDLE
        case SubgroupMatrix():
            return SUBGROUP_MATRIX
    return BOOL if type_ is types.BOOL else 0
