"""Pointers and indexing. An index out of range is clamped, as the bounds-checks pass would have it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shaderir import ir
from shaderir.core.diagnostics import CompileError, Diagnostic
from shaderir.core.layout import runtime_array, stride_of, struct_layout
from shaderir.core.types import Array, Pointer, Struct, Type, element_count, element_type
from shaderir.interpreter import doubts
from shaderir.interpreter.lanes import Doubted, Lanes, at, doubted
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import Memory, Reference, Stray
from shaderir.interpreter.translation import Step, Translator, translates
from shaderir.ir.instructions import constant_index, root_of


def report_strays(m: Machine, strays: Sequence[Stray], variable: str | None) -> None:
    """For an access that changes memory."""
    for stray in strays:
        if "bounds" in m.checks and (lane := m.first(_is_outside(stray))) is not None:
            _report(m, stray, variable, lane)


def doubt_strays(m: Machine, strays: Sequence[Stray], variable: str | None, value: Lanes) -> Lanes:
    """For a read. Returns its value, with marks in the lanes where it came from out of range."""
    for stray in strays:
        if "bounds" in m.checks and (flags := _is_outside(stray) & m.mask).any():
            report = partial(_report, m, stray, variable)
            value = doubted(value, doubts.suspect(m, "bounds", stray.inst, flags, report))
    return value


def _is_outside(stray: Stray) -> Lanes:
    return (stray.index < 0) | (stray.index >= stray.length)


def _report(m: Machine, stray: Stray, variable: str | None, lane: int, *notes: Diagnostic) -> None:
    where = f"'{variable}'" if variable else "this value"
    length = f"{stray.composite} has length {stray.length}"
    message = f"index {at(stray.index, lane)} is out of range for {where}: {length}"
    m.fail("bounds", stray.inst, lane, message, variable, *notes)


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
            memory = Memory.holding(name, composite, value)
            found = path.follow(m, Reference(memory, memory.starts()), *_as_addresses(m, inst, indices))
            return doubt_strays(m, found.strays, name, memory.read_with_marks(inst.type, found.offsets))

        return t.computing(inst, read, doubts.direct)
    levels = composite, element_type(composite)

    def component(m: Machine, value: Lanes, *indices: Lanes) -> Lanes:
        strays: list[Stray] = []
        for level, index in zip(levels, _as_addresses(m, inst, indices), strict=False):
            value = _element(value, _clamp(m, Stray(inst, index, element_count(level) or 0, level), strays))
        return doubt_strays(m, strays, name, value)

    return t.computing(inst, component, doubts.direct)


@translates("__loadAddress", "__storeAddress")
def _through_address(t: Translator, inst: ir.Builtin) -> None:
    raise CompileError.at(
        inst.span, "the interpreter has no device addresses: leave out storage-to-addresses"
    )


def _as_addresses(m: Machine, inst: ir.Access, indices: Sequence[Lanes]) -> Sequence[Lanes]:
    return [doubts.used(m, index, inst, "an address") for index in indices] if m.doubting else indices


def _element(value: Lanes, index: Lanes) -> Lanes:
    if isinstance(value, Doubted):
        return doubted(_element(value.value, index), _element(value.marks, index))
    return value[:, index[0]] if len(index) == 1 else value[np.arange(len(value)), index]


@translates("arrayLength")
def _array_length(t: Translator, inst: ir.Builtin) -> Step:
    pointer = inst.operands[0].type
    assert isinstance(pointer, Pointer)
    return t.computing(inst, lambda _, array: np.array([length_of(pointer.store, array.memory)], np.uint32))
