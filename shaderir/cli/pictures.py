"""PNG files, through Pillow. Values are taken as they are stored, with no gamma or colour profile."""

import io
from typing import IO, Any

import click
import numpy as np
from numpy.typing import NDArray

from shaderir.core.errors import ArgumentError, ToolError
from shaderir.core.files import FileError
from shaderir.core.texel_formats import FORMATS, Encoding
from shaderir.core.types import I32, Texture, TextureKind, Type, Vector, parts_of
from shaderir.host.texels import decode, encode

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_BIT_DEPTH_AT = 24  # In the header chunk, which comes first.


class Picture(np.ndarray[Any, Any]):
    """RGBA pixels from a file, as uint8 or uint16. Unlike other arrays, they are made to suit a texture."""


def pillow() -> Any:
    try:
        from PIL import Image
    except ImportError:
        raise ToolError("PNG files need the Pillow package: pip install 'shaderir[png]'") from None
    return Image


def read_png(stream: IO[bytes], name: str) -> Picture:
    images, data = pillow(), stream.read()
    try:
        image = images.open(io.BytesIO(data), formats=["PNG"])
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion to RGBA would clip.
            grey = np.asarray(image).astype(np.uint16)
            alpha = np.where(grey == image.info.get("transparency", -1), 0, 0xFFFF).astype(np.uint16)
            return np.stack([grey, grey, grey, alpha], axis=-1).view(Picture)
        pixels = np.array(image.convert("RGBA"))
    except images.DecompressionBombError as error:
        raise FileError(f"cannot read {name}: {error}") from None
    except (OSError, SyntaxError, ValueError):  # Pillow reports a bad chunk as a SyntaxError.
        raise FileError(f"cannot read {name}: it is a damaged PNG") from None
    if data[_BIT_DEPTH_AT] == 16:
        click.echo(f"warning: Pillow reads only 8 of the 16 bits of each channel of {name}", err=True)
    return pixels.view(Picture)


def as_texels(picture: Picture, declared: Texture) -> NDArray[Any]:
    """A float texture sees the pixels as 0 to 1, and an integer texture sees their numbers."""
    pixels = np.asarray(picture)
    fractions: NDArray[Any] = pixels / np.float32(np.iinfo(pixels.dtype).max)
    if declared.format:
        return encode(FORMATS[declared.format], fractions if declared.element.is_float else pixels)
    if declared.kind is TextureKind.DEPTH:
        return fractions[..., :1]
    return pixels.astype(np.int32) if declared.element is I32 else pixels


def png_of(name: str, array: NDArray[Any], declared: Type | None) -> bytes:
    """`declared` is the type of the variable that wrote the array, or None for a model's output."""
    pixels = (
        _pixels_of_texture(array, declared)
        if isinstance(declared, Texture)
        else _pixels_of_buffer(array, declared)
    )
    if (
        pixels.ndim != 3
        or pixels.shape[-1] not in (1, 3, 4)
        or not pixels.size
        or pixels.dtype.kind not in "iuf"
    ):
        raise ArgumentError(
            f"a PNG holds numbers of shape (height, width), with 1, 3 or 4 channels, but '{name}' is "
            f"{array.dtype} of shape {array.shape}; give it a --shape, or save it as .npy"
        )
    is_grey = pixels.shape[-1] == 1
    dtype = np.uint16 if is_grey and pixels.dtype == np.uint16 else np.uint8
    if pixels.dtype.kind == "f":
        pixels = np.rint(np.clip(np.nan_to_num(pixels.astype(np.float32)), 0, 1) * 255)
    elif pixels.min() < 0 or pixels.max() > np.iinfo(dtype).max:
        raise ArgumentError(
            f"'{name}' has values outside a PNG's 0 to {np.iinfo(dtype).max}; save it as .npy"
        )
    stream = io.BytesIO()
    pillow().fromarray((pixels[..., 0] if is_grey else pixels).astype(dtype)).save(stream, "PNG")
    return stream.getvalue()


def _pixels_of_buffer(array: NDArray[Any], declared: Type | None) -> NDArray[Any]:
    """A u32 is a pixel as `pack4x8unorm` makes it, which is also how a PNG is bound to a buffer."""
    has_channels = declared is not None and any(isinstance(part, Vector) for part in parts_of(declared))
    if has_channels or array.ndim != 2:
        return array
    pixels = array[..., np.newaxis]
    return np.ascontiguousarray(pixels, "<u4").view(np.uint8) if array.dtype == np.uint32 else pixels


def _pixels_of_texture(array: NDArray[Any], declared: Texture) -> NDArray[Any]:
    if declared.dimension == "1d":
        array = array[np.newaxis]
    texels = array[..., np.newaxis] if array.ndim == 2 else array
    if not declared.format:
        return texels
    format_ = FORMATS[declared.format]
    if format_.order == "r" and format_.encoding is not Encoding.SNORM:
        return texels
    channels = {1: 1, 2: 3}.get(len(format_.order), len(format_.order))  # Two channels get a blue of 0.
    return decode(format_, texels)[..., :channels]
