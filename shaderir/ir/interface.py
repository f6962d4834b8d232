"""Reads an entry point's interface off a module."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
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
    bindings = _merged([var for var in variables if _is_binding(var)])
    names = {str(inst.name) for inst in declared if _is_binding(inst)}
    # A combined sampler is given with its texture. A value under its own name must not be ignored.
    names -= {str(var.name) for var in variables if isinstance(var.type.store, Sampler)}
    shared = [var.type.store for var in variables if var.type.space is Space.WORKGROUP]
    pairs: frozenset[tuple[str, str]] = frozenset()
    if any(isinstance(var.type.store, Sampler) for var in variables):
        at = {(binding.group, binding.binding): binding.name for binding in bindings}
        bound_as = {var.name: at[var.group, var.binding] for var in variables if _is_binding(var)}
        pairs = frozenset(
            (bound_as[texture.name], bound_as[sampler.name])
            for texture, sampler in sampled_pairs(entry_point)
        )
    return Interface(
        entry_point=entry_point.name,
        workgroup_size=cast(tuple[int, int, int], entry_point.workgroup_size or (1, 1, 1)),
        bindings=bindings,
        unused_bindings=frozenset(names - {binding.name for binding in bindings}),
        workgroup_memory=sum(round_up(size_of(type_), 16) for type_ in shared),
        stage=str(entry_point.stage),
        sampled_pairs=pairs,
        subgroup_size=cast(int | None, entry_point.subgroup_size),
    )


def _merged(variables: list[Var]) -> tuple[Binding, ...]:
    """Variables that share a binding make one record, with the name and type of the first."""
    on_binding: dict[tuple[int | None, int | None], list[Var]] = {}
    for var in variables:
        on_binding.setdefault((var.group, var.binding), []).append(var)
    bindings = []
    for sharing in on_binding.values():
        first, *others = [var for var in sharing if not isinstance(var.type.store, Sampler)] or sharing
        aliases = dict.fromkeys(var.type.store for var in others if var.type.store is not first.type.store)
        combined = 1 + len(others) < len(sharing)
        bindings.append(replace(binding_of(first), aliases=tuple(aliases), combined=combined))
    return tuple(bindings)


def binding_of(var: Var) -> Binding:
    return Binding(str(var.name), var.group, var.binding, var.type.space, var.type.access, var.type.store)


def bindings_by_variable(module: Module) -> dict[Var, Binding]:
    """A record of the bindings as they are now, which later passes do not change."""
    return {inst: binding_of(inst) for inst in module.root if isinstance(inst, Var) and _is_binding(inst)}


# How to know a binding again, the surest way first. A pass may have replaced its variable with a new one.
_LIKENESSES: list[Callable[[Var, Binding], Hashable]] = [
    lambda var, binding: var,
    lambda var, binding: binding.name,
    lambda var, binding: (binding.group, binding.binding),
]


def earlier_bindings(before: dict[Var, Binding], after: dict[Var, Binding]) -> dict[str, Binding]:
    """By its name after some passes, what each binding was before them. One that they added is left out."""
    earlier: dict[str, Binding] = {}
    for likeness in _LIKENESSES:
        matched = {binding.name for binding in earlier.values()}
        unmatched = {likeness(var, old): old for var, old in before.items() if old.name not in matched}
        for var, new in after.items():
            if new.name not in earlier and likeness(var, new) in unmatched:
                earlier[new.name] = unmatched.pop(likeness(var, new))
    return earlier


def _is_binding(inst: Instruction) -> bool:
    return isinstance(inst, Var) and inst.type.space.is_bound and inst.name != BUFFER_NAME
