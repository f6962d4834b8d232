"""Most indices are in range by construction, and their clamps only cost time."""

from shaderir import ir
from shaderir.core.types import BOOL, Scalar
from shaderir.transforms.analysis.ranges import Ranges, is_integer, ordering
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.registry import transform


@transform("remove-bounds-checks")
@keeps_interface
def remove_bounds_checks(module: ir.Module) -> None:
    """Removes each integer `min` and comparison whose outcome range analysis proves.

    That covers the clamps that bounds-checks adds, and the shader's own tests. The analysis knows
    arithmetic, loop counters, the workgroup's size, and the conditions that lead to an instruction.
    """
    for function in module.functions:
        Ranges(function).visit(function.body, _decide)


def _decide(inst: ir.Instruction, ranges: Ranges) -> None:
    match inst:
        case ir.Builtin("min", [a, b], type=Scalar()) if is_integer(inst):
            for least, other in ((a, b), (b, a)):
                if ranges.proves(least, 0, other):
                    return inst.replace_with(least)
        case ir.Binary():
            for holds in (True, False):
                if (order := ordering(inst, holds)) and ranges.proves(*order):
                    return inst.replace_with(ir.Constant.of(BOOL, holds))
