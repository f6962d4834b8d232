"""Each check fires on a planted bug, and is silent on its correct neighbour."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderir
from shaderir.interpreter import CheckError
from tests.interpreter.kernels import TILED_MATMUL, line_of, run, shader

SHARED = "var<workgroup> shared_: array<u32, 4>;"


def fault(source, *arguments, **options):
    with pytest.raises(CheckError) as caught:
        run(source, *arguments, **options)
    return caught.value


def multiply(source, n=32):
    a, b = np.random.default_rng(0).standard_normal((2, n, n), np.float32)
    c = np.zeros_like(a)
    shaderir.Interpreter().kernel(source, overrides={"N": n}).dispatch((n // 8, n // 8), a=a, b=b, c=c)
    np.testing.assert_allclose(c, a @ b, atol=1e-4)


def test_a_correct_tiled_matmul_passes():
    multiply(TILED_MATMUL, 64)


@pytest.mark.parametrize(
    ("barrier", "later", "earlier"),
    [
        ("filled", "sum += tile_a", "tile_a[local.y][local.x] ="),
        ("used", "tile_a[local.y][local.x] =", "sum += tile_a"),
    ],
)
def test_a_tiled_matmul_without_a_barrier_races(barrier, later, earlier):
    with pytest.raises(CheckError) as caught:
        multiply(TILED_MATMUL.replace(f"workgroupBarrier(); // {barrier}", ""))
    error = caught.value
    assert (error.kind, error.variable, error.line) == ("race", "tile_a", line_of(TILED_MATMUL, later))
    assert error.diagnostics[0].notes[0].span.line == line_of(TILED_MATMUL, earlier)
    one, other = error.invocations
    assert one.workgroup_id == other.workgroup_id and one.local_id != other.local_id


def test_a_histogram_needs_atomics():
    error = fault(shader("out[i % 2] += 1;"))
    assert (error.kind, error.variable, error.line) == ("race", "out", 2)
    assert run(shader("atomicAdd(&out[i % 2], 1);", out="array<atomic<u32>>"), 3) == [6, 6, 0, 0]


def test_the_report_of_a_race():
    error = fault(
        shader(
            "if group.x == 0 { out[1].y = 1; }\nif group.x == 2 { if out[1].y == 7 {} }",
            size=1,
            out="array<vec2u>",
        ),
        3,
    )
    lines = str(pickle.loads(pickle.dumps(error))).splitlines()
    assert lines[0] == (
        "k.wgsl:3:22: error: data race between workgroups on 'out[1].y': "
        "read here by invocation (2, 0, 0) [local (0, 0, 0) of workgroup (2, 0, 0)]"
    )
    assert lines[3].startswith("k.wgsl:2:19: note: written here by invocation (0, 0, 0)")


@pytest.mark.parametrize(
    ("body", "workgroups"),
    [
        ("out[0] = i;", 1),
        ("shared_[i] = i; out[i] = shared_[3 - i];", 1),
        ("let x = shared_[0]; if i == 3 { shared_[0] = x; } out[i] = x;", 1),
        ("let x = shared_[0]; if i == 0 { shared_[0] = x; } out[i] = x;", 1),
        ("shared_[i] = i; storageBarrier(); out[i] = shared_[3 - i];", 1),
        ("out[i] = i; workgroupBarrier(); shared_[i] = out[3 - i];", 1),
        ("if i == 0 { shared_[2] = 1; } let whole = shared_; out[i] = whole[2];", 1),
        ("if group.x == 0 { out[i] = i; } storageBarrier(); shared_[i] = out[i];", 2),
        ("let x = out[0]; storageBarrier(); if i == 0 && group.x == 1 { out[0] = x; } shared_[i] = x;", 2),
        ("if i == 0 && group.x % 2000 == 0 { out[0] = 1; }", 2001),
    ],
)
def test_races(body, workgroups):
    assert fault(shader(body, SHARED), workgroups).kind == "race"


@pytest.mark.parametrize(
    ("body", "workgroups"),
    [
        ("out[i] = i; out[i] += out[i];", 1),
        ("shared_[i] = i; workgroupBarrier(); if shared_[3 - i] == 7 {}", 2000),
        ("out[i] = i; storageBarrier(); shared_[i] = out[3 - i];", 1),
        ("if i == 0 { shared_[0] = 1; } let x = workgroupUniformLoad(&shared_[0]); shared_[i] = x;", 2),
        ("shared_[i] = out[0];", 2000),
    ],
)
def test_ordered_accesses_do_not_race(body, workgroups):
    run(shader(body, SHARED), workgroups)


def test_neighbouring_halves_do_not_race():
    source = shader("out[i] = f16(i);", out="array<f16>", enable="f16")
    assert run(source, dtype=np.float16) == [0, 1, 2, 3]


STATEMENTS = {"write": "out[0] = 1;", "read": "if out[0] == 7 {}", "discard": "_ = out[0];"}
EVENT = st.tuples(
    st.sampled_from(["read", "read", "discard", "write", "barrier"]),
    st.sets(st.integers(0, 5), min_size=1, max_size=3),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(EVENT, min_size=2, max_size=6))
def test_races_are_exactly_those_of_the_definition(events):
    statements, accesses, barriers = [], [], 0
    for kind, invocations in events:
        if kind == "barrier":
            statements.append("storageBarrier();")
            barriers += 1
        else:
            chosen = " || ".join(f"group.x * 3 + i == {who}" for who in invocations)
            statements.append(f"if {chosen} {{ {STATEMENTS[kind]} }}")
            accesses += [(kind, who, barriers) for who in invocations if kind != "discard"]
    races = any(
        kind == "write" and who != other and (who // 3 != other // 3 or passed == other_passed)
        for kind, who, passed in accesses
        for _, other, other_passed in accesses
    )
    source = shader("\n".join(statements), size=3)
    assert fault(source, 2).kind == "race" if races else run(source, 2)


@pytest.mark.parametrize(
    ("body", "variable", "index", "length", "lane"),
    [
        ("if i <= arrayLength(&out) - 1 { out[i + 1] = 1; }", "out", 4, 4, 3),
        ("out[i] = shared_[i32(i) - 1];", "shared_", -1, 4, 0),
        ("var local: array<vec2u, 3>; out[i] = local[0][i];", "local", 2, 2, 2),
        ("let table = array(1u, 2u, 3u); out[i] = table[i];", "table", 3, 3, 3),
        ("let m = mat2x2f(); out[i] = u32(m[i].x);", "m", 2, 2, 2),
        ("let p = &out[i * 2]; *p = 1;", "out", 4, 4, 2),
    ],
)
def test_an_index_out_of_range(body, variable, index, length, lane):
    error = fault(shader(body, SHARED))
    assert (error.kind, error.variable, error.line) == ("bounds", variable, 2)
    assert error.invocations[0].global_id == (lane, 0, 0)
    assert f"index {index} is out of range for '{variable}'" in str(error) and f"length {length}" in str(
        error
    )


def test_an_index_counts_only_where_it_is_used():
    assert run(shader("let p = &out[i * 2]; if i < 2 { *p = 1; }")) == [1, 0, 1, 0]


def test_without_checks_indices_are_clamped_and_races_run():
    assert run(shader("out[i + 9] = 7;"), checks=False) == [0, 0, 0, 7]


def test_a_failed_dispatch_leaves_the_arrays_alone():
    out = np.zeros(4, np.uint32)
    with pytest.raises(CheckError):
        shaderir.Interpreter().kernel(shader("out[i] = 1; out[i + 4] = 1;")).dispatch(1, out=out)
    assert not out.any()


@pytest.mark.parametrize(
    "body",
    [
        "if i < 2 { out[i] = subgroupShuffle(x, 3); }",
        "if i < 3 { out[i] = subgroupShuffleDown(x, 1); }",
        "if i > 0 { out[i] = subgroupBroadcast(x, 0); }",
        "if i != 1 { out[i] = quadSwapX(x); }",
        "out[i] = subgroupShuffleXor(x, 4);",
    ],
)
def test_a_read_from_an_inactive_lane(body):
    source = "diagnostic(off, subgroup_uniformity);" + shader(f"let x = i + 1; {body}", enable="subgroups")
    error = fault(source)
    assert (error.kind, error.variable, error.line) == ("lane", "x", 2)
    run(source, checks=False)


def test_a_scan_may_shift_past_the_end_of_its_subgroup():
    body = """var x = 1u;
        for (var d = 1u; d < 4; d *= 2) { let y = subgroupShuffleUp(x, d); if i >= d { x += y; } }
        out[i] = x;"""
    assert run(shader(body, enable="subgroups")) == [1, 2, 3, 4]


def test_the_step_budget_names_the_loop_that_does_not_end():
    body = "for (var a = 0; a < 2; a++) {\nwhile i == 2 {\nfor (var b = 0; b < 9; b++) {}\n}\n}"
    error = fault(shader(body), max_steps=500)
    assert (error.kind, error.line, error.invocations[0].global_id) == ("steps", 3, (2, 0, 0))


def test_the_step_budget_is_each_invocations_own():
    body = "".join(f"if i == {lane} {{ for (var k = 0; k < 90; k++) {{ out[i]++; }} }}" for lane in range(4))
    assert run(shader(body), max_steps=100) == [90] * 4


@pytest.mark.parametrize(
    ("expression", "what", "lane"),
    [
        ("sqrt(1 - f32(i))", "a NaN", 2),
        ("1 / (f32(i) - 3)", "an infinity", 3),
        ("exp(f32(i) * 100)", "an infinity", 1),
    ],
)
def test_the_first_nan_or_infinity(expression, what, lane):
    source = shader(f"let x = {expression};\nout[i] = x * 2;", out="array<f32>")
    run(source, dtype=np.float32)
    error = fault(source, dtype=np.float32, find_nan=True)
    assert (error.kind, error.line, error.invocations[0].global_id) == ("nan", 2, (lane, 0, 0))
    assert f"{what} is produced for 'x'" in str(error)


def test_operands_are_shown_as_print_shows_them():
    source = shader("let m = mat2x2f(3e38, 1, 2, 3) * f32(i); out[i] = m[0].x;", out="array<f32>")
    assert "from [[3e+38, 2.0], [1.0, 3.0]] and 2.0," in str(fault(source, dtype=np.float32, find_nan=True))


def test_a_nan_that_is_only_handed_on_or_never_computed_is_not_reported():
    body = "let x = out[i]; if x > 0 { out[i] = log(x); } out[i] = subgroupAdd(out[i] + 1);"
    kernel = shaderir.Interpreter(find_nan=True).kernel(shader(body, out="array<f32>", enable="subgroups"))
    out = np.array([np.nan, np.inf, -1, 0], np.float32)
    kernel.dispatch(1, out=out)
    assert np.isnan(out).all()


def test_a_barrier_that_a_pass_has_made_divergent():
    module = shaderir.parse(shader("if i == 0 { out[0] = 1; } workgroupBarrier();"))
    branch, barrier = (
        inst for inst in module.walk() if isinstance(inst, shaderir.ir.If | shaderir.ir.Builtin)
    )
    branch.then.insert(barrier, branch.then.first)
    assert fault(module).kind == "barrier"


def test_a_reduction_over_a_subgroup_that_the_workgroup_does_not_fill():
    body = """var x = 1u;
        for (var d = 4u; d > 0; d /= 2) { x += subgroupShuffleDown(x, d); }
        if i == 0 { out[0] = x; }"""
    assert run(shader(body, size=8, enable="subgroups"))[0] == 8
    error = fault(shader(body, size=6, enable="subgroups"))
    assert (error.kind, error.line, error.invocations[0].local_id) == ("lane", 3, (2, 0, 0))
    assert "lane 6, which is inactive, as the workgroup does not fill the subgroup" in str(error)


@pytest.mark.parametrize(
    ("size", "offset", "stride", "then", "kind", "message"),
    [
        (4, "0", "2", "", "lane", "the workgroup is 4 wide and subgroups hold 8"),
        (8, "0", "group.x + 1", "", "bounds", "the stride is 1, but a row takes 2 elements of 'out'"),
        (8, "i / 4", "2", "", "lane", "needs one offset for the whole subgroup"),
        (
            8,
            "0",
            "2",
            "if i == 0 { if out[3] == 7 {} }",
            "race",
            "written here by the subgroup of invocation",
        ),
    ],
)
def test_misuse_of_subgroup_matrices(size, offset, stride, then, kind, message):
    body = f"subgroupMatrixStore<row_major>(&out, {offset}, subgroup_matrix_result<u32, 2, 2>(), {stride});"
    source = shader(body + then, size=size, enable="subgroup_matrix")
    error = fault(f"diagnostic(off, subgroup_matrix_uniformity); {source}", 1, 8)
    assert error.kind == kind and message in str(error)


HELPERS = """var<private> count: u32; var<workgroup> flag: atomic<u32>;
    fn tick() { count++; } fn read() -> u32 { return count; } fn bump(p: ptr<function, u32>) { *p += 1; }"""


@pytest.mark.parametrize("passes", [(), ("optimize",)])
@pytest.mark.parametrize(
    "body",
    [
        "var k = 0u; while k < 4 { out[i] += k; print(k); }",
        "for (var k = i; k >= 0; k--) { out[i] += k; }",
        "for (var s = i; s < 64; s *= 2) { for (var k = 0; k < 2; k++) { tick(); } } out[i] = count;",
        "var k = i; loop { k ^= 1; if k == 7 { return; } }",
        "if i > 0 { while atomicLoad(&flag) == 0 { out[i]++; } } atomicStore(&flag, 1);",
    ],
)
def test_a_loop_that_makes_no_progress_is_found_without_the_budget(body, passes):
    source = shader(body, HELPERS, enable="shaderir_print")
    kernel = shaderir.Interpreter(max_steps=1000).kernel(source, passes=passes)
    with shaderir.capture_prints(), pytest.raises(CheckError, match="makes no progress") as caught:
        kernel.dispatch(1, out=np.zeros(4, np.uint32))
    assert (caught.value.kind, caught.value.line) == ("steps", 3)


@pytest.mark.parametrize("passes", [(), ("optimize",)])
@pytest.mark.parametrize(
    "body",
    [
        "let p = &out[i]; while *p < 400 { *p += 1; }",
        "while count < 400 { tick(); } out[i] = count;",
        "while read() < 400 { count++; } out[i] = count;",
        "var k = 0u; while k < 400 { bump(&k); } out[i] = k;",
        "var k = 0u; var done = false; while !done { k++; if k == 400 { done = true; } } out[i] = k;",
        "var k = 0u; loop { k++; if k < 400 { continue; } break; } out[i] = k;",
        "var k = 0u; loop { continuing { k++; break if k == 400; } } out[i] = k;",
        "var k = vec2u(); while k.x == 0 { k.y++; k.x = k.y / 400; } out[i] = k.y;",
        "while atomicAdd(&flag, 1) < 1600 {} out[i] = 400;",
    ],
)
def test_slow_progress_is_progress(body, passes):
    out = np.zeros(4, np.uint32)
    shaderir.Interpreter().kernel(shader(body, HELPERS), passes=passes).dispatch(1, out=out)
    assert out.tolist() == [400] * 4


@pytest.mark.parametrize("poll", ["atomicLoad(p)", "atomicAdd(p, 0)", "atomicOr(p, 0)", "peek(group.x - 1)"])
def test_a_workgroup_may_wait_for_an_earlier_one(poll):
    body = f"""if i == 0 {{
        var before = 0u;
        if group.x > 0 {{ let p = &out[group.x - 1]; while before == 0 {{ before = {poll}; }} }}
        atomicStore(&out[group.x], before + group.x + 1);
    }}"""
    source = shader(body, "fn peek(k: u32) -> u32 { return atomicLoad(&out[k]); }", out="array<atomic<u32>>")
    assert run(source, 4, max_steps=500) == [1, 3, 6, 10]
