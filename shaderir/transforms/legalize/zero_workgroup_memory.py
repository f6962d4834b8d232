"""WGSL's workgroup memory starts at zero; Vulkan's holds whatever was left there."""

import math

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.types import U32, Space
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.transforms.editing.lowering import entry_input, fixed
from shaderir.transforms.editing.zeroing import Parts, parts_by_count, store_count, store_zeros
from shaderir.transforms.registry import transform

_MOST_MEMBERS = 16_384  # Each takes a store, and structs in structs can double their number at each level.


@transform("zero-workgroup-memory")
def zero_workgroup_memory(module: ir.Module) -> None:
    """Makes each compute entry point share the zeroing among its invocations, and then wait at a barrier."""
    shared = [inst for inst in module.root if isinstance(inst, ir.Var) and inst.type.space is Space.WORKGROUP]
    for entry in module.entry_points if shared else ():
        used = root_values_used(module, callees_first([entry]))
        if variables := [var for var in shared if var in used and not var.unzeroed]:
            _check_size(variables)
            _zero(entry, parts_by_count(variables, entry.span))


def _check_size(variables: list[ir.Var]) -> None:
    members = 0
    for var in variables:
        members += store_count(var.type.store) - 1
        if members >= _MOST_MEMBERS:
            problem = f"the workgroup variables have more than {_MOST_MEMBERS:,} struct members to zero"
            raise CompileError.at(var.span, problem)


def _zero(entry: ir.Function, by_count: dict[int, Parts]) -> None:
    b = ir.Builder(entry.body, entry.body.first, entry.span)
    invocations = min(math.prod(fixed(size, entry.span) for size in entry.workgroup_size), 2**31)
    lane = entry_input(b, entry, "local_invocation_index", U32)
    for count, parts in by_count.items():
        if count <= invocations:
            with b.when(b.binary(ir.Op.LT, lane, count)):
                store_zeros(b, parts, lane)
        else:
            with b.for_range(lane, count, invocations) as position:
                store_zeros(b, parts, position)
    b.builtin("workgroupBarrier")
