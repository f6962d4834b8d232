"""Turns commands into command buffers, and keeps the recent ones for work that repeats."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property

from shaderir.core.bounded_cache import BoundedCache
from shaderir.vk_runtime.api import NULL, Handle, check, ffi, struct, vk
from shaderir.vk_runtime.commands import (
    Clear,
    Command,
    Copy,
    FillImage,
    ReadImage,
    RunPipeline,
    barriers_before,
    submissions,
)
from shaderir.vk_runtime.descriptors import Sets
from shaderir.vk_runtime.errors import UnsupportedError
from shaderir.vk_runtime.images import WRITES, ImageDescriptor
from shaderir.vk_runtime.pipeline import Pipeline
from shaderir.vk_runtime.queue import Queue
from shaderir.vk_runtime.regions import Region

_KEPT_RECORDINGS = 128
_KEPT_IMMEDIATES = 32  # For one dispatch. Past this many values, they are taken to be new each time.
_LONGEST_KEPT = 16  # In commands. Longer work is replayed by keeping its batch.

_WORK = (
    vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
    | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
    | vk.VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT
)
_HOST, _END = vk.VK_PIPELINE_STAGE_HOST_BIT, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
_READS = (
    vk.VK_ACCESS_SHADER_READ_BIT
    | vk.VK_ACCESS_UNIFORM_READ_BIT
    | vk.VK_ACCESS_TRANSFER_READ_BIT
    | vk.VK_ACCESS_INDIRECT_COMMAND_READ_BIT
)
_HOST_ACCESS = vk.VK_ACCESS_HOST_READ_BIT | vk.VK_ACCESS_HOST_WRITE_BIT
_BETWEEN = struct("VkMemoryBarrier", srcAccessMask=WRITES, dstAccessMask=_READS | WRITES)
_TO_HOST = struct("VkMemoryBarrier", srcAccessMask=WRITES, dstAccessMask=_HOST_ACCESS)
_BEGIN = struct("VkCommandBufferBeginInfo", flags=vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)

# The descriptor sets that a recording holds. The keys also keep its pipelines and samplers alive.
_Bound = dict[tuple[Pipeline, tuple[Region, ...], tuple[ImageDescriptor, ...]], Sets | None]


def _add_transfer(buffer: Handle, command: Command) -> None:
    match command:
        case Copy((source, start, size), (target, offset, _)):
            region = ffi.new("VkBufferCopy*", (source.offset + start, target.offset + offset, size))
            vk.vkCmdCopyBuffer(buffer, source.chunk.buffer, target.chunk.buffer, 1, region)
        case Clear((target, offset, size)):
            vk.vkCmdFillBuffer(buffer, target.chunk.buffer, target.offset + offset, size, 0)
        case FillImage(image, levels):
            image.record_fill(buffer, levels)
        case ReadImage(image, level, texels):
            image.record_read(buffer, level, texels)


class Recording:
    """A command buffer. It may be submitted again while it is still running."""

    __slots__ = ("_recorder", "bound", "earlier", "handle", "queries", "slots", "stamps")

    def __init__(self, recorder: Recorder, handle: Handle, commands: tuple[Command, ...]) -> None:
        self._recorder, self.handle = recorder, handle
        self.bound: _Bound = {}
        self.earlier: Sequence[Recording] = ()  # Of long work: the submissions that go before this one.
        self.stamps = 0
        self.queries: Handle = None
        self.slots = {region[0] for command in commands for region in command.regions}

    def __del__(self) -> None:
        self._recorder.queue.retire(self._recorder.recycle, self.handle, self.bound, self.queries)


class _Changing:
    """A dispatch that comes again and again with other immediates. One command buffer is rewritten for it."""

    __slots__ = ("command", "last_use", "misses", "recording")

    def __init__(self) -> None:
        self.misses = self.last_use = 0
        self.recording: Recording | None = None
        self.command: RunPipeline | None = None  # What the recording now holds.


class Recorder:
    """Callers hold the queue's lock."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self._kept: BoundedCache[tuple[Command, ...], Recording] = BoundedCache(_KEPT_RECORDINGS)
        self._changing: BoundedCache[object, _Changing] = BoundedCache(_KEPT_RECORDINGS)
        self._spare: list[Handle] = []

    @cached_property
    def _pool(self) -> Handle:
        flags = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        return self.queue.create("CommandPool", flags=flags, queueFamilyIndex=self.queue.adapter.queue_family)

    def find(self, commands: tuple[Command, ...]) -> Recording:
        if len(commands) > _LONGEST_KEPT:
            return self.record(commands)
        return self._kept.get(commands) or self._kept.put(commands, self.record(commands))

    def find_for_next_submission(self, commands: tuple[Command, ...]) -> Recording:
        """As `find`, but the recording may be rewritten once that submission is done."""
        if len(commands) > _LONGEST_KEPT:
            return self.record(commands)
        if recording := self._kept.get(commands):
            return recording
        command = commands[0] if len(commands) == 1 else None
        if type(command) is RunPipeline and command.immediates and not command.indirect:
            changing = self._changing.get_or_make(
                (command.pipeline, command.buffers, command.images), _Changing
            )
            changing.misses += 1
            if changing.misses > _KEPT_IMMEDIATES:
                return self._rewritten(changing, command)
        return self._kept.put(commands, self.record(commands))

    def _rewritten(self, changing: _Changing, command: RunPipeline) -> Recording:
        """Rewriting keeps the descriptor sets, and so takes half the time of a new recording."""
        recording = changing.recording
        if recording is None or command != changing.command:
            changing.recording = None  # So that one which an interrupt leaves half written is not used again.
            if recording is None or not self.queue.is_done(changing.last_use):
                recording = self.record((command,))
            else:
                self._write(recording, (command,))
            changing.command, changing.recording = command, recording
        changing.last_use = self.queue.submitted + 1
        return recording

    def record(self, commands: tuple[Command, ...], timed: bool = False) -> Recording:
        """`timed` runs the dispatches one at a time, with a timestamp before and after each."""
        *earlier, last = [self._record_one(part, timed) for part in submissions(commands)]
        last.earlier = earlier
        return last

    def _record_one(self, commands: tuple[Command, ...], timed: bool) -> Recording:
        buffer = self._spare.pop() if self._spare else self._new_buffer()
        recording = Recording(self, buffer, commands)
        self._write(recording, commands, timed)
        return recording

    def _write(self, recording: Recording, commands: tuple[Command, ...], timed: bool = False) -> None:
        buffer = recording.handle
        try:
            check(vk.vkBeginCommandBuffer(buffer, _BEGIN), "record commands")
            if timed and (count := 2 * sum(isinstance(command, RunPipeline) for command in commands)):
                recording.queries, recording.stamps = self._new_queries(count), count
                vk.vkCmdResetQueryPool(buffer, recording.queries, 0, count)
            self._add(recording, commands)
            vk.vkCmdPipelineBarrier(buffer, _WORK, _HOST, 0, 1, _TO_HOST, 0, NULL, 0, NULL)
            check(vk.vkEndCommandBuffer(buffer), "record commands")
        except BaseException:  # A buffer that is left open, by Ctrl-C too, could not be used again.
            vk.vkResetCommandBuffer(buffer, 0)
            raise

    def _add(self, recording: Recording, commands: tuple[Command, ...]) -> None:
        buffer, queries, stamps = recording.handle, recording.queries, itertools.count()
        barriers = (True,) if len(commands) == 1 else barriers_before(commands)
        for command, waits in zip(commands, barriers, strict=True):
            if waits or queries:
                vk.vkCmdPipelineBarrier(buffer, _WORK, _WORK, 0, 1, _BETWEEN, 0, NULL, 0, NULL)
            if not isinstance(command, RunPipeline):
                _add_transfer(buffer, command)
                continue
            pipeline, buffers, images = key = command.pipeline, command.buffers, command.images
            if not (taken := recording.bound.get(key)):
                taken = recording.bound[key] = pipeline.take_sets(buffers, images)
            pipeline.bind(buffer, taken[0] if taken else None, command.immediates, buffers)
            if queries:
                vk.vkCmdWriteTimestamp(buffer, _END, queries, next(stamps))
            if command.indirect:
                slot, offset, _ = command.indirect
                vk.vkCmdDispatchIndirect(buffer, slot.chunk.buffer, slot.offset + offset)
            else:
                vk.vkCmdDispatch(buffer, *command.grid)
            if queries:
                vk.vkCmdWriteTimestamp(buffer, _END, queries, next(stamps))

    def _new_buffer(self) -> Handle:
        made = ffi.new("VkCommandBuffer*")
        request = struct("VkCommandBufferAllocateInfo", commandPool=self._pool, commandBufferCount=1)
        check(vk.vkAllocateCommandBuffers(self.queue.device, request, made), "allocate a command buffer")
        return made[0]

    def _new_queries(self, count: int) -> Handle:
        if not self.queue.adapter.timestamp_bits:
            raise UnsupportedError(f"{self.queue.adapter.info.name} has no timestamps")
        return self.queue.create("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=count)

    def seconds(self, recording: Recording) -> list[float]:
        """How long each dispatch of a timed recording took in its last run, which has ended."""
        return [seconds for part in (*recording.earlier, recording) for seconds in self._seconds_of(part)]

    def _seconds_of(self, recording: Recording) -> list[float]:
        if not (count := recording.stamps):
            return []
        ticks = ffi.new("uint64_t[]", count)
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        adapter, device = self.queue.adapter, self.queue.device
        result = vk.vkGetQueryPoolResults(device, recording.queries, 0, count, 8 * count, ticks, 8, flags)
        check(result, "read timestamps")
        period, wrap = adapter.info.limits["timestampPeriod"] * 1e-9, 1 << adapter.timestamp_bits
        return [(ticks[i + 1] - ticks[i]) % wrap * period for i in range(0, count, 2)]

    def recycle(self, buffer: Handle, bound: _Bound, queries: Handle) -> None:
        if len(self._spare) < _KEPT_RECORDINGS:
            self._spare.append(buffer)
        else:
            vk.vkFreeCommandBuffers(self.queue.device, self._pool, 1, [buffer])
        for (pipeline, _, _), taken in bound.items():
            if taken:
                pipeline.descriptors.release(taken)
        if queries:
            self.queue.destroy(queries)
