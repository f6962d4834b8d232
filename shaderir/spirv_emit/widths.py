"""The capabilities and device features that numbers of other widths than 32 bits need.

Vulkan offers 8- and 16-bit types in two steps. One lets a shader load them from a buffer, change their
width and store them; the other lets it compute with them. Many devices have only the first, so a module
asks for the second only if it must.
"""

from collections.abc import Collection, Iterable

from shaderir import ir
from shaderir.core.types import (
    F16,
    F64,
    I8,
    I16,
    I64,
    U8,
    U16,
    U64,
    Pointer,
    Scalar,
    Space,
    Type,
    Vector,
    parts_of,
    scalar_of,
)
from shaderir.spirv_emit.words import Writer

SUBGROUP_EXTENDED_TYPES = (I8, U8, I16, U16, I64, U64, F16)  # They need shaderSubgroupExtendedTypes.

_ARITHMETIC: dict[Type, str] = {
    **dict.fromkeys((I8, U8), "Int8"),
    **dict.fromkeys((I16, U16), "Int16"),
    **dict.fromkeys((I64, U64), "Int64"),
    F16: "Float16",
    F64: "Float64",
}
_STORAGE = {
    (Space.STORAGE, 8): "StorageBuffer8BitAccess",
    (Space.UNIFORM, 8): "UniformAndStorageBuffer8BitAccess",
    (Space.IMMEDIATE, 8): "StoragePushConstant8",
    (Space.STORAGE, 16): "StorageBuffer16BitAccess",
    (Space.UNIFORM, 16): "UniformAndStorageBuffer16BitAccess",
    (Space.IMMEDIATE, 16): "StoragePushConstant16",
}


def require_widths(
    writer: Writer, declared: Iterable[Type], instructions: Collection[ir.Instruction]
) -> None:
    """`declared` holds every type in the module."""
    unusual = _ARITHMETIC.keys() & declared
    if not unusual:
        return
    only_stored = set()
    for var in instructions:
        if isinstance(var, ir.Var):
            for part in parts_of(var.type.store):
                if isinstance(part, Scalar) and (var.type.space, part.bits) in _STORAGE:
                    writer.require(_STORAGE[var.type.space, part.bits])
                    only_stored.add(part)
    for type_ in {type_ for inst in instructions for type_ in _computed_with(inst)}:
        only_stored -= parts_of(type_)
    for scalar in unusual - only_stored:
        writer.require(_ARITHMETIC[scalar])


def _computed_with(inst: ir.Instruction) -> list[Type]:
    """The types of which the instruction asks more than the storage capabilities allow."""
    values = [inst, *inst.operands, *inst.results]
    moves = isinstance(inst, ir.Load | ir.Store) or _changes_only_width(inst)

    def is_allowed(value: ir.Value) -> bool:
        if isinstance(value.type, Pointer):
            return value.type.space.host_shared
        return moves and isinstance(value.type, Scalar | Vector) and not isinstance(value, ir.Constant)

    return [value.type for value in values if not is_allowed(value)]


def _changes_only_width(inst: ir.Instruction) -> bool:
    if not isinstance(inst, ir.Convert):
        return False
    source, target = scalar_of(inst.operand.type), scalar_of(inst.type)
    return source is not None and target is not None and source.is_float == target.is_float


def require_atomic(writer: Writer, scalar: Scalar, space: Space, opcode: str) -> None:
    """Vulkan has one feature for each kind of atomic in buffers, and another for it in workgroup memory."""
    memory = "Shared" if space is Space.WORKGROUP else "Buffer"
    if scalar.bits == 64:
        writer.capabilities.add("Int64Atomics")
        writer.features.add(f"shader{memory}Int64Atomics")
    elif opcode == "AtomicFAddEXT":
        writer.capabilities.add("AtomicFloat32AddEXT")
        writer.features.add(f"shader{memory}Float32AtomicAdd")
    elif scalar.is_float:
        writer.features.add(f"shader{memory}Float32Atomics")
