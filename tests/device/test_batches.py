import contextlib
import gc
import itertools
import sys

import numpy as np
import pytest

from shaderir import ArgumentError
from shaderir.device import OutOfMemoryError
from shaderir.vk_runtime import descriptors, recording
from tests.device.support import INCREMENT, SCALE, SLOW


def test_a_chain_is_one_submission(either):
    kernel = either.kernel(SCALE)
    a, b = either.array(np.arange(1000, dtype="f4")), either.empty(1000)
    submitted = either._queue.submitted
    with either.batch() as batch:
        for factor in (2, 3, -1, 0.5) * 5:
            kernel.launch(1000, factor=factor, a=a, out=b)
            a, b = b, a
    assert (either._queue.submitted - submitted, batch.dispatch_count) == (1, 20)
    np.testing.assert_array_equal(a, np.arange(1000) * -243)


def test_the_layer_would_notice_a_missing_barrier(device, validation_log, monkeypatch):
    monkeypatch.setattr(recording, "barriers_before", lambda commands: [i == 0 for i in range(len(commands))])
    a, b, c = (device.zeros(61) for _ in range(3))
    with device.batch():
        device.kernel(SCALE).dispatch(1, factor=1, a=a, out=b)
        device.kernel(SCALE).dispatch(1, factor=1, a=b, out=c)
    device.wait()
    messages = " ".join(record.getMessage() for record in validation_log.buffer)
    validation_log.flush()
    assert "READ_AFTER_WRITE" in messages.replace("-", "_")


def test_replay_sees_new_contents_and_keeps_its_arrays(either):
    a, out = either.empty(100), either.empty(100)
    with either.batch(run=False) as batch:
        middle = either.zeros(100)
        either.kernel(SCALE).launch(100, factor=2, a=a, out=middle)
        either.kernel(SCALE).launch(100, factor=5, a=middle, out=out)
    del middle
    bystander = either.zeros(100)
    for value in range(3):
        a.write(value)
        batch.run()
        assert (out.numpy() == 10 * value).all()
    assert not bystander.numpy().any()


def test_replay_does_no_python_work_for_each_dispatch(device):
    def lines_run(dispatches):
        with device.batch() as batch:
            for step in range(dispatches):
                device.kernel(INCREMENT).dispatch(1, step=step, x=device.zeros(1, "u4"))
        device.wait()
        events = []

        def trace(*event):
            events.append(event)
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        batch.run()
        sys.settrace(before)
        return len(events)

    assert lines_run(300) < 100


def test_descriptor_sets_are_shared_bounded_and_given_back(device, monkeypatch):
    def record(arrays):
        with device.batch():
            for x in arrays:
                device.kernel(INCREMENT).dispatch(1, step=1, x=x)

    arrays = [device.zeros(1, "u4") for _ in range(1500)]
    device._queue.drain()
    before = device._queue.descriptor_sets
    monkeypatch.setattr(descriptors, "MOST_SETS_ON_A_CPU", before + 700)
    record(arrays[:2] * 500)
    for _ in range(3):
        record(arrays[:600])
    if device.info.is_cpu:
        with pytest.raises(OutOfMemoryError, match="different bind groups"):
            record(arrays)
        assert [arrays[index].numpy()[0] for index in (0, 599, 600)] == [503, 3, 0]
    gc.collect()
    device._queue.drain()
    assert device._queue.descriptor_sets < before + 400


def test_batches_nest_and_may_be_empty(device):
    x, kernel = device.zeros(1, "u4"), device.kernel(INCREMENT)
    with device.batch(run=False) as outer:
        with device.batch() as inner:
            kernel.dispatch(1, step=1, x=x)
        inner.run()
    with device.batch(timed=True) as empty:
        pass
    assert (x.numpy()[0], outer.dispatch_count, empty.timings()) == (0, 2, [])
    outer.run()
    inner.run()
    assert x.numpy()[0] == 3


def test_a_batch_that_fails_runs_nothing(device):
    x, kernel = device.zeros(1, "u4"), device.kernel(INCREMENT)
    for mistake, message in [
        (x.numpy, "cannot read an array that the open batch writes"),
        (lambda: x.write(1), "cannot write an array that the open batch uses"),
        (lambda: kernel.dispatch(1, step=1, x=np.zeros(1, "u4")), "'x' is read_write, so in a batch"),
        (lambda: batch.run(), "only once its `with` block has ended"),
        (lambda: batch.__enter__(), "recorded once"),
        (lambda: batch.timings(), "timed=True"),
    ]:
        with pytest.raises(ArgumentError, match=message), device.batch() as batch:
            kernel.dispatch(1, step=1, x=x)
            mistake()
        assert not device.recording
    assert x.numpy()[0] == 0


def test_each_dispatch_is_timed(device):
    x = device.zeros(1, "u4")
    with device.batch(timed=True) as batch:
        device.kernel(INCREMENT).dispatch(1, step=1, x=x)
        device.kernel(SLOW).dispatch(4, x=x)
    for _ in range(2):
        assert [timing.name for timing in batch.timings()] == ["increment", "slow"]
        assert all(0 < timing.seconds < 100 for timing in batch.timings())
        batch.run()


