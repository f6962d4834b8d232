"""Control flow. Lanes part at a branch, and meet again where the `if`, `switch` or `loop` ends."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from shaderir import ir
from shaderir.interpreter import doubts
from shaderir.interpreter.lanes import Lanes, Mask, plain
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.progress import deciding_state
from shaderir.interpreter.translation import Step, Translator, translates

_EXIT, _CONTINUE, _NEXT = range(3)
_STALL_ROUNDS = 120  # Between two looks at a loop's state. Most short cycles divide it.


class Join:
    """A place where lanes wait for the others, each with the values that it brings."""

    __slots__ = ("mask", "values")

    def __init__(self) -> None:
        self.mask: Mask | None = None
        self.values: list[Lanes] = []

    def arrive(self, m: Machine, sources: Sequence[int]) -> None:
        values = [m.values[source] for source in sources]
        if self.mask is None:
            self.mask, self.values = m.mask, values
        else:
            self.mask = self.mask | m.mask
            self.values = [m.blend(new, old) for new, old in zip(values, self.values, strict=True)]

    def resume(self, m: Machine, entered: Mask, targets: Sequence[int]) -> bool:
        """Goes on with the lanes that have arrived, and says whether there are any."""
        mask, self.mask = self.mask, None
        if mask is None:
            return False
        # Where no lane is missing the mask is the very one that entered, which others test by identity.
        m.mask = entered if mask is entered or np.count_nonzero(mask) == np.count_nonzero(entered) else mask
        for target, value in zip(targets, self.values, strict=True):
            m.values[target] = value
        return True


def _narrow(mask: Mask, condition: Lanes) -> Mask | None:
    if len(condition) == 1:
        return mask if condition[0] else None
    narrowed: Mask = mask & condition
    count = np.count_nonzero(narrowed)
    return None if count == 0 else mask if count == np.count_nonzero(mask) else narrowed


def _branching(t: Translator, inst: ir.If | ir.Switch, choose: Any) -> Step:
    """`choose(operand)` gives a block's index and the condition for entering it, for each that may run."""
    operand, exit_, results = t.slot(inst.operands[0]), t.slot((inst, _EXIT)), t.slots(inst.results)
    blocks = [t.block(block) for block in inst.blocks]

    def step(m: Machine) -> bool:
        entered = m.mask
        join = m.values[exit_] = Join()
        for index, condition in choose(m, doubts.used(m, m.values[operand], inst, "a branch")):
            if (mask := _narrow(entered, condition)) is not None:
                m.mask = mask
                m.dispatch.entered.add(inst.blocks[index])
                blocks[index](m)
                if mask is entered:
                    break
        return not join.resume(m, entered, results)

    return step


@translates(ir.If)
def _if(t: Translator, inst: ir.If) -> Step:
    return _branching(t, inst, lambda _, condition: ((0, condition), (1, ~condition)))


@translates(ir.Switch)
def _switch(t: Translator, inst: ir.Switch) -> Step:
    blocks = {value: index for index, case in enumerate(inst.cases) for value in case}

    def choose(m: Machine, selector: Lanes) -> list[tuple[int, Lanes]]:
        values, inverse = np.unique(selector, return_inverse=True)
        indices = [blocks.get(value, blocks[None]) for value in values.tolist()]
        chosen = np.array(indices)[inverse]
        return [(index, chosen == index) for index in sorted(set(indices))]

    return _branching(t, inst, choose)


