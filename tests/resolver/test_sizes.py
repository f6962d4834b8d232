"""Small sources that describe huge things, and the limits that the resolver keeps."""

import re
import tracemalloc

import pytest

import shaderir
from shaderir.core import limits
from tests.resolver.cases import TESTS


def chain(first, step, count):
    return first + "".join(step.format(old=k, new=k + 1) for k in range(count))


def doubling(count):
    return chain("const a0 = array(1, 2);", "const a{new} = array(a{old}, a{old});", count - 1)


AT_AND_PAST = {
    "constant": (doubling, limits.CONSTANT_ELEMENTS.bit_length() - 1),
    "type depth": (lambda n: chain("alias A0 = f32;", "struct A{new} {{ a: A{old} }}", n), limits.TYPE_DEPTH),
    "type size": (lambda n: f"alias A = array<f32, {n}>;", limits.TYPE_SIZE // 4),
    "call depth": (lambda n: chain("fn f0() {}", "fn f{new}() {{ f{old}(); }}", n), limits.CALL_DEPTH),
    "constructor": (lambda n: f"const a = array({'1,' * n});", limits.CONSTRUCTOR_ELEMENTS),
}


@pytest.mark.parametrize(("make", "most"), AT_AND_PAST.values(), ids=AT_AND_PAST)
def test_a_limit_is_reached_and_not_passed(make, most):
    shaderir.parse(make(most))
    with pytest.raises(shaderir.CompileError, match="the limit") as caught:
        shaderir.parse(make(most + 1))
    assert len(caught.value.diagnostics) == 1


def test_a_constant_that_doubles_on_and_on_gets_one_error():
    with pytest.raises(shaderir.CompileError, match="the limit") as caught:
        shaderir.parse(doubling(200))
    assert len(caught.value.diagnostics) == 1


def test_huge_zero_values_take_no_room():
    source = """
        alias Huge = array<f32, 100000000>;
        struct Pair { first: u32, rest: array<Huge, 2> }
        const pair = Pair(1, array(Huge(), Huge()));
        const_assert pair.rest[1][99999999] == 0;
        var<private> a: Huge;
        var<private> b = pair;"""
    shaderir.parse("const warm = 1;")
    tracemalloc.start()
    try:
        shaderir.parse(source)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 << 20


def test_errors_are_capped():
    with pytest.raises(shaderir.CompileError) as caught:
        shaderir.parse("const_assert false;" * 1000)
    *errors, last = caught.value.diagnostics
    assert (len(errors), last.message) == (limits.ERRORS, f"stopped after {limits.ERRORS} errors")


def test_a_long_cycle_gets_a_short_message():
    with pytest.raises(shaderir.CompileError, match=r"a0 -> .* -> \.\.\. -> a0") as caught:
        shaderir.parse(chain("const a0 = a3000;", "const a{new} = a{old} + a0;", 3000))
    assert len(str(caught.value)) < 4000


def test_many_large_constants_get_one_error():
    source = doubling(17) + f"fn f(i: u32) {{ {'_ = array(a16, a16)[i];' * 1000} }}"
    with pytest.raises(shaderir.CompileError, match=r"the constants so far .* the limit") as caught:
        shaderir.parse(source)
    assert len(caught.value.diagnostics) == 1


def test_the_manual_states_every_limit():
    table = (
        (TESTS.parent / "docs/language.md").read_text("utf-8").partition("## Limits")[2].partition("\n## ")[0]
    )
    stated = [
        int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?= \|\n)|(?<=counts as )\d+", table)
    ]
    assert sorted(stated) == sorted(
        value for name, value in vars(limits).items() if name.isupper() and not name.startswith("SPIRV")
    )
