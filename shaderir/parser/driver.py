"""Runs the LALR tables over the tokens, and gets going again after a syntax error."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from operator import itemgetter
from typing import Any

from shaderir.core import limits
from shaderir.core.diagnostics import CompileError, Diagnostic, Source, Span
from shaderir.parser import ast
from shaderir.parser.builder import Builder
from shaderir.parser.tables import END, tables
from shaderir.parser.tokens import INVALID, tokenize

_LOOK_DOWN = 200  # A token that closes this much of the stack is taken to fit, to bound the cost of asking.


def parse_wgsl(source: Source) -> ast.Module:
    """Raises CompileError with every syntax error that can be told apart from the one before it."""
    parser = _Parser(source)
    try:
        module = parser.run()
    except CompileError as error:
        parser.errors += error.diagnostics
        module = None
    if module is None or parser.errors:
        raise CompileError(list(dict.fromkeys(parser.errors))[: limits.ERRORS])
    return module


@cache
def _pickers() -> list[Callable[[list[Any]], Sequence[Any]]]:
    """For each rule, what takes its method's arguments from the value stack."""

    def picker(places: list[int]) -> Callable[[list[Any]], Sequence[Any]]:
        if len(places) > 1:
            return itemgetter(*places)
        return itemgetter(slice(places[0], places[0] + 1 or None) if places else slice(0))

    return [picker(places) for *_, places in tables().rules]


class _Landings(dict[tuple[int, str, str], int]):
    """The state after a reduction, by the state under it, the rule's name and the next token's kind.

    It lies past any rules that only pass their child on, of which an operand goes through seven.
    """

    def __missing__(self, key: tuple[int, str, str]) -> int:
        below, name, kind = key
        actions, gotos, rules, *_ = tables()
        state = gotos[below][name]
        while (action := actions[state].get(kind, 0)) < 0 and rules[~action][2] is None:
            state = gotos[below][rules[~action][0]]
        self[key] = state
        return state


_LANDINGS = _Landings()


class _Parser:
    def __init__(self, source: Source) -> None:
        self.tokens = tokenize(source)
        self.tables = tables()
        self.errors: list[Diagnostic] = []
        self.explained: set[str] = set()
        self.failures = 0
        # The stack: for each symbol on it, the state after it, its value and where its text starts.
        self.states = [0]
        self.values: list[Any] = [None]
        self.origins = [0]

    def run(self) -> ast.Module | None:
        source, kinds, texts, starts, ends = self.tokens
        actions, landings = self.tables.actions, _LANDINGS
        states, values, origins = self.states, self.values, self.origins
        builder = Builder(self.errors)
        rules = [
            (name, length, getattr(builder, method) if method else None, pick)
            for (name, length, method, _), pick in zip(self.tables.rules, _pickers(), strict=True)
        ][::-1]  # Reversed, so that the action ~rule is its index.
        new = tuple.__new__
        state = position = end = 0
        kind = kinds[0]
        while True:
            action = actions[state].get(kind)
            if not action:
                if action == 0:
                    module: ast.Module = values[-1]
                    return module
                if (resumed := self.stuck(position)) is None:
                    return None
                state, (position, kind) = states[-1], resumed
            elif action > 0:
                states.append(state := action)
                values.append(texts[position])
                origins.append(starts[position])
                end = ends[position]
                position += 1
                kind = kinds[position]
            else:
                name, length, build, pick = rules[action]
                if build is None:
                    states[-1] = state = landings[states[-2], name, kind]
                elif length:
                    values[-length] = build(new(Span, (source, origins[-length], end)), *pick(values))
                    if length > 1:
                        keep = 1 - length
                        del states[keep:], values[keep:], origins[keep:]
                    states[-1] = state = landings[states[-2], name, kind]
                else:
                    values.append(build(None))
                    origins.append(starts[position])
                    states.append(state := landings[state, name, kind])

    def state_taking(self, kind: str) -> int | None:
        """The state that would shift a token of this kind if it came next; None if it cannot come next."""
        height, state = len(self.states) - 1, self.states[-1]
        pushed: list[int] = []  # With `states[:height]`, what lies under `state`.
        while (action := self.tables.actions[state].get(kind)) is not None:
            if action >= 0 or len(self.states) - height > _LOOK_DOWN:
                return state
            name, length, *_ = self.tables.rules[~action]
            pushed.append(state)
            height -= max(0, length - len(pushed))
            del pushed[max(0, len(pushed) - length) :]
            state = self.tables.gotos[pushed[-1] if pushed else self.states[height - 1]][name]
        return None

    def stuck(self, position: int) -> tuple[int, str] | None:
        """The position and kind of token to go on with, after one that cannot come next; or None to stop.

        A token that has to be added borrows the position of the one before it, which has been read.
        """
        tokens = self.tokens
        if tokens.kinds[position] == "--" and self.state_taking("-") is not None:  # As in `a--b`.
            tokens.kinds[position] = tokens.texts[position] = tokens.texts[position - 1] = "-"
            tokens.starts[position - 1] = tokens.starts[position]
            tokens.starts[position] += 1
            return position - 1, "-"

        from shaderir.parser import errors

        taking = {kind: self.state_taking(kind) for kind in errors.kinds_of(self.tables)}
        expected = {kind: self.tables.gotos[state] for kind, state in taking.items() if state is not None}
        situation = errors.Situation(tokens, position, expected)
        if situation.kind != INVALID or situation.text not in self.explained:
            self.errors.append(errors.explain(situation))
            self.explained.add(situation.text)
        self.failures += 1
        if self.failures >= limits.ERRORS or situation.kind == END:
            return None
        if situation.lacks_semicolon:
            return position - 1, ";"
        resumed = self.skip_statement(position) if self.braces_match else None
        return None if resumed is None else (resumed, tokens.kinds[resumed])

    @cached_property
    def braces_match(self) -> bool:
        return self.tokens.kinds.count("{") == self.tokens.kinds.count("}")

    def skip_statement(self, position: int) -> int | None:
        """Drops the innermost statement or declaration that holds the token."""
        kinds, gotos = self.tokens.kinds, self.tables.gotos
        height = len(self.states)
        while height and not gotos[self.states[height - 1]].keys() & {
            "statement",
            "declaration",
            "directive",
        }:
            height -= 1
        if not height:
            return None
        first = bisect_left(self.tokens.starts, self.origins[height]) if self.origins[height:] else position
        del self.states[height:], self.values[height:], self.origins[height:]
        depth, in_for = 0, False
        for index in range(first, len(kinds) - 1):
            kind = kinds[index]
            depth += (kind == "{") - (kind == "}")
            in_for |= kind == "for"
            if depth < 0:
                return index if index > position else None
            ends = (kind == ";" and not in_for) or (kind == "}" and kinds[index + 1] != "else")
            if ends and not depth and index >= position:
                return index + 1
        return None
