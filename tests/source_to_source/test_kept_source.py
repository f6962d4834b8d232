"""WGSL out keeps the source's text where passes have left it alone, and never where they have not."""

import cProfile
import json
import pstats
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.core.types import F32, U32
from shaderir.source_to_source import edited_source
from shaderir.testing import check_golden
from tests.robustness.generated import SHAPES, kernel
from tests.source_to_source import edits

TESTS = Path(__file__).parents[1]
TILES = TESTS / "golden" / "source_to_source" / "tiles.wgsl"
SOURCE = TILES.read_text(encoding="utf-8")
STEPS = {
    "bounds-checks": ["bounds-checks"],
    "fuse-multiply-add": ["fuse-multiply-add"],
    "optimize": [("substitute-overrides", {"overrides": {"tile_count": 2}}), "optimize"],
}


def after(source, steps=(), edit=lambda module: None):
    module = shaderir.parse(source)
    transforms.run(module, steps)
    edit(module)
    text = edited_source(module)
    assert text == shaderir.to_wgsl(module)
    return text


def named(module, name):
    return next(inst for inst in module.walk() if inst.name == name)


@pytest.mark.parametrize(
    "source",
    [
        SOURCE,
        SOURCE.replace("\n", "\r\n"),
        SOURCE.replace("  ", "\t").rstrip(),
        "",
        "// Only this.",
        ";;struct S{a:f32};;fn f(){;return;let dead=1;}/**/",
        "override n=2; var<workgroup> w: array<u32, n*2>; @compute @workgroup_size(n+1) fn f() { _ = w[n]; }",
    ],
)
def test_an_untouched_file_comes_back_as_it_was(source):
    assert after(source) == source


def test_so_does_every_valid_case_of_the_resolver():
    for source in re.split(r"\n(?=\S)", (TESTS / "resolver" / "valid.cases").read_text(encoding="utf-8")):
        if "subgroup_matrix" not in source:
            assert edited_source(shaderir.parse(source)) == source


@pytest.mark.parametrize("name", STEPS)
def test_the_diff_is_what_the_passes_did(name):
    check_golden(after(SOURCE, STEPS[name]), TILES.with_suffix(f".{name}.expected"))


def test_line_ends_stay():
    expected = after(SOURCE, STEPS["optimize"]).replace("\n", "\r\n")
    assert after(SOURCE.replace("\n", "\r\n"), STEPS["optimize"]) == expected


def test_a_copy_keeps_its_source_and_ir_text_has_none():
    module = shaderir.parse(SOURCE)
    assert shaderir.to_wgsl(module.clone()) == SOURCE
    assert shaderir.to_wgsl(ir.parse(str(module))) == shaderir.to_wgsl(module, keep_source=False)


@pytest.mark.parametrize("seed", [*range(6), 370])
def test_no_random_edit_is_hidden(seed):
    edits.check(seed)


def test_a_changed_constant_loses_its_name():
    def edit(module):
        named(module, "a").set_operand(1, ir.Constant.of(U32, 5))

    source = "const K = 0x4u; fn f(x: u32) { let a = x + K; let b = x + K; }"
    assert after(source, edit=edit) == source.replace("a = x + K", "a = x + 5u")


def test_equal_constants_keep_their_own_names():
    source = "const A = 1u; const B = 1u; fn f(x: array<u32, 2>, i: u32) -> u32 { return clamp(x[i], A, B); }"
    assert "clamp(x[min(i, 1u)], A, B)" in after(source, ["bounds-checks"])


def test_an_abstract_constant_keeps_its_type():
    def edit(module):
        named(module, "a").name = "b"

    assert "let b: f32 = K;" in after("const K = 1; fn f() { let a: f32 = K; }", edit=edit)


def test_new_names_are_followed():
    def edit(module):
        named(module, "v").name, module.functions[0].name = "w", "h"

    source = "var<private> v = 0x10; // V.\n// G.\nfn g() { v++; }\nfn f() { g( /* none */ ); }"
    expected = "var<private> w: i32 = 0x10; // V.\n// G.\nfn h() { w++; }\nfn f() { h( /* none */ ); }"
    assert after(source, edit=edit) == expected


def test_a_name_that_a_pass_takes_hides_no_constant():
    def edit(module):
        named(module, "v").name = "K"

    text = after("const K = 7; const L = K; var<private> v: i32; fn f() { v = L + K; }", edit=edit)
    assert "K = 14;" in text and "const" not in text


def test_a_local_name_makes_way_for_a_builtin_that_a_pass_needs():
    text = after(
        "fn f(a: array<u32, 2>, i: u32) -> u32 { let min = 1u; return a[i] + min; }", ["bounds-checks"]
    )
    assert "return a[min(i, 1u)] + min_1;" in text


