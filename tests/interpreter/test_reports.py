"""What a fault shows, the switches of the checks, and runs that go on past a fault."""

import pickle

import numpy as np
import pytest

import shaderir
from shaderir.interpreter import CheckError
from tests.interpreter.kernels import run, shader


def fault(source, **options):
    with pytest.raises(CheckError) as caught:
        run(source, **options)
    return caught.value


def test_a_fault_shows_the_call_stack_and_the_named_values():
    declarations = """struct Cell { at: u32, size: vec2f }
        fn put(cell: Cell, p: ptr<function, u32>) { let hidden = 1u; { let hidden = 2u;
        out[cell.at] = hidden; } let later = 3; }"""
    body = "var count = 7u; let pair = array(i, 9);\nput(Cell(i + 1, vec2f(0.5, 2)), &count);"
    error = pickle.loads(pickle.dumps(fault(shader(body, declarations))))
    inner, outer = error.stack
    assert [(frame.function, frame.line) for frame in error.stack] == [("put", 3), ("main", 5)]
    assert list(inner.values) == ["cell", "p", "hidden"] and inner.values["cell"]["at"] == 4
    assert outer.values["pair"] == [3, 9]
    assert str(error).splitlines()[3:5] == [
        "note: invocation (3, 0, 0) is in 'put', where cell = {at: 4, size: [0.5, 2.0]}, p = 7, hidden = 2",
        "k.wgsl:5:1: note: called from 'main', where i = 3, group = [0, 0, 0], count = 7, pair = [3, 9]",
    ]


def test_an_endless_loop_is_shown_in_its_own_function():
    declarations = "fn work() { for (var k = 0; k < 3; k++) { out[0] = out[0]; } }"
    error = fault(shader("var n = 0u; while n != 1 { n += 2; work(); }", declarations, size=1), max_steps=202)
    assert [frame.function for frame in error.stack] == ["main"]


FAULTY = """for (var k = 0; k < 3; k++) { out[i + 4] = 1; }
    s[0] = i;
    out[i] = s[i + 4];
    out[i] = subgroupShuffle(i, 7);"""
SHARED = "var<workgroup> s: array<u32, 4>;"


def test_a_run_can_go_on_and_list_each_fault_once():
    source = shader(
        FAULTY.replace("out[i + 4]", "t[i][i + 4]"),
        SHARED + "var<workgroup> t: array<vec4u, 4>;",
        enable="subgroups",
    )
    error = pickle.loads(pickle.dumps(fault(source, keep_going=True)))
    assert [(one.kind, one.line) for one in error.faults] == [
        ("bounds", 2),
        ("race", 3),
        ("bounds", 4),
        ("lane", 5),
    ]
    assert (error.kind, error.line, str(error).count(": error: ")) == ("bounds", 2, 4)
    assert len(fault(source).faults) == 1


def test_an_endless_loop_ends_even_a_run_that_goes_on():
    error = fault(shader("s[i + 4] = 1;\nwhile i < 9 {}", SHARED, size=1), keep_going=True)
    assert [one.kind for one in error.faults] == ["bounds", "steps"]


def test_each_check_has_a_switch():
    source = shader(FAULTY, SHARED, enable="subgroups")
    assert fault(source, checks={"bounds": False}).kind == "race"
    assert fault(source, checks={"bounds": False, "race": False}).kind == "lane"
    run(source, checks={"bounds": False, "race": False, "lane": False})
    assert (
        fault(shader("out[i] = 1 / f32(i);", out="array<f32>"), dtype=np.float32, checks={"nan": True}).kind
        == "nan"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"checks": {"races": False}}, "did you mean 'race'"), ({"schedules": -1}, "from 0 to")],
)
def test_bad_options(options, message):
    with pytest.raises(shaderir.ArgumentError, match=message):
        shaderir.Interpreter(**options)