@translates(ir.Loop)
def _loop(t: Translator, inst: ir.Loop) -> Step:
    initial, results = t.slots(inst.operands), t.slots(inst.results)
    body_parameters, continuing_parameters = (t.slots(block.parameters) for block in inst.blocks)
    joins = t.slots([(inst, _EXIT), (inst, _CONTINUE), (inst, _NEXT)])
    body, continuing = t.block(inst.body), t.block(inst.continuing)

    @cache
    def deciding() -> list[int] | None:
        values = deciding_state(inst, t.registers)
        return None if values is None else t.slots(values)

    def look_for_stall(m: Machine, earlier: list[bytes]) -> list[bytes]:
        if (slots := deciding()) is None:
            return earlier
        values = [m.mask, *[plain(m.values[slot]) for slot in slots]]
        state = [value.tobytes() for value in values if value is not None]
        if state == earlier:
            message = "this loop makes no progress, so it would pass any step budget"
            m.fail("steps", inst, int(m.mask.argmax()), message, None)
        return state

    def step(m: Machine) -> bool:
        entered, rounds = m.mask, 0
        state: list[bytes] = []
        exit_, continued, next_ = made = Join(), Join(), Join()
        for slot, join in zip(joins, made, strict=True):
            m.values[slot] = join
        m.loops.append((inst, m.all_rounds))
        next_.arrive(m, initial)
        while next_.resume(m, entered, body_parameters):
            if "steps" in m.checks:
                _count_round(m)
            if (rounds := rounds + 1) % _STALL_ROUNDS == 0:
                if m.turns:
                    m.turns.let_others_run()  # The loop may be waiting for another subgroup.
                elif "steps" in m.checks:
                    state = look_for_stall(m, state)
            body(m)
            if continued.resume(m, entered, continuing_parameters):
                continuing(m)
        m.loops.pop()
        return not exit_.resume(m, entered, results)

    return step


def _count_round(m: Machine) -> None:
    m.all_rounds += 1
    if m.mask is m.everyone:
        m.shared_rounds += 1
    else:
        m.rounds += m.mask
    budget = m.dispatch.options.max_steps
    if m.all_rounds > budget and (lane := m.first(m.rounds + m.shared_rounds > budget)) is not None:
        # The innermost loop that has been running for most of the time is the one that does not end.
        loop = next((loop for loop, start in reversed(m.loops) if 2 * start < m.all_rounds), m.loops[0][0])
        message = f"this loop is still running after the step budget of {budget:,} iterations (max_steps)"
        m.fail("steps", loop, lane, message, None)


def _jump(t: Translator, join: Any, values: list[ir.Value]) -> Step:
    slot, sources = t.slot(join), t.slots(values)

    def step(m: Machine) -> None:
        m.values[slot].arrive(m, sources)

    return step


_JOINS = {ir.Yield: _EXIT, ir.Break: _EXIT, ir.Continue: _CONTINUE, ir.Next: _NEXT}


@translates(*_JOINS)
def _terminator(t: Translator, inst: ir.Terminator) -> Step:
    return _jump(t, (inst.target, _JOINS[inst.__class__]), inst.operands)


@translates(ir.BreakIf)
def _break_if(t: Translator, inst: ir.BreakIf) -> Step:
    slot = t.slot(inst.condition)
    leave, repeat = (
        _jump(t, (inst.target, _EXIT), inst.exit_values),
        _jump(t, (inst.target, _NEXT), inst.next_values),
    )

    def step(m: Machine) -> None:
        entered, condition = m.mask, doubts.used(m, m.values[slot], inst, "a branch")
        for jump, taken in ((leave, condition), (repeat, ~condition)):
            if (mask := _narrow(entered, taken)) is not None:
                m.mask = mask
                jump(m)

    return step


@translates(ir.Return)
def _return(t: Translator, inst: ir.Return) -> Step:
    return _jump(t, inst.function, inst.operands)


@translates(ir.Unreachable)
def _unreachable(t: Translator, inst: ir.Unreachable) -> Step:
    return lambda m: m.fail("unreachable", inst, int(m.mask.argmax()), "'unreachable' is reached", None)


@translates("assert")
def _assert(t: Translator, inst: ir.Builtin) -> Step:
    slot = t.slot(inst.operands[0])

    def step(m: Machine) -> None:
        holds = doubts.used(m, m.values[slot], inst, "a branch")
        if "assert" in m.checks and (lane := m.first(~holds)) is not None:
            m.fail("assert", inst, lane, "the assertion fails", None)

    return step


@translates(ir.Call)
def _call(t: Translator, inst: ir.Call) -> Step:
    callee = inst.callee
    bindings = list(zip(t.slots(callee.parameters), t.slots(inst.operands), strict=True))
    body, returned = t.functions[callee], t.slot(callee)
    results = [] if inst.type is ir.types.VOID else [t.slot(inst)]

    def step(m: Machine) -> None:
        entered, values = m.mask, m.values
        for parameter, argument in bindings:
            values[parameter] = values[argument]
        join = values[returned] = Join()
        m.calls.append(inst)
        body(m)
        m.calls.pop()
        join.resume(m, entered, results)

    return step
