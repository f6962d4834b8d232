"""The state that the resolver's parts share: names in scope, errors so far, and the place being checked."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count, islice, pairwise
from typing import TypeAlias

from shaderir.core import limits
from shaderir.core.constants import Data
from shaderir.core.diagnostics import CompileError, Diagnostic, Span, note
from shaderir.core.errors import did_you_mean
from shaderir.core.headroom import Headroom
from shaderir.core.traits import Traits
from shaderir.core.types import Struct, Type
from shaderir.core.unwinding import Steps
from shaderir.parser import ast
from shaderir.resolver import tree
from shaderir.resolver.predeclared import PREDECLARED, Enumerant, Generator

# None is a declaration with an error in it. Its uses fail without a further message.
Symbol: TypeAlias = tree.Declaration | tree.Constant | tree.Function | Type | Generator | Enumerant | None
Typed: TypeAlias = tree.Declaration | tree.Constant | tree.Function | tuple[Struct, int]
# The rule for an expression yields each of its operands, and is sent the operand's value or reference.
Resolving: TypeAlias = Steps[ast.Expr, tree.Expression]

_SUGGESTION_BUDGET = 50_000  # Characters of names to compare.
_SUGGESTION_FINALISTS = 12
_CHOICES_LISTED = 4
_ENABLE_NAMES = {"subgroup_matrix": "chromium_experimental_subgroup_matrix"}


class Failure(Exception):
    """Abandons a statement or declaration whose error has been reported."""


class Recovery:
    """`with recovery:` goes on after a Failure."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        return kind is Failure


recovery = Recovery()


class Context:
    def __init__(
        self, module: ast.Module, headroom: Headroom, value: Callable[[Context, ast.Expr], tree.Expression]
    ) -> None:
        self.module = module
        self.headroom = headroom
        self._value = value
        self.program = tree.ResolvedModule()
        self.errors: list[Diagnostic] = []
        self.traits = Traits()

        self.names: dict[str, Symbol] = dict(PREDECLARED)
        self.scopes: list[dict[str, Span]] = [{}]
        self._shadowed: list[dict[str, Symbol]] = [{}]
        self.bypassed: dict[Symbol, Span] = {}  # Declarations that a `continue` may have skipped.

        self.function: tree.Function | None = None  # Whose body is being checked.
        self.filters: tree.Filters = {}
        self.evaluating = True  # False to the right of `false &&` and `true ||`.
        # For each function and stage, the first thing in the function's text that the stage cannot do.
        self.forbidden: dict[tree.Function, dict[str, tuple[str, Span]]] = {}

        self.unportable: set[Type] = set()  # The types reported as missing from browsers.
        self.override_ids: dict[int, tree.Override] = {}
        self.derived: dict[str, Span] = {}  # Derived overrides' expressions.
        self.fresh_names = _fresh_names(module.span.source.text)
        self.fields: dict[Struct, list[ast.Field]] = {}
        self.written: dict[Typed, ast.Ident | None] = {}  # The type that each declaration spells out.
        self.shortened: dict[Type, bool] = {}  # Whether the source last wrote `vec3f`, or `vec3<f32>`.

        self.total_weight = 0  # Of every constant array and struct so far.
        # By the identity of constants' data, which each entry keeps alive. Constants share their parts.
        self.weights: dict[int, tuple[Data, int]] = {}
        self.conversions: dict[tuple[int, Type], tuple[Data, Data]] = {}

    def value(self, node: ast.Expr) -> tree.Expression:
        """For the rules of types: a type may hold an expression, yet expressions are built on those rules."""
        return self._value(self, node)

    def report(self, diagnostic: Diagnostic) -> None:
        kept = self.errors if diagnostic.severity == "error" else self.program.warnings
        if len(kept) < limits.ERRORS:
            kept.append(diagnostic)
        if len(self.errors) == limits.ERRORS:
            raise self.refusal(note(f"stopped after {limits.ERRORS} errors"))

    def error(self, span: Span, message: str, *notes: Diagnostic) -> Failure:
        """Reports an error. Raise the result if checking cannot go on."""
        self.report(Diagnostic(message, span, "error", notes))
        return Failure()

    def fatal(self, span: Span, message: str) -> CompileError:
        """Ends the run, where every later error would only be an echo of this one."""
        self.error(span, message)
        return self.refusal()

    def refusal(self, *last: Diagnostic) -> CompileError:
        ordered = sorted(self.errors, key=lambda error: error.span.start if error.span else 0)
        return CompileError([*ordered, *self.program.warnings, *last])

    def require(self, extension: str, span: Span, what: str) -> None:
        """Reports a missing `enable`, once."""
        if extension not in self.program.extensions:
            self.program.extensions.add(extension)
            self.error(span, f"{what} needs 'enable {_ENABLE_NAMES.get(extension, extension)};'")

    def restrict(self, stages: Iterable[str], span: Span, what: str) -> None:
        """Notes that the function being checked cannot be part of these stages."""
        if self.function is not None:
            for stage in stages:
                self.forbidden[self.function].setdefault(stage, (what, span))

    def enter_scope(self) -> None:
        self.scopes.append({})
        self._shadowed.append({})

    def leave_scope(self) -> None:
        for name in self.scopes.pop():
            del self.names[name]
        self.names.update(self._shadowed.pop())

    def declare(self, name: ast.Name, symbol: Symbol) -> bool:
        """False if the scope already has the name, whose uses then fail without a further message."""
        text, scope = name.text, self.scopes[-1]
        if text in scope:
            self.error(name.span, f"'{text}' is already declared", note("first declared here", scope[text]))
            self.names[text] = None
            return False
        if text in self.names:
            self._shadowed[-1][text] = self.names[text]
        scope[text] = name.span
        self.names[text] = symbol
        return True

    def declared_at(self, name: str) -> tuple[Diagnostic, ...]:
        """A note on the name's declaration, unless it is predeclared."""
        for scope in reversed(self.scopes):
            if name in scope:
                return (note(f"'{name}' is declared here", scope[name]),)
        return ()


def _fresh_names(text: str) -> Iterator[str]:
    taken = set(re.findall("derived_[0-9]+", text))
    yield from (name for number in count(1) if (name := f"derived_{number}") not in taken)


def suggestion(name: str, known: Iterable[str]) -> str:
    """`did_you_mean`, at a bounded cost, and with case counting for little."""
    similar = (other for other in known if abs(len(other) - len(name)) <= max(2, len(name) // 2))
    tried = list(islice(similar, _SUGGESTION_BUDGET // len(name)))
    pairs = set(pairwise(f" {name.lower()} "))
    tried.sort(key=lambda other: len(pairs.symmetric_difference(pairwise(f" {other.lower()} "))))
    if tried and tried[0].lower() == name.lower():
        return f"; did you mean '{tried[0]}'?"
    return did_you_mean(name, tried[:_SUGGESTION_FINALISTS])


def choices(name: str, known: Collection[str]) -> str:
    """A clause on what could stand in the place of a name: all of it, if that is little."""
    near = suggestion(name, known) if len(known) > _CHOICES_LISTED else ""
    return near or (f"; expected {alternatives(known)}" if 0 < len(known) <= 4 * _CHOICES_LISTED else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def alternatives(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last
