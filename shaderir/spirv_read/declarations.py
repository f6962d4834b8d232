"""A module's declarations, in order: types, constants, and variables outside functions."""

import keyword
from collections import defaultdict

from shaderir import ir
from shaderir.core.headroom import Headroom
from shaderir.core.types import U32, AccessMode, Array, Pointer, Space, Struct, Type
from shaderir.ir import IRError
from shaderir.spirv_format.grammar import enumerant, name_of
from shaderir.spirv_read import constants, handles
from shaderir.spirv_read.binary import Instruction
from shaderir.spirv_read.composites import element_of
from shaderir.spirv_read.layouts import Layouts
from shaderir.spirv_read.scope import Globals, Handle, Place, Port, Scope, position
from shaderir.spirv_read.sections import Sections, unique_name
from shaderir.spirv_read.types import HandleType, cannot_read

OWN_SPACES = {
    "Function": Space.FUNCTION,
    "Workgroup": Space.WORKGROUP,
    **dict.fromkeys(("Private", "Input", "Output"), Space.PRIVATE),
}
BUFFER_SPACES = {"StorageBuffer": Space.STORAGE, "Uniform": Space.UNIFORM, "PushConstant": Space.IMMEDIATE}
_WORKGROUP_SIZE = [enumerant("BuiltIn", "WorkgroupSize")]


class Declarations:
    def __init__(self, sections: Sections, headroom: Headroom) -> None:
        self.sections = sections
        self.globals = Globals(sections, headroom, lambda id_: self.constants.extent(id_))
        self.root = Scope(self.globals, ir.Builder(self.globals.module.root))
        self.types = self.globals.types
        self.taken = dict.fromkeys(keyword.kwlist, 0)  # Bindings are given as keyword arguments.
        self.constants: constants.Constants = constants.Constants(self.root, self.taken)
        self.layouts = Layouts(sections, self.types)
        self.size_builtin: int | None = None  # The constant that is decorated as WorkgroupSize.

    def read(self) -> None:
        constants.check_sizes(self.sections)
        handles.trace_uses(self.globals)
        for instruction in self.sections.declarations:
            self.sections.current, self.root.b.span = instruction, self.sections.span(instruction)
            opcode, operands, _ = instruction
            if opcode.startswith("Type") and operands:
                self.types.declare(opcode, operands[0], operands[1:])
            elif opcode in constants.OPCODES:
                self.constants.declare(instruction)
                if self.sections.decorations[operands[1]].get("BuiltIn") == _WORKGROUP_SIZE:
                    self.size_builtin = operands[1]
            elif opcode == "Variable":
                self._variable(instruction)
            elif opcode not in ("Line", "NoLine"):
                self.other(instruction)
        self._share_access()

    def other(self, instruction: Instruction) -> None:
        raise IRError(cannot_read(instruction.opcode))

    def _variable(self, instruction: Instruction) -> None:
        """Only the use of a variable that the IR cannot hold is an error."""
        type_id, id_, storage_class, *initializer = instruction.operands
        pointee = self.types.pointer(type_id).pointee
        try:
            self.variable(id_, name_of("StorageClass", storage_class), pointee, initializer)
        except IRError as error:
            self.globals.unreadable[id_] = f"'{self.sections.names.get(id_) or f'%{id_}'}': {error.message}"

    def variable(self, id_: int, storage_class: str, pointee: int, initializer: list[int]) -> None:
        if storage_class == "UniformConstant":
            self.handle(id_, pointee)
        elif storage_class in BUFFER_SPACES:
            self.buffer(id_, storage_class, pointee)
        elif storage_class in OWN_SPACES and storage_class != "Function":
            self._own(id_, storage_class, pointee, initializer)
        else:
            raise IRError(f"the IR has no variables of the storage class {storage_class} here")

    def _own(self, id_: int, storage_class: str, pointee: int, initializer: list[int]) -> None:
        space, stored = OWN_SPACES[storage_class], self.types.value_type(pointee)
        # A workgroup variable can start only as zero, which is what the IR does unless it is told not to.
        first = self.root.value(initializer[0]) if initializer and space is Space.PRIVATE else None
        name = self.sections.names.get(id_) or None
        var = self.root.b.var(stored, first, name=name, space=space)
        var.unzeroed = space is Space.WORKGROUP and not initializer
        self.globals.places[id_] = Place(var, stored)
        if "Volatile" in self.sections.decorations[id_]:
            self.globals.volatile.add(var)
        if storage_class in ("Input", "Output"):
            self.globals.ports[id_] = Port(
                var, storage_class == "Output", self.sections.decorations[id_], pointee
            )

    def buffer(self, id_: int, storage_class: str, pointee: int) -> ir.Var:
        if pointee in self.types.counts:
            raise IRError("the IR has no arrays of buffers")
        block = self.layouts.of_block(pointee)
        assert isinstance(block, Struct)
        is_storage = "BufferBlock" in self.sections.decorations[pointee]
        space = Space.STORAGE if is_storage else BUFFER_SPACES[storage_class]
        first = block.members[0]
        # GLSL can only put a runtime-sized array in a block. WGSL and NumPy know it as the array itself.
        wrapped = len(block.members) == 1 and not first.offset and _is_runtime_array(first.type)
        stored = first.type if wrapped else block
        members = [self.sections.member_decorations[pointee, index] for index in range(len(block.members))]
        own = self.sections.decorations[id_]
        is_read_only = "NonWritable" in own or all("NonWritable" in member for member in members)
        access = AccessMode.READ_WRITE if space is Space.STORAGE and not is_read_only else AccessMode.READ
        only_member = self.sections.member_names.get((pointee, 0)) if wrapped else None
        var = self.bound(id_, stored, space, access, only_member or self.sections.names.get(pointee))
        self.globals.places[id_] = Place(var, stored, wrapped=wrapped)
        if any("Volatile" in decorations for decorations in (own, *members)):
            self.globals.volatile.add(var)
        return var

    def handle(self, id_: int, pointee: int) -> None:
        """An image that is combined with a sampler becomes two variables on one binding."""
        declared = self.types[pointee]
        if not isinstance(declared, HandleType):
            raise IRError(f"{self.types.value_type(pointee)} is neither an image nor a sampler")
        texture_type, sampler_type = handles.types_of(self.globals, id_, declared)
        texture = self.bound(id_, texture_type, Space.HANDLE) if texture_type else None
        suffix = "_sampler" if texture else ""
        sampler = self.bound(id_, sampler_type, Space.HANDLE, suffix=suffix) if sampler_type else None
        self.globals.handles[id_] = Handle(texture, sampler)

    def bound(
        self,
        id_: int,
        stored: Type,
        space: Space,
        access: AccessMode | None = None,
        other_name: str | None = None,
        suffix: str = "",
    ) -> ir.Var:
        group, binding, fallback = None, None, "push_constants"
        if space is not Space.IMMEDIATE:
            decorations = self.sections.decorations[id_]
            group = self.sections.number(decorations, "DescriptorSet") or 0
            binding = self.sections.number(decorations, "Binding")
            fallback = f"binding_{group}_{binding}"
            if binding is None:
                raise IRError("it needs the decoration Binding")
        name = unique_name((self.sections.names.get(id_) or other_name or fallback) + suffix, self.taken)
        var = self.root.b.var(stored, name=name, space=space, access=access)
        var.group, var.binding = group, binding
        return var

    def _share_access(self) -> None:
        """Memory that is written through one variable is not constant when it is read through another."""
        on_binding = defaultdict(list)
        for var in self.globals.module.root:
            if isinstance(var, ir.Var) and var.type.space is Space.STORAGE:
                on_binding[var.group, var.binding].append(var)
        for variables in on_binding.values():
            if any(var.type.access is AccessMode.READ_WRITE for var in variables):
                for var in variables:
                    var.type = Pointer(Space.STORAGE, var.type.store, AccessMode.READ_WRITE)


