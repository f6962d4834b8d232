import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.interpreter import PassChecker, ResultChanged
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
    monkeypatch.setattr(shaderir.interpreter.pass_checker, "_BUDGET", 50)
    source = shader("for (var k = 1; k < 4; k++) { out[i] = 1; }")
    assert "step budget" in planted(source, swap(ir.Op.ADD, ir.Op.MUL))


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
