"""The signatures of what SPIR-V can do with subgroup matrices and WGSL cannot.

A matrix's elements are spread over the subgroup in an order that the device chooses. An index here counts
the elements that one invocation holds.
"""

from collections.abc import Iterator

from shaderir.core.builtins.signatures import Overload, Signature, Template
from shaderir.core.types import U32, SubgroupMatrix, Type, with_scalar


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
