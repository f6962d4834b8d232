"""The state of one batch of workgroups as it runs."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shaderir.core.diagnostics import Diagnostic
from shaderir.core.types import Space
from shaderir.host.faults import CheckError, Invocation, Kind
from shaderir.interpreter.frames import call_stack
from shaderir.interpreter.lanes import Doubted, Lanes, Mask, marks_of, plain
from shaderir.interpreter.run import Run, unravel
from shaderir.ir import Call, Instruction


class Turns(Protocol):
    """Where the subgroups of a workgroup run one at a time, each on a machine of its own: see `schedules`."""

    shared: dict[Instruction, Any]  # The memory of each workgroup variable.

    def wait_at_barrier(self) -> None: ...

    def let_others_run(self) -> None: ...


class Machine:
    """Runs the invocations with the local indices `part`, by default all, of each of the workgroups."""

    def __init__(
        self,
        dispatch: Run,
        workgroups: NDArray[np.int64],
        values: list[Any],
        part: range | None = None,
        turns: Turns | None = None,
    ) -> None:
        self.dispatch = dispatch
        self.checks = dispatch.checks
        self.values = values  # By slot.
        self.workgroups = workgroups
        self.turns = turns
        self.width = math.prod(dispatch.workgroup_size)
        part = part or range(self.width)
        self.lanes = np.arange(len(workgroups) * len(part))
        self.batch_index, place = np.divmod(self.lanes, len(part))
        self.local_index = place + part.start
        self.workgroup_index = workgroups[self.batch_index]
        self.everyone: Mask = np.ones(len(self.lanes), bool)
        self.mask = self.everyone  # Never empty, never changed in place, and `everyone` itself if it is full.
        self.subgroup_size = dispatch.options.subgroup_size
        self.subgroup_id, self.subgroup_lane = np.divmod(self.local_index, self.subgroup_size)
        subgroups_each = -(-len(part) // self.subgroup_size)
        self.subgroup_count = len(workgroups) * subgroups_each
        self.subgroup_index = self.batch_index * subgroups_each + place // self.subgroup_size
        self.stamps: dict[Space, Lanes] = {}  # See `races`.
        self.doubting = False  # Whether any value may be `Doubted`. Until then, nothing looks for one.
        self.rounds = np.zeros(len(self.lanes), np.int64)  # Loop iterations, less `shared_rounds`.
        self.shared_rounds = self.all_rounds = 0
        # The running loops, each with `all_rounds` at its start.
        self.loops: list[tuple[Instruction, int]] = []
        self.calls: list[Call] = []

    def active(self, value: Lanes) -> Lanes:
        """One entry for each lane of the mask."""
        if len(value) != len(self.lanes):
            return np.broadcast_to(value, (int(np.count_nonzero(self.mask)), *value.shape[1:]))
        return value if self.mask is self.everyone else value[self.mask]

    def spread(self, value: Lanes) -> Lanes:
        """The reverse of `active`."""
        if self.mask is self.everyone:
            return value
        full = np.zeros((len(self.lanes), *value.shape[1:]), value.dtype)
        full[self.mask] = value
        return full

    def blend(self, new: Lanes, old: Lanes) -> Lanes:
        """`new` in the lanes of the mask, and `old` in the others."""
        if new is old:
            return new
        if self.doubting and (isinstance(new, Doubted) or isinstance(old, Doubted)):
            return Doubted(self.blend(plain(new), plain(old)), self.blend(marks_of(new), marks_of(old)))
        return np.where(self.mask.reshape(-1, *[1] * (new.ndim - 1)), new, old)

    def first(self, condition: Lanes) -> int | None:
        """The first lane of the mask in which the condition holds."""
        found = condition & self.mask
        return int(found.argmax()) if found.any() else None

    def invocation(self, lane: int) -> Invocation:
        return self.dispatch.invocation(int(self.workgroup_index[lane]), int(self.local_index[lane]))

    def fail(
        self, kind: Kind, inst: Instruction, lane: int, message: str, variable: str | None, *notes: Diagnostic
    ) -> None:
        def describe() -> CheckError:
            who = self.invocation(lane)
            diagnostic = Diagnostic(f"{message}, in {who}", inst.span, "error", notes)
            return self.with_stack(CheckError(kind, diagnostic, variable, (who,)), inst, lane)

        self.dispatch.report(kind, (inst,), describe)

    def with_stack(self, error: CheckError, inst: Instruction, lane: int) -> CheckError:
        """Adds the call stack of the lane, which is at `inst`. An inactive lane is somewhere else."""
        if not self.mask[lane] or self.dispatch.tolerated:
            return error

        def value_of(key: object) -> Any:
            return self.values[self.dispatch.slots[key]] if key in self.dispatch.slots else None

        stack, notes = call_stack(inst, self.calls, value_of, lane, self.invocation(lane))
        diagnostic = error.diagnostics[0]._replace(notes=(*error.diagnostics[0].notes, *notes))
        return CheckError(error.kind, diagnostic, error.variable, error.invocations, stack)

    def builtin_input(self, name: str) -> Lanes:
        return np.asarray(_INPUTS[name](self)).astype(np.uint32)


def _local_id(m: Machine) -> Lanes:
    return np.stack(unravel(m.local_index, m.dispatch.workgroup_size), axis=-1)


def _workgroup_id(m: Machine) -> Lanes:
    return np.stack(unravel(m.workgroup_index, m.dispatch.grid), axis=-1)


def _global_id(m: Machine) -> Lanes:
    return _workgroup_id(m) * m.dispatch.workgroup_size + _local_id(m)


def _global_index(m: Machine) -> Lanes:
    x, y, _ = np.multiply(m.dispatch.grid, m.dispatch.workgroup_size)
    return _global_id(m) @ (1, x, x * y)


_INPUTS: dict[str, Callable[[Machine], Any]] = {
    "local_invocation_id": _local_id,
    "local_invocation_index": lambda m: m.local_index,
    "global_invocation_id": _global_id,
    "global_invocation_index": _global_index,
    "workgroup_id": _workgroup_id,
    "workgroup_index": lambda m: m.workgroup_index,
    "num_workgroups": lambda m: [m.dispatch.grid],
    "subgroup_size": lambda m: [m.subgroup_size],
    "subgroup_invocation_id": lambda m: m.subgroup_lane,
    "subgroup_id": lambda m: m.subgroup_id,
    "num_subgroups": lambda m: [-(-m.width // m.subgroup_size)],
}
