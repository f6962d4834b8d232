"""A shader's text as tokens, and the gaps of blank space and comments between them."""

from __future__ import annotations

from bisect import bisect_left

from shaderir.core.diagnostics import Source, Span
from shaderir.parser.tokens import tokenize


class Text:
    """Gap `i` lies before token `i`. The last token is empty, and stands at the very end."""

    def __init__(self, source: Source) -> None:
        _, self.kinds, self.tokens, self.starts, self.ends = tokenize(source)
        self.whole = source.text
        self.starts[-1] = self.ends[-1] = len(source.text)

    def range_of(self, span: Span) -> tuple[int, int]:
        """The positions of the span's first and last tokens."""
        return bisect_left(self.starts, span.start), bisect_left(self.ends, span.end)

    def with_semicolon(self, span: Span) -> tuple[int, int]:
        first, last = self.range_of(span)
        return first, last + (self.tokens[last] != "}" and self.tokens[last + 1] == ";")

    def next_brace(self, token: int) -> int:
        return self.tokens.index("{", token)

    def exact(self, first: int, last: int) -> str:
        return self.whole[self.starts[first] : self.ends[last]]

    def gap(self, token: int) -> str:
        return self.whole[self.ends[token - 1] if token else 0 : self.starts[token]]

    def flat(self, first: int, last: int) -> str:
        """The tokens on one line, with no comments."""
        rest = [" " * bool(self.gap(token)) + self.tokens[token] for token in range(first + 1, last + 1)]
        return "".join([self.tokens[first], *rest])

    def spelling(self, span: Span) -> str:
        return self.flat(*self.range_of(span))

    def starts_line(self, token: int) -> bool:
        return not token or "\n" in self.gap(token)

    def indent(self, token: int) -> str:
        """Of the line that the token is on."""
        start = end = self.whole.rfind("\n", 0, self.starts[token]) + 1
        while self.whole.startswith((" ", "\t"), end):
            end += 1
        return self.whole[start:end]
