"""IR text and SPIR-V assembly as rows, each linked to the line of the source that it came from."""

import re
import struct
from collections import Counter
from typing import TypeAlias

from shaderir import ir
from shaderir.core.diagnostics import Source
from shaderir.core.errors import ToolError
from shaderir.ir.printer import Spellings, print_lines
from shaderir.ir.usage import defined_values
from shaderir.spirv_emit import tools
from shaderir.spirv_format.grammar import NUMBERS

Row: TypeAlias = tuple[str, int]  # A line of text, and its line in the source, or 0 where it has none.

_HEADER_BYTES = 20
_MOST_IDS_OF_ONE_NAME = 200
_STRUCT = re.compile(r"\s*(?:laid_out )?struct\s+\$?(\w+)")  # In WGSL and in IR text alike.
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_SOURCE_LINE = re.compile(r"Op(?:Line %\S+ (\d+) \d+|NoLine)$")
_NEW_BLOCK = re.compile(r".* = OpLabel$|OpFunctionEnd$")
_NAME = re.compile(r'OpName (%\w+) "(.*)"')
_DECLARATION = re.compile(r"(%\w+) = Op(Variable|Function|FunctionParameter|TypeStruct)\b")
_ANNOTATION = re.compile(r"Op(?:(?:Member)?(?:Name|Decorate)|ExecutionMode|EntryPoint \w+) (%\w+)")
_ID = re.compile(r"%\w+")


class Listings:
    """Prints one module again and again as passes change it, and at last its SPIR-V."""

    def __init__(self, source: Source) -> None:
        self.spellings: Spellings = {}
        self.module = ir.Module()
        self.state: list[object] = []
        self.rows: list[Row] = []
        # A type has no span, as it is shared by all who use it. So structs are found in the text.
        numbered = reversed(list(enumerate(source.lines, 1)))
        self.struct_lines = {found[1]: line for line, text in numbered if (found := _STRUCT.match(text))}

    def ir(self, module: ir.Module) -> list[Row]:
        # Most passes change nothing, and to find that out is several times quicker than to print.
        self.module, state = module, _state_of(module)
        if state == self.state:
            return self.rows
        rows, struct_line = [], 0
        for text, span in print_lines(module, self.spellings):
            if span is None and (found := _STRUCT.match(text)):
                struct_line = self.struct_lines.get(found[1], 0)
            elif not text:
                struct_line = 0
            rows.append((text, span.line if span else struct_line))
        self.state, self.rows = state, rows
        return rows

    def spirv(self, spirv: bytes) -> list[Row]:
        """The SPIR-V must have debug information, and come from the module that `ir` printed last."""
        try:
            assembly = tools.disassemble(_without_repeated_names(spirv))
        except ToolError as error:
            return [(f"; {text}", 0) for text in str(error).splitlines()]
        assembly = _STRING.sub(lambda found: '"..."' if "\n" in found[0] else found[0], assembly)
        rows = _with_source_lines([text.strip() for text in assembly.split("\n")])
        lines = self._declaration_lines(rows)
        linked = []
        for text, line in rows:
            if found := _DECLARATION.match(text) or _ANNOTATION.match(text):
                line = lines.get(found[1], line)
            linked.append((f"  {text}" if text.startswith("Op") else text, line))
        return linked

    def _declaration_lines(self, rows: list[Row]) -> dict[str, int]:
        """The source line of each SPIR-V id that has one. OpLine covers only the code of functions."""
        variables = [inst for inst in self.module.root if isinstance(inst, ir.Var)]
        lines_by_name = {
            "TypeStruct": self.struct_lines,
            "Variable": {var.name: var.span.line for var in variables if var.name and var.span},
            "Function": {f.name: f.span.line for f in self.module.functions if f.span},
        }
        names = {found[1]: found[2] for text, _ in rows if (found := _NAME.match(text))}
        lines: dict[str, int] = {}
        function = None
        for text, line in rows:
            if found := _DECLARATION.match(text):
                id_, kind = found.groups()
                if kind == "FunctionParameter":
                    lines[id_] = lines.get(function or "", 0)
                elif function is None or kind == "Function":
                    function = id_ if kind == "Function" else None
                    if declared := lines_by_name[kind].get(names.get(id_, "")):
                        lines[id_] = declared
            elif line:
                # What has no declaration of its own, and a local variable, belongs to its first use.
                for id_ in _ID.findall(text):
                    lines.setdefault(id_, line)
        return lines


def _state_of(module: ir.Module) -> list[object]:
    """All that the module's text depends on, as one flat list."""
    state: list[object] = [frozenset(module.relaxed_rules)]
    for function in module.functions:
        state += vars(function).values()
    for value in defined_values(module):
        state += (value, value.type, value.name)
        if isinstance(value, ir.Instruction):
            state += (value.block, value.span, *value.operands)
            state += [getattr(value, field) for field in value.fields]
        elif isinstance(value, ir.Parameter):
            state.append(value.attributes)
    return state


def _without_repeated_names(spirv: bytes) -> bytes:
    """spirv-dis takes quadratic time to tell apart ids of one name, so only the first few keep it."""
    kept, counts = [spirv[:_HEADER_BYTES]], Counter[bytes]()
    start = _HEADER_BYTES
    while start < len(spirv):
        opcode, words = struct.unpack_from("<HH", spirv, start)
        instruction = spirv[start : start + 4 * words]
        start += len(instruction)
        if opcode == NUMBERS["Op"]["Name"]:
            name = instruction[8:]  # The name follows two words: the opcode and the id.
            counts[name] += 1
            if counts[name] > _MOST_IDS_OF_ONE_NAME:
                continue
        kept.append(instruction)
    return b"".join(kept)


def _with_source_lines(texts: list[str]) -> list[Row]:
    """Leaves out each OpLine, and gives its line to the rest of its block."""
    rows, line = [], 0
    for text in texts:
        if found := _SOURCE_LINE.match(text):
            line = int(found[1] or 0)
            continue
        if _NEW_BLOCK.match(text):
            line = 0
        rows.append((text, line))
    return rows
