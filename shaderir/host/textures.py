"""Textures and samplers as the host describes them, and whether they suit a shader's variable.

Devices and the interpreter share these checks, so they accept the same calls.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.texel_formats import FORMATS, Encoding, TexelFormat
from shaderir.core.types import F32, Sampler, Scalar, Texture, TextureKind
from shaderir.host.bindings import Binding

DIMENSIONS = ("1d", "2d", "3d")
ADDRESS_MODES = ("clamp-to-edge", "repeat", "mirror-repeat")
FILTERS = ("nearest", "linear")
COMPARISONS = ("never", "less", "equal", "less-equal", "greater", "not-equal", "greater-equal", "always")
SAMPLE_COUNTS = (1, 4)
CUBE_FACES = 6

# For each mip level, an array of shape (depth or layers, height, width, channels).
Levels = list[NDArray[Any]]


@dataclass(frozen=True)
class TextureLayout:
    """All about a texture but its texels. `depth` is 1 unless it is "3d", and `layers` is 1 unless "2d"."""

    format: TexelFormat
    dimension: str
    width: int
    height: int
    depth: int
    layers: int
    levels: int
    samples: int
    axes: tuple[bool, bool, bool]  # Whether the host's array had a leading, a height and a channel axis.

    def extent(self, level: int = 0) -> tuple[int, int, int]:
        """The width, height and depth of a mip level."""
        return max(self.width >> level, 1), max(self.height >> level, 1), max(self.depth >> level, 1)

    def shape(self, level: int = 0) -> tuple[int, int, int, int]:
        """A level's shape with all four axes: depth or layers, height, width and channels."""
        width, height, depth = self.extent(level)
        return depth * self.layers, height, width, self.format.channels

    def host_shape(self, level: int = 0) -> tuple[int, ...]:
        """A level's shape with the axes that the host gave. Refuses a level that the texture lacks."""
        if not isinstance(level, Integral) or not 0 <= level < self.levels:
            raise ArgumentError(f"the texture has levels 0 to {self.levels - 1}, not {level!r}")
        has_leading, has_height, has_channels = self.axes
        kept = has_leading, has_height, True, has_channels
        return tuple(size for size, keep in zip(self.shape(level), kept, strict=True) if keep)

    def __str__(self) -> str:
        size = "×".join(map(str, self.extent()[: int(self.dimension[0])]))
        counts = {"layers": self.layers, "levels": self.levels, "samples": self.samples}
        return ", ".join([f"{size} {self.format}", *(f"{n} {what}" for what, n in counts.items() if n > 1)])


@dataclass(frozen=True)
class SamplerState:
    """WebGPU's sampler descriptor, with its names and defaults."""

    address_mode_u: str = "clamp-to-edge"
    address_mode_v: str = "clamp-to-edge"
    address_mode_w: str = "clamp-to-edge"
    mag_filter: str = "nearest"
    min_filter: str = "nearest"
    mipmap_filter: str = "nearest"
    lod_min_clamp: float = 0.0
    lod_max_clamp: float = 32.0
    compare: str | None = None
    max_anisotropy: int = 1

    def __post_init__(self) -> None:
        for axis, mode in zip("uvw", self.address_modes, strict=True):
            _choose(f"address_mode_{axis}", mode, ADDRESS_MODES)
        for name in ("mag_filter", "min_filter", "mipmap_filter"):
            _choose(name, getattr(self, name), FILTERS)
        if self.compare is not None:
            _choose("compare", self.compare, COMPARISONS)
        low, high = self.lod_min_clamp, self.lod_max_clamp
        if not (isinstance(low, Real) and isinstance(high, Real) and 0 <= low <= high < math.inf):
            raise ArgumentError(
                f"a sampler needs 0 <= lod_min_clamp <= lod_max_clamp, not {low!r} and {high!r}"
            )
        if not isinstance(self.max_anisotropy, Integral) or self.max_anisotropy < 1:
            raise ArgumentError(f"max_anisotropy is a whole number from 1, not {self.max_anisotropy!r}")
        if self.max_anisotropy > 1 and "nearest" in self.filters:
            raise ArgumentError("a max_anisotropy above 1 needs all three filters to be 'linear'")

    @property
    def address_modes(self) -> tuple[str, str, str]:
        return self.address_mode_u, self.address_mode_v, self.address_mode_w

    @property
    def filters(self) -> tuple[str, str, str]:
        return self.mag_filter, self.min_filter, self.mipmap_filter


def sampler_state(settings: Mapping[str, Any]) -> SamplerState:
    """From a caller's keyword arguments."""
    for name in settings:
        _choose("sampler setting", name, SamplerState.__dataclass_fields__)
    return SamplerState(**settings)


