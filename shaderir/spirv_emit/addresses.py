"""Loads and stores through device addresses."""

from collections.abc import Callable

from shaderir.core.layout import size_of
from shaderir.core.types import Type, component_of
from shaderir.ir import Builtin, Value
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.words import enumerant

CAPABILITY = "PhysicalStorageBufferAddresses"


def _pointer(code: Code, address: Value, pointee: Type) -> tuple[int, list[int]]:
    """The id of the pointer, and the memory operands that an access through it needs."""
    scalar = component_of(pointee)
    code.writer.require(CAPABILITY)
    if scalar.bits < 32:
        code.writer.require(f"StorageBuffer{scalar.bits}BitAccess")
    type_id, id_ = code.declarations.address_of(pointee), code.writer.new_id()
    code.body.add("ConvertUToPtr", type_id, id_, code.id(address))
    return id_, [enumerant("MemoryAccess", "Aligned"), size_of(scalar)]


def _load(code: Code, inst: Builtin) -> int:
    pointer, aligned = _pointer(code, inst.operands[0], inst.type)
    return code.op("Load", inst.type, pointer, *aligned)


def _store(code: Code, inst: Builtin) -> None:
    address, value = inst.operands
    pointer, aligned = _pointer(code, address, value.type)
    code.body.add("Store", pointer, code.id(value), *aligned)


EMITTERS: dict[str, Callable[[Code, Builtin], int | None]] = {
    "__loadAddress": _load,
    "__storeAddress": _store,
}
