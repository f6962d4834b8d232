"""What the passes on vertex and fragment shaders' inputs and outputs share."""

from collections.abc import Iterator

from shaderir import ir
from shaderir.core import stage_io
from shaderir.core.stage_io import Datum
from shaderir.core.types import Space, Type


def render_entry_points(module: ir.Module) -> list[ir.Function]:
    return [entry for entry in module.entry_points if entry.stage != "compute"]


def returns_of(function: ir.Function) -> list[ir.Return]:
    return [inst for inst in function.walk() if isinstance(inst, ir.Return)]


def stage_variables(module: ir.Module) -> Iterator[ir.Var]:
    return (inst for inst in module.root if isinstance(inst, ir.Var) and inst.type.space.is_stage_io)


def declare(module: ir.Module, entry: ir.Function, space: Space, datum: Datum) -> ir.Var:
    """A variable for the input or output, with the type and the attributes that Vulkan gives it."""
    side = f"{entry.stage} {space}"
    stored: Type = datum.type
    if datum.builtin == "sample_mask":
        (stored,) = stage_io.BUILTIN_VARIABLES["sample_mask"].types
    name = datum.name or datum.builtin or f"location_{datum.location}"
    var = ir.Builder(module.root, span=entry.span).var(stored, name=name, space=space)
    var.attributes = stage_io.variable_attributes(side, datum)
    return var


def place_of(b: ir.Builder, var: ir.Var) -> ir.Value:
    """Where WGSL's value lies in the variable. Vulkan's sample mask is an array of 32-bit words."""
    return b.access(var, 0) if var.builtin == "sample_mask" else var
