"""Turns instructions into steps: closures that read and write the slots of a machine."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from shaderir.core import builtins
from shaderir.core.types import scalar_of
from shaderir.host.prints import spell
from shaderir.interpreter import doubts
from shaderir.interpreter.lanes import Doubted, Lanes, at, plain
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import from_constant
from shaderir.ir import Bitcast, Block, Builtin, Constant, Function, Instruction, Store, Value
from shaderir.ir.instructions import root_of

# A step returns True if no lane goes on to the next one.
Step: TypeAlias = Callable[[Machine], bool | None]
_Rule = TypeVar("_Rule", bound=Callable[..., Step | None])
_RULES: dict[type[Instruction] | str, Callable[..., Step | None]] = {}


def translates(*kinds: type[Instruction] | str) -> Callable[[_Rule], _Rule]:
    """Registers `rule(translator, inst)` for classes of instruction, or for builtins by name."""

    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


class Translator:
    def __init__(self, find_nan: bool, counter: Callable[[Instruction], Step] | None = None) -> None:
        self.counter = counter  # Makes a step that runs before each instruction's own.
        self.find_nan = find_nan
        self.float_sums: set[Instruction] = set()  # The atomics whose largest sum is to be noted.
        self.initial: list[Any] = []  # What each slot starts with.
        self.functions: dict[Function, Step] = {}
        # Variables that are only loaded and stored whole live in their slots, where one entry can go on
        # serving all lanes. Each has a second slot, given here, for the mask under which it was declared.
        self.registers: dict[Value, int] = {}
        self.slot_of: dict[Hashable, int] = {}

    def slot(self, key: Hashable) -> int:
        """For a value, or for any other state that steps share."""
        if key not in self.slot_of:
            self.slot_of[key] = len(self.initial)
            self.initial.append(from_constant(key.type, key.data) if isinstance(key, Constant) else None)
        return self.slot_of[key]

    def slots(self, values: list[Any]) -> list[int]:
        return [self.slot(value) for value in values]

    def block(self, block: Block) -> Step:
        steps = []
        for inst in block:
            if self.counter:
                steps.append(self.counter(inst))
            rule = _RULES.get(inst.builtin) if isinstance(inst, Builtin) else None
            if step := (rule or _RULES[inst.__class__])(self, inst):
                steps.append(step)

        def run(m: Machine) -> None:
            for step in steps:
                if step(m):
                    return

        return run

    def computing(
        self, inst: Instruction, compute: Callable[..., Lanes], flow: doubts.Flow = doubts.mixed
    ) -> Step:
        """The step that gives `inst` the value `compute(machine, *operands)`."""
        result, operands = self.slot(inst), self.slots(inst.operands)
        if self.find_nan and _is_float(inst) and not isinstance(inst, Bitcast):
            compute = _watched(inst, compute)

        def step(m: Machine) -> None:
            values = m.values
            given = [values[operand] for operand in operands]
            if m.doubting and any(isinstance(value, Doubted) for value in given):
                values[result] = flow(m, inst, compute, given)
            else:
                values[result] = compute(m, *given)

        return step


def _is_float(value: Value) -> bool:
    scalar = scalar_of(value.type)
    return scalar is not None and scalar.is_float


def _anywhere(flags: Lanes) -> Lanes:
    return flags.reshape(len(flags), -1).any(axis=1)


def _destination(value: Value) -> str | None:
    """The name of the value, or of the variable that its statement goes on to put it in."""
    while not value.name and value.uses:
        user = value.users[0]
        if isinstance(user, Store):
            return root_of(user.pointer).name
        value = user
    return value.name


def _watched(inst: Instruction, compute: Callable[..., Lanes]) -> Callable[..., Lanes]:
    """Reports a NaN or an infinity that is made here, and not one that is handed on from memory."""
    if any(scalar_of(operand.type) is None for operand in inst.operands):
        return compute
    entry = builtins.lookup(inst.builtin) if isinstance(inst, Builtin) else None

    def given(m: Machine, flags: Lanes) -> Lanes:
        lanes = _anywhere(flags)
        return (
            np.isin(m.subgroup_index, m.subgroup_index[lanes & m.mask])
            if entry and entry.convergent
            else lanes
        )

    def watched(m: Machine, *operands: Lanes) -> Lanes:
        computed = compute(m, *operands)
        result, operands = plain(computed), tuple(map(plain, operands))
        if np.isfinite(result).all():
            return computed
        nan, infinity = _anywhere(np.isnan(result)), _anywhere(np.isinf(result))
        for operand in operands:
            nan, infinity = nan & ~given(m, np.isnan(operand)), infinity & ~given(m, ~np.isfinite(operand))
        if (lane := m.first(nan | infinity)) is not None:
            what, name = "a NaN" if at(nan, lane) else "an infinity", _destination(inst)
            sources = " and ".join(spell(at(operand, lane).T) for operand in operands)
            named = f" for '{name}'" if name else ""
            m.fail("nan", inst, lane, f"{what} is produced{named} from {sources}", name)
        return computed

    return watched
