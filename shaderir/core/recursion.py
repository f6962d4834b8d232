"""Room on Python's stack for the deepest nesting that our limits allow."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FRAMES = 60_000
_lock = threading.Lock()
_saved_limits: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raises the recursion limit until the last user leaves. Also a decorator: `@deep_recursion()`.

    Only calls from Python straight to Python stay off the C stack, so code that recurses on nesting
    must not do it through generators, `map` or other C functions.
    """
    with _lock:
        _saved_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_FRAMES, _saved_limits[-1]))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_saved_limits.pop())
