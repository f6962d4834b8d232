"""Turns the early returns, breaks or continues of a block into `if` and `else`.

`if c { return a }; rest; return b` becomes `r = if c { yield a } else { rest; yield b }; return r`. A jump
that is nested deeper first leaves each instruction around it with a flag, which a guard then tests.

A loop that runs once would do the same job with less work, but WGSL's uniformity analysis would then
take all that the loop gives to depend on every one of its exits.
"""

from collections.abc import Sequence

from shaderir import ir
from shaderir.core.types import BOOL
from shaderir.transforms.analysis.control import depth_of, exits_of, height_of
from shaderir.transforms.editing.blocks import end_after, following, forward, retarget, zeros

# Passes nest instructions no deeper than this. WGSL promises 127 braces, and a switch's case takes two.
MAX_NESTING = 48


class _Exit(ir.Terminator):
    """Stands for a jump while it is on its way out."""

    __slots__ = ()


def make_single_exit(block: ir.Block, jumps: Sequence[ir.Terminator]) -> bool:
    """Makes the block's terminator the only one of these jumps, which all go to one place.

    Returns False, and changes nothing, if that would nest too deep.
    """
    if all(jump is block.last for jump in jumps):
        return True
    room = MAX_NESTING - len(jumps) - depth_of(block)
    if room < 0 or height_of(block) > room:
        return False
    merger = _Merger()
    for jump in jumps:
        around = retarget(jump, _Exit).parent
        while around is not None and around is not block.owner:
            merger.holders.add(around)
            around = around.parent
    merger.gather(block, type(jumps[0]))
    return True


class _Merger:
    def __init__(self) -> None:
        self.holders: set[ir.Instruction] = set()  # The instructions with an exit somewhere inside.

    def gather(self, block: ir.Block, kind: type[ir.Terminator]) -> None:
        """Leaves one exit at most, as the block's terminator, and makes it of this kind."""
        holder = next((inst for inst in block if inst in self.holders), None)
        if not isinstance(holder, ir.Control):
            if isinstance(block.last, _Exit):
                retarget(block.last, kind)
        elif isinstance(holder, ir.If) and len(exits_of(holder)) < 2:
            self.sink_rest(holder, kind)
        else:
            self.flag(holder)
            self.gather(block, kind)

    def sink_rest(self, branch: ir.If, kind: type[ir.Terminator]) -> None:
        """Moves what follows an `if` into the only arm that reaches it."""
        for end in exits_of(branch):
            arm = end.block
            assert arm is not None
            forward(branch.results, end.values)
            end.erase()
            for inst in following(branch):
                arm.insert(inst)
        for arm in branch.blocks:
            self.gather(arm, ir.Yield)
        branch.results = [ir.Result(value.type, branch) for value in exits_of(branch)[0].values]
        end_after(branch, kind(branch.results))

    def flag(self, control: ir.Control) -> _Exit:
        """Moves the exits out of `control`, and returns the one new exit that follows it.

        `control` gains results: a flag that says whether an exit was taken, and the exit's values.
        """
        self.holders.remove(control)
        nested = [jump for block in control.blocks for jump in self.exits_in(block)]
        ordinary = exits_of(control)
        skipped = zeros(control.results)  # The old results are never read once an exit is taken.
        passed = nested[0].values
        for end in ordinary:
            end.set_operands([*end.operands, ir.Constant.of(BOOL, False), *zeros(passed)])
        for jump in nested:
            jump.set_operands([*skipped, ir.Constant.of(BOOL, True), *jump.operands])
        if isinstance(control, ir.If):
            for end in ordinary:
                retarget(end, _Exit)
            for arm in control.blocks:
                self.gather(arm, ir.Yield)
        else:
            for jump in nested:
                retarget(jump, ir.Break)

        left = control.add_result(BOOL, "left")
        after = _Exit([control.add_result(value.type) for value in passed])
        if isinstance(control.next, ir.Unreachable):
            end_after(control, after)
            return after
        b = ir.Builder.after(control)
        with b.when(left):
            b.insert(after)
        assert control.next is not None
        self.holders.add(control.next)
        return after

    def exits_in(self, block: ir.Block) -> list[_Exit]:
        """The exits in a block, once those inside its loops and switches have been brought out of them."""
        found = [block.last] if isinstance(block.last, _Exit) else []
        for inst in block:
            if isinstance(inst, ir.If) and inst in self.holders:
                found += self.exits_in(inst.then) + self.exits_in(inst.otherwise)
            elif isinstance(inst, ir.Control) and inst in self.holders:
                found.append(self.flag(inst))
        return found
