"""What one dispatch gives its texture and sampler variables.

An array that is bound straight to a texture variable gets a texture of its own for that dispatch. It is
copied in before, and back afterwards if the shader may write it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError
from shaderir.core.types import Texture, TextureKind
from shaderir.device.array import DeviceArray
from shaderir.device.batch import Work
from shaderir.device.texture import DeviceSampler, DeviceTexture
from shaderir.host.bindings import Binding
from shaderir.host.textures import (
    Levels,
    TextureLayout,
    array_as_texture,
    check_sampler,
    check_shared,
    check_texture,
)
from shaderir.host.values import as_array, check_not_broadcast, copier
from shaderir.vk_runtime.commands import FillImage, ReadImage
from shaderir.vk_runtime.errors import UnsupportedError

if TYPE_CHECKING:
    from shaderir.device.device import Device
    from shaderir.vk_runtime.images import ImageDescriptor
    from shaderir.vk_runtime.memory import Allocation

_LARGEST_TEXEL = 16  # Bytes. A copy to or from an image must start at a whole texel.


class TextureArgument:
    """The value for a texture, a sampler, or both combined. The constructor checks it and touches nothing."""

    def __init__(self, device: Device, binding: Binding, value: object) -> None:
        self.device, self.binding = device, binding
        self.sampler: DeviceSampler | None = None
        self.texture: DeviceTexture | None = None
        self.array: NDArray[Any] | DeviceArray | None = None
        self.layout: TextureLayout | None = None
        self._levels: Levels = []
        self._result: Allocation | None = None
        if not isinstance(binding.type, Texture):
            self.sampler = self._checked_sampler(value)
            check_sampler(binding, self.sampler.state)
            return
        if binding.combined and isinstance(value, tuple) and len(value) == 2:
            value, self.sampler = value[0], self._checked_sampler(value[1])
        self.layout = self._take_texture(value)
        use = "store" if binding.type.kind is TextureKind.STORAGE else "sample"
        if use not in device.info.texture_formats[self.layout.format.name]:
            raise UnsupportedError(
                f"'{binding.name}' is given the format {self.layout.format}, "
                f"which {device.info.name} cannot {use}"
            )

    def _checked_sampler(self, value: object) -> DeviceSampler:
        if not isinstance(value, DeviceSampler):
            raise ArgumentError(
                f"'{self.binding.name}' needs a sampler from device.sampler(), not {type(value).__name__}"
            )
        self.device._check_owns(self.binding.name, value.device, "a sampler")
        return value

    def _take_texture(self, value: object) -> TextureLayout:
        binding, name = self.binding, self.binding.name
        if isinstance(value, DeviceTexture):
            self.device._check_owns(name, value.device, "a texture")
            check_texture(binding, value._layout)
            self.texture = value
            return value._layout
        if isinstance(value, DeviceArray):
            self.device._check_owns(name, value.device, "an array")
            self.array = value
            # Only the shape and dtype matter here, and NumPy does not touch the memory of unused zeros.
            host = np.zeros(value.shape, value.dtype)
            host.flags.writeable = not value._memory.read_only
        elif (found := as_array(name, value)) is None:
            raise ArgumentError(
                f"'{name}' is {binding.type} and needs an array, or a texture from device.texture(), "
                f"not {type(value).__name__}"
            )
        elif binding.writable and self.device.recording:
            raise ArgumentError(
                f"'{name}' is written, so in a batch it needs a texture: make one with device.texture, "
                "and read it afterwards with .numpy()"
            )
        else:
            self.array = host = found
        if binding.writable:
            check_not_broadcast(name, self.array.shape, self.array.strides)
        layout, self._levels = array_as_texture(binding, host)
        if layout.samples > 1 and isinstance(value, DeviceArray):
            raise ArgumentError(f"'{name}' is multisampled, so it cannot take a device array")
        return layout

    def bind(self, before: Work, after: Work) -> ImageDescriptor:
        from shaderir.vk_runtime.images import ImageDescriptor

        if self.binding.combined and self.sampler is None:
            self.sampler = self.device.sampler()
        sampler = self.sampler._sampler if self.sampler else None
        declared = self.binding.type
        if self.layout is None or not isinstance(declared, Texture):
            return ImageDescriptor(None, sampler=sampler)
        texture = self.texture or self._stand_in(self.layout, before, after)
        before.used.append(texture)
        levels = 1 if declared.kind is TextureKind.STORAGE else texture.levels
        return ImageDescriptor(texture._image, texture._image.view(declared.dimension, levels), sampler)

    def _stand_in(self, layout: TextureLayout, before: Work, after: Work) -> DeviceTexture:
        texture, array, writable = DeviceTexture(self.device, layout), self.array, self.binding.writable
        if layout.samples > 1:
            texture._fill(self._levels)
            return texture
        if not isinstance(array, DeviceArray):
            texels = self._levels[0]
            memory = self.device._context.upload(texels.nbytes, copier(texels, texels.dtype))
            packed = self.device._wrap(memory, texels.shape, texels.dtype)
            self._result = memory if writable else None
        elif array.is_contiguous and not (array._memory.slot.offset + array.offset) % _LARGEST_TEXEL:
            packed = array
        else:
            packed = self.device.empty(array.shape, array.dtype)
            packed._add_copy_from(array, before)
        before.used.append(packed._memory)
        before.commands.append(FillImage(texture._image, (packed._region,)))
        if writable:
            after.commands.append(ReadImage(texture._image, 0, packed._region))
            if isinstance(array, DeviceArray) and packed is not array:
                array._add_copy_from(packed, after)
        return texture

    def read_back(self) -> None:
        if self._result and isinstance(self.array, np.ndarray):
            data = self.device._context.read(self._result, 0, self._result.size)
            self.array[...] = data.view(self._levels[0].dtype).reshape(self.array.shape)


def texture_arguments(
    device: Device,
    bindings: Sequence[Binding],
    arguments: Mapping[str, object],
    pairs: Iterable[tuple[str, str]],
) -> list[TextureArgument]:
    """`pairs` names each texture that the shader samples, with the sampler that it uses."""
    given = {binding.name: TextureArgument(device, binding, arguments[binding.name]) for binding in bindings}
    for first, second in itertools.combinations(given.values(), 2):
        if first.texture and first.texture is second.texture:
            check_shared(first.binding, second.binding)
    for texture, sampler in (*pairs, *((name, name) for name in given)):  # A combined one is its own pair.
        if texture in given and sampler in given:
            _check_filtering(device, given[texture], given[sampler].sampler)
    return list(given.values())


def _check_filtering(device: Device, texture: TextureArgument, sampler: DeviceSampler | None) -> None:
    """Vulkan lets a comparison sampler filter any depth format, and other samplers only some formats."""
    if not (texture.layout and sampler) or sampler.state.compare or "linear" not in sampler.state.filters:
        return
    format_ = texture.layout.format
    if "filter" not in device.info.texture_formats[format_.name]:
        raise UnsupportedError(
            f"'{texture.binding.name}' is given the format {format_}, which {device.info.name} "
            "cannot filter; give its sampler 'nearest' filters"
        )
