from collections import defaultdict
from collections.abc import Callable, Sequence

from shaderir import ir
from shaderir.transforms.analysis.control import breaks_in, continues_of, is_inside, is_visible_in_continuing
from shaderir.transforms.editing.blocks import clear_continuing
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.editing.single_exit import make_single_exit
from shaderir.transforms.registry import transform


@transform("promote-variables")
@keeps_interface
def promote_variables(module: ir.Module) -> None:
    """Turns local variables that are only loaded and stored whole into SSA values.

    Where paths meet, they become results of `if`, `switch` and `loop`, and parameters of a loop's blocks.
    """
    for function in module.functions:
        body = function.walk()
        variables = [inst for inst in body if isinstance(inst, ir.Var) and _is_promotable(inst)]
        if not variables:
            continue
        for inst in body:
            if inst.blocks and inst.block is not None:
                _merge_breaks(inst)
        _Promoter(variables).block(function.body)
        for variable in variables:
            variable.erase()


def _is_promotable(variable: ir.Var) -> bool:
    return all(isinstance(user, ir.Load | ir.Store) for user, _ in variable.uses)


def _merge_breaks(inst: ir.Instruction) -> None:
    """A uniform value would count as non-uniform once `if (lane == 0) { break; }` had to pass it on.

    In a loop that goes round, such a break makes all that is assigned there non-uniform anyway.
    """
    if isinstance(inst, ir.Loop) and not continues_of(inst):
        clear_continuing(inst)
        make_single_exit(inst.body, breaks_in(inst.body))
    elif isinstance(inst, ir.Switch):
        for case in inst.blocks:
            make_single_exit(case, breaks_in(case))


class _Meeting:
    """The jumps to one place, and what some variables hold at each."""

    def __init__(self, variables: Sequence[ir.Value]) -> None:
        self.variables = variables
        self.arrivals: list[tuple[ir.Instruction, list[ir.Value]]] = []


class _Promoter:
    def __init__(self, variables: list[ir.Var]) -> None:
        self.variables = set(variables)
        self.current: dict[ir.Value, ir.Value] = {}
        self.exits: dict[ir.Control | None, _Meeting] = {}
        self.continues: dict[ir.Control | None, _Meeting] = {}
        self.assigned: dict[ir.Instruction, list[ir.Value]] = defaultdict(list)  # Of those declared outside.
        for variable in variables:
            seen = {variable.parent}
            for user, _ in variable.uses:
                around = user.parent if isinstance(user, ir.Store) else None
                while around is not None and around not in seen:
                    seen.add(around)
                    self.assigned[around].append(variable)
                    around = around.parent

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
        at = old_count + isinstance(end, ir.BreakIf)
        end.set_operands([*end.operands[:at], *(self.current[v] for v in carried), *end.operands[at:]])

    def meet(
        self,
        meeting: _Meeting,
        is_visible: Callable[[ir.Value], bool],
        receive: Callable[[ir.Value], ir.Value],
    ) -> None:
        for index, variable in enumerate(meeting.variables if meeting.arrivals else ()):
            first, *others = [values[index] for _, values in meeting.arrivals]
            if all(other == first for other in others) and is_visible(first):
                self.current[variable] = first
                continue
            for jump, values in meeting.arrivals:
                jump.append_operand(values[index])
            self.assign(variable, receive(first))
