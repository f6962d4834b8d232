"""SPIR-V passes pointers to whole variables only, and none to buffers; WGSL passes any."""

from shaderir import ir
from shaderir.core import limits
from shaderir.core.diagnostics import CompileError
from shaderir.core.types import Pointer
from shaderir.ir.usage import callees_first
from shaderir.transforms.budget import LoweringLimit
from shaderir.transforms.editing.blocks import remove_functions
from shaderir.transforms.editing.calls import Places, specialize, take_apart
from shaderir.transforms.registry import transform


@transform("pointer-arguments")
def pointer_arguments(module: ir.Module) -> None:
    """Copies a function for each kind of pointer that it is given, and passes indices in their place."""
    general = {f for f in module.functions if any(isinstance(p.type, Pointer) for p in f.parameters)}
    if not general:
        return
    copies: dict[tuple[ir.Function, Places], ir.Function] = {}
    pending = [function for function in module.functions if function not in general]
    limit = LoweringLimit(module, "pointer arguments")  # The copies can double at each level of calls.
    for caller in pending:
        for call in caller.walk():
            if not isinstance(call, ir.Call) or call.callee not in general:
                continue
            key = call.callee, _pass_indices(call, module)
            if key not in copies:
                copies[key] = specialize(*key)
                pending.append(copies[key])
                limit.count(copies[key], call.span or pending[0].span)
            call.callee = copies[key]
    module.functions += copies.values()
    remove_functions(module, general)
    module.functions = callees_first(module.functions)


def _pass_indices(call: ir.Call, module: ir.Module) -> Places:
    """Replaces the call's pointer arguments with their indices, and says where they pointed."""
    b, arguments = ir.Builder.before(call), call.arguments
    parts = [take_apart(b, argument) for argument in arguments]
    passed = [value for _, values in parts for value in values]
    if len(passed) > limits.PARAMETERS:
        problem = f"with the indices in its pointers, this call has {len(passed)} arguments"
        raise CompileError.at(call.span or module.span, f"{problem}; SPIR-V allows {limits.PARAMETERS}")
    call.set_operands(passed)
    for argument in arguments:
        if isinstance(argument, ir.Access) and not argument.uses:
            argument.erase()
    return tuple(place for place, _ in parts)
