"""What the optimiser promises about the code that it leaves. tests/differential checks results at large."""

import numpy as np
import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.transforms.analysis.control import height_of
from shaderir.transforms.editing.single_exit import MAX_NESTING

OUT = "@group(0) @binding(0) var<storage, read_write> out: array<i32, 8>;\n"
MAIN = "@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) lane: u32)"


def optimized(source, passes=("optimize",)):
    module = shaderir.parse(source)
    transforms.run(module, passes, verify_each=True)
    return module


def count(module, kind):
    return sum(isinstance(inst, kind) for function in module.functions for inst in function.walk())


def builtins_in(instructions):
    return [inst.builtin for inst in instructions if isinstance(inst, ir.Builtin)]


def tile_kernel(rows, columns):
    return f"""
    alias Tile = array<vec4f, {rows * columns}>;
    @group(0) @binding(0) var<storage> a: array<f32>;
    @group(0) @binding(1) var<storage> b: array<vec4f>;
    @group(0) @binding(2) var<storage, read_write> c: array<vec4f>;

    fn accumulate(sums: ptr<function, Tile>, k: u32) {{
      var row: array<vec4f, {columns}>;
      for (var j = 0; j < {columns}; j++) {{ row[j] = b[k * {columns} + u32(j)]; }}
      for (var i = 0; i < {rows}; i++) {{
        let x = vec4f(a[k * {rows} + u32(i)]);
        for (var j = 0; j < {columns}; j++) {{
          sums[i * {columns} + j] = fma(x, row[j], sums[i * {columns} + j]);
        }}
      }}
    }}

    @compute @workgroup_size(1) fn main() {{
      var sums: Tile;
      for (var k = 0u; k < arrayLength(&a) / {rows}; k++) {{ accumulate(&sums, k); }}
      for (var i = 0u; i < {rows * columns}; i++) {{
        if i >= arrayLength(&c) {{ continue; }}
        c[i] = sums[i];
      }}
    }}
    """


@pytest.mark.parametrize("checks", [[], ["bounds-checks"]], ids=["unchecked", "checked"])
@pytest.mark.parametrize(("rows", "columns"), [(16, 1), (4, 4), (16, 8)])
def test_a_tile_loop_becomes_straight_line_ssa(rows, columns, checks):
    module = optimized(tile_kernel(rows, columns), [*checks, "optimize"])
    (loop,) = [inst for inst in module.walk() if isinstance(inst, ir.Loop)]
    assert count(module, ir.Var | ir.Call) == 0
    assert builtins_in(loop.body).count("fma") == rows * columns
    assert len(loop.body.parameters) == rows * columns + 1
    assert not loop.continuing.parameters


def test_an_optimized_tile_loop_multiplies(device):
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, (7, n)).astype(np.float32) for n in (4, 16))
    c = np.zeros((4, 16), np.float32)
    device.kernel(tile_kernel(4, 4), passes=["optimize"]).dispatch(1, a=a, b=b.ravel(), c=c.reshape(-1))
    np.testing.assert_array_equal(c, a.T @ b)


def test_an_inner_count_may_depend_on_the_outer_counter():
    body = "for (var i = 0; i < 4; i++) { for (var j = i; j < 4; j++) { a[j] += out[i]; } }"
    module = optimized(f"{OUT} {MAIN} {{ var a: array<i32, 8>; {body} out = a; }}")
    assert count(module, ir.Var | ir.Loop) == 0


def test_subgroup_matrices_live_in_ssa_values():
    module = optimized("""
    enable f16;
    enable chromium_experimental_subgroup_matrix;
    alias Sum = subgroup_matrix_result<f32, 8, 8>;
    @group(0) @binding(0) var<uniform> n: u32;
    @group(0) @binding(1) var<storage, read_write> c: array<f32>;
    @compute @workgroup_size(8) fn main() {
      var sums: array<Sum, 2>;
      for (var k = 0u; k < n; k++) {
        for (var i = 0; i < 2; i++) {
          let left = subgroup_matrix_left<f16, 8, 8>(1);
          sums[i] = subgroupMatrixMultiplyAccumulate(left, subgroup_matrix_right<f16, 8, 8>(2), sums[i]);
        }
      }
      for (var i = 0u; i < 2; i++) { subgroupMatrixStore<row_major>(&c, i * 64, sums[i], 8); }
    }
    """)
    assert (count(module, ir.Var), count(module, ir.Loop)) == (0, 1)


def test_collective_operations_and_atomics_stay_in_their_loop_and_order():
    module = optimized(f"""
    enable subgroups;
    {OUT}
    @group(0) @binding(1) var<uniform> n: i32;
    var<workgroup> count: atomic<i32>;
    {MAIN} {{
      for (var i = 0; i < n; i++) {{
        let first = atomicLoad(&count);
        workgroupBarrier();
        _ = atomicAdd(&count, 1);
        workgroupBarrier();
        out[lane] = first + atomicLoad(&count) + subgroupAdd(n) + subgroupAdd(n);
      }}
    }}
    """)
    (loop,) = [inst for inst in module.walk() if isinstance(inst, ir.Loop)]
    expected = "atomicLoad workgroupBarrier atomicAdd workgroupBarrier atomicLoad subgroupAdd subgroupAdd"
    assert builtins_in(loop.body) == expected.split()


