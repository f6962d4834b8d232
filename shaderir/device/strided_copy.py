"""Copies between strided views on the device, for any dtype, rank and size."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from shaderir.core.layout import round_up
from shaderir.host.strides import Shape, extent, merged_axes
from shaderir.vk_runtime.commands import RunPipeline
from shaderir.vk_runtime.regions import Region

if TYPE_CHECKING:
    from shaderir.device.batch import Work
    from shaderir.device.device import Device
    from shaderir.device.kernel import Kernel
    from shaderir.vk_runtime.memory import Slot

_MOST_AXES = 32  # As in the shader. Each axis has two items or more, so no binding holds more axes.
_WALK_BYTES = 16 * (2 + _MOST_AXES)
_THREADS = 64
_STEPS_ON_A_CPU, _STEPS_ON_A_GPU = 64, 16
_SHORTEST_LOOP = 8
_WIDEST_ITEM = 16
_LARGEST_WINDOW = 1 << 31  # The shader counts bytes in a u32.
_GRID_WIDTH = 65535  # Every device allows this many workgroups along x.


class _ItemType(NamedTuple):
    name: str
    feature: str | None = None  # What the device must offer to store one.


_ITEM_TYPES = {
    1: _ItemType("u8", "storageBuffer8BitAccess"),
    2: _ItemType("u16", "storageBuffer16BitAccess"),
    4: _ItemType("u32"),
    8: _ItemType("vec2u"),
    16: _ItemType("vec4u"),
}


class View(NamedTuple):
    """Where the elements lie in a slot, in bytes."""

    slot: Slot
    offset: int
    strides: Shape


def add_strided_copy(
    work: Work, device: Device, shape: Shape, itemsize: int, source: View, target: View
) -> None:
    """Adds the commands to `work`. The views must share no memory, and the target must not be broadcast."""
    if 0 in shape:
        return
    # The bytes of an element are one more axis. Following the target's order keeps the writes together.
    order = sorted(range(len(shape)), key=lambda axis: -target.strides[axis])
    layouts = [(*(view.strides[axis] for axis in order), 1) for view in (source, target)]
    sizes, (source_strides, target_strides) = merged_axes(
        (*(shape[axis] for axis in order), itemsize), layouts
    )
    views = source._replace(strides=source_strides), target._replace(strides=target_strides)

    limits = device.info.limits
    alignment = max(_WIDEST_ITEM, limits["minStorageBufferOffsetAlignment"])
    largest = min(limits["maxStorageBufferRange"], _LARGEST_WINDOW) - alignment - _WIDEST_ITEM
    for piece_sizes, piece_views in _pieces(sizes, views, largest):
        _add_piece(work, device, piece_sizes, piece_views, alignment)


def _pieces(sizes: Shape, views: tuple[View, ...], largest: int) -> Iterator[tuple[Shape, tuple[View, ...]]]:
    """Halves the axis that reaches furthest, until each view of a piece fits in one binding."""
    if all(extent(sizes, view.strides, 1) <= largest for view in views):
        yield sizes, views
        return
    axis = max(range(len(sizes)), key=lambda i: (sizes[i] - 1) * max(view.strides[i] for view in views))
    half = 1 << (sizes[axis] - 1).bit_length() - 1  # A power of two, so that both halves stay aligned.
    for start, size in ((0, half), (half, sizes[axis] - half)):
        moved = tuple(view._replace(offset=view.offset + start * view.strides[axis]) for view in views)
        yield from _pieces((*sizes[:axis], size, *sizes[axis + 1 :]), moved, largest)


class _Axis(NamedTuple):
    size: int
    source_stride: int
    target_stride: int


def _add_piece(work: Work, device: Device, sizes: Shape, views: tuple[View, ...], alignment: int) -> None:
    # A binding must start at an aligned place, so each view begins some bytes into its window.
    leads = [(view.slot.offset + view.offset) % alignment for view in views]
    windows: list[Region] = [
        (view.slot, view.offset - lead, round_up(lead + extent(sizes, view.strides, 1), 4))
        for view, lead in zip(views, leads, strict=True)
    ]
    byte_axes = [_Axis(*axis) for axis in zip(sizes, views[0].strides, views[1].strides, strict=True)]
    item_bytes, axes = _in_items(byte_axes, leads)

    looped = _axis_to_loop_over(axes, device.info.is_cpu)
    spread = [axis for axis in reversed(axes) if axis is not looped]
    steps = _STEPS_ON_A_CPU if device.info.is_cpu else _STEPS_ON_A_GPU
    threads = math.prod(axis.size for axis in spread) * -(-looped.size // steps)

    words = [threads, len(spread), *(lead // item_bytes for lead in leads)]
    for axis in (looped, *spread):
        words += axis.size, 0, axis.source_stride, axis.target_stride
    walk = work.add_uniform(device, struct.pack(f"<{len(words)}I", *words).ljust(_WALK_BYTES, b"\0"))
    groups = -(-threads // _THREADS)
    rows = -(-groups // _GRID_WIDTH)
    grid = -(-groups // rows), rows, 1
    work.commands.append(
        RunPipeline(_kernel(device, item_bytes, steps)._pipeline, (walk, *windows), b"", grid)
    )


def _in_items(axes: list[_Axis], offsets: list[int]) -> tuple[int, list[_Axis]]:
    """The widest item that the copy can move at once, and its axes counted in such items instead of bytes."""
    axes = [axis for axis in axes if axis.size > 1]
    has_dense_axis = axes and axes[-1].source_stride == axes[-1].target_stride == 1
    dense_bytes = axes.pop().size if has_dense_axis else 1
    strides = [stride for axis in axes for stride in (axis.source_stride, axis.target_stride)]
    width = math.gcd(_WIDEST_ITEM, dense_bytes, *offsets, *strides)
    counted = [_Axis(size, source // width, target // width) for size, source, target in axes]
    if dense_bytes > width:
        counted.append(_Axis(dense_bytes // width, 1, 1))
    return width, counted


def _axis_to_loop_over(axes: list[_Axis], is_cpu: bool) -> _Axis:
    """The source's fastest axis, if it is long enough, so that a thread reads whole cache lines.

    On a GPU the target's fastest axis, the last, is left to neighbouring threads, whose writes then coalesce.
    """
    choices = axes if is_cpu or len(axes) == 1 else axes[:-1]
    return min(
        choices, key=lambda axis: (axis.size < _SHORTEST_LOOP, axis.source_stride), default=_Axis(1, 0, 0)
    )


def _kernel(device: Device, item_bytes: int, steps: int) -> Kernel:
    item, entry_point = _ITEM_TYPES[item_bytes], "copy_items"
    if item.feature and item.feature not in device.info.features:
        item, entry_point = _ITEM_TYPES[4], "copy_parts_of_words"
    source = _source(item, item_bytes, steps)
    return device._own_kernel(source, entry_point, "strided_copy.wgsl")


@cache
def _source(item: _ItemType, item_bytes: int, steps: int) -> str:
    constants = f"const ITEM_BYTES = {item_bytes}u; const THREADS = {_THREADS}u; const STEPS = {steps}u;"
    text = Path(__file__).with_suffix(".wgsl").read_text(encoding="utf-8")
    return f"enable shaderir_narrow_integers; alias Item = {item.name}; {constants} {text}"
