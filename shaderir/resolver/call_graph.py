"""The rules that concern all that an entry point can reach: stages, bindings and the depth of calls."""

from collections.abc import Iterator

from shaderir.core import limits
from shaderir.core.diagnostics import Diagnostic, Span, note
from shaderir.core.types import Space
from shaderir.resolver import tree
from shaderir.resolver.context import Context

_LONGEST_CHAIN_SHOWN = 8


def check_call_graph(ctx: Context) -> None:
    """Takes `program.functions` with callees first."""
    rivals = _rivals(ctx.program)
    bits = {variable: 1 << position for position, variable in enumerate(rivals)}
    depths: dict[tree.Function, int] = {}
    reached: dict[tree.Function, int] = {}  # The rivals that each function uses, at any depth.
    # For each function and stage, itself or the callee through which it does what the stage cannot.
    culprits: dict[tree.Function, dict[str, tree.Function]] = {}
    reported: set[Span] = set()
    for function in ctx.program.functions:
        depth, used = 0, sum(bits.get(variable, 0) for variable in function.globals)
        own = dict.fromkeys(ctx.forbidden[function], function)
        for callee in function.callees:
            if callee in depths:  # Otherwise it closes a cycle, which has been reported.
                depth, used = max(depth, depths[callee] + 1), used | reached[callee]
                own = dict.fromkeys(culprits[callee], callee) | own
        depths[function], reached[function], culprits[function] = depth, used, own
        if depth == limits.CALL_DEPTH + 1:
            ctx.error(function.span, f"calls nest more than {limits.CALL_DEPTH:,} deep, which is the limit")
        if function.stage in own:
            _report_stage(ctx, function, culprits, reported)
        if function.stage:
            _check_bindings(ctx, function, [rivals[position] for position in _set_bits(used)])


def _slot(variable: tree.Variable) -> object:
    """What two variables of one entry point cannot share."""
    if variable.pointer.space is Space.IMMEDIATE:
        return Space.IMMEDIATE
    return (
        variable if variable.group is None or variable.binding is None else (variable.group, variable.binding)
    )


def _rivals(program: tree.ResolvedModule) -> list[tree.Declaration]:
    """The variables that share their slot with another."""
    by_slot: dict[object, list[tree.Variable]] = {}
    for found in program.globals:
        if isinstance(found, tree.Variable):
            by_slot.setdefault(_slot(found), []).append(found)
    return [variable for group in by_slot.values() if len(group) > 1 for variable in group]


def _set_bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _check_bindings(ctx: Context, entry_point: tree.Function, used: list[tree.Declaration]) -> None:
    taken: dict[object, tree.Variable] = {}
    for variable in used:
        assert isinstance(variable, tree.Variable)
        if (first := taken.setdefault(_slot(variable), variable)) is not variable:
            both = f"the entry point '{entry_point.name}' uses both '{first.name}' and '{variable.name}'"
            why = f"which share @group({variable.group}) @binding({variable.binding})"
            if variable.group is None:
                why = "but it may use only one immediate variable"
            ctx.error(variable.span, f"{both}, {why}", note(f"'{first.name}' is declared here", first.span))


def _report_stage(
    ctx: Context,
    entry_point: tree.Function,
    culprits: dict[tree.Function, dict[str, tree.Function]],
    reported: set[Span],
) -> None:
    function, stage = entry_point, str(entry_point.stage)
    chain: list[Diagnostic] = []
    while (callee := culprits[function][stage]) is not function:
        chain.append(note(f"'{function.name}' calls '{callee.name}' here", function.callees[callee]))
        function = callee
    what, span = ctx.forbidden[function][stage]
    if span not in reported:
        reported.add(span)
        message = f"{what} cannot be used in the {stage} entry point '{entry_point.name}'"
        ctx.error(span, message, *chain[:_LONGEST_CHAIN_SHOWN])
