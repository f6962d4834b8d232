"""Turns commands into command buffers, and keeps the recent ones for work that repeats."""

from __future__ import annotations

from collections import OrderedDict
from functools import cached_property, partial
from typing import NamedTuple

from shaderir.vk_runtime.api import NULL, Handle, array, check, ffi, struct, vk
from shaderir.vk_runtime.commands import Clear, Command, Copy, Dispatch, barriers_before
from shaderir.vk_runtime.errors import UnsupportedError
from shaderir.vk_runtime.pipeline import COMPUTE, DESCRIPTOR_TYPES
from shaderir.vk_runtime.queue import Queue

_KEPT_RECORDINGS = 256
_SMALL = 32  # Descriptors of each type, and sets, in the pools that are used over and over.

_WORK = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_WRITES = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_READS = vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_UNIFORM_READ_BIT | vk.VK_ACCESS_TRANSFER_READ_BIT
_HOST_ACCESS = vk.VK_ACCESS_HOST_READ_BIT | vk.VK_ACCESS_HOST_WRITE_BIT
_BETWEEN = struct("VkMemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=_READS | _WRITES)
_TO_HOST = struct("VkMemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=_HOST_ACCESS)
_BEGIN = struct("VkCommandBufferBeginInfo", flags=vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)


class _Storage(NamedTuple):
    commands: Handle
    descriptors: Handle
    capacity: int


class Recording:
    """A command buffer. It may be submitted again while it is still running."""

    def __init__(self, recorder: Recorder, storage: _Storage, commands: tuple[Command, ...]) -> None:
        self._recorder, self._storage = recorder, storage
        self.commands = commands  # Keeps the pipelines alive.
        self.handle = storage.commands
        self.queries: Handle = None
        self.slots = tuple({region[0] for command in commands for region, _ in command.accesses()})

    def __del__(self) -> None:
        self._recorder.queue.retire(partial(self._recorder.recycle, self._storage, self.queries))


class Recorder:
    """Callers hold the queue's lock."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self._kept: OrderedDict[tuple[Command, ...], Recording] = OrderedDict()
        self._spare: list[_Storage] = []
        self._sets = ffi.new(
            "VkDescriptorSet[]", min(queue.adapter.info.limits["maxBoundDescriptorSets"], 1 << 16)
        )
        self._set_request = struct("VkDescriptorSetAllocateInfo")

    @cached_property
    def _pool(self) -> Handle:
        flags = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        return self.queue.create("CommandPool", flags=flags, queueFamilyIndex=self.queue.adapter.queue_family)

    def find(self, commands: tuple[Command, ...]) -> Recording:
        recording = self._kept.get(commands)
        if recording is None:
            recording = self._kept[commands] = self.record(commands)
            if len(self._kept) > _KEPT_RECORDINGS:
                self._kept.popitem(last=False)
        else:
            self._kept.move_to_end(commands)
        return recording

    def record(self, commands: tuple[Command, ...], timed: bool = False) -> Recording:
        """`timed` runs the dispatches one at a time, with a timestamp before and after each."""
        dispatches = [command for command in commands if isinstance(command, Dispatch)]
        storage = self._storage(sum(max(len(d.regions), d.pipeline.set_count) for d in dispatches))
        recording = Recording(self, storage, commands)
        buffer = storage.commands
        check(vk.vkBeginCommandBuffer(buffer, _BEGIN), "record commands")
        if timed and dispatches:
            recording.queries = self._queries(buffer, 2 * len(dispatches))
        stamps = iter(range(2 * len(dispatches)))
        stamp = partial(
            vk.vkCmdWriteTimestamp, buffer, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, recording.queries
        )
        for command, waits in zip(commands, barriers_before(commands), strict=True):
            if waits or timed:
                vk.vkCmdPipelineBarrier(buffer, _WORK, _WORK, 0, 1, _BETWEEN, 0, NULL, 0, NULL)
            match command:
                case Dispatch():
                    self._bind(storage, command)
                    if timed:
                        stamp(next(stamps))
                    vk.vkCmdDispatch(buffer, *command.grid)
                    if timed:
                        stamp(next(stamps))
                case Copy((source, start, size), (target, offset, _)):
                    region = ffi.new("VkBufferCopy*", (source.offset + start, target.offset + offset, size))
                    vk.vkCmdCopyBuffer(buffer, source.chunk.buffer, target.chunk.buffer, 1, region)
                case Clear((target, offset, size)):
                    vk.vkCmdFillBuffer(buffer, target.chunk.buffer, target.offset + offset, size, 0)
        vk.vkCmdPipelineBarrier(
            buffer, _WORK, vk.VK_PIPELINE_STAGE_HOST_BIT, 0, 1, _TO_HOST, 0, NULL, 0, NULL
        )
        check(vk.vkEndCommandBuffer(buffer), "record commands")
        return recording

    def _bind(self, storage: _Storage, dispatch: Dispatch) -> None:
        pipeline, device, sets = dispatch.pipeline, self.queue.device, self._sets
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.vkCmdBindPipeline(storage.commands, point, pipeline.handle)
        if data := dispatch.immediates:
            vk.vkCmdPushConstants(storage.commands, pipeline.layout, COMPUTE, 0, len(data), data)
        if count := pipeline.set_count:
            request = self._set_request
            request.descriptorPool = storage.descriptors
            request.descriptorSetCount, request.pSetLayouts = count, pipeline.set_layouts
            check(vk.vkAllocateDescriptorSets(device, request, sets), "allocate descriptors")
            for index, (slot, offset, size) in enumerate(dispatch.regions):
                pipeline.buffer_infos[index] = (slot.chunk.buffer, slot.offset + offset, size)
                pipeline.writes[index].dstSet = sets[pipeline.buffers[index].group]
            vk.vkUpdateDescriptorSets(device, len(dispatch.regions), pipeline.writes, 0, NULL)
            vk.vkCmdBindDescriptorSets(storage.commands, point, pipeline.layout, 0, count, sets, 0, NULL)

    def _queries(self, buffer: Handle, count: int) -> Handle:
        if not self.queue.adapter.timestamp_bits:
            raise UnsupportedError(f"{self.queue.adapter.info.name} has no timestamps")
        queries = self.queue.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=count)
        vk.vkCmdResetQueryPool(buffer, queries, 0, count)
        return queries

    def seconds(self, recording: Recording) -> list[float]:
        """How long each dispatch of a timed recording took in its last run, which has ended."""
        count = 2 * sum(isinstance(command, Dispatch) for command in recording.commands)
        if not count:
            return []
        ticks = ffi.new("uint64_t[]", count)
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        adapter, device = self.queue.adapter, self.queue.device
        result = vk.vkGetQueryPoolResults(device, recording.queries, 0, count, 8 * count, ticks, 8, flags)
        check(result, "read timestamps")
        period, wrap = adapter.info.limits["timestampPeriod"] * 1e-9, 1 << adapter.timestamp_bits
        return [(ticks[i + 1] - ticks[i]) % wrap * period for i in range(0, count, 2)]

    def _storage(self, needed: int) -> _Storage:
        if needed <= _SMALL and self._spare:
            return self._spare.pop()
        capacity = max(needed, _SMALL)
        sizes = [(kind, capacity) for kind in DESCRIPTOR_TYPES.values()]
        descriptors = self.queue.create(
            "DescriptorPool",
            maxSets=capacity,
            poolSizeCount=len(sizes),
            pPoolSizes=array("VkDescriptorPoolSize", sizes),
        )
        made = ffi.new("VkCommandBuffer*")
        request = struct("VkCommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
        check(vk.vkAllocateCommandBuffers(self.queue.device, request, made), "allocate a command buffer")
        return _Storage(made[0], descriptors, capacity)

    def recycle(self, storage: _Storage, queries: Handle) -> None:
        queue = self.queue
        if storage.capacity == _SMALL and len(self._spare) < _KEPT_RECORDINGS:
            vk.vkResetDescriptorPool(queue.device, storage.descriptors, 0)
            self._spare.append(storage)
        else:
            vk.vkFreeCommandBuffers(queue.device, self._pool, 1, [storage.commands])
            queue.destroy(storage.descriptors)
        if queries:
            queue.destroy(queries)
