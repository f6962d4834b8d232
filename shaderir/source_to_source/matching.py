"""Compares instructions that the source lowers to (old) with those of the module after its passes (new)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from shaderir import ir
from shaderir.core.diagnostics import Span

Pairs: TypeAlias = dict[ir.Value | ir.Function, ir.Value | ir.Function]


def same_operation(old: ir.Instruction, new: ir.Instruction) -> bool:
    """Whether they agree in all but their operands, names and blocks."""
    if old.__class__ is not new.__class__ or old.type is not new.type:
        return False
    if len(old.operands) != len(new.operands) or len(old.results) != len(new.results):
        return False
    if isinstance(old, ir.Call) and isinstance(new, ir.Call):
        return old.callee.name == new.callee.name
    return all(getattr(old, field) == getattr(new, field) for field in old.fields)


def override_expression(value: ir.Value) -> ir.Instruction | None:
    """The instruction at module scope that computes the value, unless the value is declared by name."""
    inst = value.owner if isinstance(value, ir.Result) else value
    if not isinstance(inst, ir.Instruction) or isinstance(inst, ir.Var):
        return None
    if isinstance(inst, ir.Override) and not inst.derived:
        return None
    return inst if inst.block is not None and isinstance(inst.block.owner, ir.Module) else None


class Match:
    """One comparison.

    A value that is defined outside the compared code is paired with whatever stands in its place. Whether
    the text's name for it still means that value is for `Scope.allows` to say.
    """

    def __init__(self) -> None:
        self.pairs: Pairs = {}
        self.difference: Span | None = None  # Where in the source the comparison failed.
        self._unchecked: list[tuple[ir.Instruction, ir.Instruction]] = []

    def instructions(self, old: Iterable[ir.Instruction], new: Iterable[ir.Instruction]) -> bool:
        return self._sequences(list(old), list(new)) and self._override_expressions()

    def operands(self, old: ir.Value, new: ir.Value) -> bool:
        return self._operands(old, new) and self._override_expressions()

    def operations(self, old: ir.Instruction, new: ir.Instruction) -> bool:
        if not same_operation(old, new):
            return False
        if isinstance(old, ir.Call) and isinstance(new, ir.Call):
            return self.pairs.setdefault(old.callee, new.callee) is new.callee
        return True

    def _sequences(self, old: list[ir.Instruction], new: list[ir.Instruction]) -> bool:
        if len(old) != len(new):
            self.difference = old[-1].span
            return False
        for old_inst, new_inst in zip(old, new, strict=True):
            if not self._instructions(old_inst, new_inst):
                self.difference = self.difference or old_inst.span
                return False
        return True

    def _instructions(self, old: ir.Instruction, new: ir.Instruction) -> bool:
        if not self.operations(old, new) or not all(map(self._operands, old.operands, new.operands)):
            return False
        for old_value, new_value in zip((old, *old.results), (new, *new.results), strict=True):
            if old_value.name != new_value.name or old_value.type is not new_value.type:
                return False
            self.pairs[old_value] = new_value
        for old_block, new_block in zip(old.blocks, new.blocks, strict=True):
            if new_block.parameters or not self._sequences(list(old_block), list(new_block)):
                return False
        return True

    def _operands(self, old: ir.Value, new: ir.Value) -> bool:
        if isinstance(old, ir.Constant) or isinstance(new, ir.Constant):
            return old == new
        if old in self.pairs:
            return self.pairs[old] is new
        self.pairs[old] = new
        if old_expression := override_expression(old):
            new_expression = override_expression(new)
            if new_expression is None:
                return False
            self._unchecked.append((old_expression, new_expression))
        return old.type is new.type

    def _override_expressions(self) -> bool:
        """Compares the override-expressions met so far, as their text stands where they are used."""
        while self._unchecked:
            if not self._instructions(*self._unchecked.pop()):
                return False
        return True
