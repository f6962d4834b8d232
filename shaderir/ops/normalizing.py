"""Softmax."""

from __future__ import annotations

import struct
from math import prod
from typing import Any

from shaderir.device import Device
from shaderir.ops.calls import Operator, call
from shaderir.ops.formulas import Formula
from shaderir.ops.mapping import WIDE, WIDE_FROM, contiguous_copy, item_type, plan_formula, threads
from shaderir.ops.operands import Array, Operand, axis_of, integer
from shaderir.ops.planner import Planner
from shaderir.ops.programs import Program, activations, program
from shaderir.ops.tensors import F32, FLOATS, U32, Tensor, ceil_div

# The most elements of a row for one thread. This bounds its rounding error, and keeps its three
# loops far below the 65,535 iterations at which some drivers stop.
_PER_THREAD = 1024


def softmax(x: Operand, axis: int = -1, *, out: Array | None = None, device: Device | None = None) -> Any:
    """exp(x) / sum(exp(x)) along an axis. The maximum is taken off first, so nothing overflows."""
    return call(_SOFTMAX, (x,), (integer(axis, "softmax: axis"),), out, device)


def plan_softmax(p: Planner, x: Tensor, axis: int = -1) -> Tensor:
    axis = axis_of(axis, x.shape)
    if not x.size:
        return x
    outer, length, inner = prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :])
    slabs = _room(p, x) // (length * inner)  # That one binding holds.
    long = length > _PER_THREAD * threads(p) or not slabs
    if long and inner > 1:
        return plan_softmax(p, x.swapped(axis, -1)).swapped(axis, -1)
    x = x if x.contiguous else contiguous_copy(p, x)
    out = p.temporary(x.shape, x.dtype)
    source, target = (t.viewed((outer, length * inner), (length * inner, 1)) for t in (x, out))
    if long:
        _plan_long_rows(p, source, target)
        return out
    width = (
        WIDE
        if x.size >= WIDE_FROM and not x.offset % WIDE and not (inner if inner > 1 else length) % WIDE
        else 1
    )
    along = width > 1 and inner == 1
    length, inner = (length // width, 1) if along else (length, inner // width)
    # On a GPU, a team reads a contiguous row together. Elsewhere a team only shortens long loops.
    share = 4 if inner == 1 and not p.info.is_cpu else _PER_THREAD
    team = min(threads(p), 1 << (ceil_div(length, share) - 1).bit_length())
    shader = _program(p, "softmax", x, out, width, TEAM=team, ALONG=along, SUM=False)
    for start in range(0, outer, slabs):
        piece, result = (t.sliced(0, start, start + slabs) for t in (source, target))
        rows = piece.shape[0] * inner
        params = struct.pack(
            "6I", rows, length, inner, p.offset(piece) // width, p.offset(result) // width, 0
        )
        groups = ceil_div(rows * team, threads(p))
        p.dispatch(shader, groups, params, reads={"source": piece}, writes={"out": result})
    return out


def _plan_long_rows(p: Planner, x: Tensor, out: Tensor) -> None:
    shifted, formula = p.temporary(x.shape, F32), Formula(F32)
    difference = formula.apply("subtract", x, _reduced(p, x, summing=False))
    plan_formula(p, formula, formula.apply("decay", difference), shifted)
    formula = Formula(F32)
    plan_formula(p, formula, formula.apply("divide", shifted, _reduced(p, shifted, summing=True)), out)


def _reduced(p: Planner, x: Tensor, summing: bool) -> Tensor:
    """The sum or the maximum of each contiguous row, as a column."""
    while x.shape[1] > 1:
        (rows, length), room = x.shape, _room(p, x)
        segment = min(64 * threads(p), room)
        partial = p.temporary((rows, ceil_div(length, segment)), F32)
        height, width = (room // length, length) if length <= room else (1, room // segment * segment)
        for row in range(0, rows, height):
            for column in range(0, length, width):
                piece = x.sliced(0, row, row + height).sliced(1, column, column + width)
                result = partial.sliced(0, row, row + height)
                result = result.sliced(1, column // segment, ceil_div(column + piece.shape[1], segment))
                params = struct.pack("6I", 0, piece.shape[1], 0, p.offset(piece), p.offset(result), segment)
                shader = _program(p, "reduce", x, partial, 1, TEAM=threads(p), ALONG=False, SUM=summing)
                p.dispatch(
                    shader, result.shape[::-1], params, reads={"source": piece}, writes={"out": result}
                )
        x = partial
    return x


def _room(p: Planner, x: Tensor) -> int:
    """How many of its elements one binding holds, wherever they start."""
    return (p.binding_bytes - p.alignment) // x.dtype.itemsize


def _program(p: Planner, entry_point: str, x: Tensor, out: Tensor, width: int, **constants: Any) -> Program:
    types = {"Source": x.dtype, "Result": out.dtype, "Lanes": F32, "LaneBits": U32}
    aliases = {name: item_type(dtype, width) for name, dtype in types.items()}
    return program(
        "softmax",
        functions=activations(["decay"]),
        entry_point=entry_point,
        THREADS=threads(p),
        **aliases | constants,
    )


_SOFTMAX = Operator("softmax", plan_softmax, ("x",), FLOATS)
