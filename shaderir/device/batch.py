"""Many dispatches in one submission, which can be sent again and again."""

from __future__ import annotations

import hashlib
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError
from shaderir.device.with_block import WatchedExit
from shaderir.host.arrays import Timing
from shaderir.host.placement import BYTE
from shaderir.host.values import copier
from shaderir.vk_runtime.commands import Command, RunPipeline
from shaderir.vk_runtime.regions import Region, Span, overlap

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


class Readable(Protocol):
    """An array or a texture."""

    device: Device
    _noun: ClassVar[str]

    @property
    def _region(self) -> Span: ...


class _HostRead(NamedTuple):
    """Device memory that the host read while a batch recorded, so that the batch may depend on its values."""

    owner: Readable
    read: Callable[[], NDArray[Any]]
    digest: bytes


class _OpenBatches(threading.local):
    def __init__(self) -> None:
        self.stack: list[Batch] = []  # Of all devices, the innermost last.


_open = _OpenBatches()


def open_batches() -> list[Batch]:
    """The batches that this thread is recording, the innermost last."""
    stack = _open.stack
    for batch in stack:
        if batch._was_abandoned():
            stack.remove(batch)
            return open_batches()
    return stack


def open_batch(device: Device) -> Batch | None:
    """The batch that this thread's work for the device goes into, if there is one."""
    if _open.stack:
        for batch in reversed(open_batches()):
            if batch.device is device:
                return batch
    return None


def read_on_host(owner: Readable, read: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """Calls `read`, and tells the open batches, whose commands may come to hold what is computed from it."""
    if not _open.stack:
        return read()
    if _is_pending(owner, host_writes=False):
        raise ArgumentError(f"cannot read {owner._noun} that the open batch writes; do so after the batch")
    values = read()
    _note(_HostRead(owner, read, _digest(values)))
    return values


def check_host_write(owner: Readable) -> None:
    """The host writes at once, so its write cannot follow work that is only recorded."""
    if _open.stack:
        if _is_pending(owner, host_writes=True):
            raise ArgumentError(f"cannot write {owner._noun} that the open batch uses; do so after the batch")
        note_upload()


def note_upload() -> None:
    """The host is giving the device values, which it may have computed from all that it has read."""
    for batch in _open.stack:
        batch._reads_relied_on = len(batch._reads)


def _note(read: _HostRead) -> None:
    for batch in open_batches():
        batch._reads.append(read)


def _is_pending(owner: Readable, host_writes: bool) -> bool:
    """Whether the host's access conflicts with a command that is recorded but has not run."""
    region = owner._region
    commands = (c for batch in open_batches() if batch.device is owner.device for c in batch._commands)
    return any(
        (host_writes or writes) and overlap(region, other)
        for command in commands
        for other, writes in command.accesses
    )


def _digest(values: NDArray[Any]) -> bytes:
    return hashlib.sha256(values.view(f"V{values.itemsize}").tobytes()).digest()


class Batch:
    """Records within its `with` block. One opened inside another hands its work to the outer one."""

    def __init__(self, device: Device, run: bool, timed: bool) -> None:
        self.device = device
        self._run_at_end, self._timed = run, timed
        self._commands: list[Command] = []
        self._used: list[object] = []  # Keeps the memory of the commands from being given to other arrays.
        self._afterwards: list[Callable[[], None]] = []  # Each waits for the run, to show what it printed.
        self._reads: list[_HostRead] = []
        self._reads_relied_on = 0  # Later reads were followed by no command or upload that could use them.
        self._reads_for_first_run: list[_HostRead] | None = None
        self._block: weakref.ref[Any] | None = None  # See `WatchedExit`.
        self._watched: weakref.ref[Any] | None = None
        self._stack: list[Batch] | None = None
        self._complete = False
        self._recording: Recording | None = None
        self._last_run = 0

    def __enter__(self) -> Self:
        if self._stack is not None:
            raise ArgumentError("a batch is recorded once; replay it with run(), or make another")
        if self._block and self._block():  # Otherwise this is no `with` statement, but a direct call.
            self._watched = self._block
        self._stack = _open.stack
        self._stack.append(self)
        return self

    @WatchedExit
    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._stack and self in self._stack:
            self._stack.remove(self)
        if failure is not None:
            return
        del self._reads[self._reads_relied_on :]
        self._complete = True
        if self._run_at_end:
            self._submit()
        elif self._reads:
            # The block itself may have written an array after reading it. The first run is then still right.
            self._reads_for_first_run = [read._replace(digest=_digest(read.read())) for read in self._reads]

    def _was_abandoned(self) -> bool:
        return self._watched is not None and self._watched() is None

    def _add(self, commands: Sequence[Command], used: Iterable[object]) -> None:
        self.device._queue.check_usable()
        self._commands += commands
        self._used += used
        note_upload()

    @property
    def dispatch_count(self) -> int:
        return sum(isinstance(command, RunPipeline) and not command.continued for command in self._commands)

    def run(self) -> None:
        """Submits the work, on what its arrays now hold, and does not wait for it."""
        if not self._complete:
            raise ArgumentError("a batch can run only once its `with` block has ended without an error")
        if self._reads:
            self._check_reads()
        self._submit()

    def _check_reads(self) -> None:
        for owner, read, digest in self._reads_for_first_run or self._reads:
            if _is_pending(owner, host_writes=False) or _digest(read()) != digest:
                raise ArgumentError(
                    f"this batch cannot run: the host read {owner!r} while it was recorded, and the contents "
                    "have changed since. NumPy's functions, comparisons and float() run on the host and are "
                    "not replayed; use shaderir.ops or a kernel, or record the batch again"
                )
        self._reads_for_first_run = None
        for earlier in self._reads:
            _note(earlier)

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
