"""Many dispatches in one submission, which can be sent again and again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from shaderir.core.errors import ArgumentError
from shaderir.vk_runtime.commands import Command, Dispatch, Region, accesses, overlap

if TYPE_CHECKING:
    from shaderir.device.device import Device
    from shaderir.vk_runtime.memory import Allocation
    from shaderir.vk_runtime.recording import Recording


class Timing(NamedTuple):
    name: str  # The entry point's.
    seconds: float


class Batch:
    """Records within its `with` block. One opened inside another hands its work to the outer one."""

    def __init__(self, device: Device, run: bool, timed: bool) -> None:
        self.device = device
        self._run_at_end, self._timed = run, timed
        self._commands: list[Command] = []
        self._used: list[Allocation] = []
        self._afterwards: list[Callable[[], None]] = []  # Each waits for the run, to show what it printed.
        self._outer: Batch | None = None
        self._entered = self._complete = False
        self._recording: Recording | None = None
        self._last_run = 0

    def __enter__(self) -> Self:
        if self._entered:
            raise ArgumentError("a batch is recorded once; replay it with run(), or make another")
        self._entered = True
        self._outer, self.device._capture.batch = self.device._capture.batch, self
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.device._capture.batch, self._outer = self._outer, None
        self._complete = failure is None
        if self._complete and self._run_at_end:
            self.run()

    def _add(self, commands: Sequence[Command], used: Iterable[Allocation]) -> None:
        self.device._queue.check_usable()
        self._commands += commands
        self._used += used

    def _check_not_pending(self, region: Region, writing: bool) -> None:
        """The host acts at once, so it cannot come after work that is only recorded."""
        pending = (access for command in self._commands for access in accesses(command))
        if any((writing or writes) and overlap(region, other) for other, writes in pending):
            verb, use = ("write", "uses") if writing else ("read", "writes")
            raise ArgumentError(f"cannot {verb} an array that the open batch {use}; do so after the batch")
        if self._outer:
            self._outer._check_not_pending(region, writing)

    @property
    def dispatch_count(self) -> int:
        return sum(isinstance(command, Dispatch) and not command.continued for command in self._commands)

    def run(self) -> None:
        """Submits the work, on what its arrays now hold, and does not wait for it."""
        if not self._complete:
            raise ArgumentError("a batch can run only once its `with` block has ended without an error")
        context = self.device._context
        if outer := self.device._capture.batch:
            outer._add(self._commands, self._used)
            outer._afterwards += self._afterwards
            return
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
        dispatches = [command for command in self._commands if isinstance(command, Dispatch)]
        timings: list[Timing] = []
        for dispatch, seconds in zip(dispatches, self.device._context.seconds(self._recording), strict=True):
            earlier = timings.pop().seconds if dispatch.continued else 0
            timings.append(Timing(dispatch.pipeline.name, earlier + seconds))
        return timings

    def __repr__(self) -> str:
        return f"<Batch of {self.dispatch_count} dispatches on {self.device.info.name}>"
