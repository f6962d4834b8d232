"""Joins pieces of output with the comments and blank space that the source had between them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from shaderir.core.diagnostics import LINE_BREAK, Source
from shaderir.parser.tokens import NAME, TEMPLATE_END, comments_in
from shaderir.source_to_source.text import Text

_BLANK_LINE = re.compile(r"[ \t\r]*\n[ \t\r]*\n")
_PREFIXES = ("-", "*", "&")
_MOST_TOKENS_ALIGNED = 2000  # Aligning two lists of tokens takes quadratic time at worst.


class Piece(NamedTuple):
    """A statement, a declaration, or the head or closing brace of one."""

    text: str
    indent: str = ""
    tokens: tuple[int, int] | None = None  # The first and last of the source that it stands for.
    is_exact: bool = False  # Whether its text has the source's own gaps already.
    is_prelude: bool = False  # Whether it only comes before the piece that stands for the tokens.
    deeper: str = ""  # For a closing brace, how much further the comments above it are indented.
    joiner: str = "\n"  # What comes before it where the source does not say.


def has_comment(gap: str) -> bool:
    return "/" in gap


class Gaps:
    """Hands out the gaps from token `first` to token `last`, each comment once.

    A gap's trailing part is the comments on the line of the token before it, and its leading part the rest.
    The trailing part of the file's first gap is its first paragraph of comments, such as a licence.
    """

    def __init__(self, text: Text, first: int, last: int) -> None:
        self.text, self.first, self.last = text, first, last
        self._is_nested = last < len(text.tokens) - 1
        self._parts: dict[int, list[str]] = {}
        self._covered: set[int] = set()
        self._written: list[str] = []
        self._next: int | None = first  # The source's token after the last piece, if that piece is there.
        self._needs_line_break = False

    def parts(self, gap: int) -> list[str]:
        if gap not in self._parts:
            whole = self.text.gap(gap)
            cut = _paragraphs(whole)[0] if gap == 0 else _end_of_first_line(whole)
            self._parts[gap] = [whole[:cut], whole[cut:]]
        return self._parts[gap]

    def take(self, gap: int, part: int) -> str:
        taken, self.parts(gap)[part] = self.parts(gap)[part], ""
        return taken

    def _take_whole(self, gap: int) -> str:
        return self.take(gap, 0) + self.take(gap, 1)

    def _is_whole(self, gap: int) -> bool:
        return "".join(self.parts(gap)) == self.text.gap(gap)

    def discard(self, first: int, last: int) -> None:
        """Drops the comments of a declaration that has gone: those in it, after it and directly above it."""
        leading = self.parts(first)[1]
        ends = _paragraphs(leading)
        is_attached = leading[ends[-1] :].count("\n") < 2
        self.parts(first)[1] = leading[: ([0, *ends][-2] if is_attached else ends[-1])]
        self._parts.update({gap: ["", ""] for gap in range(first + 1, last + 1)})
        self.take(last + 1, 0)

    def join(self, pieces: Sequence[Piece]) -> str:
        for piece in pieces:
            if piece.tokens and not piece.is_prelude:
                first, last = piece.tokens
                self._covered.update(range(first, last + 1))
                if piece.is_exact:
                    self._parts.update({gap: ["", ""] for gap in range(first + 1, last + 1)})
        for piece in pieces:
            self._write(piece)
        return "".join(self._written)

    def _write(self, piece: Piece) -> None:
        if piece.tokens is None:
            self._break_line(piece, [], "")
            self._written.append(piece.text)
            self._next = None
            return
        first, last = piece.tokens
        text, above = piece.text, []
        if piece.is_exact:
            text = self._shifted(text, first, piece.indent)
        elif not piece.is_prelude:
            text = self._respaced(piece, first, last)
            above = self._comments(range(first + 1, last + 1))
        if self._is_nested and not self._written:
            pass  # What comes before a function is the module's to write.
        elif (between := self._between(first)) is not None:
            self._written.append(self._shifted(between, first, piece.indent))
        else:
            self._end_line()
            orphans = self._orphans(first)
            self._break_line(piece, orphans, self._shifted(self.take(first, 1), first, piece.indent))
        self._written += [*[f"{comment}\n{piece.indent}" for comment in above], text]
        self._next = None if piece.is_prelude else last + 1

    def _between(self, token: int) -> str | None:
        """All that the source has between the last piece and the token, if they are neighbours there."""
        start = self._next
        if start is None or start > token or any(self.text.tokens[at] != ";" for at in range(start, token)):
            return None
        gaps = range(start, token + 1)
        if not self._covered.isdisjoint(gaps[:-1]):
            return None
        if not all(map(self._is_whole, gaps)):
            return None  # A copy of the code has taken the comments.
        return ";".join(map(self._take_whole, gaps))

    def _end_line(self) -> None:
        if self._next is not None and has_comment(trailing := self.take(self._next, 0)):
            self._written.append(trailing)
            self._needs_line_break = True
        self._next = None

    def _break_line(self, piece: Piece, comments: list[str], leading: str) -> None:
        """Starts the piece's line, under these comments and the leading part of its own gap."""
        self._end_line()
        before = "".join(
            [f"\n{piece.indent}{piece.deeper}{comment}" if comment else "\n" for comment in comments]
        )
        if "\n" in leading:
            above, _, beside = leading.rpartition("\n")
            before += f"{above}\n{beside if has_comment(beside) else piece.indent}"
        elif piece.joiner == " " and not before and not self._needs_line_break:
            before = " "
        else:
            before += ("\n" if piece.joiner == " " else piece.joiner) + piece.indent + leading.lstrip()
        self._written.append(before if self._written else before.lstrip("\r\n"))
        self._needs_line_break = False

    def _orphans(self, token: int) -> list[str]:
        """The comments of the code that has gone from just before the token. An empty one is a blank line."""
        if not self.first < token <= self.last:  # The token was inlined from another function.
            return []
        start = token
        while start > self.first and start - 1 not in self._covered:
            start -= 1
        self._covered.update(range(start, token))
        opening = self.parts(start)[1]
        starts_paragraph = start < token and _BLANK_LINE.match(opening)
        # The last piece of all takes whatever is left, so that no comment is lost.
        gaps = range(self.first + 1, token) if token == self.last else range(start + 1, token)
        comments = self._comments([start], [1]) if start < token else []
        comments += self._comments(gaps) + self._comments([token], [0])
        is_set_apart = not comments and _BLANK_LINE.match(self.parts(token)[1])
        return [""] * bool(starts_paragraph and not is_set_apart and token != self.last) + comments

    def _comments(self, gaps: Iterable[int], parts: Sequence[int] = (0, 1)) -> list[str]:
        found = []
        for gap in gaps:
            if has_comment(self.text.gap(gap)):
                for text in [self.take(gap, part) for part in parts]:
                    found += [text[start:end] for start, end in _comment_spans(text)]
        return found

    def _shifted(self, text: str, token: int, indent: str) -> str:
        """Lines that go with the token's line, when that moves to another indentation."""
        if "\n" not in text or (old := self.text.indent(token)) == indent or not self.text.starts_line(token):
            return text
        return re.sub(rf"\n{old}(?![\r\n])", f"\n{indent}", text)

    def _respaced(self, piece: Piece, first: int, last: int) -> str:
        """New text for these tokens, with their line breaks, comments and spacing where it has the same."""
        new = Text(Source(piece.text))
        tokens = new.tokens[:-1]
        places = {at: first + place for at, place in _alignment(tokens, self.text.tokens[first : last + 1])}
        written, closers = tokens[:1], _closers_of_calls(new)
        for at in range(1, len(tokens)):
            gap = new.gap(at).replace("\n", "\n" + piece.indent)
            # The source's gaps before this token and after the previous one. They may be the same gap.
            before, after = places.get(at), places[at - 1] + 1 if at - 1 in places else None
            if at in closers and before and self.text.tokens[before - 1] == ",":
                written.append(",")
            is_after_prefix = not gap and tokens[at - 1] in _PREFIXES  # A prefix may have been binary before.
            for candidate in (before, after):
                if candidate is None or not first < candidate <= last or not self._is_whole(candidate):
                    continue
                own = self.text.gap(candidate)
                if before is None and "\n" in gap:  # A new line, such as a struct's new member.
                    gap = self.take(candidate, 0) + gap
                    break
                if "\n" in own or has_comment(own) or (before == after and not is_after_prefix):
                    gap = self._shifted(self._take_whole(candidate), first, piece.indent)
                    break
            would_open_comment = tokens[at - 1] == "/" and gap.startswith("/")
            written += " " * would_open_comment, gap, tokens[at]
        return "".join(written)


