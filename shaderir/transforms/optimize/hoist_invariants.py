"""A loop need not compute in every round what no round changes."""

from shaderir import ir
from shaderir.transforms.analysis.control import defining_block
from shaderir.transforms.analysis.effects import can_speculate, is_pure
from shaderir.transforms.registry import transform


@transform("hoist-invariants")
def hoist_invariants(module: ir.Module) -> None:
    """Computes before a loop what is the same in every round.

    Only pure operations and loads of read-only memory move, and not from inside an `if` or `switch`. One
    with an index that may be out of range moves only if it comes before the loop's first way out.
    """
    loops = [inst for inst in module.walk() if isinstance(inst, ir.Loop)]
    for loop in reversed(loops):  # Inner loops first: what leaves one may then leave the next.
        b = ir.Builder.before(loop)
        surely_runs = True  # Whether the first round always gets this far.
        for inst in (*loop.body, *loop.continuing):
            if inst.blocks or isinstance(inst, ir.Terminator):
                surely_runs = False
            elif any(defining_block(operand) in loop.blocks for operand in inst.operands):
                continue
            elif (surely_runs and is_pure(inst)) or can_speculate(inst):
                b.insert(inst)
