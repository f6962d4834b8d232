from collections import Counter

from shaderir import ir
from shaderir.core.types import Pointer, Space
from shaderir.ir.usage import callees_first
from shaderir.transforms.analysis.control import depth_of, height_of
from shaderir.transforms.editing.blocks import remove_functions
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.editing.single_exit import MAX_NESTING, make_single_exit
from shaderir.transforms.registry import transform

_POINTER_BONUS = 8  # A call that takes a local variable's address keeps that variable in memory.


@transform("inline-functions")
@keeps_interface
def inline_functions(module: ir.Module, *, inline_budget: int = 256) -> None:
    """Replaces calls with the code of the function, whose early returns become `if` and `else`.

    A function is inlined if it has one call, or at most `inline_budget` instructions (eight times as many
    if it takes a pointer to a local variable).
    """
    order = callees_first(module.functions)
    heights = {}
    for function in _worth_inlining(order, inline_budget):
        if make_single_exit(function.body, [inst for inst in function.walk() if isinstance(inst, ir.Return)]):
            heights[function] = height_of(function.body)

    # Callers go first, so that each instruction is copied straight to its final place.
    still_called: set[ir.Function] = set()
    for function in reversed(order):
        if function in heights and function not in still_called:
            continue
        calls = [inst for inst in function.walk() if isinstance(inst, ir.Call)]
        for call in calls:
            assert call.block is not None
            height = heights.get(call.callee)
            if height is None or (height > 0 and depth_of(call.block) + height > MAX_NESTING):
                still_called.add(call.callee)
            else:
                calls.extend(_inline(call))
    remove_functions(module, heights.keys() - still_called)


def _worth_inlining(callees_first: list[ir.Function], budget: int) -> list[ir.Function]:
    bodies = {function: function.walk() for function in callees_first}
    calls = Counter(inst.callee for body in bodies.values() for inst in body if isinstance(inst, ir.Call))
    sizes: dict[ir.Function, int] = {}  # Of the chosen functions, with what will be inlined into them.
    for function, body in bodies.items():
        size = len(body) + sum(sizes.get(inst.callee, 0) for inst in body if isinstance(inst, ir.Call))
        spaces = [
            parameter.type.space for parameter in function.parameters if isinstance(parameter.type, Pointer)
        ]
        limit = budget * _POINTER_BONUS if Space.FUNCTION in spaces else budget
        if calls[function] == 1 or (calls[function] and size <= limit):
            sizes[function] = size
    return list(sizes)


def _inline(call: ir.Call) -> list[ir.Call]:
    """Returns the calls in the new code."""
    b = ir.Builder.before(call)
    values: dict[ir.Value, ir.Value] = dict(zip(call.callee.parameters, call.arguments, strict=True))
    *body, end = call.callee.body
    for inst in body:
        b.insert(ir.clone_instruction(inst, values))
    if call.uses:  # A function that never returns has no value to give.
        returned = end.operands[0] if end.operands else ir.Constant.zero(call.type)
        call.replace_with(values.get(returned, returned))
    call.erase()
    return [copy for old, copy in values.items() if isinstance(old, ir.Call) and isinstance(copy, ir.Call)]
