"""Text to tokens: comments, names, numbers, and the spec's discovery of template lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from shaderir.core import limits
from shaderir.core.diagnostics import CompileError, Source, Span
from shaderir.core.keywords import RESERVED_WORDS
from shaderir.parser.grammar import grammar

NAME, INT, FLOAT, LABEL, END = "NAME", "INT", "FLOAT", "LABEL", "$END"
TEMPLATE_START, TEMPLATE_END = "_TEMPLATE_START", "_TEMPLATE_END"
INVALID = "INVALID"  # No rule takes it, so the parser reports it in its turn.

_WIDE_BLANKS = "\x85\u200e\u200f\u2028\u2029"
# Words and numbers are cut generously and judged afterwards, so that a bad one is reported whole.
_TOKEN = re.compile(
    r"""( [(),;:\[\]{}@]
        | 0[xX][0-9a-fA-F.]*+(?:[pP][+-])?\w*+
        | (?:[0-9]++\.?|\.[0-9])[0-9]*+(?:[eE][+-])?\w*+
        | [^\x00-/:-@\[-^`{-\x7fWIDE]++
        | "[^"\n-\r]*+"
        | <<=? | >>=? | && | \|\| | \+\+ | -- | -> | [-+*/%&|^<>=!]=?
        | [^\t-\r\x20WIDE] )""".replace("WIDE", _WIDE_BLANKS),
    re.VERBOSE | re.ASCII,
)
# Text in quotes is matched too, because `//` in a label starts no comment.
_COMMENT_START = re.compile('//[^\n-\r\x85\u2028\u2029]*|/\\*|"[^"\n-\r]*+"')
_BRACES = {"{": 1, "}": -1}
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Tokens(NamedTuple):
    """Parallel lists, which end with a token of kind END."""

    source: Source
    kinds: list[str]
    texts: list[str]
    starts: list[int]
    ends: list[int]

    def span(self, index: int) -> Span:
        return Span(self.source, self.starts[index], self.ends[index])

    def brace_depth(self) -> int:
        return max(accumulate([_BRACES[kind] for kind in self.kinds if kind in _BRACES], initial=0))


def tokenize(source: Source) -> Tokens:
    size = len(source.text)
    if size > limits.SOURCE_LENGTH:
        message = f"the shader has {size:,} characters; the limit is {limits.SOURCE_LENGTH:,}"
        raise CompileError.at(Span(Source(source.text[:200], source.path), 0, 1), message)
    if (null := source.text.find("\0")) >= 0:
        message = "a shader cannot hold a null character; is the file UTF-16, or not text?"
        raise CompileError.at(Span(source, null, null + 1), message)
    parts = _TOKEN.split(_blank_comments(source), limits.TOKENS)
    if beyond := _TOKEN.search(parts[-1]):
        start = size - len(parts[-1]) + beyond.start()
        message = f"the shader has more than {limits.TOKENS:,} tokens, which is the limit"
        raise CompileError.at(Span(source, start, start + 1), message)
    parts[-1:] = "", ""  # The end of the file is shown just after its last token.
    offsets = list(accumulate(map(len, parts)))
    texts = parts[1::2]
    known = {text: _kind_of(text) for text in set(texts)}
    kinds = [known[text] for text in texts]
    if '"' in source.text:
        _find_labels(kinds, texts)
    return _find_templates(Tokens(source, kinds, texts, offsets[::2], offsets[1::2]))


def _find_labels(kinds: list[str], texts: list[str]) -> None:
    """Text in quotes is invalid, except as the first argument of `print`."""
    for index, text in enumerate(texts):
        is_quoted = text.startswith('"') and 2 <= len(text) <= limits.TOKEN_LENGTH and text.isprintable()
        if is_quoted and texts[max(index - 2, 0) : index] == ["print", "("]:
            kinds[index] = LABEL


def _blank_comments(source: Source) -> str:
    """The text with a space for each character of a comment."""
    pieces: list[str] = []
    done = 0
    for start, end in comments_in(source):
        pieces += source.text[done:start], " " * (end - start)
        done = end
    return "".join([*pieces, source.text[done:]])


def comments_in(source: Source) -> Iterator[tuple[int, int]]:
    """The start and the end of each."""
    text, end = source.text, 0
    while opening := _COMMENT_START.search(text, end):
        start, end = opening.span()
        if opening[0] == "/*":
            depth = 1
            for edge in _COMMENT_EDGE.finditer(text, end):
                depth += 1 if edge[0] == "/*" else -1
                if not depth:
                    break
            else:
                nests = "; block comments nest, so each '/*' needs its own" * ("*/" in text[end:])
                raise CompileError.at(Span(source, start, end), f"this comment has no closing '*/'{nests}")
            end = edge.end()
        if not opening[0].startswith('"'):
            yield start, end


@cache
def _vocabulary() -> tuple[dict[str, str], re.Pattern[str]]:
    numbers = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in grammar().patterns.items())
    fixed = {text: text for text in grammar().terminals}
    return fixed | dict.fromkeys(RESERVED_WORDS, INVALID) | {"": END}, re.compile(numbers)


def _kind_of(text: str) -> str:
    fixed, number = _vocabulary()
    if text in fixed:
        return fixed[text]
    if len(text) > limits.TOKEN_LENGTH:
        return INVALID
    if text.isidentifier():
        return INVALID if text.startswith("__") else NAME
    found = number.fullmatch(text)
    return found.lastgroup or INVALID if found else INVALID


_OPEN, _CLOSE, _LESS, _GREATER, _LOGICAL, _RESET = range(1, 7)
_ROLES = {
    **dict.fromkeys(["(", "["], _OPEN),
    **dict.fromkeys([")", "]"], _CLOSE),
    "<": _LESS,
    **dict.fromkeys([">", ">>", ">=", ">>="], _GREATER),
    **dict.fromkeys(["&&", "||"], _LOGICAL),
    **dict.fromkeys(["=", ";", ":", "{", "}"], _RESET),
}


def _find_templates(tokens: Tokens) -> Tokens:
    """Marks the `<` and `>` that enclose template lists. Refuses deep braces on the way."""
    kinds = tokens.kinds
    pending: list[tuple[int, int]] = []  # Each `<` that may start a list, with its depth in brackets.
    splits: dict[int, int] = {}  # How many lists a token such as `>>=` closes.
    depth = braces = 0
    for index, kind in enumerate(kinds):
        if kind not in _ROLES:
            continue
        role = _ROLES[kind]
        if role == _OPEN:
            depth += 1
        elif role == _RESET:
            depth = 0
            pending.clear()
            braces += (kind == "{") - (kind == "}")
            if braces > limits.BRACE_DEPTH:
                message = f"braces nest more than {limits.BRACE_DEPTH} deep, which is the limit"
                raise CompileError.at(tokens.span(index), message)
        elif role == _LESS:
            if kinds[index - 1] in (NAME, "var"):
                pending.append((index, depth))
        elif role == _GREATER:
            closed = 0
            while kind.startswith(">", closed) and pending and pending[-1][1] == depth:
                kinds[pending.pop()[0]] = TEMPLATE_START
                closed += 1
            if closed and kind == ">":
                kinds[index] = TEMPLATE_END
            elif closed:
                splits[index] = closed
                if kind[closed:] == "=":
                    pending.clear()
        else:
            while pending and pending[-1][1] >= depth:
                pending.pop()
            if role == _CLOSE and depth:
                depth -= 1
    return _split_closers(tokens, splits) if splits else tokens


def _split_closers(tokens: Tokens, splits: dict[int, int]) -> Tokens:
    made, done = Tokens(tokens.source, [], [], [], []), 0

    def copy_until(stop: int) -> None:
        made.kinds.extend(tokens.kinds[done:stop])
        made.texts.extend(tokens.texts[done:stop])
        made.starts.extend(tokens.starts[done:stop])
        made.ends.extend(tokens.ends[done:stop])

    for index, closed in splits.items():
        copy_until(index)
        done = index + 1
        start, rest = tokens.starts[index], tokens.texts[index][closed:]
        for kind, text in [(TEMPLATE_END, ">")] * closed + [(rest, rest)] * bool(rest):
            made.kinds.append(kind)
            made.texts.append(text)
            made.starts.append(start)
            start += len(text)
            made.ends.append(start)
    copy_until(len(tokens.kinds))
    return made
