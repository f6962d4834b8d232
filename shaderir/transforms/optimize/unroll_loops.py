from shaderir import ir
from shaderir.core.types import Pointer, Space
from shaderir.ir.values import walk
from shaderir.transforms.analysis.control import continues_of, next_values, staying_condition, tests_passed
from shaderir.transforms.analysis.evaluation import evaluate
from shaderir.transforms.analysis.ranges import is_integer
from shaderir.transforms.editing.blocks import clear_continuing, zeros
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.editing.single_exit import make_single_exit
from shaderir.transforms.optimize.simplify_control_flow import simplify_block, simplify_control
from shaderir.transforms.registry import transform

_MAX_ROUNDS = 256


@transform("unroll-loops")
@keeps_interface
def unroll_loops(module: ir.Module, *, unroll_budget: int = 96, array_budget: int = 8192) -> None:
    """Writes out every round of a loop whose count is known, if that takes few enough instructions.

    The limit is `unroll_budget`, or `array_budget` where the counter indexes a local variable or a value,
    which can then live in registers. Counters must be SSA values: run promote-variables first.
    """
    for function in module.functions:
        room = max(unroll_budget, array_budget)
        pending = [(inst, room) for inst in function.walk() if isinstance(inst, ir.Loop)]
        changed = False
        while pending:  # Inner loops come first, so that an outer one's size is known.
            loop, room = pending.pop()
            if loop.block is None or not continues_of(loop):
                continue
            budget = room if _indexes_locals(loop) else min(room, unroll_budget)
            rounds = _count_rounds(loop, min(budget // len(walk(loop.blocks)), _MAX_ROUNDS))
            if rounds is None or not make_single_exit(loop.body, continues_of(loop)):
                continue
            _unroll(loop, rounds)
            # An inner loop's count may have depended on this counter. Its copies share the budget.
            inner = [inst for inst in loop.body.walk() if isinstance(inst, ir.Loop)]
            pending += [(copy, room // len(inner)) for copy in inner]
            simplify_control(loop)
            changed = True
        if changed:
            simplify_block(function.body)


def _indexes_locals(loop: ir.Loop) -> bool:
    """Whether knowing the parameters that start as constants would fix an index into local data."""
    pairs = zip(loop.body.parameters, loop.initial, strict=True)
    pending: list[ir.Value] = [p for p, start in pairs if isinstance(start, ir.Constant) and is_integer(p)]
    seen = set(pending)
    for value in pending:
        for user, position in value.uses:
            derived: ir.Value = user
            if isinstance(user, ir.Access) and position > 0:
                if not isinstance(base := user.base.type, Pointer) or base.space is Space.FUNCTION:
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
    known: dict[ir.Value, ir.Constant | None] = {}

    def value_of(value: ir.Value) -> ir.Constant | None:
        value = passed_on.get(value, value)
        if isinstance(value, ir.Constant):
            return value
        if value not in known:
            known[value] = None
            if isinstance(value, ir.Instruction) and value.block in loop.blocks:
                operands = []
                for operand in value.operands:
                    if (constant := value_of(operand)) is None:
                        return None
                    operands.append(constant)
                known[value] = evaluate(value, operands)
        return known[value]

    state = [value_of(value) for value in loop.initial]
    for rounds in range(limit + 1):
        known = dict(zip(loop.body.parameters, state, strict=True))
        outcomes = [outcome.value == stays for test, stays in tests if (outcome := value_of(test))]
        if not all(outcomes):
            return rounds
        if not outcomes:
            break
        state = [old and value_of(step) for old, step in zip(state, steps, strict=True)]
    return None


def _unroll(loop: ir.Loop, rounds: int) -> None:
    """Leaves a loop that runs once, so that the breaks keep their meaning."""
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
    b.break_(*zeros(loop.results))  # Never reached: a test on a constant leaves before.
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
