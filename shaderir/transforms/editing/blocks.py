"""Moving and removing stretches of a block, and the values that flow between blocks."""

from collections.abc import Callable, Iterable, Sequence

from shaderir import ir
from shaderir.transforms.analysis.control import Join


def zeros(values: Iterable[ir.Value]) -> list[ir.Value]:
    """Something to pass for each of the values, on a path where it is never read."""
    return [ir.Constant.zero(value.type) for value in values]


def forward(old: Sequence[ir.Value], new: Sequence[ir.Value]) -> None:
    """Redirects the uses of each old value, and hands on its name."""
    for before, after in zip(old, new, strict=True):
        if after.name is None and not isinstance(after, ir.Constant):
            after.name = before.name
        before.replace_all_uses_with(after)


def following(inst: ir.Instruction) -> list[ir.Instruction]:
    """The rest of the block, terminator included."""
    rest = []
    while inst.next is not None:
        inst = inst.next
        rest.append(inst)
    return rest


def end_after(inst: ir.Instruction, terminator: ir.Terminator) -> None:
    """Puts a terminator in place of the rest of the block, unless that is a continuing block."""
    if isinstance(loop := inst.parent, ir.Loop) and inst.block is loop.continuing:
        # A continuing block must end in `next` or `break_if`. No jump can leave it, so the terminator
        # that was asked for is `unreachable`, and the dead code that stays does no harm.
        return
    for dead in following(inst):
        dead.erase()
    ir.Builder.after(inst).insert(terminator)


def retarget(jump: ir.Instruction, kind: type[ir.Terminator]) -> ir.Terminator:
    """Replaces a terminator with one of another kind that passes the same values."""
    replacement = ir.Builder.before(jump).insert(kind(jump.operands))
    jump.erase()
    return replacement


def splice(control: ir.Control, block: ir.Block, exit_kind: type[ir.Terminator]) -> None:
    """Replaces a control instruction with one of its blocks. Only that block's terminator may leave it."""
    outer, end = control.block, block.last
    assert outer is not None and isinstance(end, ir.Terminator)
    for inst in block:
        if inst is not end:
            outer.insert(inst, control)
    if isinstance(end, exit_kind):
        forward(control.results, end.values)
    else:
        forward(control.results, zeros(control.results))
        end_after(control, end)
    control.erase()


def drop_values(joins: Iterable[Join], is_dropped: Callable[[ir.Value], bool]) -> None:
    """Removes results and parameters from what `joins_of` gave, with the operands that supply them."""
    for values, sources in joins:
        dropped = {index for index, value in enumerate(values) if is_dropped(value)}
        if not dropped:
            continue
        for source, start in sources:
            kept = [value for index, value in enumerate(source.operands) if index - start not in dropped]
            source.set_operands(kept)
        for index in sorted(dropped, reverse=True):
            del values[index]


def clear_continuing(loop: ir.Loop) -> None:
    """For a loop that never continues: empties the continuing block, and removes the parameters."""
    forward(loop.body.parameters, loop.initial)
    loop.set_operands(())
    for block in loop.blocks:
        block.parameters.clear()
    for inst in loop.continuing:
        inst.erase()
    loop.continuing.insert(ir.Next())


def remove_functions(module: ir.Module, unwanted: set[ir.Function]) -> None:
    module.functions = [function for function in module.functions if function not in unwanted]
    for function in unwanted:
        for inst in function.body:
            inst.erase()
