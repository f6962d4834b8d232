"""WGSL expressions as text, with the parentheses that the grammar needs and no more."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from shaderir.core.diagnostics import CompileError, Span


class Level(IntEnum):
    """How tightly an expression binds. WGSL orders these only in part: see `_OPERANDS`."""

    PRIMARY = 0
    UNARY = 1
    PRODUCT = 2
    SUM = 3
    SHIFT = 4
    COMPARISON = 5
    BITWISE = 6
    LOGICAL = 7


class Effect(IntEnum):
    """What keeps an expression in its place. Reads may pass each other; nothing passes a write."""

    NONE = 0
    READ = 1
    WRITE = 2


class Expr(NamedTuple):
    text: str
    level: Level = Level.PRIMARY
    runtime: bool = True  # If not, WGSL evaluates it early, and may refuse what it finds.
    effect: Effect = Effect.NONE
    operator: str = ""
    operands: tuple[Expr, ...] = ()  # Of the operator. Theirs are dropped, so that no chain builds up.
    opposite: str = ""  # The comparison that gives the other answer, where NaN cannot spoil that.


# For each operator: its level, and the loosest left and right operands that need no parentheses.
_OPERANDS = {
    **dict.fromkeys(("*", "/", "%"), (Level.PRODUCT, Level.PRODUCT, Level.UNARY)),
    **dict.fromkeys(("+", "-"), (Level.SUM, Level.SUM, Level.PRODUCT)),
    **dict.fromkeys(("<<", ">>"), (Level.SHIFT, Level.UNARY, Level.UNARY)),
    **dict.fromkeys(("==", "!=", "<=", ">", ">="), (Level.COMPARISON, Level.SHIFT, Level.SHIFT)),
    "<": (Level.COMPARISON, Level.SHIFT, Level.SUM),  # `a < b >> c` would open a template list.
    **dict.fromkeys(("&", "|", "^"), (Level.BITWISE, Level.UNARY, Level.UNARY)),
    **dict.fromkeys(("&&", "||"), (Level.LOGICAL, Level.COMPARISON, Level.COMPARISON)),
}
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_WORD = re.compile(r"[^ ()\[\]<>,.+\-*/%&|^!~=;:]+")


def level_of(operator: str) -> Level:
    return _OPERANDS[operator][0]


def inexpressible(what: str, span: Span | None = None) -> CompileError:
    return CompileError.at(span, f"WGSL cannot express {what}")


def words(text: str) -> set[str]:
    """Every name that the text may refer to."""
    return set(_WORD.findall(text))


def within(level: Level, expr: Expr) -> str:
    return expr.text if expr.level <= level else f"({expr.text})"


def made_of(text: str, parts: Sequence[Expr], level: Level = Level.PRIMARY, operator: str = "") -> Expr:
    runtime = any(part.runtime for part in parts)
    effect = max([part.effect for part in parts], default=Effect.NONE)
    operands = tuple([part._replace(operands=()) for part in parts]) if operator else ()
    return Expr(text, level, runtime, effect, operator, operands)


def binary(operator: str, lhs: Expr, rhs: Expr, *, ordered: bool = False) -> Expr:
    """`ordered` says that the operands cannot be NaN."""
    level, left, right = _OPERANDS[operator]
    if level >= Level.BITWISE and lhs.operator == operator:
        left = level
    if level is Level.LOGICAL and rhs.operator == operator:
        right = level  # Either grouping evaluates the same operands, in the same order.
    made = made_of(f"{within(left, lhs)} {operator} {within(right, rhs)}", (lhs, rhs), level, operator)
    return made._replace(opposite=_OPPOSITES.get(operator, "")) if ordered else made


def unary(operator: str, operand: Expr) -> Expr:
    return made_of(operator + within(Level.PRIMARY, operand), [operand], Level.UNARY, operator)


def negation(condition: Expr) -> Expr:
    if condition.text in ("true", "false"):
        return condition._replace(text="true" if condition.text == "false" else "false")
    if condition.operands and condition.operator == "!":
        return condition.operands[0]
    if condition.operands and condition.opposite:
        return binary(condition.opposite, *condition.operands, ordered=True)
    return unary("!", condition)


def call(callee: str, arguments: Sequence[Expr]) -> Expr:
    texts = []
    closes = False  # `f(a < b, c > d)` would hold a template list.
    for argument in reversed(arguments):
        loose = argument.level >= Level.SHIFT
        texts.append(f"({argument.text})" if closes and loose and " < " in argument.text else argument.text)
        closes = closes or (loose and " >" in argument.text)
    return made_of(f"{callee}({', '.join(reversed(texts))})", arguments)


def member(base: Expr, name: str) -> Expr:
    return made_of(f"{within(Level.PRIMARY, base)}.{name}", [base])


def subscript(base: Expr, index: Expr) -> Expr:
    return made_of(f"{within(Level.PRIMARY, base)}[{index.text}]", [base, index])


def address(reference: Expr) -> Expr:
    if reference.operator == "*" and reference.level is Level.UNARY:
        return reference.operands[0]
    return unary("&", reference)
