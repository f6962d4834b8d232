from pathlib import Path

import pytest

import shaderir
from shaderir import ir
from shaderir.testing import check_golden

CASES = sorted((Path(__file__).parents[1] / "golden" / "lower").glob("*.wgsl"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_golden(path):
    module = shaderir.parse(path.read_text("utf-8"))
    ir.verify(module)
    assert all(inst.span for inst in module.walk())
    check_golden(str(module), path.with_suffix(".wgsl.expected"))


def test_spans_are_those_of_the_source():
    (function,) = shaderir.parse("fn f(a: i32) -> i32 { var b = -a; b *= a + 1; return b; }").functions
    texts = [inst.span.text for inst in function.walk()]
    assert texts == ["-a", "b", "b", "a + 1", "b *= a + 1", "b *= a + 1", "b", "return b"]


def test_warnings_and_relaxed_rules_reach_the_module():
    module = shaderir.parse("""
        diagnostic(warning, derivative_uniformity);
        @fragment fn f(@location(0) x: f32) { if x > 0 { _ = dpdx(x); } }
    """)
    assert module.relaxed_rules == {"derivative_uniformity"}
    assert [warning.span.text for warning in module.warnings] == ["dpdx(x)"]
