"""The graph of the uniformity analysis, and what one function's graph says.

An edge leads from a value, or a point in the control flow, to what it depends on. One graph serves both
scopes, as they differ only in which nodes vary of themselves.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, Literal, NamedTuple

from shaderir.core.diagnostics import Diagnostic, Span, note

# The invocations that must agree. What varies within a subgroup also varies within a workgroup (or a draw).
WORKGROUP: Final = 1
SUBGROUP: Final = 2
SCOPES = (WORKGROUP, SUBGROUP)

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
_STEPS_SHOWN = 4


class Node:
    """`step` is what a message says of the node, if anything: a format, its argument and a place."""

    __slots__ = ("edges", "step")

    def __init__(self, edges: list[Node], step: tuple[str, str, Span] | None = None) -> None:
        self.edges, self.step = edges, step


class Varying(Node):
    """What varies within `scope` whatever else holds. `origin` is its cause inside a callee."""

    __slots__ = ("origin", "scope")

    def __init__(self, scope: int, step: tuple[str, str, Span], origin: Varying | None = None) -> None:
        self.edges, self.step, self.scope, self.origin = [], step, scope, origin


class Requirement(NamedTuple):
    """`node` must be uniform for the sake of the builtin at `span`. `call` leads to it from this function."""

    node: Node
    scope: int
    severity: Severity
    rule: str | None
    message: str
    span: Span
    call: Diagnostic | None = None


class Dependence(NamedTuple):
    """Which of a function's inputs a value depends on, and the worst that varies behind it."""

    inputs: list[int]
    varying: Varying | None


class Graph:
    def __init__(self) -> None:
        self.inputs: dict[Node, int] = {}  # Numbered: what callers supply.
        self.requirements: list[Requirement] = []

    def input(self) -> Node:
        node = Node([])
        self.inputs[node] = len(self.inputs)
        return node

    def dependence(self, node: Node) -> Dependence:
        reached = _reach([node], set())
        varying = [each for each in reached if isinstance(each, Varying)]
        inputs = [self.inputs[each] for each in reached if each in self.inputs]
        return Dependence(inputs, max(varying, key=lambda each: each.scope, default=None))

    def solve(self, limit: int) -> tuple[list[Diagnostic], list[tuple[int, Requirement]]]:
        """Up to `limit` failures, the gravest first, and what the other requirements ask of the inputs."""
        if not self.requirements:
            return [], []
        ordered = sorted(self.requirements, key=lambda each: SEVERITIES.index(each.severity))
        blame = {
            scope: _blame([each.node for each in ordered if each.scope == scope], scope) for scope in SCOPES
        }
        seen: dict[int, set[Node]] = {scope: set() for scope in SCOPES}
        failures: dict[Node, Diagnostic] = {}
        demands = []
        for each in ordered:
            if each.node not in blame[each.scope]:
                reached = _reach([each.node], seen[each.scope])
                demands += [(self.inputs[node], each) for node in reached if node in self.inputs]
            elif each.node not in failures and len(failures) < limit:
                failures[each.node] = _explain(each, blame[each.scope])
        return list(failures.values()), demands


def _reach(starts: Iterable[Node], seen: set[Node]) -> list[Node]:
    """What the starts depend on, themselves too, nearest first. Skips what is in `seen`, and adds to it."""
    reached = [node for node in dict.fromkeys(starts) if node not in seen]
    seen.update(reached)
    for node in reached:
        for target in node.edges:
            if target not in seen:
                seen.add(target)
                reached.append(target)
    return reached


def _blame(starts: list[Node], scope: int) -> dict[Node, Node | None]:
    """For each node under the starts that may vary, the next node on a shortest way to the cause."""
    reached = _reach(starts, set())
    found: list[Node] = [node for node in reached if isinstance(node, Varying) and node.scope >= scope]
    if not found:
        return {}
    users: dict[Node, list[Node]] = {node: [] for node in reached}
    for node in reached:
        for target in node.edges:
            users[target].append(node)
    blame: dict[Node, Node | None] = dict.fromkeys(found)
    for node in found:
        for user in users[node]:
            if user not in blame:
                blame[user] = node
                found.append(user)
    return blame


def _explain(failed: Requirement, blame: dict[Node, Node | None]) -> Diagnostic:
    steps = []
    node: Node | None = failed.node
    while node:
        if node.step:
            steps.append(node.step)
        node = node.origin if isinstance(node, Varying) else blame[node]
    if len(steps) > _STEPS_SHOWN:
        del steps[_STEPS_SHOWN - 1 : -1]
    notes = [failed.call] if failed.call else []
    notes += [note(text.format(name), span) for text, name, span in steps]
    if failed.rule and failed.severity == "error":
        notes.append(note(f"if this is safe, allow it with 'diagnostic(off, {failed.rule});'"))
    return Diagnostic(failed.message, failed.span, failed.severity, tuple(notes))
