"""Pooled device memory: a few large chunks, each one buffer, cut into slots of one size."""

from __future__ import annotations

import gc
import math
import mmap
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.core.layout import round_up
from shaderir.vk_runtime.adapter import Adapter, MemoryType
from shaderir.vk_runtime.api import NULL, Handle, check, device_function, ffi, holding, struct, vk
from shaderir.vk_runtime.errors import DeviceError, OutOfMemoryError
from shaderir.vk_runtime.queue import Queue
from shaderir.vk_runtime.regions import Place, made_up_addresses

ALIGNMENT = 256  # Vulkan lets no device ask for more, for a binding's offset or for a flush.
_SMALLEST_CHUNK, _LARGEST_SHARED_CHUNK = 256 << 10, 64 << 20
_LEAST_IDLE_BYTES = 256 << 20
_MOST_BUSY_BYTES = 64 << 20  # Past this, an upload waits for a slot in place of taking a new one.
_MOST_HEADROOM = 64 << 20

LOCAL: int = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
VISIBLE: int = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
COHERENT: int = vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
CACHED: int = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
_HOST_POINTER = vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT


def _has_addresses(adapter: Adapter) -> bool:
    return "bufferDeviceAddress" in adapter.info.features


def _usage(adapter: Adapter) -> int:
    return int(_USAGE | (vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT if _has_addresses(adapter) else 0))


def rank_types(types: Sequence[MemoryType], required: int, preferred: int, avoided: int) -> list[MemoryType]:
    """The ordinary memory types that have the required flags, the best first."""
    ordinary = LOCAL | VISIBLE | COHERENT | CACHED
    fitting = [t for t in types if t.flags & required == required and not t.flags & ~ordinary]
    return sorted(fitting, key=lambda t: (bool(t.flags & avoided), bool(~t.flags & preferred), -t.heap_size))


def types_for_arrays(types: Sequence[MemoryType], discrete: bool) -> list[MemoryType]:
    """Where staged arrays go. An integrated GPU's own heap may be a small part of what it can use."""
    local = rank_types(types, LOCAL, 0, VISIBLE)
    return local if discrete else local + [t for t in rank_types(types, 0, 0, CACHED) if t not in local]


