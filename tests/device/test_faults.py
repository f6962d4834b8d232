"""Closing, threads, leaks, and everything that can fail."""

import contextlib
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shaderir
from shaderir.device import DeviceError, DeviceLostError, OutOfMemoryError
from shaderir.vk_runtime import memory, recording
from shaderir.vk_runtime.api import vk
from tests.device.support import INCREMENT, SCALE, output_of, run_python

pytestmark = pytest.mark.device
WAYS_TO_GIVE_UP = pytest.mark.parametrize(
    ("options", "trigger", "error"),
    [
        ("timeout=0.2", "", "DeviceTimeoutError"),
        ("", "threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()", "KeyboardInterrupt"),
    ],
)


def test_use_after_close():
    with shaderir.Device() as device:
        kernel, x = device.kernel(INCREMENT), device.array(np.uint32([1, 2]))
        with device.batch() as batch:
            kernel.dispatch(1, step=1, x=x)
        view = x.numpy(copy=False)
    device.close()
    for use in (
        x.numpy,
        x.copy,
        batch.run,
        batch.wait,
        device.wait,
        lambda: x.write(0),
        lambda: device.empty(1),
    ):
        with pytest.raises(DeviceError, match="the device is closed"):
            use()
    with pytest.raises(DeviceError, match="cannot run 'increment' on 'step', 'x': the device is closed"):
        kernel.dispatch(1, step=1, x=x)
    assert view.tolist() == [2, 3]
    assert device._queue.handle_count or not device.host_visible
    del view
    assert device._queue.handle_count == 0


def test_a_forgotten_device_is_freed():
    device = shaderir.Device()
    device.kernel(INCREMENT).dispatch(1, step=1, x=device.zeros(1, "u4"))
    queue = device._queue
    del device
    gc.collect()
    assert queue.handle_count == 0


def test_eight_threads_share_a_device(either):
    def work(seed):
        a = np.random.default_rng(seed).random(50 + 300 * seed, np.float32)
        kernel, total = either.kernel(SCALE), either.zeros(1, "u4")
        for factor in range(25):
            out, middle = np.zeros_like(a), either.empty(a.shape)
            with either.batch():
                kernel.launch(a.size, factor=factor, a=either.array(a), out=middle)
                either.kernel(INCREMENT).dispatch(1, step=seed, x=total)
            kernel.launch(a.size, factor=2, a=middle, out=out)
            np.testing.assert_array_equal(out, 2 * (factor * a))
        return total.numpy()[0]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(work, range(8))) == [25 * seed for seed in range(8)]
    finally:
        sys.setswitchinterval(interval)


def test_small_arrays_share_allocations_and_large_ones_are_given_back():
    with shaderir.Device() as device:
        pool = device._context.pool
        arrays = [device.empty(1 + index % 300) for index in range(20_000)]
        assert len(pool.chunks) < 40
        assert len({array._memory.slot.address for array in arrays}) == len(arrays)
        for megabytes in range(20, 120, 5):
            device.empty(megabytes << 18)
        assert sum(chunk.size for chunk in pool.chunks) < 450 << 20


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="reads the resident size from /proc")
def test_100_000_dispatches_leave_memory_and_handles_flat():
    printed = output_of(
        """
        import os, sys
        device = shaderir.Device(validation=False)
        kernel = device.kernel(INCREMENT)
        for round in range(5):
            for step in range(round * 20_000, (round + 1) * 20_000):
                x = device.array(np.zeros(1 + step % 200, "u4"))
                kernel.dispatch(1, step=step.to_bytes(4, "little"), x=x)
            assert x.numpy()[0] == step
            resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            files = len(os.listdir("/proc/self/fd"))
            print(resident, device._queue.handle_count, sys.getallocatedblocks(), files)
        """
    )
    rounds = np.array([line.split() for line in printed.splitlines()], int)
    assert (rounds[-1] - rounds[1] <= [8 << 20, 128, 3000, 4]).all(), printed


