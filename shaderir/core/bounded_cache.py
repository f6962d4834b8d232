"""A cache that holds the entries which were used last. For a pure function, use `functools.lru_cache`."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V")


class BoundedCache(Generic[_K, _V]):
    """Threads may share one without a lock. If two miss the same key at once, each makes a value."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[_K, _V] = OrderedDict()

    def get(self, key: _K) -> _V | None:
        try:
            self._entries.move_to_end(key)
            return self._entries[key]
        except KeyError:
            return None

    def put(self, key: _K, value: _V) -> _V:
        """Keeps and returns `value`. A full cache drops the entry that has gone unused the longest."""
        self._entries[key] = value
        with suppress(KeyError):  # Another thread may have dropped entries meanwhile.
            self._entries.move_to_end(key)
            while len(self._entries) > self._capacity:
                self._entries.popitem(last=False)
        return value

    def get_or_make(self, key: _K, make: Callable[[], _V]) -> _V:
        found = self.get(key)
        return self.put(key, make()) if found is None else found

    def values(self) -> list[_V]:
        return list(self._entries.values())

    def clear(self) -> None:
        self._entries.clear()

    def __len__(self) -> int:
        return len(self._entries)
