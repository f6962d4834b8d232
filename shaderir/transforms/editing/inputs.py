"""Replacing an entry point's builtin inputs."""

from collections.abc import Callable
from functools import cache

from shaderir import ir
from shaderir.core.types import U32, Struct, Type, Vector
from shaderir.ir import Op
from shaderir.transforms.editing.lowering import fixed

ID = Vector(U32, 3)


def replace_inputs(entry: ir.Function, supply: Callable[[ir.Builder, str, Type], ir.Value]) -> None:
    """Removes the entry point's parameters, and uses what `supply` gives for each builtin instead.

    The two linear indices are not asked for: they are computed from the ids.
    """
    b = ir.Builder(entry.body, entry.body.first, entry.span)

    @cache
    def read(builtin: str, type_: Type) -> ir.Value:
        if builtin == "workgroup_index":
            return _linear_index(b, read("workgroup_id", ID), read("num_workgroups", ID))
        if builtin == "global_invocation_index":
            position = read("global_invocation_id", ID)
            return _linear_index(
                b, position, b.binary(Op.MUL, read("num_workgroups", ID), size_of_group(entry))
            )
        return supply(b, builtin, type_)

    used = [parameter for parameter in entry.parameters if parameter.uses]
    entry.parameters.clear()
    for parameter in used:
        inputs = parameter.type.members if isinstance(parameter.type, Struct) else [parameter]
        values = [read(item.attributes[0].arguments[0], item.type) for item in inputs]
        value = b.construct(parameter.type, values) if isinstance(parameter.type, Struct) else values[0]
        value.name = parameter.name
        parameter.replace_all_uses_with(value)


def size_of_group(entry: ir.Function) -> ir.Constant:
    return ir.Constant.of(ID, [fixed(extent, entry.span) for extent in entry.workgroup_size])


def _linear_index(b: ir.Builder, position: ir.Value, extent: ir.Value) -> ir.Value:
    """A position's index in a three-dimensional grid, with x varying fastest."""
    index: ir.Value = b.access(position, 2)
    for axis in (1, 0):
        index = b.binary(Op.ADD, b.binary(Op.MUL, index, b.access(extent, axis)), b.access(position, axis))
    return index
