"""A SPIR-V entry point has no parameters: builtin inputs are variables, and there are fewer of them."""

from functools import cache

from shaderir import ir
from shaderir.core.types import U32, Space, Struct, Type, Vector
from shaderir.ir import Op
from shaderir.transforms.editing.lowering import fixed
from shaderir.transforms.registry import transform

_ID = Vector(U32, 3)


@transform("builtin-inputs")
def builtin_inputs(module: ir.Module) -> None:
    """Turns compute entry points' parameters into input variables, and computes the linear indices."""
    variables = {inst.builtin: inst for inst in module.root if isinstance(inst, ir.Var) and inst.builtin}

    def variable(builtin: str, type_: Type) -> ir.Var:
        if builtin not in variables:
            variables[builtin] = ir.Builder(module.root).var(type_, name=builtin, space=Space.INPUT)
            variables[builtin].builtin = builtin
        return variables[builtin]

    def rewrite(entry: ir.Function) -> None:
        b = ir.Builder(entry.body, entry.body.first, entry.span)

        @cache
        def read(builtin: str, type_: Type = _ID) -> ir.Value:
            if builtin == "workgroup_index":
                return linear_index(b, read("workgroup_id"), read("num_workgroups"))
            if builtin == "global_invocation_index":
                size = b.constant(_ID, [fixed(size, entry.span) for size in entry.workgroup_size])
                return linear_index(
                    b, read("global_invocation_id"), b.binary(Op.MUL, read("num_workgroups"), size)
                )
            return b.load(variable(builtin, type_))

        for parameter in entry.parameters:
            if not parameter.uses:
                continue
            inputs = parameter.type.members if isinstance(parameter.type, Struct) else [parameter]
            values = [read(item.attributes[0].arguments[0], item.type) for item in inputs]
            value = b.construct(parameter.type, values) if isinstance(parameter.type, Struct) else values[0]
            value.name = parameter.name
            parameter.replace_all_uses_with(value)
        entry.parameters.clear()

    for entry in module.entry_points:
        if entry.stage == "compute":
            rewrite(entry)


def linear_index(b: ir.Builder, position: ir.Value, extent: ir.Value) -> ir.Value:
    """A position's index in a three-dimensional grid, with x varying fastest."""
    index: ir.Value = b.access(position, 2)
    for axis in (1, 0):
        index = b.binary(Op.ADD, b.binary(Op.MUL, index, b.access(extent, axis)), b.access(position, axis))
    return index
