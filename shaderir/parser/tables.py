"""The LALR tables that Lark builds from grammar.lark.

Building them is slow, so they are kept as plain data: in the package when it is built, and otherwise, as
after an edit of the grammar, in the user's cache folder. With a good copy, Lark is not even imported.
"""

from __future__ import annotations

import json
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from shaderir.core.cache import cache_dir
from shaderir.core.files import FileError, write_atomically

if TYPE_CHECKING:
    from lark.grammar import Rule

_FORMAT = 1
END = "$END"


class Tables(NamedTuple):
    """A token's kind is its text, or its terminal's name where the text varies. State 0 is the first."""

    actions: list[dict[str, int]]  # By state and kind: the state to shift to, or ~rule to reduce by.
    gotos: list[dict[str, int]]  # By state and the rule's name.
    # Name, length, builder method (None passes a lone child on) and where the method's arguments lie on the
    # value stack. The stack's bottom holds None, so 0 stands for an optional part that is absent.
    rules: list[tuple[str, int, str | None, list[int]]]
    fixed_tokens: list[str]
    patterns: dict[str, str]


def grammar_text() -> str:
    here = Path(__file__).parent
    packaged = here / "grammar.lark"  # A wheel has it here, and a checkout at its root.
    return (packaged if packaged.exists() else here.parent.parent / "grammar.lark").read_text("utf-8")


@cache
def tables() -> Tables:
    grammar = grammar_text()
    return _stored_tables(grammar, Path(__file__).parent) or load_tables(grammar, cache_dir())


def _place(grammar: str, folder: Path) -> tuple[Path, int]:
    key = zlib.crc32(grammar.encode(), _FORMAT)
    return folder / f"grammar-{key:08x}.json", key


def _stored_tables(grammar: str, folder: Path) -> Tables | None:
    path, key = _place(grammar, folder)
    with suppress(OSError, ValueError):
        checksum, body = json.loads((stored := path.read_bytes())[:10]), stored[10:]
        if checksum == zlib.crc32(body, key):
            return Tables(*json.loads(body))
    return None


def load_tables(grammar: str, folder: Path) -> Tables:
    """From the folder; or built, and stored there if that can be done."""
    if stored := _stored_tables(grammar, folder):
        return stored
    path, key = _place(grammar, folder)
    built = build_tables(grammar)
    body = json.dumps(built, separators=(",", ":")).encode()
    with suppress(OSError, FileError):
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, b"%10d%b" % (zlib.crc32(body, key), body))
    return built


def build_tables(grammar: str) -> Tables:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark = Lark(grammar, parser="lalr", lexer="basic")
    table: Any = lark.parse_interactive("").parser_state.parse_conf.parse_table
    fixed = {t.name: t.pattern.value for t in lark.terminals if t.pattern.type == "str"}
    patterns = {t.name: t.pattern.value for t in lark.terminals if t.pattern.type == "re"}
    rule_numbers = {rule: number for number, rule in enumerate(lark.rules)}
    rule_names = {rule.origin.name for rule in lark.rules}
    order = sorted(table.states, key=lambda state: state != table.start_states["start"])
    state_numbers = {state: number for number, state in enumerate(order)}

    built = Tables([], [], [_describe(rule) for rule in lark.rules], list(fixed.values()), patterns)
    for state in order:
        built.actions.append({})
        built.gotos.append({})
        for symbol, (action, target) in table.states[state].items():
            row = built.gotos[-1] if symbol in rule_names else built.actions[-1]
            row[str(fixed.get(symbol, symbol))] = (
                state_numbers[target] if action is Shift else ~rule_numbers[target]
            )
    built.actions[built.gotos[0]["start"]][END] = 0  # Nothing else leads to state 0, so this accepts.
    return built


def _describe(rule: Rule) -> tuple[str, int, str | None, list[int]]:
    """Follows Lark's own conventions for `?rule`, `!rule`, `[optional]` and punctuation."""
    length, places = len(rule.expansion), []
    symbols = enumerate(rule.expansion, -length)
    for absent in rule.options.empty_indices or [False] * length:
        if absent:
            places.append(0)
            continue
        place, symbol = next(symbols)
        if rule.options.keep_all_tokens or not getattr(symbol, "filter_out", False):
            places.append(place)
    method = rule.alias or ("same" if rule.options.expand1 and len(places) == 1 else rule.origin.name)
    return str(rule.origin.name), length, None if method == "same" and length == 1 else str(method), places
