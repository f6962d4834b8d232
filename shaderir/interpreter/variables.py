"""Variables, loads, stores, atomics and barriers."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from shaderir import ir
from shaderir.core.layout import size_of
from shaderir.core.types import Atomic, Pointer, Space, Struct, Type, scalar_of
from shaderir.interpreter.machine import Lanes, Machine
from shaderir.interpreter.memory import ORIGIN, Memory, assemble, cells_of, starts_of
from shaderir.interpreter.pointers import Reference, report_strays
from shaderir.interpreter.races import History, pass_barrier
from shaderir.interpreter.translation import Step, Translator, translates

_UPDATES: dict[str, Callable[..., int]] = {
    "atomicAdd": operator.add,
    "atomicSub": operator.sub,
    "atomicMax": max,
    "atomicMin": min,
    "atomicAnd": operator.and_,
    "atomicOr": operator.or_,
    "atomicXor": operator.xor,
    "atomicExchange": lambda old, new: new,
    "atomicStore": lambda old, new: new,
    "atomicCompareExchangeWeak": lambda old, expected, new: new if old == expected else old,
}
_LEFTOVER = 0x5A  # In a variable that a pass has said needs no zeroing, so that a wrong claim shows.
_BARRIERS = {"workgroupBarrier": Space.WORKGROUP, "storageBarrier": Space.STORAGE, "textureBarrier": None}


def bound(var: ir.Var, data: Lanes, find_races: bool) -> Reference:
    """The pointer to a buffer."""
    memory = Memory(var.name, var.type.store, data)
    if find_races and var.type.access is ir.types.AccessMode.READ_WRITE:
        memory.history = History(memory, Space.STORAGE)
    return Reference(memory, ORIGIN)


@translates(ir.Var)
def _var(t: Translator, inst: ir.Var) -> Step | None:
    space, store, slot = inst.type.space, inst.type.store, t.slot(inst)
    if space.host_shared:
        return None
    whole = all(isinstance(user, ir.Load | ir.Store) for user, _ in inst.uses)
    if space in (Space.FUNCTION, Space.PRIVATE) and scalar_of(store) and whole and not inst.unzeroed:
        t.registers[inst] = declared = t.slot((inst, "mask"))
        initial = t.slot(inst.initializer or ir.Constant.zero(store))

        def declare(m: Machine) -> None:
            m.values[slot], m.values[declared] = m.values[initial], m.mask

        return declare

    def allocate(m: Machine, initializer: Lanes = None) -> Reference:
        shared = space is Space.WORKGROUP
        data = np.zeros((len(m.workgroups if shared else m.lanes), size_of(store)), np.uint8)
        if inst.unzeroed:
            data[:] = _LEFTOVER
        memory, offsets = Memory(inst.name, store, data), starts_of(data)
        if shared and "race" in m.checks:
            memory.history = History(memory, space)
        if inst.builtin:
            initializer = m.builtin_input(inst.builtin)
        if initializer is not None:
            memory.write(store, offsets, initializer)
        return Reference(memory, offsets[m.batch_index] if shared else offsets)

    return t.computing(inst, allocate)


def _touch(m: Machine, inst: ir.Instruction, type_: Type, pointer: Reference, write: bool) -> None:
    report_strays(m, pointer.strays, pointer.memory.name)
    history = pointer.memory.history
    if history and "race" in m.checks:
        stamps, offsets = m.active(m.stamps[history.space]), m.active(pointer.offsets)
        if len(pointer.offsets) == 1 < len(stamps):
            # All access one place, and what races with any of them races with the first or the last.
            stamps, offsets = stamps[[0, -1]], offsets[:2]
        history.record(m, inst, cells_of(type_), offsets, stamps, write)


def _read(m: Machine, inst: ir.Instruction, pointer: Reference) -> Lanes:
    _touch(m, inst, inst.type, pointer, False)
    return pointer.memory.read(inst.type, pointer.offsets)


@translates(ir.Load)
def _load(t: Translator, inst: ir.Load) -> Step:
    if inst.pointer in t.registers:
        return t.computing(inst, lambda _, value: value)
    return t.computing(inst, lambda m, pointer: _read(m, inst, pointer))


@translates(ir.Store)
def _store(t: Translator, inst: ir.Store) -> Step:
    (target, source), stored = t.slots(inst.operands), inst.value.type
    declared = t.registers.get(inst.pointer)

    def store(m: Machine) -> None:
        values = m.values
        if declared is not None:
            whole = m.mask is values[declared]
            values[target] = values[source] if whole else m.blend(values[source], values[target])
        else:
            pointer = values[target]
            _touch(m, inst, stored, pointer, True)
            pointer.memory.write(stored, m.active(pointer.offsets), m.active(values[source]))

    return store


@translates("atomicLoad")
def _atomic_load(t: Translator, inst: ir.Builtin) -> Step:
    return t.computing(inst, lambda m, pointer: _read_atomic(m, inst, pointer))


def _read_atomic(m: Machine, inst: ir.Instruction, pointer: Reference) -> Lanes:
    report_strays(m, pointer.strays, pointer.memory.name)
    return pointer.memory.read(inst.type, pointer.offsets)


def _numbers(values: Lanes) -> list[Any]:
    """Floats stay NumPy's, so each sum is rounded. Python's integers are quicker, and wrap at the end."""
    return list(values if values.dtype.kind == "f" else values.tolist())


def _narrowed(numbers: Iterable[Any], dtype: np.dtype[Any]) -> Lanes:
    if dtype.kind == "f":
        return np.array(list(numbers), dtype)
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)


@translates(*_UPDATES)
def _atomic(t: Translator, inst: ir.Builtin) -> Step:
    update, result = _UPDATES[inst.builtin], inst.type

    def run(m: Machine, pointer: Reference, *operands: Lanes) -> Lanes:
        report_strays(m, pointer.strays, pointer.memory.name)
        dtype = operands[0].dtype
        words, places = pointer.memory.view(dtype), m.active(pointer.offsets) // dtype.itemsize
        # The lanes take turns.
        current, seen = dict(zip(places.tolist(), _numbers(words[places]), strict=True)), []
        for place, *given in zip(places.tolist(), *[_numbers(m.active(o)) for o in operands], strict=True):
            seen.append(current[place])
            current[place] = update(seen[-1], *given)
        words[list(current)] = _narrowed(current.values(), dtype)
        old = m.spread(_narrowed(seen, dtype))
        return assemble(result, [old, old == operands[0]]) if isinstance(result, Struct) else old

    return t.computing(inst, run)


def _synchronize(m: Machine, inst: ir.Instruction, space: Space | None) -> None:
    if "barrier" in m.checks and m.mask is not m.everyone:
        reached = np.isin(m.batch_index, m.batch_index[m.mask])
        if (missing := reached & ~m.mask).any():
            message = "part of the workgroup waits at this barrier, but it is not reached"
            m.fail("barrier", inst, int(missing.argmax()), message, None)
    if space:
        pass_barrier(m, space)


@translates(*_BARRIERS)
def _barrier(t: Translator, inst: ir.Builtin) -> Step:
    return lambda m: _synchronize(m, inst, _BARRIERS[inst.builtin])


@translates("workgroupUniformLoad")
def _uniform_load(t: Translator, inst: ir.Builtin) -> Step:
    pointer_type = inst.operands[0].type
    read = (
        _read_atomic
        if isinstance(pointer_type, Pointer) and isinstance(pointer_type.store, Atomic)
        else _read
    )

    def load(m: Machine, pointer: Reference) -> Lanes:
        _synchronize(m, inst, Space.WORKGROUP)
        value = read(m, inst, pointer)
        _synchronize(m, inst, Space.WORKGROUP)
        return value

    return t.computing(inst, load)
