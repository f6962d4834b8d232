"""Compiling costs about as much as the source is long. These tests count; they time nothing."""

import numpy as np
import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.transforms import budget, runner
from shaderir.transforms.optimize import promote_variables
from tests.transforms.large_programs import SHAPES, doubling, each, members, program, work_by_pass


@pytest.fixture(autouse=True)
def unverified(monkeypatch):
    """The verifier's work is not the passes'."""
    monkeypatch.setattr(runner, "verify_always", False)


def largest_module(source, passes):
    sizes = []
    transforms.run(shaderir.parse(source), passes, after_each=lambda _, m: sizes.append(len(m.walk())))
    return max(sizes)


@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_source_is_about_four_times_the_work(shape, monkeypatch):
    """The fixed allowances are taken away, so that small programs show how large ones behave."""
    monkeypatch.setattr(promote_variables, "_SPARE_OPERANDS", 0)
    passes = ["optimize:growth_budget=0:array_budget=0"]
    small, large = (work_by_pass(SHAPES[shape](n), passes) for n in (12, 48))
    assert large.total() < 5 * small.total()
    notable = [step for step in large if large[step] > large.total() / 20]
    assert [step for step in notable if large[step] > 7 * small[step]] == []


@pytest.mark.parametrize(
    "source",
    [doubling(20), SHAPES["loops over an array"](20), SHAPES["calls of a tree"](100)],
    ids=["nested arrays", "repeated loops", "repeated calls"],
)
def test_a_small_source_stays_small(source):
    plain, optimized = (len(shaderir.compile(source, passes=passes).spirv) for passes in ([], ["optimize"]))
    assert optimized < 4 * plain


def test_constants_do_not_double():
    module = shaderir.parse(doubling(20))
    transforms.run(module, "optimize")
    assert len(str(module)) < 50_000


def test_passes_share_one_ceiling():
    module, sizes, ceilings = shaderir.parse(SHAPES["short loops"](5)), [], set()

    def note(name, module):
        sizes.append(len(module.walk()))
        ceilings.add(sizes[-1] + budget.Budget(module).left)

    transforms.run(module, ["optimize", "optimize"], after_each=note)
    assert max(sizes) > 1.5 * sizes[0]
    assert ceilings == {budget.GROWTH_BUDGET + 4 * sizes[0]}


def test_a_larger_budget_lets_more_be_unrolled():
    def loops_left(step):
        module = shaderir.parse(SHAPES["loops over an array"](3))
        transforms.run(module, step)
        return sum(isinstance(inst, ir.Loop) for inst in module.walk())

    assert (loops_left("optimize:growth_budget=0:array_budget=4000"), loops_left("optimize")) == (3, 0)


def test_variables_that_are_left_in_memory_keep_their_values(device, monkeypatch):
    monkeypatch.setattr(promote_variables, "_SPARE_OPERANDS", 100)
    source = SHAPES["cases"](60)
    module = shaderir.parse(source)
    transforms.run(module, "promote-variables", verify_each=True)
    assert 0 < sum(isinstance(inst, ir.Var) for inst in module.functions[0].walk()) < 60
    for case in (1, 59):
        o = np.full(60, case, np.uint32)
        device.kernel(module).dispatch(1, o=o)
        assert (o - case).tolist() == [i == case for i in range(60)]


def test_zeroing_stays_within_the_budget():
    source = program(each(200, "var s<i>: S;"), members(200, "array<u32, 300>"))
    assert largest_module(source, "zero-large-variables") < 1.1 * budget.GROWTH_BUDGET


def test_workgroup_structs_that_double_are_refused_before_they_are_written_out():
    structs = "struct S0 { a: atomic<u32> }" + each(12, "struct S<j> { a: S<i>, b: S<i> }")
    source = program(each(100, "let p<i> = &w<i>.a;"), structs + each(100, "var<workgroup> w<i>: S12;"))
    with pytest.raises(shaderir.CompileError, match="more than 16,384 struct members to zero"):
        shaderir.compile(source)


def test_helpers_for_many_large_uniforms_are_refused_before_they_are_all_written():
    declarations = members(150, "mat2x2f") + "var<private> copy: S;"
    declarations += each(150, "@group(1) @binding(<i>) var<uniform> b<i>: S;")
    with pytest.raises(shaderir.CompileError, match="loads of whole uniforms need over"):
        shaderir.compile(program(each(150, "copy = b<i>;"), declarations))
