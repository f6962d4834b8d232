"""Seeded textures and samplers, and the comparison of what two runs leave in a texture."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.core.layout import size_of
from shaderir.core.texel_formats import FORMATS, WIDEST_FORMATS, Encoding, TexelFormat
from shaderir.core.types import F32, Array, Sampler, Texture, TextureKind
from shaderir.host import texels
from shaderir.host.faults import Triple
from shaderir.host.textures import ADDRESS_MODES, CUBE_FACES, SamplerState, texture_data
from shaderir.interpreter.images import HandleBytes, level_of, sampler_bytes, texel_name, texture_bytes
from shaderir.pass_checker.samples import Bytes, Difference, Ranges, differing, sample

_MOST_TEXELS = 1 << 16  # Unless it takes more to give each invocation a texel.
_LAYERS, _LEVELS = 3, 3


def sample_sampler(sampler: Sampler, random: np.random.Generator) -> HandleBytes:
    """Linear filters have no steps, at which a change of rounding would pick another texel."""
    u, v, w = map(str, random.choice(ADDRESS_MODES, 3))
    compare = "less" if sampler.comparison else None
    return sampler_bytes(SamplerState(u, v, w, "linear", "linear", "linear", compare=compare))


def sample_texture(
    texture: Texture, invocations: Triple, elements: int, random: np.random.Generator, ranges: Ranges
) -> HandleBytes:
    """A random texture of about `elements` texels, which covers the `invocations` along each axis."""
    is_depth = texture.kind is TextureKind.DEPTH
    format_ = FORMATS["depth32float" if is_depth else texture.format or WIDEST_FORMATS[texture.element]]
    leading, height, width = _size(texture, invocations, min(elements, _MOST_TEXELS))
    has_levels = texture.kind in (TextureKind.SAMPLED, TextureKind.DEPTH) and texture.axes > 1
    levels = []
    for level in range(_LEVELS if has_levels and not texture.multisampled else 1):
        slices = leading >> level if texture.dimension == "3d" else leading
        shape = slices, height >> level, width >> level
        type_ = Array(texture.element, 4 * math.prod(shape))
        components = (
            sample(type_, size_of(type_), random, ranges).view(texture.element.dtype).reshape(*shape, 4)
        )
        stored = texels.encode(format_, components % 1 if is_depth else components)
        levels.append(stored[0] if texture.axes == 1 else stored)
    dimension = texture.dimension if texture.dimension in ("1d", "3d") else "2d"
    return texture_bytes(*texture_data(levels, format_.name, dimension, 4 if texture.multisampled else 1))


def _size(texture: Texture, invocations: Triple, elements: int) -> Triple:
    """The layers or depth, the height and the width. No two sides are alike, except in a cube."""
    x, y, z = invocations
    side = max(round(elements ** (1 / texture.size_axes)), 1 << _LEVELS)
    if texture.axes == 1:
        return 1, 1, max(side, x)
    if texture.is_cube:
        return CUBE_FACES * (_LAYERS if texture.arrayed else 1), side, side
    leading = max(side, z) if texture.axes == 3 else max(_LAYERS, z) if texture.arrayed else 1
    return leading, max(side + 1, y), max(side + 2, x)


def compare_texels(name: str, before: Bytes, after: Bytes, tolerance: float) -> list[Difference]:
    """At most one difference. A storage texture has only one level."""
    assert isinstance(before, HandleBytes) and isinstance(after, HandleBytes) and before.layout
    layout = before.layout
    old, new = (
        texels.decode(layout.format, level_of(data, 0).reshape(layout.shape())) for data in (before, after)
    )
    changed, wrong = differing(old, new, tolerance)
    if not changed.any():
        return []
    if layout.format.element is F32:
        with np.errstate(invalid="ignore"):
            wrong = wrong & ~(np.abs(new - old) <= 1.5 * _step(layout.format, old))
    index = int((wrong if wrong.any() else changed).argmax())
    where = f"{'rgba'[index % 4]} of {texel_name(name, layout, index // 4)}"
    return [Difference(where, str(old.flat[index]), str(new.flat[index]), not wrong.any())]


def _step(format_: TexelFormat, values: NDArray[Any]) -> Any:
    """The gap between the values that a channel can hold, which the least change of rounding may cross."""
    if format_.encoding in (Encoding.UNORM, Encoding.SNORM):
        return 1 / np.resize(texels.integer_range(format_)[1], 4)
    precision = 2**-5 if format_.encoding is Encoding.UFLOAT else np.finfo(format_.dtype).eps
    return np.abs(values) * precision
