"""What calls what, and what an entry point uses."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from shaderir.core.types import Array, SubgroupMatrix, Type, parts_of
from shaderir.ir.instructions import Call, Override
from shaderir.ir.values import Block, Function, Instruction, IRError, Module, Result, Value, walk


def callees_first(roots: Iterable[Function]) -> list[Function]:
    """The functions and all that they call, each after its callees."""
    callees: dict[Function, list[Function]] = {}
    pending = list(roots)
    for function in pending:
        if function not in callees:
            callees[function] = [inst.callee for inst in function.walk() if isinstance(inst, Call)]
            pending += callees[function]
    try:
        return list(TopologicalSorter(callees).static_order())
    except CycleError as cycle:
        function = cycle.args[1][0]
        raise IRError(f"'{function.name}' calls itself", function.span) from None


def root_values_used(module: Module, functions: Iterable[Function]) -> set[Instruction]:
    """The root block's instructions that these functions depend on, by operand or by an override's name."""
    overrides = {inst.name: inst for inst in module.root if isinstance(inst, Override)}
    in_root = {id(value) for inst in module.root for value in (inst, *inst.results)}  # Constants hash slowly.
    pending: list[Value] = []
    for function in functions:
        names = [*function.workgroup_size, function.subgroup_size]
        instructions = function.walk()
        if overrides:
            names += override_counts({value.type for value in (*function.parameters, *instructions)})
        pending += [overrides[name] for name in names if isinstance(name, str)]
        pending += [operand for inst in instructions for operand in inst.operands if id(operand) in in_root]
    used: set[Instruction] = set()
    for value in pending:
        inst = value.owner if isinstance(value, Result) else value
        if isinstance(inst, Instruction) and inst.block is module.root and inst not in used:
            used.add(inst)
            pending += [operand for part in (inst, *walk(inst.blocks)) for operand in part.operands]
            pending += [overrides[name] for name in override_counts([inst.type])]
    return used


def override_counts(types: Iterable[Type]) -> list[str]:
    """The names of the overrides that size anything in these types."""
    return [name for type_ in types for part in parts_of(type_) for name in sizing_names(part)]


def sizing_names(type_: Type) -> list[str]:
    """The overrides that give an array's own count, or a subgroup matrix's sides."""
    if isinstance(type_, SubgroupMatrix):
        return [name for name in type_.sized_by if name]
    return [type_.count] if isinstance(type_, Array) and isinstance(type_.count, str) else []


def defined_values(module: Module) -> list[Value]:
    """Every instruction, result and parameter."""
    return values_in([module.root, *(function.body for function in module.functions)])


def values_in(blocks: Sequence[Block]) -> list[Value]:
    """The blocks' parameters, and every instruction, result and parameter inside them."""
    values: list[Value] = [parameter for block in blocks for parameter in block.parameters]
    for inst in walk(blocks):
        values.append(inst)
        if inst.blocks:
            values += inst.results
            for block in inst.blocks:
                values += block.parameters
    return values
