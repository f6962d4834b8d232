"""Mark and sweep: what has an effect is live, and so is all that something live needs."""

from collections import defaultdict

from shaderir import ir
from shaderir.core.types import Space
from shaderir.ir.instructions import root_of
from shaderir.ir.usage import callees_first
from shaderir.transforms.analysis.control import Join, joins_of
from shaderir.transforms.analysis.effects import has_effect
from shaderir.transforms.editing.blocks import drop_values, remove_functions
from shaderir.transforms.editing.interface import is_set_by_host, keeps_interface
from shaderir.transforms.registry import transform

_UNSEEN_SPACES = (Space.FUNCTION, Space.PRIVATE, Space.WORKGROUP)


@transform("dead-code")
@keeps_interface
def dead_code(module: ir.Module) -> None:
    """Removes all that no effect depends on: values, results, parameters, branches, loops and functions.

    Variables that are only written go too. Entry points, bindings and overrides stay, and so does every
    function of a module that has no entry point.
    """
    kept = module.entry_points or module.functions
    marker = _Marker(module, kept)
    marker.mark()
    remove_functions(module, set(module.functions) - marker.live)
    for inst in module.walk():
        if inst.block is None:
            continue
        if inst in marker.joins:
            drop_values(marker.joins[inst], lambda value: value not in marker.live)
        elif inst not in marker.live:
            inst.erase()


def _unseen_variable(inst: ir.Instruction) -> ir.Var | None:
    """The variable that a store writes, if the host cannot see it. Such a store matters only to loads."""
    variable = root_of(inst.pointer) if isinstance(inst, ir.Store) else None
    return variable if isinstance(variable, ir.Var) and variable.type.space in _UNSEEN_SPACES else None


class _Marker:
    """Everything is dead until something live needs it, so values that only feed each other stay dead."""

    def __init__(self, module: ir.Module, kept: list[ir.Function]) -> None:
        self.live: set[ir.Value | ir.Function] = set()
        self.joins: dict[ir.Instruction, list[Join]] = {}  # Of each control instruction that is live.
        # What each thing keeps alive besides its operands. A variable needs its stores, a function its
        # effects, and a result the values that are passed for it.
        self.needs: dict[ir.Value | ir.Function, list[ir.Value]] = defaultdict(list)
        self.pending: list[ir.Value | ir.Function] = [
            inst for inst in module.root if isinstance(inst, ir.Override) or is_set_by_host(inst)
        ]
        self.pending += kept
        effectful: set[ir.Function] = set()
        for function in callees_first(kept):
            for inst in function.walk():
                if isinstance(inst, ir.Return) or inst is function.body.last:
                    self.needs[function].append(inst)
                elif has_effect(inst) and (not isinstance(inst, ir.Call) or inst.callee in effectful):
                    variable = _unseen_variable(inst)
                    self.needs[variable or function].append(inst)
                    if variable is None or variable.type.space is not Space.FUNCTION:
                        effectful.add(function)

    def mark(self) -> None:
        pending = self.pending
        while pending:
            item = pending.pop()
            if type(item) is ir.Constant or item in self.live:
                continue
            self.live.add(item)
            pending += self.needs.get(item, ())
            if isinstance(item, ir.Instruction):
                self.instruction(item)
            elif isinstance(item, ir.Result):
                pending.append(item.owner)

    def instruction(self, inst: ir.Instruction) -> None:
        pending = self.pending
        if parent := inst.parent:
            pending.append(parent)
        if isinstance(inst, ir.BreakIf):
            pending.append(inst.condition)
        elif isinstance(inst, ir.Unreachable):
            if inst.previous:  # This is the `if`, `switch` or `loop` that never goes on.
                pending.append(inst.previous)
        elif isinstance(inst, ir.Return) or not isinstance(inst, ir.Terminator | ir.Loop):
            # Other jumps, and loops, only pass values on. Each of those is live only if its receiver is.
            pending += inst.operands
        if isinstance(inst, ir.Call):
            pending.append(inst.callee)
        elif isinstance(inst, ir.Control):
            self.control(inst)

    def control(self, control: ir.Control) -> None:
        self.pending += [block.last for block in control.blocks if block.last]
        self.joins[control] = joins_of(control)
        for join in self.joins[control]:
            self.pending += [source for source, _ in join.sources]
            for index, value in enumerate(join.values):
                self.needs[value] = join.incoming(index)
                if value in self.live:
                    self.pending += self.needs[value]