def texture_data(
    data: ArrayLike | Sequence[ArrayLike],
    format: str | None = None,
    dimension: str = "2d",
    sample_count: int = 1,
) -> tuple[TextureLayout, Levels]:
    """Checks an array, or a list with an array for each mip level. The levels may be views of those arrays.

    With no `format`, the dtype and channels decide, and 8- and 16-bit integers are normalized.
    """
    if dimension in ("2d-array", "cube", "cube-array"):
        raise ArgumentError(
            f"'{dimension}' is a view, which the shader's type decides; make the texture '2d'"
        )
    _choose("dimension", dimension, DIMENSIONS)
    if sample_count not in SAMPLE_COUNTS:
        raise ArgumentError(f"sample_count is 1 or 4, not {sample_count!r}")
    given = list(data) if isinstance(data, list | tuple) else [data]
    if not given or any(isinstance(level, list | tuple | Real) for level in given):
        raise ArgumentError("a texture's data is an array, or a list with an array for each mip level")
    arrays = [np.asarray(level) for level in given]
    axes = _axes(arrays[0].shape, dimension)
    leading, height, width, channels = _with_all_axes(arrays[0], axes).shape
    texel = (
        _inferred(arrays[0].dtype, channels)
        if format is None
        else FORMATS[_choose("format", format, FORMATS)]
    )
    depth, layers = (leading, 1) if dimension == "3d" else (1, leading)
    layout = TextureLayout(texel, dimension, width, height, depth, layers, len(arrays), sample_count, axes)
    _check_layout(layout)
    for level, array in enumerate(arrays):
        _check_level(layout, level, array)
    return layout, [np.ascontiguousarray(_with_all_axes(array, axes), texel.dtype) for array in arrays]


def new_contents(layout: TextureLayout, data: ArrayLike | Sequence[ArrayLike]) -> Levels:
    """Checks data that is to replace all the texels of a texture."""
    given, levels = texture_data(data, layout.format.name, layout.dimension, layout.samples)
    if replace(given, axes=layout.axes) != layout:
        raise ArgumentError(f"cannot write data that is {given} into a texture that is {layout}")
    return levels


def array_as_texture(binding: Binding, array: NDArray[Any]) -> tuple[TextureLayout, Levels]:
    """The texture that an array stands for when it is bound straight to a variable."""
    declared = binding.type
    assert isinstance(declared, Texture)
    dimension = _DIMENSION_OF_VIEW[declared.dimension]
    if binding.writable and not array.flags.writeable:
        raise ArgumentError(f"the shader writes to '{binding.name}', but its array is read-only")
    try:
        channels = _with_all_axes(array, _axes(array.shape, dimension)).shape[-1]
        format_ = declared.format or _inferred(array.dtype, channels, declared).name
        layout, levels = texture_data(array, format_, dimension, 4 if declared.multisampled else 1)
    except ArgumentError as error:
        raise ArgumentError(f"'{binding.name}' is {declared}: {error}") from None
    check_texture(binding, layout)
    return layout, levels


def check_texture(binding: Binding, layout: TextureLayout) -> None:
    """Refuses a texture that cannot be viewed as the variable's type."""
    declared = binding.type
    need = (
        _unmet_need(declared, layout) if isinstance(declared, Texture) else "something other than a texture"
    )
    if need:
        raise ArgumentError(f"'{binding.name}' is {declared}, which needs {need}; this texture is {layout}")


def check_shared(first: Binding, second: Binding) -> None:
    """Two variables may be given one texture only if both just read it."""
    if first.writable or second.writable:
        raise ArgumentError(
            f"'{first.name}' and '{second.name}' are given the same texture, which the shader writes; "
            "give each its own"
        )


def check_sampler(binding: Binding, state: SamplerState) -> None:
    if not isinstance(binding.type, Sampler):
        raise ArgumentError(f"'{binding.name}' is {binding.type}, which cannot take a sampler")
    if binding.type.comparison != (state.compare is not None):
        need = "with" if binding.type.comparison else "without"
        raise ArgumentError(f"'{binding.name}' is {binding.type}, which needs a sampler {need} `compare`")


_DIMENSION_OF_VIEW = {"1d": "1d", "2d": "2d", "2d-array": "2d", "cube": "2d", "cube-array": "2d", "3d": "3d"}
# For each dimension, the axes that an array with so many of them has: see `TextureLayout.axes`.
_AXES = {
    "1d": {1: (False, False, False), 2: (False, False, True), 3: (False, True, True)},
    "2d": {2: (False, True, False), 3: (False, True, True), 4: (True, True, True)},
    "3d": {3: (False, True, True), 4: (True, True, True)},
}
_USUAL_SHAPES = {
    "1d": "(width, channels)",
    "2d": "(height, width, channels) or (layers, height, width, channels)",
    "3d": "(depth, height, width, channels)",
}


def _choose(what: str, given: object, known: Collection[str]) -> str:
    if isinstance(given, str) and given in known:
        return given
    hint = did_you_mean(str(given), known) or f"; choose from {', '.join(known)}"
    raise ArgumentError(f"unknown {what} {given!r}{hint}")


