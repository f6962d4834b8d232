"""print() gives the same lines in the interpreter and on a device."""

import numpy as np
import pytest

import shaderir
from tests.interpreter.kernels import run, shader


@pytest.fixture(params=["interpreter", "device"])
def runner(request):
    return shaderir.Interpreter() if request.param == "interpreter" else request.getfixturevalue("device")


def printing(body, declarations="", enable="shaderir_print"):
    return shader(body, declarations, size=2, enable=enable)


def test_lines_carry_their_place_and_invocation(runner, capsys):
    source = printing(
        "show(i); out[group.y * 2 + i] = 1;\nif i == 1 { print(); }", "fn show(x: u32) { print(x, 0.1); }"
    )
    assert run(source, (1, 2), runner=runner) == [1, 1, 1, 1]
    assert capsys.readouterr().out.splitlines() == [
        f"k.wgsl:{line} ({x}, {y}, 0):{values}"
        for y in range(2)
        for line, x, values in [(1, 0, " 0 0.1"), (1, 1, " 1 0.1"), (3, 1, "")]
    ]


def test_every_kind_of_value(runner):
    values = "true, -3, 0xffffffffu, 1.5h, vec2(false, true), vec3i(-1, 0, 1), mat3x2f(1, 2, 3, 4, 5, 6)"
    with shaderir.capture_prints() as printed:
        run(printing(f"if i == 0 {{ print({values}); }}", enable="shaderir_print, f16"), runner=runner)
    (line,) = printed.lines
    assert [value.dtype for value in line.values] == ["?", "i4", "u4", "f2", "?", "i4", "f4"]
    assert str(line).endswith(
        ": true -3 4294967295 1.5 [false, true] [-1, 0, 1] [[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]"
    )


def test_overflow_counts_the_dropped_lines(runner):
    with shaderir.capture_prints(buffer_bytes=300) as printed:
        run(printing("for (var k = 0; k < 50; k++) { print(k); }"), 3, runner=runner)
    assert (len(printed.lines), printed.dropped) == (10, 290)
    assert str(printed).endswith("290 more lines were dropped")


@pytest.mark.parametrize("parameter", ["@builtin(global_invocation_id) id: vec3u", "ids: Ids"])
def test_an_entry_point_that_already_has_the_id(runner, parameter):
    source = f"""enable shaderir_print; struct Ids {{ @builtin(global_invocation_id) id: vec3u }}
        @compute @workgroup_size(1) fn main({parameter}) {{ print(1); }}"""
    kernel = runner.kernel(source, passes=["optimize"])
    assert kernel.bindings == ()
    with shaderir.capture_prints() as printed:
        kernel.dispatch((1, 1, 2))
        kernel.dispatch(1)
    assert [line.invocation for line in printed.lines] == [(0, 0, 0), (0, 0, 1), (0, 0, 0)]


def test_a_module_that_is_already_lowered(runner):
    module = shaderir.parse(printing("print(i);"))
    shaderir.transforms.run(module, ["lower-print"])
    with shaderir.capture_prints() as printed:
        run(shaderir.ir.parse(str(module)), runner=runner)
    assert [(line.line, *line.values) for line in printed.lines] == [(2, 0), (2, 1)]


def test_lines_before_a_failed_check_are_delivered():
    with shaderir.capture_prints() as printed, pytest.raises(shaderir.Error, match="out of range"):
        run(printing("print(i); out[i + 9] = 1;"))
    assert [line.values for line in printed.lines] == [(np.uint32(0),), (np.uint32(1),)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (shader("print(i);"), "shaderir_print"),
        (printing("print(array(1, 2));"), "a scalar, a vector or a matrix"),
    ],
)
def test_misuse_is_a_compile_error(source, message):
    with pytest.raises(shaderir.CompileError, match=message):
        shaderir.parse(source)


def test_a_lowered_module_on_a_split_grid(device):
    module = shaderir.parse("""enable shaderir_print;
        @group(0) @binding(0) var<storage> unused: u32;
        @group(0) @binding(1) var<storage> last: u32;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            if id.y == last { print(id); }
        }""")
    shaderir.transforms.run(module, ["lower-print"])
    last = device.info.limits["maxComputeWorkGroupCount"][1]
    with shaderir.capture_prints() as printed:
        device.kernel(module).dispatch((1, last + 1), last=last)
    assert [(line.invocation, line.values[0].tolist()) for line in printed.lines] == [
        ((0, last, 0), [0, last, 0])
    ]


def test_each_replay_of_a_batch_prints_anew(device):
    kernel, out = (
        device.kernel(printing("if i == 1 { out[0]++; print(out[0]); }")),
        device.zeros(1, np.uint32),
    )
    with shaderir.capture_prints() as printed:
        with device.batch() as batch:
            kernel.dispatch(1, out=out)
            kernel.dispatch(1, out=out)
        batch.run()
    assert [line.values[0] for line in printed.lines] == [1, 2, 3, 4]
