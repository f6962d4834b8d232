"""Sampling, reading, writing and measuring images."""

from functools import partial

from shaderir import ir
from shaderir.core.types import (
    F32,
    I32,
    U32,
    Scalar,
    Texture,
    TextureKind,
    Type,
    Vector,
    element_count,
    with_scalar,
)
from shaderir.ir import IRError, Op, Value
from shaderir.spirv_format.grammar import PARAMETERS
from shaderir.spirv_read.binary import flags
from shaderir.spirv_read.composites import element_of
from shaderir.spirv_read.handles import loaded
from shaderir.spirv_read.scope import VALUE_READERS, Handle, Scope, gives_value, position, reads

# Operands that change nothing for the IR's textures.
_HINTS = {
    *("MakeTexelAvailable", "MakeTexelVisible", "NonPrivateTexel", "VolatileTexel"),
    *("SignExtend", "ZeroExtend", "Nontemporal"),
}


@reads("SampledImage")
def _combine(s: Scope, type_id: int, id_: int, image: int, sampler: int) -> None:
    s.handles[id_] = Handle(s.handle(image).texture, s.handle(sampler).sampler)


@reads("Image")
def _separate(s: Scope, type_id: int, id_: int, combined: int) -> None:
    s.handles[id_] = Handle(s.handle(combined).texture, None)


@reads("ImageTexelPointer")
def _texel_pointer(s: Scope, *operands: int) -> None:
    raise IRError("the IR has no atomics on images")


class _Access:
    """One instruction's image, with its optional operands. `finish` refuses those that were not taken."""

    def __init__(self, s: Scope, image: int, words: tuple[int, ...] = ()) -> None:
        self.s, self.handle = s, s.handle(image)
        if self.handle.texture is None:
            raise IRError(f"%{image} is not an image")
        self.texture = loaded(s, self.handle.texture)
        assert isinstance(self.texture.type, Texture)
        self.type = self.texture.type
        self.is_depth = self.type.kind is TextureKind.DEPTH
        self.options: dict[str, list[int]] = {}
        rest = list(words[1:])
        for name in flags("ImageOperands", words[0]) if words else ():
            count = len(PARAMETERS["ImageOperands"].get(name, "").split())
            if len(rest) < count:
                raise IRError(f"the image operand {name} is missing")
            self.options[name], rest = rest[:count], rest[count:]

    def take(self, option: str) -> list[Value]:
        return [self.s.value(id_) for id_ in self.options.pop(option, ())]

    def sampler(self) -> Value:
        if self.handle.sampler is None:
            raise IRError("the image has no sampler")
        return loaded(self.s, self.handle.sampler)

    def split(self, coordinate: Value) -> list[Value]:
        """WGSL's coordinates, and its array index if it has one. SPIR-V allows spare components."""
        b, axes = self.s.b, self.type.axes
        if (element_count(coordinate.type) or 1) == axes and not self.type.arrayed:
            return [coordinate]
        coords = element_of(b, coordinate, 0) if axes == 1 else b.swizzle(coordinate, range(axes))
        if not self.type.arrayed:
            return [coords]
        layer = element_of(b, coordinate, axes)
        return [coords, b.convert(I32, b.builtin("round", layer)) if layer.type is F32 else layer]

    def offset(self) -> list[Value]:
        """WGSL's offset is a constant."""
        ids = self.options.pop("ConstOffset", None) or self.options.pop("Offset", [])
        offsets = [self.s.signed(id_) for id_ in ids]
        if not all(isinstance(offset, ir.Constant) for offset in offsets):
            raise IRError("the IR has no offsets that are known only at run time (ImageGatherExtended)")
        return offsets

    def finish(self, builtin: str, *arguments: Value) -> Value:
        if unread := sorted(self.options.keys() - _HINTS):
            raise IRError(f"the IR has no such access to {self.type} with the operand {unread[0]}")
        return self.s.b.builtin(builtin, *arguments)


def _as_texel(s: Scope, value: Value, result: Type) -> Value:
    """A depth is the first of four components in SPIR-V, and a shader may ask for fewer, or narrower ones."""
    b = s.b
    if isinstance(value.type, Scalar):
        value = value if isinstance(result, Scalar) else b.construct(Vector(F32, 4), [value, 0, 0, 1])
    count = element_count(result) or 1
    if count != (element_count(value.type) or 1):
        value = element_of(b, value, 0) if count == 1 else b.swizzle(value, range(count))
    return s.convert(value, result)