@pytest.mark.parametrize("flag", ["atomicLoad(&ready)", "poll()"])
def test_a_loop_that_waits_on_an_atomic_stays(flag):
    source = f"""
    {OUT}
    @group(0) @binding(1) var<storage, read_write> ready: atomic<u32>;
    fn poll() -> u32 {{ return atomicLoad(&ready); }}
    {MAIN} {{ while {flag} == 0 {{}} out[0] = 1; }}
    """
    assert count(optimized(source, ["dead-code", "optimize"]), ir.Loop) == 1


UNIFORM_PROGRAMS = {
    "break from a switch": """
        var x = 1;
        switch n { case 0 { x = 2; } default { x = n * 3; if lane == 0 { break; } out[lane] = 1; } }""",
    "break from a loop that runs once": """
        var x = 1;
        loop { x = n * 3; if lane == 0 { break; } out[lane] = 1; break; }""",
    "early return": "var x = 1; assign(&x, lane);",
    "early return from a loop": "var x = 1; search(&x, lane);",
    "continue in an unrolled loop": """
        let x = n;
        for (var i = 0u; i < 2; i++) { if lane == i { continue; } out[lane] += 1; }""",
}


@pytest.mark.parametrize("body", UNIFORM_PROGRAMS.values(), ids=UNIFORM_PROGRAMS)
def test_what_was_provably_uniform_still_is(body):
    module = optimized(f"""
    {OUT}
    @group(0) @binding(1) var<uniform> n: i32;
    fn assign(x: ptr<function, i32>, lane: u32) {{ *x = n * 3; if lane == 0 {{ return; }} out[lane] = 1; }}
    fn search(x: ptr<function, i32>, lane: u32) {{
      *x = n * 3;
      for (var i = 0; i < n; i++) {{ if out[lane] == i {{ return; }} }}
      out[lane] = 1;
    }}
    {MAIN} {{ {body} if x > 2 {{ workgroupBarrier(); }} }}
    """)
    assert "workgroupBarrier" in builtins_in(shaderir.parse(shaderir.to_wgsl(module)).walk())


@pytest.mark.parametrize(
    "body",
    [
        "while true {} return 1;",
        "loop { if false { return 1; } }",
        "loop { continuing { break if false; } } return 1;",
        "loop { if true { continue; } break; } return 1;",
    ],
)
def test_an_endless_loop_is_still_valid_wgsl(body):
    module = optimized(f"fn f() -> i32 {{ {body} }}", ["simplify-control-flow"] * 2)
    assert count(shaderir.parse(shaderir.to_wgsl(module)), ir.Loop) == 1


@pytest.mark.parametrize(
    ("body", "clamps"),
    [
        ("out[min(given.lane, 3)] = 1;", 0),
        ("clamped(Input(u32(out[0])));", 1),
        ("var s = given; while out[0] > 0 { let t = s; out[min(t.lane, 3)]--; s = Input(u32(out[1])); }", 1),
    ],
    ids=["entry point", "other function", "loop"],
)
def test_only_an_entry_points_own_input_has_a_builtins_range(body, clamps):
    source = f"""
    {OUT}
    struct Input {{ @builtin(local_invocation_index) lane: u32 }}
    fn clamped(s: Input) {{ out[min(s.lane, 3)] = 1; }}
    @compute @workgroup_size(4) fn main(given: Input) {{ {body} }}
    """
    module = optimized(source, ["promote-variables", "fold", "remove-bounds-checks", "dead-code"])
    assert builtins_in(module.walk()).count("min") == clamps


def test_a_continuing_block_keeps_its_terminator():
    lines = [
        "shaderir 1",
        "fn f() {",
        "loop {",
        "continue",
        "} continuing {",
        "if true {",
        "unreachable",
        "}",
    ]
    module = ir.parse("\n".join([*lines, "break_if true", "}", "return", "}"]))
    transforms.run(module, ["simplify-control-flow"], verify_each=True)
    assert (count(module, ir.If), count(module, ir.BreakIf)) == (0, 1)