def test_a_host_write_waits_for_the_work_that_reads_the_array(either):
    x, a, out = either.zeros(1, "u4"), either.array(np.float32([1])), either.empty(1)
    either.kernel(SLOW).dispatch(50, x=x)
    either.kernel(SCALE).dispatch(1, factor=2, a=a, out=out)
    a.write(7)
    assert (out.numpy()[0], a.numpy()[0]) == (2, 7)


def test_dropped_arrays_last_until_their_work_ends(either):
    kernel, outputs = either.kernel(SCALE), [either.empty(1) for _ in range(20)]
    either.kernel(SLOW).dispatch(50, x=either.zeros(1, "u4"))
    for value, out in enumerate(outputs):
        kernel.dispatch(1, factor=value, a=either.array(np.float32([value])), out=out)
    assert [out.numpy()[0] for out in outputs] == [value**2 for value in range(20)]


def test_a_named_kernel_is_timed_under_its_name(device):
    x, kernel = device.zeros(1, "u4"), device.kernel(INCREMENT)
    with device.batch(timed=True) as batch:
        for each in (kernel.named("first"), kernel, kernel.named("a").named("last")):
            each.dispatch(1, step=1, x=x)
    assert [timing.name for timing in batch.timings()] == ["first", "increment", "last"]
    assert kernel.named("other")._pipeline is kernel._pipeline


@pytest.mark.parametrize("read", [float, lambda x: float(np.abs(x)), lambda x: 2.0 * (x > 1), np.asarray])
@pytest.mark.parametrize("elsewhere", [False, True], ids=["same device", "another device"])
def test_a_batch_never_runs_on_what_the_host_read_earlier(device, staged_device, read, elsewhere):
    factor = (staged_device if elsewhere else device).array(np.float32(2))
    a, out = device.array(np.float32([1])), device.empty(1)
    with device.batch() as batch:
        device.kernel(SCALE).dispatch(1, factor=read(factor), a=a, out=out)
    a.write(5)
    factor.write(2)
    batch.run()
    assert out.numpy()[0] == 10
    factor.write(0)
    with pytest.raises(ArgumentError, match=r"the host read <DeviceArray \(\) float32 .* have changed"):
        batch.run()


def test_a_batch_that_changes_what_it_read_runs_once(either):
    x, kernel = either.array(np.uint32([1])), either.kernel(INCREMENT)
    with either.batch(run=False) as doubling:
        kernel.dispatch(1, step=int(x[0]), x=x)
    with pytest.raises(ArgumentError, match="the host read"), either.batch():
        doubling.run()
        doubling.run()
    with either.batch() as outer:
        doubling.run()
    for batch in (doubling, outer):
        with pytest.raises(ArgumentError, match="the host read"):
            batch.run()
    with either.batch(run=False) as rewriting:
        x.write(x.numpy() * 10)
        kernel.dispatch(1, step=1, x=x)
    rewriting.run()
    assert x.numpy()[0] == 21
    with pytest.raises(ArgumentError, match="the host read"):
        rewriting.run()


def test_a_read_that_no_work_follows_does_not_hold_a_batch_back(device):
    a, out = device.array(np.float32([1])), device.empty(1)
    with device.batch() as batch:
        device.kernel(SCALE).dispatch(1, factor=2, a=a, out=out)
        assert a.numpy()[0] == 1
    a.write(4)
    batch.run()
    assert out.numpy()[0] == 8


def test_ctrl_c_at_any_line_of_a_batch_leaves_no_batch_open(device):
    x, kernel = device.zeros(1, "u4"), device.kernel(INCREMENT)

    def interrupt(frame, event, _):
        if frame.f_code.co_name not in ("__enter__", "__exit__") or "batch" not in frame.f_code.co_filename:
            return None
        if not next(countdown):
            raise KeyboardInterrupt
        return interrupt

    caught, before = [], sys.gettrace()  # The exceptions are kept, as a notebook keeps its last.
    for events in itertools.count():
        countdown = itertools.count(events, -1)
        try:
            sys.settrace(interrupt)
            with device.batch(), device.batch():
                kernel.dispatch(1, step=1, x=x)
            break
        except KeyboardInterrupt as error:
            caught.append(error)
        finally:
            sys.settrace(before)
        assert not device.recording
    assert len(caught) > 20


def test_a_batch_can_be_opened_without_a_with_statement(device):
    with contextlib.ExitStack() as stack:
        batch = device.batch()
        assert hasattr(batch, "__exit__")
        stack.enter_context(batch)
        assert device.recording
    assert not device.recording


@pytest.mark.parametrize("waits", [True, False])
def test_each_of_many_immediates_reaches_its_own_dispatch(device, waits):
    kernel = device.kernel("""var<immediate> n: u32;
        @group(0) @binding(0) var<storage, read_write> total: u32;
        @compute @workgroup_size(1) fn main() { total = total * 3 + n; }""")
    total, expected = device.zeros(1, np.uint32), 0
    for n in [*range(60), 59, 59, 0, *range(60, 80)]:
        kernel.dispatch(1, n=n, total=total)
        expected = (expected * 3 + n) % 2**32
        if waits:
            device.wait()
    with device.batch(run=False) as batch:
        kernel.dispatch(1, n=79, total=total)
    assert total.numpy()[0] == expected
    kernel.dispatch(1, n=100, total=total)
    total.write(0)
    batch.run()
    assert total.numpy()[0] == 79
