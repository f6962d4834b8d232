"""An open device: its queue, its memory, and the way data gets in and out."""

import contextlib
import math
import mmap
import os
import threading
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.host.addresses import SPARE_BYTES
from shaderir.host.textures import Levels, TextureLayout
from shaderir.host.values import copier
from shaderir.vk_runtime.api import check, ffi, holding, struct, vk
from shaderir.vk_runtime.commands import Command, Copy, FillImage, ReadImage
from shaderir.vk_runtime.errors import OutOfMemoryError, UnsupportedError
from shaderir.vk_runtime.images import Image
from shaderir.vk_runtime.info import DeviceInfo, choose_device
from shaderir.vk_runtime.instance import Instance
from shaderir.vk_runtime.memory import (
    CACHED,
    COHERENT,
    LOCAL,
    VISIBLE,
    Allocation,
    Chunk,
    Pool,
    Slot,
    borrow,
    can_import,
    rank_types,
    types_for_arrays,
)
from shaderir.vk_runtime.multisampling import fill_multisampled
from shaderir.vk_runtime.queue import Queue
from shaderir.vk_runtime.recording import Recorder, Recording
from shaderir.vk_runtime.regions import Region

Fill = Callable[[NDArray[np.uint8]], None]
_SMALLEST_BORROWED = 512 << 10  # Copying fewer bytes than this is quicker than importing them.


def describe_devices() -> list[DeviceInfo]:
    instance = Instance()
    try:
        return [adapter.info for adapter in instance.adapters()]
    finally:
        instance.destroy()


