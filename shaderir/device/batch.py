"""Many dispatches in one submission, which can be sent again and again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.host.arrays import Timing
from shaderir.host.batches import BaseBatch, note_upload, open_batch
from shaderir.host.placement import BYTE
from shaderir.host.values import copier
from shaderir.vk_runtime.commands import Command, RunPipeline
from shaderir.vk_runtime.regions import Region, overlap

if TYPE_CHECKING:
    from shaderir.device.device import Device
    from shaderir.vk_runtime.recording import Recording


class Work:
    """Commands that are being gathered, and the owners of the memory that they use."""

    __slots__ = ("commands", "used")

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.used: list[object] = []

    def add_uniform(self, device: Device, data: bytes) -> Region:
        allocation = device._context.in_host_memory(len(data), copier(np.frombuffer(data, BYTE), BYTE))
        self.used.append(allocation)
        return allocation.slot, 0, len(data)


class Batch(BaseBatch):
    """Records within its `with` block. One opened inside another hands its work to the outer one."""

    device: Device

    def __init__(self, device: Device, run: bool, timed: bool) -> None:
        super().__init__(device, run, timed)
        self._commands: list[Command] = []
        self._used: list[object] = []  # Keeps the memory of the commands from being given to other arrays.
        self._afterwards: list[Callable[[], None]] = []  # Each waits for the run, to show what it printed.
        self._recording: Recording | None = None
        self._last_run = 0

    def _conflicts_with(self, owner: Any, host_writes: bool) -> bool:
        if getattr(owner, "device", None) is not self.device:
            return False
        region = owner._region
        return any(
            (host_writes or writes) and overlap(region, other)
            for command in self._commands
            for other, writes in command.accesses
        )

    def _add(self, commands: Sequence[Command], used: Iterable[object]) -> None:
        self.device._queue.check_usable()
        self._commands += commands
        self._used += used
        note_upload()

    @property
    def dispatch_count(self) -> int:
        return sum(isinstance(command, RunPipeline) and not command.continued for command in self._commands)

    def _submit(self) -> None:
        if outer := open_batch(self.device):
            outer._add(self._commands, self._used)
            outer._afterwards += self._afterwards
            return
        context = self.device._context
        if self._recording is None:
            self._recording = context.record(tuple(self._commands), self._timed)
        self._last_run = context.replay(self._recording)
        for action in self._afterwards:
            action()

    def wait(self) -> None:
        """Returns when the last run is done."""
        self.device._queue.wait(self._last_run)

    def timings(self) -> list[Timing]:
        """Each dispatch's time in the last run, by the device's own clock."""
        if not self._timed:
            raise ArgumentError("this batch has no timings; make it with device.batch(timed=True)")
        if self._recording is None:
            raise ArgumentError("this batch has not run on its own, so it has no timings")
        self.wait()
        dispatches = [command for command in self._commands if isinstance(command, RunPipeline)]
        timings: list[Timing] = []
        for dispatch, seconds in zip(dispatches, self.device._context.seconds(self._recording), strict=True):
            earlier_parts = timings.pop().seconds if dispatch.continued else 0
            timings.append(Timing(dispatch.label or dispatch.pipeline.name, earlier_parts + seconds))
        return timings

    def __repr__(self) -> str:
        return f"<Batch of {self.dispatch_count} dispatches on {self.device.info.name}>"
