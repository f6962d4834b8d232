"""Large weights stay in their files, so that the copy on the device is the only one in memory."""

from __future__ import annotations

import mmap
import os
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from shaderir.device import Device, DeviceArray
from shaderir.graph.nodes import GraphError
from shaderir.ops.arguments import NumPyArray

MAPPED_FROM = 2**24  # Bytes. A smaller file is read at once, and may change or go afterwards.
_UPLOADED_AT_ONCE = 2**21


class MappedFile(mmap.mmap):
    """A read-only view of a file. Deleting the file, or moving another over it, does it no harm."""

    def __new__(cls, descriptor: int, name: str) -> MappedFile:
        return super().__new__(cls, descriptor, 0, access=mmap.ACCESS_READ)

    def __init__(self, descriptor: int, name: str) -> None:
        self._name, self._descriptor = name, os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._version = self._current_version()

    def check_unchanged(self) -> None:
        if self._current_version() != self._version:
            raise GraphError(f"{self._name} has been written to since the model was loaded; load it again")

    def release_pages(self) -> None:
        """What was read leaves the process's memory. It is read again if it is needed."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self.madvise(mmap.MADV_DONTNEED)

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns


def contents_of(path: str | os.PathLike[str]) -> bytes | MappedFile:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size < MAPPED_FROM:
            return file.read()
        return MappedFile(file.fileno(), os.fspath(path))


def file_of(array: Any) -> MappedFile | None:
    """The file that an array is a view of."""
    while isinstance(array, np.ndarray):
        array = array.base
    source = array.obj if isinstance(array, memoryview) else array
    return source if isinstance(source, MappedFile) else None


def check_readable(arrays: Iterable[Any]) -> None:
    """Call it before reading weights. A file that has changed would give other numbers, or a crash."""
    for file in set(filter(None, map(file_of, arrays))):
        file.check_unchanged()


def uploaded(array: NumPyArray, device: Device, memory: DeviceArray | None = None) -> DeviceArray:
    """The array's bytes on the device, in C order: at the start of `memory`, or else in new memory.

    Only a small part of a file is in the host's memory at a time.
    """
    file = file_of(array)
    if file is not None:
        file.check_unchanged()
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    # Nothing can be written in parts inside a batch.
    if memory is None and (file is None or device.recording):
        return device.array(data)
    target = device.empty(data.shape, np.uint8) if memory is None else memory[: data.size]
    for start in range(0, data.size, _UPLOADED_AT_ONCE):
        part = slice(start, start + _UPLOADED_AT_ONCE)
        target[part] = data[part]
        if file is not None:
            file.release_pages()
    return target
