"""Source text, places in it, and messages about those places."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, NamedTuple

from shaderir.core.errors import Error

LINE_BREAK = re.compile("\r\n|[\n\v\f\r\x85\u2028\u2029]")
_EXCERPT_WIDTH = 160


class Source:
    def __init__(self, text: str, path: str = "<source>") -> None:
        self.text = text.removeprefix("\ufeff")
        self.path = path

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in LINE_BREAK.finditer(self.text))]

    @cached_property
    def lines(self) -> list[str]:
        return LINE_BREAK.split(self.text)

    def locate(self, offset: int) -> tuple[int, int]:
        """The line and column, both from 1. Columns count code points."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def line_span(self, line: int, column: int = 0) -> Span:
        """From the column, or else from the first character that is not a space, to the end of the line."""
        text, start = self.lines[line - 1].rstrip(), self.line_starts[line - 1]
        indent = column - 1 if 0 < column <= len(text) else len(text) - len(text.lstrip())
        return Span(self, start + indent, start + len(text))


class Span(NamedTuple):
    """`source.text[start:end]`."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.locate(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.locate(self.start)[1]

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The span's first line, or a window on a long one, with carets under the span."""
        line, start = self.source.lines[self.line - 1], self.column - 1
        cut = max(0, start - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        before = "..." * bool(cut) + printable(line[cut:start])
        rest = line[start : cut + _EXCERPT_WIDTH]
        marked = printable(rest[: self.end - self.start])
        after = "..." * (len(line) > cut + _EXCERPT_WIDTH)
        return f"{before}{printable(rest)}{after}\n{' ' * _width(before)}{'^' * max(1, _width(marked))}"


def printable(text: str) -> str:
    """Keeps control characters in a shader from reaching the terminal."""
    return "".join(c if c.isprintable() else "\ufffd" for c in text.replace("\t", "    "))


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


class Diagnostic(NamedTuple):
    message: str
    span: Span | None = None
    severity: Literal["error", "warning", "info", "note"] = "error"
    notes: tuple[Diagnostic, ...] = ()

    def __str__(self) -> str:
        head = f"{self.severity}: {self.message}"
        own = f"{self.span}: {head}\n{self.span.excerpt()}" if self.span else head
        return "\n".join([own, *map(str, self.notes)])

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = {"severity": self.severity, "message": self.message}
        if span := self.span:
            end_line, end_column = span.source.locate(span.end)
            record |= {"path": span.source.path, "line": span.line, "column": span.column}
            record |= {"end_line": end_line, "end_column": end_column}
        return record | {"notes": [note.to_json() for note in self.notes]}


def note(message: str, span: Span | None = None) -> Diagnostic:
    return Diagnostic(message, span, "note")


class CompileError(Error):
    """A shader is not valid. `diagnostics` holds every message, of which at least one is an error."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    @classmethod
    def at(cls, span: Span | None, message: str, *notes: Diagnostic) -> CompileError:
        return cls([Diagnostic(message, span, "error", notes)])

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def report(self) -> str:
        return str(self)
