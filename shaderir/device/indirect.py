"""Dispatches whose size is in a device array."""

import struct
from functools import cache
from pathlib import Path

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device.array import DeviceArray
from shaderir.host.grids import Grid


def check_counts(counts: DeviceArray) -> None:
    if counts.dtype not in (np.uint32, np.int32) or counts.ndim > 1 or not 1 <= counts.size <= 3:
        raise ArgumentError(f"the size of an indirect dispatch is one to three uint32 values, not {counts!r}")


def indirect_grid(counts: DeviceArray, per_workgroup: Grid) -> DeviceArray:
    """Three numbers of workgroups that are safe to dispatch, computed on the device."""
    device = counts.device
    grid = device.empty(3, np.uint32)
    rule = struct.pack("<3I4x3I4x", *per_workgroup, *device.info.limits["maxComputeWorkGroupCount"])
    kernel = device._own_kernel(_source(), "indirect_grid", "indirect.wgsl")
    kernel.dispatch(1, rule=rule, counts=counts.view(np.uint32), grid=grid)
    return grid


@cache
def _source() -> str:
    return Path(__file__).with_suffix(".wgsl").read_text(encoding="utf-8")