def _alignment(new: list[str], old: list[str]) -> list[tuple[int, int]]:
    """The places of the tokens that both lists have, in the same order."""
    shortest = min(len(new), len(old))
    head = next((at for at in range(shortest) if new[at] != old[at]), shortest)
    tail = next((at for at in range(shortest - head) if new[~at] != old[~at]), shortest - head)
    blocks = [(0, 0, head), (len(new) - tail, len(old) - tail, tail)]
    if max(len(new), len(old)) - head - tail <= _MOST_TOKENS_ALIGNED:
        middle = SequenceMatcher(None, new[head : len(new) - tail], old[head : len(old) - tail])
        blocks += [(head + a, head + b, size) for a, b, size in middle.get_matching_blocks()]
    pairs = sorted((a + step, b + step) for a, b, size in blocks for step in range(size))
    # Where `f(x)` has become `f(g(x))`, the old bracket is the first of the two.
    for index, ((a, b), (next_a, next_b)) in enumerate(pairwise(list(pairs)), 1):
        if next_b == b + 1 and new[a + 1] == new[next_a] == "(":
            pairs[index] = a + 1, next_b
    return pairs


def _closers_of_calls(text: Text) -> set[int]:
    closers, opened = set(), []
    for at, kind in enumerate(text.kinds):
        if kind == "(":
            opened.append(text.kinds[at - 1] in (NAME, TEMPLATE_END))
        elif kind == ")" and opened.pop() and text.kinds[at - 1] not in ("(", ","):
            closers.add(at)
    return closers


def _comment_spans(gap: str) -> list[tuple[int, int]]:
    return list(comments_in(Source(gap)))


def _end_of_first_line(gap: str) -> int:
    """Where the comments end that start on the gap's first line."""
    cut = 0
    for start, end in _comment_spans(gap):
        if LINE_BREAK.search(gap, cut, start):
            break
        cut = end
    return cut


def _paragraphs(gap: str) -> list[int]:
    """Where each run of comments with no blank line in it ends; just 0 if there are no comments."""
    spans = _comment_spans(gap)
    ends = [end for (_, end), (start, _) in pairwise(spans) if gap.count("\n", end, start) > 1]
    return [*ends, spans[-1][1] if spans else 0]
