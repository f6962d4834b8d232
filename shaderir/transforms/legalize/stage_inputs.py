"""A SPIR-V entry point has no parameters: a vertex or fragment shader reads its inputs from variables."""

from shaderir import ir
from shaderir.core.stage_io import flattened
from shaderir.core.types import Space, Struct
from shaderir.transforms.editing.stage_variables import declare, place_of, render_entry_points
from shaderir.transforms.registry import transform


@transform("stage-inputs")
def stage_inputs(module: ir.Module) -> None:
    """Turns vertex and fragment entry points' parameters into input variables.

    Unused ones are read too: `sample_index` and `@interpolate(..., sample)` make a shader run once for each
    sample just by being there.
    """
    for entry in render_entry_points(module):
        b = ir.Builder(entry.body, entry.body.first, entry.span)
        for parameter in entry.parameters:
            variables = [declare(module, entry, Space.INPUT, datum) for datum in flattened([parameter])]
            values = [b.load(place_of(b, var)) for var in variables]
            value = b.construct(parameter.type, values) if isinstance(parameter.type, Struct) else values[0]
            value.name = parameter.name
            parameter.replace_all_uses_with(value)
        entry.parameters.clear()
