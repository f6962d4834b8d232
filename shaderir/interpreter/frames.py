"""An invocation's call stack and named values, for the report of a fault."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from shaderir import ir
from shaderir.core.diagnostics import Diagnostic, note
from shaderir.core.layout import size_of
from shaderir.core.types import (
    Array,
    Pointer,
    Space,
    Struct,
    SubgroupMatrix,
    Type,
    element_count,
    element_type,
    scalar_of,
)
from shaderir.host.faults import Frame, Invocation
from shaderir.host.prints import spell
from shaderir.interpreter.lanes import at, plain
from shaderir.interpreter.memory import ORIGIN, Memory, Reference, offset_of

_MOST_VALUES = 24  # In a frame: those that are declared nearest.
_LARGEST_VALUE = 128  # Bytes.
_FRAMES_SHOWN = 8


def call_stack(
    inst: ir.Instruction,
    calls: Sequence[ir.Call],
    value_of: Callable[[object], Any],
    lane: int,
    who: Invocation,
) -> tuple[tuple[Frame, ...], list[Diagnostic]]:
    """The frames from `inst` outwards, and the notes that show them."""
    # A loop that does not end is blamed while the lane is inside it, perhaps some calls further down.
    depth = next((index for index, call in enumerate(calls) if call.function is inst.function), len(calls))
    frames, notes = [], []
    for place in [inst, *reversed(calls[:depth])] if inst.function else []:
        assert place.function is not None
        values = dict(reversed(list(islice(_named_values(place, value_of, lane), _MOST_VALUES))))
        frames.append(Frame(place.function.name, place.span.line if place.span else None, values))
        having = ", ".join(f"{name} = {_spell(value)}" for name, value in values.items())
        where = f"'{place.function.name}'" + (f", where {having}" if values else "")
        if place is inst:
            notes.append(note(f"invocation {who.global_id} is in {where}"))
        else:
            notes.append(note(f"called from {where}", place.span))
    return tuple(frames), notes[:_FRAMES_SHOWN]


def _in_reach(inst: ir.Instruction | None) -> Iterator[ir.Value]:
    """The function's values that are defined before the instruction, nearest first."""
    while inst is not None:
        earlier = inst.previous
        while earlier is not None:
            yield from (earlier, *earlier.results)
            earlier = earlier.previous
        assert inst.block is not None
        yield from reversed(inst.block.parameters)
        inst = inst.parent


def _named_values(
    inst: ir.Instruction, value_of: Callable[[object], Any], lane: int
) -> Iterator[tuple[str, Any]]:
    seen: set[str | None] = {None}  # A nearer value hides another of its name.
    for value in _in_reach(inst):
        if value.name in seen or (held := value_of(value)) is None:
            continue
        seen.add(value.name)
        type_ = value.type.store if isinstance(value.type, Pointer) else value.type
        if _is_shown(value, type_):
            held = held.memory.read(type_, held.offsets) if isinstance(held, Reference) else plain(held)
            yield str(value.name), _on_host(type_, at(held, lane))


def _is_shown(value: ir.Value, type_: Type) -> bool:
    if isinstance(value.type, Pointer) and value.type.space is not Space.FUNCTION:
        return False  # Shared memory is not the invocation's own, and handles have no value to show.
    has_data = isinstance(type_, Array | Struct) or scalar_of(type_) is not None
    return has_data and not isinstance(type_, SubgroupMatrix) and size_of(type_) <= _LARGEST_VALUE


def _on_host(type_: Type, value: Any) -> Any:
    """As `print` gives it, with a list for an array and a dict for a struct."""
    if not isinstance(type_, Array | Struct):
        return np.array(value).T[()]
    memory = Memory(None, type_, np.ascontiguousarray(value))
    parts = []
    for index in range(element_count(type_) or 0):
        part = element_type(type_, index)
        parts.append(_on_host(part, memory.read(part, ORIGIN + offset_of(type_, index))[0]))
    return dict(zip(type_.indices, parts, strict=True)) if isinstance(type_, Struct) else parts


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {_spell(part)}' for name, part in value.items())}}}"
    return f"[{', '.join(map(_spell, value))}]" if isinstance(value, list) else spell(value)
