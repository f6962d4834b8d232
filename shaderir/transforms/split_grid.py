"""Lets an entry point run one part of a grid that is too large for a single dispatch."""

from functools import cache

from shaderir.core.types import U32, Array, Attribute, Space, Struct, Type, Vector
from shaderir.ir import Builder, Constant, Function, Module, Op, Parameter, Value, Var
from shaderir.transforms.builtin_inputs import linear_index
from shaderir.transforms.editing.lowering import fixed
from shaderir.transforms.registry import transform

_ID = Vector(U32, 3)


@transform("split-grid")
def split_grid(module: Module, *, binding: int = 0) -> None:
    """Computes ids and num_workgroups from a uniform: the part's first workgroup, and the whole grid.

    The uniform is an `array<vec3<u32>, 2>` in group 0. Overrides must have been substituted.
    """
    part = Builder(module.root).var(Array(_ID, 2), name="grid_part", space=Space.UNIFORM)
    part.group, part.binding = 0, binding
    for entry in module.entry_points:
        if entry.stage == "compute":
            _rewrite_inputs(entry, part)


def _rewrite_inputs(entry: Function, part: Var) -> None:
    b = Builder(entry.body, entry.body.first, entry.span)
    size = Constant.of(_ID, [fixed(extent, entry.span) for extent in entry.workgroup_size])

    @cache
    def whole(name: str, type_: Type) -> Value:
        """The builtin's value as it would be in one dispatch of the whole grid."""
        match name:
            case "num_workgroups":
                return b.load(b.access(part, 1))
            case "workgroup_index":
                return linear_index(b, whole("workgroup_id", _ID), whole("num_workgroups", _ID))
            case "global_invocation_index":
                threads = b.binary(Op.MUL, whole("num_workgroups", _ID), size)
                return linear_index(b, whole("global_invocation_id", _ID), threads)
        given = entry.body.add_parameter(Parameter(type_, name, (Attribute("builtin", (name,)),)))
        if name not in ("workgroup_id", "global_invocation_id"):
            return given
        first = b.load(b.access(part, 0))
        return b.binary(Op.ADD, given, first if name == "workgroup_id" else b.binary(Op.MUL, first, size))

    declared = list(entry.parameters)
    entry.parameters.clear()
    for parameter in declared:
        inputs = parameter.type.members if isinstance(parameter.type, Struct) else [parameter]
        values = [whole(item.attributes[0].arguments[0], item.type) for item in inputs]
        value = b.construct(parameter.type, values) if isinstance(parameter.type, Struct) else values[0]
        value.name = parameter.name
        parameter.replace_all_uses_with(value)
