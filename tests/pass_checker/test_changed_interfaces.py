"""Passes that move, rename or add bindings, or that lower precision, as a new user would write them."""

from pathlib import Path

import numpy as np
import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.interpreter import PassChecker, ResultChanged
from shaderir.ir.types import F16, F32, U32, Array, Atomic
from tests.cli.conftest import cli  # noqa: F401
from tests.transforms.own_passes import own_passes  # noqa: F401

pytestmark = pytest.mark.usefixtures("own_passes")

SOURCE = """
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < arrayLength(&out) { out[id.x] = a[id.x] * b[id.x] - a[id.x] * f32(id.x + 1); }
}"""


def variables(module):
    return [inst for inst in module.root if isinstance(inst, ir.Var)]


def check(*functions, **options):
    """Runs the functions as passes of their names, and `optimize` after each. Returns the summary."""
    steps = []
    for function in functions:
        transforms.transform(function.__name__)(function)
        steps += [function.__name__, "optimize"]
    module = shaderir.parse(SOURCE)
    checker = PassChecker(module, **options)
    transforms.run(module, steps, after_each=checker)
    return checker.summary()


def rotate(module):
    for var in variables(module):
        var.binding = (var.binding + 1) % 3


def rename(module):
    for var, name in zip(variables(module), ["out", "a", "b"], strict=False):
        var.name, var.group = name, 2
    module.functions[0].name = "start"


def rebuild(module):
    for old in variables(module):
        new = ir.Builder(module.root).var(old.type.store, space=old.type.space, access=old.type.access)
        new.group, new.binding = 3, old.binding
        old.replace_with(new)


def count(module):
    taken = ir.Builder(module.root).var(
        Array(Atomic(U32)), name="taken", space="storage", access="read_write"
    )
    taken.group, taken.binding = 1, 0
    (branch,) = [inst for inst in module.walk() if isinstance(inst, ir.If)]
    b = ir.Builder(branch.then, branch.then.first)
    b.builtin("atomicAdd", b.access(taken, 1000), 1)


def halve(module):
    for inst in module.walk():
        if isinstance(inst, ir.Binary) and inst.type is F32:
            b = ir.Builder.before(inst)
            inst.replace_with(b.convert(F32, b.binary(inst.op, *[b.convert(F16, x) for x in inst.operands])))


def test_bindings_are_followed_through_new_numbers_names_and_variables():
    summary = check(rotate, rename, rebuild)
    assert "note: pass 'rotate' moves 'out' to @group(0) @binding(0)" in summary
    assert "adds" not in summary and "removes" not in summary


def test_a_fault_is_still_found_after_a_renumbering():
    def mix(module):
        a, b, _ = variables(module)
        next(iter(b.uses))[0].set_operand(0, a)

    with pytest.raises(ResultChanged, match=r"pass 'mix' changes the result: 'out\[0\]'"):
        check(rotate, rename, mix)


def test_two_bindings_in_one_place():
    def collide(module):
        variables(module)[1].binding = 0

    with pytest.raises(shaderir.Error, match=r"pass 'collide'.*(\n.*)*binding"):
        check(collide)


def test_an_added_buffer_is_supplied_and_then_compared():
    def miscount(module):
        next(inst for inst in module.walk() if getattr(inst, "builtin", None) == "atomicAdd").erase()

    assert "note: pass 'count' adds 'taken' at @group(1) @binding(0)" in check(count, rename)
    with pytest.raises(ResultChanged, match=r"pass 'miscount'.*'taken\[1000\]' was 64 and is now 0"):
        check(count, miscount)


def test_a_tolerance_allows_lower_precision():
    with pytest.raises(ResultChanged, match="a --tolerance of"):
        check(halve)
    summary = check(halve, tolerance=0.01)
    assert "within a tolerance of 0.01" in summary and "'halve' changes how floats round" in summary


def test_a_tolerance_allows_no_more_than_it_says():
    def stretch(module):
        store = next(inst for inst in module.walk() if isinstance(inst, ir.Store))
        store.set_operand(1, ir.Builder.before(store).binary(ir.Op.MUL, store.value, 1.2))

    with pytest.raises(ResultChanged) as caught:
        check(stretch, tolerance=0.01)
    assert "--tolerance" not in str(caught.value)


@pytest.mark.parametrize("tolerance", [-1, float("nan"), float("inf"), "0.1"])
def test_a_tolerance_is_a_finite_number(tolerance):
    with pytest.raises(shaderir.ArgumentError, match="a tolerance is a number"):
        check(tolerance=tolerance)


@pytest.mark.parametrize("interpreted", [False, True], ids=["device", "interpreter"])
def test_a_kernels_bindings_follow_its_passes(device, interpreted):
    for function in (rotate, rename, count):
        transforms.transform(function.__name__)(function)
    runner = shaderir.Interpreter() if interpreted else device
    kernel = runner.kernel(SOURCE, passes=["rotate", "count", "optimize"])
    places = {binding.name: (binding.group, binding.binding) for binding in kernel.bindings}
    assert places == {"a": (0, 1), "b": (0, 2), "out": (0, 0), "taken": (1, 0)}
    a, b, out, taken = np.ones(64, "f4"), np.full(64, 70, "f4"), np.zeros(60, "f4"), np.zeros(1001, "u4")
    kernel.dispatch(1, a=a, b=b, out=out, taken=taken)
    assert (out.tolist(), taken[1000]) == (list(range(69, 9, -1)), 60)


def test_a_grid_that_runs_in_parts_follows_them_too(device):
    transforms.transform("rotate")(rotate)
    source = SOURCE.replace("(64)", "(1)")
    count = 70_000  # More workgroups than the least that a device must take in one dispatch.
    a, b, out = np.ones(count, "f4"), np.zeros(count, "f4"), np.zeros(count, "f4")
    device.kernel(source, passes=["rotate"]).dispatch(count, a=a, b=b, out=out)
    np.testing.assert_array_equal(out, -np.arange(1, count + 1))


def test_the_command_line_takes_a_tolerance(cli):  # noqa: F811
    transforms.transform("halve")(halve)
    Path("half.wgsl").write_text(SOURCE)
    cli("transform half.wgsl -p halve --check", status=1)
    assert "within a tolerance of 0.01" in cli("transform half.wgsl -p halve --check --tolerance 0.01").stderr
    assert "needs --check" in cli("transform half.wgsl -p halve --tolerance 0.01", status=2).stderr