def test_every_entry_point_keeps_its_bindings_and_overrides():
    module = optimized(f"""
    {OUT}
    override required: i32;
    @group(0) @binding(1) var<uniform> n: i32;
    fn unused() -> i32 {{ return n + required; }}
    @compute @workgroup_size(1) fn first() {{ if false {{ out[0] = unused(); }} }}
    @compute @workgroup_size(1) fn second() {{ _ = n; }}
    @fragment fn shade() -> @location(0) i32 {{ return unused() * 0; }}
    """)
    printed = shaderir.to_wgsl(module)
    assert [function.name for function in module.functions] == ["first", "second", "shade"]
    assert [b.name for b in shaderir.compile(printed, "first", {"required": 1}).bindings] == ["out", "n"]
    assert [b.name for b in shaderir.compile(printed, "second").bindings] == ["n"]
    with pytest.raises(shaderir.Error, match="required"):
        shaderir.compile(printed, "first")


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("var y = zero; out[0] = out[0] / y;", 5),
        ("out[0] = out[0] % vec2(zero, out[0]).x;", 0),
        ("out[0] = out[0] / select(zero, out[0], false);", 5),
        ("out[1] = zero; out[0] /= out[1];", 5),
        ("var high = -1; out[0] = clamp(out[0], zero, high);", -1),
    ],
)
def test_an_override_never_reaches_a_check_that_it_was_not_subject_to(statements, expected):
    module = optimized(f"override zero = 0; {OUT} @compute @workgroup_size(1) fn main() {{ {statements} }}")
    for code in (module, shaderir.to_wgsl(module)):
        out = np.full(8, 5, np.int32)
        shaderir.Interpreter().kernel(code).dispatch(1, out=out)
        assert out[0] == expected


def test_a_check_on_an_override_survives():
    module = optimized(f"override zero = 0; {OUT} {MAIN} {{ out[lane] = out[lane] / zero; }}")
    with pytest.raises(shaderir.Error, match="zero"):
        shaderir.compile(module)


def test_signed_zeros_and_nan_come_out_as_they_did():
    source = """
    @group(0) @binding(0) var<storage, read_write> v: array<array<f32, 8>>;
    @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
      let x = v[id.x][0];
      v[id.x] = array(x + 0, x - 0, x + -0.0f, 0 - x, x * 0, x - x, f32(x == x), f32(!(x < 1)));
    }
    """
    outputs = []
    for module in (shaderir.parse(source), optimized(source)):
        v = np.repeat(np.float32([0.0, -0.0, np.nan, np.inf, -2]), 8).reshape(5, 8)
        shaderir.Interpreter().kernel(module).dispatch(5, v=v)
        outputs.append(v.view(np.uint32))
    np.testing.assert_array_equal(*outputs)


def test_the_passes_that_change_rounding_keep_exact_results(device):
    source = """
    @group(0) @binding(0) var<storage> a: mat3x4f;
    @group(0) @binding(1) var<storage> b: mat4x3f;
    @group(0) @binding(2) var<storage, read_write> v: array<vec4f, 4>;
    @compute @workgroup_size(1) fn main() {
      let x = v[0];
      v = array(a * b * a * b * x, x * (a * b), x * x.y - x.wzyx, x.z - x * x);
    }
    """
    random = np.random.default_rng(1)
    a, b, v = (random.integers(-5, 6, shape).astype(np.float32) for shape in [(4, 3), (3, 4), (4, 4)])
    x, passes = v[0].copy(), ["reorder-matrix-chains", "fuse-multiply-add"]
    module = optimized(source, passes)
    assert not any(
        isinstance(inst, ir.Binary) and isinstance(inst.type, ir.types.Matrix) for inst in module.walk()
    )
    assert builtins_in(module.walk()) == ["fma", "fma"]
    device.kernel(module).dispatch(1, a=a, b=b, v=v)
    np.testing.assert_array_equal(v, [a @ b @ a @ b @ x, x @ a @ b, x * x[1] - x[::-1], x[2] - x * x])


def test_calls_that_double_at_each_level_do_not_blow_up():
    levels = "".join(
        f"fn f{i}(x: i32) -> i32 {{ return f{i - 1}(x) * f{i - 1}(x + 1); }}" for i in range(1, 40)
    )
    module = optimized(
        f"{OUT} fn f0(x: i32) -> i32 {{ return x; }} {levels} {MAIN} {{ out[0] = f39(out[1]); }}"
    )
    assert len(module.walk()) < 40 * 256


def test_nested_loops_do_not_blow_up():
    heads = "".join(f"for (var i{i} = 0; i{i} < 4; i{i}++) {{ a[i{i}] += out[{i}];" for i in range(8))
    module = optimized(f"{OUT} {MAIN} {{ var a: array<i32, 8>; {heads} {'}' * 8} out = a; }}")
    assert count(module, ir.Loop) > 0
    assert len(module.walk()) < 10_000


@pytest.mark.parametrize(("guards", "calls_left"), [(30, 0), (200, 1)])
def test_inlining_never_nests_deeper_than_wgsl_allows(guards, calls_left):
    body = "".join(f"if x == {i} {{ return out[{i % 8}]; }}" for i in range(guards))
    module = optimized(f"{OUT} fn f(x: i32) -> i32 {{ {body} return 0; }} {MAIN} {{ out[0] = f(out[1]); }}")
    assert count(module, ir.Call) == calls_left
    assert max(height_of(function.body) for function in module.functions) <= MAX_NESTING
