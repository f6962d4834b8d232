"""Variables, loads and stores."""

from collections.abc import Callable

import numpy as np

from shaderir import ir
from shaderir.core.diagnostics import Diagnostic
from shaderir.core.layout import size_of
from shaderir.core.types import Space, Type, is_handle, scalar_of
from shaderir.interpreter import doubts
from shaderir.interpreter.lanes import Doubted, Lanes, doubted
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import (
    ORIGIN,
    Memory,
    Reference,
    cells_of,
    marks_by_cell,
    path_to,
    subdivide,
)
from shaderir.interpreter.pointers import doubt_strays, report_strays
from shaderir.interpreter.races import History
from shaderir.interpreter.run import Run
from shaderir.interpreter.translation import Step, Translator, translates

LEFTOVER = 0x5A  # In a variable that a pass has said needs no zeroing, so that a wrong claim shows.


def bound(variables: list[ir.Var], data: Lanes, run: Run) -> list[Reference]:
    """The pointer of each variable that is on one buffer's binding. The first stands for them all."""
    first = variables[0]
    memories = [Memory(var.name, var.type.store, data, first) for var in variables]
    if "race" in run.checks and first.type.access is ir.types.AccessMode.READ_WRITE:
        history = History(memories[0], Space.STORAGE, run, tuple(var.type.store for var in variables))
        for memory in memories:
            memory.history = history
    return [Reference(memory, ORIGIN) for memory in memories]


@translates(ir.Var)
def _var(t: Translator, inst: ir.Var) -> Step | None:
    space, store, slot = inst.type.space, inst.type.store, t.slot(inst)
    if space.is_bound:
        return None
    whole = all(isinstance(user, ir.Load | ir.Store) for user, _ in inst.uses)
    if space in (Space.FUNCTION, Space.PRIVATE) and scalar_of(store) and whole and not inst.unzeroed:
        t.registers[inst] = declared = t.slot((inst, "mask"))
        initial = t.slot(inst.initializer or ir.Constant.zero(store))

        def declare(m: Machine) -> None:
            m.values[slot], m.values[declared] = m.values[initial], m.mask

        return declare

    def allocate(m: Machine, initializer: Lanes = None) -> Reference:
        if space is Space.WORKGROUP:
            memory = _workgroup_memory(m, inst)
            return Reference(memory, memory.starts()[m.batch_index])
        memory = _allocate(inst, len(m.lanes))
        if inst.builtin:
            initializer = m.builtin_input(inst.builtin)
        if initializer is not None:
            memory.write(store, memory.starts(), initializer)
        return Reference(memory, memory.starts())

    return t.computing(inst, allocate, doubts.direct)


def _allocate(var: ir.Var, copies: int) -> Memory:
    data = np.zeros((copies, size_of(var.type.store)), np.uint8)
    if var.unzeroed:
        data[:] = LEFTOVER
    return Memory(var.name, var.type.store, data, var)


def _workgroup_memory(m: Machine, var: ir.Var) -> Memory:
    shared: dict[ir.Instruction, Memory] = m.turns.shared if m.turns else {}
    if var not in shared:
        memory = shared[var] = _allocate(var, len(m.workgroups))
        if "race" in m.checks:
            memory.history = History(memory, Space.WORKGROUP, m.dispatch, batch=int(m.workgroups[0]))
        if "uninitialized" in m.checks and (var.unzeroed or m.dispatch.options.distrusts_zeroing):
            memory.written = np.zeros(len(memory.data), bool)
    return shared[var]


def observe(m: Machine, inst: ir.Instruction, type_: Type, pointer: Reference, write: bool) -> None:
    if observer := m.dispatch.observer:
        cells = cells_of(type_)
        offsets = np.add.outer(m.active(pointer.offsets), cells.positions.ravel() * cells.dtype.itemsize)
        observer(m, inst, pointer.memory, m.active(m.lanes), offsets, cells.dtype.itemsize, write)


def read_memory(m: Machine, inst: ir.Instruction, pointer: Reference, atomic: bool = False) -> Lanes:
    memory, type_ = pointer.memory, inst.type
    observe(m, inst, type_, pointer, False)
    value = doubt_strays(m, pointer.strays, memory.name, memory.read_with_marks(type_, pointer.offsets))
    if memory.history and not atomic and "race" in m.checks:
        value = memory.history.load(m, inst, type_, pointer.offsets, value)
    if memory.written is not None and (found := unwritten(m, inst, type_, pointer)):
        marks = doubts.suspect(m, "uninitialized", inst, *found)
        value = value if marks is None else doubted(value, marks_by_cell(type_, marks, 1))
    return value


def unwritten(
    m: Machine, inst: ir.Instruction, type_: Type, pointer: Reference
) -> tuple[Lanes, Callable[..., None]] | None:
    """If the access reads bytes that nothing wrote: a flag for each byte, and a way to report one."""
    memory = pointer.memory
    places = np.add.outer(pointer.offsets, subdivide(cells_of(type_), 1))
    flags = ~memory.written[places] & m.mask[:, None]

    def report(index: int, *notes: Diagnostic) -> None:
        place = f"{memory.name}{path_to(memory.type, int(places.flat[index]) % memory.size)}"
        message = f"'{place}' is read, but nothing has written it"
        m.fail("uninitialized", inst, index // places.shape[1], message, memory.name, *notes)

    return (flags, report) if "uninitialized" in m.checks and flags.any() else None


@translates(ir.Load)
def _load(t: Translator, inst: ir.Load) -> Step:
    if inst.pointer in t.registers or is_handle(inst.type):
        return t.computing(inst, lambda _, value: value, doubts.direct)
    return t.computing(inst, lambda m, pointer: read_memory(m, inst, pointer))


@translates(ir.Store)
def _store(t: Translator, inst: ir.Store) -> Step:
    target, source = t.slots(inst.operands)
    declared = t.registers.get(inst.pointer)

    def store(m: Machine) -> None:
        values = m.values
        if declared is not None:
            whole = m.mask is values[declared]
            values[target] = values[source] if whole else m.blend(values[source], values[target])
        else:
            _write(m, inst, values[target], values[source])

    return store


def _write(m: Machine, inst: ir.Store, pointer: Reference, value: Lanes) -> None:
    memory, type_ = pointer.memory, inst.value.type
    assert memory.variable is not None
    report_strays(m, pointer.strays, memory.name)
    observe(m, inst, type_, pointer, True)
    if memory.variable.type.space not in (Space.FUNCTION, Space.PRIVATE):
        value = doubts.used(m, value, inst, "a store")
    if memory.history and "race" in m.checks:
        memory.history.record(m, inst, cells_of(type_), *memory.history.accessors(m, pointer.offsets), True)
    active = Doubted(*map(m.active, value)) if isinstance(value, Doubted) else m.active(value)
    memory.write(type_, m.active(pointer.offsets), active)
