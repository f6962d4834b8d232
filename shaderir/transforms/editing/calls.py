"""Inlining a call, and copying a function for the places that its arguments come from."""

from typing import NamedTuple

from shaderir import ir
from shaderir.core.types import U32, Pointer, Space, Struct, Type, element_type
from shaderir.ir.instructions import path_of, root_of
from shaderir.transforms.editing.lowering import unsigned


def inline(call: ir.Call) -> list[ir.Call]:
    """Replaces a call to a function that returns only at its end. Gives the calls in the new code."""
    b = ir.Builder.before(call)
    values: dict[ir.Value, ir.Value] = dict(zip(call.callee.parameters, call.arguments, strict=True))
    *body, end = call.callee.body
    for inst in body:
        b.insert(ir.clone_instruction(inst, values))
    if call.uses:
        # A function that never returns ends in `unreachable`, and has no value to give.
        returned = end.operands[0] if end.operands else ir.Constant.zero(call.type)
        call.replace_with(values.get(returned, returned))
    call.erase()
    return [copy for old, copy in values.items() if isinstance(old, ir.Call) and isinstance(copy, ir.Call)]


class Place(NamedTuple):
    """What a copy of a function knows about where one argument points."""

    root: ir.Value | Type  # A module's variable, or the type of a pointer to a local one, which is passed.
    path: tuple[int | None, ...]  # Member indices. None stands for an index that is passed.


Places = tuple[Place | None, ...]  # One for each parameter. None is for an argument that is passed as it is.


def take_apart(b: ir.Builder, argument: ir.Value) -> tuple[Place | None, list[ir.Value]]:
    """The place that an argument points to, if it is a pointer, and the values to pass in its stead."""
    if not isinstance(argument.type, Pointer):
        return None, [argument]
    root = root_of(argument)
    assert isinstance(root.type, Pointer)
    is_local = root.type.space is Space.FUNCTION
    passed = [root] if is_local else []
    path: list[int | None] = []
    current = root.type.store
    for index in path_of(argument):
        member = index.value if isinstance(current, Struct) and isinstance(index, ir.Constant) else None
        path.append(member)
        if member is None:
            passed.append(unsigned(b, index))
        current = element_type(current, member or 0)
    return Place(root.type if is_local else root, tuple(path)), passed


def specialize(function: ir.Function, places: Places) -> ir.Function:
    """A copy that takes what `take_apart` passes. A parameter that was a value is loaded from its place."""
    copy = ir.clone_function(function)
    b = ir.Builder(copy.body, copy.body.first, copy.span)
    declared = list(copy.parameters)
    copy.parameters.clear()
    for parameter, place in zip(declared, places, strict=True):
        if place is None:
            copy.body.add_parameter(parameter)
            continue
        root = place.root
        if isinstance(root, Type):
            root = copy.body.add_parameter(ir.Parameter(root, parameter.name))
        indices = [
            copy.body.add_parameter(ir.Parameter(U32, "index")) if member is None else member
            for member in place.path
        ]
        pointer = b.access(root, *indices) if indices else root
        argument = pointer if isinstance(parameter.type, Pointer) else b.load(pointer)
        argument.name = argument.name or parameter.name
        parameter.replace_all_uses_with(argument)
    return copy
