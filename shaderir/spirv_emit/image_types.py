"""The operands of OpTypeImage for a texture type, and the capabilities that it needs."""

from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.types import Texture, TextureKind
from shaderir.spirv_emit.words import enumerant

_SAMPLED, _STORAGE = 1, 2  # The values of the operand "Sampled".
# The formats that need no capability.
_BASIC_FORMATS = frozenset(
    ["Unknown", "Rgba8", "Rgba8Snorm", "Rgba8i", "Rgba8ui"]
    + [layout + kind for layout in ("Rgba16", "Rgba32", "R32") for kind in ("f", "i", "ui")]
)


def image_format(texture: Texture) -> str:
    return (texture.format and STORAGE_FORMATS[texture.format].spirv) or "Unknown"


def image_operands(texture: Texture) -> list[int]:
    """The operands of OpTypeImage that follow the sampled type."""
    return [
        enumerant("Dim", "Cube" if texture.is_cube else f"{texture.axes}D"),
        texture.kind is TextureKind.DEPTH,
        texture.arrayed,
        texture.multisampled,
        _STORAGE if texture.kind is TextureKind.STORAGE else _SAMPLED,
        enumerant("ImageFormat", image_format(texture)),
    ]


def image_capabilities(texture: Texture) -> list[str]:
    needed = []
    if texture.dimension == "1d":
        needed.append("Image1D" if texture.kind is TextureKind.STORAGE else "Sampled1D")
    if texture.dimension == "cube-array":
        needed.append("SampledCubeArray")
    if image_format(texture) not in _BASIC_FORMATS:
        needed.append("StorageImageExtendedFormats")
    return needed
