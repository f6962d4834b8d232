"""What a device's batches and the interpreter's share: which are open, and what the host read meanwhile.

Python code inside a batch runs once, while it records. If that code reads an array, the recorded work may
depend on the values, so the batch runs again only while the array still holds them.
"""

from __future__ import annotations

import hashlib
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError
from shaderir.host.with_block import WatchedExit


class Resident(Protocol):
    """An array or a texture."""

    _noun: ClassVar[str]


class _HostRead(NamedTuple):
    owner: Resident
    read: Callable[[], NDArray[Any]]
    digest: bytes


class _OpenBatches(threading.local):
    def __init__(self) -> None:
        self.stack: list[BaseBatch] = []  # Of all devices and interpreters, the innermost last.


_open = _OpenBatches()


def open_batches() -> list[BaseBatch]:
    """The batches that this thread is recording, the innermost last."""
    stack = _open.stack
    for batch in stack:
        if batch._was_abandoned():
            stack.remove(batch)
            return open_batches()
    return stack


def open_batch(device: object) -> Any:
    """The batch that this thread's work for the device or the interpreter goes into, or None."""
    if _open.stack:
        for batch in reversed(open_batches()):
            if batch.device is device:
                return batch
    return None


def read_on_host(owner: Resident, read: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """Calls `read`, and tells the open batches, whose commands may come to hold what is computed from it."""
    if not _open.stack:
        return read()
    if _is_pending(owner, host_writes=False):
        raise ArgumentError(f"cannot read {owner._noun} that the open batch writes; do so after the batch")
    values = read()
    _note(_HostRead(owner, read, _digest(values)))
    return values


def check_host_write(owner: Resident) -> None:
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


def _is_pending(owner: Resident, host_writes: bool) -> bool:
    return any(batch._conflicts_with(owner, host_writes) for batch in open_batches())


def _digest(values: NDArray[Any]) -> bytes:
    return hashlib.sha256(values.view(f"V{values.itemsize}").tobytes()).digest()


class BaseBatch(ABC):
    """Records within its `with` block. One opened inside another hands its work to the outer one."""

    def __init__(self, device: Any, run: bool, timed: bool) -> None:
        self.device = device
        self._run_at_end, self._timed = run, timed
        self._reads: list[_HostRead] = []
        self._reads_relied_on = 0  # Later reads were followed by no command or upload that could use them.
        self._reads_for_first_run: list[_HostRead] | None = None
        self._block: weakref.ref[Any] | None = None  # See `WatchedExit`.
        self._watched: weakref.ref[Any] | None = None
        self._stack: list[BaseBatch] | None = None
        self._complete = False

    @abstractmethod
    def _conflicts_with(self, owner: Any, host_writes: bool) -> bool:
        """Whether the host's access to an array or a texture conflicts with the work recorded so far."""

    @abstractmethod
    def _submit(self) -> None:
        """Starts the work, or hands it to the batch that is open around this one."""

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

    def run(self) -> None:
        """Submits the work, on what its arrays now hold. A device's batch does not wait for it."""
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
