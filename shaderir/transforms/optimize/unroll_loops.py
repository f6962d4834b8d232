"""Unrolling makes a counter constant, and with it the indices that keep a local array in memory."""

from itertools import chain

from shaderir import ir
from shaderir.core.types import Pointer, Space
from shaderir.ir.values import walk
from shaderir.transforms.analysis.control import continues_of, next_values, staying_condition, tests_passed
from shaderir.transforms.analysis.evaluation import evaluate
from shaderir.transforms.analysis.ranges import is_integer
from shaderir.transforms.budget import GROWTH_BUDGET, Budget
from shaderir.transforms.editing.blocks import clear_continuing, zeros
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.editing.single_exit import make_single_exit
from shaderir.transforms.optimize.simplify_control_flow import simplify_block, simplify_control
from shaderir.transforms.registry import transform

_MAX_ROUNDS = 256
_Known = dict[ir.Value, ir.Constant | None]  # None is for a value that is not constant.


@transform("unroll-loops")
@keeps_interface
def unroll_loops(
    module: ir.Module,
    *,
    unroll_budget: int = 96,
    array_budget: int = 8192,
    growth_budget: int = GROWTH_BUDGET,
) -> None:
    """Writes out every round of a loop whose count is known, if that takes few enough instructions.

    The limit is `unroll_budget`, or `array_budget` where the counter indexes a local variable or a value,
    which can then live in registers. The limits are lowered where the module would grow too large.
    Counters must be SSA values: run promote-variables first.
    """
    loops = {f: [inst for inst in f.walk() if isinstance(inst, ir.Loop)] for f in module.functions}
    limit = max(unroll_budget, array_budget)
    unroller = _Unroller(unroll_budget, Budget(module, max(growth_budget, limit)))
    limit = unroller.limit_that_fits(list(chain(*loops.values())), limit)
    for function, own_loops in loops.items():
        if unroller.unroll(own_loops, limit):
            simplify_block(function.body)


