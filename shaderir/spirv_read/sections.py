"""A module's instructions, sorted by what they say. Nothing here is translated yet."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from shaderir.core.diagnostics import CompileError, Span, note
from shaderir.ir import IRError
from shaderir.spirv_format.grammar import name_of
from shaderir.spirv_read.binary import Instruction, decode, layout_of, string_at
from shaderir.spirv_read.source_lines import Listing, SourceFiles

Decorations: TypeAlias = dict[str, list[int]]

STAGES = {"GLCompute": "compute", "Vertex": "vertex", "Fragment": "fragment"}
_DEBUG_INFO = "NonSemantic.Shader.DebugInfo."  # Versions after 100 only add to it.
_TERMINATORS = {
    *("Branch", "BranchConditional", "Switch", "Return", "ReturnValue"),
    *("Kill", "TerminateInvocation", "Unreachable"),
    *("IgnoreIntersectionKHR", "TerminateRayKHR", "EmitMeshTasksEXT"),
}
_LINES = ("Line", "NoLine")
_IGNORED = {
    *("Nop", "SourceExtension", "ModuleProcessed", "DecorationGroup"),
    *("DecorateString", "MemberDecorateString", "DecorateId"),
}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_]+")


class EntryPoint(NamedTuple):
    model: str
    function: int
    name: str
    interface: list[int]
    instruction: Instruction


@dataclass(eq=False, slots=True)
class BasicBlock:
    label: int
    instructions: list[Instruction] = field(default_factory=list)  # Without its merge and its terminator.
    merge: Instruction | None = None
    terminator: Instruction = field(init=False)


@dataclass(eq=False)
class FunctionText:
    header: Instruction
    parameters: list[Instruction] = field(default_factory=list)
    blocks: dict[int, BasicBlock] = field(default_factory=dict)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks.values():
            yield from block.instructions


class Sections:
    """`current` is the instruction that is being read, which `blaming` names in any error."""

    def __init__(self, data: bytes, path: str) -> None:
        self.binary = decode(data, path)
        self.listing = Listing(self.binary.instructions, path)
        self.current: Instruction | None = None
        self.line: Span | None = None  # The source line of `current`, where debug information gives one.
        self.capabilities: dict[str, Instruction] = {}
        self.extensions: set[str] = set()
        self.instruction_sets: dict[int, str] = {}
        self.entry_points: list[EntryPoint] = []
        self.modes: dict[int, list[tuple[str, Instruction]]] = defaultdict(list)
        self.files = SourceFiles()
        self.names: dict[int, str] = {}
        self.member_names: dict[tuple[int, int], str] = {}
        self.decorations: dict[int, Decorations] = defaultdict(dict)
        self.member_decorations: dict[tuple[int, int], Decorations] = defaultdict(dict)
        self.declarations: list[Instruction] = []  # Types, constants and variables, in order.
        self.functions: dict[int, FunctionText] = {}
        with self.blaming():
            self._sort()

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Turns an IRError into a CompileError about the current instruction."""
        try:
            yield
        except IRError as error:
            if self.current is None:
                raise CompileError.at(None, f"{self.listing.path}: {error.message}") from None
            message = f"Op{self.current.opcode}: {error.message}"
            origin = [note("it comes from this line", self.line)] if self.line else []
            raise CompileError.at(self.span(self.current), message, *origin) from None

    def span(self, instruction: Instruction) -> Span:
        return self.listing.span(instruction.number)

    @cached_property
    def _result_types(self) -> dict[int, int]:
        typed = [each for each in self.binary.instructions if layout_of(each.opcode)[:2] == ("t", "r")]
        return {operands[1]: operands[0] for _, operands, _ in typed}

    def type_of(self, id_: int) -> int:
        if id_ not in self._result_types:
            raise IRError(f"%{id_} is not a value")
        return self._result_types[id_]

    def is_debug_info(self, instruction_set: int) -> bool:
        return self.instruction_sets.get(instruction_set, "").startswith(_DEBUG_INFO)

    def number(self, decorations: Decorations, name: str) -> int | None:
        """The operand of a decoration, or None if the decoration is not among them."""
        operands = decorations.get(name)
        if operands is not None and not operands:
            raise IRError(f"the decoration {name} lacks its operand")
        return operands[0] if operands else None

    def _sort(self) -> None:
        instructions = iter(self.binary.instructions)
        for instruction in instructions:
            self.current = instruction
            if instruction.opcode == "Function":
                self.functions[instruction.operands[1]] = self._function(instruction, instructions)
            elif instruction.opcode not in _IGNORED:
                self._outside_functions(instruction)
        if not self.entry_points:
            raise IRError("the module ends here, and has no OpEntryPoint")
        for entry_point in self.entry_points:
            if entry_point.function not in self.functions:
                self.current = entry_point.instruction
                raise IRError(f"the function %{entry_point.function} is missing; is the module cut short?")

    def _outside_functions(self, instruction: Instruction) -> None:
        opcode, operands, _ = instruction
        match opcode:
            case "Decorate":
                self.decorations[operands[0]][name_of("Decoration", operands[1])] = operands[2:]
            case "MemberDecorate":
                member = operands[0], operands[1]
                self.member_decorations[member][name_of("Decoration", operands[2])] = operands[3:]
            case "Name":
                self.names[operands[0]] = _identifier(string_at(operands, 1)[0])
            case "MemberName":
                self.member_names[operands[0], operands[1]] = _identifier(string_at(operands, 2)[0])
            case "GroupDecorate":
                for target in operands[1:]:
                    self.decorations[target] |= self.decorations[operands[0]]
            case "GroupMemberDecorate":
                for member in zip(operands[1::2], operands[2::2], strict=False):
                    self.member_decorations[member] |= self.decorations[operands[0]]
            case "Capability":
                self.capabilities[name_of("Capability", operands[0])] = instruction
            case "Extension":
                self.extensions.add(string_at(operands, 0)[0])
            case "ExtInstImport":
                self.instruction_sets[operands[0]] = string_at(operands, 1)[0]
            case "EntryPoint":
                name, end = string_at(operands, 2)
                model = name_of("ExecutionModel", operands[0])
                self.entry_points.append(EntryPoint(model, operands[1], name, operands[end:], instruction))
            case "ExecutionMode" | "ExecutionModeId":
                self.modes[operands[0]].append((name_of("ExecutionMode", operands[1]), instruction))
            case "String" | "Source" | "SourceContinued":
                self.files.note(opcode, operands)
            case "ExtInst" | "ExtInstWithForwardRefsKHR":
                if self.is_debug_info(operands[2]):
                    self.files.note_debug_info(operands[1], operands[3], operands[4:])
            case "MemoryModel":
                pass
            case _:
                self.declarations.append(instruction)

    def _function(self, header: Instruction, instructions: Iterator[Instruction]) -> FunctionText:
        function = FunctionText(header)
        block: BasicBlock | None = None
        for instruction in instructions:
            self.current = instruction
            opcode = instruction.opcode
            if block is None:
                if opcode == "Label":
                    block = function.blocks[instruction.operands[0]] = BasicBlock(instruction.operands[0])
                elif opcode == "FunctionParameter" and not function.blocks:
                    function.parameters.append(instruction)
                elif opcode == "FunctionEnd" and function.blocks:
                    return function
                elif opcode not in (*_LINES, "ExtInst", "Nop"):
                    raise IRError("an OpLabel must come before this")
            elif opcode in _TERMINATORS:
                block.terminator, block = instruction, None
            elif opcode in ("SelectionMerge", "LoopMerge"):
                block.merge = instruction
            elif opcode in ("Label", "FunctionEnd"):
                raise IRError(f"the block %{block.label} has not ended with a branch or a return")
            else:
                block.instructions.append(instruction)
        raise IRError("the module is cut short here, in the middle of a function")


def _identifier(name: str) -> str:
    """glslang follows a function's name with its signature, and DXC and Slang put dots in names."""
    plain = _NOT_IN_A_NAME.sub("_", name.partition("(")[0]).lstrip("_")
    return f"_{plain}" if plain[:1].isdigit() else plain


def unique_name(wanted: str, taken: dict[str, int]) -> str:
    """Adds a number if need be. `taken` has each name in use, with the last number tried on it."""
    name = wanted
    while name in taken:
        taken[wanted] += 1
        name = f"{wanted}_{taken[wanted]}"
    taken[name] = 0
    return name
