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
from shaderir.ops.arguments import Array, Operand, axis_of, broadcast_shape, integer, one_of, or_none
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import BOOL, STORABLE, folded_as
from shaderir.ops.expression import Expression, Load
from shaderir.ops.kernels.copy import contiguous_copy, reshaped
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.gather import Combine, Gathered, Index, Selection, plan_scatter
from shaderir.ops.library.elementwise import maximum, minimum
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

_X = Input("x", STORABLE)
_INDICES = Input("indices", tuple(dtype for dtype in STORABLE if dtype.kind in "iu"), group=None)


def selected(x: Tensor, axis: int, indices: Sequence[Tensor], trusted: bool = False) -> Selection:
    """NumPy's x[:, ..., i, j], where the indices have one shape, and the first stands at `axis`."""
    after, middle = axis + len(indices), indices[0].shape
    shape = (*x.shape[:axis], *middle, *x.shape[after:])
    table = x.viewed(shape, (*x.strides[:axis], *[0] * len(middle), *x.strides[after:]))
    spread = [each.viewed(shape, (*[0] * axis, *each.strides, *[0] * (x.ndim - after))) for each in indices]
    return Selection(
        table, [Index(each, x.shape[i], x.strides[i], trusted) for i, each in enumerate(spread, axis)]
    )


def _in_range(indices: Any, length: int) -> Any:
    """For the references: NumPy's own check would let an index of 2**64 - 1 wrap around."""
    stray = indices[(indices >= length) | (indices < -length)]
    if stray.size:
        raise DeviceIndexError(f"index {stray[0]} is out of range for an axis of {length}")
    return indices.astype(np.int64)


def _as_indices(indices: Any) -> Any:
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
    return call(TAKE, (x, _as_indices(indices)), out, device, axis=axis)


def _infer_take(x: Spec, indices: Spec, axis: int | None) -> Spec:
    if axis is None:
        return Spec(indices.shape, x.dtype)
    at = axis_of(axis, x.shape)
    return Spec((*x.shape[:at], *indices.shape, *x.shape[at + 1 :]), x.dtype)


def _plan_take(p: PlanBuilder, result: Spec, x: Tensor, indices: Tensor, axis: int | None) -> Expression:
    table = reshaped(p, x, (x.size,)) if axis is None else x
    return Gathered(selected(table, axis_of(axis or 0, table.shape), [indices]))


TAKE = register(
    Operator(
        "take",
        (_X, _INDICES),
        _infer_take,
        _plan_take,
        lambda x, indices, axis: x.take(_in_range(indices, np.size(x, axis)), axis),
        {"axis": Attribute(or_none(integer), None)},
        widens=False,
    )
)


def index(x: Operand, indices: Sequence[Any], axis: int) -> Any:
    """x[:, ..., i, j] with arrays that broadcast, of which the first stands at `axis`."""
    return call(_INDEX, (x, *map(_as_indices, indices)), None, None, axis=axis)


def _infer_index(x: Spec, *indices: Spec, axis: int) -> Spec:
    middle = broadcast_shape(*(each.shape for each in indices))
    return Spec((*x.shape[:axis], *middle, *x.shape[axis + len(indices) :]), x.dtype)


def _plan_index(p: PlanBuilder, result: Spec, x: Tensor, *indices: Tensor, axis: int) -> Expression:
    middle = broadcast_shape(*(each.shape for each in indices))
    return Gathered(selected(x, axis, [each.broadcast_to(middle) for each in indices]))


_INDEX = Operator(
    "indexing",
    (_X, _INDICES._replace(repeated=True)),
    _infer_index,
    _plan_index,
    None,
    {"axis": Attribute(integer)},
)


