import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.interpreter import PassChecker, ResultChanged
from shaderir.pass_checker import trials
from shaderir.transforms import registry
from tests.interpreter.kernels import TILED_MATMUL, shader


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    transforms.available()
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))


def check(source, passes, **options):
    module = shaderir.parse(source)
    checker = PassChecker(module, **options)
    transforms.run(module, passes, after_each=checker)
    return checker


def planted(source, rule, **options):
    """The message for a faulty pass that runs between sound ones."""
    transforms.rewrite("faulty")(rule)
    with pytest.raises(ResultChanged) as caught:
        check(source, ["matrix-arithmetic", "faulty", "optimize"], **options)
    assert caught.value.pass_name == "faulty"
    return str(caught.value)


def swap(old, new):
    return lambda inst, b: b.binary(new, *inst.operands) if getattr(inst, "op", None) is old else None


def test_our_own_pipelines_keep_the_result():
    passes = ["single-entry-point", "substitute-overrides", "bounds-checks", "optimize", "legalize"]
    checker = check(TILED_MATMUL.replace("32u", "16u"), passes)
    assert "the results are the same" in checker.summary() and "note" not in checker.summary()


def test_a_wrong_value_is_named_with_its_place():
    source = shader("out[i].scale -= 1.5;", "struct Item { id: u32, scale: f32 }", out="array<Item>")
    assert "'out[0].scale' was " in planted(source, swap(ir.Op.SUB, ir.Op.ADD))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", [1, 16])
def test_a_fault_that_only_negative_numbers_show(size, seed):
    def shift(inst, b):
        return b.binary(ir.Op.SHR, inst.lhs, 1) if getattr(inst, "op", None) is ir.Op.DIV else None

    planted(shader("out[i] /= 2;", size=size, out="array<i32>"), shift, seed=seed)


def test_a_fault_that_only_equal_floats_show():
    planted(shader("out[i] = f32(out[i] < 1);", size=64, out="array<f32>"), swap(ir.Op.LT, ir.Op.LE))


def test_arrays_grow_for_a_shader_that_needs_them_large():
    assert (
        "note"
        not in check(shader("out[(group.y * 2 + group.x) * 65536 + i * 4096] = 1;"), ["optimize"]).summary()
    )


def test_a_lost_barrier_is_found_although_lockstep_hides_it():
    def weaken(inst, b):
        return b.builtin("textureBarrier") if isinstance(inst, ir.Builtin) else None

    assert "data race" in planted(TILED_MATMUL, weaken, overrides={"N": 16})


def test_a_loop_that_no_longer_ends(monkeypatch):
    monkeypatch.setattr(trials, "_BUDGET", 50)
    source = shader("for (var k = 1; k < 4; k++) { out[i] = 1; }")
    assert "step budget of" in planted(source, swap(ir.Op.ADD, ir.Op.SUB))


def test_printed_lines_are_part_of_the_result():
    assert "a printed line" in planted(
        shader("print(i + 1);", enable="shaderir_print"), swap(ir.Op.ADD, ir.Op.MUL)
    )


def test_every_entry_point_is_run():
    source = shader("out[i] = 1;", "@compute @workgroup_size(1) fn other() { out[0] += 5; }")
    assert "entry point 'other'" in planted(source, swap(ir.Op.ADD, ir.Op.SUB))


def test_rounding_is_noted_and_allowed():
    source = shader("out[i] = out[i] * out[i + 64] + 0.3;", size=64, out="array<f32>")
    checker = check(source, ["fuse-multiply-add", "optimize"])
    assert checker.rounding == ["fuse-multiply-add"]
    assert "'fuse-multiply-add' changes how floats round" in checker.summary()


@pytest.mark.parametrize(
    ("body", "note"), [("_ = out[0];", "writes and prints nothing"), ("out[0] = i;", "has a race")]
)
def test_a_weak_check_says_so(body, note):
    assert note in check(shader(body), ["optimize"]).summary()


def test_nothing_to_run():
    with pytest.raises(shaderir.ArgumentError, match="no compute entry point"):
        check("fn f() {}", ["optimize"])


GLOBAL = """@group(0) @binding(0) var<storage, read_write> out: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) count: vec3u) {{ {} }}"""


