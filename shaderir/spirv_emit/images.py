"""Image instructions, and the decorations of images."""

from shaderir import ir
from shaderir.core.types import VOID, AccessMode, Texture, TextureKind
from shaderir.ir.texture_calls import named_arguments, texture_of
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.image_types import image_format
from shaderir.spirv_emit.words import NotLowered, enumerant

_QUERIES = {"textureNumLevels": "ImageQueryLevels", "textureNumSamples": "ImageQuerySamples"}
# The optional operands, in the order of their bits. `ddy` follows `ddx` under the same bit.
_IMAGE_OPERANDS = {
    "bias": "Bias",
    "level": "Lod",
    "ddx": "Grad",
    "ddy": "Grad",
    "offset": "ConstOffset",
    "sample_index": "Sample",
}
_WITHOUT_FORMAT = {
    "ImageRead": "StorageImageReadWithoutFormat",
    "ImageWrite": "StorageImageWriteWithoutFormat",
}


def emit_image_instruction(code: Code, inst: ir.Builtin) -> int | None:
    texture, opcode = texture_of(inst), _QUERIES.get(inst.builtin, inst.builtin.removeprefix("__"))
    assert texture is not None
    if opcode.startswith("texture"):
        raise NotLowered(f"'{inst.builtin}'", "image-instructions")
    arguments = {name: code.id(value) for name, value in named_arguments(inst).items()}
    if opcode.startswith("ImageQuery"):
        code.writer.require("ImageQuery")
        return code.op(opcode, inst.type, *arguments.values())
    if opcode in _WITHOUT_FORMAT and image_format(texture) == "Unknown":
        code.writer.require(_WITHOUT_FORMAT[opcode])
    if "s" in arguments:  # SPIR-V joins the two anew for each use, as the pair may not leave its block.
        pair = code.writer.new_id()
        type_id = code.declarations.sampled_image(texture)
        code.body.add("SampledImage", type_id, pair, arguments["t"], arguments.pop("s"))
        arguments["t"] = pair
    optional = [name for name in _IMAGE_OPERANDS if name in arguments]
    bits = {_IMAGE_OPERANDS[name] for name in optional}
    if code.vulkan_memory_model and texture.writable:
        bits.add("NonPrivateTexel")  # In that memory model, barriers order only such accesses.
    operands = [id_ for name, id_ in arguments.items() if name not in optional]
    if bits:
        operands += [enumerant("ImageOperands", *bits), *[arguments[name] for name in optional]]
    if inst.type is VOID:
        code.body.add(opcode, *operands)
        return None
    return code.op(opcode, inst.type, *operands)


def decorate_texture(code: Code, id_: int, texture: Texture, coherent: bool) -> None:
    if texture.kind is not TextureKind.STORAGE:
        return
    if texture.access is AccessMode.READ:
        code.writer.decorate(id_, "NonWritable")
    elif texture.access is AccessMode.WRITE:
        code.writer.decorate(id_, "NonReadable")
    if coherent and texture.writable:
        code.writer.decorate(id_, "Coherent")