def test_out_of_memory(monkeypatch):
    class Full:
        def __getattr__(self, name):
            return (
                (lambda *_: vk.VK_ERROR_OUT_OF_DEVICE_MEMORY)
                if name == "vkAllocateMemory"
                else getattr(vk, name)
            )

    with shaderir.Device() as device:
        with pytest.raises(OutOfMemoryError, match="4,398,046,511,104 bytes: the device allows"):
            device.empty(1 << 40)
        handles = device._queue.handle_count
        device.empty(1 << 20)  # Idle from here on, and so given back before the failure is reported.
        with monkeypatch.context() as patch, pytest.raises(OutOfMemoryError, match="device is out of memory"):
            patch.setattr(memory, "vk", Full())
            device.empty(10)
        assert device._queue.handle_count == handles
        assert device.zeros(2).numpy().tolist() == [0, 0]


@pytest.mark.parametrize("call", ["_submit", "_wait", "_counter"])
def test_a_lost_device_stays_lost(call, monkeypatch):
    if call == "_wait":
        monkeypatch.setattr("shaderir.vk_runtime.queue._POLLING_SECONDS", 0)
    with shaderir.Device() as device:
        x = device.empty(1, "u4")
        setattr(device._queue, call, lambda *_: vk.VK_ERROR_DEVICE_LOST)
        with pytest.raises(DeviceLostError, match="open a new Device"):
            device.kernel(INCREMENT).dispatch(1, step=1, x=np.zeros(1, "u4"))
        with pytest.raises(DeviceLostError):
            x.numpy()


def test_a_wait_that_polls_long_enough_never_sleeps(monkeypatch):
    monkeypatch.setattr("shaderir.vk_runtime.queue._POLLING_SECONDS", 60)
    with shaderir.Device() as device:
        device._queue._wait = lambda *_: vk.VK_ERROR_DEVICE_LOST
        device.kernel(INCREMENT).dispatch(1, step=3, x=(x := np.zeros(1, "u4")))
    assert x.tolist() == [3]


def test_a_reset_that_only_ends_the_wait_is_a_lost_device():
    def counter(device, semaphore, value):
        value[0] = 2**64 - 1
        return vk.VK_SUCCESS

    with shaderir.Device(timeout=np.float32(60)) as device:
        device._queue._counter = counter
        with pytest.raises(DeviceLostError, match="open a new Device"):
            device.kernel(INCREMENT).dispatch(1, step=1, x=np.zeros(1, "u4"))


