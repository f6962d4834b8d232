"""Signatures, and the overloads that each proposes for given argument types.

A signature only proposes: whether the arguments convert to its parameters is for `resolve` to say.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from shaderir.core.builtins.ranks import concretize, conversion_rank, exchange_result, split_result
from shaderir.core.layout import size_of, stride_of
from shaderir.core.traits import NOT_CONSTRUCTIBLE, Traits
from shaderir.core.types import (
    BOOL,
    F32,
    FLOATS,
    I32,
    INTEGERS,
    U32,
    VOID,
    AccessMode,
    Array,
    Atomic,
    Matrix,
    Pointer,
    Scalar,
    Space,
    SubgroupMatrix,
    Type,
    Vector,
    scalar_of,
    shape_of,
)

Template = tuple[Type | str, ...]
Run = Callable[..., Any]


class Overload(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type
    names: tuple[str, ...] = ()  # Of the parameters. Only texture functions name theirs.


class Signature(NamedTuple):
    text: str | Callable[[], str]  # A function where the text is slow to make, as only messages need it.
    propose: Callable[[tuple[Type, ...], Template], Iterator[Overload]]
    run: Run | None = None


class Pattern(NamedTuple):
    """A signature as text, such as `(matCxR<T>, vecC<T>) -> vecR<T>`.

    T ranges over `scalars`, I over `indices`, and other capitals over the sizes 2 to 4. A star, as in
    `(T*, T*) -> bool*`, stands for two signatures: one of scalars and one of vectors.
    """

    text: str
    scalars: tuple[Scalar, ...] = ()
    run: Run | None = None
    indices: tuple[Scalar, ...] = ()

    def expand(self) -> list[Signature]:
        texts = dict.fromkeys([self.text.replace("*", ""), re.sub(r"(\w+)\*", r"vecN<\1>", self.text)])
        return [self._replace(text=text)._parse() for text in texts]

    def _parse(self) -> Signature:
        head, _, result = self.text.partition(" -> ")
        parameters = [_TERM.findall(term)[0] for term in head[1:-1].split(", ") if term]
        ranges = {name: scalars for name, scalars in (("T", self.scalars), ("I", self.indices)) if scalars}

        def propose(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
            sizes = None if template else _bind_sizes(parameters, arguments)
            if sizes is None:
                return
            for chosen in product(*_choices(ranges, parameters, arguments)):
                scalars = _SCALARS | dict(zip(ranges, chosen, strict=True))
                types = tuple(_instantiate(term, sizes, scalars) for term in parameters)
                if result.startswith("__"):
                    yield Overload(types, split_result(result.split("_")[2], types[0]))
                else:
                    yield Overload(
                        types, _instantiate(_TERM.findall(result)[0], sizes, scalars) if result else VOID
                    )

        where = " and ".join(f"{name} is {_either(scalars)}" for name, scalars in ranges.items())
        return Signature(f"{self.text} where {where}" if where else self.text, propose, self.run)


_TERM = re.compile(r"(?:(?:vec|mat)(\w)x?(\w?)<)?(\w+)")
_SCALARS = {scalar.name: scalar for scalar in (BOOL, I32, U32, F32)}
_Term = tuple[str, str, str]  # Two sizes, which may be empty, and the scalar.


_FAMILIES = {
    "an integer": set(INTEGERS),
    "a signed integer": {scalar for scalar in INTEGERS if scalar.is_signed},
    "a float": set(FLOATS),
}


def _either(scalars: Sequence[Scalar]) -> str:
    """The scalars in words. A whole family goes by its name, which covers its abstract type too."""
    words, rest = [], list(scalars)
    for name, family in _FAMILIES.items():
        if family.issubset(rest):
            words.append(name)
            rest = [scalar for scalar in rest if all(scalar.kind is not member.kind for member in family)]
    *others, last = [*words, *map(str, rest)]
    return f"{', '.join(others)} or {last}" if others else last


def _bind_sizes(parameters: Sequence[_Term], arguments: Sequence[Type]) -> dict[str, int] | None:
    if len(parameters) != len(arguments):
        return None
    sizes = {"2": 2, "3": 3, "4": 4}
    for (first, second, _), argument in zip(parameters, arguments, strict=True):
        names, shape = first + second, shape_of(argument)
        if len(names) != len(shape):
            return None
        if any(sizes.setdefault(name, size) != size for name, size in zip(names, shape, strict=True)):
            return None
    return sizes


def _choices(
    ranges: dict[str, tuple[Scalar, ...]], parameters: Sequence[_Term], arguments: Sequence[Type]
) -> list[tuple[Scalar, ...]]:
    """What each of T and I may be. A concrete argument converts to nothing else, so it leaves one choice."""
    choices = dict(ranges)
    for (_, _, name), argument in zip(parameters, arguments, strict=True):
        scalar = scalar_of(argument)
        if name in choices and scalar is not None and not scalar.is_abstract:
            choices[name] = (scalar,) if scalar in choices[name] else ()
    return list(choices.values())


def _instantiate(term: _Term, sizes: dict[str, int], scalars: dict[str, Scalar]) -> Type:
    first, second, scalar = term
    if second:
        return Matrix(scalars[scalar], sizes[first], sizes[second])
    return Vector(scalars[scalar], sizes[first]) if first else scalars[scalar]


def _by_first(text: str, overload: Callable[[Any], Overload | None]) -> Signature:
    """A signature with no template, whose first argument settles the rest."""

    def propose(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
        if arguments and not template and (found := overload(arguments[0])):
            yield found

    return Signature(text, propose)


def atomic(operands: int, result: str, scalars: tuple[Scalar, ...]) -> Signature:
    def overload(pointer: Type) -> Overload | None:
        match pointer:
            case Pointer(Space.STORAGE | Space.WORKGROUP, Atomic(scalar), AccessMode.READ_WRITE) if (
                scalar in scalars
            ):
                returned = {"": VOID, "T": scalar}.get(result) or exchange_result(scalar)
                return Overload((pointer, *[scalar] * operands), returned)
        return None

    def propose(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
        """In the IR, `atomicAdd<u32>` takes a pointer to a plain u32, as SPIR-V's instruction does."""
        pointer = arguments[0] if arguments else VOID
        if (
            isinstance(pointer, Pointer)
            and isinstance(pointer.store, Scalar)
            and template == (pointer.store,)
        ):
            found = overload(pointer.to(Atomic(pointer.store)))
        else:
            found = None if template else overload(pointer)
        if found:
            yield found._replace(parameters=(pointer, *found.parameters[1:]))

    text = f"(ptr<S, atomic<T>, read_write>{', T' * operands}){result and ' -> '}{result}"
    return Signature(f"{text} where T is {_either(scalars)} and S is storage or workgroup", propose)


