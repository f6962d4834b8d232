"""The label of `print`, and `assert`, on a device and in the interpreter."""

import numpy as np
import pytest

import shaderir
from shaderir.interpreter import CheckError
from tests.interpreter.kernels import run, shader

LABELS = ["sum", "f32", "größe → 100%", "a // b /* c", "{0} \\n"]


@pytest.fixture(params=["device", "interpreter"])
def runner(request):
    return request.getfixturevalue("device") if request.param == "device" else shaderir.Interpreter()


def debugged(body, **options):
    return shader(body, enable="shaderir_print", **options)


@pytest.mark.parametrize(
    "read",
    [
        lambda text: text,
        lambda text: shaderir.ir.parse(str(shaderir.parse(text))),
        lambda text: shaderir.to_wgsl(shaderir.ir.parse(str(shaderir.parse(text)))),
    ],
    ids=["as written", "through IR text", "through WGSL"],
)
def test_a_label_stays_text(runner, read):
    body = (
        "".join(f'print( "{label}", i + 7); // "\n' for label in LABELS)
        + 'print("", 1); print("Alone"); out[0] = 1;'
    )
    with shaderir.capture_prints() as printed:
        run(read(debugged(body, size=1)), runner=runner)
    assert [line.values for line in printed.lines] == [*[(label, 7) for label in LABELS], (1,), ("Alone",)]
    assert str(printed.lines[-1]).endswith(" (0, 0, 0): Alone")


@pytest.mark.parametrize(
    "source",
    [
        debugged('print(1, "late");'),
        debugged('print("a" + 1);'),
        debugged('print("never closed);'),
        debugged('print("a");', declarations="fn print(x: u32) {}"),
    ],
)
def test_text_is_only_a_label(source):
    with pytest.raises(shaderir.CompileError, match="WGSL has no strings"):
        shaderir.parse(source)


@pytest.mark.parametrize("passes", [(), ("optimize",)])
def test_a_failed_assertion_names_its_line_and_invocation(runner, passes):
    body = "_ = out[0]; assert(i < 4); print(i);\n  assert(group.x == 0 || i < LIMIT);"
    out = np.zeros(4, np.uint32)
    sound, faulty = (
        runner.kernel(debugged(body.replace("LIMIT", limit)), path="k.wgsl", passes=passes) for limit in "42"
    )
    with shaderir.capture_prints() as printed:
        sound.dispatch(2, out=out)
        with pytest.raises(CheckError) as caught:
            faulty.dispatch(2, out=out)
    error = caught.value
    assert (error.kind, error.line, error.invocations) == ("assert", 3, (((6, 0, 0), (2, 0, 0), (1, 0, 0)),))
    assert str(error).startswith("k.wgsl:3:3: error: the assertion fails, in invocation (6, 0, 0)")
    assert "assert(group.x == 0 || i < 2)" in str(error) and len(printed.lines) == 16


def test_a_full_print_buffer_does_not_hide_a_failed_assertion(runner):
    with shaderir.capture_prints(64) as printed, pytest.raises(CheckError) as caught:
        run(debugged("print(i); assert(out[i] == 1);"), runner=runner)
    assert (caught.value.kind, len(printed.lines), printed.dropped) == ("assert", 2, 2)


def test_assertions_hold_without_the_checks():
    source = debugged("assert(out[i] == 1);")
    with pytest.raises(CheckError, match="the assertion fails"):
        run(source, checks=False)
    run(source, checks={"assert": False})
