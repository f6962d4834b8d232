"""Runs the subgroups of a workgroup one at a time, each until it waits.

A subgroup may wait deep inside calls and loops, so each has a thread to keep its place. Only one of the
threads runs at any time, and the order is fixed by the caller, so a run can be repeated.
"""

import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any

from shaderir.ir import Instruction


class _Cancelled(BaseException):
    """Unwinds a subgroup's thread when another has failed, or the caller was interrupted."""


class SubgroupTurns:
    def __init__(self, count: int) -> None:
        self.shared: dict[Instruction, Any] = {}
        self._may_run = [threading.Semaphore(0) for _ in range(count)]
        self._turn_ended = threading.Semaphore(0)
        self._current = 0
        self._at_barrier: list[int] = []
        self._runnable: list[int] = []
        self._failure: BaseException | None = None
        self._cancelled = False

    def run(self, subgroup: Callable[[int], None], arrange: Callable[[list[int]], Sequence[int]]) -> None:
        """Calls `subgroup` with each index. `arrange` orders those that have passed a barrier."""
        self._at_barrier = list(range(len(self._may_run)))
        try:
            for index in self._at_barrier:
                arguments = self._work, subgroup, index
                threading.Thread(target=copy_context().run, args=arguments, daemon=True).start()
            while self._at_barrier:
                self._runnable, self._at_barrier = list(arrange(sorted(self._at_barrier))), []
                while self._runnable:
                    self._current = self._runnable.pop(0)
                    self._may_run[self._current].release()
                    self._turn_ended.acquire()
                    if self._failure:
                        raise self._failure
        finally:
            self._cancelled = True
            for semaphore in self._may_run:
                semaphore.release()

    def wait_at_barrier(self) -> None:
        self._wait_in(self._at_barrier)

    def let_others_run(self) -> None:
        self._wait_in(self._runnable)

    def _wait_in(self, queue: list[int]) -> None:
        index = self._current
        queue.append(index)
        self._turn_ended.release()
        self._await_turn(index)

    def _await_turn(self, index: int) -> None:
        if not self._cancelled:
            self._may_run[index].acquire()
        if self._cancelled:
            raise _Cancelled

    def _work(self, subgroup: Callable[[int], None], index: int) -> None:
        try:
            self._await_turn(index)
            subgroup(index)
        except BaseException as error:
            self._failure = error
        self._turn_ended.release()
