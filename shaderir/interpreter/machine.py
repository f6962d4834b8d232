"""The state of one batch of workgroups as it runs.

Every value is an array whose first axis has an entry for each lane, or a single entry that all share.
Lanes outside the mask hold leftovers, which must reach neither memory nor a check.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shaderir.core.diagnostics import Diagnostic
from shaderir.core.errors import ArgumentError
from shaderir.core.types import Space
from shaderir.interpreter.faults import CheckError, Invocation, Kind, Triple
from shaderir.ir import Block, Instruction

Lanes: TypeAlias = Any  # An array, as above.
Mask: TypeAlias = NDArray[np.bool_]


_SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)


def checked_subgroup_size(size: Any) -> int:
    if not isinstance(size, int | np.integer) or size not in _SUBGROUP_SIZES:
        raise ArgumentError(f"subgroup_size is one of {', '.join(map(str, _SUBGROUP_SIZES))}, not {size!r}")
    return int(size)


class Options(NamedTuple):
    checks: frozenset[Kind]
    subgroup_size: int
    max_steps: int


class Run:
    """What the batches of one dispatch share.

    With `tolerated` checks, the first fault of each is kept in `faults`, and the run goes on without it.
    """

    def __init__(
        self, grid: Triple, workgroup_size: Triple, options: Options, tolerated: frozenset[Kind]
    ) -> None:
        self.grid = grid
        self.workgroup_size = workgroup_size
        self.options = options
        self.checks = set(options.checks)
        self.tolerated = tolerated
        self.faults: dict[Kind, CheckError] = {}
        self.rounds = 0  # Loop iterations, as the batches ran them.
        self.entered: set[Block] = set()  # The branches that some invocation has taken.

    def invocation(self, workgroup: int, local: int) -> Invocation:
        workgroup_id, local_id = _unravel(workgroup, self.grid), _unravel(local, self.workgroup_size)
        x, y, z = (
            w * size + i for w, size, i in zip(workgroup_id, self.workgroup_size, local_id, strict=True)
        )
        return Invocation((x, y, z), local_id, workgroup_id)

    def report(self, error: CheckError) -> None:
        if error.kind not in self.tolerated:
            raise error
        self.faults[error.kind] = error
        self.checks.discard(error.kind)


def _unravel(index: Any, sizes: Triple) -> tuple[Any, Any, Any]:
    return index % sizes[0], index // sizes[0] % sizes[1], index // (sizes[0] * sizes[1])


class Machine:
    def __init__(self, dispatch: Run, workgroups: range, values: list[Any]) -> None:
        self.dispatch = dispatch
        self.checks = dispatch.checks
        self.values = values  # By slot.
        self.workgroups = workgroups
        self.width = math.prod(dispatch.workgroup_size)
        self.lanes = np.arange(len(workgroups) * self.width)
        self.batch_index, self.local_index = np.divmod(self.lanes, self.width)
        self.everyone: Mask = np.ones(len(self.lanes), bool)
        self.mask = self.everyone  # Never empty, never changed in place, and `everyone` itself if it is full.
        self.subgroup_size = dispatch.options.subgroup_size
        self.subgroups_per_workgroup = -(-self.width // self.subgroup_size)
        self.subgroup_id, self.subgroup_lane = np.divmod(self.local_index, self.subgroup_size)
        self.subgroup_index = self.batch_index * self.subgroups_per_workgroup + self.subgroup_id
        self.stamps: dict[Space, Lanes] = {}  # See `races`.
        self.rounds = np.zeros(len(self.lanes), np.int64)  # Loop iterations, less `shared_rounds`.
        self.shared_rounds = self.all_rounds = 0
        self.loops: list[tuple[Instruction, int]] = []  # Those now running, with `all_rounds` at their start.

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
        return new if new is old else np.where(self.mask.reshape(-1, *[1] * (new.ndim - 1)), new, old)

    def first(self, condition: Lanes) -> int | None:
        """The first lane of the mask in which the condition holds."""
        found = condition & self.mask
        return int(found.argmax()) if found.any() else None

    def invocation(self, lane: int) -> Invocation:
        return self.dispatch.invocation(self.workgroups[lane // self.width], lane % self.width)

    def fail(
        self, kind: Kind, inst: Instruction, lane: int, message: str, variable: str | None, *notes: Diagnostic
    ) -> None:
        who = self.invocation(lane)
        diagnostic = Diagnostic(f"{message}, in {who}", inst.span, "error", notes)
        self.dispatch.report(CheckError(kind, diagnostic, variable, (who,)))

    def builtin_input(self, name: str) -> Lanes:
        return np.asarray(_INPUTS[name](self)).astype(np.uint32)


def at(value: Lanes, lane: int) -> Any:
    return value[lane if len(value) > 1 else 0]


def _local_id(m: Machine) -> Lanes:
    return np.stack(_unravel(m.local_index, m.dispatch.workgroup_size), axis=-1)


def _workgroup_id(m: Machine) -> Lanes:
    return np.stack(_unravel(m.workgroups.start + m.batch_index, m.dispatch.grid), axis=-1)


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
    "workgroup_index": lambda m: m.workgroups.start + m.batch_index,
    "num_workgroups": lambda m: [m.dispatch.grid],
    "subgroup_size": lambda m: [m.subgroup_size],
    "subgroup_invocation_id": lambda m: m.subgroup_lane,
    "subgroup_id": lambda m: m.subgroup_id,
    "num_subgroups": lambda m: [m.subgroups_per_workgroup],
}
