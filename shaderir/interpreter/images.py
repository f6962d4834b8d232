"""Textures and samplers as a running kernel sees them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir import ir
from shaderir.core.errors import ArgumentError
from shaderir.core.types import U32, Array, Scalar, Space, Texture, Type
from shaderir.host import texels
from shaderir.host.textures import Levels, SamplerState, TextureLayout
from shaderir.interpreter.lanes import Lanes
from shaderir.interpreter.memory import Memory
from shaderir.interpreter.races import History
from shaderir.interpreter.run import Run


class HandleBytes(np.ndarray[Any, np.dtype[np.uint8]]):
    """What is bound to a texture or a sampler: the texels of each level in turn, and what they mean.

    It is an array of bytes, as a buffer is, so it is copied and restored with the buffers when a dispatch is
    run again. A sampler's is empty.
    """

    layout: TextureLayout | None
    sampler: SamplerState | None

    def __array_finalize__(self, source: object) -> None:
        self.layout, self.sampler = getattr(source, "layout", None), getattr(source, "sampler", None)


def texture_bytes(layout: TextureLayout, levels: Levels) -> HandleBytes:
    data = np.concatenate([level.ravel() for level in levels]).view(np.uint8).view(HandleBytes)
    data.layout = layout
    return data


def sampler_bytes(state: SamplerState) -> HandleBytes:
    data = np.zeros(0, np.uint8).view(HandleBytes)
    data.sampler = state
    return data


def level_of(data: HandleBytes, level: int) -> NDArray[Any]:
    """A view of one level, with the axes that the host gave."""
    assert data.layout is not None
    shape = data.layout.host_shape(level)
    start = _level_starts(data.layout)[level] * data.layout.format.texel_bytes
    return np.ndarray(shape, data.layout.format.dtype, data, start)


def type_of_bytes(var: ir.Var, data: NDArray[np.uint8]) -> Type:
    """What a variable's bytes hold. Those of a texture start with its first level, as the host's array."""
    if not isinstance(data, HandleBytes) or data.layout is None:
        return var.type.store
    dtype = data.layout.format.dtype
    type_: Type = Scalar.of(dtype.kind, 8 * dtype.itemsize)
    for count in reversed(data.layout.host_shape()):
        type_ = Array(type_, count)
    return type_


def bound_handle(var: ir.Var, data: NDArray[np.uint8], run: Run) -> "Image | SamplerState":
    """The value of a texture or sampler variable."""
    if isinstance(data, HandleBytes):
        if isinstance(var.type.store, Texture) and data.layout:
            return Image(var, data.layout, data, run)
        if not isinstance(var.type.store, Texture) and data.sampler:
            return data.sampler
    raise ArgumentError(f"'{var.name}' is {var.type.store}, but something else is bound to it")


def spell_texel(coords: Any) -> str:
    return f"({', '.join(map(str, coords))})" if len(coords) > 1 else str(coords[0])


def texel_name(variable: str | None, layout: TextureLayout, index: int) -> str:
    """For messages. The index is that of a texel in the first level."""
    z, y, x = np.unravel_index(index, layout.shape()[:-1])
    layer = f" of layer {z}" if layout.layers > 1 else ""
    return f"texel {spell_texel((x, y, z)[: int(layout.dimension[0])])}{layer} of '{variable}'"


def _level_starts(layout: TextureLayout) -> list[int]:
    """In texels. The samples of a multisampled texel are all alike, so it is held once."""
    counts = [math.prod(layout.shape(level)[:-1]) for level in range(layout.levels)]
    return [sum(counts[:level]) for level in range(layout.levels)]


class Image:
    """A texel is known by its index among all of them. Each argument has an entry for each lane."""

    def __init__(self, var: ir.Var, layout: TextureLayout, data: NDArray[np.uint8], run: Run) -> None:
        texture = var.type.store
        assert isinstance(texture, Texture)
        self.name = var.name
        self.layout = layout
        self.memory = Memory(var.name, type_of_bytes(var, data), np.asarray(data), var)
        self.stored = self.memory.view(layout.format.dtype).reshape(-1, layout.format.channels)
        self.extents = np.array([layout.extent(level) for level in range(layout.levels)])
        self.starts = np.array(_level_starts(layout))
        self.history = TexelHistory(var, layout, run) if texture.writable and "race" in run.checks else None

    def index(self, level: Lanes, layer: Lanes, coords: Lanes) -> Lanes:
        """All three are in range. `coords` has a column for each axis."""
        index, extents = layer, self.extents[level]
        for axis in reversed(range(coords.shape[1])):
            index = index * extents[:, axis] + coords[:, axis]
        return self.starts[level] + index

    def read(self, index: Lanes) -> Lanes:
        return texels.decode(self.layout.format, self.stored[index])

    def write(self, index: Lanes, components: Lanes) -> None:
        self.stored[index] = texels.encode(self.layout.format, components)


class TexelHistory(History):
    """A texel is always accessed whole, so whatever its format it counts as one u32 here."""

    def __init__(self, var: ir.Var, layout: TextureLayout, run: Run) -> None:
        self.layout = layout
        words = np.zeros(math.prod(layout.shape()[:-1]), U32.dtype)
        super().__init__(Memory(var.name, Array(U32), words.view(np.uint8), var), Space.HANDLE, run)
        self.barrier = "textureBarrier"

    def place_of(self, cell: int) -> str:
        return texel_name(self.name, self.layout, cell)
