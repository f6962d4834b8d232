"""What a module from SPIR-V may hold, and WGSL has no words for."""

from shaderir.core.stage_io import BUILTIN_VALUES, flattened
from shaderir.core.types import Array, Pointer, Space, Struct, SubgroupMatrix, Type, parts_of
from shaderir.ir import instructions as ir
from shaderir.ir.values import Function, Instruction, Module
from shaderir.wgsl_emit.syntax import inexpressible

# How floats round, and which of them are kept, is up to the implementation in WGSL. This mode is not.
_OBSERVABLE_MODES = ("EarlyFragmentTests",)
_BUILTINS = {
    "__subgroupBarrier": "a barrier of one subgroup",
    **{
        f"__{memory}Fence": "a memory barrier that atomics may rely on"
        for memory in ("storage", "texture", "workgroup")
    },
}


def refuse_what_wgsl_lacks(module: Module) -> None:
    seen: set[Type] = set()
    for inst in module.walk():
        what = _instruction_fault(inst, module)
        for type_ in {inst.type, *[operand.type for operand in inst.operands]} - seen:
            seen.add(type_)
            what = what or _type_fault(type_)
        if what:
            raise inexpressible(what, inst.span)
    for function in module.entry_points:
        if what := _entry_point_fault(function):
            raise inexpressible(what, function.span)


def _instruction_fault(inst: Instruction, module: Module) -> str | None:
    match inst:
        case ir.Var(aliased=True):
            slot = inst.group, inst.binding
            names = [
                f"'{var.name}'"
                for var in module.root
                if isinstance(var, ir.Var) and (var.group, var.binding) == slot
            ]
            advice = "; the pass 'separate-samplers' gives each sampler its own" * (
                inst.type.space is Space.HANDLE
            )
            return f"several variables on one binding: {' and '.join(names)}{advice}" if names[1:] else None
        case ir.Builtin(name) if name.startswith("__subgroupMatrix"):
            return "work on the elements of a subgroup matrix"
        case ir.Builtin(name) if name.startswith("atomic") and inst.template:
            return f"an atomic operation on a plain {inst.template[0]}"
        case ir.Builtin(name):
            return _BUILTINS.get(name)
    return None


def _type_fault(type_: Type) -> str | None:
    in_workgroup = type_.store if isinstance(type_, Pointer) and type_.space is Space.WORKGROUP else None
    for part in parts_of(type_):
        match part:
            case Array(stride=int(stride)):
                return f"an array of {part.element} with a stride of {stride} bytes"
            case Array(count=str(name)) if part is not in_workgroup:
                return f"an array that the override '{name}' sizes, unless it is a whole workgroup variable"
            case Array() if isinstance(type_, Pointer) and type_.space is Space.IMMEDIATE:
                return "an array, or a matrix with a layout of its own, among immediate data (push constants)"
            case Struct(members=members) if any(member.offset is not None for member in members):
                return f"the offsets of the members of {part.name}"
            case SubgroupMatrix(sized_by=names) if any(names):
                return "a subgroup matrix that an override sizes"
    return None


def _entry_point_fault(function: Function) -> str | None:
    for datum in flattened([*function.parameters, function.result]):
        if datum.builtin and datum.builtin not in BUILTIN_VALUES:
            return f"the builtin value {datum.builtin}"
    return next((f"the mode {mode.name}" for mode in function.modes if mode.name in _OBSERVABLE_MODES), None)
