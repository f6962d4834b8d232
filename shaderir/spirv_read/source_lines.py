"""Where an instruction is, for messages: at its line of source, or else in a listing of the module."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from shaderir.core.diagnostics import Source, Span
from shaderir.spirv_format.grammar import name_of
from shaderir.spirv_read.binary import Instruction, string_at, typed_operands

_WIDTH = 100
# glslang puts its options in comments before the text that it embeds, and then restarts the line count.
_PREAMBLE = re.compile(r"\A(?:// OpModuleProcessed .*\n)+#line 1\n")
_ABSENT = "(the module does not hold the text of this file)"


class _Lines(Sequence[str]):
    """Lines that are written only when they are shown."""

    def __init__(self, count: int, write: Callable[[int], str]) -> None:
        self.length, self.write = count, write

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self.length)[index]
        return self.write(chosen) if isinstance(chosen, int) else [self.write(each) for each in chosen]


class _RuledSource(Source):
    """A source whose lines all have one width, so that a span's line is known without any text."""

    def __init__(self, path: str) -> None:
        self.path = path

    def locate(self, offset: int) -> tuple[int, int]:
        line, column = divmod(offset, _WIDTH)
        return line + 1, column + 1


class Listing(_RuledSource):
    """The module with one instruction a line, numbered as `spirv-dis --no-header` would show them."""

    def __init__(self, instructions: list[Instruction], path: str) -> None:
        super().__init__(path)
        self.instructions = instructions

    @cached_property
    def lines(self) -> Sequence[str]:  # type: ignore[override]
        return _Lines(len(self.instructions) + 1, self._line)

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        return "".join(line.ljust(_WIDTH - 1) + "\n" for line in self.lines)

    def _line(self, number: int) -> str:
        return spell(self.instructions[number])[: _WIDTH - 1] if number < len(self.instructions) else ""

    def span(self, number: int) -> Span:
        return Span(self, number * _WIDTH, (number + 1) * _WIDTH - 1)


class _AbsentFile(_RuledSource):
    """A file that the module only names. It is not opened, since a module may name any file."""

    text = ""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.last_line = 0

    @property
    def lines(self) -> Sequence[str]:  # type: ignore[override]
        return _Lines(self.last_line, _absent_line)


def _absent_line(number: int) -> str:
    return _ABSENT


def spell(instruction: Instruction) -> str:
    opcode, operands, _ = instruction
    result, words = "", [f"Op{opcode}"]
    typed = list(typed_operands(opcode, operands[:_WIDTH]))
    if opcode == "SpecConstantOp":
        operation = name_of("Op", operands[2])
        inner = list(typed_operands(operation, [*operands[:2], *operands[3:_WIDTH]]))
        typed = [*typed[:2], ("e", operation), *inner[2:]]
    for kind, operand in typed:
        if kind == "r":
            result = f"%{operand} = "
        else:
            words.append(
                f"%{operand}" if kind in "ti" else json.dumps(operand) if kind == "s" else str(operand)
            )
    return result + " ".join(words)


class SourceFiles:
    """The files that OpSource or NonSemantic.Shader.DebugInfo describe, by the id that lines refer to."""

    def __init__(self) -> None:
        self.strings: dict[int, str] = {}
        self._paths: dict[int, str] = {}
        self._pieces: dict[str, list[str]] = {}
        self._last: list[str] = []
        self._sources: dict[str, Source] = {}

    def note(self, opcode: str, operands: list[int]) -> None:
        """Takes OpString, OpSource and OpSourceContinued."""
        if opcode == "String":
            self.strings[operands[0]] = string_at(operands, 1)[0]
        elif opcode == "SourceContinued":
            self._last.append(string_at(operands, 0)[0])
        elif len(operands) > 3:
            self._start(operands[2], string_at(operands, 3)[0])

    def note_debug_info(self, result: int, number: int, arguments: list[int]) -> None:
        name = name_of("DebugInfo", number)
        if name == "DebugSource" and arguments:
            self._paths[result] = self.strings.get(arguments[0], "")
            if len(arguments) > 1:
                self._start(arguments[0], self.strings.get(arguments[1], ""))
        elif name == "DebugSourceContinued" and arguments:
            self._last.append(self.strings.get(arguments[0], ""))

    def _start(self, file: int, text: str) -> None:
        self._last = [text]
        if text:
            self._pieces[self.strings.get(file, "")] = self._last

    def span(self, file: int, line: int, column: int) -> Span | None:
        """From the column to the end of the line. Column 0 means that only the line is known."""
        path = self._paths.get(file) or self.strings.get(file)
        if not path or not line:
            return None
        if path not in self._sources:
            text = _PREAMBLE.sub("", "".join(self._pieces.get(path, ())))
            self._sources[path] = Source(text, path) if text else _AbsentFile(path)
        source = self._sources[path]
        if isinstance(source, _AbsentFile):
            source.last_line = max(source.last_line, line)
            start = (line - 1) * _WIDTH + min(max(column, 1), _WIDTH) - 1
            return Span(source, start, start)
        # A #line directive may have renumbered the text.
        return source.line_span(line, column) if line <= len(source.lines) else None
