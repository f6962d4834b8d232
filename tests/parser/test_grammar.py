import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from lark import Lark

from shaderir.core.diagnostics import Source
from shaderir.core.keywords import KEYWORDS
from shaderir.parser import parse_wgsl
from shaderir.parser.grammar import grammar, grammar_text, load_parser

GRAMMAR = 'start: "a" [item] "b"\nitem: "c"'


def texts_of(parser):
    return sorted(terminal.pattern.value for terminal in parser.terminals)


@pytest.fixture
def builds(monkeypatch):
    """Gains an entry whenever Lark has to read a grammar."""
    import lark.lark

    read, load = [], lark.lark.load_grammar
    monkeypatch.setattr(lark.lark, "load_grammar", lambda *given: read.append(given) or load(*given))
    return read


def test_the_grammar_has_no_conflicts(caplog):
    with caplog.at_level("DEBUG", logger="lark"):
        Lark(grammar_text(), parser="lalr", lexer="basic", debug=True)
    assert "conflict" not in caplog.text


def test_the_grammar_has_the_keywords():
    assert {text for text in grammar().terminals if text[0].isalpha()} == KEYWORDS


def test_tables_are_built_once_for_each_grammar(tmp_path, builds):
    for _ in range(2):
        assert texts_of(load_parser(GRAMMAR, tmp_path)) == ["a", "b", "c"]
        assert texts_of(load_parser(GRAMMAR.replace('"c"', '"d"'), tmp_path)) == ["a", "b", "d"]
    assert len(builds) == 2


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-9], lambda data: b"\xff" * 99])
def test_a_corrupt_cache_is_rebuilt(tmp_path, spoil, capsys):
    load_parser(GRAMMAR, tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(spoiled := spoil(path.read_bytes()))
    assert texts_of(load_parser(GRAMMAR, tmp_path)) == ["a", "b", "c"]
    assert path.read_bytes() != spoiled
    assert capsys.readouterr() == ("", "")


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert texts_of(load_parser(GRAMMAR, tmp_path / "file" / "cache")) == ["a", "b", "c"]


def test_a_cache_that_others_can_write_is_not_read(tmp_path, builds):
    load_parser(GRAMMAR, tmp_path)
    tmp_path.chmod(0o777)
    load_parser(GRAMMAR, tmp_path)
    assert len(builds) == 2


def test_a_new_process_parses_with_the_stored_tables():
    grammar()
    code = "import lark.lark, shaderir; del lark.lark.load_grammar; shaderir.parse('const a = 1;')"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_threads_parse_at_the_same_time():
    def last_statement(number):
        text = "fn f() {" + f"let a{number} = {number};" * 500 + "}"
        return parse_wgsl(Source(text)).declarations[0].body.statements[-1].span.text

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(last_statement, range(8))) == [f"let a{n} = {n}" for n in range(8)]
