"""A pipeline's descriptor sets. They are written anew rather than freed, as allocating them is slow."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from shaderir.core.types import Space, Texture, TextureKind
from shaderir.host.bindings import Binding
from shaderir.vk_runtime.api import Handle, array, check, ffi, struct, structure_type, vk
from shaderir.vk_runtime.errors import OutOfMemoryError
from shaderir.vk_runtime.images import GENERAL, ImageDescriptor
from shaderir.vk_runtime.queue import Queue
from shaderir.vk_runtime.regions import Region

# lavapipe maps memory for each set, and crashes at Linux's limit of 65,530 mappings.
MOST_SETS_ON_A_CPU = 50_000
_LARGEST_POOL = 64  # In dispatches.
_MOST_IDLE_POOLS = 4


def descriptor_type(binding: Binding) -> int:
    if binding.space is not Space.HANDLE:
        name = f"{binding.space.upper()}_BUFFER"
    elif not isinstance(binding.type, Texture):
        name = "SAMPLER"
    elif binding.combined:
        name = "COMBINED_IMAGE_SAMPLER"
    else:
        name = "STORAGE_IMAGE" if binding.type.kind is TextureKind.STORAGE else "SAMPLED_IMAGE"
    return int(getattr(vk, f"VK_DESCRIPTOR_TYPE_{name}"))


def _write(bindings: Sequence[Binding], index: int) -> dict[str, object]:
    """The fields of a VkWriteDescriptorSet that never change."""
    binding = bindings[index]
    return {
        "sType": structure_type("VkWriteDescriptorSet"),
        "dstBinding": binding.binding,
        "dstArrayElement": index - bindings.index(binding) if binding.count > 1 else 0,
        "descriptorCount": 1,
        "descriptorType": descriptor_type(binding),
    }


class _Pool:
    def __init__(self, handle: Handle, capacity: int) -> None:
        self.handle, self.capacity = handle, capacity
        self.free: list[Handle] = []


Sets: TypeAlias = tuple[Handle, _Pool]  # An array with a set for each group, and where it came from.


class Descriptors:
    """Callers hold the queue's lock."""

    def __init__(
        self, queue: Queue, buffers: Sequence[Binding], images: Sequence[Binding], layouts: Sequence[Handle]
    ) -> None:
        """`buffers` and `images` have an entry for each descriptor, so an array's binding is repeated."""
        self._queue, self._layouts = queue, layouts
        self._counts = Counter(map(descriptor_type, (*buffers, *images)))
        self._pools: set[_Pool] = set()
        self._available: dict[_Pool, None] = {}  # Those with free sets, as an ordered set.
        self._buffer_infos = ffi.new("VkDescriptorBufferInfo[]", len(buffers))
        self._image_infos = ffi.new("VkDescriptorImageInfo[]", len(images))
        writes = [
            *(_write(buffers, i) | {"pBufferInfo": self._buffer_infos + i} for i in range(len(buffers))),
            *(_write(images, i) | {"pImageInfo": self._image_infos + i} for i in range(len(images))),
        ]
        self._writes = array("VkWriteDescriptorSet", writes)
        self._targets = [(self._writes[i], binding.group) for i, binding in enumerate((*buffers, *images))]

    def take(self, buffers: Sequence[Region], images: Sequence[ImageDescriptor]) -> Sets:
        """Sets that point to these resources. They are the caller's until it gives them to `release`."""
        pool = next(iter(self._available), None) or self._add_pool()
        if len(pool.free) == 1:
            del self._available[pool]
        sets = pool.free.pop()
        self._buffer_infos[0 : len(buffers)] = [
            (slot.chunk.buffer, slot.offset + offset, size) for slot, offset, size in buffers
        ]
        for index, (_, view, sampler) in enumerate(images):
            self._image_infos[index] = sampler.handle if sampler else ffi.NULL, view, GENERAL
        for write, group in self._targets:
            write.dstSet = sets[group]
        vk.vkUpdateDescriptorSets(self._queue.device, len(self._targets), self._writes, 0, ffi.NULL)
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
