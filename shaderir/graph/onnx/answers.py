"""Keeps on disk what onnx has said about nodes.

The first such question makes onnx build the schemas of all its operators, which take 8 MB for as long as
the process lives. A model that was loaded before needs none of them.
"""

from __future__ import annotations

import atexit
import pickle
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from shaderir.core.cache import cache_dir
from shaderir.device.cache import DiskCache
from shaderir.graph.onnx.model import import_onnx

_Answer = TypeVar("_Answer")
_SIZE_LIMIT = 16 << 20


def remembered(question: object, ask: Callable[[], _Answer]) -> _Answer:
    """What `ask` returns, or has returned in another process. An error is not remembered.

    The text of `question` must tell all that the answer depends on, apart from the version of onnx.
    """
    disk, key = _disk_cache(), (import_onnx().__version__, question)
    if stored := disk.get(key):
        answer: _Answer = pickle.loads(stored)
    else:
        answer = ask()
        disk.put(key, pickle.dumps(answer))
    return answer


@cache
def _disk_cache() -> DiskCache:
    disk = DiskCache(cache_dir() / "onnx", _SIZE_LIMIT)
    atexit.register(disk.close)
    return disk
