"""Replaces types throughout a module."""

from collections.abc import Callable
from dataclasses import replace

from shaderir import ir
from shaderir.core import constants
from shaderir.core.constants import Data
from shaderir.core.diagnostics import Span
from shaderir.core.types import Array, Pointer, Struct, SubgroupMatrix, Type, element_type
from shaderir.ir.usage import defined_values


def retype(
    module: ir.Module,
    change: Callable[[Type, Span | None], Type],
    keeps: Callable[[Type], bool] = lambda _: False,
) -> list[ir.Instruction]:
    """Gives `change` each type once, after the types inside it. Returns the users of retyped values.

    A type that `keeps` picks stays as it is, with all that is inside it.
    """
    known: dict[Type, Type] = {}

    def changed(type_: Type, span: Span | None) -> Type:
        if keeps(type_):
            return type_
        if type_ not in known:
            rebuilt = type_
            if isinstance(type_, Pointer):
                rebuilt = type_.to(changed(type_.store, span))
            elif isinstance(type_, Array):
                rebuilt = replace(type_, element=changed(type_.element, span))
            elif isinstance(type_, Struct):
                members = [member._replace(type=changed(member.type, span)) for member in type_.members]
                rebuilt = replace(type_, members=tuple(members))
            known[type_] = change(rebuilt, span)
        return known[type_]

    affected: dict[ir.Instruction, None] = {}
    for function in module.functions:
        function.return_type = changed(function.return_type, function.span)
    for value in defined_values(module):
        span = value.span if isinstance(value, ir.Instruction) else None
        if (type_ := changed(value.type, span)) is not value.type:
            value.type = type_
            affected.update(dict.fromkeys(value.users))
        if isinstance(value, ir.Builtin) and value.template:
            value.template = tuple(
                [part if isinstance(part, str) else changed(part, span) for part in value.template]
            )
        for index, operand in enumerate(value.operands) if isinstance(value, ir.Instruction) else ():
            if (
                isinstance(operand, ir.Constant)
                and (type_ := changed(operand.type, span)) is not operand.type
            ):
                assert isinstance(value, ir.Instruction)
                value.set_operand(index, ir.Constant(type_, _refitted(type_, operand.data)))
    return list(affected)


def _refitted(type_: Type, data: Data) -> Data:
    """A subgroup matrix is one number throughout, in whatever shape it now has."""
    if isinstance(data, tuple):
        return tuple([_refitted(element_type(type_, index), part) for index, part in enumerate(data)])
    if data is None:
        return None
    return constants.numeric(type_, data.flat[0] if isinstance(type_, SubgroupMatrix) else data)
