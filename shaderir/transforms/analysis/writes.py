"""Whether a part of a variable may have changed between two points of a function."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.builtins import Effect
from shaderir.core.types import Pointer, Space, Struct
from shaderir.ir.instructions import constant_index, path_of, root_of
from shaderir.ir.usage import callees_first


class Region(NamedTuple):
    """A whole variable, or one member of a variable that is a struct."""

    variable: ir.Value
    member: int | None


# None stands for a barrier or an atomic. There the writes of other invocations may come into view.
Change = Region | None


def region_of(pointer: ir.Value, indices: Sequence[ir.Value] = ()) -> Region:
    """The region that holds what a pointer points to, or the element of it that the indices choose."""
    variable, path = root_of(pointer), [*path_of(pointer), *indices]
    assert isinstance(variable.type, Pointer)
    is_member = bool(path) and isinstance(variable.type.store, Struct)
    return Region(variable, constant_index(path[0]) if is_member else None)


class Changes:
    """What each instruction may change of some module-scope variables.

    A call counts as writing all that its pointer arguments point to.
    """

    def __init__(self, module: ir.Module, variables: Collection[ir.Value]) -> None:
        self.variables = variables
        # IR that was read from SPIR-V may have several variables on one binding. They are the same memory.
        self.on_binding: dict[tuple[int | None, int], list[ir.Var]] = defaultdict(list)
        for inst in module.root:
            if isinstance(inst, ir.Var) and inst.binding is not None and inst in variables:
                self.on_binding[inst.group, inst.binding].append(inst)
        self.of_function: dict[ir.Function, set[Change]] = {}
        self.anywhere = History()
        for function in callees_first(module.functions):
            self.of_function[function] = {change for inst in function.walk() for change in self.of(inst)}
            self.anywhere.record(self.of_function[function])

    def of(self, inst: ir.Instruction) -> Collection[Change]:
        """This counts the functions that the instruction calls, but not the blocks nested in it."""
        changes: list[Change] = list(self.of_function[inst.callee]) if isinstance(inst, ir.Call) else []
        entry = builtins.lookup(inst.builtin) if isinstance(inst, ir.Builtin) else None
        if entry and (entry.effect is Effect.BARRIER or str(entry.name).startswith("atomic")):
            changes.append(None)
        if isinstance(inst, ir.Store | ir.Call) or (entry and entry.effect is Effect.WRITES):
            for operand in inst.operands:
                if isinstance(operand.type, Pointer):
                    changes += self._written_through(operand)
        return changes

    def _written_through(self, pointer: ir.Value) -> list[Region]:
        variable = root_of(pointer)
        regions = [region_of(pointer)] if variable in self.variables else []
        if isinstance(variable, ir.Var) and variable.binding is not None:
            aliases = self.on_binding.get((variable.group, variable.binding), [])
            regions += [Region(alias, None) for alias in aliases if alias is not variable]
        return regions

    def inside_controls(self, function: ir.Function) -> dict[ir.Instruction, set[Change]]:
        """What may change anywhere inside each `if`, `switch` and `loop`."""
        inside: dict[ir.Instruction, set[Change]] = defaultdict(set)
        for inst in reversed(function.walk()):
            if inst.parent:
                inside[inst.parent].update(inside[inst] if inst.blocks else self.of(inst))
        return inside

    def may_differ(self, region: Region, history: "History", since: int) -> bool:
        """Whether the region may hold something else than it did when `history.time` was `since`."""
        if history.wrote(region, since):
            return True
        assert isinstance(region.variable.type, Pointer)
        is_shared = region.variable.type.space is not Space.PRIVATE
        return is_shared and history.synchronized(since) and self.anywhere.wrote(region, since=0)


class History:
    """The changes that a walk through a function has passed, each with the last time that it was seen."""

    def __init__(self) -> None:
        self.time = 0
        self._changes: dict[Change, int] = {}
        self._variables: dict[ir.Value, int] = {}  # When any region of each was written.

    def record(self, changes: Iterable[Change]) -> None:
        self.time += 1
        for change in changes:
            self._changes[change] = self.time
            if change is not None:
                self._variables[change.variable] = self.time

    def wrote(self, region: Region, since: int) -> bool:
        if region.member is None:
            return self._variables.get(region.variable, 0) > since
        whole = Region(region.variable, None)
        return max(self._changes.get(region, 0), self._changes.get(whole, 0)) > since

    def synchronized(self, since: int) -> bool:
        return self._changes.get(None, 0) > since
