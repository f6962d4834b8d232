"""A whole SPIR-V module: its variables, its functions and its entry points."""

from collections.abc import Collection

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.layout import size_of
from shaderir.core.target import STANDARD_UNIFORM_LAYOUT, Target
from shaderir.core.types import (
    AccessMode,
    Array,
    Attribute,
    Space,
    Struct,
    SubgroupMatrix,
    Texture,
    Type,
    parts_of,
)
from shaderir.host.bindings import Interface
from shaderir.host.shader import Shader
from shaderir.ir.addressed_buffers import addressed_buffers
from shaderir.ir.print_buffer import print_buffer_of
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.spirv_emit import addresses, entry_points
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.declarations import STORAGE_CLASSES
from shaderir.spirv_emit.exact_floats import forbid_contraction, request_ieee_floats
from shaderir.spirv_emit.functions import emit_function
from shaderir.spirv_emit.images import decorate_texture
from shaderir.spirv_emit.widths import require_widths
from shaderir.spirv_emit.words import NotLowered, Writer, check_limit, enumerant
from shaderir.spirv_format.block_layout import has_extended_layout, needs_scalar_layout


def emit_shader(
    module: ir.Module,
    interface: Interface,
    target: Target,
    *,
    debug: bool = False,
    exact_floats: bool = False,
    ieee_floats: bool = False,
    offered: Collection[str] = (),
) -> Shader:
    """Encodes a module that has been through the `legalize` pipeline, with all of its entry points.

    It recurses through blocks and types, for which the caller provides the `Headroom`.
    """
    writer = Writer(target, debug)
    instructions = module.walk()
    types = {inst.type for inst in instructions}
    types |= {operand.type for inst in instructions for operand in inst.operands}
    has_matrices = any(isinstance(part, SubgroupMatrix) for type_ in types for part in parts_of(type_))
    code = Code(writer, vulkan_memory_model=has_matrices)
    try:
        _emit(code, module, instructions)
        if exact_floats or any(Attribute("NoContraction") in entry.modes for entry in module.entry_points):
            forbid_contraction(code, instructions)
        if exact_floats or ieee_floats:
            request_ieee_floats(code, module.entry_points, instructions, offered)
    except ir.IRError as error:
        raise CompileError.at(error.span or module.span, error.message) from None
    return Shader(
        **vars(interface),
        spirv=writer.to_bytes(),
        target=target.name,
        features=frozenset(writer.features),
        subgroup_matrices=frozenset(t for t in code.declarations.types if isinstance(t, SubgroupMatrix)),
        private_memory=_private_memory(instructions, types),
        prints=print_buffer_of(module),
        addressed=addressed_buffers(module),
    )


def _private_memory(instructions: list[ir.Instruction], types: set[Type]) -> int:
    """Drivers hold a value element by element, so the largest needs room even if it is in no variable."""
    pointers = [inst.type for inst in instructions if isinstance(inst, ir.Var)]
    variables = sum(size_of(p.store) for p in pointers if p.space in (Space.PRIVATE, Space.FUNCTION))
    return max([variables, *(size_of(type_) for type_ in types if isinstance(type_, Array | Struct))])


def _emit(code: Code, module: ir.Module, instructions: list[ir.Instruction]) -> None:
    writer = code.writer
    entries = module.entry_points
    if not entries:
        raise ir.IRError("a SPIR-V module for Vulkan needs an entry point")
    for entry in entries:
        entry_points.check_signature(entry)
    variables = [inst for inst in module.root if isinstance(inst, ir.Var)]
    if len(variables) < len(list(module.root)):
        raise NotLowered("overrides", "substitute-overrides")
    check_limit(len(variables), "variables in a module", entries[0].span)
    # In GLSL's memory model a barrier orders only coherent memory. That costs caching, so only then.
    called = {inst.builtin for inst in instructions if isinstance(inst, ir.Builtin)}
    for var in variables:
        memory = "texture" if var.type.space is Space.HANDLE else "storage"
        is_ordered = not called.isdisjoint([f"{memory}Barrier", f"__{memory}Fence", "__subgroupBarrier"])
        _variable(code, var, coherent=is_ordered and not code.vulkan_memory_model)
    for block in dict.fromkeys(var.type.store for var in variables if var.type.space.host_shared):
        writer.decorate(code.type(block), "Block")
    for function in callees_first(entries):
        emit_function(code, function)
    require_widths(writer, code.declarations.types, instructions)
    check_limit(writer.bound, "ids in a module", entries[0].span)

    if code.vulkan_memory_model:
        writer.require("VulkanMemoryModel")
    model = enumerant("MemoryModel", "Vulkan" if code.vulkan_memory_model else "GLSL450")
    addressing = "PhysicalStorageBuffer64" if addresses.CAPABILITY in writer.capabilities else "Logical"
    writer.preamble.add("MemoryModel", enumerant("AddressingModel", addressing), model)
    own = {entry: _used_by(entry, module) if len(entries) > 1 else variables for entry in entries}
    for entry in entries:
        entry_points.declare_entry_point(code, entry, own[entry])
    for entry in entries:
        entry_points.declare_execution_modes(code, entry, own[entry])


def _used_by(entry: ir.Function, module: ir.Module) -> list[ir.Var]:
    used = root_values_used(module, callees_first([entry]))
    return [inst for inst in module.root if isinstance(inst, ir.Var) and inst in used]


def _variable(code: Code, var: ir.Var, coherent: bool) -> None:
    writer, space, stored = code.writer, var.type.space, var.type.store
    if space.host_shared and not (isinstance(stored, Struct) and stored.laid_out):
        needed = "explicit-layout" if isinstance(stored, Struct) else "block-structs"
        raise NotLowered(f"a buffer of {stored}", needed, var.span)
    initializer = code.first_value(var) if space is Space.PRIVATE else []
    type_id, id_ = code.type(var.type), writer.new_id()
    code.ids[var] = id_
    writer.globals.add(
        "Variable", type_id, id_, enumerant("StorageClass", STORAGE_CLASSES[space]), *initializer
    )
    writer.name(id_, var.name)
    if var.group is not None and var.binding is not None:
        writer.decorate(id_, "DescriptorSet", var.group)
        writer.decorate(id_, "Binding", var.binding)
    if space is Space.STORAGE and var.type.access is AccessMode.READ:
        writer.decorate(id_, "NonWritable")
    elif space is Space.STORAGE and coherent:
        writer.decorate(id_, "Coherent")
    if space is Space.STORAGE and var.type.access is AccessMode.READ_WRITE and var.aliased:
        writer.decorate(id_, "Aliased")
    if space.host_shared and needs_scalar_layout(stored):
        writer.features.add("scalarBlockLayout")
    elif space is Space.UNIFORM and not has_extended_layout(stored):
        writer.features.add(STANDARD_UNIFORM_LAYOUT)
    if isinstance(stored, Texture):
        decorate_texture(code, id_, stored, coherent)
    if space.is_stage_io:
        entry_points.decorate_stage_variable(code, var)
