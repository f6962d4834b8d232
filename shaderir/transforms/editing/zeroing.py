"""Zeroing memory part by part, with one counter for all the arrays on the way to a part."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from shaderir import ir
from shaderir.core.diagnostics import Span
from shaderir.core.types import Array, Atomic, Pointer, Struct, Type, parts_of
from shaderir.ir import Op
from shaderir.transforms.editing.lowering import fixed

# The way from a place to its parts of one kind: a member's index, or an array with all its elements.
_Path = tuple[int | Array, ...]
Parts = list[tuple[ir.Value, _Path]]


@lru_cache(maxsize=4096)
def store_count(type_: Type) -> int:
    """How many store instructions zero the type. Structs in structs can make this exponential."""
    if isinstance(type_, Array):
        return store_count(type_.element)
    if isinstance(type_, Struct) and _is_zeroed_by_member(type_):
        return sum([store_count(member.type) for member in type_.members])
    return 1


def _is_zeroed_by_member(struct: Struct) -> bool:
    return any(isinstance(part, Array | Atomic) for part in parts_of(struct))


def parts_by_count(places: Iterable[ir.Value], span: Span | None) -> dict[int, Parts]:
    """The parts that one store can zero, by how many times the arrays around them repeat them."""
    by_count: dict[int, Parts] = defaultdict(list)
    for place in places:
        assert isinstance(place.type, Pointer)
        at = place.span if isinstance(place, ir.Var) else span
        for path in _paths(place.type.store):
            count = math.prod(fixed(step.count, at) for step in path if isinstance(step, Array))
            by_count[count].append((place, path))
    return by_count


def _paths(whole: Type) -> list[_Path]:
    found: list[_Path] = []
    pending: list[tuple[Type, _Path]] = [(whole, ())]
    while pending:
        type_, path = pending.pop()
        if isinstance(type_, Array):
            pending.append((type_.element, (*path, type_)))
        elif isinstance(type_, Struct) and _is_zeroed_by_member(type_):
            members = [(member.type, (*path, index)) for index, member in enumerate(type_.members)]
            pending += reversed(members)
        else:
            found.append(path)
    return found


def store_zeros(b: ir.Builder, parts: Parts, position: ir.Value) -> None:
    """Zeroes one repeat of each part. The position is split into one index for each array on the way."""
    for place, path in parts:
        indices: list[ir.Value | int] = []
        rest, arrays_left = position, sum(isinstance(step, Array) for step in path)
        for step in reversed(path):
            if isinstance(step, int):
                indices.append(step)
            elif arrays_left > 1:
                arrays_left -= 1
                indices.append(b.binary(Op.REM, rest, fixed(step.count)))
                rest = b.binary(Op.DIV, rest, fixed(step.count))
            else:
                indices.append(rest)
        pointer = b.access(place, *reversed(indices)) if indices else place
        assert isinstance(pointer.type, Pointer)
        if isinstance(stored := pointer.type.store, Atomic):
            b.builtin("atomicStore", pointer, ir.Constant.zero(stored.element))
        else:
            b.store(pointer, ir.Constant.zero(stored))
