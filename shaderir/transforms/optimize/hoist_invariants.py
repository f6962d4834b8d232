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
    for loop in reversed([inst for inst in module.walk() if isinstance(inst, ir.Loop)]):
        b, surely_runs = ir.Builder.before(loop), True
        for inst in (*loop.body, *loop.continuing):
            if inst.blocks or isinstance(inst, ir.Terminator):
                surely_runs = False
            elif any(defining_block(operand) in loop.blocks for operand in inst.operands):
                continue
            elif is_pure(inst) if surely_runs else can_speculate(inst):
                b.insert(inst)
