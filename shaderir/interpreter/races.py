"""Finds data races, from a history of the accesses to each cell of shared memory.

Each access has a stamp: its workgroup, the number of barriers on this address space that the workgroup has
passed, and its invocation. Two accesses are unordered if their workgroups differ, or if only their
invocations do. That holds for any schedule, so the lockstep order in which we run hides no race.

A cell keeps its last write, its last read, and a rival read that is unordered with that one, from another
workgroup if there has been any. A write that is unordered with some read is so with one of these two.
Such a write is a fault only if the read's value matters, so it is kept for the next run: see `hindsight`.

Shaders from SPIR-V add two things. A barrier of one subgroup orders only that subgroup's accesses. And an
atomic may update a plain integer. That races with plain accesses as a write does, but not with atomics.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.diagnostics import Diagnostic, note
from shaderir.core.types import Space, Type
from shaderir.host.faults import CheckError, Invocation
from shaderir.interpreter import doubts
from shaderir.interpreter.lanes import Lanes, doubted
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import Cells, Memory, cell_size, cells_of, marks_by_cell, path_to, subdivide
from shaderir.interpreter.run import Run
from shaderir.ir import Instruction

MOST_INVOCATIONS = 1 << 12  # In a workgroup.
MOST_WORKGROUPS = (1 << 24) - 1
WHOLE_SUBGROUP = MOST_INVOCATIONS  # Added to its first lane's stamp: a matrix is no one lane's to access.
_BARRIER = 1 << 13
_WORKGROUP = 1 << 39
# A shader with subgroup barriers counts them in the low bits of the barriers' number, round and round.
_SUBGROUP_BARRIERS = _BARRIER * 0xFF
_WRITE, _READ, _RIVAL, _UPDATE, _RIVAL_UPDATE = range(5)
_SCATTER = 0x2545F4914F6CDD1D  # Odd, so that multiplying by it loses no bits.
_Test = Callable[[Lanes, Lanes], Lanes]


def start_stamps(m: Machine) -> None:
    """No stamp is zero, which stands for no access."""
    stamps = (m.workgroup_index + 1) * _WORKGROUP + m.local_index
    m.stamps = dict.fromkeys([Space.WORKGROUP, Space.STORAGE, Space.HANDLE], stamps)


def pass_barrier(m: Machine, space: Space) -> None:
    stamps = m.stamps[space]
    if m.dispatch.options.subgroup_barriers:
        stamps = stamps | m.mask * _SUBGROUP_BARRIERS
    m.stamps[space] = stamps + m.mask * _BARRIER


def pass_subgroup_barrier(m: Machine) -> None:
    for space, stamps in m.stamps.items():
        count = (stamps + m.mask * _BARRIER) & _SUBGROUP_BARRIERS
        m.stamps[space] = stamps & ~_SUBGROUP_BARRIERS | count


def _apart(stamps: Lanes, others: Lanes) -> Lanes:
    return ((stamps ^ others) >= _WORKGROUP) & (stamps != 0)


def _unordered(stamps: Lanes, others: Lanes) -> Lanes:
    difference = stamps ^ others
    return ((difference >= _WORKGROUP) & (stamps != 0)) | ((difference < _BARRIER) & (difference != 0))


def _unordered_in_subgroups(size: int, stamps: Lanes, others: Lanes) -> Lanes:
    """For a shader with subgroup barriers, whose subgroups have this size."""
    difference = stamps ^ others
    is_ordered = (difference & _SUBGROUP_BARRIERS != 0) & (
        difference & ~_SUBGROUP_BARRIERS & ~WHOLE_SUBGROUP < size
    )
    return _unordered(stamps & ~_SUBGROUP_BARRIERS, others & ~_SUBGROUP_BARRIERS) & ~is_ordered


class _Access(NamedTuple):
    inst: Instruction
    stamp: int
    write: bool


class _LateWrites:
    """The writes that, in an earlier run, raced with a read before them.

    One is kept for each cell and span between barriers, and one for each cell. A second would race with it.
    """

    def __init__(self, cells: Lanes, stamps: Lanes, sites: Lanes) -> None:
        self.cells, self.stamps, self.sites = cells, stamps, sites
        self.tables = [np.unique(keys, return_index=True) for keys in self._keys(cells, stamps)]

    @staticmethod
    def _keys(cells: Lanes, stamps: Lanes) -> tuple[Lanes, Lanes]:
        return cells * _SCATTER + stamps // _BARRIER, cells

    def racing(self, cells: Lanes, stamps: Lanes, unordered: _Test) -> tuple[Lanes, Lanes]:
        """For each of these reads, the stamp and site of a write that it races with. The stamp may be 0."""
        others, sites = np.zeros_like(stamps), np.zeros_like(stamps)
        for keys, (known, entries) in zip(self._keys(cells, stamps), self.tables, strict=True):
            entry = entries[np.searchsorted(known, keys).clip(max=len(known) - 1)]
            races = (self.cells[entry] == cells) & unordered(self.stamps[entry], stamps)
            others[races], sites[races] = self.stamps[entry[races]], self.sites[entry[races]]
        return others, sites


class History:
    """`aliases` are the types of other variables in the same memory.

    Each batch of workgroups has workgroup memory of its own, and `batch` tells those apart.
    """

    def __init__(
        self, memory: Memory, space: Space, run: Run, aliases: tuple[Type, ...] = (), batch: int = 0
    ) -> None:
        assert memory.variable is not None
        self.name, self.type, self.size = memory.name, memory.type, memory.size
        self.key = memory.variable, batch
        self.space = space
        self.barrier = f"{space}Barrier"  # The one that orders these accesses.
        self.unordered: _Test = _unordered
        if run.options.subgroup_barriers:
            self.unordered = partial(_unordered_in_subgroups, run.options.subgroup_size)
        self.cell_size = min(map(cell_size, (memory.type, *aliases)))
        cells = len(memory.data) // self.cell_size
        self.stamps: Lanes = np.zeros((3, cells), np.int64)
        self.sites: Lanes = np.zeros((3, cells), np.int32)
        self.instructions: dict[Instruction, int] = {}
        self.has_raced = False
        self.late_writes: _LateWrites | None = None
        hindsight = run.hindsight
        if hindsight.knows_late_writes and (found := hindsight.late_writes.get(self.key)):
            rows = [(where, stamps, np.full(len(where), self._site(inst))) for where, stamps, inst in found]
            self.late_writes = _LateWrites(*map(np.concatenate, zip(*rows, strict=True)))
            self.has_raced = True

    def place_of(self, cell: int) -> str:
        return f"'{self.name}{path_to(self.type, cell * self.cell_size % self.size)}'"

    def _site(self, inst: Instruction) -> int:
        return self.instructions.setdefault(inst, len(self.instructions))

    def _each_cell(self, cells: Cells, offsets: Lanes, stamps: Lanes) -> tuple[Lanes, Lanes]:
        if cells.dtype.itemsize < self.cell_size:  # A subgroup matrix, in an array of wider elements.
            cells = cells._replace(dtype=np.dtype(f"u{self.cell_size}"))
        positions = subdivide(cells, self.cell_size)
        return np.add.outer(offsets // self.cell_size, positions).ravel(), stamps.repeat(len(positions))

    def record(
        self, m: Machine, inst: Instruction, cells: Cells, offsets: Lanes, stamps: Lanes, write: bool
    ) -> None:
        """An access of `cells` at each offset, by the invocation with the stamp beside it.

        A read that races is reported at once, whatever becomes of its value.
        """
        where, stamps = self._each_cell(cells, offsets, stamps)
        if write:
            self._write(m, inst, where, stamps)
        elif self._read(inst, where, stamps):
            for others, sites, is_late in self._rivals(where, stamps):
                if others.any() and "race" in m.checks:
                    index = (others != 0).argmax()
                    own = _Access(inst, stamps[index], False)
                    self._report(m, where[index], own, others[index], sites[index], True, is_late=is_late)

    def load(self, m: Machine, inst: Instruction, type_: Type, offsets: Lanes, value: Lanes) -> Lanes:
        """A read by the active lanes. Returns its value, with marks on the components that race."""
        cells = cells_of(type_)
        if not self._read(inst, *self._each_cell(cells, *self.accessors(m, offsets))):
            return value
        where, stamps = self._each_cell(cells, np.broadcast_to(offsets, m.lanes.shape), m.stamps[self.space])
        for rivals in self._rivals(where, stamps):
            flags = (rivals[0] != 0).reshape(len(m.lanes), -1) & m.mask[:, None]
            if not (flags.any() and "race" in m.checks):
                continue

            def report(index: int, *notes: Diagnostic, rivals: tuple[Lanes, Lanes, bool] = rivals) -> None:
                others, sites, is_late = rivals
                own = _Access(inst, stamps[index], False)
                self._report(m, where[index], own, others[index], sites[index], True, *notes, is_late=is_late)

            if (marks := doubts.suspect(m, "race", inst, flags, report)) is not None:
                value = doubted(value, marks_by_cell(type_, marks, self.cell_size))
        return value

    def update(self, m: Machine, inst: Instruction, type_: Type, offsets: Lanes, swaps: bool) -> None:
        """An atomic update of plain memory.

        A loop of compare-and-swap starts from a plain read, whose value only has to be a guess. So an update
        that `swaps` races only with earlier plain writes.
        """
        where, stamps = self._each_cell(cells_of(type_), *self.accessors(m, offsets))
        self._check_write(m, inst, where, stamps, _WRITE)
        if swaps:
            return
        self._check_reads(m, inst, where, stamps)
        if not self.update_kinds:  # Few shaders need these two rows, so they are made on first use.
            self.stamps, self.sites = (np.pad(rows, ((0, 2), (0, 0))) for rows in (self.stamps, self.sites))
        self._keep_with_rival(where, stamps, self._site(inst), _UPDATE, _RIVAL_UPDATE)

    @property
    def update_kinds(self) -> range:
        return range(_UPDATE, len(self.stamps))

    def accessors(self, m: Machine, offsets: Lanes) -> tuple[Lanes, Lanes]:
        """The offsets and stamps of the active lanes, or of enough of them to find every race."""
        stamps, each = m.active(m.stamps[self.space]), m.active(offsets)
        if len(offsets) == 1 < len(stamps):
            # All access one place, and what races with any of them races with the first or the last.
            return each[:2], stamps[[0, -1]]
        return each, stamps

    def _read(self, inst: Instruction, where: Lanes, stamps: Lanes) -> bool:
        """Keeps the reads, and says whether any may race."""
        site = self._site(inst)
        self.has_raced |= any(
            self.unordered(self.stamps[kind][where], stamps).any() for kind in self.update_kinds
        )
        if (self.stamps[_READ][where] == stamps).all():  # A repeat races only if the first one did.
            self.sites[_READ][where] = site
            return self.has_raced
        self._keep_with_rival(where, stamps, site, _READ, _RIVAL)
        races = bool(self.unordered(self.stamps[_WRITE][where], stamps).any())
        self.has_raced |= races
        return races or self.late_writes is not None or (self.has_raced and bool(self.update_kinds))

    def _rivals(self, where: Lanes, stamps: Lanes) -> list[tuple[Lanes, Lanes, bool]]:
        """For each read, the stamp (or 0) and the site of a write that it races with: earlier, then later."""
        found = []
        for kind in (_WRITE, *self.update_kinds):
            earlier = self.stamps[kind][where]
            found.append((earlier * self.unordered(earlier, stamps), self.sites[kind][where], False))
        return (
            [*found, (*self.late_writes.racing(where, stamps, self.unordered), True)]
            if self.late_writes
            else found
        )

    def _write(self, m: Machine, inst: Instruction, where: Lanes, stamps: Lanes) -> None:
        site = self._site(inst)
        if (self.stamps[_WRITE][where] == stamps).all():  # A repeat: any race with it has been found already.
            self.sites[_WRITE][where] = site
            return
        for kind in (_WRITE, *self.update_kinds):
            self._check_write(m, inst, where, stamps, kind)
        self._check_reads(m, inst, where, stamps)
        # Of several lanes that write one cell the first is kept, and the others then clash with it.
        self._keep(_WRITE, where[::-1], stamps[::-1], site)
        self._check_write(m, inst, where, stamps, _WRITE)

    def _check_reads(self, m: Machine, inst: Instruction, where: Lanes, stamps: Lanes) -> None:
        hindsight = m.dispatch.hindsight
        for kind in (_READ, _RIVAL):
            if m.dispatch.tolerated:
                self._check_write(m, inst, where, stamps, kind)
            elif (
                not hindsight.knows_late_writes
                and (late := self.unordered(self.stamps[kind][where], stamps)).any()
            ):
                hindsight.late_writes[self.key].append((where[late], stamps[late], inst))

    def _keep(self, kind: int, where: Lanes, stamps: Lanes, sites: Any) -> None:
        self.stamps[kind][where] = stamps
        self.sites[kind][where] = sites

    def _keep_with_rival(self, where: Lanes, stamps: Lanes, site: int, kind: int, rival: int) -> None:
        before, sites = self.stamps[kind][where], self.sites[kind][where]
        self._keep(kind, where, stamps, site)
        last = self.stamps[kind][where]
        for displaced, displaced_sites in ((before, sites), (stamps, np.full_like(sites, site))):
            rivals = self.unordered(displaced, last)
            if not rivals.any():
                continue
            apart = _apart(displaced, last)
            for chosen in (rivals & ~_apart(self.stamps[rival][where], last), apart):
                self._keep(rival, where[chosen], displaced[chosen], displaced_sites[chosen])

    def _check_write(self, m: Machine, inst: Instruction, where: Lanes, stamps: Lanes, kind: int) -> None:
        earlier = self.stamps[kind][where]
        unordered = self.unordered(earlier, stamps)
        if "race" in m.checks and unordered.any():
            index = unordered.argmax()
            own, site = _Access(inst, stamps[index], True), self.sites[kind][where[index]]
            self._report(m, where[index], own, earlier[index], site, kind not in (_READ, _RIVAL))

    def _report(
        self,
        m: Machine,
        cell: int,
        own: _Access,
        stamp: int,
        site: int,
        write: bool,
        *notes: Diagnostic,
        is_late: bool = False,
    ) -> None:
        """`own` is the access that runs now. The other has the stamp and the site, and may be yet to come."""
        other = _Access(list(self.instructions)[site], stamp, write)

        def describe() -> CheckError:
            error = self._race(m, int(cell), *((other, own) if is_late else (own, other)), notes)
            lane = int((m.stamps[self.space] == own.stamp & ~WHOLE_SUBGROUP).argmax())
            return m.with_stack(error, own.inst, lane)

        m.dispatch.report("race", (own.inst, other.inst), describe)

    def _race(
        self, m: Machine, cell: int, later: _Access, earlier: _Access, notes: tuple[Diagnostic, ...]
    ) -> CheckError:
        (one, who), (other, who_else) = (_accessor(m, int(access.stamp)) for access in (later, earlier))
        place = self.place_of(cell)
        if one.workgroup_id == other.workgroup_id:
            scope, cause = "within a workgroup", f"with no {self.barrier}() between the two"
        else:
            scope, cause = "between workgroups", "and no barrier orders one workgroup after another"
        message = f"data race {scope} on {place}: {'written' if later.write else 'read'} here by {who}"
        before = note(
            f"{'written' if earlier.write else 'read'} here by {who_else}, {cause}", earlier.inst.span
        )
        diagnostic = Diagnostic(message, later.inst.span, "error", (before, *notes))
        return CheckError("race", diagnostic, self.name, (one, other))


def _accessor(m: Machine, stamp: int) -> tuple[Invocation, str]:
    invocation = m.dispatch.invocation(stamp // _WORKGROUP - 1, stamp % MOST_INVOCATIONS)
    return invocation, f"the subgroup of {invocation}" if stamp & WHOLE_SUBGROUP else str(invocation)
