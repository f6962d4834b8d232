"""Operators that read or write the places which arrays of indices choose.

A negative index counts from the end. One that is out of range is an error, which the kernel reports.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import DeviceIndexError, Shape
from shaderir.ops.arguments import Array, Operand, axis_of, integer, one_of, or_none
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import BOOL, STORABLE, U32, folded_as
from shaderir.ops.expression import Expression, Function, Load
from shaderir.ops.kernels.copy import contiguous_copy, reshaped
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.gather import Combine, Gathered, Index, Selection, plan_scatter
from shaderir.ops.library.elementwise import maximum, minimum
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

TABLE = Input("x", STORABLE)
INDICES = Input("indices", tuple(dtype for dtype in STORABLE if dtype.kind in "iu"), group=None)


def selected(
    x: Tensor, axis: int, middle: Shape, indices: Sequence[Tensor], trusted: bool = False
) -> Selection:
    """NumPy's x[:, ..., i, j], where the indices broadcast to `middle`, and the first stands at `axis`."""
    after = axis + len(indices)
    shape = (*x.shape[:axis], *middle, *x.shape[after:])
    table = x.viewed(shape, (*x.strides[:axis], *[0] * len(middle), *x.strides[after:]))
    chosen = []
    for i, index in enumerate(indices, axis):
        strides = (*[0] * axis, *index.broadcast_to(middle).strides, *[0] * (x.ndim - after))
        chosen.append(Index(index.viewed(shape, strides), x.shape[i], x.strides[i], trusted))
    return Selection(table, chosen)


def _in_range(indices: Any, length: int) -> Any:
    """For the references: NumPy's own check would let an index of 2**64 - 1 wrap around."""
    stray = indices[(indices >= length) | (indices < -length)]
    if stray.size:
        raise DeviceIndexError(f"index {stray[0]} is out of range for an axis of {length}")
    return indices.astype(np.int64)


def as_indices(indices: Any) -> Any:
    """A Python number or an empty list has no integer dtype of its own."""
    is_bare = isinstance(indices, int | np.int64) or (isinstance(indices, list | tuple) and not indices)
    try:
        return np.array(indices, np.int64) if is_bare else indices
    except OverflowError:
        raise DeviceIndexError("an index is beyond the range of int64") from None


