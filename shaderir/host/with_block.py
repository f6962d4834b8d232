"""Tells whether a `with` block is still running, even if its `__exit__` never got to run.

Python may raise KeyboardInterrupt on entering any function, so no `__exit__` can be sure to clean up. But a
`with` statement looks `__exit__` up before it calls `__enter__`, and holds the result until the block is
left. If that result is a new object, a weak reference to it lives exactly as long as the block.
"""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any


class WatchedExit:
    """Decorates `__exit__`. Each lookup leaves a weak reference in the instance's `_block`."""

    def __init__(self, method: Callable[..., None]) -> None:
        self._method = method

    def __get__(self, instance: Any, owner: type | None = None) -> Callable[..., None]:
        if instance is None:
            return self._method
        bound = partial(self._method, instance)
        instance._block = weakref.ref(bound)
        return bound