def gather(
    x: Operand, axis: int, indices: Any, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """As `torch.gather`: with axis 1, result[i, j] is x[i, indices[i, j]]."""
    return call(GATHER, (x, _as_indices(indices)), out, device, axis=axis)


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
        (_X, _INDICES),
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
    return call(GATHER_ND, (x, _as_indices(indices)), out, device, batch_dims=batch_dims)


def _selected_shape(x: Shape, indices: Shape, batch_dims: int = 0) -> Shape:
    if not 0 <= batch_dims < min(len(x), len(indices)):
        raise ArgumentError(f"x of shape {x} and indices of shape {indices} need over {batch_dims} axes each")
    if x[:batch_dims] != indices[:batch_dims]:
        raise ArgumentError(f"shapes {x} and {indices} must agree in their first {batch_dims} axes")
    if not 1 <= indices[-1] <= len(x) - batch_dims:
        raise ArgumentError(f"rows of {indices[-1]} indices do not fit shape {x[batch_dims:]}")
    return indices[:-1] + x[batch_dims + indices[-1] :]


def _selected_by_rows(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Selection:
    columns = [
        indices.sliced(-1, i, i + 1).permuted(range(indices.ndim - 1)) for i in range(indices.shape[-1])
    ]
    one_example = selected(x.permuted(range(batch_dims, x.ndim)), 0, columns)
    shape, strides = one_example.table.shape, one_example.table.strides
    return one_example._replace(table=x.viewed(shape, x.strides[:batch_dims] + strides[batch_dims:]))


def _places_reference(x: Any, indices: Any, batch_dims: int = 0) -> tuple[Any, ...]:
    batch = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return *batch, *(_in_range(indices[..., i], x.shape[batch_dims + i]) for i in range(indices.shape[-1]))


GATHER_ND = register(
    Operator(
        "gather_nd",
        (_X, _INDICES),
        lambda x, indices, batch_dims: Spec(_selected_shape(x.shape, indices.shape, batch_dims), x.dtype),
        lambda p, result, x, indices, batch_dims: Gathered(_selected_by_rows(x, indices, batch_dims)),
        lambda x, indices, batch_dims: x[_places_reference(x, indices, batch_dims)],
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

    A `reduction` of "add", "mul", "max" or "min" combines them with what is there. Without one, a place that
    is named twice gets either of its updates.
    """
    return call(SCATTER_ND, (x, _as_indices(indices), updates), out, device, reduction=reduction)


_REDUCTIONS: dict[str, Combine] = {"add": operator.add, "mul": operator.mul, "max": maximum, "min": minimum}


def _infer_scatter(x: Spec, indices: Spec, updates: Spec, reduction: str | None) -> Spec:
    needed = _selected_shape(x.shape, indices.shape)
    if updates.shape not in (needed, ()):
        raise ArgumentError(f"updates have shape {updates.shape}, but the indices choose {needed}")
    return x


def _plan_scatter(
    p: PlanBuilder, result: Spec, x: Tensor, indices: Tensor, updates: Tensor, reduction: str | None
) -> Tensor | Expression:
    if reduction is None:
        out, combine = contiguous_copy(p, x), None
    else:  # Atomics need at least 32 bits.
        out = p.temporary(x.shape, folded_as(x.dtype))
        write_expression(p, Load(x), out)
        # A count of true values could wrap around, so bools are added as NumPy adds them.
        fold = _REDUCTIONS["max" if x.dtype == BOOL and reduction == "add" else reduction]

        def combine(old: Expression, new: Expression) -> Expression:
            return fold(old, new.converted(old.dtype))

    selection = _selected_by_rows(out, indices)
    plan_scatter(p, selection, updates.broadcast_to(selection.table.shape), combine)
    if out.dtype == x.dtype:
        return out
    return Load(out) if x.dtype.kind == "f" else Load(out).converted(x.dtype)


def _scatter_reference(x: Any, indices: Any, updates: Any, reduction: str | None) -> Any:
    result, places = x.copy(), _places_reference(x, indices)
    if reduction is None:
        result[places] = updates
    else:
        ufuncs = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
        ufuncs[reduction].at(result, places, updates)
    return result


SCATTER_ND = register(
    Operator(
        "scatter_nd",
        (_X, _INDICES, Input("updates", STORABLE)),
        _infer_scatter,
        _plan_scatter,
        _scatter_reference,
        {"reduction": Attribute(or_none(one_of(_REDUCTIONS)), None)},
    )
)