def take(
    x: Operand,
    indices: Any,
    axis: int | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The entries at `indices` along an axis, or in the flattened array, as `numpy.take`."""
    return call(TAKE, (x, as_indices(indices)), out, device, axis=axis)


def _infer_take(x: Spec, indices: Spec, axis: int | None) -> Spec:
    if axis is None:
        return Spec(indices.shape, x.dtype)
    at = axis_of(axis, x.shape)
    return Spec((*x.shape[:at], *indices.shape, *x.shape[at + 1 :]), x.dtype)


def _plan_take(p: PlanBuilder, result: Spec, x: Tensor, indices: Tensor, axis: int | None) -> Expression:
    table = reshaped(p, x, (x.size,)) if axis is None else x
    return Gathered(selected(table, axis_of(axis or 0, table.shape), indices.shape, [indices]))


TAKE = register(
    Operator(
        "take",
        (TABLE, INDICES),
        _infer_take,
        _plan_take,
        lambda x, indices, axis: x.take(_in_range(indices, np.size(x, axis)), axis),
        {"axis": Attribute(or_none(integer), None)},
        widens=False,
    )
)


def gather(
    x: Operand, axis: int, indices: Any, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """As `torch.gather`: with axis 1, result[i, j] is x[i, indices[i, j]]."""
    return call(GATHER, (x, as_indices(indices)), out, device, axis=axis)


def _infer_gather(x: Spec, indices: Spec, axis: int) -> Spec:
    at = axis_of(axis, x.shape)
    if len(indices.shape) != len(x.shape):
        raise ArgumentError(f"indices have shape {indices.shape}, but need as many axes as {x.shape}")
    if any(n > m for i, (n, m) in enumerate(zip(indices.shape, x.shape, strict=True)) if i != at):
        raise ArgumentError(f"indices of shape {indices.shape} may exceed {x.shape} only along axis {axis}")
    return Spec(indices.shape, x.dtype)


def _plan_gather(p: PlanBuilder, result: Spec, x: Tensor, indices: Tensor, axis: int) -> Expression:
    at = axis_of(axis, x.shape)
    table = x.viewed(indices.shape, [0 if i == at else stride for i, stride in enumerate(x.strides)])
    return Gathered(Selection(table, [Index(indices, x.shape[at], x.strides[at])]))


def _gather_reference(x: Any, indices: Any, axis: int) -> Any:
    places = list(np.indices(indices.shape, sparse=True))
    places[axis] = _in_range(indices, x.shape[axis])
    return x[tuple(places)]


GATHER = register(
    Operator(
        "gather",
        (TABLE, INDICES),
        _infer_gather,
        _plan_gather,
        _gather_reference,
        {"axis": Attribute(integer, 0)},
        widens=False,
    )
)


def gather_nd(
    x: Operand, indices: Any, batch_dims: int = 0, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """x[tuple(row)] for each row along the last axis of `indices`. The first `batch_dims` axes are shared."""
    return call(GATHER_ND, (x, as_indices(indices)), out, device, batch_dims=batch_dims)


def _selected_shape(x: Shape, indices: Shape, batch_dims: int = 0) -> Shape:
    if not 0 <= batch_dims < min(len(x), len(indices)):
        raise ArgumentError(f"x of shape {x} and indices of shape {indices} need over {batch_dims} axes each")
    if x[:batch_dims] != indices[:batch_dims]:
        raise ArgumentError(f"shapes {x} and {indices} must agree in their first {batch_dims} axes")
    if indices[-1] > len(x) - batch_dims:
        raise ArgumentError(f"rows of {indices[-1]} indices do not fit shape {x[batch_dims:]}")
    return indices[:-1] + x[batch_dims + indices[-1] :]


def _selected_by_rows(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Selection:
    columns = [
        indices.sliced(-1, i, i + 1).permuted(range(indices.ndim - 1)) for i in range(indices.shape[-1])
    ]
    one_example = selected(x.permuted(range(batch_dims, x.ndim)), 0, indices.shape[:-1], columns)
    shape, strides = one_example.table.shape, one_example.table.strides
    return one_example._replace(table=x.viewed(shape, x.strides[:batch_dims] + strides[batch_dims:]))


def _places_reference(x: Any, indices: Any, batch_dims: int = 0) -> tuple[Any, ...]:
    batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return *batch, *(_in_range(indices[..., i], x.shape[batch_dims + i]) for i in range(indices.shape[-1]))


def _gather_nd_reference(x: Any, indices: Any, batch_dims: int) -> Any:
    return x[None][np.zeros(indices.shape[:-1], int), *_places_reference(x, indices, batch_dims)]


GATHER_ND = register(
    Operator(
        "gather_nd",
        (TABLE, INDICES),
        lambda x, indices, batch_dims: Spec(_selected_shape(x.shape, indices.shape, batch_dims), x.dtype),
        lambda p, result, x, indices, batch_dims: Gathered(_selected_by_rows(x, indices, batch_dims)),
        _gather_nd_reference,
        {"batch_dims": Attribute(integer, 0)},
        widens=False,
    )
)


def scatter_nd(
    x: Operand,
    indices: Any,
    updates: Operand,
    reduction: str | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """A copy of x with `updates` in the places that `gather_nd` would read.

    A `reduction` of "add", "mul", "max", "min" or "mean" combines them with what is there. Without one, a
    place that is named twice gets either of its updates.
    """
    return call(SCATTER_ND, (x, as_indices(indices), updates), out, device, reduction=reduction)


_FLOOR_DIVIDE = Function("{0} / {1} - {T}({0} % {1} < {T}(0))")
_REDUCTIONS: dict[str, Combine] = {
    "add": operator.add,
    "mean": operator.add,
    "mul": operator.mul,
    "max": maximum,
    "min": minimum,
}


def _infer_scatter(x: Spec, indices: Spec, updates: Spec, reduction: str | None) -> Spec:
    needed = _selected_shape(x.shape, indices.shape)
    if updates.shape not in (needed, ()):
        raise ArgumentError(f"updates have shape {updates.shape}, but the indices choose {needed}")
    if reduction == "mean" and x.dtype == BOOL:
        raise ArgumentError("bools have no mean")
    return x


def _plan_scatter(
    p: PlanBuilder, result: Spec, x: Tensor, indices: Tensor, updates: Tensor, reduction: str | None
) -> Tensor | Expression:
    if reduction is None:
        out = contiguous_copy(p, x)
        plan_scatter(p, _selected_by_rows(out, indices), updates, None)
        return out
    # A count of true values could wrap around, so bools are added as NumPy adds them.
    combine = maximum if result.dtype == BOOL and reduction == "add" else _REDUCTIONS[reduction]
    out = p.temporary(x.shape, folded_as(x.dtype))
    write_expression(p, Load(x), out)
    plan_scatter(p, _selected_by_rows(out, indices), updates, combine)
    total: Expression = Load(out)
    if reduction == "mean":
        depth = indices.shape[-1]
        counts, one = p.temporary(x.shape[:depth] + (1,) * (x.ndim - depth), U32), p.table(np.ones((), U32))
        write_expression(p, Load(one), counts)
        plan_scatter(p, _selected_by_rows(counts, indices), one, operator.add)
        count = Load(counts).converted(out.dtype)
        total = _FLOOR_DIVIDE(total, count) if x.dtype.kind == "i" else total / count
    return total if x.dtype.kind == "f" else total.converted(result.dtype)


def _scatter_reference(x: Any, indices: Any, updates: Any, reduction: str | None) -> Any:
    # A leading axis of one gives even rows of no indices a place to name.
    result, counts = x[None].copy(), np.ones((1, *x.shape), x.dtype)
    places = np.zeros(indices.shape[:-1], int), *_places_reference(x, indices)
    if reduction is None:
        result[places] = updates
        return result[0]
    {"mul": np.multiply, "max": np.maximum, "min": np.minimum}.get(reduction, np.add).at(
        result, places, updates
    )
    if reduction == "mean":
        np.add.at(counts, places, 1)
        result = result / counts if x.dtype.kind == "f" else result // counts
    return result[0]


SCATTER_ND = register(
    Operator(
        "scatter_nd",
        (TABLE, INDICES, Input("updates", STORABLE)),
        _infer_scatter,
        _plan_scatter,
        _scatter_reference,
        {"reduction": Attribute(or_none(one_of(_REDUCTIONS)), None)},
    )
)