class Context:
    """Arrays are mapped where the host and the device share fast memory. Elsewhere data is staged."""

    def __init__(
        self, selector: int | str | None, *, staging: bool, validation: bool, timeout: float | None
    ) -> None:
        self._instance = Instance(validation)
        try:
            adapters = self._instance.adapters()
            self.devices = [adapter.info for adapter in adapters]
            self.info = choose_device(self.devices, selector)
            self.queue = Queue(adapters[self.info.index], timeout)
        except BaseException:
            self._instance.destroy()
            raise
        types = self.queue.adapter.memory_types
        shared = rank_types(types, LOCAL | VISIBLE | COHERENT | CACHED, 0, 0)
        discrete = self.info.kind == "discrete"
        self.host_visible = bool(shared) and not staging and not discrete
        if self.host_visible:
            self.pool = self.host_pool = Pool(self.queue, shared, mapped=True)
        else:
            self.pool = Pool(self.queue, types_for_arrays(types, discrete), mapped=False)
            self.host_pool = Pool(self.queue, rank_types(types, VISIBLE, CACHED, LOCAL), mapped=True)
        self._imports = can_import(self.queue.adapter)
        self._borrows = self._imports and self.host_visible and self.info.is_cpu
        self.recorder = Recorder(self.queue)
        _open.add(self)

    def close(self) -> None:
        _open.discard(self)
        try:
            self.queue.close(self._instance.destroy)
        finally:
            for chunk in self.host_pool.chunks:
                chunk.host = None

    def run(self, commands: tuple[Command, ...]) -> None:
        queue = self.queue
        with queue.lock:
            queue.check_usable()
            recording = self.recorder.find_for_next_submission(commands)
            for part in (*recording.earlier, recording):
                serial = queue.submitted + 1
                for slot in part.slots:
                    slot.last_use = serial
                queue.submit(part.handle)
        queue.throttle()

    def record(self, commands: tuple[Command, ...], timed: bool) -> Recording:
        """Records for `replay`. The caller must keep the allocations that the commands use."""
        with contextlib.suppress(OutOfMemoryError):
            return self._record(commands, timed)
        self.queue.drain()  # This frees the descriptor sets of batches that were dropped.
        return self._record(commands, timed)

    def _record(self, commands: tuple[Command, ...], timed: bool) -> Recording:
        with self.queue.lock:
            self.queue.check_usable()
            recording = self.recorder.record(commands, timed) if timed else self.recorder.find(commands)
            for part in (*recording.earlier, recording):
                for slot in part.slots:
                    slot.replayed = True
            return recording

    def replay(self, recording: Recording) -> int:
        queue = self.queue
        with queue.lock:
            queue.check_usable()
            for part in (*recording.earlier, recording):
                serial = queue.last_replay = queue.submitted + 1
                queue.submit(part.handle)
        queue.throttle()
        return serial

    def seconds(self, recording: Recording) -> list[float]:
        with self.queue.lock:
            self.queue.check_usable()
            return self.recorder.seconds(recording)

    def can_borrow(self, array: NDArray[Any]) -> bool:
        """Whether the device is the host, and using the array's own memory would save time."""
        return self._borrows and array.nbytes >= _SMALLEST_BORROWED and array.flags.c_contiguous

    def borrow(self, array: NDArray[Any]) -> Allocation | None:
        return self._import(array) if self.can_borrow(array) else None

    def _import(self, array: NDArray[Any]) -> Allocation | None:
        with self.queue.lock:
            self.queue.check_usable()
            self.queue.collect()
            return borrow(self.queue, array)

    def in_host_memory(self, size: int, fill: Fill) -> Allocation:
        """New memory that the device can read, though on a discrete GPU only across the bus."""
        allocation = self.host_pool.allocate(size, for_host=True)
        fill(allocation.slot.host(0, size))
        if not self.host_visible:
            self.flush(allocation)
        return allocation

    def upload(self, size: int, fill: Fill) -> Allocation:
        if self.host_visible:
            return self.in_host_memory(size, fill)
        allocation = self.pool.allocate(size)
        self.write((allocation.slot, 0, size), fill)
        return allocation

    def write(self, region: Region, fill: Fill) -> None:
        """Takes effect after the work submitted so far."""
        slot, offset, size = region
        if self.host_visible:
            self.queue.wait(slot.ready_at(self.queue))
            fill(slot.host(offset, size))
        elif size:
            staged = self.in_host_memory(size, fill)
            self.run((Copy((staged.slot, 0, size), region),))

    def read(self, allocation: Allocation, offset: int, size: int) -> NDArray[np.uint8]:
        """The bytes once the work on them is done. The result keeps the memory that it shows."""
        if size and not self.host_visible:
            source = allocation.slot, offset, size
            return self._fetch(size, lambda target: Copy(source, target))
        self.queue.wait(allocation.slot.ready_at(self.queue))
        return _shown(allocation, offset, size)

    def read_directly(self, region: Region) -> NDArray[np.uint8] | None:
        """Has the device copy into a new array of the host's. None where that is slower or impossible."""
        size = region[2]
        if not self._imports or size < _SMALLEST_BORROWED:
            return None
        pages = np.empty(size + mmap.PAGESIZE, np.uint8)
        data = pages[-pages.ctypes.data % mmap.PAGESIZE :][:size]
        if not (target := self._import(data)):
            return None
        self.run((Copy(region, (target.slot, 0, size)),))
        self.queue.wait(target.slot.last_use)
        return data

    def _fetch(self, size: int, copy_to: Callable[[Region], Command]) -> NDArray[np.uint8]:
        """Runs a copy into new host memory, and waits for it."""
        staged = self.host_pool.allocate(size)
        self.run((copy_to((staged.slot, 0, size)),))
        self.queue.wait(staged.slot.last_use)
        if not self.host_visible:
            self.invalidate(staged)
        return _shown(staged, 0, size)

    def new_image(self, layout: TextureLayout) -> Image:
        with contextlib.suppress(OutOfMemoryError):
            return Image(self.queue, layout)
        self.pool.free_unused()
        return Image(self.queue, layout)

    def write_image(self, image: Image, levels: Levels) -> None:
        """Takes effect after the work submitted so far."""
        if image.layout.samples > 1:
            fill_multisampled(self.queue, image, levels[0])
            return
        staged = [self.in_host_memory(level.nbytes, copier(level, level.dtype)) for level in levels]
        self.run((FillImage(image, tuple((memory.slot, 0, memory.size) for memory in staged)),))

    def read_image(self, image: Image, level: int) -> NDArray[np.uint8]:
        size = math.prod(image.layout.shape(level)) * image.layout.format.dtype.itemsize
        return self._fetch(size, lambda target: ReadImage(image, level, target))

    def device_address(self, slot: Slot) -> int:
        queue = self.queue
        if "bufferDeviceAddress" not in self.info.features:
            raise UnsupportedError(f"{self.info.name} lacks the feature bufferDeviceAddress")
        with queue.lock:
            queue.check_usable()
            slot.addressed = True
        return slot.chunk.device_address + slot.offset

    @cached_property
    def spare_address(self) -> int:
        """Memory that holds nothing, for the stray accesses of shaders that reach buffers by address."""
        with self.queue.lock:
            self.queue.check_usable()
            types = rank_types(self.queue.adapter.memory_types, 0, LOCAL, 0)
            return Chunk(self.queue, SPARE_BYTES, types, mapped=False).device_address

    def flush(self, staged: Allocation) -> None:
        """Shows the device what the host wrote."""
        self._synchronize(vk.vkFlushMappedMemoryRanges, staged)

    def invalidate(self, staged: Allocation) -> None:
        """Shows the host what the device wrote."""
        self._synchronize(vk.vkInvalidateMappedMemoryRanges, staged)

    def _synchronize(self, function: Callable[..., int], staged: Allocation) -> None:
        """Coherent memory needs neither, but gets them so that tests cover this."""
        slot = staged.slot
        whole = struct("VkMappedMemoryRange", memory=slot.chunk.memory, offset=slot.offset, size=slot.size)
        with self.queue.lock:
            self.queue.check_usable()
            check(function(self.queue.device, 1, whole), "synchronize mapped memory")


def _shown(allocation: Allocation, offset: int, size: int) -> NDArray[np.uint8]:
    """A view of mapped memory that keeps the allocation alive."""
    if not size:
        return np.empty(0, np.uint8)
    data = allocation.slot.host(offset, size)
    return np.frombuffer(ffi.buffer(holding(ffi.from_buffer(data), allocation), size), np.uint8)


_open: weakref.WeakSet[Context] = weakref.WeakSet()


def _disown_after_fork() -> None:
    """The driver's threads did not come along, so nothing may be run, awaited or destroyed."""
    for context in _open:
        context.queue.lock = threading.RLock()
        context.queue.disown(
            "this device was opened before the process forked; open a Device in the child, "
            "or start processes with multiprocessing's 'spawn'"
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_after_fork)