def test_a_shadowed_name_that_is_needed_again_is_not_shadowed():
    def edit(module):
        module.functions[0].body.first.then.last.set_operand(0, module.functions[0].parameters[0])

    text = after("fn f(x: i32) -> i32 { if true { let x = x * 2; return x; } return 0; }", edit=edit)
    assert "let x_1 = x * 2; return x;" in text


def test_an_inlined_pointer_is_not_taken_for_a_variable_of_its_name():
    source = kernel("var p = x; put(&p); x = p;", "fn put(p: ptr<function, u32>) { *p = 0x2; }")
    assert "p = 0x2;" in after(source, ["inline-functions"]).partition("main")[2]


def test_a_changed_binding_and_a_changed_struct_show():
    def edit(module):
        var = named(module, "s")
        struct = var.type.store
        var.binding, var.type = (
            3,
            var.type.to(replace(struct, members=(*struct.members, ir.types.Member("c", F32)))),
        )

    source = (
        "alias A = u32;\n// S.\nstruct S {\n  a: A,  // A.\n}\n@group(0) @binding(0) var<uniform> s: S;\n"
    )
    expected = source.replace("// A.\n", "// A.\n  c: f32,\n").replace("binding(0)", "binding(3)")
    assert after(source, edit=edit) == expected


def test_a_changed_array_count_shows():
    def edit(module):
        next(inst for inst in module.root if isinstance(inst, ir.Binary)).set_operand(
            1, ir.Constant.of(U32, 3)
        )

    assert "n * 3u>" in after("override n = 2u; var<workgroup> w: array<u32, n * 2>;", edit=edit)


def test_directives_follow_the_code():
    def edit(module):
        b = ir.Builder.before(module.functions[0].body.last)
        b.builtin("subgroupAdd", module.functions[0].parameters[0])

    source = "// Licence.\n\nenable f16;\n\n// F.\nfn f(x: u32) { _ = f16(x); }\n"
    text = after(source, ["dead-code"], edit)
    assert text.startswith("// Licence.\n\nenable subgroups;\n\n// F.\n") and "f16" not in text
    assert "enable f16;" in after(source + "const HALF = 0.5h;", ["dead-code"])


def test_the_licence_outlives_the_declaration_under_it():
    assert after("// Licence.\nfn g() {}\n\n" + kernel(""), ["dead-code"]).startswith("// Licence.\n\n@group")


def test_a_filter_stays_with_its_statement():
    body = "if a[i] > 0 { _ = subgroupAdd(i); }"
    source = f"""enable subgroups; var<private> a: array<u32, 2>;
        fn f(i: u32) {{ @diagnostic(off, subgroup_uniformity) {body} }}"""
    assert after(source, ["bounds-checks"]) == source.replace("a[i]", "a[min(i, 1u)]")


def test_a_result_that_must_be_used_is():
    def edit(module):
        next(inst for inst in module.walk() if isinstance(inst, ir.Call)).name = None

    assert "_ = g();" in after("@must_use fn g() -> i32 { return 1; } fn f() { let a = g(); }", edit=edit)


def test_comments_stay_where_kept_and_new_statements_disagree():
    body = "var r = modf(x); /* Again. */ r = modf(a[i]); x = r.fract;"
    source = f"var<private> x: f32; fn f(a: array<f32, 2>, i: u32) {{ {body} }}"
    assert "/* Again. */" in after(source, ["bounds-checks"])


def test_the_licence_stays_even_where_the_text_cannot():
    module = shaderir.parse("// Licence.\n\ndiagnostic(off, derivative_uniformity);\nfn f() {}")
    module.relaxed_rules.clear()
    assert shaderir.to_wgsl(module) == "// Licence.\n\nfn f() {\n}\n"


@pytest.mark.parametrize("shape", ["statements", "sum", "else-if", "cases", "nested ifs"])
def test_cost_is_linear(shape):
    def calls(size):
        module = shaderir.parse(SHAPES[shape](size))
        named(module, "x").name = "y"
        with cProfile.Profile() as profile:
            assert "var y" in edited_source(module)
        return pstats.Stats(profile).total_calls

    calls(4)
    small, medium, large = map(calls, (110, 130, 210))
    assert large - medium <= 4 * 1.3 * (medium - small)


def test_dawn_accepts_the_text(driver_for_dawn, capable_driver):
    texts = [after(SOURCE, steps) for steps in STEPS.values()]
    texts += [shaderir.to_wgsl(shaderir.parse(text), minify=True) for text in texts]
    command = [sys.executable, TESTS / "resolver" / "dawn.py"]
    dawn = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True)
    assert json.loads(dawn.stdout) == [None] * len(texts)
