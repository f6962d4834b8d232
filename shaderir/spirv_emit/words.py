"""SPIR-V's binary form: a module's sections, and what it asks of a device."""

import struct

from shaderir.core.diagnostics import Span
from shaderir.core.target import Target
from shaderir.ir import IRError
from shaderir.spirv_format.grammar import MAGIC, NUMBERS, extension_for
from shaderir.spirv_format.grammar import enumerant as enumerant
from shaderir.spirv_format.vulkan import CAPABILITIES

SPEC = NUMBERS
_OPCODES = NUMBERS["Op"]
_MOST_WORDS = 0xFFFF
# SPIR-V's limits that lowering can push a shader past, though its source is within ours.
_LIMITS = {
    "ids in a module": 4_194_303,
    "variables in a module": 65_535,
    "indices in one access": 255,
    "levels of control flow": 1023,
}


class NotLowered(IRError):
    def __init__(self, what: str, pass_name: str, span: Span | None = None) -> None:
        super().__init__(f"SPIR-V cannot express {what}: run the pass '{pass_name}' first", span)


def check_limit(count: int, what: str, span: Span | None = None) -> None:
    if count > _LIMITS[what]:
        raise IRError(f"this needs {count:,} {what}; SPIR-V allows {_LIMITS[what]:,}", span)


def string(text: str) -> tuple[int, ...]:
    data = text.encode(errors="replace").replace(b"\0", b"?")
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


class Section(list[int]):
    def add(self, opcode: str, *operands: int) -> None:
        words = len(operands) + 1
        if words > _MOST_WORDS:
            raise IRError(f"Op{opcode} needs {words:,} words; SPIR-V allows {_MOST_WORDS:,}")
        self.append(words << 16 | _OPCODES[opcode])
        self.extend(operands)


class Writer:
    """The sections are in the order that the format asks for."""

    def __init__(self, target: Target, debug: bool) -> None:
        self.target = target
        self.debug = debug
        self.bound = 1
        self.capabilities = {"Shader"}
        self.features: set[str] = set()
        self.preamble, self.sources, self.names = Section(), Section(), Section()
        self.decorations, self.globals, self.functions = Section(), Section(), Section()

    def new_id(self) -> int:
        self.bound += 1
        return self.bound - 1

    def require(self, capability: str) -> None:
        self.capabilities.add(capability)
        self.features.update(CAPABILITIES[capability][:1])

    def name(self, id_: int, name: str | None) -> None:
        if self.debug and name:
            self.names.add("Name", id_, *string(name))

    def decorate(self, id_: int, decoration: str, *operands: int) -> None:
        self.decorations.add("Decorate", id_, enumerant("Decoration", decoration), *operands)

    def decorate_member(self, id_: int, index: int, decoration: str, *operands: int) -> None:
        self.decorations.add("MemberDecorate", id_, index, enumerant("Decoration", decoration), *operands)

    def to_bytes(self) -> bytes:
        major, minor = self.target.spirv
        words = Section([MAGIC, major << 16 | minor << 8, 0, self.bound, 0])
        for capability in sorted(self.capabilities):
            words.add("Capability", enumerant("Capability", capability))
        extensions = {extension_for(capability, self.target.spirv) for capability in self.capabilities}
        for extension in sorted(filter(None, extensions)):
            words.add("Extension", *string(extension))
        for section in (
            self.preamble,
            self.sources,
            self.names,
            self.decorations,
            self.globals,
            self.functions,
        ):
            words += section
        return struct.pack(f"<{len(words)}I", *words)
