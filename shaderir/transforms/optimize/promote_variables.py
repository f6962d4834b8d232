"""Values in SSA form are what the other optimisations see through; memory is opaque to most of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

from shaderir import ir
from shaderir.transforms.analysis.control import (
    breaks_in,
    continues_of,
    exits_of,
    is_inside,
    is_visible_in_continuing,
)
from shaderir.transforms.editing.blocks import clear_continuing
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.editing.single_exit import make_single_exit
from shaderir.transforms.registry import transform

# A variable that is assigned inside an `if`, `switch` or `loop` is passed on by every jump out of it. Many
# variables under many jumps would need a quadratic number of operands. So each variable may add a number
# in proportion to its uses, and beyond that all of a module's variables share a fixed allowance.
_OPERANDS_PER_USE = 8
_SPARE_OPERANDS = 10_000


@transform("promote-variables")
@keeps_interface
def promote_variables(module: ir.Module) -> None:
    """Turns local variables that are only loaded and stored whole into SSA values.

    Where paths meet, they become results of `if`, `switch` and `loop`, and parameters of a loop's blocks.
    A variable stays in memory if very many jumps would have to pass it on.
    """
    chooser = _Chooser()
    for function in module.functions:
        body = function.walk()
        variables = [inst for inst in body if isinstance(inst, ir.Var) and _is_promotable(inst)]
        if not variables:
            continue
        for inst in body:
            if inst.blocks and inst.block is not None:
                _merge_breaks(inst)
        chosen = chooser.choose(variables)
        _Promoter(chosen).block(function.body)
        for variable in chosen:
            variable.erase()


def _is_promotable(variable: ir.Var) -> bool:
    return all(isinstance(user, ir.Load | ir.Store) for user, _ in variable.uses)


def _merge_breaks(inst: ir.Instruction) -> None:
    """Turns the early breaks of a switch, or of a loop that runs once, into `if` and `else`.

    Otherwise `if lane == 0 { break; }` would have to pass on every promoted variable, and WGSL's uniformity
    analysis would count them all as non-uniform afterwards. A loop that goes round needs no such care: there
    the break makes all that the loop assigns non-uniform even before promotion.
    """
    if isinstance(inst, ir.Loop) and not continues_of(inst):
        clear_continuing(inst)
        make_single_exit(inst.body, breaks_in(inst.body))
    elif isinstance(inst, ir.Switch):
        for case in inst.blocks:
            make_single_exit(case, breaks_in(case))


class _Chooser:
    """Picks the variables whose promotion adds few enough operands."""

    def __init__(self) -> None:
        self.spare = _SPARE_OPERANDS
        self.jumps = cache(_jumps)

    def choose(self, variables: list[ir.Var]) -> dict[ir.Var, list[ir.Instruction]]:
        """Gives each chosen variable with the control instructions that must pass it on."""
        controls = {variable: self.controls_that_assign(variable) for variable in variables}
        return {variable: found for variable, found in controls.items() if found is not None}

    def controls_that_assign(self, variable: ir.Var) -> list[ir.Instruction] | None:
        """The branches and loops between a variable and its stores, or None if they have too many jumps."""
        found: dict[ir.Instruction, None] = {}
        allowance = _OPERANDS_PER_USE * len(variable.uses)
        if isinstance(loop := variable.parent, ir.Loop) and _is_used_in_continuing(variable, loop):
            allowance -= self.jumps(loop)
        for user, _ in variable.uses:
            around = user.parent if isinstance(user, ir.Store) else None
            while isinstance(around, ir.Control) and around is not variable.parent and around not in found:
                found[around] = None
                allowance -= self.jumps(around)
                if allowance + self.spare < 0:
                    self.spare = 0  # The search itself has cost that much, and must not be repeated.
                    return None
                around = around.parent
        if allowance + self.spare < 0:
            return None
        self.spare += min(allowance, 0)
        return list(found)


def _is_used_in_continuing(variable: ir.Var, loop: ir.Loop) -> bool:
    """Then every `continue` must pass on the variable, although the loop's body declares it."""
    for user in variable.users:
        while user.parent is not loop and user.parent is not None:
            user = user.parent
        if user.block is loop.continuing:
            return True
    return False


def _jumps(control: ir.Control) -> int:
    """How often the promoter handles a variable that is assigned inside the instruction."""
    continues = continues_of(control) if isinstance(control, ir.Loop) else []
    return max(len(exits_of(control)) + len(continues), len(control.blocks))


