"""One dispatch's arguments: checked first, and then given places in device memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.core.layout import round_up, runtime_array, size_of
from shaderir.core.types import Space
from shaderir.device.array import DeviceArray
from shaderir.device.batch import Work
from shaderir.device.strided_copy import View, add_strided_copy
from shaderir.device.texture_arguments import TextureArgument
from shaderir.host.addresses import LARGEST_BUFFER
from shaderir.host.bindings import Binding
from shaderir.host.placement import NeedsConversionError, Placement, place
from shaderir.host.values import (
    HostValue,
    aliasing_error,
    check_aliasing,
    check_not_broadcast,
    first_fitting,
    pack_scalars,
    share_memory,
)
from shaderir.vk_runtime.commands import Copy
from shaderir.vk_runtime.errors import UnsupportedError
from shaderir.vk_runtime.info import DeviceInfo
from shaderir.vk_runtime.regions import Region, overlap
from shaderir.vk_runtime.requirements import RANGE_LIMITS

if TYPE_CHECKING:
    from shaderir.device.device import Device
    from shaderir.vk_runtime.images import ImageDescriptor
    from shaderir.vk_runtime.memory import Allocation


class Port:
    """A buffer binding, with the sizes and limits that each dispatch checks worked out beforehand."""

    __slots__ = ("alignment", "binding", "fixed_size", "largest", "name", "type", "uniform", "writable")

    def __init__(self, binding: Binding, device: DeviceInfo, by_address: bool = False) -> None:
        self.binding, self.name, self.type = binding, binding.name, binding.type
        self.writable = binding.writable
        self.uniform = binding.space is Space.UNIFORM
        # Shaders and drivers read whole vectors and words. A slot always has room to round a size up to one.
        unit = 16 if self.uniform else 4
        types = binding.type, *binding.aliases
        self.fixed_size = 0 if any(map(runtime_array, types)) else round_up(max(map(size_of, types)), unit)
        self.largest: int = LARGEST_BUFFER if by_address else device.limits[RANGE_LIMITS[binding.space]]
        self.alignment: int = max(unit, device.limits[f"min{binding.space.title()}BufferOffsetAlignment"])

    def place(self, array: DeviceArray) -> Placement:
        try:
            if self.binding.aliases:
                return first_fitting(
                    self.binding, lambda type_: place(self.name, type_, array.dtype, array.shape)
                )
            return place(self.name, self.type, array.dtype, array.shape)
        except NeedsConversionError as error:
            raise ArgumentError(f"{error} before it goes to the device") from None

    def too_large(self, nbytes: int) -> UnsupportedError:
        return UnsupportedError(
            f"'{self.name}' is given {nbytes:,} bytes, but the device binds at most {self.largest:,} "
            f"({RANGE_LIMITS[self.binding.space]}); bind a slice at a time"
        )


def immediate_bytes(binding: Binding, size: int, value: object) -> bytes:
    if type(value) is not bytes or len(value) < size:
        if isinstance(value, DeviceArray):
            raise ArgumentError(f"'{binding.name}' is an immediate, so it takes a value from the host")
        value = pack_scalars(binding.type, value) or HostValue(binding, value).pack().tobytes()
    return value[:size].ljust(round_up(size, 4), b"\0")


def plain_regions(
    device: Device, ports: Sequence[Port], arguments: Mapping[str, Any]
) -> tuple[Region, ...] | None:
    """The short way, for device arrays that lie apart and bind as they are. Anything else needs a `Call`."""
    regions: list[Region] = []
    for port in ports:
        array = arguments[port.name]
        if type(array) is not DeviceArray or array.device is not device or array._memory.borrowed:
            return None
        slot, size = array._memory.slot, port.fixed_size or array.nbytes
        direct = port.place(array).direct and array.is_contiguous
        if not direct or array.offset % port.alignment or size > port.largest:
            return None
        region = slot, array.offset, size
        for other in regions:
            if other[0] is slot and overlap(region, other):
                return None
        regions.append(region)
    return tuple(regions)


class Call:
    """The constructor checks every argument and touches nothing. `bind` then uploads and copies."""

    __slots__ = ("_arrays", "_hosts", "_results", "_textures", "after", "before", "device")

    def __init__(
        self,
        device: Device,
        ports: Sequence[Port],
        arguments: Mapping[str, object],
        textures: Sequence[TextureArgument],
    ) -> None:
        self.device, self._textures = device, textures
        self._arrays: list[tuple[Port, DeviceArray, Placement, Region]] = []
        self._hosts: list[tuple[Port, HostValue]] = []
        for port in ports:
            value = arguments[port.name]
            if isinstance(value, DeviceArray):
                placement = port.place(value)
                self._check_array(port, value)
                self._arrays.append((port, value, placement, value._region))
                nbytes = placement.nbytes
            else:
                if port.writable and device.recording:
                    raise ArgumentError(
                        f"'{port.name}' is read_write, so in a batch it needs a device array: "
                        "make one with device.array, and read it afterwards with .numpy()"
                    )
                self._hosts.append((port, host := HostValue(port.binding, value)))
                nbytes = host.nbytes
            if nbytes > port.largest and not port.fixed_size:
                raise port.too_large(nbytes)
        if len(self._hosts) > 1:
            check_aliasing(host for _, host in self._hosts)
        for index, texture in enumerate(textures):
            if texture.binding.writable and texture.array is not None:
                self._check_unshared(texture, textures[:index])
        self._results: list[tuple[HostValue, Allocation]] = []
        self.before, self.after = Work(), Work()  # Around the dispatch itself.

    def _check_array(self, port: Port, array: DeviceArray) -> None:
        self.device._check_owns(port.name, array.device, "an array")
        if not port.writable:
            return
        if array._memory.read_only:
            raise ArgumentError(f"'{port.name}' is read_write, but the array borrows read-only memory")
        check_not_broadcast(port.name, array.shape, array.strides)
        for other, earlier, _, _ in self._arrays:
            if other.writable and earlier._shares_memory(array):
                raise aliasing_error(other.binding, port.binding)

    def _check_unshared(self, texture: TextureArgument, earlier: Sequence[TextureArgument]) -> None:
        """An array that is written as a texture must not be written through another variable too."""
        others = [
            *((other.binding, other.array) for other in earlier),
            *((port.binding, array) for port, array, _, _ in self._arrays),
            *((port.binding, array) for port, host in self._hosts for _, _, array in host.parts),
        ]
        for binding, array in others:
            if binding.writable and _share(array, texture.array):
                raise aliasing_error(binding, texture.binding)

    def bind_images(self) -> tuple[ImageDescriptor, ...]:
        return tuple(texture.bind(self.before, self.after) for texture in self._textures)

    def bind(self) -> dict[Port, Region]:
        """Uploads host values, and fills `before` and `after` with the copies that device arrays need."""
        regions = {}
        written = [region for port, _, _, region in self._arrays if port.writable]
        for port, array, placement, region in self._arrays:
            self.before.used.append(array._memory)
            slot, offset, _ = region
            same_layout = placement.direct and array.is_contiguous
            usable = same_layout and not (slot.offset + offset) % port.alignment
            if usable and not port.writable:  # What is read must not change under the shader.
                for other in written:
                    usable = usable and not overlap(region, other)
            if not usable:
                slot, offset, _ = self._stand_in(port, array, placement, same_layout)
            regions[port] = slot, offset, port.fixed_size or placement.nbytes
        for port, host in self._hosts:
            memory = self._upload(port, host)
            self.before.used.append(memory)
            if port.writable:
                self._results.append((host, memory))
            regions[port] = memory.slot, 0, port.fixed_size or host.nbytes
        return regions

    def _stand_in(self, port: Port, array: DeviceArray, placement: Placement, same_layout: bool) -> Region:
        """A copy in WGSL's layout to bind in place of the array. What is written to it is copied back."""
        packed = self.device.empty(placement.nbytes, "u1")
        self.before.used.append(packed._memory)
        if same_layout:
            self.before.commands.append(Copy(array._region, packed._region))
            if port.writable:
                self.after.commands.append(Copy(packed._region, array._region))
            return packed._region
        for leaf in placement.leaves:
            given = View(
                array._memory.slot, array.offset + leaf.host_offset, array.strides + leaf.host_strides
            )
            bound = View(packed._memory.slot, leaf.offset, leaf.strides)
            add_strided_copy(self.before, self.device, leaf.shape, leaf.dtype.itemsize, given, bound)
            if port.writable:
                add_strided_copy(self.after, self.device, leaf.shape, leaf.dtype.itemsize, bound, given)
        return packed._region

    def _upload(self, port: Port, host: HostValue) -> Allocation:
        context = self.device._context
        if port.uniform:
            return context.in_host_memory(host.nbytes, host.fill)
        # The caller's own memory is safe to use only if the dispatch is waited for, as it is when it has
        # NumPy outputs, and if no other argument can share that memory.
        if host.plain is not None and context.can_borrow(host.plain):
            outputs = [other for p, other in self._hosts if p.writable]
            alone = not self._arrays and not any(
                other is not host and other.overlaps(host) for other in outputs
            )
            if outputs and alone and (memory := context.borrow(host.plain)):
                return memory
        return context.upload(host.nbytes, host.fill)

    def read_back(self) -> None:
        for host, memory in self._results:
            data = self.device._context.read(memory, 0, host.nbytes)
            if not memory.borrowed:
                host.unpack(data)
        for texture in self._textures:
            texture.read_back()


def _share(first: object, second: object) -> bool:
    if isinstance(first, DeviceArray) and isinstance(second, DeviceArray):
        return first._shares_memory(second)
    return isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and share_memory(first, second)