def most_idle_bytes(kind: str, types: Sequence[MemoryType]) -> int:
    """Past this, unused chunks go back to the driver. Less is kept of memory that the host needs too."""
    if kind == "cpu" or not types:  # There an allocation is only a call of malloc.
        return _LEAST_IDLE_BYTES
    is_cards_own = kind == "discrete" and types[0].flags & LOCAL
    return max(_LEAST_IDLE_BYTES, types[0].heap_size // (4 if is_cards_own else 16))


def size_class(size: int) -> int:
    """Eight sizes to each doubling, so that at most an eighth is wasted."""
    return round_up(size or 1, max(ALIGNMENT, 1 << size.bit_length() >> 4))


def allocate_memory(
    queue: Queue, needs: Handle, types: Sequence[MemoryType], imported: Handle = NULL
) -> Handle:
    """Device memory that meets `needs`, a VkMemoryRequirements, from the first of the types that has room."""
    if queue.adapter.info.is_cpu and not imported:
        _check_address_space(needs.size)
    extras = imported
    if _has_addresses(queue.adapter):
        extras = struct(
            "VkMemoryAllocateFlagsInfo", pNext=imported, flags=vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT
        )
    made = ffi.new("VkDeviceMemory*")
    result = vk.VK_ERROR_OUT_OF_DEVICE_MEMORY
    for kind in types:
        if needs.memoryTypeBits >> kind.number & 1 and needs.size <= kind.heap_size:
            info = struct(
                "VkMemoryAllocateInfo", pNext=extras, allocationSize=needs.size, memoryTypeIndex=kind.number
            )
            result = vk.vkAllocateMemory(queue.device, info, NULL, made)
            if result == vk.VK_SUCCESS:
                break
    check(result, f"allocate {needs.size:,} bytes")
    return queue.own(made[0], vk.vkFreeMemory)


def _check_address_space(size: int) -> None:
    """lavapipe reports success when it cannot map the memory, and crashes on first use. So we try first.

    Some room must remain besides, as the driver does not check its own small allocations either.
    """
    try:
        mmap.mmap(-1, size + min(4 * size, _MOST_HEADROOM)).close()
    except OSError:
        check(vk.VK_ERROR_MEMORY_MAP_FAILED, f"allocate {size:,} bytes")


def _map(queue: Queue, memory: Handle, size: int) -> Handle:
    found = ffi.new("void**")
    result = vk.vkMapMemory(queue.device, memory, 0, size, 0, found)
    address = int(ffi.cast("intptr_t", found[0]))
    if result == vk.VK_SUCCESS and address in (0, -1):  # What a failed mmap gives.
        result = vk.VK_ERROR_MEMORY_MAP_FAILED
    check(result, f"map {size:,} bytes")
    return found[0]


class Chunk:
    """One allocation of the driver's, with one buffer over all of it."""

    def __init__(
        self, queue: Queue, size: int, types: Sequence[MemoryType], mapped: bool, pointer: Handle = None
    ) -> None:
        """With `pointer`, the memory is the host's own."""
        self.size = size
        self.used = 0  # How many of its slots are in use.
        self.host: NDArray[np.uint8] | None = None
        self.address = next(made_up_addresses)
        external = imported = NULL
        if pointer:
            external = struct("VkExternalMemoryBufferCreateInfo", handleTypes=_HOST_POINTER)
            imported = struct(
                "VkImportMemoryHostPointerInfoEXT", handleType=_HOST_POINTER, pHostPointer=pointer
            )
        self.buffer = queue.create("Buffer", pNext=external, size=size, usage=_usage(queue.adapter))
        self.handles = [self.buffer]
        try:
            needs = ffi.new("VkMemoryRequirements*")
            vk.vkGetBufferMemoryRequirements(queue.device, self.buffer, needs)
            if pointer and needs.size > size:
                raise OutOfMemoryError("the driver wants more memory than the host's array has")
            self.memory = allocate_memory(queue, needs, types, imported)
            self.handles.append(self.memory)
            check(vk.vkBindBufferMemory(queue.device, self.buffer, self.memory, 0), "bind memory")
            if mapped:
                pointer = holding(_map(queue, self.memory, size), queue.lease)
        except DeviceError:
            queue.destroy(*self.handles)
            raise
        if pointer:
            self.host = np.frombuffer(ffi.buffer(pointer, size), np.uint8)
            self.address = self.host.ctypes.data
        self.device_address = 0  # Where shaders find it, on a device that has such addresses.
        if _has_addresses(queue.adapter):
            info = struct("VkBufferDeviceAddressInfo", buffer=self.buffer)
            self.device_address = queue.buffer_address(queue.device, info)


class Slot(Place):
    """A part of a chunk. It outlives the arrays that pass through it, and recordings refer to it."""

    __slots__ = ("addressed", "chunk", "last_use", "offset", "replayed", "size")

    def __init__(self, chunk: Chunk, offset: int, size: int) -> None:
        self.chunk, self.offset, self.size = chunk, offset, size
        super().__init__(chunk.address + offset)
        self.last_use = 0  # The number of the last submission that used it.
        # Whether a batch uses it. Replays do not stamp each slot, so any replay may then be its last use.
        self.replayed = False
        self.addressed = False  # Whether its device address was given out, so that any work may use it.

    def ready_at(self, queue: Queue) -> int:
        """The number of the submission after which the host may touch it."""
        if self.addressed:
            return queue.submitted
        return max(self.last_use, queue.last_replay) if self.replayed else self.last_use

    def host(self, offset: int, size: int) -> NDArray[np.uint8]:
        mapped = self.chunk.host
        if mapped is None:
            raise DeviceError("the device is closed")
        return mapped[self.offset + offset : self.offset + offset + size]


class Allocation:
    """The right to use a slot, given back when the last reference goes."""

    __slots__ = ("_returned", "size", "slot")
    borrowed = read_only = False

    def __init__(self, slot: Slot, size: int, returned: deque[Slot]) -> None:
        self.slot, self.size, self._returned = slot, size, returned

    def __del__(self) -> None:
        self._returned.append(self.slot)


class Pool:
    """The device may reuse a returned slot at once, as its work runs in order. The host must wait."""

    def __init__(self, queue: Queue, types: Sequence[MemoryType], mapped: bool) -> None:
        self._queue, self._types, self._mapped = queue, types, mapped
        limits = queue.adapter.info.limits
        largest = min(limits["maxMemoryAllocationSize"], limits.get("maxBufferSize", 1 << 63))
        self._largest = min(largest, max((t.heap_size for t in types), default=0)) // ALIGNMENT * ALIGNMENT
        self._free: defaultdict[int, deque[Slot]] = defaultdict(deque)  # By size, the oldest first.
        self._held: defaultdict[int, int] = defaultdict(int)  # Bytes in chunks, by slot size.
        self._returned: deque[Slot] = deque()  # Filled by `__del__`, which must not take the lock.
        self._idle: dict[Chunk, int] = {}  # Chunks with no slot in use and their slot size, the oldest first.
        self._idle_bytes = 0
        self._most_idle = most_idle_bytes(queue.adapter.info.kind, types)
        self.chunks: set[Chunk] = set()

    def allocate(self, size: int, for_host: bool = False) -> Allocation:
        """`for_host` gives memory that no work in flight uses."""
        if size > self._largest:
            raise OutOfMemoryError(
                f"cannot allocate {size:,} bytes: the device allows {self._largest:,} in one array"
            )
        queue, rounded = self._queue, min(size_class(size), self._largest)
        try:
            slot = self._take(rounded, for_host)
        except OutOfMemoryError:
            self.free_unused()
            slot = self._take(rounded, False)
        allocation = Allocation(slot, size, self._returned)
        if for_host and slot.last_use > queue.completed:
            queue.wait(slot.last_use)
        return allocation

    def free_unused(self) -> None:
        """Gives the driver all that nothing needs any more, waiting for the work that still uses it."""
        gc.collect()
        with self._queue.lock:
            self._sort_returned()
            self._trim(0)
        self._queue.drain()

    def _take(self, size: int, for_host: bool) -> Slot:
        queue = self._queue
        with queue.lock:
            queue.check_usable()
            if self._returned:
                self._sort_returned()
            free = self._free[size]
            if free and (not for_host or free[-1].last_use <= queue.completed):
                slot = free.pop()  # The newest is warm in the caches, and its recordings are still kept.
            elif free and (queue.is_done(free[0].last_use) or len(free) * size >= _MOST_BUSY_BYTES):
                slot = free.popleft()
            else:
                self._grow(size)
                slot = free.popleft()
            slot.chunk.used += 1
            if self._idle.pop(slot.chunk, None):
                self._idle_bytes -= slot.chunk.size
            if self._idle_bytes > self._most_idle:
                self._trim(self._most_idle)
            return slot

    def _grow(self, size: int) -> None:
        """Doubles what is held in slots of this size."""
        count = max(1, min(max(self._held[size], _SMALLEST_CHUNK), _LARGEST_SHARED_CHUNK) // size)
        chunk = Chunk(self._queue, count * size, self._types, self._mapped)
        self.chunks.add(chunk)
        self._held[size] += chunk.size
        self._free[size].extendleft(Slot(chunk, index * size, size) for index in range(count))

    def _sort_returned(self) -> None:
        while self._returned:
            slot = self._returned.popleft()
            slot.last_use = slot.ready_at(self._queue)
            slot.replayed = slot.addressed = False
            self._free[slot.size].append(slot)
            slot.chunk.used -= 1
            if not slot.chunk.used:
                self._idle[slot.chunk] = slot.size
                self._idle_bytes += slot.chunk.size

    def _trim(self, most: int) -> None:
        while self._idle and self._idle_bytes > most:
            chunk, size = next(iter(self._idle.items()))
            del self._idle[chunk]
            self._idle_bytes -= chunk.size
            self._held[size] -= chunk.size
            others = [slot for slot in self._free[size] if slot.chunk is not chunk]
            self._free[size].clear()
            self._free[size].extend(others)
            self.chunks.remove(chunk)
            chunk.host = None
            self._queue.retire(self._queue.destroy, *chunk.handles)
        self._queue.collect()


class Borrowed(Allocation):
    """A NumPy array's own memory, imported as the whole pages around it."""

    __slots__ = ("_array", "_queue", "read_only")
    borrowed = True

    def __init__(self, queue: Queue, slot: Slot, array: NDArray[Any]) -> None:
        self.slot, self.size, self._queue, self._array = slot, array.nbytes, queue, array
        self.read_only = not array.flags.writeable

    def __del__(self) -> None:
        self.slot.chunk.host = None
        self._queue.retire(_give_back, self._queue, self.slot.chunk, self._array)


def _give_back(queue: Queue, chunk: Chunk, kept: NDArray[Any]) -> None:
    """`kept` is an argument only so that the array lives until the driver has let go of its memory."""
    queue.destroy(*chunk.handles)


def can_import(adapter: Adapter) -> bool:
    """Whether buffers may use the host's own pages. SwiftShader has the extension, but not for buffers."""
    if adapter.info.limits.get("minImportedHostPointerAlignment", math.inf) > mmap.PAGESIZE:
        return False
    found = struct("VkExternalBufferProperties")
    wanted = struct("VkPhysicalDeviceExternalBufferInfo", usage=_usage(adapter), handleType=_HOST_POINTER)
    vk.vkGetPhysicalDeviceExternalBufferProperties(adapter.handle, wanted, found)
    features = found.externalMemoryProperties.externalMemoryFeatures
    return bool(features & vk.VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT)


def borrow(queue: Queue, array: NDArray[Any]) -> Borrowed | None:
    """Imports the array's memory, or gives None where the driver cannot. The caller holds the lock."""
    limits = queue.adapter.info.limits
    page = limits["minImportedHostPointerAlignment"]
    address = array.ctypes.data
    if address % limits["minStorageBufferOffsetAlignment"]:
        return None
    offset = address % page
    size = round_up(offset + array.nbytes, page)
    pointer = ffi.cast("void*", address - offset)
    found = struct("VkMemoryHostPointerPropertiesEXT")
    query = device_function(queue.device, "vkGetMemoryHostPointerPropertiesEXT")
    if size > limits["maxMemoryAllocationSize"] or query(queue.device, _HOST_POINTER, pointer, found):
        return None
    types = rank_types(queue.adapter.memory_types, VISIBLE | COHERENT, 0, 0)
    try:
        chunk = Chunk(queue, size, [t for t in types if found.memoryTypeBits >> t.number & 1], False, pointer)
    except DeviceError:
        return None
    return Borrowed(queue, Slot(chunk, offset, array.nbytes), array)
