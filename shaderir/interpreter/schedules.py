"""Runs a dispatch in other orders than lockstep, and reports a result that depends on the order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shaderir import ir
from shaderir.core.diagnostics import Diagnostic, note
from shaderir.core.types import Scalar, Type
from shaderir.host.faults import CheckError
from shaderir.interpreter.images import type_of_bytes
from shaderir.interpreter.lanes import Lanes
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import ORIGIN, Memory, path_to, scalars_in, viewed_as

Contents: TypeAlias = Mapping[ir.Var, NDArray[np.uint8]]

MOST_SCHEDULES = 1000
# Workgroups that can see each other's work run in up to this many turns. Those of one turn run together.
WORKGROUP_TURNS = 64
_ROUNDING = {2: 2e-2, 4: 1e-4, 8: 1e-12}  # Of a sum of floats, relative to its size, by the bytes of a float.


class Schedule:
    """Number 0 is forward, 1 is reversed, and each later one is shuffled with its number as the seed."""

    def __init__(self, number: int, reorders_workgroups: bool) -> None:
        self.number, self.reorders_workgroups = number, reorders_workgroups
        self._random = np.random.default_rng(number)

    def again(self) -> "Schedule":
        """One that gives the same orders from the start."""
        return Schedule(self.number, self.reorders_workgroups)

    def arrange(self, items: Any) -> Any:
        if self.number < 2:
            return items[::-1] if self.number else items
        return self._random.permutation(items)

    def named_in(self, error: CheckError) -> CheckError:
        """The same fault, with a note that it took this schedule to bring it about."""
        cause = note(
            f"this happens when subgroups and workgroups run one at a time, {self}, but not in lockstep"
        )
        diagnostic = error.diagnostics[0]._replace(notes=(cause, *error.diagnostics[0].notes))
        return CheckError(error.kind, diagnostic, error.variable, error.invocations, error.stack)

    def __str__(self) -> str:
        return ("in order", "in reverse", f"shuffled with seed {self.number}")[min(self.number, 2)]


class Difference:
    """A scalar that a schedule leaves otherwise than lockstep does. As an observer, it finds the writer."""

    def __init__(self, variable: ir.Var, type_: Type, offset: int, expected: Any, found: Any) -> None:
        self.type = type_
        self.variable, self.offset, self.expected, self.found = variable, offset, expected, found
        self.last_write: tuple[ir.Instruction, Any] | None = None

    def __call__(
        self,
        m: Machine,
        inst: ir.Instruction,
        memory: Memory,
        lanes: Lanes,
        offsets: Lanes,
        size: int,
        write: bool,
    ) -> None:
        if write and memory.variable is self.variable:
            writers = lanes[((offsets <= self.offset) & (self.offset < offsets + size)).any(axis=1)]
            if len(writers):
                self.last_write = inst, m.invocation(int(writers[-1]))

    def error(self, schedule: Schedule, atomics: Sequence[ir.Instruction]) -> CheckError:
        name = self.variable.name
        place = f"{name}{path_to(self.type, self.offset)}"
        message = (
            f"the result depends on the order of execution: '{place}' is {self.expected} in lockstep, but "
            f"{self.found} when subgroups and workgroups run one at a time, {schedule}"
        )
        inst, who = self.last_write or (self.variable, None)
        message += f"; it is written here by {who}" if who else ""
        notes = [
            note("what this atomic gives may depend on the order", atomic.span) for atomic in atomics[:3]
        ]
        diagnostic = Diagnostic(message, inst.span, "error", tuple(notes))
        return CheckError("schedule", diagnostic, name, (who,) if who else ())


def differences(expected: Contents, found: Contents, largest_float_sum: float) -> Iterator[Difference]:
    """The first in each group of scalars. If floats were summed by atomics, their rounding is let pass."""
    for variable, data in expected.items():
        if np.array_equal(data, found[variable]):
            continue
        type_ = type_of_bytes(variable, data)
        for scalar, offsets in scalars_in(type_, ORIGIN, len(data)):
            old, new = (
                viewed_as(one, scalar)[offsets // scalar.dtype.itemsize] for one in (data, found[variable])
            )
            differs = (old != new) & ((old == old) | (new == new))  # Any NaN is as good as another.
            if largest_float_sum:
                differs &= ~_within_rounding(scalar, old, new, largest_float_sum)
            if differs.any():
                index = differs.argmax()
                yield Difference(variable, type_, int(offsets[index]), old[index], new[index])


def _within_rounding(scalar: Scalar, old: Lanes, new: Lanes, largest_sum: float) -> Lanes:
    """An integer may hold the bits of a float, where a compare-exchange loop does the adding."""
    size = scalar.dtype.itemsize
    if size not in _ROUNDING:
        return np.False_
    old, new = old.view(f"f{size}"), new.view(f"f{size}")
    close = np.isclose(old, new, rtol=_ROUNDING[size], atol=_ROUNDING[size] * largest_sum)
    # The bits of small counts are subnormal floats, and all of those are close to each other.
    return close if scalar.is_float else close & (np.maximum(abs(old), abs(new)) >= np.finfo(old.dtype).tiny)
