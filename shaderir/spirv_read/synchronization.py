"""Atomics, barriers and fences."""

from functools import partial

from shaderir import ir
from shaderir.core.types import Pointer, Space, Type
from shaderir.ir import Value
from shaderir.spirv_format.grammar import enumerant
from shaderir.spirv_read.memory import is_writable, pointer_to
from shaderir.spirv_read.scope import VALUE_READERS, Globals, Scope, gives_value, integer_of, reads

_SUBGROUP = enumerant("Scope", "Subgroup")
_WIDE_SCOPES = [enumerant("Scope", name) for name in ("CrossDevice", "Device", "QueueFamily")]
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


def _fence(s: Scope, semantics: int, is_wide: bool = True) -> None:
    for memory in _memories(semantics):
        s.globals.fences[s.b.builtin(f"__{memory}Fence")] = is_wide and memory != "workgroup"


@reads("MemoryBarrier")
def _memory_barrier(s: Scope, scope: int, semantics: int) -> None:
    _fence(s, s.number(semantics), s.number(scope) in _WIDE_SCOPES)


@reads("ControlBarrier")
def _control_barrier(s: Scope, execution: int, scope: int, semantics: int) -> None:
    memories = _memories(s.number(semantics))
    if s.number(execution) == _SUBGROUP:
        s.b.builtin("__subgroupBarrier")
        return
    if s.number(scope) in _WIDE_SCOPES:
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
    atomic_spaces = _spaces_of_atomics(globals_.module)
    beside_barriers = _runs_around_barriers(globals_)
    for fence, is_wide in globals_.fences.items():
        # A barrier does a fence's work within its workgroup. Others can be signalled only through a buffer.
        serves_other_workgroups = is_wide and Space.STORAGE in atomic_spaces
        if not atomic_spaces or (fence in beside_barriers and not serves_other_workgroups):
            fence.erase()


def _spaces_of_atomics(module: ir.Module) -> set[Space]:
    calls = [inst for inst in module.walk() if isinstance(inst, ir.Builtin)]
    targets = [call.operands[0].type for call in calls if call.builtin.startswith("atomic")]
    return {target.space for target in targets if isinstance(target, Pointer)}


def _runs_around_barriers(globals_: Globals) -> set[ir.Instruction]:
    """The barriers, and the fences that only other fences separate from one."""
    found: set[ir.Instruction] = set()
    pending: list[ir.Instruction | None] = list(globals_.barriers)
    while pending:
        inst = pending.pop()
        if inst is not None and inst not in found and (inst in globals_.fences or _is_barrier(inst)):
            found.add(inst)
            pending += [inst.previous, inst.next]
    return found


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
