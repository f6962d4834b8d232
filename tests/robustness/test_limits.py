"""What is under our limits compiles, what is past them is refused, and cost grows linearly up to them."""

import cProfile
import gc
import pstats
import tracemalloc

import numpy as np
import pytest

import shaderir
from shaderir.core import limits
from tests.robustness.generated import SHAPES, each, kernel


@pytest.mark.parametrize(
    ("shape", "size", "given", "expected"),
    [
        ("nested ifs", 127, 4, 5),
        ("members", 1023, 4, 4),
        ("cases", 1023, 1021, 1022),
        ("parameters", 255, 4, 4),
        ("elements", 2047, 1000, 2000),
        ("nested arrays", 15, 4, 4),
        ("nested structs", 15, 4, 4),
        ("sum", 5000, 3, 15000),
        ("parenthesized sum", 5000, 3, 5003),
        ("else-if", 500, 499, 1000),
        ("else-if returns", 500, 499, 500),
    ],
)
def test_the_sizes_that_the_spec_and_generators_need(shape, size, given, expected):
    source = SHAPES[shape](size)
    shaderir.compile(source)
    io = np.array([given], np.uint32)
    shaderir.Interpreter(checks=False).kernel(source).dispatch((1, 1, 1), io=io)
    assert io[0] == expected


DEEPEST = {
    "braces": limits.BRACE_DEPTH,
    "nested loops": limits.BRACE_DEPTH,
    "else-if": limits.CONTROL_DEPTH,
    "nested conjunction": limits.CONTROL_DEPTH,
    "complements": limits.EXPRESSION_DEPTH - 1,
    "right-deep sum": limits.EXPRESSION_DEPTH - 1,
    "nested calls": limits.EXPRESSION_DEPTH // limits.BRACKET_LEVELS - 1,
    "nested indices": limits.EXPRESSION_DEPTH // limits.BRACKET_LEVELS - 1,
    "nested structs": limits.TYPE_DEPTH,
    "parameters": limits.PARAMETERS,
}


@pytest.mark.parametrize("shape", DEEPEST)
def test_a_limit_is_reached_and_not_passed(shape):
    assert shaderir.compile(SHAPES[shape](DEEPEST[shape])).spirv
    with pytest.raises(shaderir.CompileError, match="limit"):
        shaderir.parse(SHAPES[shape](DEEPEST[shape] + 1))


def doubling(count):
    return "const c0 = array(1, 2);" + each("const c% = array(c#, c#);", count)


TOO_LARGE = {
    "source": lambda: " " * (limits.SOURCE_LENGTH + 1),
    "tokens": lambda: ";" * (limits.TOKENS + 1),
    "name": lambda: f"const {'a' * (limits.TOKEN_LENGTH + 1)} = 1;",
    "number": lambda: f"const a = {'9' * 100_000};",
    "attributes": lambda: "@must_use " * 1000 + "fn f() {}",
    "unclosed braces": lambda: "fn f() " + "{" * 100_000,
    "members": lambda: SHAPES["members"](limits.STRUCT_MEMBERS + 1),
    "selectors": lambda: kernel(f"switch x {{ case {each('#,', limits.CASE_SELECTORS)} default {{}} }}"),
    "elements": lambda: f"const a = array({'0,' * (limits.CONSTRUCTOR_ELEMENTS + 1)});",
    "nested arrays": lambda: SHAPES["nested arrays"](limits.TYPE_DEPTH + 1),
    "call chain": lambda: SHAPES["call chain"](limits.CALL_DEPTH + 1),
    "constant": lambda: doubling(60),
    "type": lambda: "var<private> a: array<array<f32, 100000>, 100000>;",
}


@pytest.mark.parametrize("what", TOO_LARGE)
def test_refusals_name_the_limit_briefly(what):
    with pytest.raises(shaderir.CompileError, match="limit") as caught:
        shaderir.parse(TOO_LARGE[what]())
    assert len(str(caught.value)) < 2000


@pytest.mark.parametrize(
    "declaration",
    [
        "var<private> a: array<f32, 100000000>;",
        "var<private> a = array<f32, 100000000>();",
        "var<workgroup> a: array<f32, 100000000>;",
        "const a = array<f32, 100000000>();",
    ],
)
def test_a_huge_array_is_not_expanded(declaration):
    source = kernel("x = u32(a[x]);", declaration)
    assert len(shaderir.compile(source).spirv) < 4000
    assert bytes_to_compile(source) < 20e6


def bytes_to_compile(source):
    """The peak with no garbage collected, as the collector's timing would depend on earlier tests."""
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        shaderir.compile(source)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize("shape", ["statements", "sum", "else-if", "breaks"])
def test_memory_is_linear(shape):
    shaderir.compile(SHAPES[shape](8))
    assert bytes_to_compile(SHAPES[shape](300)) < 13 * bytes_to_compile(SHAPES[shape](30))


def calls_to_compile(source):
    with cProfile.Profile() as profile:
        shaderir.compile(source)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("shape", SHAPES)
def test_cost_is_linear(shape):
    """Counts calls, as time is noisy. The second step in size is four times the first."""
    shaderir.compile(SHAPES[shape](8))
    small, medium, large = (calls_to_compile(SHAPES[shape](size)) for size in (16, 48, 176))
    assert large - medium <= 4 * 1.2 * (medium - small) + 2000
