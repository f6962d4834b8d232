"""Where control goes, and the values that it carries there."""

from collections.abc import Sequence
from typing import NamedTuple

from shaderir import ir


class Join(NamedTuple):
    """A place where paths meet. Each source gives `values[i]` in its operand `start + i`."""

    values: list[ir.Result] | list[ir.Parameter]
    sources: list[tuple[ir.Instruction, int]]

    def incoming(self, index: int) -> list[ir.Value]:
        return [source.operands[start + index] for source, start in self.sources]


def joins_of(control: ir.Control) -> list[Join]:
    """The join of the results. A loop has two more: its body's parameters, and its continuing block's."""
    if not isinstance(control, ir.Loop):
        return [Join(control.results, [(jump, 0) for jump in exits_of(control)])]
    end, carried = control.continuing.last, control.body.parameters
    assert end is not None
    # The operands of `break_if` are its condition, the next round's values, and then the results.
    first_next = 1 if isinstance(end, ir.BreakIf) else 0
    first_result = 1 + len(carried)
    return [
        Join(control.results, [(jump, first_result if jump is end else 0) for jump in exits_of(control)]),
        Join(carried, [(control, 0), (end, first_next)]),
        Join(control.continuing.parameters, [(jump, 0) for jump in continues_of(control)]),
    ]


def exits_of(control: ir.Control) -> list[ir.Terminator]:
    """The terminators that go on to the instruction after `control`."""
    if isinstance(control, ir.If):
        return [arm.last for arm in control.blocks if isinstance(arm.last, ir.Yield)]
    return _terminators(control.blocks, (ir.Break, ir.BreakIf), through=(ir.If,))


def breaks_in(block: ir.Block) -> list[ir.Terminator]:
    """The breaks that leave a loop's body or a switch's case."""
    return _terminators([block], (ir.Break,), through=(ir.If,))


def continues_of(loop: ir.Loop) -> list[ir.Terminator]:
    return _terminators([loop.body], (ir.Continue,), through=(ir.If, ir.Switch))


def _terminators(
    blocks: Sequence[ir.Block], kinds: tuple[type[ir.Terminator], ...], through: tuple[type[ir.Control], ...]
) -> list[ir.Terminator]:
    found = []
    pending = list(blocks)
    for block in pending:
        for inst in block:
            if inst.blocks and isinstance(inst, through):
                pending += inst.blocks
        if isinstance(block.last, kinds):
            found.append(block.last)
    return found


def staying_condition(inst: ir.Instruction) -> bool | None:
    """For an `if` of which just one arm goes on after it: the condition's value that takes that arm."""
    if not isinstance(inst, ir.If):
        return None
    then, otherwise = (isinstance(arm.last, ir.Yield) for arm in inst.blocks)
    return None if then == otherwise else then


def tests_passed(loop: ir.Loop) -> list[tuple[ir.Value, bool]]:
    """Conditions, each with the value that it has whenever the loop goes round again."""
    tests = []
    continues_early = continues_of(loop) != [loop.body.last]
    for inst in loop.body:
        stays = staying_condition(inst)
        if stays is not None:
            leaving_arm = inst.blocks[1 if stays else 0]
            if not continues_early or isinstance(leaving_arm.first, ir.Break | ir.Return):
                tests.append((inst.operands[0], stays))
                continue
        if inst.blocks and continues_early:
            break  # This may hold a `continue`, which would skip the tests that follow.
    if isinstance(end := loop.continuing.last, ir.BreakIf):
        tests.append((end.condition, False))
    return tests


def next_values(loop: ir.Loop) -> list[ir.Value]:
    """What the body's parameters are in the next round."""
    end = loop.continuing.last
    assert isinstance(end, ir.Terminator)
    return end.next_values if isinstance(end, ir.BreakIf) else end.values


def defining_block(value: ir.Value) -> ir.Block | None:
    """The block that holds the value's definition, or None for a constant."""
    if isinstance(value, ir.Result):
        return value.owner.block
    return value.block if isinstance(value, ir.Instruction | ir.Parameter) else None


def is_inside(value: ir.Value, control: ir.Control) -> bool:
    """Whether the value is defined inside `control`. It must be visible somewhere in there."""
    block = defining_block(value)
    while block is not None and block is not control.block and isinstance(block.owner, ir.Instruction):
        if block.owner is control:
            return True
        block = block.owner.block
    return False


def is_visible_in_continuing(value: ir.Value, loop: ir.Loop) -> bool:
    """Whether the continuing block can see a value, given that every `continue` can."""
    return defining_block(value) is loop.body or not is_inside(value, loop)


def depth_of(block: ir.Block) -> int:
    """How many instructions stand around the block."""
    depth = 0
    while isinstance(block.owner, ir.Instruction) and block.owner.block is not None:
        block, depth = block.owner.block, depth + 1
    return depth


def height_of(block: ir.Block) -> int:
    """How deep instructions nest in the block."""
    height, level = -1, [block]
    while level:
        height += 1
        level = [inner for outer in level for inst in outer for inner in inst.blocks]
    return height
