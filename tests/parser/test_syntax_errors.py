import random
import re
from pathlib import Path

import pytest

from shaderir import CompileError
from shaderir.core import limits
from shaderir.core.diagnostics import Source
from shaderir.parser import parse_wgsl
from shaderir.parser.grammar import grammar
from shaderir.testing import check_golden

GOLDEN = Path(__file__).parents[1] / "golden" / "syntax"
TERMINAL_NAME = re.compile(r"\$END|[A-Z]{3,}_|_[A-Z]{3,}|\b(NAME|INT|FLOAT|INVALID)\b")


def in_function(*bodies):
    return [f"fn f() {{\n  {body}\n}}" for body in bodies]


CASES = {
    "tokens": [
        "const a = 1; /* one /* two */",
        "/* open",
        "#define N 4",
        "const a = b ? 1 : 2;",
        'const a = "text";',
        "const a = 1 $ 2;",
        "const a = 1 \u2212 2;",
        "const\xa0a = 1;",
        "const a = 1;\n\ufeffconst b = 2;",
        "c\0o\0n\0s\0t\0",
        "const a = 012;",
        "const a = 1.0u;",
        "const a = 3000000000i;",
        "const a = 1e40f;",
        "const a = 0x1.0000001p0f;",
        "const filter = 1;",
        "const __a = 1;",
        "const loop = 1;",
        "const _ = 1;",
    ],
    "declarations": [
        "const a = 1\nconst b = 2;",
        "const a;",
        "let a = 1;",
        "func f() {}",
        "const a = 1;\nenable f16;",
        "enable;",
        "diagnostic(off);",
        "struct S {}",
        "struct S { a: i32; b: i32; }",
        "struct S { a: i32 b: i32 }",
        "fn f(f32 x) {}",
        "fn f() -> {}",
        "fn f();",
        "fn f(): f32 {}",
        "var<private> a: f32[4];",
        "var<private> a: array<f32, 4;",
        "var<private> a: vec3<>;",
        "@compute() fn f() {}",
        "fn f(@builtin((position)) p: vec4f) {}",
        "@group(0) const a = 1;",
        "fn f() {}\n}",
        "fn f() {\n  if a {\n}\n",
        "fn f() {\n  if a {\n}\nfn g() {}",
    ],
    "statements": in_function(
        "let a = 1",
        "let a = ;",
        "float x = 1.0;",
        "retrun x;",
        "x + 1;",
        "1 = x;",
        "++i;",
        "let a = i++;",
        "if a return;",
        "if (a = b) {}",
        "if a {}; else {}",
        "if a {} elif b {}",
        "switch a {}",
        "switch a { case 1: return; }",
        "for (var i = 0, i < 4, i++) {}",
        "for (1; ; ) {}",
        "for (;; let a = 1) {}",
        "loop { break if a; }",
        "loop { continuing {} a = 1; }",
        "loop { continuing { break if a; a = 1; } }",
        "while a { continuing {} }",
    ),
    "expressions": in_function(
        "_ = a && b || c;",
        "_ = a < b < c;",
        "_ = a == b != c;",
        "_ = a & 1 == 0;",
        "_ = a & b | c;",
        "_ = a + b << 1;",
        "_ = a << b * 2;",
        "_ = a << 1 << 2;",
        "_ = g(a < b, c > d);",
        "_ = g(a.x < b, c > d);",
        "_ = (a + g(b);",
        "_ = a[1);",
        "_ = g(a b);",
        "_ = a.;",
    ),
    "several": [
        "fn f() {\n  g()\n  g()\n  let a = * ;\n  if a + { b = 1; } else { c = 2; }\n  let b = 1e99f;\n}",
        "struct S { a i32 }\nconst a = ;\nfn f(a) { return; }\nfn g() { for (var i = ; i < 2; i++) {} x y; }",
        "fn f() {\n  let type = 1;\n  let a = type;\n  let b = self;\n}",
    ],
}


def refusal(text):
    with pytest.raises(CompileError) as caught:
        parse_wgsl(Source(text, "k.wgsl"))
    return caught.value


@pytest.mark.parametrize("group", CASES)
def test_messages(group):
    text = "\n\n".join(str(refusal(case)) for case in CASES[group])
    assert not TERMINAL_NAME.search(text)
    check_golden(text, GOLDEN / f"{group}.txt")


@pytest.mark.parametrize("group", ["tokens", "declarations", "statements", "expressions"])
def test_one_slip_is_one_error(group):
    assert [case for case in CASES[group] if len(refusal(case).diagnostics) > 1] == []


def test_errors_are_capped():
    assert len(refusal("const a = ;\n" * 1000).diagnostics) == limits.ERRORS


def test_any_run_of_tokens_gets_a_tree_or_plain_words():
    rng = random.Random(1)
    vocabulary = [*sorted(grammar().terminals), "a", "a", "1", "a<b>", "a<b<c>>", "\n", "$", "self"]
    seeds = [case for group in ("declarations", "statements", "several") for case in CASES[group]]
    for _ in range(1500):
        words = re.findall(r"\w+|\S", rng.choice(seeds))
        for _ in range(rng.randint(1, 4)):
            place = rng.randint(0, len(words))
            words[place : place + rng.randint(0, 2)] = rng.choices(vocabulary, k=rng.randint(0, 3))
        try:
            parse_wgsl(Source(" ".join(words)))
        except CompileError as error:
            assert not TERMINAL_NAME.search(str(error))
