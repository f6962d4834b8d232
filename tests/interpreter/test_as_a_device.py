"""Host code gives the same results on a device and on the interpreter."""

import sys

import numpy as np
import pytest

import shaderir

ADD = """
@group(0) @binding(0) var<uniform> step: f32;
@group(0) @binding(1) var<storage, read_write> x: array<f32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += step; }"""


@pytest.fixture(params=["device", "interpreter"])
def runner(request):
    return request.getfixturevalue("device") if request.param == "device" else shaderir.Interpreter()


def test_the_interpreter_has_each_of_a_devices_methods(device):
    interpreter = shaderir.Interpreter()
    pairs = [(device, interpreter), (device.kernel(ADD), interpreter.kernel(ADD))]
    for real, stand_in in [*pairs, (device.batch(), interpreter.batch())]:
        assert [name for name in dir(type(real)) if name[0] != "_" and not hasattr(stand_in, name)] == []


def test_arrays_and_their_views(runner):
    source = np.arange(6, dtype=np.float32).reshape(2, 3)
    x, kernel = runner.array(source), runner.kernel(ADD)
    source[:] = -1
    kernel.launch(2, step=10, x=x[:, 1])
    x[0, 0] = 7
    y = runner.empty((3, 2))
    y.write(x.T)
    y += runner.zeros(2) + 1
    assert (x.shape, x.dtype, len(x), x.device, float(x[1, 1])) == ((2, 3), np.float32, 2, runner, 14)
    assert x.numpy().tolist() == [[7, 11, 2], [3, 14, 5]]
    assert np.asarray((2 * y).T.reshape(-1)).tolist() == [16, 24, 6, 8, 30, 12]
    with pytest.raises(shaderir.ArgumentError, match="cannot write float64"):
        x.write(np.zeros(3))


def test_arrays_of_indices_give_copies_and_cannot_be_written_through(runner):
    x = runner.array(np.float32([5, 6, 7]))
    assert x[runner.array(np.int32([2, 0]))].numpy().tolist() == [7, 5]
    with pytest.raises(shaderir.ArgumentError, match="written through views"):
        x[[0, 1]] = 1.0
    for index in (3, [3], slice(None, None, -1)):
        with pytest.raises(shaderir.ArgumentError):
            x[index]


def test_an_array_shows_its_values_and_exports_them(runner):
    x = runner.array(np.float32([5, 6]))
    assert repr(x).endswith(": [5., 6.]>") and np.from_dlpack(x, copy=True).tolist() == [5, 6]
    assert runner.kernel(ADD).device is runner


def test_reductions_and_conversions_are_replayed(runner):
    x = runner.zeros((2, 3))
    with runner.batch(run=False) as batch:
        whole = x.astype(np.int32)
        made = [whole.mean(0), x.sum(), x.max(axis=1, keepdims=True), x.min(), x.argmax(), x.argmin(1), 2**x]
    x.write([[1, 5, 2], [4, 0, 3]])
    batch.run()
    expected = [[2.5] * 3, 15, [[5], [4]], 0, 1, [0, 1], [[2, 32, 4], [16, 1, 8]]]
    for array, values in zip(made, expected, strict=True):
        np.testing.assert_allclose(array.numpy(), values, rtol=1e-5)
    assert (whole.dtype, made[0].dtype, made[2].shape) == (np.int32, np.float32, (2, 1))


def test_a_batch_runs_at_its_end_and_again(runner):
    x, kernel, step = runner.zeros(2), runner.kernel(ADD).named("add"), np.array(1, np.float32)
    with runner.batch(timed=True) as batch:
        assert runner.recording
        kernel.launch(2, step=step, x=x)
        step[...] = 100
        kernel.launch(1, step=2, x=x)
        kept = x.copy()
        with pytest.raises(shaderir.ArgumentError, match="that the open batch writes"):
            x.numpy()
        with pytest.raises(shaderir.ArgumentError, match="that the open batch uses"):
            x.write(0)
    assert kept.numpy().tolist() == [3, 1]
    batch.run()
    assert kept.numpy().tolist() == [6, 2] and [timing.name for timing in batch.timings()] == ["add"] * 2


def test_arithmetic_in_a_batch_is_replayed(runner):
    x = runner.array([1, 2], np.float32)
    with runner.batch(run=False) as batch:
        total = runner.zeros(2)
        total += x * x
    for values in ([1, 2], [3, 4]):
        x.write(values)
        batch.run()
        assert total.numpy().tolist() == [value**2 for value in values]


def test_a_batch_refuses_what_it_cannot_replay(runner):
    x, y, kernel = runner.zeros(1), runner.zeros(1), runner.kernel(ADD)
    with runner.batch() as batch:
        kernel.launch(1, step=float(x[0]), x=y)
        with pytest.raises(shaderir.ArgumentError, match="batch"):
            kernel.launch(1, step=1, x=np.zeros(1, np.float32))
    x.write(5)
    with pytest.raises(shaderir.ArgumentError, match="the host read"):
        batch.run()


def written_into_a_new_array(runner, values):
    made = runner.empty(values.shape)
    made.write(values)
    return made


@pytest.mark.parametrize(
    "record",
    [
        lambda runner, x: runner.array(np.tanh(x)),
        lambda runner, x: runner.array(x),
        lambda runner, x: written_into_a_new_array(runner, np.tanh(x)),
        lambda runner, x: runner.texture(np.tanh(x).reshape(1, 1, 2)),
    ],
)
def test_an_upload_of_what_the_host_read_is_not_replayed_stale(runner, record):
    x = runner.zeros(2)
    with runner.batch(run=False) as batch:
        record(runner, x)
    batch.run()
    x.write(1)
    with pytest.raises(shaderir.ArgumentError, match="the host read"):
        batch.run()


def test_a_texture_that_the_host_read_is_not_replayed_stale(runner):
    x, texture = runner.zeros(1), runner.texture(np.zeros((1, 1, 1), np.float32))
    with runner.batch() as batch:
        x += texture.numpy().item()
    texture.write(np.ones((1, 1, 1), np.float32))
    with pytest.raises(shaderir.ArgumentError, match="the host read"):
        batch.run()


def test_a_batch_that_runs_inside_another_brings_its_reads_along(runner):
    x = runner.zeros(2)
    with runner.batch(run=False) as inner:
        x + np.tanh(x)
    with runner.batch() as outer:
        inner.run()
        x += 1
        with pytest.raises(shaderir.ArgumentError, match="the host read"):
            inner.run()
    with pytest.raises(shaderir.ArgumentError, match="the host read"):
        outer.run()


def test_numpy_functions_that_need_no_values_leave_a_batch_replayable(runner):
    x = runner.zeros(2)
    with runner.batch(run=False) as batch:
        square = np.multiply(x, x)
        total = square + np.zeros_like(x) + np.ones_like(square) + np.full_like(x, np.size(x))
    x.write([2, 3])
    batch.run()
    assert total.numpy().tolist() == [7, 12]


def test_ctrl_c_as_a_batch_ends_leaves_it_closed(runner):
    def interrupt(frame, *_):
        if frame.f_code is type(batch).__exit__.__code__:
            raise KeyboardInterrupt

    batch, before = runner.batch(), sys.gettrace()
    try:
        with pytest.raises(KeyboardInterrupt), batch:
            sys.settrace(interrupt)
    finally:
        sys.settrace(before)
    assert not runner.recording
    assert runner.zeros(1).numpy().tolist() == [0]
