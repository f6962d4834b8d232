"""WebGPU clamps the depth that a fragment shader writes. Vulkan leaves one outside 0 to 1 undefined."""

from shaderir import ir
from shaderir.core.types import F32
from shaderir.transforms.editing.stage_variables import stage_variables
from shaderir.transforms.registry import transform


@transform("clamp-depth")
def clamp_depth(module: ir.Module, *, min_depth: float = 0.0, max_depth: float = 1.0) -> None:
    """Clamps what is stored in the `frag_depth` variable to the viewport's range of depths."""
    low, high = ir.Constant.of(F32, min_depth), ir.Constant.of(F32, max_depth)
    for var in stage_variables(module):
        for user in var.users if var.builtin == "frag_depth" else ():
            if isinstance(user, ir.Store):
                b = ir.Builder.before(user)
                user.set_operand(1, b.builtin("min", b.builtin("max", user.value, low), high))
