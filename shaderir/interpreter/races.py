"""Finds data races, from a history of the accesses to each cell of shared memory.

Each access has a stamp: its workgroup, the number of barriers on this address space that the workgroup has
passed, and its invocation. Two accesses are unordered if their workgroups differ, or if only their
invocations do. That holds for any schedule, so the lockstep order in which we run hides no race.

A cell keeps its last write, its last read, and a rival read that is unordered with that one, from another
workgroup if there has been any. A write that is unordered with some read is so with one of these two.
"""

from typing import Any

import numpy as np

from shaderir.core.diagnostics import Diagnostic, note
from shaderir.core.types import Space
from shaderir.interpreter.faults import CheckError, Invocation
from shaderir.interpreter.machine import Lanes, Machine
from shaderir.interpreter.memory import Cells, Memory, cell_size, path_to, subdivide
from shaderir.ir import Instruction

MOST_INVOCATIONS = 1 << 12  # In a workgroup.
MOST_WORKGROUPS = (1 << 24) - 1
WHOLE_SUBGROUP = MOST_INVOCATIONS  # Added to its first lane's stamp: a matrix is no one lane's to access.
_BARRIER = 1 << 13
_WORKGROUP = 1 << 39
_WRITE, _READ, _RIVAL = range(3)


def start_stamps(m: Machine) -> None:
    """No stamp is zero, which stands for no access."""
    stamps = (m.workgroups.start + m.batch_index + 1) * _WORKGROUP + m.local_index
    m.stamps = dict.fromkeys([Space.WORKGROUP, Space.STORAGE], stamps)


def pass_barrier(m: Machine, space: Space) -> None:
    m.stamps[space] = m.stamps[space] + m.mask * _BARRIER


def _apart(stamps: Lanes, others: Lanes) -> Lanes:
    return ((stamps ^ others) >= _WORKGROUP) & (stamps != 0)


def _unordered(stamps: Lanes, others: Lanes) -> Lanes:
    difference = stamps ^ others
    return ((difference >= _WORKGROUP) & (stamps != 0)) | ((difference < _BARRIER) & (difference != 0))


class History:
    def __init__(self, memory: Memory, space: Space) -> None:
        self.name, self.type, self.size = memory.name, memory.type, memory.size
        self.space = space
        self.cell_size = cell_size(memory.type)
        cells = len(memory.data) // self.cell_size
        self.stamps = np.zeros((3, cells), np.int64)
        self.sites = np.zeros((3, cells), np.int32)
        self.instructions: dict[Instruction, int] = {}

    def record(
        self, m: Machine, inst: Instruction, cells: Cells, offsets: Lanes, stamps: Lanes, write: bool
    ) -> None:
        """An access of `cells` at each offset, by the invocation with the stamp beside it."""
        if cells.dtype.itemsize < self.cell_size:  # A subgroup matrix, in an array of wider elements.
            cells = cells._replace(dtype=np.dtype(f"u{self.cell_size}"))
        positions = subdivide(cells, self.cell_size)
        where = np.add.outer(offsets // self.cell_size, positions).ravel()
        stamps = stamps.repeat(len(positions))
        site = self.instructions.setdefault(inst, len(self.instructions))
        own = _WRITE if write else _READ
        if (self.stamps[own][where] == stamps).all():  # A repeat: any race with it has been found already.
            self.sites[own][where] = site
            return
        for kind in (_WRITE, _READ, _RIVAL) if write else (_WRITE,):
            if self._clashes(m, inst, where, stamps, kind, write):
                return
        if write:
            # Of several lanes that write one cell the first is kept, and the others then clash with it.
            self._keep(_WRITE, where[::-1], stamps[::-1], site)
            self._clashes(m, inst, where, stamps, _WRITE, write)
        else:
            self._keep_reads(where, stamps, site)

    def _keep(self, kind: int, where: Lanes, stamps: Lanes, sites: Any) -> None:
        self.stamps[kind][where] = stamps
        self.sites[kind][where] = sites

    def _keep_reads(self, where: Lanes, stamps: Lanes, site: int) -> None:
        before, sites = self.stamps[_READ][where], self.sites[_READ][where]
        self._keep(_READ, where, stamps, site)
        last = self.stamps[_READ][where]
        for displaced, displaced_sites in ((before, sites), (stamps, np.full_like(sites, site))):
            rivals = _unordered(displaced, last)
            if not rivals.any():
                continue
            apart = _apart(displaced, last)
            for chosen in (rivals & ~_apart(self.stamps[_RIVAL][where], last), apart):
                self._keep(_RIVAL, where[chosen], displaced[chosen], displaced_sites[chosen])

    def _clashes(
        self, m: Machine, inst: Instruction, where: Lanes, stamps: Lanes, kind: int, write: bool
    ) -> bool:
        earlier = self.stamps[kind][where]
        unordered = _unordered(earlier, stamps)
        if not unordered.any():
            return False
        index = unordered.argmax()
        cell = int(where[index])
        (one, who), (other, who_else) = (_accessor(m, int(each[index])) for each in (stamps, earlier))
        place = f"{self.name}{path_to(self.type, cell * self.cell_size % self.size)}"
        other_inst = list(self.instructions)[self.sites[kind][cell]]
        if one.workgroup_id == other.workgroup_id:
            scope, cause = "within a workgroup", f"with no {self.space}Barrier() between the two"
        else:
            scope, cause = "between workgroups", "and no barrier orders one workgroup after another"
        message = f"data race {scope} on '{place}': {'written' if write else 'read'} here by {who}"
        earlier_access = f"{'written' if kind == _WRITE else 'read'} here by {who_else}, {cause}"
        diagnostic = Diagnostic(message, inst.span, "error", (note(earlier_access, other_inst.span),))
        m.dispatch.report(CheckError("race", diagnostic, self.name, (one, other)))
        return True


def _accessor(m: Machine, stamp: int) -> tuple[Invocation, str]:
    invocation = m.dispatch.invocation(stamp // _WORKGROUP - 1, stamp % MOST_INVOCATIONS)
    return invocation, f"the subgroup of {invocation}" if stamp & WHOLE_SUBGROUP else str(invocation)
