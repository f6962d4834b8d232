"""Pads, unpads and transposes on the device, for arrays that are not laid out as their binding is."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from shaderir.core.layout import round_up
from shaderir.device.array import DeviceArray
from shaderir.device.batch import Batch
from shaderir.host.placement import BYTE, Leaf
from shaderir.vk_runtime.errors import UnsupportedError

_AXES = 32  # As in the shader. Each has two elements or more, so no binding holds more.


@cache
def _source() -> str:
    return Path(__file__).with_suffix(".wgsl").read_text(encoding="utf-8")


def repack(
    what: str, array: DeviceArray, leaves: Sequence[Leaf], packed: DeviceArray, inwards: bool
) -> Batch:
    """The work, not yet run, that copies the array into `packed` in WGSL's layout, or back out of it."""
    device = array.device
    limits = device.info.limits
    slot, start, size = array._region
    lead = (slot.offset + start) % max(4, limits["minStorageBufferOffsetAlignment"])
    ends = [_words(array, start - lead, lead + size), _words(packed, 0, packed.nbytes)]
    if (span := max(end.nbytes for end in ends)) > limits["maxStorageBufferRange"]:
        raise UnsupportedError(
            f"{what} must be rearranged over {span:,} bytes, but the device binds at most "
            f"{limits['maxStorageBufferRange']:,} (maxStorageBufferRange); take a slice at a time"
        )
    way = 1 if inwards else -1
    source, destination = ends[::way]
    with device.batch(run=False) as batch:
        for leaf in leaves:
            offsets = (lead + leaf.host_offset, leaf.offset)[::way]
            strides = (array.strides + leaf.host_strides, leaf.strides)[::way]
            axes = [axis for axis in zip(leaf.shape, *strides, strict=True) if axis[0] > 1]
            unit = math.gcd(
                4, leaf.dtype.itemsize, *offsets, *(stride for axis in axes for stride in axis[1:])
            )
            if unit < leaf.dtype.itemsize:
                axes.append((leaf.dtype.itemsize // unit, unit, unit))
            count = math.prod(axis[0] for axis in axes)
            walk = np.zeros((1 + _AXES, 4), np.uint32)
            walk[0] = count, len(axes), *offsets
            for row, axis in zip(walk[1:], reversed(axes), strict=False):
                row[:3] = axis
            kernel = device.kernel(_source(), overrides={"unit": unit}, path="repack.wgsl")
            kernel.launch(count, walk=walk, source=source, destination=destination)
    return batch


def _words(array: DeviceArray, offset: int, size: int) -> DeviceArray:
    """Slots are whole words, so rounding up stays inside the array's own."""
    return DeviceArray(array.device, array._memory, (round_up(size, 4),), BYTE, (1,), offset, True)
