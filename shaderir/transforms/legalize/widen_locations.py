"""Many GPUs cannot pass 16-bit values between stages, and Vulkan has no way to pass 8-bit ones."""

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.types import Scalar, scalar_of, with_scalar
from shaderir.transforms.editing.stage_variables import stage_variables
from shaderir.transforms.registry import transform


@transform("widen-locations")
def widen_locations(module: ir.Module) -> None:
    """Makes input and output variables 32 bits wide, and converts where they are loaded and stored."""
    for var in stage_variables(module):
        narrow, scalar = var.type.store, scalar_of(var.type.store)
        if var.builtin or scalar is None or scalar.bits >= 32:
            continue
        if not all(isinstance(user, ir.Load | ir.Store) for user in var.users):
            raise CompileError.at(var.span, f"an {var.type.space} of {narrow} must be loaded or stored whole")
        wide = with_scalar(narrow, Scalar.of(scalar.kind, 32))
        var.type = var.type.to(wide)
        for user in var.users:
            b = ir.Builder.before(user)
            if isinstance(user, ir.Store):
                user.set_operand(1, b.convert(wide, user.value))
            else:
                user.replace_with(b.convert(narrow, b.load(var)))