def _array_length(pointer: Type) -> Overload | None:
    match pointer:
        case Pointer(Space.STORAGE, Array(count=None)):
            return Overload((pointer,), U32)
    return None


def _uniform_load(pointer: Type) -> Overload | None:
    match pointer:
        case Pointer(Space.WORKGROUP, Atomic(scalar)):
            return Overload((pointer,), scalar)
        case Pointer(Space.WORKGROUP, store) if not Traits()[store] & NOT_CONSTRUCTIBLE:
            return Overload((pointer,), store)
    return None


def _is_label(text: str) -> bool:
    return bool(text) and text.isprintable() and '"' not in text


def _print(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    """The template holds the label, if there is one."""
    labels = [item for item in template[:1] if isinstance(item, str) and _is_label(item)]
    if len(labels) == len(template) and all(isinstance(one, Scalar | Vector | Matrix) for one in arguments):
        yield Overload(tuple(map(concretize, arguments)), VOID)


def _holds(pointer: Type, matrix: SubgroupMatrix) -> bool:
    """Whether a subgroup matrix can be loaded through the pointer."""
    match pointer:
        case Pointer(Space.STORAGE | Space.WORKGROUP, Array(Scalar() | Vector() as element) as array):
            return scalar_of(element) is not BOOL and stride_of(array) >= size_of(matrix.element)
    return False


def _matrix_load(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (SubgroupMatrix() as matrix, "row_major" | "col_major"), (pointer, _, _) if _holds(
            pointer, matrix
        ):
            yield Overload((pointer, U32, U32), matrix)


def _matrix_store(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match arguments:
        case Pointer(access=AccessMode.READ_WRITE) as pointer, _, SubgroupMatrix() as matrix, _:
            if template in (("row_major",), ("col_major",)) and _holds(pointer, matrix):
                yield Overload((pointer, U32, matrix, U32), VOID)


def _multiplies(left: Type, right: Type, result: Type | str) -> bool:
    match left, right, result:
        case SubgroupMatrix("left", a) as x, SubgroupMatrix("right", b) as y, SubgroupMatrix(
            "result", c
        ) as z:
            pairs = (x.sides[0], y.sides[1]), (x.sides[1], z.sides[1]), (y.sides[0], z.sides[0])
            # A side that an override gives is compared once it is known.
            fits = all(one == other or str in (type(one), type(other)) for one, other in pairs)
            return fits and a is b and a.is_float == c.is_float
    return False


def _matrix_multiply(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    match template, arguments:
        case (SubgroupMatrix() as result,), (left, right) if _multiplies(left, right, result):
            yield Overload(arguments, result)


def _matrix_accumulate(arguments: tuple[Type, ...], template: Template) -> Iterator[Overload]:
    if len(arguments) == 3 and template in ((), arguments[2:]) and _multiplies(*arguments):
        yield Overload(arguments, arguments[2])


def _matrix_scalar(matrix: Type) -> Overload | None:
    return Overload((matrix, matrix.element), matrix) if isinstance(matrix, SubgroupMatrix) else None


def ranks(overload: Overload, arguments: Sequence[Type]) -> list[int] | None:
    """The conversion rank of each argument, or None if the overload cannot take them."""
    found = [conversion_rank(*pair) for pair in zip(arguments, overload.parameters, strict=False)]
    feasible = [rank for rank in found if rank is not None]
    return feasible if len(feasible) == len(arguments) == len(overload.parameters) else None


_MEMORY = (
    " where M is a subgroup matrix, O is row_major or col_major, S is storage or workgroup"
    " and E is a numeric scalar or vector no narrower than M's components"
)
_FACTORS = "subgroup_matrix_left<T, K, M>, subgroup_matrix_right<T, N, K>"
_PRODUCT = " -> R where R is subgroup_matrix_result<U, N, M> and T and U are both floats or both integers"

ARRAY_LENGTH = _by_first("(ptr<storage, array<T>, A>) -> u32", _array_length)
UNIFORM_LOAD = _by_first(
    "(ptr<workgroup, T>) -> T where T is constructible, or an atomic whose value is returned", _uniform_load
)
PRINT = Signature(
    '("label", T...) where the label is optional, and each T is a scalar, a vector or a matrix', _print
)
MATRIX_LOAD = Signature(f"<M, O>(ptr<S, array<E>, A>, u32, u32) -> M{_MEMORY}", _matrix_load)
MATRIX_STORE = Signature(f"<O>(ptr<S, array<E>, read_write>, u32, M, u32){_MEMORY}", _matrix_store)
MATRIX_MULTIPLY = Signature(f"<R>({_FACTORS}){_PRODUCT}", _matrix_multiply)
MATRIX_ACCUMULATE = Signature(f"({_FACTORS}, R){_PRODUCT}", _matrix_accumulate)
MATRIX_SCALAR = _by_first("(M, T) -> M where M is a subgroup matrix of T", _matrix_scalar)
