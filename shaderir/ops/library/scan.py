"""Running sums, on scan.wgsl."""

from __future__ import annotations

from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, axis_of, flag, integer, or_none, storable_dtype
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import STORABLE, DType, WgslType, folded_as
from shaderir.ops.expression import Expression, Load
from shaderir.ops.kernels.copy import reshaped
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.library.reductions import summed_dtype
from shaderir.ops.library.slicing import flipped
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div
from shaderir.ops.run.eager import call

_SEGMENT = 32  # The elements that one thread adds up.
_TILE_BYTES = 2**13  # Half of the workgroup memory that every device has.
_KERNEL = Path(__file__).with_name("scan.wgsl")


def cumsum(
    x: Operand,
    axis: int | None = None,
    dtype: Any = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The running sums along an axis, or of the flattened array, in the dtype that `sum` would give."""
    return call(CUMSUM, (x,), out, device, axis=axis, dtype=dtype)


def _infer(x: Spec, axis: int | None, dtype: DType | None, **_: bool) -> Spec:
    if axis is not None:
        axis_of(axis, x.shape)
    return Spec((x.size,) if axis is None else x.shape, summed_dtype(x.dtype, dtype))


def _reference(x: Any, axis: int | None, dtype: DType | None, exclusive: bool, reverse: bool) -> Any:
    terms = x if dtype is None or dtype.kind == "f" else x.astype(np.int64)
    terms = np.moveaxis(terms.ravel() if axis is None else terms, axis or 0, 0)[:: -1 if reverse else 1]
    sums = np.cumulative_sum(terms, axis=0, include_initial=True)
    return np.moveaxis((sums[:-1] if exclusive else sums[1:])[:: -1 if reverse else 1], 0, axis or 0)


def _plan(
    p: PlanBuilder,
    result: Spec,
    x: Tensor,
    axis: int | None,
    dtype: DType | None,
    exclusive: bool,
    reverse: bool,
) -> Tensor | Expression:
    if not x.size:
        return p.temporary(*result)
    x, at = reshaped(p, x, result.shape), axis_of(axis or 0, result.shape)
    # The kernel wants a segment's elements in one binding, so a long stride is moved out of its way.
    work = folded_as(result.dtype)
    place = at if _SEGMENT * prod(x.shape[at + 1 :]) <= p.room(work) else x.ndim - 1
    x = x.swapped(at, place)
    terms = p.temporary(x.shape, work)
    write_expression(p, _in_order(x, place, reverse).converted(work), terms)
    _scan(
        p, reshaped(p, terms, (prod(x.shape[:place]), x.shape[place], prod(x.shape[place + 1 :]))), exclusive
    )
    if work == result.dtype and not reverse:
        return terms.swapped(at, place)
    sums = _in_order(terms.swapped(at, place), at, reverse)
    return sums if work.kind == "f" else sums.converted(result.dtype)


def _in_order(x: Tensor, axis: int, reverse: bool) -> Expression:
    value = flipped(x, [axis] if reverse else [])
    return Load(value) if isinstance(value, Tensor) else value


def _scan(p: PlanBuilder, x: Tensor, exclusive: bool) -> None:
    """Replaces a contiguous (outer, length, inner) tensor with its running sums along the middle axis."""
    outer, length, inner = x.shape
    if length <= _SEGMENT:
        _dispatch(p, x, None, "running_sums", exclusive)
        return
    totals = p.temporary((outer, ceil_div(length, _SEGMENT), inner), x.dtype)
    _dispatch(p, x, totals, "segment_totals", exclusive)
    _scan(p, totals, exclusive=True)
    _dispatch(p, x, totals, "carried_sums", exclusive)


def _dispatch(p: PlanBuilder, x: Tensor, totals: Tensor | None, entry_point: str, exclusive: bool) -> None:
    outer, length, inner = x.shape
    segments = ceil_div(length, _SEGMENT)
    if not p.fits(x):
        axis, count, unit = (0, outer, 1) if outer > 1 else (1, segments, _SEGMENT)
        for start, stop in (0, count // 2), (count // 2, count):
            part = x.sliced(axis, start * unit, stop * unit)
            _dispatch(p, part, totals and totals.sliced(axis, start, stop), entry_point, exclusive)
        return
    threads = outer * segments * inner
    params = Struct(
        "Params",
        threads=threads,
        length=length,
        inner=inner,
        exclusive=int(exclusive),
        values_offset=p.offset(x),
        totals_offset=p.offset(totals) if totals else 0,
    )
    tiled = inner == 1 and not p.info.is_cpu
    size = _TILE_BYTES // (_SEGMENT * x.dtype.itemsize) if tiled else p.threads
    kernel = kernel_source(
        _KERNEL, entry_point=entry_point, THREADS=size, TILED=tiled, SEGMENT=_SEGMENT, T=WgslType(x.dtype)
    )
    bound = {"values": x, "totals": totals} if totals else {"values": x}
    p.dispatch(kernel, ceil_div(threads, size), params, reads={}, writes=bound)


CUMSUM = register(
    Operator(
        "cumsum",
        (Input("x", STORABLE),),
        _infer,
        _plan,
        _reference,
        {
            "axis": Attribute(or_none(integer), None),
            "dtype": Attribute(or_none(storable_dtype), None),
            "exclusive": Attribute(flag, False),  # Each sum leaves out its own element.
            "reverse": Attribute(flag, False),  # The sums run from the end.
        },
    )
)