class _Meeting:
    """The jumps to one place, and what some variables hold at each."""

    def __init__(self, variables: Sequence[ir.Value]) -> None:
        self.variables = variables
        self.arrivals: list[tuple[ir.Instruction, list[ir.Value]]] = []


class _Promoter:
    """Walks a function in order, and keeps the value that each variable holds at the current point."""

    def __init__(self, chosen: dict[ir.Var, list[ir.Instruction]]) -> None:
        self.variables = chosen
        self.current: dict[ir.Value, ir.Value] = {}
        self.exits: dict[ir.Control | None, _Meeting] = {}
        self.continues: dict[ir.Control | None, _Meeting] = {}
        # For each control instruction, the variables that are declared outside it and assigned inside.
        self.assigned: dict[ir.Instruction, list[ir.Value]] = defaultdict(list)
        for variable, controls in chosen.items():
            for control in controls:
                self.assigned[control].append(variable)

    def block(self, block: ir.Block) -> None:
        current = self.current
        for inst in block:
            if isinstance(inst, ir.Load):
                if inst.operands[0] in current:
                    inst.replace_with(current[inst.operands[0]])
            elif isinstance(inst, ir.Store):
                if inst.operands[0] in current:
                    self.assign(*inst.operands)
                    inst.erase()
            elif isinstance(inst, ir.Var):
                if inst in self.variables:
                    self.assign(inst, inst.initializer or ir.Constant.zero(inst.type.store))
            elif isinstance(inst, ir.Control):
                self.control(inst)
            elif isinstance(inst, ir.Yield | ir.Break | ir.BreakIf | ir.Continue):
                meeting = (self.continues if isinstance(inst, ir.Continue) else self.exits)[inst.target]
                meeting.arrivals.append((inst, [current[variable] for variable in meeting.variables]))

    def assign(self, variable: ir.Value, value: ir.Value) -> None:
        if value.name is None and not isinstance(value, ir.Constant):
            value.name = variable.name
        self.current[variable] = value

    def control(self, control: ir.Control) -> None:
        before = {variable: self.current[variable] for variable in self.assigned[control]}
        exits = self.exits[control] = _Meeting(self.assigned[control])
        if isinstance(control, ir.Loop):
            self.loop(control)
        else:
            for block in control.blocks:
                self.current.update(before)
                self.block(block)
        self.current.update(before)
        self.meet(
            exits,
            is_visible=lambda value: not is_inside(value, control),
            receive=lambda like: control.add_result(like.type),
        )

    def loop(self, loop: ir.Loop) -> None:
        carried, old_count = self.assigned[loop], len(loop.body.parameters)
        for variable in carried:
            loop.append_operand(initial := self.current[variable])
            self.assign(variable, loop.body.add_parameter(ir.Parameter(initial.type)))
        # The continuing block can also see the variables that the body declares.
        used_later = dict.fromkeys(value for inst in loop.continuing.walk() for value in inst.operands)
        declared = [
            v for v in used_later if isinstance(v, ir.Var) and v in self.variables and v.block is loop.body
        ]
        continues = self.continues[loop] = _Meeting([*carried, *declared])
        self.block(loop.body)
        self.meet(
            continues,
            is_visible=lambda value: is_visible_in_continuing(value, loop),
            receive=lambda like: loop.continuing.add_parameter(ir.Parameter(like.type)),
        )
        self.block(loop.continuing)
        end = loop.continuing.last
        assert end is not None
        at = old_count + 1 if isinstance(end, ir.BreakIf) else old_count  # `break_if` starts with its test.
        end.set_operands([*end.operands[:at], *(self.current[v] for v in carried), *end.operands[at:]])

    def meet(
        self,
        meeting: _Meeting,
        is_visible: Callable[[ir.Value], bool],
        receive: Callable[[ir.Value], ir.Value],
    ) -> None:
        """Makes the jumps pass each variable that differs among them, to a value that `receive` adds."""
        if not meeting.arrivals:
            return
        for index, variable in enumerate(meeting.variables):
            first, *others = [values[index] for _, values in meeting.arrivals]
            if all(other == first for other in others) and is_visible(first):
                self.current[variable] = first
                continue
            for jump, values in meeting.arrivals:
                jump.append_operand(values[index])
            self.assign(variable, receive(first))
