"""Keeps on disk what onnx has said about nodes.

The first question makes onnx build the schemas of all its operators, and its evaluator imports them all.
That takes over 20 MB for as long as the process lives. A model that has run before needs neither.
"""

from __future__ import annotations

import atexit
import pickle
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from shaderir.core.bounded_cache import BoundedCache
from shaderir.core.cache import cache_dir
from shaderir.device.cache import DiskCache
from shaderir.graph.onnx.model import import_onnx

_Answer = TypeVar("_Answer")
_SIZE_LIMIT, _LARGEST_ANSWER = 64 << 20, 1 << 20
_recent: BoundedCache[str, bytes] = BoundedCache(64)  # The layers of a model ask the same again and again.


def remembered(question: object, ask: Callable[[], _Answer]) -> _Answer:
    """What `ask` returns, or has returned in another process. An error is not remembered.

    The text of `question` must tell all that the answer depends on, apart from the version of onnx.
    """
    key = ascii((import_onnx().__version__, question))
    if stored := _recent.get(key) or _disk_cache().get(key):
        answer: _Answer = pickle.loads(_recent.put(key, stored))
        return answer
    answer = ask()
    if _size_of(answer) <= _LARGEST_ANSWER:
        _disk_cache().put(key, _recent.put(key, pickle.dumps(answer)))
    return answer


def _size_of(answer: object) -> int:
    return sum(getattr(x, "nbytes", 0) for x in answer) if isinstance(answer, list) else 0


@cache
def _disk_cache() -> DiskCache:
    disk = DiskCache(cache_dir() / "onnx", _SIZE_LIMIT)
    atexit.register(disk.close)
    return disk
