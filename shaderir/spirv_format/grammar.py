"""SPIR-V's numbers and operand layouts, from Khronos's grammar.

`scripts/generate_spirv_spec.py` writes the table. Opcodes are named without their "Op".

A layout lists an instruction's operands: `t` is the result's type, `r` the result, `i` an id, `n` a word
of a literal number, `s` a string, and anything longer the name of an enumeration. `?` marks an optional
operand, and `*` one that repeats.
"""

import json
from functools import cache
from pathlib import Path

_GRAMMAR = json.loads(Path(__file__).with_name("grammar.json").read_bytes())

MAGIC: int = _GRAMMAR["magic"]
# For "Op", the extended sets "GLSL" and "DebugInfo", and each enumeration: the number of each name.
NUMBERS: dict[str, dict[str, int]] = _GRAMMAR["numbers"]
# The layout of each opcode.
LAYOUTS: dict[str, str] = _GRAMMAR["layouts"]
# By enumeration and enumerant: the layout of the operands that follow it, where any do.
PARAMETERS: dict[str, dict[str, str]] = _GRAMMAR["parameters"]
# A capability that enables the opcode, for those that need one.
NEEDS: dict[str, str] = _GRAMMAR["needs"]


@cache
def enumerant(kind: str, *names: str) -> int:
    """An enumerant's number, or the mask of several."""
    return sum([NUMBERS[kind][name] for name in names])


@cache
def names_of(kind: str) -> dict[int, str]:
    """The main name of each number. Aliases follow it in the table, so it is read backwards."""
    return {number: name for name, number in reversed(NUMBERS[kind].items())}


def name_of(kind: str, number: int) -> str:
    """A number that is newer than the grammar is named by its digits."""
    return names_of(kind).get(number) or str(number)


def extension_for(capability: str, version: tuple[int, int]) -> str | None:
    """The extension that a module of this SPIR-V version must declare to use the capability."""
    extension, _, core_since = _GRAMMAR["extensions"].get(capability, "").partition(" ")
    is_core = core_since[:1].isdigit() and version >= tuple(map(int, core_since.split(".")))
    return extension if extension and not is_core else None
