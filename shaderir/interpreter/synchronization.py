"""Atomics and barriers."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from shaderir import ir
from shaderir.core.types import Atomic, Pointer, Space, Struct
from shaderir.interpreter.lanes import Lanes
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import Reference, assemble
from shaderir.interpreter.pointers import report_strays
from shaderir.interpreter.races import pass_barrier, pass_subgroup_barrier
from shaderir.interpreter.translation import Step, Translator, translates
from shaderir.interpreter.variables import observe, read_memory, unwritten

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
_BARRIERS = {
    "workgroupBarrier": Space.WORKGROUP,
    "storageBarrier": Space.STORAGE,
    "textureBarrier": Space.HANDLE,
}


@translates("atomicLoad")
def _atomic_load(t: Translator, inst: ir.Builtin) -> Step:
    return t.computing(inst, lambda m, pointer: read_memory(m, inst, pointer, atomic=True))


def _numbers(values: Lanes) -> list[Any]:
    """Floats stay NumPy's, so each sum is rounded. Python's integers are quicker, and wrap at the end."""
    return list(values if values.dtype.kind == "f" else values.tolist())


def _narrowed(numbers: Iterable[Any], dtype: np.dtype[Any]) -> Lanes:
    if dtype.kind == "f":
        return np.array(list(numbers), dtype)
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)


@translates(*_UPDATES)
def _atomic(t: Translator, inst: ir.Builtin) -> Step:
    update, result, scalar = _UPDATES[inst.builtin], inst.type, inst.operands[1].type
    replaces = inst.builtin == "atomicStore" or (inst.builtin == "atomicExchange" and not inst.uses)
    adds_floats = inst in t.float_sums

    def run(m: Machine, pointer: Reference, *operands: Lanes) -> Lanes:
        report_strays(m, pointer.strays, pointer.memory.name)
        observe(m, inst, scalar, pointer, True)
        if inst.template and pointer.memory.history and "race" in m.checks:
            pointer.memory.history.update(m, inst, scalar, pointer.offsets, swaps=len(operands) == 2)
        dtype = operands[0].dtype
        if pointer.memory.written is not None:
            if not replaces and (found := unwritten(m, inst, scalar, pointer)):
                found[1](int(found[0].argmax()))
            pointer.memory.written[np.add.outer(m.active(pointer.offsets), np.arange(dtype.itemsize))] = True
        words, places = pointer.memory.view(dtype), m.active(pointer.offsets) // dtype.itemsize
        # The lanes take turns.
        current, seen = dict(zip(places.tolist(), _numbers(words[places]), strict=True)), []
        for place, *given in zip(places.tolist(), *[_numbers(m.active(o)) for o in operands], strict=True):
            seen.append(current[place])
            current[place] = update(seen[-1], *given)
        words[list(current)] = _narrowed(current.values(), dtype)
        old = m.spread(_narrowed(seen, dtype))
        if adds_floats:
            sums = np.abs(np.concatenate([old, words[places]]).view(f"f{dtype.itemsize}"))
            largest = float(sums.max(where=np.isfinite(sums), initial=0))
            m.dispatch.largest_float_sum = max(m.dispatch.largest_float_sum, largest)
        return assemble(result, [old, old == operands[0]]) if isinstance(result, Struct) else old

    return t.computing(inst, run)


def _synchronize(m: Machine, inst: ir.Instruction, space: Space) -> None:
    if "barrier" in m.checks and m.mask is not m.everyone:
        reached = np.isin(m.batch_index, m.batch_index[m.mask])
        if (missing := reached & ~m.mask).any():
            message = "part of the workgroup waits at this barrier, but it is not reached"
            m.fail("barrier", inst, int(missing.argmax()), message, None)
    if m.turns:
        m.turns.wait_at_barrier()
    else:
        pass_barrier(m, space)


@translates(*_BARRIERS)
def _barrier(t: Translator, inst: ir.Builtin) -> Step:
    return lambda m: _synchronize(m, inst, _BARRIERS[inst.builtin])


@translates("__subgroupBarrier")
def _subgroup_barrier(t: Translator, inst: ir.Builtin) -> Step:
    return pass_subgroup_barrier


@translates("__storageFence", "__textureFence", "__workgroupFence")
def _fence(t: Translator, inst: ir.Builtin) -> None:
    """Every access takes effect at once here, so there is nothing to order."""


@translates("workgroupUniformLoad")
def _uniform_load(t: Translator, inst: ir.Builtin) -> Step:
    pointer_type = inst.operands[0].type
    atomic = isinstance(pointer_type, Pointer) and isinstance(pointer_type.store, Atomic)

    def load(m: Machine, pointer: Reference) -> Lanes:
        _synchronize(m, inst, Space.WORKGROUP)
        value = read_memory(m, inst, pointer, atomic)
        _synchronize(m, inst, Space.WORKGROUP)
        return value

    return t.computing(inst, load)
