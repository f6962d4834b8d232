"""A faulty read is reported only when its value reaches a store, a branch or an address."""

import numpy as np
import pytest

import shaderir
from shaderir.interpreter import CheckError
from tests.interpreter.kernels import run, shader

# In each body, STRAY is out of range in lane 3 alone, and KEEP holds in the lanes that are to use it.
DECLARATIONS = """var<workgroup> three: array<u32, 3>; var<private> kept: u32; \
struct Pair { a: u32, b: vec2u } fn pass_on(x: u32, keep: bool) -> u32 { return select(0, x + 1, keep); }"""
ROUTES = {
    "select": "out[i] = select(0, STRAY * 2, KEEP);",
    "a vector's select": "out[i] = select(vec2u(), vec2u(STRAY), vec2(false, KEEP)).y;",
    "a component": "out[i] = vec2u(1, STRAY)[u32(KEEP)];",
    "a swizzle": "let v = vec3u(1, STRAY, 2).zyx + 1; out[i] = v.x + select(v.z, v.y, KEEP);",
    "a guarded store": "let x = STRAY; if KEEP { out[i] = x; }",
    "an overwritten variable": "var x = STRAY; if !(KEEP) { x = 0; } out[i] = x;",
    "a private variable": "kept = STRAY; if KEEP { out[i] = kept; }",
    "a local array": "var a: array<u32, 2>; a[1] = STRAY; out[i] = a[u32(KEEP)];",
    "a copied array": "let a = array(1, STRAY); var b = a; out[i] = b[u32(KEEP)];",
    "a struct": "let p = Pair(1, vec2u(2, STRAY)); out[i] = p.a + p.b.x + select(0, p.b.y, KEEP);",
    "a call": "out[i] = pass_on(STRAY, KEEP);",
    "a loop": "var sum = 0u; for (var k = 0; k < 3; k++) { sum += STRAY; } if KEEP { out[i] = sum; }",
    "a mask": "out[i] = STRAY * u32(KEEP);",
    "a conjunction": "if (STRAY == 0) & (KEEP) { out[i] = 1; }",
    "a branch": "if select(1, STRAY, KEEP) == 7 { out[i] = 1; }",
    "a switch": "switch select(1, STRAY, KEEP) { case 7 { out[i] = 1; } default {} }",
    "a loop's end": "let x = select(0, STRAY, KEEP); loop { continuing { break if x == 0; } }",
    "an address": "_ = out[select(0, STRAY, KEEP)];",
    "a matrix": "let m = mat2x2f(1, 2, 3, f32(select(0, STRAY, KEEP))); out[i] = u32((m * vec2f(1)).y);",
    "a row of a product": "out[i] = u32((mat3x2f(1, f32(STRAY), 3, 4, 5, 6) * vec3f(1))[u32(KEEP)]);",
    "a column of a product": "out[i] = u32((vec3f(1) * mat2x3f(1, 2, 3, f32(STRAY), 5, 6))[u32(KEEP)]);",
    "matrix arithmetic": """let m = mat2x2f(1, 2, 3, f32(STRAY)); let p = m * m * 2 + m;
        out[i] = u32(p[u32(KEEP)].x);""",
    "a transpose": "out[i] = u32(transpose(mat2x2f(1, f32(STRAY), 3, 4))[u32(KEEP)].x);",
    "a shuffle": "let x = subgroupShuffle(STRAY, select(0, i, KEEP)); out[i] = x;",
    "a scan": "let x = subgroupInclusiveAdd(STRAY); if KEEP { out[i] = x; }",
    "a reduction": "let x = subgroupAdd(select(0, STRAY, KEEP)); if i == 0 { out[0] = x; }",
}


def source(route, keep):
    body = route.replace("STRAY", "three[i]").replace("KEEP", keep)
    return "diagnostic(off, subgroup_uniformity);" + shader(body, DECLARATIONS, enable="subgroups")


def fault(text, workgroups=1, passes=(), **options):
    kernel = shaderir.Interpreter(**options).kernel(text, path="k.wgsl", passes=passes)
    with pytest.raises(CheckError) as caught:
        kernel.dispatch(workgroups, out=np.zeros(4, np.uint32))
    return caught.value


@pytest.mark.parametrize("route", ROUTES)
def test_a_stray_read_counts_where_its_value_is_kept(route):
    harmless = source(ROUTES[route], "i < 3")
    assert run(harmless) == run(harmless, checks=False)
    error = fault(source(ROUTES[route], "i < 4"))
    assert (error.kind, error.variable, error.invocations[0].local_id) == ("bounds", "three", (3, 0, 0))


def test_the_report_names_the_read_that_matters_and_its_use():
    body = """var sum = 0u;
        for (var k = 4u; k < 9; k++) { sum += select(0, three[k], k == 7 && i == 2); }
        out[i] = sum;"""
    error = fault(shader(body, DECLARATIONS))
    assert "index 7 is out of range" in str(error) and error.invocations[0].local_id == (2, 0, 0)
    use = error.diagnostics[0].notes[0]
    assert (error.line, use.span.line, use.message) == (3, 4, "the value that was read reaches a store here")
    assert error.stack[0].values["k"] == 7


