"""The code of a module's functions, as the instruction emitters see it."""

from shaderir.core.diagnostics import Source, Span
from shaderir.core.types import AccessMode, Pointer, Space, Type
from shaderir.ir import Constant, Function, Value, Var
from shaderir.spirv_emit.declarations import Declarations
from shaderir.spirv_emit.words import SPEC, Section, Writer, enumerant, string


class _Ids(dict[Value | Function, int]):
    """The id of each value and function. A constant is declared when it is first asked for."""

    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations

    def __missing__(self, value: Value | Function) -> int:
        if not isinstance(value, Constant):
            raise KeyError(value)
        id_ = self[value] = self.declarations.constant(value)
        return id_


class Code:
    def __init__(self, writer: Writer, vulkan_memory_model: bool) -> None:
        self.writer = writer
        self.vulkan_memory_model = vulkan_memory_model
        self.declarations = Declarations(writer)
        self.type = self.declarations.type
        self.word = self.declarations.word
        self.ids = _Ids(self.declarations)
        self.id = self.ids.__getitem__
        self.variables = Section()  # Of the current function: they must open its first block.
        self.body = Section()
        self.files: dict[Source, int] = {}
        self.glsl = writer.new_id()
        writer.preamble.add("ExtInstImport", self.glsl, *string("GLSL.std.450"))

    def all(self, values: list[Value]) -> list[int]:
        return list(map(self.id, values))

    def op(self, opcode: str, result: Type, *operands: int) -> int:
        type_id, id_ = self.type(result), self.writer.new_id()
        self.body.add(opcode, type_id, id_, *operands)
        return id_

    def extended(self, name: str, result: Type, *operands: int) -> int:
        return self.op("ExtInst", result, self.glsl, SPEC["GLSL"][name], *operands)

    def first_value(self, var: Var) -> list[int]:
        """A list with the id of the variable's first value, or an empty one if it needs none."""
        if var.unzeroed and not var.initializer:
            return []
        return [self.id(var.initializer or Constant.zero(var.type.store))]

    def scope(self, name: str) -> int:
        return self.word(enumerant("Scope", name))

    def device_scope(self) -> int:
        """Under the Vulkan memory model the device scope is an optional feature, and we use one queue."""
        return self.scope("QueueFamily" if self.vulkan_memory_model else "Device")

    def ordering(self, *memories: str) -> int:
        """The semantics of a barrier on these kinds of memory."""
        visibility = ("MakeAvailable", "MakeVisible") if self.vulkan_memory_model else ()
        return self.word(enumerant("MemorySemantics", "AcquireRelease", *memories, *visibility))

    def memory_operands(self, pointer: Value) -> list[int]:
        """Under the Vulkan memory model, barriers order only the accesses that are marked non-private."""
        if not self.vulkan_memory_model:
            return []
        assert isinstance(pointer.type, Pointer)
        shared = pointer.type.space in (Space.WORKGROUP, Space.STORAGE)
        if shared and pointer.type.access is AccessMode.READ_WRITE:
            return [enumerant("MemoryAccess", "NonPrivatePointer")]
        return []

    def mark_line(self, span: Span) -> None:
        if span.source not in self.files:
            self.files[span.source] = self.writer.new_id()
            self.writer.sources.add("String", self.files[span.source], *string(span.source.path))
        self.body.add("Line", self.files[span.source], *span.source.locate(span.start))
