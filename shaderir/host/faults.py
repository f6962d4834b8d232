"""What the interpreter's checks find, and a failed `assert` on any device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from shaderir.core.diagnostics import Diagnostic
from shaderir.core.errors import Error

Kind: TypeAlias = Literal[
    "bounds",
    "race",
    "lane",
    "barrier",
    "steps",
    "nan",
    "uninitialized",
    "skipped",
    "schedule",
    "assert",
    "unreachable",
]
Triple: TypeAlias = tuple[int, int, int]


class Invocation(NamedTuple):
    global_id: Triple
    local_id: Triple
    workgroup_id: Triple

    @classmethod
    def in_workgroup(cls, workgroup_id: Triple, local_id: Triple, workgroup_size: Triple) -> Invocation:
        x, y, z = (w * size + i for w, size, i in zip(workgroup_id, workgroup_size, local_id, strict=True))
        return cls((x, y, z), local_id, workgroup_id)

    def __str__(self) -> str:
        return f"invocation {self.global_id} [local {self.local_id} of workgroup {self.workgroup_id}]"


class Frame(NamedTuple):
    """A function on an invocation's call stack, the line that it is at, and the named values in reach."""

    function: str
    line: int | None
    values: Mapping[str, Any]


class CheckError(Error):
    """A check has failed. A race has two `invocations`, and its earlier access is the diagnostic's note.

    `stack` starts at the innermost function. After a run that went on past faults, the error describes the
    first, and `faults` has each as an error of its own.
    """

    def __init__(
        self,
        kind: Kind,
        diagnostic: Diagnostic,
        variable: str | None,
        invocations: tuple[Invocation, ...],
        stack: tuple[Frame, ...] = (),
        others: tuple[CheckError, ...] = (),
    ) -> None:
        super().__init__(kind, diagnostic, variable, invocations, stack, others)
        self.kind = kind
        self.diagnostics: tuple[Diagnostic, ...] = (diagnostic, *(other.diagnostics[0] for other in others))
        self.variable = variable
        self.invocations = invocations
        self.stack = stack
        self._others = others

    @classmethod
    def of_all(cls, faults: Sequence[CheckError]) -> CheckError:
        first, *others = faults
        return cls(
            first.kind, first.diagnostics[0], first.variable, first.invocations, first.stack, (*others,)
        )

    @property
    def faults(self) -> tuple[CheckError, ...]:
        return CheckError.of_all([self]), *self._others

    @property
    def line(self) -> int | None:
        span = self.diagnostics[0].span
        return span.line if span else None

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def report(self) -> str:
        return str(self)
