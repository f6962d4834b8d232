"""WGSL's texture functions, written with SPIR-V's image instructions.

Those take the array index as one more coordinate, always name the mip level, give four components even for a
depth texture, and count the layers as one more dimension of the size. Unlike WGSL's functions, they clamp
neither a bias, nor coordinates, nor an integer that is too large for its channel.
"""

from collections.abc import Callable

from shaderir.core.texel_formats import FORMATS
from shaderir.core.types import F32, U32, Texture, TextureKind, Vector
from shaderir.host.texels import integer_range
from shaderir.ir import Builder, Builtin, Constant, Op, Value
from shaderir.ir.texture_calls import named_arguments, texture_of
from shaderir.transforms.rewriter import rewrite

Arguments = dict[str, Value]
_BIAS_RANGE = -16.0, 15.99
# The order of the operands of every image instruction. Each has only some of them.
_OPERANDS = [
    "t",
    "s",
    "coordinate",
    "value",
    "component",
    "depth_ref",
    "bias",
    "level",
    "ddx",
    "ddy",
    "sample_index",
    "offset",
]


@rewrite("image-instructions", on=Builtin)
def image_instructions(inst: Builtin, b: Builder) -> Value | None:
    """Replaces WGSL's texture functions with SPIR-V's image instructions."""
    texture, lowering = texture_of(inst), _LOWERINGS.get(inst.builtin)
    if texture is None or lowering is None:
        return None
    result = lowering(b, texture, named_arguments(inst))
    return result if result.type is inst.type else b.access(result, 0)  # A depth is the first component.


def _instruction(b: Builder, opcode: str, arguments: Arguments) -> Value:
    if "coords" in arguments:
        arguments["coordinate"] = _coordinate(b, arguments["coords"], arguments.get("array_index"))
    return b.builtin(f"__{opcode}", *[arguments[name] for name in _OPERANDS if name in arguments])


def _coordinate(b: Builder, coords: Value, array_index: Value | None) -> Value:
    if array_index is None:
        return coords
    assert isinstance(coords.type, Vector)
    element = coords.type.element
    return b.construct(Vector(element, coords.type.size + 1), [coords, b.convert(element, array_index)])


def _size_and_layers(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    if texture.multisampled or texture.kind is TextureKind.STORAGE:
        return _instruction(b, "ImageQuerySize", arguments)
    return _instruction(b, "ImageQuerySizeLod", {"level": Constant.of(U32, 0), **arguments})


def _dimensions(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    size = _size_and_layers(b, texture, arguments)
    return b.swizzle(size, "xy") if texture.arrayed else size


def _load(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    if texture.kind is TextureKind.EXTERNAL:
        arguments["level"] = Constant.of(U32, 0)
    return _instruction(b, "ImageRead" if texture.kind is TextureKind.STORAGE else "ImageFetch", arguments)


def _store(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    if texture.format and texture.element is not F32 and (format_ := FORMATS[texture.format]).bits[0] < 32:
        value = arguments["value"]
        # Components that the format lacks are ignored, so any limit will do for them.
        low, high = (b.constant(value.type, (limits.tolist() * 4)[:4]) for limits in integer_range(format_))
        arguments["value"] = b.builtin("clamp", value, low, high)
    return _instruction(b, "ImageWrite", arguments)


def _gather(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    return _instruction(b, "ImageGather", {"component": Constant.of(U32, 0), **arguments})


def _sample_bias(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    arguments["bias"] = b.builtin("clamp", arguments["bias"], *_BIAS_RANGE)
    return _instruction(b, "ImageSampleImplicitLod", arguments)


def _sample_level(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    arguments["level"] = b.convert(F32, arguments["level"])
    return _instruction(b, "ImageSampleExplicitLod", arguments)


def _compare_level(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    return _instruction(b, "ImageSampleDrefExplicitLod", {**arguments, "level": Constant.of(F32, 0)})


def _sample_base(b: Builder, texture: Texture, arguments: Arguments) -> Value:
    """Coordinates stay half a texel inside the edges, so no address mode can reach the other side."""
    coords = arguments["coords"]
    size = b.convert(coords.type, _dimensions(b, texture, {"t": arguments["t"]}))
    half_texel = b.binary(Op.DIV, 0.5, size)
    arguments["coords"] = b.builtin("clamp", coords, half_texel, b.binary(Op.SUB, 1, half_texel))
    return _instruction(b, "ImageSampleExplicitLod", {**arguments, "level": Constant.of(F32, 0)})


_Lowering = Callable[[Builder, Texture, Arguments], Value]


def _only_renamed(opcode: str) -> _Lowering:
    return lambda b, texture, arguments: _instruction(b, opcode, arguments)


# textureNumLevels and textureNumSamples are one instruction each as they stand.
_LOWERINGS: dict[str, _Lowering] = {
    "textureDimensions": _dimensions,
    "textureNumLayers": lambda b, texture, arguments: b.access(_size_and_layers(b, texture, arguments), 2),
    "textureLoad": _load,
    "textureStore": _store,
    "textureGather": _gather,
    "textureGatherCompare": _only_renamed("ImageDrefGather"),
    "textureSample": _only_renamed("ImageSampleImplicitLod"),
    "textureSampleBias": _sample_bias,
    "textureSampleCompare": _only_renamed("ImageSampleDrefImplicitLod"),
    "textureSampleCompareLevel": _compare_level,
    "textureSampleGrad": _only_renamed("ImageSampleExplicitLod"),
    "textureSampleLevel": _sample_level,
    "textureSampleBaseClampToEdge": _sample_base,
}
