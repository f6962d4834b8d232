"""The WGSL that we print is readable, is valid, and means what the module does."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import shaderir
from shaderir.inspection.reflection import reflect
from shaderir.interpreter import PassChecker
from shaderir.testing import check_pass_file, pass_files
from shaderir.testing.pass_files import header_of

TESTS = Path(__file__).parents[1]
FILES = pass_files(TESTS / "golden" / "wgsl")
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)


def afresh(module):
    return shaderir.to_wgsl(module, keep_source=False)


def transformed(path):
    module = (shaderir.ir.parse if path.suffix == ".ir" else shaderir.parse)(path.read_text(encoding="utf-8"))
    shaderir.transforms.run(module, header_of(path)["passes"])
    return module


@each_file
def test_golden(path):
    check_pass_file(path)


@each_file
def test_the_text_computes_the_same(path):
    module = transformed(path)
    before = str(module)
    PassChecker(module)("to_wgsl", shaderir.parse(afresh(module)))
    assert str(module) == before


def test_the_interface_is_kept():
    module = transformed(TESTS / "golden" / "wgsl" / "declarations.wgsl")
    expected = reflect(module, None, {})
    shaderir.transforms.run(module, "optimize")
    assert reflect(shaderir.parse(afresh(module)), None, {}) == expected


def test_dawn_accepts_the_text(driver_for_dawn, capable_driver):
    texts = [afresh(transformed(path)) for path in FILES]
    dawn = subprocess.run(
        [sys.executable, TESTS / "resolver" / "dawn.py"],
        input=json.dumps(texts),
        capture_output=True,
        text=True,
    )
    assert json.loads(dawn.stdout) == [None] * len(texts)


@pytest.mark.parametrize("passes", [[], ["optimize"]])
@pytest.mark.parametrize(
    "body",
    [
        "return " + " + ".join(["n[x]", "x * x"] * 1500) + ";",
        "var r = 0;" + " else ".join(f"if x == {i} {{ r = n[{i}]; }}" for i in range(500)) + " return r;",
        "if x > 0 { n[0]++; " * 120 + "}" * 120 + "return 0;",
        "return i32(" + " && ".join(f"n[{i}] > 0" for i in range(600)) + ");",
    ],
    ids=["sum", "else-if", "nesting", "and"],
)
def test_generated_code_stays_within_the_limits(body, passes):
    module = shaderir.parse(
        f"@group(0) @binding(0) var<storage, read_write> n: array<i32>; fn f(x: i32) -> i32 {{ {body} }}"
    )
    shaderir.transforms.run(module, passes)
    text = afresh(module)
    shaderir.parse(text)
    assert "fn f(x: i32)" in text
    assert max(len(line.strip()) for line in text.splitlines()) < 250


def test_a_right_nested_conjunction_needs_no_blocks():
    module = shaderir.parse(f"fn f(x: i32) -> bool {{ return {'x > 0 && (' * 300}x < 9{')' * 300}; }}")
    assert f"return {'x > 0 && ' * 300}x < 9;" in afresh(module)


def test_subgroup_matrices_and_print():
    module = shaderir.parse("""
        enable subgroup_matrix; enable shaderir_print;
        @group(0) @binding(0) var<storage, read_write> c: array<f32>;
        @compute @workgroup_size(8) fn main() {
            var zero: subgroup_matrix_result<f32, 8, 8>;
            let too_small = 4u;
            subgroupMatrixStore<row_major>(&c, 0, zero, too_small);
            print(c[0]);
        }""")
    shaderir.transforms.run(module, "optimize")
    text = afresh(module)
    assert "subgroupMatrixStore<row_major>(&c, 0u, subgroup_matrix_result<f32, 8, 8>(), v);" in text
    assert shaderir.compile(text).subgroup_matrices


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("%v: ptr<private, f32> = var f32(0x7fc00000)", "an infinity or a NaN outside a function"),
        ("%v: ptr<input, u32> = var @builtin(subgroup_id)", "input space"),
        ("%v: ptr<private, laid_out array<u32, 2>> = var", "laid_out array"),
        ("%loop: u32 = override", "named 'loop'"),
        ("%u32: u32 = override", "named 'u32', which the shader needs for something else"),
        ("%1: u32 = if true {; yield 1u; } else {; yield 2u; }", "an 'if' outside a function"),
        (
            "fn g(%p: ptr<function, f32>) {; return; }; fn f(%v: ptr<function, vec2<f32>>) {; "
            "%x: ptr<function, f32> = access %v, 0u; call g(%x); return; }",
            "a pointer to a vector's component",
        ),
        ("fn f() {; " + "if true {; " * 300 + "yield; }; " * 300 + "return; }", "blocks that nest"),
    ],
    ids=lambda text: text[:30],
)
def test_what_wgsl_cannot_express(text, fault):
    module = shaderir.ir.parse("shaderir 1\n" + text.replace("; ", "\n"))
    with pytest.raises(shaderir.CompileError, match=f"WGSL cannot express .*{fault}"):
        afresh(module)


def test_text_is_not_a_module():
    with pytest.raises(shaderir.ArgumentError, match="not str"):
        afresh("fn f() {}")


def test_subgroup_matrices_are_enabled_by_the_names_that_dawn_knows():
    module = shaderir.parse("""enable subgroup_matrix; diagnostic(off, subgroup_matrix_uniformity);
        fn f() { _ = subgroup_matrix_left<f32, 8, 8>(1); }""")
    text = afresh(module)
    assert text.splitlines()[:2] == [
        "enable chromium_experimental_subgroup_matrix;",
        "diagnostic(off, chromium.subgroup_matrix_uniformity);",
    ]
    assert afresh(shaderir.parse(text)) == text


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x += 2 * next();", "x += 2.0 * next();"),
        ("x = next() - x;", "x = next() - x;"),
        ("x += bump(&x);", "let v = x; x = v + bump(&x);"),
        ("x = bump(&x) - x;", "let v = bump(&x); x = v - x;"),
        ("seed += next();", "let v = seed; seed = v + next();"),
        ("x = 4294967296.0 * f32(65504h * f16(x));", "x = 4294967296.0 * f32(65504.0h * f16(x));"),
    ],
)
def test_statements_come_back_as_written_unless_a_call_could_tell(body, expected):
    module = shaderir.parse(f"""enable f16; var<private> seed: f32;
        fn next() -> f32 {{ seed += 1; return seed; }}
        fn bump(p: ptr<function, f32>) -> f32 {{ *p += 1; return 1; }}
        fn f() {{ var x = 1.0; {body} }}""")
    assert " ".join(afresh(module).split()).endswith(f"var x = 1.0; {expected} }}")
