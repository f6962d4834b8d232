"""Keeps Python's cycle collector out of work that builds a large graph and drops little of it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_collector() -> Iterator[None]:
    """Also a decorator. On a large shader the collector's fruitless scans would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
