"""Feeds the tokens to Lark's parser, and gets it going again after a syntax error."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from lark import Token, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from shaderir.core import limits
from shaderir.core.diagnostics import CompileError, Source
from shaderir.parser import ast
from shaderir.parser.builder import Builder
from shaderir.parser.errors import Situation, explain
from shaderir.parser.grammar import current_builder, grammar
from shaderir.parser.tokens import END, FLOAT, INVALID, LABEL, NAME, Tokens, tokenize


def parse_wgsl(source: Source) -> ast.Module:
    """Raises CompileError with every syntax error that can be told apart from the one before it."""
    tokens = tokenize(source)
    try:
        return _Parse(tokens).run()
    except UnexpectedToken:
        pass
    return _RecoveringParse(tokens).run()  # Being ready to recover is slower, so only a faulty shader pays.


class _Parse:
    """Also the stream of tokens that Lark reads, which goes on from `position` whenever Lark resumes."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.position = 0
        self.builder = Builder(tokens.source, tokens.brace_depth())
        self.terminals = grammar().terminals
        self.parser: InteractiveParser = grammar().parser.parse_interactive(self)

    def __iter__(self) -> Iterator[Token]:
        _, kinds, texts, starts, ends = self.tokens
        terminal, builder = self.terminals.get, self.builder
        for position in range(self.position, len(kinds) - 1):
            kind = kinds[position]
            yield Token(terminal(kind, kind), texts[position], starts[position])
            builder.end, self.position = ends[position], position + 1

    def run(self) -> ast.Module:
        errors, module = self.builder.errors, None
        outer = current_builder.set(self.builder)
        try:
            module = self.read_all()
        except CompileError as error:
            errors += error.diagnostics
        finally:
            current_builder.reset(outer)
            del self.parser  # The parser refers back to this stream: that cycle would keep the tree alive.
        if module is None or errors:
            raise CompileError(list(dict.fromkeys(errors))[: limits.ERRORS])
        return module

    def read_all(self) -> ast.Module | None:
        while True:
            try:
                module: ast.Module = self.parser.resume_parse()
                return module
            except UnexpectedToken as error:
                if not self.read_as_two_minuses() and not self.recover(error):
                    return None

    def read_as_two_minuses(self) -> bool:
        """Where `--` cannot be a decrement, as in `a--b`, it is two signs."""
        if self.tokens.kinds[self.position] == "--":
            start = self.tokens.starts[self.position]
            with suppress(UnexpectedToken):
                for offset in range(2):
                    self.parser.feed_token(self.token("-", start + offset))
                self.position += 1
                return True
        return False

    def recover(self, error: UnexpectedToken) -> bool:
        """Whether parsing can go on."""
        raise error

    def token(self, kind: str, start: int) -> Token:
        return Token(self.terminals.get(kind, kind), kind, start)


class _Checkpoint(NamedTuple):
    """The parser as it was before the first token of a statement or declaration."""

    parser: InteractiveParser
    position: int


class _RecoveringParse(_Parse):
    """Parses a faulty shader for its errors. The tree is unused, so parsers may share the lists in it."""

    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self.failures = 0
        self.explained: set[str] = set()
        # For the module and each open brace, the latest statement. A struct's or a switch's braces have none.
        self.checkpoints: list[_Checkpoint | None] = [self.checkpoint()]

    def __iter__(self) -> Iterator[Token]:
        kinds = self.tokens.kinds
        for token in super().__iter__():
            if self.position and kinds[self.position - 1] in ("{", "}", ";"):
                self.note_boundary()
            yield token
            if token.value == "{":
                self.checkpoints.append(None)
            elif token.value == "}":
                self.checkpoints.pop()

    def note_boundary(self) -> None:
        kinds = self.tokens.kinds
        holds_statements = kinds[self.position - 1] == "{" or self.checkpoints[-1] is not None
        may_start = self.terminals["const"] in self.parser.choices() and kinds[self.position] != "else"
        if holds_statements and may_start:
            self.checkpoints[-1] = self.checkpoint()

    def checkpoint(self) -> _Checkpoint:
        return _Checkpoint(self.parser.copy(deepcopy_values=False), self.position)

    def recover(self, error: UnexpectedToken) -> bool:
        situation = self.situation()
        if situation.kind != INVALID or situation.text not in self.explained:
            self.builder.errors.append(explain(situation))
            self.explained.add(situation.text)
        self.failures += 1
        if self.failures >= limits.ERRORS or situation.kind == END:
            return False
        if situation.lacks_semicolon:
            self.parser.feed_token(self.token(";", self.builder.end))
            self.note_boundary()
            return True
        return self.braces_match and self.skip_statement()

    def situation(self) -> Situation:
        kinds = {terminal: kind for kind, terminal in self.terminals.items()}
        expected = {kinds.get(terminal, terminal) for terminal in self.parser.accepts()} - {END, FLOAT, LABEL}
        after_name: set[str] = set()
        if NAME in expected:
            trial = self.parser.copy(deepcopy_values=False)
            trial.feed_token(self.token(NAME, self.builder.end))
            after_name = set(trial.choices())
        return Situation(self.tokens, self.position, expected, after_name)

    @cached_property
    def braces_match(self) -> bool:
        return self.tokens.kinds.count("{") == self.tokens.kinds.count("}")

    def skip_statement(self) -> bool:
        """Drops the innermost statement or declaration that holds the token, if its end can be found."""
        while (start := self.checkpoints[-1]) is None:
            self.checkpoints.pop()
        end = _end_of_statement(self.tokens.kinds, start.position, self.position)
        if end is not None:
            self.parser, self.position = start.parser.copy(deepcopy_values=False), end
        return end is not None


def _end_of_statement(kinds: list[str], first: int, fault: int) -> int | None:
    """The position after the statement that starts at `first` and holds the token at `fault`."""
    depth, in_for = 0, False
    for index in range(first, len(kinds) - 1):
        kind = kinds[index]
        depth += (kind == "{") - (kind == "}")
        in_for |= kind == "for"
        if depth < 0:
            return index if index > fault else None
        ends = (kind == ";" and not in_for) or (kind == "}" and kinds[index + 1] != "else")
        if ends and not depth and index >= fault:
            return index + 1
    return None
