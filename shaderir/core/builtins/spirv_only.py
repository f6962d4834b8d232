"""The signatures of what SPIR-V can do with subgroup matrices and device addresses, and WGSL cannot.

A matrix's elements are spread over the subgroup in an order that the device chooses. An index here counts
the elements that one invocation holds.
"""

from collections.abc import Iterator

from shaderir.core.builtins.signatures import Overload, Signature, Template
from shaderir.core.types import (
    BOOL,
    U32,
    U64,
    VOID,
    Scalar,
    SubgroupMatrix,
    Type,
    Vector,
    scalar_of,
    with_scalar,
)


def _length(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (SubgroupMatrix(),), ():
            yield Overload((), U32)


def _extract(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (), (SubgroupMatrix() as matrix, _):
            yield Overload((matrix, U32), matrix.element)


def _insert(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (), (SubgroupMatrix() as matrix, _, _):
            yield Overload((matrix, U32, matrix.element), matrix)


def _convert(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (SubgroupMatrix() as result,), (SubgroupMatrix() as matrix,) if result is not matrix:
            if with_scalar(matrix, result.element) is result:
                yield Overload(arguments, result)


def _elementwise(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (), (SubgroupMatrix() as matrix, _):
            yield Overload((matrix, matrix), matrix)


def _is_numeric(type_: Type | str) -> bool:
    return isinstance(type_, Scalar | Vector) and scalar_of(type_) is not BOOL


def _load(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (Type() as loaded,), (_,) if _is_numeric(loaded):
            yield Overload((U64,), loaded)


def _store(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (), (_, stored) if _is_numeric(stored):
            yield Overload((U64, stored), VOID)


LOAD_ADDRESS = Signature("<T>(u64) -> T where T is a number or a vector of numbers", _load)
STORE_ADDRESS = Signature("(u64, T) where T is a number or a vector of numbers", _store)

_WHERE = " where M is a subgroup matrix of T"
MATRIX_FUNCTIONS = {
    "Length": Signature(f"<M>() -> u32{_WHERE}", _length),
    "Extract": Signature(f"(M, u32) -> T{_WHERE}", _extract),
    "Insert": Signature(f"(M, u32, T) -> M{_WHERE}", _insert),
    "Convert": Signature(f"<R>(M) -> R{_WHERE}, and R one of the same shape and role", _convert),
    **{
        f"Element{name}": Signature(f"(M, M) -> M{_WHERE}", _elementwise)
        for name in ("Add", "Subtract", "Multiply", "Divide")
    },
}