@WAYS_TO_GIVE_UP
def test_a_wait_can_be_given_up_and_the_process_still_ends(device, options, trigger, error):
    if not device.info.is_cpu:
        pytest.skip("hours of work would freeze a GPU's display")
    code = f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device = shaderir.Device({options})
        kernel, x = device.kernel(SLOW), device.empty(1, "u4")
        kernel.dispatch((30000, 30000), x=x)
        print("returned")
        try:
            {trigger}
            x.numpy()
        except {error}:
            print("gave up")
        """
    assert output_of(code, SHADERIR_VALIDATION="0").split("\n") == ["returned", "gave up"]


def test_ctrl_c_while_recording_leaves_the_device_usable(monkeypatch):
    class Interrupted:
        def __getattr__(self, name):
            return getattr(vk, name)

        def vkBeginCommandBuffer(self, *arguments):
            vk.vkBeginCommandBuffer(*arguments)
            raise KeyboardInterrupt

    with shaderir.Device() as device:
        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(recording, "vk", Interrupted())
            device.zeros(1)
        gc.collect()
        device._queue.drain()
        assert len(device._context.recorder._spare) == 1
        assert device.zeros(2).numpy().tolist() == [0, 0]


def test_objects_may_be_dropped_after_python_has_cleared_our_modules():
    code = """
        import os, sys
        device = shaderir.Device()
        kernel, x = device.kernel(INCREMENT), device.borrow(np.zeros(1 << 18, "u4"))
        kernel.dispatch(1, step=1, x=x)
        # At exit, modules that are still in use have their globals set to None, the last imported first.
        os.kept = kernel, x, list(sys.modules.values())
        """
    assert output_of(code) == ""


def test_exit_with_live_objects_and_work_in_flight():
    code = """
        import atexit
        atexit.register(lambda: print(view.sum()))
        device = shaderir.Device()
        view = device.array(np.ones(4, "u4")).numpy(copy=False)
        kernel, x = device.kernel(SLOW), device.borrow(np.zeros(1 << 18, "u4"))
        with device.batch(timed=True) as batch:
            kernel.dispatch(100, x=x)
        """
    assert output_of(code) == "4"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_fork():
    code = """
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        x = default_device().zeros(1, "u4")
        kernel = x.device.kernel(INCREMENT)
        if not os.fork():
            for use in (x.numpy, lambda: kernel.dispatch(1, step=1, x=x), lambda: x.device.empty(1)):
                try:
                    use()
                except DeviceError as error:
                    print("forked" in str(error), flush=True)
            sys.stdout.flush()
            os._exit(0)
        print(os.wait()[1])
        kernel.dispatch(1, step=5, x=x)
        print(x.numpy()[0])
        """
    assert output_of(code).split() == ["True", "True", "True", "0", "5"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_destroy_a_closed_device():
    code = """
        import os, signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with shaderir.Device() as device:
            view = device.zeros(1).numpy(copy=False)
        if not os.fork():
            signal.alarm(20)
            del view
            os._exit(0)
        print(os.wait()[1])
        """
    assert output_of(code) == "0"


def test_with_no_driver_only_the_device_fails():
    code = "print(len(shaderir.compile(SCALE).bindings)); shaderir.Device()"
    result = run_python(code, VK_DRIVER_FILES="none.json", VK_ICD_FILENAMES="none.json")
    assert result.stdout.strip() == "3"
    assert "NoDeviceError: no Vulkan driver was found. Install" in result.stderr


@pytest.mark.skipif(not os.path.exists("/proc/self/statm"), reason="reads the address space from /proc")
@pytest.mark.parametrize("staging", ["0", "1"])
def test_allocating_up_to_an_address_limit(device, staging):
    if not device.info.is_cpu:
        pytest.skip("a GPU's memory is not in the address space")
    code = """
        import resource
        device = shaderir.Device()
        kernel, kept = device.kernel(INCREMENT), []
        kernel.dispatch(1, step=1, x=np.zeros(1, "u4"))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)
        for size in (1 << 28, 1 << 22):
            try:
                while True:
                    kept.append(device.empty(size, "u4"))
                    kept[-1][-4:] = 1
            except OutOfMemoryError:
                print(bool(kept))
        kernel.dispatch(1, step=2, x=kept[-1][-64:])
        print(kept[-1][-1].numpy())
        """
    assert output_of(code, SHADERIR_STAGING=staging, SHADERIR_VALIDATION="0").split() == [
        "False",
        "True",
        "3",
    ]


@WAYS_TO_GIVE_UP
def test_pipelines_are_built_and_dropped_beside_endless_work(device, options, trigger, error):
    if not device.info.is_cpu:
        pytest.skip("hours of work would freeze a GPU's display")
    code = f"""
        import signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device = shaderir.Device({options})
        slow, mended, x = device.kernel(SLOW), device.kernel(INCREMENT), device.empty(1, "u4")
        texture, dropped = (device.texture(np.zeros((1, 1), "f4")) for _ in range(2))
        dropped._image.view("2d", 1)
        device.wait(100)
        slow._pipeline
        slow.dispatch(1, x=x)
        first = device._queue.submitted
        del dropped  # It waits for that dispatch, which is slow as the driver compiles it on first use.
        slow.dispatch((30000, 30000), x=x)
        while not device._queue.is_done(first):
            time.sleep(0.01)
        time.sleep(0.1)
        device.zeros(1)  # A submission destroys what was dropped, if the driver would not block.
        builds = device.sampler, lambda: texture._image.view("2d", 1), lambda: mended.dispatch(1, step=1, x=x)
        for build in builds:
            try:
                {trigger}
                build()
                device.wait()
            except {error}:
                print("gave up")
        """
    assert output_of(code, SHADERIR_VALIDATION="0").splitlines() == ["gave up"] * 3


def test_opening_a_device_frees_those_that_were_dropped():
    gc.disable()
    try:
        queues = []
        for _ in range(3):
            device = shaderir.Device()
            device.kernel(INCREMENT).dispatch(1, step=1, x=device.zeros(1, "u4"))
            queues.append(device._queue)
        assert [bool(queue.handle_count) for queue in queues] == [False, True, True]
    finally:
        gc.enable()
