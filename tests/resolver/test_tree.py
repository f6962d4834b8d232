"""What the typed tree promises to the stages after it."""

import numpy as np
import pytest

from shaderir.core.diagnostics import Source
from shaderir.core.types import F32, I32, U32, Array, Vector
from shaderir.parser import parse_wgsl
from shaderir.resolver import resolve, tree


def resolved(source):
    return resolve(parse_wgsl(Source(source)))


def initializer(text):
    source = f"override o = 1u; fn f(r: u32) {{ var v: vec2f; let x = {text}; }}"
    return resolved(source).functions[0].body.statements[-1].initializer


@pytest.mark.parametrize(
    ("text", "type_", "stage"),
    [
        ("1 + 2", I32, tree.CONST),
        ("1 + 2.5", F32, tree.CONST),
        ("vec2(1, 2u)", Vector(U32, 2), tree.CONST),
        ("array(1, 2.5)", Array(F32, 2), tree.CONST),
        ("max(o, 2)", U32, tree.OVERRIDE),
        ("array(1, 2)[o]", I32, tree.OVERRIDE),
        ("1 << r", I32, tree.RUNTIME),
        ("v.yx", Vector(F32, 2), tree.RUNTIME),
    ],
)
def test_types_and_stages(text, type_, stage):
    found = initializer(text)
    assert (found.type, found.stage, found.reference) == (type_, stage, None)
    assert isinstance(found, tree.Constant) == (stage == tree.CONST)


def test_abstract_numbers_round_once():
    assert initializer("16777217.0 - 16777216").data == np.float32(1)
    assert initializer("16777217f - 16777216").data == np.float32(0)


def test_declarations_come_after_what_they_use():
    program = resolved("""
        fn first() { third(); } fn second() {} fn third() {}
        var<private> a = c; override b = 1; override c = d; override d = 1;""")
    assert [function.name for function in program.functions] == ["third", "first", "second"]
    assert [found.name for found in program.globals] == ["d", "c", "a", "b"]


def test_override_expressions_that_are_sizes_get_unused_names():
    program = resolved("""
        override n = 4;
        var<workgroup> tile: array<f32, n * n>;
        @compute @workgroup_size(n, n + 1) fn main() { let derived_1 = 0; }""")
    _, count, tile, height = program.globals
    assert (count.derived, height.derived) == (True, True)
    assert tile.type.count == count.name
    assert program.functions[0].workgroup_size == ("n", height.name, 1)
    assert len({count.name, height.name, "derived_1"}) == 3


def test_unreachable_code_still_uses_variables():
    program = resolved("var<private> a: i32; var<private> b: i32; fn f() { return; _ = b; }")
    assert [found.name for found in program.functions[0].globals] == ["b"]


def test_the_nearest_filter_holds():
    program = resolved("""
        enable subgroups;
        diagnostic(info, subgroup_uniformity);
        fn f() { @diagnostic(off, subgroup_uniformity) { _ = subgroupElect(); } _ = subgroupElect(); }""")
    block, after = program.functions[0].body.statements
    assert block.statements[0].expression.filters == {"subgroup_uniformity": "off"}
    assert after.expression.filters == {"subgroup_uniformity": "info"}
