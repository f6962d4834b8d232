"""WGSL's workgroup memory starts at zero; Vulkan's holds whatever was left there."""

import math
from collections import defaultdict

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.types import U32, Array, Atomic, Pointer, Space, Struct, Type, parts_of
from shaderir.ir import Op
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.transforms.editing.lowering import entry_input, fixed
from shaderir.transforms.registry import transform

_MOST_STORES = 16_384

# The way from a variable to its parts of one kind: a member's index, or an array with all its elements.
_Path = tuple[int | Array, ...]


@transform("zero-workgroup-memory")
def zero_workgroup_memory(module: ir.Module) -> None:
    """Makes each compute entry point share the zeroing among its invocations, and then wait at a barrier."""
    shared = [inst for inst in module.root if isinstance(inst, ir.Var) and inst.type.space is Space.WORKGROUP]
    for entry in module.entry_points if shared else ():
        used = root_values_used(module, callees_first([entry]))
        by_count: dict[int, list[tuple[ir.Var, _Path]]] = defaultdict(list)
        for var in filter(used.__contains__, shared):
            for path in _paths(var):
                count = math.prod(fixed(step.count) for step in path if isinstance(step, Array))
                by_count[count].append((var, path))
        if by_count:
            _zero(entry, by_count)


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


def _zero(entry: ir.Function, by_count: dict[int, list[tuple[ir.Var, _Path]]]) -> None:
    b = ir.Builder(entry.body, entry.body.first, entry.span)
    invocations = min(math.prod(map(fixed, entry.workgroup_size)), 2**31)
    lane = entry_input(b, entry, "local_invocation_index", U32)
    for count, targets in by_count.items():
        if count <= invocations:
            with b.when(b.binary(Op.LT, lane, count)):
                _store_zeros(b, targets, lane)
        else:
            with b.for_range(lane, count, invocations) as position:
                _store_zeros(b, targets, position)
    b.builtin("workgroupBarrier")


def _store_zeros(b: ir.Builder, targets: list[tuple[ir.Var, _Path]], position: ir.Value) -> None:
    for var, path in targets:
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
