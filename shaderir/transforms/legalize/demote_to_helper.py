"""WGSL's `discard` makes the invocation a helper: it writes nothing more, but runs on, so that its
neighbours' derivatives stay right. Before Vulkan 1.3 the only way to discard that every device has is OpKill,
which ends the invocation there and then."""

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.builtins import Effect
from shaderir.core.types import BOOL, VOID, Pointer, Space
from shaderir.ir.usage import callees_first
from shaderir.transforms.editing.stage_variables import returns_of
from shaderir.transforms.registry import transform


@transform("demote-to-helper")
def demote_to_helper(module: ir.Module, *, native_demote: bool = False) -> None:
    """Puts off each `discard` until the entry point returns, and skips the writes to memory in between.

    `native_demote` says that the target can demote by itself, so that there is nothing to do.
    """
    entry_points = [] if native_demote else [entry for entry in module.entry_points if _needs_flag(entry)]
    if not entry_points:
        return
    discarded = ir.Builder(module.root).var(BOOL, name="discarded", space=Space.PRIVATE)
    for function in callees_first(entry_points):
        for inst in function.walk():
            if isinstance(inst, ir.Discard):
                ir.Builder.before(inst).store(discarded, True)
                inst.erase()
            elif _writes_shared_memory(inst):
                _skip_if(discarded, inst)
    for entry in entry_points:
        for end in returns_of(entry):
            b = ir.Builder.before(end)
            with b.when(b.load(discarded)):
                b.discard()
                b.return_(end.operands[0] if end.operands else None)


def _needs_flag(entry: ir.Function) -> bool:
    if entry.stage != "fragment":
        return False
    reached = [inst for function in callees_first([entry]) for inst in function.walk()]
    return any(isinstance(inst, ir.Discard) and not inst.ends_invocation for inst in reached)


def _writes_shared_memory(inst: ir.Instruction) -> bool:
    if isinstance(inst, ir.Store):
        return isinstance(inst.pointer.type, Pointer) and inst.pointer.type.space is Space.STORAGE
    entry = builtins.lookup(inst.builtin) if isinstance(inst, ir.Builtin) else None
    return entry is not None and entry.effect is Effect.WRITES


def _skip_if(flag: ir.Var, inst: ir.Instruction) -> None:
    b = ir.Builder.before(inst)
    values = [] if inst.type is VOID else [inst]
    branch = b.if_(b.unary(ir.Op.NOT, b.load(flag)), [value.type for value in values])
    for result in branch.results:
        inst.replace_all_uses_with(result)
    with b.inside(branch.then):
        b.insert(inst)
        b.yield_(*values)
    with b.inside(branch.otherwise):
        b.yield_(*[_skipped_result(b, value) for value in values])


def _skipped_result(b: ir.Builder, atomic: ir.Instruction) -> ir.Value:
    """WGSL leaves a helper's result open. An exchange seems to succeed, so that a loop around it ends."""
    if isinstance(atomic, ir.Builtin) and atomic.builtin == "atomicCompareExchangeWeak":
        return b.construct(atomic.type, [atomic.operands[1], True])
    return ir.Constant.zero(atomic.type)
