"""SPIR-V passes pointers to whole variables only, and none to buffers; WGSL passes any."""

from typing import NamedTuple

from shaderir import ir
from shaderir.core import limits
from shaderir.core.diagnostics import CompileError
from shaderir.core.types import U32, Pointer, Space, Struct, Type, element_type
from shaderir.ir.instructions import path_of, root_of
from shaderir.ir.usage import callees_first
from shaderir.transforms.editing.blocks import remove_functions
from shaderir.transforms.editing.lowering import unsigned
from shaderir.transforms.registry import transform

# Chains of calls can double the number of copies at each level, so they get a budget of instructions.
_BUDGET, _BUDGET_PER_INSTRUCTION = 20_000, 32


class _Shape(NamedTuple):
    """What a copy of the callee knows of one pointer argument."""

    root: ir.Value | Type  # A module's variable, or the type of a pointer to a local one, which is passed.
    path: tuple[int | None, ...]  # Member indices; None stands for an index that is passed.


@transform("pointer-arguments")
def pointer_arguments(module: ir.Module) -> None:
    """Copies a function for each kind of pointer that it is given, and passes indices in their place."""
    general = {f for f in module.functions if any(isinstance(p.type, Pointer) for p in f.parameters)}
    if not general:
        return
    copies: dict[tuple[ir.Function, tuple[_Shape | None, ...]], ir.Function] = {}
    pending = [function for function in module.functions if function not in general]
    copied, budget = 0, _BUDGET + _BUDGET_PER_INSTRUCTION * len(module.walk())
    for caller in pending:
        for call in caller.walk():
            if not isinstance(call, ir.Call) or call.callee not in general:
                continue
            b = ir.Builder.before(call)
            parts = [_take_apart(b, argument) for argument in call.operands]
            shapes = tuple(shape for shape, _ in parts)
            passed = [value for _, values in parts for value in values]
            if len(passed) > limits.PARAMETERS:
                problem = f"with the indices in its pointers, this call has {len(passed)} arguments"
                raise CompileError.at(
                    call.span or module.span, f"{problem}; SPIR-V allows {limits.PARAMETERS}"
                )
            if (call.callee, shapes) not in copies:
                copy = copies[call.callee, shapes] = _specialize(call.callee, shapes)
                pending.append(copy)
                copied += len(copy.walk())
                if copied > budget:
                    problem = f"pointer arguments need over {budget:,} instructions of copies"
                    raise CompileError.at(call.span or pending[0].span, problem)
            pointers = [argument for argument in call.operands if isinstance(argument.type, Pointer)]
            call.callee = copies[call.callee, shapes]
            call.set_operands(passed)
            for pointer in pointers:
                if isinstance(pointer, ir.Access) and not pointer.uses:
                    pointer.erase()
    module.functions += copies.values()
    remove_functions(module, general)
    module.functions = callees_first(module.functions)


def _take_apart(b: ir.Builder, argument: ir.Value) -> tuple[_Shape | None, list[ir.Value]]:
    """An argument's shape, and the values to pass for it."""
    root = root_of(argument)
    if not isinstance(argument.type, Pointer) or not isinstance(root.type, Pointer):
        return None, [argument]
    local = root.type.space is Space.FUNCTION
    passed, current = [root] * local, root.type.store
    path: list[int | None] = []
    for index in path_of(argument):
        member = index.value if isinstance(current, Struct) and isinstance(index, ir.Constant) else None
        path.append(member)
        passed += [unsigned(b, index)] if member is None else []
        current = element_type(current, member or 0)
    return _Shape(root.type if local else root, tuple(path)), passed


def _specialize(function: ir.Function, shapes: tuple[_Shape | None, ...]) -> ir.Function:
    copy = ir.clone_function(function)
    b = ir.Builder(copy.body, copy.body.first, copy.span)
    declared = list(copy.parameters)
    copy.parameters.clear()
    for parameter, shape in zip(declared, shapes, strict=True):
        if shape is None:
            copy.body.add_parameter(parameter)
            continue
        root = shape.root
        if isinstance(root, Type):
            root = copy.body.add_parameter(ir.Parameter(root, parameter.name))
        indices = [
            copy.body.add_parameter(ir.Parameter(U32, "index")) if i is None else i for i in shape.path
        ]
        pointer = b.access(root, *indices) if indices else root
        pointer.name = pointer.name or parameter.name
        parameter.replace_all_uses_with(pointer)
    return copy
