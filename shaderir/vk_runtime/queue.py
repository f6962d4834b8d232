"""One device's queue. Submissions are numbered, and a timeline semaphore counts those that are done."""

import ctypes
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

from shaderir.vk_runtime.adapter import Adapter
from shaderir.vk_runtime.api import NULL, Handle, check, create, device_function, ffi, struct, vk
from shaderir.vk_runtime.errors import DeviceError, DeviceLostError, DeviceTimeoutError

_SLICE_NANOSECONDS = 50_000_000  # Python handles Ctrl-C between two slices of a wait.
_POLLING_SECONDS = 2e-4
_MOST_IN_FLIGHT = 128
_yield_core = getattr(os, "sched_yield", lambda: time.sleep(0))  # Windows yields by a sleep of no length.

_Call: TypeAlias = tuple[Callable[..., None], tuple[object, ...]]  # A function and its arguments.


class Lease:
    """Held by whatever uses the device outside its lock. The device is destroyed when the last lets go."""


class Queue:
    """`lock` guards the queue and all else that belongs to the device. Nobody waits while holding it."""

    def __init__(self, adapter: Adapter, timeout: float | None) -> None:
        self.adapter = adapter
        self.device = device = adapter.open()
        self.lock = threading.RLock()
        self.timeout = timeout
        self.submitted = self.completed = 0
        self.last_replay = 0  # The last submission that was a replay. See `Slot.replayed`.
        self.descriptor_sets = 0
        self.lease: Lease | None = Lease()
        self.fault: tuple[type[DeviceError], str] | None = None
        self._given_up = 0  # The last submission whose wait timed out or was interrupted.
        # Each object and its destroy function, by the id of the handle: a driver may give equal handles.
        self._owned: dict[int, tuple[Handle, Callable[..., None]]] = {}
        self._retired: deque[tuple[int, _Call]] = deque()

        # lavapipe holds a lock while it runs work, and takes it to make or destroy a pipeline, an image view
        # or a sampler. Such a call would wait inside the driver, where no time-out or Ctrl-C can reach it.
        self._blocks_while_running = adapter.info.driver_id == vk.VK_DRIVER_ID_MESA_LLVMPIPE
        self._retired_until_idle: deque[_Call] = deque()

        self._submit = device_function(device, "vkQueueSubmit")
        self._wait = device_function(device, "vkWaitSemaphores")
        self._counter = device_function(device, "vkGetSemaphoreCounterValue")
        queue = ffi.new("VkQueue*")
        vk.vkGetDeviceQueue(device, adapter.queue_family, 0, queue)
        self.handle = queue[0]
        self._signal, self._reached = ffi.new("uint64_t*"), ffi.new("uint64_t*")
        self._commands = ffi.new("VkCommandBuffer*")
        self._waiter = threading.local()

    @cached_property
    def _semaphore(self) -> Handle:
        """Made on first use: with RADV_FORCE_FAMILY, RADV compiles for a chip but cannot make one."""
        timeline = struct("VkSemaphoreTypeCreateInfo", semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE)
        return ffi.new("VkSemaphore*", self.create("Semaphore", pNext=timeline))

    @cached_property
    def buffer_address(self) -> Handle:
        return device_function(self.device, "vkGetBufferDeviceAddress")

    @cached_property
    def _submit_info(self) -> Handle:
        name = "VkTimelineSemaphoreSubmitInfo"
        return struct(
            "VkSubmitInfo",
            pNext=struct(name, signalSemaphoreValueCount=1, pSignalSemaphoreValues=self._signal),
            commandBufferCount=1,
            pCommandBuffers=self._commands,
            signalSemaphoreCount=1,
            pSignalSemaphores=self._semaphore,
        )

    def check_usable(self) -> None:
        if self.fault:
            raise self.fault[0](self.fault[1])

    def create(self, kind: str, **fields: object) -> Handle:
        return self.own(create(kind, self.device, **fields), getattr(vk, f"vkDestroy{kind}"))

    def own(self, handle: Handle, destroy: Callable[..., None]) -> Handle:
        """Has the object destroyed with the device at the latest. Pass on the very handle returned."""
        self._owned[id(handle)] = handle, destroy
        return handle

    def destroy(self, *handles: Handle) -> None:
        for handle in handles:
            _, destroy = self._owned.pop(id(handle))
            destroy(self.device, handle, NULL)

    @property
    def handle_count(self) -> int:
        return len(self._owned)

    def retire(self, action: Callable[..., None], *arguments: object) -> None:
        """Runs `action` once all work so far is done.

        `__del__` may call this, even while Python exits, as it takes no lock and reads no global.
        """
        self._retired.append((self.submitted, (action, arguments)))

    def wait_for_driver(self) -> None:
        """Call this, without the lock, before making a pipeline, an image view or a sampler."""
        self.wait(self.submitted if self._blocks_while_running else 0)

    def retire_blocking(self, action: Callable[..., None], *arguments: object) -> None:
        """As `retire`, for an action that destroys a pipeline, an image view or a sampler."""
        if self._blocks_while_running:
            self.retire(self._retired_until_idle.append, (action, arguments))
        else:
            self.retire(action, *arguments)

    def collect(self) -> None:
        """Runs the retired actions that are due. The caller holds the lock."""
        retired = self._retired
        while retired and self.is_done(retired[0][0]):
            _, (action, arguments) = retired.popleft()
            action(*arguments)
        while self._retired_until_idle and self.completed >= self.submitted:
            action, arguments = self._retired_until_idle.popleft()
            action(*arguments)

    def submit(self, commands: Handle) -> None:
        """Submits as number `submitted + 1`. The caller holds the lock, and calls `throttle` after that."""
        self._commands[0], info = commands, self._submit_info
        # Python raises no KeyboardInterrupt between these two lines, so every number does get submitted.
        self._signal[0] = self.submitted = self.submitted + 1
        if result := self._submit(self.handle, 1, info, NULL):
            self.submitted -= 1
            self._check(result, "submit work")
        if self._retired:
            self.collect()

    def throttle(self) -> None:
        """Keeps Python from running far ahead of the device, and what it holds from piling up."""
        if self.submitted - self.completed > _MOST_IN_FLIGHT:
            self.wait(self.submitted - _MOST_IN_FLIGHT // 2)

    def is_done(self, serial: int) -> bool:
        """The caller holds the lock."""
        if serial > self.completed:
            result = self._counter(self.device, self._semaphore[0], self._reached)
            # Resetting a GPU may end every wait by setting the counter to its maximum, with no error.
            if not result and self._reached[0] > self.submitted:
                result = vk.VK_ERROR_DEVICE_LOST
            if result:
                self._check(result, "finish the work")
            self.completed = self._reached[0]
        return serial <= self.completed

    def wait(self, serial: int, timeout: float | None = None) -> None:
        _lease = self.lease  # Keeps the device alive if another thread closes it meanwhile.
        self.check_usable()
        if (serial := min(serial, self.submitted)) <= self.completed:
            return
        try:
            value, info = self._waiter.structs
        except AttributeError:
            value = ffi.new("uint64_t*")
            info = struct("VkSemaphoreWaitInfo", semaphoreCount=1, pSemaphores=self._semaphore, pValues=value)
            self._waiter.structs = value, info
        value[0] = serial
        timeout = self.timeout if timeout is None else timeout
        step = _SLICE_NANOSECONDS if timeout is None else int(min(_SLICE_NANOSECONDS, timeout * 1e9))
        start = time.monotonic()
        try:
            while not self._poll(serial, start) and (result := self._wait(self.device, info, step)):
                self._check(result, "wait for the device")
                self.check_usable()
                if timeout is not None and time.monotonic() - start >= timeout:
                    raise self._timed_out(timeout)
        except BaseException:
            self._given_up = max(self._given_up, serial)
            raise
        with self.lock:
            self.is_done(serial)  # A wait may succeed on a lost device.
            if (self._retired or self._retired_until_idle) and not self.fault:
                self.collect()

    def _poll(self, serial: int, start: float) -> bool:
        """Whether the work ends soon after `start`. To sleep and wake takes longer than small work does."""
        while time.monotonic() - start < _POLLING_SECONDS:
            with self.lock:
                if self.is_done(serial):
                    return True
            _yield_core()  # A CPU driver's threads may need it.
        return False

    def _timed_out(self, timeout: float) -> DeviceTimeoutError:
        message = f"the device is still working after {timeout:g} s"
        with self.lock:
            if not self.is_done(self._given_up):
                message += (
                    "; work that was given up earlier still runs, so open a new Device if it is endless"
                )
        return DeviceTimeoutError(message)

    def drain(self) -> None:
        """Frees all that was only waiting for work to end."""
        self.wait(self.submitted)
        with self.lock:
            self.check_usable()
            self.collect()

    def _check(self, result: int, action: str) -> None:
        try:
            check(result, action)
        except DeviceLostError as error:
            self.fault = DeviceLostError, str(error)
            raise

    def close(self, afterwards: Callable[[], None]) -> None:
        """Waits for the work in flight, unless a caller gave up on it. `afterwards` runs last of all."""
        lease = self.lease
        if lease is None:
            return
        try:
            with self.lock:
                stuck = not self.is_done(self._given_up)
            if not stuck:
                self.wait(self.submitted)
        except (DeviceLostError, DeviceTimeoutError):
            pass
        finally:
            with self.lock:
                lost = self.fault is not None and self.fault[0] is DeviceLostError
                self.disown("the device is closed")
                if lost or self.completed >= self.submitted:
                    release = weakref.finalize(lease, self._destroy_all, os.getpid(), afterwards)
                    release.atexit = False
                else:  # Running work cannot be cancelled, so what it uses must outlast the interpreter.
                    ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def disown(self, reason: str) -> None:
        self.fault = DeviceError, reason
        self.lease = None

    def _destroy_all(self, process: int, afterwards: Callable[[], None]) -> None:
        if process != os.getpid():  # A forked child would wait for ever for the driver's threads.
            return
        if self.submitted:
            vk.vkDeviceWaitIdle(self.device)
        self.destroy(*(handle for handle, _ in reversed(self._owned.values())))
        vk.vkDestroyDevice(self.device, NULL)
        self._retired.clear()
        self._retired_until_idle.clear()
        afterwards()
