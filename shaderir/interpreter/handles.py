"""The interpreter's textures, and a dispatch's arguments for texture and sampler variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shaderir.core.errors import ArgumentError
from shaderir.core.types import Sampler, Space, Texture, TextureKind
from shaderir.host import textures
from shaderir.host.batches import check_host_write, read_on_host
from shaderir.host.bindings import Binding, Interface
from shaderir.host.textures import Levels, SamplerState, TextureLayout
from shaderir.host.values import (
    HostValue,
    aliasing_error,
    as_array,
    check_names,
    check_not_broadcast,
    share_memory,
)
from shaderir.interpreter.arrays import InterpretedArray
from shaderir.interpreter.images import HandleBytes, level_of, sampler_bytes, texture_bytes


class InterpretedTexture:
    """Made by `Interpreter.texture`, and used as a device's texture is."""

    _noun: ClassVar[str] = "a texture"

    def __init__(self, layout: TextureLayout, levels: Levels) -> None:
        self._layout, self._data = layout, texture_bytes(layout, levels)
        self.format, self.dimension, self.levels = layout.format.name, layout.dimension, layout.levels
        self.shape, self.dtype = layout.host_shape(), layout.format.dtype

    def numpy(self, level: int = 0) -> NDArray[Any]:
        """A copy of one mip level."""
        return read_on_host(self, lambda: level_of(self._data, level)).copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("reading a texture makes a copy")
        return np.asarray(self.numpy(), dtype)

    def write(self, data: ArrayLike | Sequence[ArrayLike]) -> None:
        """Replaces the texels of every level."""
        check_host_write(self)
        self._data[:] = texture_bytes(self._layout, textures.new_contents(self._layout, data))

    def __repr__(self) -> str:
        return f"<InterpretedTexture {self._layout}>"


class InterpretedSampler:
    """Made by `Interpreter.sampler`. `state` holds its settings."""

    def __init__(self, state: SamplerState) -> None:
        self.state = state

    def __repr__(self) -> str:
        return f"<InterpretedSampler {self.state}>"


class HandleValue:
    """What the caller gave for a texture or a sampler. It is used as a buffer's `HostValue` is."""

    def __init__(self, binding: Binding, value: object) -> None:
        self.binding = binding
        self.texture: InterpretedTexture | None = None
        self.array: NDArray[Any] | None = None
        self.sampler: HandleValue | None = None
        name = binding.name
        if binding.combined and isinstance(value, tuple) and len(value) == 2:
            compares = isinstance(binding.type, Texture) and binding.type.kind is TextureKind.DEPTH
            value, self.sampler = (
                value[0],
                HandleValue(replace(binding, type=Sampler(compares), combined=False), value[1]),
            )
        if isinstance(binding.type, Sampler):
            if not isinstance(value, InterpretedSampler):
                raise ArgumentError(
                    f"'{name}' needs a sampler from Interpreter.sampler(), not {type(value).__name__}"
                )
            textures.check_sampler(binding, value.state)
            self._data = sampler_bytes(value.state)
        elif isinstance(value, InterpretedTexture):
            textures.check_texture(binding, value._layout)
            self.texture, self._data = value, value._data
        elif (array := as_array(name, value)) is not None:
            if binding.writable:
                check_not_broadcast(name, array.shape, array.strides)
            self.array, self._data = array, texture_bytes(*textures.array_as_texture(binding, array))
        else:
            wanted = "an array, or a texture from Interpreter.texture()"
            raise ArgumentError(f"'{name}' is {binding.type} and needs {wanted}, not {type(value).__name__}")

    def pack(self) -> HandleBytes:
        return self._data.copy() if self.binding.writable else self._data

    def unpack(self, data: NDArray[np.uint8]) -> None:
        self._data[:] = data
        if self.array is not None:
            self.array[...] = level_of(self._data, 0)


def checked_arguments(
    interface: Interface, arguments: Mapping[str, object]
) -> dict[str, HostValue | HandleValue]:
    """A value for each binding, or an ArgumentError that names the one at fault."""
    check_names(interface, arguments)
    arguments = {
        name: one._data if isinstance(one, InterpretedArray) else one for name, one in arguments.items()
    }
    values: dict[str, HostValue | HandleValue] = {
        binding.name: (HandleValue if binding.space is Space.HANDLE else HostValue)(
            binding, arguments[binding.name]
        )
        for binding in interface.bindings
    }
    for first, second in combinations(values.values(), 2):
        _check_apart(first, second)
    return values


def _check_apart(first: HostValue | HandleValue, second: HostValue | HandleValue) -> None:
    textures_given = [
        value.texture for value in (first, second) if isinstance(value, HandleValue) and value.texture
    ]
    if len(textures_given) == 2 and textures_given[0] is textures_given[1]:
        textures.check_shared(first.binding, second.binding)
    if not (first.binding.writable and second.binding.writable):
        return
    if any(share_memory(one, other) for one in _arrays(first) for other in _arrays(second)):
        raise aliasing_error(first.binding, second.binding)


def _arrays(value: HostValue | HandleValue) -> list[NDArray[Any]]:
    if isinstance(value, HostValue):
        return [array for _, _, array in value.parts]
    return [] if value.array is None else [value.array]
