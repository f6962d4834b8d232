"""What one run through a dispatch learns for the next.

A faulty read is reported only if its value matters, which shows later. And a read that races with a later
write looks sound when it runs. So a dispatch that has such reads is run again from the same inputs:

1. The first run collects the writes that race with earlier reads. If there are none, it serves as the second.
2. The second follows the value of each faulty read, and notes the reads whose values matter.
3. If there are any, a third reports them as they run, with the call stack and the values of that moment.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

from shaderir.core.diagnostics import Diagnostic
from shaderir.host.faults import Kind
from shaderir.ir import Instruction

Site: TypeAlias = tuple[Kind, Instruction]


class Verdict(NamedTuple):
    """Of a site's faulty executions, the one with this number matters, at this position of its flags."""

    execution: int
    position: int
    use: Diagnostic


class ReadMatters(Exception):
    """Ends a run early, once it has found what the next one is to report."""


class Hindsight:
    def __init__(self) -> None:
        # By `History.key`. Each entry is (cells, stamps, instruction): see `races`.
        self.late_writes: dict[Hashable, list[tuple[Any, Any, Instruction]]] = defaultdict(list)
        self.knows_late_writes = False
        self.verdicts: dict[Site, Verdict] = {}
        self.knows_verdicts = False
        self.executions: Counter[Site] = Counter()
        self.followed: list[tuple[Site, int]] = []  # The executions whose values carry marks.

    def for_next_run(self) -> "Hindsight | None":
        """None if this run was the last that is needed."""
        following = Hindsight()
        following.late_writes, following.knows_late_writes = self.late_writes, True
        if self.late_writes and not self.knows_late_writes:
            return following
        if self.verdicts and not self.knows_verdicts:
            following.verdicts, following.knows_verdicts = self.verdicts, True
            return following
        return None
