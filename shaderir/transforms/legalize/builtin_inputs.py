"""A SPIR-V entry point has no parameters: builtin inputs are variables, and there are fewer of them."""

from shaderir import ir
from shaderir.core.types import Space, Type
from shaderir.transforms.editing.inputs import replace_inputs
from shaderir.transforms.registry import transform


@transform("builtin-inputs")
def builtin_inputs(module: ir.Module) -> None:
    """Turns compute entry points' parameters into input variables, and computes the linear indices."""
    variables = {inst.builtin: inst for inst in module.root if isinstance(inst, ir.Var) and inst.builtin}

    def load(b: ir.Builder, builtin: str, type_: Type) -> ir.Value:
        if builtin not in variables:
            variables[builtin] = ir.Builder(module.root).var(type_, name=builtin, space=Space.INPUT)
            variables[builtin].builtin = builtin
        return b.load(variables[builtin])

    for entry in module.entry_points:
        if entry.stage == "compute":
            replace_inputs(entry, load)