def test_a_fault_that_only_large_indices_show():
    def reciprocal(inst, b):
        if getattr(inst, "op", None) is ir.Op.DIV:
            return b.binary(ir.Op.SHR, b.binary(ir.Op.MUL, inst.lhs, 21846), 16)

    assert "'out[32768]' was 10922" in planted(GLOBAL.format("out[id.x] = id.x / 3;"), reciprocal)


def test_a_fault_that_only_the_end_of_an_array_shows():
    source = GLOBAL.format("if id.x < arrayLength(&out) { out[id.x] = id.x; }")
    planted(source, swap(ir.Op.LT, ir.Op.LE))


def test_a_fault_that_only_a_third_dimension_shows():
    source = GLOBAL.format("out[(id.z * count.y + id.y) * count.x * 64 + id.x] = id.z << 1;")
    planted(source, swap(ir.Op.SHL, ir.Op.SHR))


@pytest.mark.parametrize(
    ("body", "out"),
    [
        ("if out[i] == 0xc0ffee { out[i] -= 2; }", "array<u32>"),
        ("switch out[i] { case -77777: { out[i] -= 2; } default: {} }", "array<i32>"),
        ("if out[i] > 1e6 { out[i] -= 2e5; }", "array<f32>"),
        ("if out[i] == 123.25 { out[i] -= 2; }", "array<f32>"),
    ],
)
def test_a_fault_in_a_rare_branch(body, out):
    planted(shader(body, out=out), swap(ir.Op.SUB, ir.Op.ADD))


def test_branches_that_no_input_takes_are_listed():
    source = shader("if out[i] * 7 == 700007 {\nout[i] = 1;\n} else {\nout[i] = 2;\n}")
    assert check(source, ["optimize"]).summary().endswith("same\nnote: no input takes 'main' to line 3")


def test_the_order_of_atomics_survives_a_change_of_size():
    body = """var unused: array<u32, 90000>; atomicAdd(&next, 1);
        out[(id.z * count.y + id.y) * count.x * 64 + id.x] = atomicAdd(&next, 1);"""
    source = "@group(0) @binding(1) var<storage, read_write> next: atomic<u32>;" + GLOBAL.format(body)
    assert check(source, ["dead-code"]).summary().endswith("the results are the same")


def test_a_lost_entry_point_is_noted():
    source = shader("out[i] = 1;", "@compute @workgroup_size(1) fn other() { out[0] += 5; }")
    summary = check(source, ["single-entry-point:entry_point=main", "optimize"]).summary()
    assert summary.count("note: pass 'single-entry-point' removes the entry point 'other'") == 1


def test_lost_lines_count_although_the_buffer_is_full():
    source = shader("for (var k = 0; k < 9; k++) { print(k); }", enable="shaderir_print")
    with shaderir.capture_prints(buffer_bytes=64):
        assert "the number of printed lines" in planted(source, swap(ir.Op.LT, ir.Op.LE))


def test_a_pass_that_garbles_the_print_buffer():
    module = shaderir.parse(shader("print(i);", enable="shaderir_print"))
    transforms.run(module, ["lower-print"])
    checker = PassChecker(module)
    for inst in module.walk():
        if isinstance(inst, ir.Store) and inst.value == ir.Constant.of(ir.types.U32, 2):
            inst.set_operand(1, ir.Constant.of(ir.types.U32, 15))
    with pytest.raises(ResultChanged, match="cannot be read"):
        checker("faulty", module)


def test_a_wrong_claim_that_a_variable_needs_no_zeroing():
    module = shaderir.parse(shader("var sum: u32; out[i] = sum;"))
    checker = PassChecker(module)
    next(inst for inst in module.walk() if inst.name == "sum").unzeroed = True
    with pytest.raises(ResultChanged, match=r"'out\[0\]' was 0"):
        checker("faulty", module)


def test_arrays_do_not_grow_for_a_fault_that_their_length_does_not_cause():
    source = shader("var table: array<u32, 2>; out[i] = table[i] + arrayLength(&out);")
    assert "was 128 and" in planted(source, swap(ir.Op.ADD, ir.Op.MUL))


@pytest.mark.parametrize(
    ("module", "options", "message"),
    [("fn f() {}", {}, "not on str"), (ir.Module(), {"subgroup_size": 0}, "subgroup_size is one of")],
)
def test_mistakes_are_named(module, options, message):
    with pytest.raises(shaderir.ArgumentError, match=message):
        PassChecker(module, **options)
