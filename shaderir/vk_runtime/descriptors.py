"""A pipeline's descriptor sets. They are written anew rather than freed, as allocating them is slow."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from shaderir.core.types import Space
from shaderir.host.bindings import Binding
from shaderir.vk_runtime.api import Handle, array, check, ffi, struct, structure_type, vk
from shaderir.vk_runtime.errors import OutOfMemoryError
from shaderir.vk_runtime.queue import Queue
from shaderir.vk_runtime.regions import Region

TYPES = {
    Space.STORAGE: vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    Space.UNIFORM: vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
}
# lavapipe maps memory for each set, and crashes at Linux's limit of 65,530 mappings.
MOST_SETS_ON_A_CPU = 50_000
_LARGEST_POOL = 64  # In dispatches.
_MOST_IDLE_POOLS = 4


class _Pool:
    def __init__(self, handle: Handle, capacity: int) -> None:
        self.handle, self.capacity = handle, capacity
        self.free: list[Handle] = []


Sets: TypeAlias = tuple[Handle, _Pool]  # An array with a set for each group, and where it came from.


class Descriptors:
    """Callers hold the queue's lock."""

    def __init__(self, queue: Queue, buffers: Sequence[Binding], layouts: Sequence[Handle]) -> None:
        self._queue, self._layouts = queue, layouts
        self._counts = Counter(TYPES[binding.space] for binding in buffers)
        self._pools: set[_Pool] = set()
        self._available: dict[_Pool, None] = {}  # Those with free sets.
        self._infos = ffi.new("VkDescriptorBufferInfo[]", len(buffers))
        writes = [
            {
                "sType": structure_type("VkWriteDescriptorSet"),
                "dstBinding": binding.binding,
                "descriptorCount": 1,
                "descriptorType": TYPES[binding.space],
                "pBufferInfo": self._infos + index,
            }
            for index, binding in enumerate(buffers)
        ]
        self._writes = array("VkWriteDescriptorSet", writes)
        self._targets = [(self._writes[index], binding.group) for index, binding in enumerate(buffers)]

    def take(self, regions: Sequence[Region]) -> Sets:
        """Sets that point to the regions, the caller's until it gives them to `release`."""
        pool = next(iter(self._available), None) or self._add_pool()
        if len(pool.free) == 1:
            del self._available[pool]
        sets = pool.free.pop()
        self._infos[0 : len(regions)] = [
            (slot.chunk.buffer, slot.offset + at, size) for slot, at, size in regions
        ]
        for write, group in self._targets:
            write.dstSet = sets[group]
        vk.vkUpdateDescriptorSets(self._queue.device, len(regions), self._writes, 0, ffi.NULL)
        return sets, pool

    def release(self, taken: Sets) -> None:
        sets, pool = taken
        pool.free.append(sets)
        self._available[pool] = None
        if len(pool.free) == pool.capacity and len(self._available) > _MOST_IDLE_POOLS:
            self._drop(pool)

    def destroy(self) -> None:
        for pool in list(self._pools):
            self._drop(pool)

    def _drop(self, pool: _Pool) -> None:
        self._available.pop(pool, None)
        self._pools.remove(pool)
        self._queue.descriptor_sets -= pool.capacity * len(self._layouts)
        self._queue.destroy(pool.handle)

    def _add_pool(self) -> _Pool:
        queue, groups = self._queue, len(self._layouts)
        capacity = min(2 << len(self._pools), _LARGEST_POOL)
        if queue.adapter.info.is_cpu and queue.descriptor_sets + capacity * groups > MOST_SETS_ON_A_CPU:
            raise OutOfMemoryError(
                f"the batches of a CPU device can hold {MOST_SETS_ON_A_CPU:,} different bind groups in all; "
                "replay a shorter batch, or pass what changes as an immediate"
            )
        sizes = [(kind, count * capacity) for kind, count in self._counts.items()]
        handle = queue.create(
            "DescriptorPool",
            maxSets=capacity * groups,
            poolSizeCount=len(sizes),
            pPoolSizes=array("VkDescriptorPoolSize", sizes),
        )
        queue.descriptor_sets += capacity * groups
        self._pools.add(pool := _Pool(handle, capacity))
        request = struct(
            "VkDescriptorSetAllocateInfo",
            descriptorPool=handle,
            descriptorSetCount=groups,
            pSetLayouts=array("VkDescriptorSetLayout", self._layouts),
        )
        for _ in range(capacity):
            sets = ffi.new("VkDescriptorSet[]", groups)
            check(vk.vkAllocateDescriptorSets(queue.device, request, sets), "allocate descriptors")
            pool.free.append(sets)
        self._available[pool] = None
        return pool
