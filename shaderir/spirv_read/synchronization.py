"""Atomics, barriers and fences."""

from functools import partial

from shaderir import ir
from shaderir.core.types import Type
from shaderir.ir import Value
from shaderir.spirv_format.grammar import enumerant
from shaderir.spirv_read.memory import is_writable, pointer_to
from shaderir.spirv_read.scope import VALUE_READERS, Globals, Scope, gives_value, integer_of, reads

_SUBGROUP = enumerant("Scope", "Subgroup")
# WGSL's word for each kind of memory that a barrier can order.
_MEMORIES = {
    enumerant("MemorySemantics", "UniformMemory"): "storage",
    enumerant("MemorySemantics", "ImageMemory"): "texture",
    enumerant("MemorySemantics", "WorkgroupMemory"): "workgroup",
}
_ACQUIRES = enumerant("MemorySemantics", "Acquire", "AcquireRelease", "SequentiallyConsistent")
_RELEASES = enumerant("MemorySemantics", "Release", "AcquireRelease", "SequentiallyConsistent")
_UPDATES = {
    "AtomicExchange": "atomicExchange",
    "AtomicIAdd": "atomicAdd",
    "AtomicFAddEXT": "atomicAdd",
    "AtomicISub": "atomicSub",
    "AtomicAnd": "atomicAnd",
    "AtomicOr": "atomicOr",
    "AtomicXor": "atomicXor",
}


def _memories(semantics: int) -> list[str]:
    return [memory for bit, memory in _MEMORIES.items() if semantics & bit]


def _fence(s: Scope, semantics: int) -> None:
    s.globals.fences += [s.b.builtin(f"__{memory}Fence") for memory in _memories(semantics)]


@reads("MemoryBarrier")
def _memory_barrier(s: Scope, scope: int, semantics: int) -> None:
    _fence(s, s.number(semantics))


@reads("ControlBarrier")
def _control_barrier(s: Scope, execution: int, scope: int, semantics: int) -> None:
    memories = _memories(s.number(semantics))
    if s.number(execution) == _SUBGROUP:
        s.b.builtin("__subgroupBarrier")
        return
    if s.number(scope) < enumerant("Scope", "Workgroup") or s.number(scope) == enumerant(
        "Scope", "QueueFamily"
    ):
        _fence(s, s.number(semantics))  # WGSL's barriers order nothing beyond the workgroup.
    barriers = [s.b.builtin(f"{memory}Barrier") for memory in memories or ["workgroup"]]
    s.globals.barriers.append(barriers[-1])


def settle_fences(globals_: Globals) -> None:
    """Turns GLSL's `memoryBarrierBuffer(); barrier();` into barriers that name their memory, as WGSL's do.

    The two need not be neighbours, so each barrier orders every kind of memory that has a fence anywhere.
    After that a fence can matter only to invocations that signal to each other through atomics.
    """
    if not globals_.fences:
        return
    fenced = {fence.builtin.removeprefix("__").removesuffix("Fence") for fence in globals_.fences}
    for barrier in globals_.barriers:
        present, neighbour = {barrier.builtin}, barrier.previous
        while (
            isinstance(neighbour, ir.Builtin) and neighbour.builtin not in present and _is_barrier(neighbour)
        ):
            present.add(neighbour.builtin)
            neighbour = neighbour.previous
        for name in sorted({f"{memory}Barrier" for memory in fenced} - present):
            ir.Builder.before(barrier).builtin(name)
    has_atomics = any(
        isinstance(i, ir.Builtin) and i.builtin.startswith("atomic") for i in globals_.module.walk()
    )
    for fence in globals_.fences:
        is_beside_barrier = _is_barrier(fence.previous) or _is_barrier(fence.next)
        if not has_atomics or (fence.builtin == "__workgroupFence" and is_beside_barrier):
            fence.erase()


def _is_barrier(inst: ir.Instruction | None) -> bool:
    return isinstance(inst, ir.Builtin) and inst.builtin.removesuffix("Barrier") in _MEMORIES.values()


def _atomic(s: Scope, name: str, pointer_id: int, semantics_id: int, *arguments: Value | int) -> Value:
    """The IR's atomics order no other memory, so one that does gets fences around it."""
    place, semantics = s.place(pointer_id), s.number(semantics_id)
    pointer = pointer_to(s, place)
    if semantics & _RELEASES:
        _fence(s, semantics)
    if name == "atomicLoad" and not is_writable(place):
        result: Value = s.b.load(pointer)
    else:
        values = [s.b.constant(place.type, each) if isinstance(each, int) else each for each in arguments]
        result = s.b.builtin(name, pointer, *values, template=(place.type,))
    if semantics & _ACQUIRES:
        _fence(s, semantics)
    return result


@gives_value("AtomicLoad")
def _atomic_load(s: Scope, result: Type, pointer: int, scope: int, semantics: int) -> Value:
    return _atomic(s, "atomicLoad", pointer, semantics)


@reads("AtomicStore")
def _atomic_store(s: Scope, pointer: int, scope: int, semantics: int, value: int) -> None:
    _atomic(s, "atomicStore", pointer, semantics, s.value(value))


def _update(name: str, s: Scope, result: Type, pointer: int, scope: int, semantics: int, value: int) -> Value:
    return _atomic(s, name, pointer, semantics, s.value(value))


def _count(name: str, s: Scope, result: Type, pointer: int, scope: int, semantics: int) -> Value:
    return _atomic(s, name, pointer, semantics, 1)


@gives_value("AtomicCompareExchange")
def _compare_exchange(
    s: Scope, result: Type, pointer: int, scope: int, semantics: int, _: int, value: int, expected: int
) -> Value:
    outcome = _atomic(s, "atomicCompareExchangeWeak", pointer, semantics, s.value(expected), s.value(value))
    return s.b.access(outcome, "old_value")


def _extreme(
    name: str, is_signed: bool, s: Scope, result: Type, pointer: int, scope: int, semantics: int, value: int
) -> Value:
    """Where the opcode and the memory differ in signedness, it is a loop of compare-and-exchange."""
    b, given = s.b, s.value(value)
    if integer_of(result).is_signed == is_signed:
        return _atomic(s, f"atomic{name}", pointer, semantics, given)
    operand = s.signed(value) if is_signed else s.unsigned(value)
    loop = b.loop([_atomic(s, "atomicLoad", pointer, semantics)], [result])
    (seen,) = loop.body.parameters
    with b.inside(loop.body):
        wanted = b.bitcast(result, b.builtin(name.lower(), b.bitcast(operand.type, seen), operand))
        outcome = _atomic(s, "atomicCompareExchangeWeak", pointer, semantics, seen, wanted)
        is_done, old = b.access(outcome, "exchanged"), b.access(outcome, "old_value")
        b.continue_()
    with b.inside(loop.continuing):
        b.break_if(is_done, [old], [old])
    return loop.results[0]


VALUE_READERS |= {
    **{opcode: partial(_update, name) for opcode, name in _UPDATES.items()},
    **{
        f"Atomic{sign}{name}": partial(_extreme, name, sign == "S")
        for sign in "SU"
        for name in ("Min", "Max")
    },
    "AtomicIIncrement": partial(_count, "atomicAdd"),
    "AtomicIDecrement": partial(_count, "atomicSub"),
}


@reads("DemoteToHelperInvocation")
def _demote(s: Scope) -> None:
    s.b.discard()
