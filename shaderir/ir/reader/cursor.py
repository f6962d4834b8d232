"""The tokens of IR text, a line at a time."""

import json
import re
from collections.abc import Callable
from typing import TypeVar

from shaderir.core.diagnostics import CompileError, Source, Span

END = ""  # The token after a line's last.
_T = TypeVar("_T")
_TOKEN = re.compile(
    r"""//.*
      | -?[0-9][\w.]*(?:(?<=e)[-+]\w*)?
      | [%$\#]?(?:[\w\x80-\U0010ffff]+|"(?:[^"\\]|\\.)*+"?)(?:\.[0-9]+)?
      | ->
      | [^ \t]""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_LONGEST_QUOTE = 40


class Cursor:
    """Tokens are plain strings. Their columns are worked out only for an error."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.row = -1
        self.tokens = [END]
        self.index = 0
        self.token = END

    def next_line(self) -> bool:
        """Moves to the next line that has a token, unless the text has ended."""
        if self.token:
            raise self.expected("the end of the line")
        lines = self.source.lines
        for row in range(self.row + 1, len(lines)):
            tokens = _TOKEN.findall(lines[row])
            if tokens and tokens[-1].startswith("//"):
                tokens.pop()
            if tokens:
                tokens.append(END)
                self.row, self.tokens, self.index, self.token = row, tokens, 0, tokens[0]
                return True
        return False

    def take(self) -> str:
        token = self.token
        if token:
            self.index += 1
            self.token = self.tokens[self.index]
        return token

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.take()
        return True

    def expect(self, token: str) -> None:
        if self.token != token:
            raise self.expected(f"'{token}'")
        self.take()

    def separated(self, read: Callable[[], _T]) -> list[_T]:
        """One or more, with commas between."""
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def enclosed(self, read: Callable[[], _T]) -> list[_T]:
        """Any number, in parentheses."""
        self.expect("(")
        items = [] if self.token == ")" else self.separated(read)
        self.expect(")")
        return items

    def integer(self, low: int, high: int) -> int:
        if not (_INTEGER.fullmatch(self.token) and low <= int(self.token) <= high):
            raise self.expected(f"a number from {low} to {high}")
        return int(self.take())

    def name(self, sigil: str = "") -> str:
        """The name that the token spells, without the number that tells it from others of that name."""
        name = None
        if self.token.startswith(sigil):
            text = self.token.removeprefix(sigil)
            stem, _, number = text.rpartition(".")
            name = _unquoted(stem if stem and number.isdigit() else text)
        if not name:
            raise self.expected(f"a name that starts with '{sigil}'" if sigil else "a name")
        self.take()
        return name

    def line_span(self) -> Span:
        line, start = self.source.lines[self.row], self.source.line_starts[self.row]
        return Span(self.source, start + len(line) - len(line.lstrip()), start + len(line))

    def span(self, index: int | None = None) -> Span:
        """Of the current token, or of another on this line."""
        if self.row < 0:
            return Span(self.source, 0, 0)
        index = self.index if index is None else index
        line, start = self.source.lines[self.row], self.source.line_starts[self.row]
        for position, found in enumerate(_TOKEN.finditer(line)):
            if position == index:
                return Span(self.source, start + found.start(), start + found.end())
        return Span(self.source, start + len(line), start + len(line))

    def error(self, message: str, where: int | Span | None = None) -> CompileError:
        return CompileError.at(where if isinstance(where, Span) else self.span(where), message)

    def expected(self, what: str, hint: str = "") -> CompileError:
        found = quote(self.token) if self.token else "the end of the line"
        return self.error(f"expected {what}, found {found}{hint}")


def quote(token: str) -> str:
    """For a message: short, and with control characters escaped."""
    return repr(token if len(token) <= _LONGEST_QUOTE else token[:_LONGEST_QUOTE] + "...")


def _unquoted(text: str) -> str | None:
    if not text.startswith('"'):
        return text if text.isidentifier() else None
    try:
        name: str = json.loads(text)
    except ValueError:
        return None
    return name if name.isprintable() else None
