"""The interpreter's batches, which record work and replay it as a device's do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError
from shaderir.host.arrays import Timing
from shaderir.host.batches import BaseBatch, note_upload, open_batch
from shaderir.host.values import share_memory


class Work(NamedTuple):
    """A dispatch, a copy or an arithmetic operation, and the memory that it uses."""

    run: Callable[[], object]
    reads: Sequence[NDArray[Any]]
    writes: Sequence[NDArray[Any]]
    name: str | None = None  # Of a dispatch.


def run_or_record(interpreter: object, work: Work) -> None:
    """Does the work at once, or adds it to the batch that this thread has open on the interpreter."""
    if batch := open_batch(interpreter):
        batch._add([work])
    else:
        work.run()


class InterpretedBatch(BaseBatch):
    """Records within its `with` block, as a device's batch does. Its timings are the interpreter's own."""

    def __init__(self, interpreter: object, run: bool, timed: bool) -> None:
        super().__init__(interpreter, run, timed)
        self._work: list[Work] = []
        self._timings: list[Timing] | None = None

    def _add(self, work: Sequence[Work]) -> None:
        self._work += work
        note_upload()

    def _conflicts_with(self, owner: Any, host_writes: bool) -> bool:
        if not hasattr(owner, "_data"):  # The owner belongs to a device, not to the interpreter.
            return False
        used = [data for step in self._work for data in step.writes]
        if host_writes:
            used += [data for step in self._work for data in step.reads]
        return any(share_memory(owner._data, data) for data in used)

    @property
    def dispatch_count(self) -> int:
        return sum(step.name is not None for step in self._work)

    def _submit(self) -> None:
        if outer := open_batch(self.device):
            outer._add(self._work)
            return
        self._timings = []
        for step in self._work:
            start = perf_counter()
            step.run()
            if step.name is not None:
                self._timings.append(Timing(step.name, perf_counter() - start))

    def wait(self) -> None:
        """A run has ended when it returns."""

    def timings(self) -> list[Timing]:
        if not self._timed or self._timings is None:
            raise ArgumentError("this batch has no timings; make it with batch(timed=True), and run it")
        return list(self._timings)
