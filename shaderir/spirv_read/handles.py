"""The types of images and samplers.

In the IR a depth texture and a comparison sampler have types of their own. In SPIR-V only the instruction
that uses them tells. Likewise a storage texture's access is part of its type, but in SPIR-V decorates only
its variable. So both are first traced through loads and calls, to each variable and parameter concerned.
"""

from collections import defaultdict

from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.types import F32, I32, TEXTURES, U32, AccessMode, Pointer, Sampler, Texture, TextureKind
from shaderir.ir import IRError, Value
from shaderir.spirv_read.scope import Globals, Scope
from shaderir.spirv_read.sections import Sections
from shaderir.spirv_read.types import HandleType, ImageType

_DIMENSIONS = {"1D": "1d", "2D": "2d", "3D": "3d", "Cube": "cube"}
_FORMATS = {format_.spirv: name for name, format_ in STORAGE_FORMATS.items()} | {"Unknown": None}
_FORWARDING = ("Load", "CopyObject", "AccessChain", "InBoundsAccessChain", "Image")


def trace_uses(globals_: Globals) -> None:
    sections = globals_.sections
    if not any(each.opcode == "TypeImage" for each in sections.declarations):
        return
    same = _connections(sections)
    samplings = [each.operands[2] for each in sections.binary.instructions if "Dref" in each.opcode]
    variables = [each.operands[1] for each in sections.declarations if each.opcode == "Variable"]
    globals_.compared = _reached(same, samplings)
    globals_.readable = _reached(
        same, [id_ for id_ in variables if "NonReadable" not in sections.decorations[id_]]
    )
    globals_.writable = _reached(
        same, [id_ for id_ in variables if "NonWritable" not in sections.decorations[id_]]
    )


def _connections(sections: Sections) -> dict[int, list[int]]:
    """For each id, those that stand for the same image or sampler, or for the two that it combines."""
    same: dict[int, list[int]] = defaultdict(list)
    for opcode, operands, _ in sections.binary.instructions:
        pairs: list[tuple[int, int]] = []
        if opcode in _FORWARDING:
            pairs = [(operands[1], operands[2])]
        elif opcode == "SampledImage":
            # One way only: a sampler does not make depth textures of its other images.
            same[operands[1]] += operands[2:]
        elif opcode == "FunctionCall" and operands[2] in sections.functions:
            parameters = [parameter.operands[1] for parameter in sections.functions[operands[2]].parameters]
            pairs = list(zip(parameters, operands[3:], strict=False))
        for one, other in pairs:
            same[one].append(other)
            same[other].append(one)
    return same


def _reached(same: dict[int, list[int]], pending: list[int]) -> set[int]:
    found = set(pending)
    while pending:
        fresh = set(same[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def types_of(globals_: Globals, id_: int, declared: HandleType) -> tuple[Texture | None, Sampler | None]:
    is_compared = id_ in globals_.compared
    access = AccessMode.READ_WRITE if id_ in globals_.readable else AccessMode.WRITE
    access = access if id_ in globals_.writable else AccessMode.READ
    texture = declared.image and _texture(declared.image, is_compared, access)
    return texture, Sampler(comparison=is_compared) if declared.sampler else None


def _texture(image: ImageType, is_compared: bool, access: AccessMode) -> Texture:
    dimension = _DIMENSIONS.get(image.dimension, image.dimension) + "-array" * image.arrayed
    if not image.is_storage:
        kind = TextureKind.DEPTH if is_compared else TextureKind.SAMPLED
        texture = Texture(kind, dimension, image.element, image.multisampled)
    elif image.format in _FORMATS:
        texels = _FORMATS[image.format]
        texture = Texture(TextureKind.STORAGE, dimension, image.element, image.multisampled, texels, access)
    else:
        raise IRError(f"the IR has no images of the format {image.format}")
    if texture.name not in TEXTURES or image.element not in (F32, I32, U32):
        words = (
            ["multisampled"] * image.multisampled
            + ["arrayed"] * image.arrayed
            + [image.dimension, texture.kind]
        )
        raise IRError(f"the IR has no {' '.join(words)} images of {image.element}")
    return texture


def loaded(s: Scope, holder: Value) -> Value:
    return s.b.load(holder) if isinstance(holder.type, Pointer) else holder
