"""The interpreter's batches, which record work and replay it as a device's do."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError
from shaderir.host.arrays import Timing
from shaderir.host.values import share_memory


class _Work(NamedTuple):
    run: Callable[[], object]
    reads: Sequence[NDArray[Any]]
    writes: Sequence[NDArray[Any]]
    name: str | None  # Of a dispatch.


class Recorder(threading.local):
    """Does work at once, or adds it to the batch that this thread has open."""

    def __init__(self) -> None:
        self.open: list[InterpretedBatch] = []

    def do(
        self,
        run: Callable[[], object],
        reads: Sequence[NDArray[Any]],
        writes: Sequence[NDArray[Any]],
        name: str | None = None,
    ) -> None:
        if self.open:
            self.open[-1]._add([_Work(run, reads, writes, name)])
        else:
            run()

    def before_host_read(self, data: NDArray[Any]) -> None:
        if _meets(data, (array for batch in self.open for work in batch._work for array in work.writes)):
            raise ArgumentError("cannot read an array that the open batch writes; do so after the batch")
        for batch in self.open:
            batch._reads.append((data, data.tobytes()))

    def before_host_write(self, data: NDArray[Any]) -> None:
        pending = [work for batch in self.open for work in batch._work]
        if _meets(data, (array for work in pending for array in (*work.reads, *work.writes))):
            raise ArgumentError("cannot write an array that the open batch uses; do so after the batch")


def _meets(data: NDArray[Any], others: Iterable[NDArray[Any]]) -> bool:
    return any(share_memory(data, other) for other in others)


class InterpretedBatch:
    """Records within its `with` block, as a device's batch does. Its timings are the interpreter's own."""

    def __init__(self, recorder: Recorder, run: bool, timed: bool) -> None:
        self._recorder, self._run_at_end, self._timed = recorder, run, timed
        self._work: list[_Work] = []
        self._reads: list[tuple[NDArray[Any], bytes]] = []  # What the host read meanwhile, and its values.
        self._reads_relied_on = 0
        self._timings: list[Timing] | None = None
        self._entered = self._complete = False

    def __enter__(self) -> Self:
        if self._entered:
            raise ArgumentError("a batch is recorded once; replay it with run(), or make another")
        self._entered = True
        self._recorder.open.append(self)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._recorder.open.remove(self)
        del self._reads[self._reads_relied_on :]
        self._complete = failure is None
        if self._complete and self._run_at_end:
            self._submit()

    def _add(self, work: Sequence[_Work]) -> None:
        self._work += work
        self._reads_relied_on = len(self._reads)

    @property
    def dispatch_count(self) -> int:
        return sum(work.name is not None for work in self._work)

    def run(self) -> None:
        """Runs the work again, on what its arrays now hold."""
        if not self._complete:
            raise ArgumentError("a batch can run only once its `with` block has ended without an error")
        if any(data.tobytes() != values for data, values in self._reads):
            raise ArgumentError(
                "this batch cannot run: the host read an array while it was recorded, and the contents have "
                "changed since; record the batch again"
            )
        self._submit()

    def _submit(self) -> None:
        if self._recorder.open:
            self._recorder.open[-1]._add(self._work)
            return
        self._timings = []
        for work in self._work:
            start = perf_counter()
            work.run()
            if work.name is not None:
                self._timings.append(Timing(work.name, perf_counter() - start))

    def wait(self) -> None:
        """A run has ended when it returns."""

    def timings(self) -> list[Timing]:
        if not self._timed or self._timings is None:
            raise ArgumentError("this batch has no timings; make it with batch(timed=True), and run it")
        return list(self._timings)
