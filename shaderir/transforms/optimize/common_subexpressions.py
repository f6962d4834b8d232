"""Value numbering: an instruction that repeats an earlier, visible one is replaced by it."""

from collections import Counter
from collections.abc import Hashable

from shaderir import ir
from shaderir.core.types import Matrix, Pointer, Space
from shaderir.ir import Op
from shaderir.transforms.analysis.control import continues_of
from shaderir.transforms.analysis.effects import has_effect, is_pure
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.registry import transform

_SYMMETRIC = frozenset([Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.EQ, Op.NE])


@transform("common-subexpressions")
@keeps_interface
def common_subexpressions(module: ir.Module) -> None:
    """Reuses a value that has already been computed, loaded or stored.

    A load is reused only with no store to its address space, call, atomic or barrier in between.
    Subgroup operations and derivatives are never merged, as other invocations may take part in the second.
    """
    for function in module.functions:
        _Numbering().block(function.body)


class _Numbering:
    def __init__(self) -> None:
        self.available: dict[Hashable, ir.Value] = {}  # A stack: leaving a block pops what it added.
        self.writes: Counter[Space | None] = Counter()  # How many writes were passed. None is for any space.

    def block(self, block: ir.Block) -> None:
        for inst in block:
            if isinstance(inst, ir.Control):
                self.control(inst)
            elif is_pure(inst):
                self.reuse(inst, _operation(inst))
            elif isinstance(inst, ir.Load):
                self.reuse(inst, self.contents(inst.pointer))
            elif isinstance(inst, ir.Store):
                self.writes[_space(inst.pointer)] += 1
                self.available[self.contents(inst.pointer)] = inst.value
            elif has_effect(inst):
                self.writes[None] += 1

    def control(self, control: ir.Control) -> None:
        outer = len(self.available)
        if isinstance(control, ir.Loop):
            self.writes[None] += 1  # An earlier round may have written.
            self.block(control.body)
            if continues_of(control) != [control.body.last]:
                self.forget(outer)  # An early `continue` may skip some of the body's values.
            self.block(control.continuing)
            self.forget(outer)
            return
        for block in control.blocks:
            self.block(block)
            self.forget(outer)

    def forget(self, keep: int) -> None:
        while len(self.available) > keep:
            self.available.popitem()

    def contents(self, pointer: ir.Value) -> Hashable:
        """A key for what the pointer points to now. It changes with each write that could reach there."""
        return pointer, self.writes[None], self.writes[_space(pointer)]

    def reuse(self, inst: ir.Instruction, key: Hashable) -> None:
        earlier = self.available.setdefault(key, inst)
        if earlier is not inst:
            inst.replace_with(earlier)


def _space(pointer: ir.Value) -> Space:
    assert isinstance(pointer.type, Pointer)
    return pointer.type.space


def _operation(inst: ir.Instruction) -> Hashable:
    """A key that is equal for two pure instructions that give the same value."""
    operands = inst.operands
    if isinstance(inst, ir.Binary) and inst.op in _SYMMETRIC:
        on_matrices = isinstance(operands[0].type, Matrix) or isinstance(operands[1].type, Matrix)
        return inst.op, tuple(operands) if on_matrices else frozenset(operands)
    return type(inst), inst.type, *operands, *[getattr(inst, field) for field in inst.fields]
