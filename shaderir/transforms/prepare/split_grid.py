"""Lets an entry point run one part of a grid that is too large for a single dispatch."""

from functools import partial

from shaderir.core.types import Array, Attribute, Space, Type
from shaderir.ir import Builder, Function, Module, Op, Parameter, Value, Var
from shaderir.transforms.editing.inputs import ID, replace_inputs, size_of_group
from shaderir.transforms.registry import transform


@transform("split-grid")
def split_grid(module: Module, *, binding: int = 0) -> None:
    """Computes ids and num_workgroups from a uniform: the part's first workgroup, and the whole grid.

    The uniform is an `array<vec3<u32>, 2>` in group 0. Overrides must have been substituted.
    """
    part = Builder(module.root).var(Array(ID, 2), name="grid_part", space=Space.UNIFORM)
    part.group, part.binding = 0, binding
    for entry in module.entry_points:
        if entry.stage == "compute":
            replace_inputs(entry, partial(_in_whole_grid, entry, part))


def _in_whole_grid(entry: Function, part: Var, b: Builder, builtin: str, type_: Type) -> Value:
    """The builtin's value as it would be in one dispatch of the whole grid."""
    if builtin == "num_workgroups":
        return b.load(b.access(part, 1))
    given = entry.body.add_parameter(Parameter(type_, builtin, (Attribute("builtin", (builtin,)),)))
    if builtin not in ("workgroup_id", "global_invocation_id"):
        return given
    first: Value = b.load(b.access(part, 0))
    if builtin == "global_invocation_id":
        first = b.binary(Op.MUL, first, size_of_group(entry))
    return b.binary(Op.ADD, given, first)
