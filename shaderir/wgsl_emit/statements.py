"""WGSL statements as a tree, their behaviours as the spec's analysis finds them, and their layout."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntFlag
from typing import NamedTuple, TypeAlias

from shaderir.core import limits
from shaderir.wgsl_emit.syntax import Expr, inexpressible, negation, words

INDENT = "    "


class Behavior(IntFlag):
    NEXT = 1
    RETURN = 2
    BREAK = 4
    CONTINUE = 8


class Simple(NamedTuple):
    text: str  # Without its semicolon.
    behavior: Behavior = Behavior.NEXT
    declares: str = ""
    assigns: bool = False
    origin: object = None  # Here and below, for a writer that relates statements to their source.


class Branch(NamedTuple):
    condition: Expr
    then: list[Statement]
    otherwise: list[Statement]
    behavior: Behavior
    origin: object = None


class Compound(NamedTuple):
    """A loop, a switch, a case or a continuing block."""

    head: str
    body: list[Statement]
    behavior: Behavior
    origin: object = None


Statement: TypeAlias = Simple | Branch | Compound
BREAK = Simple("break", Behavior.BREAK)
CONTINUE = Simple("continue", Behavior.CONTINUE)


def behavior_of(statements: Sequence[Statement]) -> Behavior:
    found = Behavior.NEXT
    for statement in statements:
        if statement.behavior is not Behavior.NEXT and Behavior.NEXT in found:
            found = found & ~Behavior.NEXT | statement.behavior
    return found


def branch(condition: Expr, then: list[Statement], otherwise: list[Statement]) -> Branch:
    if otherwise and not then and not (len(otherwise) == 1 and isinstance(otherwise[0], Branch)):
        condition, then, otherwise = negation(condition), otherwise, then
    return Branch(condition, then, otherwise, behavior_of(then) | behavior_of(otherwise))


def switch(selector: Expr, cases: Sequence[tuple[str, list[Statement]]]) -> Compound:
    clauses: list[Statement] = []
    found = Behavior(0)
    for labels, body in cases:
        head = labels if labels == "default" else f"case {labels}"
        clauses.append(Compound(f"{head}:", _without_last(BREAK, body), behavior_of(body)))
        found |= clauses[-1].behavior
    return Compound(f"switch {selector.text}", clauses, _after_breaks(found))


def loop(
    body: list[Statement], continuing: list[Statement], counter: Simple | None, keeps_continuing: bool
) -> tuple[Compound, Simple | None]:
    """The most natural of `for`, `while` and `loop`, and `counter`, a declaration, if the loop took it in."""
    body = _without_last(CONTINUE, body)
    found = behavior_of(body) | behavior_of(continuing)
    if not found & (Behavior.BREAK | Behavior.RETURN):  # WGSL refuses a loop that plainly never ends.
        body, found = [branch(Expr("false"), [BREAK], []), *body], found | Behavior.BREAK
    behavior = _after_breaks(found & ~(Behavior.NEXT | Behavior.CONTINUE))
    # Where the body only runs on into the continuing block, statements may move from that to the body's end.
    straight = not _may_continue(body) and Behavior.NEXT in behavior_of(body)
    straight = straight and behavior_of(continuing) is Behavior.NEXT and not keeps_continuing
    first = body[0] if body else None
    if isinstance(first, Branch) and first.then == [BREAK] and not first.otherwise:
        condition = negation(first.condition).text
        update = continuing[-1] if len(continuing) == 1 or (continuing and straight) else None
        inside = [*body[1:], *continuing[:-1]]
        declared = {one.declares for one in inside if isinstance(one, Simple)}
        if isinstance(update, Simple) and update.assigns and not words(update.text) & declared:
            counter = counter if counter and counter.declares in words(update.text) else None
            head = f"for ({counter.text if counter else ''}; {condition}; {update.text})"
            return Compound(head, inside, behavior), counter
        if straight or not continuing:
            return Compound(f"while {condition}", body[1:] + continuing, behavior), None
    if continuing and not straight:
        continuing = [Compound("continuing", continuing, behavior_of(continuing))]
    return Compound("loop", body + continuing, behavior), None


def _may_continue(body: Sequence[Statement]) -> bool:
    return any(Behavior.CONTINUE in statement.behavior for statement in body)


def _after_breaks(found: Behavior) -> Behavior:
    return found & ~Behavior.BREAK | Behavior.NEXT if Behavior.BREAK in found else found


def _without_last(implied: Simple, body: list[Statement]) -> list[Statement]:
    return body[:-1] if body and body[-1] is implied else body


def refuse_depth(depth: int) -> None:
    if depth > limits.BRACE_DEPTH:
        raise inexpressible(f"blocks that nest more than {limits.BRACE_DEPTH} deep")


def lay_out(statements: Sequence[Statement], lines: list[str], depth: int = 0) -> None:
    refuse_depth(depth)
    indent = INDENT * depth
    for statement in statements:
        if isinstance(statement, Simple):
            lines.append(f"{indent}{statement.text};")
            continue
        if isinstance(statement, Compound):
            lines.append(f"{indent}{statement.head} {{")
            lay_out(statement.body, lines, depth + 1)
        else:
            rest: list[Statement] = [statement]
            opening = "if"
            while len(rest) == 1 and isinstance(arm := rest[0], Branch):
                lines.append(f"{indent}{opening} {arm.condition.text} {{")
                lay_out(arm.then, lines, depth + 1)
                rest, opening = arm.otherwise, "} else if"
            if rest:
                lines.append(f"{indent}}} else {{")
                lay_out(rest, lines, depth + 1)
        lines.append(f"{indent}}}")
