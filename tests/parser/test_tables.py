import json
import subprocess
import sys

import pytest
from lark import Lark

from shaderir.core.keywords import KEYWORDS
from shaderir.parser import tables

GRAMMAR = 'start: "a" [item] "b"\nitem: "c"'


def plain(loaded):
    return json.loads(json.dumps(loaded))


def test_the_grammar_has_no_conflicts(caplog):
    with caplog.at_level("DEBUG", logger="lark"):
        Lark(tables.grammar_text(), parser="lalr", lexer="basic", debug=True)
    assert "conflict" not in caplog.text


def test_the_grammar_has_the_keywords():
    assert {text for text in tables.tables().fixed_tokens if text[0].isalpha()} == KEYWORDS


def test_tables_are_built_once_for_each_grammar(tmp_path, monkeypatch):
    built = tables.load_tables(GRAMMAR, tmp_path)
    assert "d" in tables.load_tables(GRAMMAR.replace('"c"', '"d"'), tmp_path).fixed_tokens
    monkeypatch.delattr(tables, "build_tables")
    assert plain(tables.load_tables(GRAMMAR, tmp_path)) == plain(built)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b'"c"', b'"x"'),
        lambda data: b"\xff" * 99,
    ],
)
def test_a_corrupt_cache_is_rebuilt(tmp_path, spoil):
    tables.load_tables(GRAMMAR, tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(spoiled := spoil(path.read_bytes()))
    assert sorted(tables.load_tables(GRAMMAR, tmp_path).fixed_tokens) == ["a", "b", "c"]
    assert path.read_bytes() != spoiled


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert sorted(tables.load_tables(GRAMMAR, tmp_path / "file" / "cache").fixed_tokens) == ["a", "b", "c"]


def test_a_warm_start_does_not_import_lark():
    tables.load_tables(tables.grammar_text(), tables.cache_dir())
    code = "import sys, shaderir; shaderir.parse('const a = 1;'); sys.exit('lark' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
