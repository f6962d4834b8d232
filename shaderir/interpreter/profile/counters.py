"""Counts, for each instruction, the lanes that run it and the memory that they touch."""

import math
from dataclasses import dataclass

import numpy as np

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.types import BOOL, Matrix, Space, SubgroupMatrix, Vector, scalar_of, shape_of
from shaderir.interpreter.lanes import Lanes, Mask
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import Memory
from shaderir.interpreter.profile.model import Model
from shaderir.interpreter.translation import Step
from shaderir.ir.intrinsics import INTRINSICS

_MULTIPLY_ADDS = ("fma", "dot", "dot4I8Packed", "dot4U8Packed")


@dataclass(slots=True)
class Counts:
    """For the whole dispatch, so a sampled workgroup counts for those that it stands for too."""

    lanes: float = 0
    warps: float = 0  # In which any lane is active.
    sectors_touched: float = 0
    sectors_needed: float = 0
    workgroup_accesses: float = 0
    bank_conflicts: float = 0


class Counters:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.counts: dict[ir.Instruction, Counts] = {}
        self.weight = 1.0  # How many workgroups each of those now running stands for.
        self._mask: Mask | None = None
        self._lanes = self._warps = 0

    def step_for(self, inst: ir.Instruction) -> Step:
        """The step that counts an instruction's runs."""

        def count(m: Machine) -> None:
            if m.mask is not self._mask:
                self._mask, self._lanes = m.mask, int(np.count_nonzero(m.mask))
                self._warps = _distinct_warps(m.subgroup_index[m.mask])
            self.counts[inst].lanes += self._lanes * self.weight
            self.counts[inst].warps += self._warps * self.weight

        self.counts[inst] = Counts()
        return count

    def clear(self) -> None:
        self.counts = {inst: Counts() for inst in self.counts}

    def __call__(
        self,
        m: Machine,
        inst: ir.Instruction,
        memory: Memory,
        lanes: Lanes,
        offsets: Lanes,
        size: int,
        _: bool,
    ) -> None:
        """Counts an access. Uniforms and an invocation's own variables have no cost in the model."""
        if memory.variable is None or not len(lanes):
            return
        space, warps, counts = memory.variable.type.space, m.subgroup_index[lanes], self.counts[inst]
        if space is Space.STORAGE:
            touched, needed = self.model.sectors(warps, offsets, size)
            counts.sectors_touched += touched * self.weight
            counts.sectors_needed += needed * self.weight
        elif space is Space.WORKGROUP and not _moves_subgroup_matrix(inst):
            conflicts = self.model.bank_conflicts(warps, m.subgroup_lane[lanes], offsets % memory.size, size)
            counts.workgroup_accesses += _distinct_warps(warps) * self.weight
            counts.bank_conflicts += conflicts * self.weight


def _distinct_warps(ascending: Lanes) -> int:
    return int(np.count_nonzero(np.diff(ascending))) + 1


def _moves_subgroup_matrix(inst: ir.Instruction) -> bool:
    """Each driver deals such a matrix out to the lanes in its own way, so its banks cannot be known."""
    return any(isinstance(value.type, SubgroupMatrix) for value in (inst, *inst.operands))


def operations(inst: ir.Instruction, lanes: int) -> float:
    """The arithmetic that one of a warp's lanes does for the instruction. A multiply-add counts as two."""
    match inst:
        case ir.Binary() | ir.Unary():
            name: ir.Op | str = inst.op
        case ir.Intrinsic():
            name = INTRINSICS[inst.opcode]
        case ir.Builtin():
            name = inst.builtin
        case _:
            return 0
    entry, types = builtins.lookup(name), [operand.type for operand in inst.operands]
    if entry is None or entry.effect is not builtins.Effect.PURE or scalar_of(inst.type) in (None, BOOL):
        return 0
    components = math.prod(shape_of(inst.type))
    match types:
        case [SubgroupMatrix(columns=terms), SubgroupMatrix(), *_]:
            return 2 * terms * components / lanes
        case [SubgroupMatrix(), *_]:
            return components / lanes
        case [Matrix(columns=terms), Matrix() | Vector()] | [Vector(size=terms), Matrix()] if (
            name is ir.Op.MUL
        ):
            return 2 * terms * components
        case [first, *_] if name in _MULTIPLY_ADDS:
            return 2 * (4 if str(name).endswith("Packed") else math.prod(shape_of(first)))
    return components
