"""Pointers and indexing. An index out of range is clamped, as the bounds-checks pass would have it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shaderir import ir
from shaderir.core.layout import runtime_array, stride_of, struct_layout
from shaderir.core.types import Array, Pointer, Struct, Type, element_count, element_type
from shaderir.interpreter.machine import Lanes, Machine, at
from shaderir.interpreter.memory import Memory, starts_of
from shaderir.interpreter.translation import Step, Translator, translates
from shaderir.ir.instructions import constant_index, root_of


class Stray(NamedTuple):
    """An index that is out of range in some lanes."""

    inst: ir.Instruction
    index: Lanes
    length: int
    composite: Type


class Reference(NamedTuple):
    """A pointer's value. Making one out of range is harmless, so its `strays` count only when it is used."""

    memory: Memory
    offsets: Lanes
    strays: tuple[Stray, ...] = ()


def report_strays(m: Machine, strays: Sequence[Stray], variable: str | None) -> None:
    for inst, index, length, composite in strays:
        if "bounds" in m.checks and (lane := m.first((index < 0) | (index >= length))) is not None:
            where = f"'{variable}': " if variable else "this value: "
            message = f"index {at(index, lane)} is out of range for {where}{composite} has length {length}"
            m.fail("bounds", inst, lane, message, variable)


def length_of(array: Type, memory: Memory) -> int:
    if count := element_count(array):
        return count
    tail = runtime_array(memory.type)
    assert tail is not None
    return int(memory.size - tail[0]) // stride_of(array)


def _clamp(m: Machine, stray: Stray, strays: list[Stray]) -> Lanes:
    unsigned = stray.index.astype(np.uint32, copy=False)
    if (unsigned[0] if len(unsigned) == 1 else unsigned.max()) >= stray.length:
        strays.append(stray)
        unsigned = np.minimum(unsigned, stray.length - 1)
    return unsigned.astype(np.int64)


class _Path:
    """An access's indices as byte offsets: one that is fixed, and a stride for each of the other indices."""

    def __init__(self, inst: ir.Access, composite: Type) -> None:
        self.inst = inst
        self.offset = 0
        self.levels: list[tuple[int, Type, int | None, int]] = []
        for position, index in enumerate(inst.indices):
            known, count = constant_index(index), element_count(composite)
            if isinstance(composite, Struct):
                self.offset += struct_layout(composite).offsets[known or 0]
            elif known is not None and 0 <= known < (count or 1):
                self.offset += known * stride_of(composite)
            else:
                self.levels.append((position, composite, count, stride_of(composite)))
            composite = element_type(composite, known or 0)

    def follow(self, m: Machine, base: Reference, *indices: Lanes) -> Reference:
        offsets, strays = base.offsets + self.offset if self.offset else base.offsets, [*base.strays]
        for position, composite, count, stride in self.levels:
            stray = Stray(self.inst, indices[position], count or length_of(composite, base.memory), composite)
            offsets = offsets + _clamp(m, stray, strays) * stride
        return Reference(base.memory, offsets, tuple(strays))


@translates(ir.Access)
def _access(t: Translator, inst: ir.Access) -> Step:
    composite = inst.base.type
    if isinstance(composite, Pointer):
        return t.computing(inst, _Path(inst, composite.store).follow)
    named = root_of(inst.base.pointer) if isinstance(inst.base, ir.Load) else inst.base
    name = inst.base.name or named.name
    if isinstance(composite, Array | Struct):
        path = _Path(inst, composite)

        def read(m: Machine, value: Lanes, *indices: Lanes) -> Lanes:
            found = path.follow(m, Reference(Memory(name, composite, value), starts_of(value)), *indices)
            report_strays(m, found.strays, name)
            return found.memory.read(inst.type, found.offsets)

        return t.computing(inst, read)
    levels = composite, element_type(composite)

    def component(m: Machine, value: Lanes, *indices: Lanes) -> Lanes:
        strays: list[Stray] = []
        for level, index in zip(levels, indices, strict=False):
            index = _clamp(m, Stray(inst, index, value.shape[1], level), strays)
            value = value[:, index[0]] if len(index) == 1 else value[np.arange(len(value)), index]
        report_strays(m, strays, name)
        return value

    return t.computing(inst, component)


@translates("arrayLength")
def _array_length(t: Translator, inst: ir.Builtin) -> Step:
    pointer = inst.operands[0].type
    assert isinstance(pointer, Pointer)
    return t.computing(inst, lambda _, array: np.array([length_of(pointer.store, array.memory)], np.uint32))
