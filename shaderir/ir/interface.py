"""Reads an entry point's interface off a module."""

from collections.abc import Iterable
from typing import cast

from shaderir.core.layout import round_up, size_of
from shaderir.core.types import Sampler, Space
from shaderir.host.bindings import Binding, Interface
from shaderir.host.prints import BUFFER_NAME
from shaderir.ir.instructions import Var
from shaderir.ir.texture_calls import sampled_pairs
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.ir.values import Function, Instruction, Module


def interface_of(
    module: Module, declared: Iterable[Instruction] = (), entry_point: Function | None = None
) -> Interface:
    """For a module with no overrides. `declared` is its root block before unused variables were dropped.

    `entry_point` chooses among several.
    """
    variables = [inst for inst in module.root if isinstance(inst, Var)]
    if entry_point is None:
        (entry_point,) = module.entry_points
    else:
        used = root_values_used(module, callees_first([entry_point]))
        variables = [var for var in variables if var in used]
    bindings = tuple(binding_of(var) for var in variables if _is_binding(var))
    names = {str(inst.name) for inst in declared if _is_binding(inst)}
    shared = [var.type.store for var in variables if var.type.space is Space.WORKGROUP]
    has_samplers = any(isinstance(binding.type, Sampler) for binding in bindings)
    return Interface(
        entry_point=entry_point.name,
        workgroup_size=cast(tuple[int, int, int], entry_point.workgroup_size or (1, 1, 1)),
        bindings=bindings,
        unused_bindings=frozenset(names - {binding.name for binding in bindings}),
        workgroup_memory=sum(round_up(size_of(type_), 16) for type_ in shared),
        stage=str(entry_point.stage),
        sampled_pairs=sampled_pairs(entry_point) if has_samplers else frozenset(),
        subgroup_size=cast(int | None, entry_point.subgroup_size),
    )


def binding_of(var: Var) -> Binding:
    return Binding(str(var.name), var.group, var.binding, var.type.space, var.type.access, var.type.store)


def _is_binding(inst: Instruction) -> bool:
    return isinstance(inst, Var) and inst.type.space.is_bound and inst.name != BUFFER_NAME
