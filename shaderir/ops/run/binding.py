"""Puts arrays behind the buffers of a plan."""

from __future__ import annotations

import mmap
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from shaderir.device import Device, DeviceArray
from shaderir.host.strides import Shape, c_strides
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.plan.memory import VECTOR_BYTES, Role, Sharing
from shaderir.ops.plan.plan import Plan
from shaderir.ops.plan.tensor import Tensor, ceil_div

Memory: TypeAlias = dict[int, DeviceArray]  # The bytes behind each buffer of a plan.


def allocate(device: Device, nbytes: int) -> DeviceArray:
    """Bytes for a buffer, in whole vectors."""
    return device.empty((_in_vectors(nbytes),), np.uint8)


def allocate_briefly(device: Device, nbytes: int) -> DeviceArray:
    """As `allocate`. On a CPU driver the host lends the memory, as the pool and the driver would keep it."""
    if device.info.is_cpu and device.host_visible:
        with suppress(OSError):
            pages = mmap.mmap(-1, _in_vectors(nbytes), access=mmap.ACCESS_COPY)
            return device.borrow(np.frombuffer(pages, np.uint8))
    return allocate(device, nbytes)


def placed(sharing: Sharing, blocks: Memory) -> Memory:
    """Each shared buffer's memory, which runs to the end of its block."""
    places = set(sharing.places.values())
    views = {(block, start): blocks[block][start:] if start else blocks[block] for block, start in places}
    return {buffer: views[place] for buffer, place in sharing.places.items()}


def _in_vectors(nbytes: int) -> int:
    return ceil_div(max(nbytes, 1), VECTOR_BYTES) * VECTOR_BYTES


def tables_of(plan: Plan) -> dict[int, NumPyArray]:
    """The bytes of each buffer that is a table."""
    buffers = enumerate(plan.buffers)
    return {i: np.frombuffer(buffer.contents, np.uint8) for i, buffer in buffers if buffer.role is Role.TABLE}


def bytes_of(array: DeviceArray) -> DeviceArray:
    """The memory from an array's first element to its last."""
    return array.span().view(np.uint8)


def memory_of(array: DeviceArray, tensor: Tensor) -> DeviceArray:
    """The bytes that the tensor's offset counts from.

    An eager call is planned for its arrays' own offsets. A graph is planned once, for an offset of 0.
    """
    return array.base.view(np.uint8) if tensor.offset else bytes_of(array)


def packed_strides(array: NumPyArray) -> Shape:
    """The strides, in elements, once gaps are closed. Axes keep their order, so a transpose needs no copy."""
    if array.flags.c_contiguous:
        return c_strides(array.shape, 1)
    strides, step = [0] * array.ndim, 1
    for axis in sorted(range(array.ndim), key=lambda axis: (abs(array.strides[axis]), -axis)):
        if array.strides[axis]:
            strides[axis] = step
            step *= array.shape[axis]
    return tuple(strides)


def packed(array: NumPyArray, tensor: Tensor) -> NumPyArray:
    """The array's elements as the tensor lays them out. Only gaps or a foreign byte order cost a copy."""
    if not tensor.contiguous:
        array = array[tuple(slice(None if stride else 1) for stride in tensor.strides)]
        array = array.transpose(sorted(range(array.ndim), key=lambda axis: -tensor.strides[axis]))
    return np.ascontiguousarray(array, tensor.dtype).reshape(-1)
