"""WebGPU's uncompressed texel formats: how each is stored, and what Vulkan and SPIR-V call it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from shaderir.core.types import F32, I32, U32, Scalar


class Encoding(StrEnum):
    """How a channel's bits stand for a number. The values are the endings of Vulkan's names."""

    UNORM = "UNORM"  # Unsigned integers, spread over 0 to 1.
    SNORM = "SNORM"  # Signed integers, spread over -1 to 1.
    SRGB = "SRGB"  # As UNORM, with sRGB's curve on all but alpha.
    UINT = "UINT"
    SINT = "SINT"
    SFLOAT = "SFLOAT"
    UFLOAT = "UFLOAT"  # Five bits of exponent and no sign.


@dataclass(frozen=True)
class TexelFormat:
    name: str
    order: str  # The channels as they lie in memory, such as "bgra".
    bits: tuple[int, ...]  # Of each channel, in that order.
    encoding: Encoding
    vulkan: str  # The VkFormat, less its prefix.
    spirv: str | None  # The image format of a storage texture; None if WGSL has no such storage textures.

    @property
    def storable(self) -> bool:
        return self.spirv is not None

    @property
    def is_tier1(self) -> bool:
        """Whether a storage texture of it needs the language feature texture_formats_tier1."""
        if self.is_packed or len(self.order) < 4:
            return self.bits[0] < 32
        return self.bits[0] == 16 and self.encoding in (Encoding.UNORM, Encoding.SNORM)

    @property
    def is_depth(self) -> bool:
        return self.name.startswith("depth")

    @property
    def is_packed(self) -> bool:
        """Whether the channels are bit fields of one 32-bit word, the first in its lowest bits."""
        return self.bits[0] % 8 != 0

    @property
    def element(self) -> Scalar:
        """The type in which a shader sees a channel."""
        return {Encoding.UINT: U32, Encoding.SINT: I32}.get(self.encoding, F32)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of a host array of these texels."""
        if self.is_packed:
            return np.dtype("<u4")
        kind = {Encoding.SNORM: "i", Encoding.SINT: "i", Encoding.SFLOAT: "f"}.get(self.encoding, "u")
        return np.dtype(f"<{kind}{self.bits[0] // 8}")

    @property
    def channels(self) -> int:
        """The length of a host array's last axis."""
        return 1 if self.is_packed else len(self.order)

    @property
    def texel_bytes(self) -> int:
        return self.channels * self.dtype.itemsize

    def __str__(self) -> str:
        return self.name


# For each encoding: the ending of WebGPU's name, that of SPIR-V's, and the widths that a channel may have.
_PLAIN = {
    Encoding.UNORM: ("unorm", "", (8, 16)),
    Encoding.SNORM: ("snorm", "Snorm", (8, 16)),
    Encoding.UINT: ("uint", "ui", (8, 16, 32)),
    Encoding.SINT: ("sint", "i", (8, 16, 32)),
    Encoding.SFLOAT: ("float", "f", (16, 32)),
}


def _plain(order: str, bits: int, encoding: Encoding) -> TexelFormat:
    webgpu, spirv, _ = _PLAIN[encoding]
    vulkan = "".join(f"{channel}{bits}" for channel in order.upper())
    return TexelFormat(
        name=f"{order}{bits}{webgpu}",
        order=order,
        bits=(bits,) * len(order),
        encoding=encoding,
        vulkan=f"{vulkan}_{encoding}",
        spirv=f"{order.capitalize()}{bits}{spirv}",
    )


_ALL = [
    *(
        _plain(order, bits, encoding)
        for order in ("rgba", "rg", "r")
        for encoding, (_, _, widths) in _PLAIN.items()
        for bits in widths
    ),
    # SPIR-V has no name for this order of channels. A shader that names no format takes the image's own.
    TexelFormat("bgra8unorm", "bgra", (8, 8, 8, 8), Encoding.UNORM, "B8G8R8A8_UNORM", "Unknown"),
    TexelFormat(
        "rgb10a2unorm", "rgba", (10, 10, 10, 2), Encoding.UNORM, "A2B10G10R10_UNORM_PACK32", "Rgb10A2"
    ),
    TexelFormat(
        "rgb10a2uint", "rgba", (10, 10, 10, 2), Encoding.UINT, "A2B10G10R10_UINT_PACK32", "Rgb10a2ui"
    ),
    TexelFormat(
        "rg11b10ufloat", "rgb", (11, 11, 10), Encoding.UFLOAT, "B10G11R11_UFLOAT_PACK32", "R11fG11fB10f"
    ),
    TexelFormat("rgba8unorm-srgb", "rgba", (8, 8, 8, 8), Encoding.SRGB, "R8G8B8A8_SRGB", None),
    TexelFormat("bgra8unorm-srgb", "bgra", (8, 8, 8, 8), Encoding.SRGB, "B8G8R8A8_SRGB", None),
    TexelFormat("depth16unorm", "r", (16,), Encoding.UNORM, "D16_UNORM", None),
    TexelFormat("depth32float", "r", (32,), Encoding.SFLOAT, "D32_SFLOAT", None),
]

FORMATS = {format_.name: format_ for format_ in _ALL}
STORAGE_FORMATS = {name: format_ for name, format_ in FORMATS.items() if format_.storable}
# By component type, the format that stands in where a texture's declaration names none.
WIDEST_FORMATS = {F32: "rgba32float", I32: "rgba32sint", U32: "rgba32uint"}
