"""Softmax, on softmax.wgsl."""

from __future__ import annotations

from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, axis_of, flag, integer
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import F32, FLOATS, in_memory
from shaderir.ops.expression import Load, definitions
from shaderir.ops.kernels.copy import contiguous_copy, reshaped
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.map import WIDE, WIDE_FROM
from shaderir.ops.library.activations import DECAY
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div
from shaderir.ops.run.eager import call

# The most elements of a row for one thread. This bounds its rounding error, and keeps its three
# loops far below the 65,535 iterations at which some drivers stop.
_PER_THREAD = 1024
_KERNEL = Path(__file__).with_name("softmax.wgsl")


def softmax(x: Operand, axis: int = -1, *, out: Array | None = None, device: Device | None = None) -> Any:
    """exp(x) / sum(exp(x)) along an axis. The maximum is taken off first, so nothing overflows."""
    return call(SOFTMAX, (x,), out, device, axis=axis)


def _infer(x: Spec, axis: int, trailing: bool) -> Spec:
    axis_of(axis, x.shape)
    return x


def _reference(x: Any, axis: int, trailing: bool) -> Any:
    axes = tuple(range(x.ndim))[axis:] if trailing else axis
    powers = np.exp(x - x.max(axes, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axes, keepdims=True)


def _plan(p: PlanBuilder, result: Spec, x: Tensor, axis: int, trailing: bool) -> Tensor:
    if not x.size:
        return x
    if not trailing:
        return _along(p, x, axis_of(axis, x.shape))
    matrix = reshaped(p, x, (prod(x.shape[:axis]), prod(x.shape[axis:])))
    return reshaped(p, _along(p, matrix, 1), x.shape)


SOFTMAX = register(
    Operator(
        "softmax",
        (Input("x", FLOATS),),
        _infer,
        _plan,
        _reference,
        # With `trailing`, all axes from `axis` on count as one.
        {"axis": Attribute(integer, -1), "trailing": Attribute(flag, False)},
    )
)


def _along(p: PlanBuilder, x: Tensor, axis: int) -> Tensor:
    """Sees x as (outer, length, inner), where `length` is the axis. A slab is one (length, inner)."""
    outer, length, inner = prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :])
    is_long = length > _PER_THREAD * p.threads or length * inner > p.room(x.dtype)
    if is_long and inner > 1:
        return _along(p, x.swapped(axis, -1), x.ndim - 1).swapped(axis, -1)
    x = x if x.contiguous else contiguous_copy(p, x)
    out = p.temporary(x.shape, x.dtype)
    source, target = (t.viewed((outer, length * inner), (length * inner, 1)) for t in (x, out))
    if is_long:
        _long_rows(p, source, target)
    else:
        _slabs(p, source, target, length, inner)
    return out


def _slabs(p: PlanBuilder, x: Tensor, out: Tensor, length: int, inner: int) -> None:
    """One kernel does it all. Each row of `x` is a slab."""
    last_axis = inner if inner > 1 else length
    width = WIDE if x.size >= WIDE_FROM and not x.offset % WIDE and not last_axis % WIDE else 1
    along = width > 1 and inner == 1
    length, inner = (length // width, 1) if along else (length, inner // width)
    # On a GPU, a team reads a contiguous row together. Elsewhere a team only shortens long loops.
    share = 4 if inner == 1 and not p.info.is_cpu else _PER_THREAD
    team = min(p.threads, 1 << (ceil_div(length, share) - 1).bit_length())
    at_once = p.room(x.dtype) // x.shape[1]
    for start in range(0, x.shape[0], at_once):
        source, target = (t.sliced(0, start, start + at_once) for t in (x, out))
        rows = source.shape[0] * inner
        workgroups = ceil_div(rows * team, p.threads)
        sizes = {"rows": rows, "length": length, "inner": inner}
        _dispatch(p, "softmax", workgroups, source, target, width, sizes, TEAM=team, ALONG=along, SUM=False)


def _long_rows(p: PlanBuilder, x: Tensor, out: Tensor) -> None:
    """For rows that one workgroup cannot take: two reductions and two maps."""
    powers = p.temporary(x.shape, F32)
    write_expression(p, DECAY(Load(x) - Load(_reduced(p, x, summing=False))), powers)
    write_expression(p, Load(powers) / Load(_reduced(p, powers, summing=True)), out)


def _reduced(p: PlanBuilder, x: Tensor, summing: bool) -> Tensor:
    """The sum or the maximum of each contiguous row, as a column. Each round shortens the rows."""
    constants = {"TEAM": p.threads, "ALONG": False, "SUM": summing}
    while x.shape[1] > 1:
        (rows, length), room = x.shape, p.room(x.dtype)
        segment = min(64 * p.threads, room)
        partial = p.temporary((rows, ceil_div(length, segment)), F32)
        # One binding holds a piece of `height` rows and `span` columns.
        height, span = (room // length, length) if length <= room else (1, room // segment * segment)
        for row in range(0, rows, height):
            for column in range(0, length, span):
                source = x.sliced(0, row, row + height).sliced(1, column, column + span)
                first, last = column // segment, ceil_div(column + source.shape[1], segment)
                target = partial.sliced(0, row, row + height).sliced(1, first, last)
                sizes = {"length": source.shape[1], "segment": segment}
                _dispatch(p, "reduce", target.shape[::-1], source, target, 1, sizes, **constants)
        x = partial
    return x


def _dispatch(
    p: PlanBuilder,
    entry_point: str,
    workgroups: int | tuple[int, ...],
    source: Tensor,
    out: Tensor,
    width: int,
    sizes: dict[str, int],
    **constants: Any,
) -> None:
    kernel = kernel_source(
        _KERNEL,
        entry_point=entry_point,
        generated=definitions([DECAY], width),
        THREADS=p.threads,
        Source=in_memory(source.dtype, width),
        Result=in_memory(out.dtype, width),
        **constants,
    )
    unused = dict.fromkeys(("rows", "length", "inner", "segment"), 0)  # The entry points share one struct.
    offsets = {"source_offset": p.offset(source) // width, "out_offset": p.offset(out) // width}
    params = Struct("Params", **unused | sizes | offsets)
    p.dispatch(kernel, workgroups, params, reads={"source": source}, writes={"out": out})