def _sample(
    compares: bool, projects: bool, s: Scope, result: Type, image: int, at: int, *words: int
) -> Value:
    b, access = s.b, _Access(s, image, words[compares:])
    coordinate, reference = s.value(at), [s.value(id_) for id_ in words[:compares]]
    if projects:
        divisor = element_of(b, coordinate, access.type.axes)
        coordinate = b.binary(Op.DIV, coordinate, divisor)
        reference = [b.binary(Op.DIV, value, divisor) for value in reference]
    arguments = [access.texture, access.sampler(), *access.split(coordinate), *reference]
    if compares:
        builtin = "textureSampleCompare"
        if "Lod" in access.options:
            (level,) = access.take("Lod")
            if not (isinstance(level, ir.Constant) and level.value == 0):
                raise IRError("the IR compares depths only at an implicit level, or at level 0")
            builtin += "Level"
    elif "Lod" in access.options:
        builtin, (level,) = "textureSampleLevel", access.take("Lod")
        arguments.append(b.convert(I32, b.builtin("round", level)) if access.is_depth else level)
    else:
        variant = next((name for name in ("Grad", "Bias") if name in access.options), "")
        builtin = f"textureSample{variant}"
        arguments += access.take(variant)
    return _as_texel(s, access.finish(builtin, *arguments, *access.offset()), result)


VALUE_READERS |= {
    f"ImageSample{'Proj' * projects}{'Dref' * compares}{level}Lod": partial(_sample, compares, projects)
    for compares in (False, True)
    for projects in (False, True)
    for level in ("Implicit", "Explicit")
}


@gives_value("ImageGather")
def _gather(s: Scope, result: Type, image: int, at: int, component: int, *words: int) -> Value:
    access = _Access(s, image, words)
    channel = [] if access.is_depth else [s.word(component)]
    arguments = *channel, access.texture, access.sampler(), *access.split(s.value(at)), *access.offset()
    return _as_texel(s, access.finish("textureGather", *arguments), result)


@gives_value("ImageDrefGather")
def _gather_compared(s: Scope, result: Type, image: int, at: int, reference: int, *words: int) -> Value:
    access = _Access(s, image, words)
    arguments = access.texture, access.sampler(), *access.split(s.value(at)), s.value(reference)
    return _as_texel(s, access.finish("textureGatherCompare", *arguments, *access.offset()), result)


def _texel_at(s: Scope, access: _Access, at: int) -> list[Value]:
    coords, *layer = access.split(s.index(at))
    for offset in (*access.take("ConstOffset"), *access.take("Offset")):
        coords = s.b.binary(Op.ADD, coords, s.cast(offset, coords.type))
    return [access.texture, coords, *layer]


@gives_value("ImageFetch", "ImageRead")
def _read(s: Scope, result: Type, image: int, at: int, *words: int) -> Value:
    access = _Access(s, image, words)
    arguments = _texel_at(s, access, at)
    if access.type.kind is not TextureKind.STORAGE:
        arguments += access.take("Sample" if access.type.multisampled else "Lod") or [position(0)]
    return _as_texel(s, access.finish("textureLoad", *arguments), result)


@reads("ImageWrite")
def _write(s: Scope, image: int, at: int, texel_id: int, *words: int) -> None:
    access, texel = _Access(s, image, words), s.value(texel_id)
    texel = s.convert(texel, with_scalar(texel.type, access.type.element))
    if missing := 4 - (element_count(texel.type) or 1):
        texel = s.b.construct(Vector(access.type.element, 4), [texel, *[0] * missing])
    access.finish("textureStore", *_texel_at(s, access, at), texel)


@gives_value("ImageQuerySize", "ImageQuerySizeLod")
def _size(s: Scope, result: Type, image: int, *level: int) -> Value:
    b, access = s.b, _Access(s, image)
    size: Value = b.builtin("textureDimensions", access.texture, *[s.index(id_) for id_ in level])
    if access.type.arrayed:
        size = b.construct(Vector(U32, 3), [size, b.builtin("textureNumLayers", access.texture)])
    return s.convert(size, result)


def _count(builtin: str, s: Scope, result: Type, image: int) -> Value:
    return s.convert(s.b.builtin(builtin, _Access(s, image).texture), result)


VALUE_READERS |= {
    "ImageQueryLevels": partial(_count, "textureNumLevels"),
    "ImageQuerySamples": partial(_count, "textureNumSamples"),
}
