"""Automatic conversion between types, and the structs that builtins return."""

from collections.abc import Sequence
from functools import cache

from shaderir.core.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    F32,
    FLOATS,
    I32,
    INTEGERS,
    Array,
    Matrix,
    Member,
    Scalar,
    Struct,
    Type,
    Vector,
    scalar_of,
    with_scalar,
)

# What each abstract type converts to, the most preferred first. WGSL's own types keep the spec's order.
_CONVERSIONS = [
    *[(ABSTRACT_FLOAT, target) for target in FLOATS],
    *[(ABSTRACT_INT, target) for target in (*INTEGERS, ABSTRACT_FLOAT, *FLOATS)],
]
_RANKS = {conversion: rank for rank, conversion in enumerate(_CONVERSIONS, 1)}


def split_result(builtin: str, argument: Type) -> Struct:
    """What `frexp` or `modf` returns for a float scalar or vector."""
    abstract = scalar_of(argument) is ABSTRACT_FLOAT
    size = f"vec{argument.size}_" if isinstance(argument, Vector) else ""
    exponent = Member("exp", with_scalar(argument, ABSTRACT_INT if abstract else I32))
    return Struct(
        f"__{builtin}_result_{size}{'abstract' if abstract else scalar_of(argument)}",
        (Member("fract", argument), exponent if builtin == "frexp" else Member("whole", argument)),
    )


def exchange_result(scalar: Scalar) -> Struct:
    members = Member("old_value", scalar), Member("exchanged", BOOL)
    return Struct(f"__atomic_compare_exchange_result_{scalar}", members)


@cache
def _result_structs() -> dict[str, Struct]:
    floats = [type_ for s in FLOATS for type_ in (s, Vector(s, 2), Vector(s, 3), Vector(s, 4))]
    structs = [split_result(builtin, type_) for builtin in ("frexp", "modf") for type_ in floats]
    return {struct.name: struct for struct in (*structs, *map(exchange_result, INTEGERS))}


def result_struct(name: str) -> Struct | None:
    """The concrete struct of this name that some builtin returns."""
    return _result_structs().get(name)


def _abstract_scalar(type_: Type) -> Scalar | None:
    while isinstance(type_, Array):
        type_ = type_.element
    if isinstance(type_, Struct) and type_.name.startswith("__"):
        type_ = type_.members[0].type
    scalar = scalar_of(type_)
    return scalar if scalar is not None and scalar.is_abstract else None


def _with_scalar(type_: Type, scalar: Scalar) -> Type:
    if isinstance(type_, Array):
        return Array(_with_scalar(type_.element, scalar), type_.count)
    if isinstance(type_, Struct):
        return split_result(type_.name.split("_")[2], with_scalar(type_.members[0].type, scalar))
    return with_scalar(type_, scalar)


def is_abstract(type_: Type) -> bool:
    return _abstract_scalar(type_) is not None


def concretize(type_: Type) -> Type:
    """The type that a value takes where nothing asks for another: with i32 or f32 for abstract numbers."""
    scalar = _abstract_scalar(type_)
    return type_ if scalar is None else _with_scalar(type_, F32 if scalar.is_float else I32)


def conversion_rank(source: Type, target: Type) -> int | None:
    """The spec's ConversionRank: lower is preferred, and None means that there is no automatic conversion."""
    if source is target:
        return 0
    match source, target:
        case Scalar(), Scalar():
            return _RANKS.get((source, target))
        case Vector(a, size), Vector(b, other) if size == other:
            return _RANKS.get((a, b))
        case Matrix(a, columns, rows), Matrix(b) if (columns, rows) == (target.columns, target.rows):
            return _RANKS.get((a, b))
        case Array(element, count), Array(other_element, other_count) if count == other_count:
            return conversion_rank(element, other_element) or None
        case Struct(), Struct() if is_abstract(source):
            return next(
                (_RANKS[ABSTRACT_FLOAT, s] for s in FLOATS if _with_scalar(source, s) is target), None
            )
    return None


def common_type(types: Sequence[Type]) -> Type | None:
    """The one of the types to which all the others convert automatically."""
    distinct = dict.fromkeys(types)
    if sum(not is_abstract(type_) for type_ in distinct) > 1:
        return None
    for target in distinct:
        if all(conversion_rank(source, target) is not None for source in distinct):
            return target
    return None
