"""What the host sees of a module must survive its optimisation.

An entry point has to go on using its bindings and overrides, for pipeline layouts are derived from them.
And WGSL checks an operation on an override when the pipeline is made (`x / n` fails there if `n` is 0),
so an override must not reach an operation that had a run-time value in its place.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from shaderir import ir
from shaderir.core.types import Pointer
from shaderir.ir import Op
from shaderir.ir.usage import callees_first, override_counts
from shaderir.ir.values import walk
from shaderir.transforms.analysis.control import defining_block
from shaderir.transforms.registry import describe, register

_F = TypeVar("_F", bound=Callable[..., None])
_CHECKED_OPS = (Op.DIV, Op.REM, Op.SHL, Op.SHR)
_NEVER_CHECKED = (ir.Store, ir.Call, ir.Var, ir.Mention, ir.Control, ir.Terminator)


def optimization(name: str) -> Callable[[_F], _F]:
    """As `transform`, for a pass that forwards values and removes code with no thought for the above."""

    def decorate(function: _F) -> _F:
        @wraps(function)
        def apply(module: ir.Module, **options: Any) -> None:
            used_before = _interface_used(module)
            direct_uses = _shield_overrides(module)
            function(module, **options)
            _unshield_overrides(module, direct_uses)
            for entry, used in _interface_used(module).items():
                lost, b = used_before[entry] - used, ir.Builder(entry.body, entry.body.first, entry.span)
                for inst in module.root if lost else ():
                    if inst in lost:
                        b.mention(inst)

        register(describe(name, function, apply))
        return function

    return decorate


def is_set_by_host(inst: ir.Instruction) -> bool:
    if isinstance(inst, ir.Var):
        return inst.type.space.host_shared
    return isinstance(inst, ir.Override) and not inst.derived


def is_override_expression(value: ir.Value) -> bool:
    block = defining_block(value)
    return block is not None and isinstance(block.owner, ir.Module) and not isinstance(value.type, Pointer)


def _interface_used(module: ir.Module) -> dict[ir.Function, set[ir.Value]]:
    """Each entry point's bindings and overrides. Going by use lists, this costs far less than a pass."""
    behind: dict[ir.Value | str | None, set[ir.Value]] = {}  # What using each root value amounts to.
    used: dict[ir.Function | None, set[ir.Value]] = defaultdict(set)
    for inst in module.root:
        sources = [operand for part in (inst, *walk(inst.blocks)) for operand in part.operands]
        sizes = override_counts([inst.type]) if isinstance(inst, ir.Var) else []
        found = {value for source in (*sources, *sizes) for value in behind.get(source, ())}
        if isinstance(inst, ir.Override):
            behind[inst.name] = found
        if is_set_by_host(inst):
            found.add(inst)
        for value in (inst, *inst.results):
            behind[value] = found
            for user in {user.block: user for user, _ in value.uses}.values() if found else ():
                used[user.function] |= found
    entry_points = module.entry_points
    if len(entry_points) == len(module.functions):  # No calls to look for, as is usual after inlining.
        return {entry: used[entry] for entry in entry_points}
    return {entry: {value for f in callees_first([entry]) for value in used[f]} for entry in entry_points}


def _override_expressions(module: ir.Module) -> list[ir.Value]:
    return [value for inst in module.root for value in (inst, *inst.results) if is_override_expression(value)]


def _early_operands(inst: ir.Instruction) -> int:
    """How many operands are known, or would be without their `let`, when the pipeline is made."""
    bare = [value.operand if isinstance(value, ir.Let) else value for value in inst.operands]
    return sum(isinstance(value, ir.Constant) or is_override_expression(value) for value in bare)


def _shield_overrides(module: ir.Module) -> dict[tuple[ir.Instruction, int], int]:
    """Makes functions see overrides through a `let`. Returns the uses changed, with their early operands."""
    direct_uses = {}
    for value in _override_expressions(module):
        shields: dict[ir.Function, ir.Let] = {}
        for user, index in list(value.uses):
            if isinstance(user, ir.Let | ir.Mention) or (function := user.function) is None:
                continue
            if function not in shields:
                shields[function] = ir.Builder(function.body, function.body.first, user.span).let(None, value)
            direct_uses[user, index] = _early_operands(user)
            user.set_operand(index, shields[function])
    return direct_uses


def _unshield_overrides(module: ir.Module, direct_uses: dict[tuple[ir.Instruction, int], int]) -> None:
    for value in _override_expressions(module):
        for shield in value.users:
            if not isinstance(shield, ir.Let) or shield.function is None:
                continue
            for user, index in list(shield.uses):
                early = _early_operands(user)
                harmless = isinstance(user, ir.Binary) and user.op not in _CHECKED_OPS and early == 1
                if harmless or isinstance(user, _NEVER_CHECKED) or direct_uses.get((user, index)) == early:
                    user.set_operand(index, value)
            if not shield.uses:
                shield.erase()