class _Unroller:
    def __init__(self, plain_limit: int, budget: Budget) -> None:
        self.plain_limit = plain_limit  # For a loop that indexes no local data.
        self.budget = budget
        self.known_rounds: dict[ir.Loop, int] = {}

    def limit_that_fits(self, loops: list[ir.Loop], limit: int) -> int:
        """Halves the limit on one loop until all the loops under it fit the budget together.

        To unroll only the first few of many like loops would be no use: their array would stay in memory.
        """
        measures = [self.measure(loop, limit) for loop in loops]
        sizes = [rounds * size for rounds, size in measures if rounds]
        while limit > 0 and sum(size for size in sizes if size <= limit) > self.budget.left:
            limit //= 2
        return limit

    def measure(self, loop: ir.Loop, limit: int) -> tuple[int | None, int]:
        """How often the loop goes round, or None if that is unknown or too often; and its size."""
        if not continues_of(loop):
            return None, 0
        size = len(walk(loop.blocks))
        if not _indexes_locals(loop):
            limit = min(limit, self.plain_limit)
        most_rounds = min(limit // size, _MAX_ROUNDS)
        rounds = self.known_rounds.get(loop) or _count_rounds(loop, most_rounds)
        if rounds is None or rounds > most_rounds:
            return None, size
        self.known_rounds[loop] = rounds
        return rounds, size

    def unroll(self, loops: list[ir.Loop], limit: int) -> bool:
        """Takes inner loops first, so that an outer one's size is known. Says whether it unrolled any."""
        pending = [(loop, limit) for loop in loops]
        changed = False
        while pending:
            loop, limit = pending.pop()
            if loop.block is None:
                continue
            rounds, size = self.measure(loop, limit)
            if rounds is None or (rounds - 1) * size > self.budget.left:
                continue
            if not make_single_exit(loop.body, continues_of(loop)):
                continue
            _unroll(loop, rounds)
            copied = loop.body.walk()
            # The estimate is high by all that was constant in a round, so the true growth is what is spent.
            self.budget.take(min(len(copied) - size, self.budget.left))
            # An inner loop's count may have depended on this counter. Its copies share the limit.
            inner = [inst for inst in copied if isinstance(inst, ir.Loop)]
            pending += [(copy, limit // len(inner)) for copy in inner]
            simplify_control(loop)
            changed = True
        return changed


def _indexes_locals(loop: ir.Loop) -> bool:
    """Whether knowing the parameters that start as constants would fix an index into local data."""
    pairs = zip(loop.body.parameters, loop.initial, strict=True)
    pending: list[ir.Value] = [p for p, start in pairs if isinstance(start, ir.Constant) and is_integer(p)]
    seen = set(pending)
    for value in pending:
        for user, position in value.uses:
            derived: ir.Value = user
            if isinstance(user, ir.Access) and position > 0:
                base = user.base.type
                if not isinstance(base, Pointer) or base.space is Space.FUNCTION:
                    return True
                continue
            if isinstance(user, ir.Loop):
                derived = user.body.parameters[position]
            if derived not in seen:
                seen.add(derived)
                pending.append(derived)
    return False


def _count_rounds(loop: ir.Loop, limit: int) -> int | None:
    """Runs the loop's constant part. Returns how often it goes round at most, if that is within the limit."""
    tests, steps = tests_passed(loop), next_values(loop)
    continues = continues_of(loop)
    passed_on: dict[ir.Value, ir.Value] = {}
    if len(continues) == 1:
        passed_on.update(zip(loop.continuing.parameters, continues[0].values, strict=True))

    def value_of(wanted: ir.Value, known: _Known) -> ir.Constant | None:
        """Evaluates with a stack of its own, as a chain of operands may be as long as the loop."""
        stack = [wanted]
        while stack:
            value = stack.pop()
            if value in known:
                continue
            if isinstance(value, ir.Instruction) and value.block in loop.blocks:
                sources = value.operands
            else:
                sources = [passed_on[value]] if value in passed_on else []
            if missing := [source for source in sources if source not in known]:
                stack += [value, *missing]
                continue
            constants = [constant for source in sources if (constant := known[source])]
            if not sources or len(constants) < len(sources):
                known[value] = value if isinstance(value, ir.Constant) else None
            else:
                known[value] = (
                    evaluate(value, constants) if isinstance(value, ir.Instruction) else constants[0]
                )
        return known[wanted]

    state = [value if isinstance(value, ir.Constant) else None for value in loop.initial]
    for rounds in range(limit + 1):
        known: _Known = dict(zip(loop.body.parameters, state, strict=True))
        outcomes = [(value_of(test, known), stays) for test, stays in tests]
        if any(outcome and outcome.value != stays for outcome, stays in outcomes):
            return rounds
        tests = [test for test, (outcome, _) in zip(tests, outcomes, strict=True) if outcome]
        if not tests:
            break
        state = [old and value_of(step, known) for old, step in zip(state, steps, strict=True)]
    return None


def _unroll(loop: ir.Loop, rounds: int) -> None:
    """Writes the rounds one after another into the body. The loop stays, as the target of their breaks."""
    *body, onward = loop.body
    *continuing, end = loop.continuing
    b, state, steps = ir.Builder.before(next(iter(loop.body))), loop.initial, next_values(loop)
    for _ in range(rounds + 1):
        values: dict[ir.Value, ir.Value] = dict(zip(loop.body.parameters, state, strict=True))
        if not _copy(body, values, b):
            break
        passed = [values.get(value, value) for value in onward.operands]
        values.update(zip(loop.continuing.parameters, passed, strict=True))
        _copy(continuing, values, b)
        if isinstance(end, ir.BreakIf):
            with b.when(values.get(end.condition, end.condition)):
                b.break_(*[values.get(value, value) for value in end.exit_values])
        state = [values.get(value, value) for value in steps]
    b.break_(
        *zeros(loop.results)
    )  # The body needs a terminator, though the last round always leaves earlier.
    for inst in (*body, onward):
        inst.erase()
    clear_continuing(loop)


def _copy(instructions: list[ir.Instruction], values: dict[ir.Value, ir.Value], b: ir.Builder) -> bool:
    """Copies what is not constant in this round. Stops, and returns False, where the round surely leaves."""
    for inst in instructions:
        operands = [values.get(operand, operand) for operand in inst.operands]
        if constant := evaluate(inst, operands):
            values[inst] = constant
            continue
        b.insert(ir.clone_instruction(inst, values))
        stays = staying_condition(inst)
        if stays is not None and isinstance(operands[0], ir.Constant) and operands[0].value != stays:
            return False
    return True
