"""Splits a SPIR-V module into instructions, and checks each against its layout in the grammar."""

import sys
from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from shaderir.core import limits
from shaderir.core.diagnostics import CompileError
from shaderir.core.errors import ArgumentError
from shaderir.spirv_format.grammar import LAYOUTS, MAGIC, NUMBERS, PARAMETERS, name_of

_HEADER_WORDS = 5
_VERSIONS = [(1, minor) for minor in range(7)]
_MOST_WORDS = 0xFFFF
_MASKS = ("ImageOperands", "MemoryAccess", "LoopControl", "SelectionControl", "FunctionControl")


class Instruction(NamedTuple):
    opcode: str  # Without its "Op". One that the grammar lacks is named by its number.
    operands: list[int]
    number: int  # Its place in the module, from 0.


class Binary(NamedTuple):
    data: bytes  # In this machine's byte order.
    version: tuple[int, int]
    instructions: list[Instruction]


class _Shape(NamedTuple):
    opcode: str
    least: int  # How many operand words there may be.
    most: int
    result: int | None  # Which of them is the id that the instruction defines.


def decode(data: bytes, path: str) -> Binary:
    words = _native_words(data, path)
    version = (words[1] >> 16 & 0xFF, words[1] >> 8 & 0xFF)
    if version not in _VERSIONS:
        raise _fault(path, "the header gives version {}.{}; SPIR-V 1.0 to 1.6 can be read".format(*version))
    bound = words[3]
    if bound > limits.SPIRV_ID_BOUND:
        raise _fault(path, f"the header's id bound is {bound:,}; SPIR-V allows {limits.SPIRV_ID_BOUND:,}")
    instructions = _split(words, bound, path)
    if spare := memoryview(data).nbytes % 4:
        raise _fault(path, f"the module is cut short: {spare} bytes follow instruction {len(instructions)}")
    return Binary(words.tobytes(), version, instructions)


def _fault(path: str, message: str) -> CompileError:
    return CompileError.at(None, f"{path}: {message}")


def _native_words(data: bytes, path: str) -> "array[int]":
    try:
        given = memoryview(data)
    except TypeError:
        raise ArgumentError(f"a SPIR-V module is given as bytes, not as {type(data).__name__}") from None
    if given.nbytes > limits.SPIRV_BYTES:
        raise _fault(path, f"the module has {given.nbytes:,} bytes; the limit is {limits.SPIRV_BYTES:,}")
    words = array("I", given.tobytes()[: given.nbytes & ~3])
    if words and words[0] != MAGIC:
        words.byteswap()
    if not words or words[0] != MAGIC:
        raise _fault(path, f"this is not SPIR-V: its header does not start with the number {MAGIC:#010x}")
    if len(words) < _HEADER_WORDS:
        raise _fault(path, "the module is cut short in its header")
    return words


def _split(words: "array[int]", bound: int, path: str) -> list[Instruction]:
    instructions: list[Instruction] = []
    defined = bytearray(bound)
    start, end, room = _HEADER_WORDS, len(words), limits.SPIRV_INSTRUCTIONS
    while start < end:
        count = (words[start] >> 16) - 1
        opcode, least, most, result = _shape(words[start] & 0xFFFF)
        operands = words[start + 1 : start + 1 + count].tolist()
        problem, number = None, len(instructions)
        if not least <= count <= most:
            wanted = f"at least {least + 1}" if count < least else f"at most {most + 1}"
            problem = f"has a length of {count + 1} words, but takes {wanted}"
        elif len(operands) < count:
            problem = "is cut short by the end of the module"
        elif number == room:
            problem = f"is past the limit of {limits.SPIRV_INSTRUCTIONS:,} instructions"
        elif result is not None:
            id_ = operands[result]
            if not 0 < id_ < bound:
                problem = f"defines %{id_}, which is outside the header's id bound of {bound}"
            elif defined[id_]:
                problem = f"defines %{id_} a second time"
            else:
                defined[id_] = True
        if problem:
            where = f"instruction {number + 1}, at byte {4 * start}"
            raise _fault(path, f"Op{opcode} ({where}) {problem}")
        instructions.append(Instruction(opcode, operands, number))
        start += 1 + count
    return instructions


@cache
def _shape(number: int) -> _Shape:
    opcode = name_of("Op", number)
    layout = layout_of(opcode)
    least = sum(kind[-1] not in "?*" for kind in layout)
    is_open = any(kind[-1] == "*" or kind.rstrip("?") in ("s", *PARAMETERS) for kind in layout)
    most = _MOST_WORDS if is_open or opcode == "SpecConstantOp" else len(layout)
    return _Shape(opcode, least, most, layout.index("r") if "r" in layout else None)


def fits_layout(opcode: str, operands: list[int]) -> bool:
    shape = _shape(NUMBERS["Op"][opcode])
    return shape.least <= len(operands) <= shape.most


@cache
def layout_of(opcode: str) -> tuple[str, ...]:
    return tuple(LAYOUTS.get(opcode, "n*").split())


def string_at(words: Sequence[int], start: int) -> tuple[str, int]:
    """The string that starts at this word, and the position of the word after it."""
    packed = array("I", words[start:])
    if sys.byteorder == "big":
        packed.byteswap()
    text = packed.tobytes().partition(b"\0")[0]
    return text.decode(errors="replace"), start + len(text) // 4 + 1


def flags(kind: str, mask: int) -> list[str]:
    """The names of a mask's bits, lowest first, which is the order of the operands that they bring."""
    return [name_of(kind, 1 << bit) for bit in range(mask.bit_length()) if mask >> bit & 1]


def typed_operands(opcode: str, words: Sequence[int]) -> Iterator[tuple[str, int | str]]:
    """Each operand with its letter in the grammar. An enumerant comes by name, with the letter `e`."""
    pending, position = list(reversed(layout_of(opcode))), 0
    while position < len(words):
        kind = pending.pop() if pending else "n"
        if kind.endswith("*"):
            pending.append(kind)
        kind, word = kind.rstrip("?*"), words[position]
        if kind == "s":
            text, position = string_at(words, position)
            yield kind, text
            continue
        position += 1
        if kind in NUMBERS:
            names = flags(kind, word) if kind in _MASKS else [name_of(kind, word)]
            parameters = PARAMETERS.get(kind, {})
            pending += reversed(" ".join(parameters.get(name, "") for name in names).split())
            yield "e", "|".join(names) or "None"
        else:
            yield kind, word
