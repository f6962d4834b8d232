"""GLSL's `sampler2D` is a texture and a sampler on one binding. WebGPU needs a binding for each."""

from shaderir import ir
from shaderir.core.types import Sampler
from shaderir.transforms.registry import transform


@transform("separate-samplers")
def separate_samplers(module: ir.Module) -> None:
    """Moves each sampler that shares its binding to a new one, after the highest of its group."""
    bound = [inst for inst in module.root if isinstance(inst, ir.Var) and inst.binding is not None]
    highest = {var.group: var.binding or 0 for var in sorted(bound, key=lambda var: var.binding or 0)}
    left = set()
    for var in bound:
        if var.aliased and isinstance(var.type.store, Sampler):
            left.add((var.group, var.binding))
            highest[var.group] += 1
            var.binding, var.aliased = highest[var.group], False
    for slot in left:
        staying = [var for var in bound if (var.group, var.binding) == slot]
        if len(staying) == 1:
            staying[0].aliased = False
