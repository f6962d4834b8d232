"""Textures and samplers on a device."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shaderir.core.errors import ArgumentError
from shaderir.host.batches import check_host_write, note_upload, read_on_host
from shaderir.host.textures import Levels, SamplerState, TextureLayout, new_contents
from shaderir.vk_runtime.regions import Span

if TYPE_CHECKING:
    from shaderir.device.device import Device


class DeviceTexture:
    """Made by `Device.texture`. `shape` and `dtype` are those of `numpy()`."""

    _noun: ClassVar[str] = "a texture"

    def __init__(self, device: Device, layout: TextureLayout) -> None:
        self.device, self._layout = device, layout
        self.format, self.dimension, self.levels = layout.format.name, layout.dimension, layout.levels
        self.shape, self.dtype = layout.host_shape(), layout.format.dtype
        self._image = device._context.new_image(layout)
        weakref.finalize(self, self._image.retire).atexit = False
        # Vulkan cannot copy out of a multisampled image, and no shader can write one, so its texels are kept.
        self._multisampled_texels: NDArray[Any] | None = None

    @property
    def _region(self) -> Span:
        return self._image.span

    def numpy(self, level: int = 0) -> NDArray[Any]:
        """A copy of one mip level, once the work on the texture is done."""
        shape = self._layout.host_shape(level)
        return read_on_host(self, partial(self._read, int(level))).reshape(shape).copy()

    def _read(self, level: int) -> NDArray[Any]:
        self.device._queue.check_usable()
        if self._multisampled_texels is not None:
            return self._multisampled_texels
        return self.device._context.read_image(self._image, level).view(self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("reading a texture makes a copy")
        return np.asarray(self.numpy(), dtype)

    def write(self, data: ArrayLike | Sequence[ArrayLike]) -> None:
        """Replaces the texels of every level, after the work submitted so far."""
        levels = new_contents(self._layout, data)
        check_host_write(self)
        self._fill(levels)

    def _fill(self, levels: Levels) -> None:
        note_upload()
        self.device._context.write_image(self._image, levels)
        if self._layout.samples > 1:
            self._multisampled_texels = levels[0].copy()

    def __repr__(self) -> str:
        return f"<DeviceTexture {self._layout} on {self.device.info.name}>"

    def __reduce__(self) -> NoReturn:
        self.device.__reduce__()


class DeviceSampler:
    """Made by `Device.sampler`. `state` holds its settings."""

    def __init__(self, device: Device, state: SamplerState) -> None:
        from shaderir.vk_runtime.images import ImageSampler

        self.device, self.state = device, state
        self._sampler = ImageSampler(device._queue, state)

    def __repr__(self) -> str:
        default = vars(SamplerState())
        settings = [f"{name}={value!r}" for name, value in vars(self.state).items() if value != default[name]]
        return " ".join(["<DeviceSampler", *settings, f"on {self.device.info.name}>"])

    def __reduce__(self) -> NoReturn:
        self.device.__reduce__()
