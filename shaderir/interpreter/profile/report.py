"""A profile: the counts by source line, and how they are shown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from shaderir import ir
from shaderir.core.diagnostics import Source, printable
from shaderir.core.types import scalar_of
from shaderir.interpreter.profile.counters import Counts, operations
from shaderir.interpreter.profile.model import Model

_WORST_SHOWN = 3
_COLUMNS = ("line", "runs", "active", "sectors", "needed", "conflicts")


class ProfiledLine(NamedTuple):
    """`runs` is how many times an invocation ran the line, and `active` the share of lanes that took part."""

    path: str
    line: int
    text: str
    runs: int
    active: float
    idle_instructions: int  # What its idle lanes add up to, in instructions of a whole warp.
    sectors_touched: int
    sectors_needed: int
    workgroup_accesses: int
    bank_conflicts: int

    @property
    def wastes(self) -> dict[str, int]:
        return {
            "sectors that are not needed": self.sectors_touched - self.sectors_needed,
            "bank conflicts": self.bank_conflicts,
            "instructions' worth of idle lanes": self.idle_instructions,
        }

    @property
    def waste(self) -> int:
        """Each of the three kinds counts as one, though on a GPU a sector usually costs the most."""
        return sum(self.wastes.values())


class Profile:
    """What one dispatch did, by the lines that hold code. These are counts, not times."""

    def __init__(
        self, counts: Mapping[ir.Instruction, Counts], model: Model, workgroups: int, sampled: int
    ) -> None:
        self._model = model
        self.workgroups, self.sampled_workgroups = workgroups, sampled
        by_line: dict[tuple[Source, int], list[Counts]] = defaultdict(list)
        arithmetic = {True: 0.0, False: 0.0}  # By whether it is on floats.
        for inst, own in counts.items():
            if scalar := scalar_of(inst.type):
                arithmetic[scalar.is_float] += operations(inst, model.lanes) * own.lanes
            if inst.span and _is_code(inst):
                by_line[inst.span.source, inst.span.line].append(own)
        self.lines = sorted(_line(source, line, own, model.lanes) for (source, line), own in by_line.items())
        self.float_operations, self.integer_operations = round(arithmetic[True]), round(arithmetic[False])
        self.bytes_moved = round(sum(own.sectors_touched for own in counts.values()) * model.sector_bytes)

    @property
    def operations_per_byte(self) -> float | None:
        """Of floats. None if no storage buffer was touched."""
        return self.float_operations / self.bytes_moved if self.bytes_moved else None

    @property
    def worst_lines(self) -> list[ProfiledLine]:
        """The three that waste most, or as many as waste anything."""
        wasting = [line for line in self.lines if line.waste]
        return sorted(wasting, key=lambda line: -line.waste)[:_WORST_SHOWN]

    def to_json(self) -> dict[str, Any]:
        totals = ("workgroups", "sampled_workgroups", "float_operations", "integer_operations", "bytes_moved")
        return {
            "version": 1,
            "model": self._model._asdict(),
            **{name: getattr(self, name) for name in (*totals, "operations_per_byte")},
            "lines": [line._asdict() for line in self.lines],
            "worst_lines": [{"path": line.path, "line": line.line} for line in self.worst_lines],
        }

    def __str__(self) -> str:
        sample = f"{self.sampled_workgroups:,} of {self.workgroups:,} workgroups were run"
        scaled = ", and scaled up" if self.sampled_workgroups < self.workgroups else ""
        head = [f"Model: {self._model}. These are counts, not times.", f"{sample}{scaled}."]
        return "\n\n".join("\n".join(part) for part in (head, self._table(), self._summary()))

    def _table(self) -> list[str]:
        rows = [_COLUMNS, *map(_cells, self.lines)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        texts = ["", *(line.text for line in self.lines)]
        table = []
        for index, (row, text) in enumerate(zip(rows, texts, strict=True)):
            if index > 1 and self.lines[index - 1].path != self.lines[index - 2].path:
                table.append(f"{self.lines[index - 1].path}:")
            table.append("  ".join([*map(str.rjust, row, widths), text]).rstrip())
        return table

    def _summary(self) -> list[str]:
        ran = sum(1 for line in self.lines if line.runs)
        ratio = "" if self.operations_per_byte is None else f": {self.operations_per_byte:.3g} for each byte"
        summary = [
            f"{ran} of {len(self.lines)} lines ran.",
            f"{self.float_operations:,} float operations and {self.bytes_moved:,} bytes moved{ratio}. "
            f"{self.integer_operations:,} integer operations.",
            "The lines that waste most:" if self.worst_lines else "No line wastes anything.",
        ]
        for line in self.worst_lines:
            wastes = ", ".join(f"{count:,} {what}" for what, count in line.wastes.items() if count)
            summary.append(f"  {line.path}:{line.line}: {wastes}")
        return summary


def _is_code(inst: ir.Instruction) -> bool:
    """Declarations outside functions, and the terminators that only end a block, stand for no statement."""
    if inst.function is None or isinstance(inst, ir.Yield | ir.Next):
        return False
    if isinstance(inst, ir.Continue) and isinstance(inst.parent, ir.Loop):
        return False
    if isinstance(inst, ir.Var) and inst.initializer is None:  # It does no work, and SPIR-V gives it no line.
        return False
    return inst is not inst.function.body.last or bool(inst.operands)


def _line(source: Source, line: int, counts: Sequence[Counts], width: int) -> ProfiledLine:
    def total(name: str) -> float:
        return sum(getattr(own, name) for own in counts)

    lanes, warps = total("lanes"), total("warps")
    memory = ("sectors_touched", "sectors_needed", "workgroup_accesses", "bank_conflicts")
    return ProfiledLine(
        source.path,
        line,
        printable(source.lines[line - 1]).rstrip(),
        round(max(own.lanes for own in counts)),
        lanes / (warps * width) if warps else 0.0,
        round(warps - lanes / width),
        *[round(total(name)) for name in memory],
    )


def _cells(line: ProfiledLine) -> tuple[str, ...]:
    sectors = [f"{count:,}" if count else "" for count in (line.sectors_touched, line.sectors_needed)]
    conflicts = f"{line.bank_conflicts:,}" if line.workgroup_accesses else ""
    return str(line.line), f"{line.runs:,}", f"{line.active:.0%}" if line.runs else "", *sectors, conflicts
