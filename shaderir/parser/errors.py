"""Puts a syntax error into words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shaderir.core import limits
from shaderir.core.diagnostics import LINE_BREAK, Diagnostic, Span, note
from shaderir.core.errors import did_you_mean
from shaderir.core.keywords import RESERVED_WORDS
from shaderir.core.operators import BINARY_OPS
from shaderir.parser.tokens import (
    END,
    FLOAT,
    INT,
    INVALID,
    NAME,
    TEMPLATE_END,
    TEMPLATE_START,
    Tokens,
)

_LOOK_BACK = 5000  # Tokens. Bounds the cost of wording each of many errors in a large file.
_COMPARISONS = {"<", ">", "<=", ">=", "==", "!="}
_SHIFTS = {"<<", ">>"}
_BITWISE = {"&", "|", "^"}
_LOGICAL = {"&&", "||"}
_OPERATORS = {*BINARY_OPS, *_LOGICAL}
_OPERAND_ENDS = {NAME, INT, FLOAT, "true", "false", ")", "]", TEMPLATE_END}
_CLOSERS = {"(": ")", "[": "]", "{": "}", TEMPLATE_START: TEMPLATE_END}
_MODULE_ONLY = {"fn", "struct", "alias", "override"}
_DIRECTIVES = {"enable", "requires", "diagnostic"}
_STARTS_STATEMENT = {
    *_MODULE_ONLY,
    *("var", "let", "const", "const_assert", "if", "for", "while", "loop", "switch", "continuing"),
    *("return", "break", "continue", "discard", "}", END),
}
_WORDS = {NAME: "a name", TEMPLATE_START: "'<'", TEMPLATE_END: "'>'", END: "the end of the file"}
_FOREIGN = {
    "?": "WGSL has no '?:' operator; use select(if_false, if_true, condition)",
    "#": "WGSL has no preprocessor; use 'const', 'override' or 'alias'",
    '"': "WGSL has no strings",
    "'": "WGSL has no strings or character literals",
    "\ufeff": "a byte-order mark can only be the first character of a file",
}


class Situation(NamedTuple):
    """A token that cannot come next."""

    tokens: Tokens
    position: int
    expected: set[str]  # The kinds that can.
    after_name: set[str]  # The terminals that could follow a name here, which tell what it would be.

    @property
    def kind(self) -> str:
        return self.tokens.kinds[self.position]

    @property
    def text(self) -> str:
        return self.tokens.texts[self.position]

    @property
    def span(self) -> Span:
        return self.tokens.span(self.position)

    def kind_at(self, offset: int) -> str:
        index = self.position + offset
        return self.tokens.kinds[index] if 0 <= index < len(self.tokens.kinds) else END

    @property
    def starts_statement(self) -> bool:
        return "return" in self.expected

    @property
    def starts_declaration(self) -> bool:
        return "struct" in self.expected

    @property
    def takes_template(self) -> bool:
        """Whether a name here would be a type or a value, and not one being declared, or a member."""
        return TEMPLATE_START in self.after_name

    @property
    def follows_operand(self) -> bool:
        return self.kind_at(-1) in _OPERAND_ENDS and not self.expected.isdisjoint(_OPERATORS)

    @property
    def lacks_semicolon(self) -> bool:
        if ";" not in self.expected or self.starts_statement or self.starts_declaration:
            return False
        if (self.kind_at(-1), self.kind) == ("break", "if"):
            return False
        source, _, _, starts, ends = self.tokens
        new_line = LINE_BREAK.search(source.text, ends[self.position - 1], starts[self.position])
        begins = self.kind in _STARTS_STATEMENT or (new_line and self.kind in (NAME, "_", "@", *_DIRECTIVES))
        return bool(begins) and self.kind_at(-1) not in ("(", ";") and self.opener("(") is None

    def backwards(self) -> Iterator[int]:
        """The tokens before this one, less those in brackets that are closed."""
        depth = 0
        first = 0 if self.kind == END else max(0, self.position - _LOOK_BACK)
        for index in reversed(range(first, self.position)):
            kind = self.tokens.kinds[index]
            if depth and kind in _CLOSERS:
                depth -= 1
            elif not depth:
                yield index
            if kind in _CLOSERS.values():
                depth += 1

    def opener(self, kind: str) -> int | None:
        """The innermost open bracket, if it is of this kind."""
        kinds = self.tokens.kinds
        index = next((index for index in self.backwards() if kinds[index] in _CLOSERS), None)
        return index if index is not None and kinds[index] == kind else None


def explain(at: Situation) -> Diagnostic:
    if at.lacks_semicolon:
        end = at.tokens.ends[at.position - 1]
        return Diagnostic(f"expected ';' before {_found(at)}", Span(at.tokens.source, end, end))
    for slip in _SLIPS:
        if message := slip(at):
            return Diagnostic(message, at.span)
    wanted = _wanted(at)
    message = f"expected {wanted}, found {_found(at)}"
    if at.kind == NAME:
        message += did_you_mean(at.text, sorted(kind for kind in at.expected if kind.islower()))
    elif at.kind == "=" and "==" in at.expected:
        message += "; to compare, write '=='"
    return Diagnostic(message, at.span, notes=tuple(_unclosed(at)))


def _found(at: Situation) -> str:
    return _WORDS[END] if at.kind == END else f"'{at.text}'"


def _wanted(at: Situation) -> str:
    if at.starts_statement:
        return "'}'" if at.kind == END else "a statement or '}'"
    if at.starts_declaration:
        return "a declaration, such as 'fn', 'var', 'const' or 'struct'"
    kinds = set(at.expected)
    if "_" in kinds:
        return "a declaration, an assignment or ';'" if ";" in kinds else "an assignment, a call or ')'"
    if INT in kinds:
        return "an expression or ';'" if ";" in kinds else "an expression"
    if "+=" in kinds:
        return "an assignment or a call" if "(" in kinds else "an assignment"
    if at.follows_operand:  # What could only make the expression longer goes without saying.
        kinds -= {*_OPERATORS, ".", "[", "("}
    if len(kinds) > 1:
        kinds -= {"@", TEMPLATE_START}
    if len(kinds) > 1 and at.kind_at(-2) == "@":
        kinds.discard("(")
    names = _WORDS | ({NAME: "a type"} if at.takes_template else {})
    *others, last = sorted(names.get(kind, f"'{kind}'") for kind in kinds)
    return f"{', '.join(others)} or {last}" if others else last


def _unclosed(at: Situation) -> Iterator[Diagnostic]:
    for opening, closing in _CLOSERS.items():
        ends_it = at.kind == END or (opening != "{" and at.kind in (";", "{", ")", "]", "}"))
        if closing in at.expected and ends_it and (index := at.opener(opening)) is not None:
            yield note(f"this '{at.tokens.texts[index]}' is still open", at.tokens.span(index))


def _invalid_token(at: Situation) -> str | None:
    text = at.text
    if at.kind != INVALID:
        return None
    if len(text) > limits.TOKEN_LENGTH:
        return f"this name or number has {len(text):,} characters; the limit is {limits.TOKEN_LENGTH:,}"
    if text in RESERVED_WORDS:
        return f"'{text}' is a reserved word in WGSL, and cannot be used"
    if text.isidentifier():
        return f"'{text}' cannot be a name, as it starts with two underscores"
    if re.fullmatch("0[0-9]+(l?[iuf]|h)?", text):
        return f"'{text}' has a leading zero, which WGSL does not allow"
    if re.match(r"\.?[0-9]", text):
        return f"'{text}' is not a number; integers may end in 'i' or 'u', and floats in 'f' or 'h'"
    bad = next((c for c in text if not f"a{c}".isidentifier()), text[0])
    shown = f"'{bad}'" if bad.isascii() and bad.isprintable() else f"U+{ord(bad):04X}"
    name = "" if bad.isascii() else f" ({unicodedata.name(bad, 'unnamed').lower()})"
    return _FOREIGN.get(bad, f"the character {shown}{name} cannot be used here")


def _keyword_as_name(at: Situation) -> str | None:
    is_word = at.kind != NAME and at.text.isidentifier()
    wants_name = NAME in at.expected and not at.takes_template
    if is_word and wants_name and at.kind_at(1) in (":", "=", "(", ";", ",", "{"):
        return f"'{at.text}' {'alone' if at.text == '_' else 'is a keyword, and'} cannot be a name"
    return None


def _mixed_operators(at: Situation) -> str | None:
    """Precedence is partial, so an operator may be refused right after a whole operand."""
    kinds, second = at.tokens.kinds, at.kind
    if second not in _OPERATORS or not at.follows_operand:
        return None
    for index in at.backwards():
        first = kinds[index]
        if first in (",", ";", "=") or first in _CLOSERS:
            break
        if first not in _OPERATORS or kinds[index - 1] not in _OPERAND_ENDS:
            continue
        pair = {first, second}
        if pair <= _COMPARISONS:
            return f"comparisons do not chain; join '{first}' and '{second}' with '&&', or use parentheses"
        if pair <= _SHIFTS:
            return "shifts do not chain; use parentheses"
        if pair & _BITWISE or pair == _LOGICAL or (pair & _SHIFTS and not pair & (_COMPARISONS | _LOGICAL)):
            return f"mixing '{first}' and '{second}' needs parentheses"
    return None


def _template_or_comparison(at: Situation) -> str | None:
    if at.kind == "<" and TEMPLATE_START in at.expected and "+=" not in at.expected:
        return "this '<' has no '>' to close it"
    after_list = at.kind_at(-1) == TEMPLATE_END and at.follows_operand and at.kind in (NAME, INT, FLOAT)
    if after_list or (at.kind == TEMPLATE_START and at.kind_at(-2) == "."):
        return "a '<' and a '>' here enclose a template list; to compare, put each test in parentheses"
    return None


def _misplaced(at: Situation) -> str | None:
    in_function, in_module = at.starts_statement, at.starts_declaration
    if at.kind in _DIRECTIVES and (in_function or in_module):
        return f"'{at.text}' directives must come before all declarations"
    if at.kind in _MODULE_ONLY and in_function:
        return f"'{at.text}' cannot be used inside a function; is a '}}' missing before it?"
    if at.kind == "let" and in_module:
        return "'let' can only be used inside a function; use 'const' or 'override' here"
    if at.kind == "}" and in_module:
        return "this '}' has no '{' to close"
    if at.kind == "else" and in_function:
        return "this 'else' does not follow the block of an 'if'"
    if at.kind == "continuing" and in_function:
        return "'continuing' can only be the last part of a 'loop'"
    if at.kind == "if" and at.kind_at(-1) == "break":
        return "'break if' can only be the last statement of a 'continuing' block"
    if at.kind != END and at.expected == {"}"}:
        return f"'{'break if' if at.kind_at(-1) == ';' else 'continuing'}' must come last in its block"
    return None


def _habit_from_c(at: Situation) -> str | None:
    if at.kind == NAME and at.kind_at(-1) in (NAME, TEMPLATE_END) and {"+=", ":"} & at.expected:
        previous = at.tokens.texts[at.position - 1]
        if previous in ("elif", "elseif"):
            return f"'{previous}' is written 'else if'"
        if ":" not in at.expected:
            keyword = did_you_mean(previous, ["let", "var", "const", "return"])
            return f"'{previous}' does not start a statement{keyword or '; declare with: var name: type'}"
        return f"expected ':', found '{at.text}'; a name comes before its type, as in 'x: f32'"
    if at.kind == "++" or (at.kind == "--" and at.starts_statement):
        return f"'{at.text}' only follows a variable as a statement of its own, such as 'i{at.text};'"
    if at.kind == ";" and {",", "}"} <= at.expected:
        return "a struct's members are separated by ',', not ';'"
    if at.kind == "}" and at.kind_at(-1) == "{" and at.kind_at(-3) == "struct":
        return "a struct needs at least one member"
    if at.kind == "[" and at.kind_at(-2) == ":":
        return "an array's type is written 'array<element, count>'"
    return None


_SLIPS: list[Callable[[Situation], str | None]] = [
    _invalid_token,
    _keyword_as_name,
    _mixed_operators,
    _template_or_comparison,
    _misplaced,
    _habit_from_c,
]
