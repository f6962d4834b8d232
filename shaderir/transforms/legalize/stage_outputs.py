"""A SPIR-V entry point returns nothing: a vertex or fragment shader writes its outputs to variables."""

from shaderir import ir
from shaderir.core.stage_io import flattened
from shaderir.core.types import VOID, Space, Struct
from shaderir.transforms.editing.stage_variables import declare, place_of, render_entry_points, returns_of
from shaderir.transforms.registry import transform


@transform("stage-outputs")
def stage_outputs(module: ir.Module) -> None:
    """Makes vertex and fragment entry points store their results in output variables."""
    for entry in render_entry_points(module):
        if entry.return_type is VOID:
            continue
        variables = [declare(module, entry, Space.OUTPUT, datum) for datum in flattened([entry.result])]
        ends: list[ir.Instruction] = [*returns_of(entry)]
        for end in ends or [_return_that_is_never_reached(entry)]:
            b = ir.Builder.before(end)
            (result,) = end.operands
            for index, var in enumerate(variables):
                part = b.access(result, index) if isinstance(result.type, Struct) else result
                b.store(place_of(b, var), part)
            end.set_operands(())
        entry.return_type, entry.return_attributes = VOID, ()


def _return_that_is_never_reached(entry: ir.Function) -> ir.Return:
    """An entry point that loops for ever still has outputs, and only a use ties a variable to it."""
    last = entry.body.last
    assert last is not None
    end = ir.Builder.before(last).return_(ir.Constant.zero(entry.return_type))
    last.erase()
    return end
