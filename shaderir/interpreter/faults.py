"""What the checks find."""

from typing import Literal, NamedTuple, TypeAlias

from shaderir.core.diagnostics import Diagnostic
from shaderir.core.errors import Error

Kind: TypeAlias = Literal["bounds", "race", "lane", "barrier", "steps", "nan", "unreachable"]
Triple: TypeAlias = tuple[int, int, int]

DEFAULT_CHECKS: frozenset[Kind] = frozenset(["bounds", "race", "lane", "barrier", "steps"])


class Invocation(NamedTuple):
    global_id: Triple
    local_id: Triple
    workgroup_id: Triple

    def __str__(self) -> str:
        return f"invocation {self.global_id} [local {self.local_id} of workgroup {self.workgroup_id}]"


class CheckError(Error):
    """A check has failed. A race has two `invocations`, and its earlier access is the diagnostic's note."""

    def __init__(
        self, kind: Kind, diagnostic: Diagnostic, variable: str | None, invocations: tuple[Invocation, ...]
    ) -> None:
        super().__init__(kind, diagnostic, variable, invocations)
        self.kind = kind
        self.diagnostics = (diagnostic,)
        self.variable = variable
        self.invocations = invocations

    @property
    def line(self) -> int | None:
        span = self.diagnostics[0].span
        return span.line if span else None

    def __str__(self) -> str:
        return str(self.diagnostics[0])

    def report(self) -> str:
        return str(self)
