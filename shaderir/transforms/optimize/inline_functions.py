"""Inlining lets the other passes see through calls, and frees variables whose address is passed."""

from collections import Counter

from shaderir import ir
from shaderir.core.types import Pointer, Space
from shaderir.ir.usage import callees_first
from shaderir.transforms.analysis.control import depth_of, height_of
from shaderir.transforms.budget import GROWTH_BUDGET, Budget
from shaderir.transforms.editing.blocks import remove_functions
from shaderir.transforms.editing.calls import inline
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.editing.single_exit import MAX_NESTING, make_single_exit
from shaderir.transforms.registry import transform

_POINTER_BONUS = 8  # A call that takes a local variable's address keeps that variable in memory.


@transform("inline-functions")
@keeps_interface
def inline_functions(
    module: ir.Module, *, inline_budget: int = 256, growth_budget: int = GROWTH_BUDGET
) -> None:
    """Replaces calls with the code of the function, whose early returns become `if` and `else`.

    A function is inlined if it has one call, or at most `inline_budget` instructions (eight times as many
    if it takes a pointer to a local variable). That limit is lowered where the module would grow too large.
    """
    order = callees_first(module.functions)
    heights = {}
    for function in _CallGraph(order).worth_inlining(inline_budget, Budget(module, growth_budget)):
        returns = [inst for inst in function.walk() if isinstance(inst, ir.Return)]
        if make_single_exit(function.body, returns):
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
                calls.extend(inline(call))
    remove_functions(module, heights.keys() - still_called)


class _CallGraph:
    def __init__(self, callees_first: list[ir.Function]) -> None:
        self.sizes: dict[ir.Function, int] = {}
        self.callees: dict[ir.Function, list[ir.Function]] = {}  # One entry for each call.
        for function in callees_first:
            body = function.walk()
            self.sizes[function] = len(body)
            self.callees[function] = [inst.callee for inst in body if isinstance(inst, ir.Call)]
        self.call_counts = Counter(callee for callees in self.callees.values() for callee in callees)

    def worth_inlining(self, size_limit: int, budget: Budget) -> list[ir.Function]:
        """Halves the limit until the growth fits. At zero only single calls are left, which add nothing."""
        while True:
            chosen, growth = self.choose(size_limit)
            if budget.take(growth) or size_limit <= 0:
                return chosen
            size_limit //= 2

    def choose(self, size_limit: int) -> tuple[list[ir.Function], int]:
        """The functions to inline under a limit, and how many instructions that adds to the module."""
        inlined_sizes: dict[ir.Function, int] = {}  # Of the chosen functions, with all that they take in.
        remaining_size = 0
        for function, own_size in self.sizes.items():
            size = own_size + sum(inlined_sizes.get(callee, 0) for callee in self.callees[function])
            limit = size_limit * _POINTER_BONUS if _takes_local_pointer(function) else size_limit
            calls = self.call_counts[function]
            if calls == 1 or (calls > 1 and size <= limit):
                inlined_sizes[function] = size
            else:
                remaining_size += size
        return list(inlined_sizes), remaining_size - sum(self.sizes.values())


def _takes_local_pointer(function: ir.Function) -> bool:
    types = [parameter.type for parameter in function.parameters]
    return any(isinstance(type_, Pointer) and type_.space is Space.FUNCTION for type_ in types)
