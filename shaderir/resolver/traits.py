"""What a type has inside it, which decides where the type may be used."""

from typing import Final

from shaderir.core import types
from shaderir.core.types import Array, Atomic, Matrix, Pointer, Struct, SubgroupMatrix, Type, Vector

BOOL: Final = 1
ATOMIC: Final = 2
ARRAY: Final = 4
RUNTIME_ARRAY: Final = 8
OVERRIDE_ARRAY: Final = 16
POINTER: Final = 32
SUBGROUP_MATRIX: Final = 64

NOT_CONSTRUCTIBLE: Final = ATOMIC | RUNTIME_ARRAY | OVERRIDE_ARRAY | POINTER

_NOUNS = {
    POINTER: "a pointer",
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


def _own(type_: Type) -> int:
    match type_:
        case Array(count=count):
            return ARRAY | (RUNTIME_ARRAY if count is None else OVERRIDE_ARRAY * isinstance(count, str))
        case Atomic():
            return ATOMIC
        case Pointer():
            return POINTER
        case SubgroupMatrix():
            return SUBGROUP_MATRIX
    return BOOL * (type_ is types.BOOL)
