"""What the batches of one dispatch share: its options, and the faults that have been found."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.host.faults import CheckError, Invocation, Kind, Triple
from shaderir.interpreter.hindsight import Hindsight
from shaderir.ir import Block, Instruction

DEFAULT_CHECKS: frozenset[Kind] = frozenset(["bounds", "race", "lane", "barrier", "steps", "assert"])
ALL_CHECKS: frozenset[Kind] = DEFAULT_CHECKS | {"nan", "uninitialized", "skipped"}
# What `checks=False` stands for. An assertion is the shader's own, and fails on a device too.
NO_CHECKS: Mapping[str, bool] = dict.fromkeys(ALL_CHECKS - {"assert"}, False)
MOST_FAULTS = 100
_SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)


def checked_subgroup_size(size: Any) -> int:
    if not isinstance(size, int | np.integer) or size not in _SUBGROUP_SIZES:
        raise ArgumentError(f"subgroup_size is one of {', '.join(map(str, _SUBGROUP_SIZES))}, not {size!r}")
    return int(size)


def checked_max_steps(steps: Any) -> int:
    if not isinstance(steps, int | np.integer) or not 0 < steps < 1 << 62:
        raise ArgumentError(f"max_steps is a whole number of loop iterations, 1 or more, not {steps!r}")
    return int(steps)


class Options(NamedTuple):
    checks: frozenset[Kind]
    subgroup_size: int
    max_steps: int
    keep_going: bool = False
    schedules: int = 0
    distrusts_zeroing: bool = False  # Whether `uninitialized` also covers variables that start as zeros.
    subgroup_barriers: bool = False  # Whether the shader has any. Only one from SPIR-V can.


class Observer(Protocol):
    """Sees each access to memory. `offsets` are in bytes, with a row for each of the machine's `lanes`."""

    def __call__(
        self, m: Any, inst: Instruction, memory: Any, lanes: Any, offsets: Any, size: int, write: bool, /
    ) -> None: ...


class Run:
    """One run through a dispatch.

    The pass checker names `tolerated` checks. The first fault of each is kept in `faults` and the run goes on
    without that check. A faulty read then counts even if its value is discarded, as no pass should add one.
    """

    def __init__(
        self,
        grid: Triple,
        workgroup_size: Triple,
        options: Options,
        slots: Mapping[Hashable, int],
        tolerated: frozenset[Kind] = frozenset(),
    ) -> None:
        self.grid = grid
        self.workgroup_size = workgroup_size
        self.options = options
        self.slots = slots
        self.checks = set(options.checks)
        self.tolerated = tolerated
        self.faults: dict[Kind, CheckError] = {}
        self.listed: dict[Hashable, CheckError] = {}  # With `keep_going`, one for each kind and place.
        self.hindsight = Hindsight()
        self.observer: Observer | None = None
        self.rounds = 0  # Loop iterations, as the batches ran them.
        self.entered: set[Block] = set()  # The branches that some invocation has taken.
        self.largest_float_sum = 0.0  # The largest atomic sum of floats. Rounding depends on the order.

    def invocation(self, workgroup: int, local: int) -> Invocation:
        workgroup_id, local_id = unravel(workgroup, self.grid), unravel(local, self.workgroup_size)
        return Invocation.in_workgroup(workgroup_id, local_id, self.workgroup_size)

    def report(self, kind: Kind, places: tuple[Instruction, ...], describe: Callable[[], CheckError]) -> None:
        """Raises the fault, unless the run is to go on. A fault that is listed already is not described."""
        if kind in self.tolerated:
            self.faults[kind] = describe()
            self.checks.discard(kind)
            return
        key = kind, frozenset(inst.span or inst for inst in places)
        if key in self.listed:
            return
        self.listed[key] = describe()
        can_go_on = kind not in ("steps", "unreachable") and len(self.listed) < MOST_FAULTS
        if not (self.options.keep_going and can_go_on):
            self.raise_listed()

    def raise_listed(self) -> None:
        if self.listed:
            raise CheckError.of_all(list(self.listed.values()))


def unravel(index: Any, sizes: Triple) -> tuple[Any, Any, Any]:
    return index % sizes[0], index // sizes[0] % sizes[1], index // (sizes[0] * sizes[1])