def mark_aliases(used: set[ir.Instruction]) -> None:
    """Marks the variables that share a binding, among those that one entry point uses."""
    on_binding = defaultdict(list)
    for var in used:
        if isinstance(var, ir.Var) and var.binding is not None:
            on_binding[var.group, var.binding].append(var)
    for variables in on_binding.values():
        for var in variables if len(variables) > 1 else ():
            var.aliased = True


def _is_runtime_array(type_: Type) -> bool:
    return isinstance(type_, Array) and type_.count is None


def workgroup_size(declarations: Declarations, function: int) -> tuple[int | str, ...]:
    """A constant that is decorated as the WorkgroupSize builtin takes precedence over the execution modes."""
    sections, root = declarations.sections, declarations.root
    sizes: list[ir.Value] = []
    modes = dict(sections.modes[function])
    if (id_ := declarations.size_builtin) is not None:
        vector = root.value(id_)
        sizes = [element_of(root.b, vector, axis) for axis in range(3)]
    elif mode := modes.get("LocalSizeId"):
        sizes = [root.value(operand) for operand in mode.operands[2:]]
    elif mode := modes.get("LocalSize"):
        sizes = [position(operand) for operand in mode.operands[2:]]
    if len(sizes) != 3:
        raise IRError("a compute entry point needs a workgroup size of three numbers")
    types = {size.type for size in sizes if not isinstance(size, ir.Constant)}
    extents = tuple(declarations.constants.extent_of(size, U32 if len(types) > 1 else None) for size in sizes)
    if any(isinstance(extent, int) and not 0 < extent < 2**32 for extent in extents):
        raise IRError(f"a workgroup cannot have the size {extents}")
    return extents
