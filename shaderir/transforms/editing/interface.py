"""What the host sees of a module must survive its optimisation.

There are two rules:

- An entry point must go on using its bindings and overrides, because pipeline layouts are derived from them.
- An override must not take the place of a run-time value in an operation. WGSL checks operations on
  overrides when the pipeline is made, so `x / n` would start to fail there where `n` is 0.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, wraps
from typing import Concatenate, ParamSpec

from shaderir import ir
from shaderir.core.types import Pointer
from shaderir.ir import Op
from shaderir.ir.usage import callees_first, override_counts
from shaderir.ir.values import walk
from shaderir.transforms.analysis.control import defining_block

_P = ParamSpec("_P")
_CHECKED_OPS = (Op.DIV, Op.REM, Op.SHL, Op.SHR)
_NEVER_CHECKED = (ir.Store, ir.Call, ir.Var, ir.Mention, ir.Control, ir.Terminator)


def keeps_interface(
    function: Callable[Concatenate[ir.Module, _P], None],
) -> Callable[Concatenate[ir.Module, _P], None]:
    """Lets a pass forward values and delete code freely, by upholding the two rules of this module for it.

    While the pass runs, functions see each override through a `let`, which makes it a run-time value.
    Afterwards each entry point mentions the bindings and overrides whose last use the pass has deleted.
    """

    @wraps(function)
    def apply(module: ir.Module, /, *args: _P.args, **options: _P.kwargs) -> None:
        sources, named_before = _root_sources(module), _root_values_named(module)
        direct_uses = _shield_overrides(module)
        function(module, *args, **options)
        _unshield_overrides(module, direct_uses)
        positions = {inst: position for position, inst in enumerate(module.root)}
        for entry, named in _root_values_named(module).items():
            if dropped := named_before[entry] - named:
                lost = _closure(dropped, sources) - _closure(named, sources)
                declarations = [v for v in lost if isinstance(v, ir.Instruction) and v in positions]
                b = ir.Builder(entry.body, entry.body.first, entry.span)
                for inst in sorted(filter(is_set_by_host, declarations), key=positions.__getitem__):
                    b.mention(inst)

    return apply


def is_set_by_host(inst: ir.Instruction) -> bool:
    if isinstance(inst, ir.Var):
        return inst.type.space.is_bound
    return isinstance(inst, ir.Override) and not inst.derived


def is_override_expression(value: ir.Value) -> bool:
    block = defining_block(value)
    return block is not None and isinstance(block.owner, ir.Module) and not isinstance(value.type, Pointer)


def _root_sources(module: ir.Module) -> dict[ir.Value, list[ir.Value]]:
    """What each of the root block's values is made from, or sized by."""
    overrides = {inst.name: inst for inst in module.root if isinstance(inst, ir.Override)}
    sources = {}
    for inst in module.root:
        operands = [operand for part in (inst, *walk(inst.blocks)) for operand in part.operands]
        if overrides and isinstance(inst, ir.Var):
            operands += [overrides[name] for name in override_counts([inst.type])]
        sources.update(dict.fromkeys((inst, *inst.results), operands))
    return sources


def _closure(values: set[ir.Value], sources: dict[ir.Value, list[ir.Value]]) -> set[ir.Value]:
    reached, pending = set(values), list(values)
    while pending:
        fresh = set(sources.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached


def _root_values_named(module: ir.Module) -> dict[ir.Function, set[ir.Value]]:
    """The root block's values that each entry point and its callees use."""
    named: dict[ir.Function | None, set[ir.Value]] = defaultdict(set)
    for value in _root_values(module):
        one_user_per_block = {user.block: user for user, _ in value.uses}
        for user in one_user_per_block.values():
            named[user.function].add(value)
    entry_points = module.entry_points
    if len(entry_points) == len(module.functions):  # No calls to look for, as is usual after inlining.
        return {entry: named[entry] for entry in entry_points}
    return {entry: {value for f in callees_first([entry]) for value in named[f]} for entry in entry_points}


def _root_values(module: ir.Module) -> list[ir.Value]:
    return [value for inst in module.root for value in (inst, *inst.results)]


def _early_operands(inst: ir.Instruction) -> int:
    """How many operands are known, or would be without their `let`, when the pipeline is made."""
    bare = [value.operand if isinstance(value, ir.Let) else value for value in inst.operands]
    return sum(isinstance(value, ir.Constant) or is_override_expression(value) for value in bare)


def _shield_overrides(module: ir.Module) -> dict[tuple[ir.Instruction, int], int]:
    """Makes functions see overrides through a `let`.

    Returns each use that it changed, with the number of early operands that the user had.
    """
    direct_uses, early_operands = {}, cache(_early_operands)
    for value in filter(is_override_expression, _root_values(module)):
        shields: dict[ir.Function, ir.Let] = {}
        for user, index in list(value.uses):
            if isinstance(user, ir.Let | ir.Mention) or (function := user.function) is None:
                continue
            if function not in shields:
                shields[function] = ir.Builder(function.body, function.body.first, user.span).let(None, value)
            direct_uses[user, index] = early_operands(user)
            user.set_operand(index, shields[function])
    return direct_uses


def _unshield_overrides(module: ir.Module, direct_uses: dict[tuple[ir.Instruction, int], int]) -> None:
    """Removes the `let` from each use that WGSL then checks no more strictly than it did before the pass."""
    early_operands = cache(_early_operands)
    for value in filter(is_override_expression, _root_values(module)):
        for shield in value.users:
            if not isinstance(shield, ir.Let) or shield.function is None:
                continue
            for user, index in list(shield.uses):
                early = early_operands(user)
                harmless = isinstance(user, ir.Binary) and user.op not in _CHECKED_OPS and early == 1
                if harmless or isinstance(user, _NEVER_CHECKED) or direct_uses.get((user, index)) == early:
                    user.set_operand(index, value)
            if not shield.uses:
                shield.erase()