def _axes(shape: tuple[int, ...], dimension: str) -> tuple[bool, bool, bool]:
    if len(shape) not in _AXES[dimension]:
        raise ArgumentError(
            f"a {dimension} texture's array has shape {_USUAL_SHAPES[dimension]}, not {shape}"
        )
    if 0 in shape:
        raise ArgumentError(f"a texture cannot be empty, as one of shape {shape} is")
    return _AXES[dimension][len(shape)]


def _with_all_axes(array: NDArray[Any], axes: tuple[bool, bool, bool]) -> NDArray[Any]:
    return np.expand_dims(array, [place for place, has in zip((0, 1, 3), axes, strict=True) if not has])


def _inferred(dtype: np.dtype[Any], channels: int, declared: Texture | None = None) -> TexelFormat:
    """The format that holds such an array as it is, for a variable of the declared type if there is one."""
    if channels not in (1, 2, 4):
        hint = "; add an alpha channel" if channels == 3 else ""
        raise ArgumentError(f"a texture has 1, 2 or 4 channels on its last axis, not {channels}{hint}")
    is_depth = declared is not None and declared.kind is TextureKind.DEPTH
    usable = [
        format_
        for format_ in FORMATS.values()
        if format_.is_depth == is_depth and not format_.is_packed and format_.encoding is not Encoding.SRGB
        if declared is None or format_.element is declared.element
    ]
    for format_ in usable:
        if format_.dtype == dtype.newbyteorder("<") and format_.channels == channels:
            return format_
    dtypes = ", ".join(dict.fromkeys(format_.dtype.name for format_ in usable))
    wanted = f"one channel of {dtypes}" if is_depth else dtypes
    raise ArgumentError(
        f"no format for it holds {channels} channel{'s' * (channels > 1)} of {dtype}; use {wanted}"
    )


def _check_layout(layout: TextureLayout) -> None:
    most = 1 if layout.dimension == "1d" else max(layout.extent()).bit_length()
    if layout.levels > most:
        raise ArgumentError(f"{layout} is too many: a texture of that size has at most {most}")
    if layout.dimension == "1d" and layout.height > 1:
        raise ArgumentError(f"a 1d texture has a height of 1, not {layout.height}")
    if layout.format.is_depth and layout.dimension != "2d":
        raise ArgumentError(f"a {layout.format} texture is 2d, not {layout.dimension}")
    if layout.samples > 1 and (layout.dimension, layout.layers, layout.levels) != ("2d", 1, 1):
        raise ArgumentError("a multisampled texture is 2d, with one layer and one level")


def _check_level(layout: TextureLayout, level: int, array: NDArray[Any]) -> None:
    format_, shape = layout.format, layout.host_shape(level)
    if array.dtype.newbyteorder("<") != format_.dtype:
        raise ArgumentError(f"{format_} takes an array of {format_.dtype}, not {array.dtype}")
    channels = array.shape[-1] if layout.axes[-1] and array.ndim else 1
    if level == 0 and channels != format_.channels:
        wanted = "one packed word" if format_.is_packed else format_.channels
        raise ArgumentError(
            f"{format_} takes {wanted} on the channel axis, not {channels} (shape {array.shape})"
        )
    if array.shape != shape:
        raise ArgumentError(f"mip level {level} must have shape {shape}, not {array.shape}")
    if format_.is_depth and array.dtype.kind == "f" and not np.all((array >= 0) & (array <= 1)):
        raise ArgumentError(f"the values of a {format_} texture are from 0 to 1")


def _unmet_need(declared: Texture, layout: TextureLayout) -> str | None:
    view, format_ = declared.dimension, layout.format
    if layout.dimension != _DIMENSION_OF_VIEW[view]:
        return f"a texture made with dimension='{_DIMENSION_OF_VIEW[view]}'"
    if declared.multisampled != (layout.samples > 1):
        return f"a texture made with sample_count={4 if declared.multisampled else 1}"
    if view == "2d" and layout.layers > 1:
        return "one layer"
    if view == "cube" and (layout.layers != CUBE_FACES or layout.width != layout.height):
        return "six square layers"
    if view == "cube-array" and (layout.layers % CUBE_FACES or layout.width != layout.height):
        return "square layers in sixes"
    if declared.format not in (None, format_.name):
        return f"the format {declared.format}"
    if declared.kind is TextureKind.STORAGE and not format_.storable:
        return "a format that shaders can store"
    if declared.kind is TextureKind.DEPTH and not format_.is_depth:
        return "a depth format"
    return None if format_.element is declared.element else _formats_of(declared.element)


def _formats_of(element: Scalar) -> str:
    return (
        "a float, unorm or snorm format"
        if element is F32
        else f"a {'s' if element.is_signed else 'u'}int format"
    )
