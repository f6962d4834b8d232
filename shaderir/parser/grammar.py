"""Lark's LALR parser for grammar.lark, and the adapters that give it our tokens and our builder."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import lark
from lark import Lark, Token
from lark.lexer import Lexer

from shaderir.core.cache import cache_dir, make_private_folder
from shaderir.core.files import FileError, write_atomically
from shaderir.parser.builder import Builder

# All parses share one Lark parser, so its callbacks look up here which parse they are building for.
current_builder: ContextVar[Builder] = ContextVar("current_builder")


class Grammar(NamedTuple):
    """A token's kind is its text, or its terminal's name where the text varies."""

    parser: Lark
    terminals: dict[str, str]  # Lark's name for each token whose text is fixed, by that text.
    patterns: dict[str, str]  # The regular expression for each kind of number.


def grammar_text() -> str:
    here = Path(__file__).parent
    packaged = here / "grammar.lark"  # A wheel has it here, and a checkout at its root.
    return (packaged if packaged.exists() else here.parent.parent / "grammar.lark").read_text("utf-8")


@cache
def grammar() -> Grammar:
    """The package has the tables, which are slow to build. Another grammar or Lark needs new ones."""
    text = grammar_text()
    parser = _stored_parser(text, Path(__file__).parent) or load_parser(text, cache_dir() / "grammar")
    return Grammar(
        parser,
        {each.pattern.value: each.name for each in parser.terminals if each.pattern.type == "str"},
        {each.name: each.pattern.value for each in parser.terminals if each.pattern.type == "re"},
    )


def build_parser(text: str) -> Lark:
    return Lark(text, parser="lalr", lexer=_ReadyTokens, transformer=_Callbacks())


def load_parser(text: str, folder: Path) -> Lark:
    """The parser is kept in the folder, if that is safe to unpickle from.

    Lark's own `cache` option writes in place, which processes that start together would garble.
    """
    if not make_private_folder(folder):
        return build_parser(text)
    parser = _stored_parser(text, folder)
    if parser is None:
        parser = build_parser(text)
        with suppress(FileError):
            store_parser(parser, text, folder)
    return parser


def store_parser(parser: Lark, text: str, folder: Path) -> None:
    parser.save(saved := BytesIO())
    write_atomically(folder / _file_name(text), zlib.compress(saved.getvalue()))


def _stored_parser(text: str, folder: Path) -> Lark | None:
    with suppress(OSError, zlib.error):  # Decompressing also checks that the file is whole.
        return Lark.load(BytesIO(zlib.decompress((folder / _file_name(text)).read_bytes())))
    return None


def _file_name(text: str) -> str:
    return f"lark-{lark.__version__}-{zlib.crc32(text.encode()):08x}.tables"


class _ReadyTokens(Lexer):
    """The input that Lark is given is our tokenizer's output, not text."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: Iterable[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


class _Callbacks:
    """Lark asks this for a callback by each rule's name, and calls it whenever it has parsed that rule."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        method, builder = getattr(Builder, rule), current_builder.get
        return lambda children: method(builder(), *children)