def test_zero_times_a_stray_float_still_counts():
    assert fault(shader("out[i] = u32(f32(three[i]) * f32(i < 3));", DECLARATIONS)).kind == "bounds"


SHARED = "var<workgroup> s: array<u32, 4>; var<workgroup> v: array<vec2u, 4>;"
RACES = {
    "a write, then the read": "s[i] = i; out[i] = select(0, s[3 - i], KEEP);",
    "the read, then a write": "let x = s[3 - i]; s[i] = i; out[i] = select(0, x, KEEP);",
    "the use, then a write": "out[i] = select(0, s[3 - i], KEEP); s[i] = i;",
    "all read one place": "out[i] = select(0, s[0], KEEP); if i == 0 { s[0] = 1; }",
    "one component": "let p = v[3 - i]; v[i].y = i; out[i] = select(p.x, p.y, KEEP);",
    "a whole array": "let all = s; s[i] = i; out[i] = all[select(i, 3 - i, KEEP)];",
    "a later round": """for (var k = 0; k < 3; k++) {
        workgroupBarrier(); let x = s[3 - i]; s[i] = i; if k == 2 && KEEP { out[i] = x; } }""",
}


@pytest.mark.parametrize("race", RACES)
def test_a_racing_read_counts_where_its_value_is_kept(race):
    run(shader(RACES[race].replace("KEEP", "i == 9"), SHARED))
    error = fault(shader(RACES[race].replace("KEEP", "i == 2"), SHARED))
    assert error.kind == "race" and (2, 0, 0) in [one.local_id for one in error.invocations]


def test_a_read_that_races_with_a_workgroup_of_a_later_batch():
    body = "if group.x == 0 { s[i] = select(0, out[i], KEEP); } if group.x == 2000 { out[i] = 1; }"
    assert run(shader(body.replace("KEEP", "i == 9"), SHARED), 2001) == [1] * 4
    assert "between workgroups" in str(fault(shader(body.replace("KEEP", "i == 1"), SHARED), 2001))


def test_a_discarded_race_says_nothing_of_another_batchs_workgroup_memory():
    body = """s[i] = select(1, s[3 - i], group.x == CULPRIT); workgroupBarrier();
        if s[3 - i] == 7 { out[i] = 1; }"""
    assert run(shader(body.replace("CULPRIT", "9999"), SHARED), 2001) == [0] * 4
    error = fault(shader(body.replace("CULPRIT", "2000"), SHARED), 2001)
    assert [one.workgroup_id for one in error.invocations] == [(2000, 0, 0)] * 2


def test_a_dispatch_that_runs_again_starts_from_its_inputs_and_prints_once():
    body = "let x = s[3 - i]; s[i] = i; out[i] += 1; print(i);"
    with shaderir.capture_prints() as printed:
        assert run(shader(body, SHARED, enable="shaderir_print")) == [1] * 4
    assert len(printed.lines) == 4


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("if i < 3 { s[i] = 1; } workgroupBarrier(); out[i] = s[i];", "s[3]"),
        ("v[i].x = 1; out[i] = v[i].x + v[i].y;", "v[0].y"),
        ("atomicAdd(&count, 1);", "count"),
        ("out[i] = workgroupUniformLoad(&s[2]);", "s[2]"),
    ],
)
def test_workgroup_memory_that_nothing_wrote(body, place):
    text = shader(body, SHARED + "var<workgroup> count: atomic<u32>;")
    run(text)
    error = fault(text, checks={"uninitialized": True})
    assert error.kind == "uninitialized" and f"'{place}' is read, but nothing has written it" in str(error)


def test_workgroup_memory_that_is_written_or_discarded_passes():
    body = """v[i].x = 5; if i == 0 { atomicStore(&count, 0); } workgroupBarrier();
        atomicAdd(&count, 1); let whole = v[3 - i]; out[i] = whole.x;"""
    assert (
        run(shader(body, SHARED + "var<workgroup> count: atomic<u32>;"), checks={"uninitialized": True})
        == [5] * 4
    )


def test_unzeroed_workgroup_memory_is_checked_by_default():
    module = shaderir.parse(shader("out[i] = s[i];", SHARED))
    next(var for var in module.root if var.name == "s").unzeroed = True
    assert fault(module).kind == "uninitialized"
    run(module, checks={"uninitialized": False})


def test_a_zeroed_variable_beside_an_unzeroed_one_may_be_read():
    module = shaderir.parse(shader("s[i] = 1; out[i] = s[i] + v[i].x;", SHARED))
    next(var for var in module.root if var.name == "s").unzeroed = True
    assert run(module) == [1] * 4
    assert fault(module, checks={"uninitialized": True}).variable == "v"
