"""Zeroing variables part by part, with one counter for all the arrays on the way to a part."""

import math
from collections import defaultdict
from collections.abc import Iterable

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.types import Array, Atomic, Pointer, Struct, Type, parts_of
from shaderir.ir import Op
from shaderir.transforms.editing.lowering import fixed

_MOST_STORES = 16_384

# The way from a variable to its parts of one kind: a member's index, or an array with all its elements.
_Path = tuple[int | Array, ...]
Parts = list[tuple[ir.Var, _Path]]


def parts_by_count(variables: Iterable[ir.Var]) -> dict[int, Parts]:
    """The parts that one store can zero, by how many times the arrays around them repeat them."""
    by_count: dict[int, Parts] = defaultdict(list)
    for var in variables:
        for path in _paths(var):
            by_count[math.prod(fixed(step.count) for step in path if isinstance(step, Array))].append(
                (var, path)
            )
    return by_count


def _paths(var: ir.Var) -> list[_Path]:
    found: list[_Path] = []
    pending: list[tuple[Type, _Path]] = [(var.type.store, ())]
    while pending:
        type_, path = pending.pop()
        if isinstance(type_, Array):
            pending.append((type_.element, (*path, type_)))
        elif isinstance(type_, Struct) and any(isinstance(part, Array | Atomic) for part in parts_of(type_)):
            pending += [(member.type, (*path, index)) for index, member in enumerate(type_.members)][::-1]
        else:
            found.append(path)
        if len(found) > _MOST_STORES:
            raise CompileError.at(var.span, f"'{var.name}' has more than {_MOST_STORES:,} members to zero")
    return found


def store_zeros(b: ir.Builder, parts: Parts, position: ir.Value) -> None:
    """Zeroes one repeat of each part."""
    for var, path in parts:
        indices: list[ir.Value | int] = []
        rest, arrays_left = position, sum(isinstance(step, Array) for step in path)
        for step in reversed(path):
            if isinstance(step, int):
                indices.append(step)
            elif arrays_left := arrays_left - 1:
                indices.append(b.binary(Op.REM, rest, fixed(step.count)))
                rest = b.binary(Op.DIV, rest, fixed(step.count))
            else:
                indices.append(rest)
        pointer = b.access(var, *reversed(indices)) if indices else var
        assert isinstance(pointer.type, Pointer)
        if isinstance(stored := pointer.type.store, Atomic):
            b.builtin("atomicStore", pointer, ir.Constant.zero(stored.element))
        else:
            b.store(pointer, ir.Constant.zero(stored))
