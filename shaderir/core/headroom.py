"""The two process-wide settings that an unusually deep or large shader borrows. Others change nothing."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Self

ORDINARY_LEVELS = 40  # Nesting that any caller's stack is taken to have room for.
FRAMES_PER_LEVEL = 6  # The most that any of our walks uses for a level of blocks or types.
SPARE_FRAMES = 150  # For the calls that lead to a walk, and those at its leaves.
# A user's code may recurse through C. An 8 MiB stack holds this many frames of the hungriest kind, `sorted`.
MOST_FRAMES_FOR_USERS = 3000

LARGE_TEXT = 200_000  # Characters, or bytes of SPIR-V.
LARGE_MODULE = 20_000  # Instructions.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


class _Setting:
    """A number that is raised while anyone needs more. Whatever the host sets meanwhile is what remains."""

    def __init__(self, read: Callable[[], int], write: Callable[[int], None]) -> None:
        self._read, self._write = read, write
        self._lock = threading.RLock()
        self._needs: dict[Headroom, int] = {}
        self._chosen_by_host = self._last_seen = read()

    def borrow(self, holder: Headroom, least: int) -> None:
        with self._lock:
            self._needs[holder] = least
            self._settle()

    def give_back(self, holder: Headroom) -> None:
        if holder in self._needs:
            with self._lock:
                del self._needs[holder]
                self._settle()

    def _settle(self) -> None:
        current = self._read()
        if current != self._last_seen:
            self._chosen_by_host = current
        self._last_seen = max([self._chosen_by_host, *self._needs.values()])
        if self._last_seen != current:
            self._write(self._last_seen)


_RECURSION_LIMIT = _Setting(lambda: sys.getrecursionlimit(), lambda limit: sys.setrecursionlimit(limit))
_COLLECTOR_THRESHOLD = _Setting(lambda: gc.get_threshold()[0], lambda count: gc.set_threshold(count))


class Headroom:
    """`with Headroom(levels):` lets code recurse through so many levels of blocks or types.

    Only calls from Python straight to Python stay off the C stack, so such code must not recurse through
    `map`, `sorted` or other C functions. For a `large` input the cycle collector runs less often, as it
    would scan the growing graph again and again and find nothing.
    """

    def __init__(self, levels: int = 0, *, large: bool = False, most_frames: int = sys.maxsize) -> None:
        self.levels = levels
        self._large = large
        self._most_frames = most_frames
        self._frames_below = 0

    def __enter__(self) -> Self:
        if self._large and gc.get_threshold()[0]:  # A threshold of 0 has turned the collector off.
            _COLLECTOR_THRESHOLD.borrow(self, _ALLOCATIONS_BETWEEN_COLLECTIONS)
        self._reserve()
        return self

    def __exit__(self, *_: object) -> None:
        _RECURSION_LIMIT.give_back(self)
        _COLLECTOR_THRESHOLD.give_back(self)

    def deepen(self, levels: int) -> None:
        """For a reader, which learns how deep its input is as it goes."""
        if levels > self.levels:
            self.levels = levels
            self._reserve()

    def for_users(self) -> Headroom:
        """As much of this room as leaves runaway recursion a RecursionError, and not a crash."""
        return Headroom(self.levels, large=self._large, most_frames=MOST_FRAMES_FOR_USERS)

    def _reserve(self) -> None:
        if self.levels > ORDINARY_LEVELS:
            self._frames_below = self._frames_below or _frames_in_use()
            needed = self._frames_below + FRAMES_PER_LEVEL * self.levels + SPARE_FRAMES
            _RECURSION_LIMIT.borrow(self, min(needed, self._most_frames))


def _frames_in_use() -> int:
    count = 0
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        count, frame = count + 1, frame.f_back
    return count
