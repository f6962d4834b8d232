"""Operators that read or write the places which arrays of indices choose.

A negative index counts from the end. One that is out of range is an error, which the kernel reports,
except in `one_hot`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import DeviceIndexError, Shape
from shaderir.ops.arguments import Array, Operand, axis_of, integer, one_of, or_none, storable_dtype
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import BOOL, I32, I64, STORABLE, U32, DType, computed_as, folded_as
from shaderir.ops.expression import Expression, Function, Load, Parameter
from shaderir.ops.kernels.copy import contiguous_copy, reshaped
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.gather import Combine, Gathered, Index, Selection, plan_scatter
from shaderir.ops.library.elementwise import maximum, minimum
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call
from shaderir.ops.views import with_trailing_axes

TABLE = Input("x", STORABLE)
INDICES = Input("indices", tuple(dtype for dtype in STORABLE if dtype.kind in "iu"), group=None)
_MOST_CLASSES = 2**26
_FROM_THE_FRONT = Function("select({0}, {0} + {1}, {0} < {T}(0))")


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


def _selected_along(x: Tensor, indices: Tensor, axis: int) -> Selection:
    at = axis_of(axis, x.shape)
    table = x.viewed(indices.shape, [0 if i == at else stride for i, stride in enumerate(x.strides)])
    return Selection(table, [Index(indices, x.shape[at], x.strides[at])])


def _places_along_reference(x: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    places = list(np.indices(indices.shape, sparse=True))
    places[axis] = _in_range(indices, x.shape[axis])
    return tuple(places)


GATHER = register(
    Operator(
        "gather",
        (TABLE, INDICES),
        _infer_gather,
        lambda p, result, x, indices, axis: Gathered(_selected_along(x, indices, axis)),
        lambda x, indices, axis: x[_places_along_reference(x, indices, axis)],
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


def scatter(
    x: Operand,
    axis: int,
    indices: Any,
    updates: Operand,
    reduction: str | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """A copy of x with `updates` in the places that `gather` would read. See `scatter_nd` for `reduction`."""
    return call(SCATTER, (x, as_indices(indices), updates), out, device, axis=axis, reduction=reduction)


_FLOOR_DIVIDE = Function("{0} / {1} - {T}({0} % {1} < {T}(0))")
_REDUCTIONS: dict[str, Combine] = {
    "add": operator.add,
    "mean": operator.add,
    "mul": operator.mul,
    "max": maximum,
    "min": minimum,
}


def _checked_updates(x: Spec, needed: Shape, updates: Spec, reduction: str | None) -> Spec:
    if updates.shape not in (needed, ()):
        raise ArgumentError(f"updates have shape {updates.shape}, but the indices choose {needed}")
    if reduction == "mean" and x.dtype == BOOL:
        raise ArgumentError("bools have no mean")
    return x


def _scattered(
    p: PlanBuilder,
    result: Spec,
    x: Tensor,
    select: Callable[[Tensor], Selection],
    depth: int,
    updates: Tensor,
    reduction: str | None,
) -> Tensor | Expression:
    """`select` finds the places in a tensor like x. It takes the axes after the first `depth` whole."""
    if reduction is None:
        out = contiguous_copy(p, x)
        plan_scatter(p, select(out), updates, None)
        return out
    # A count of true values could wrap around, so bools are added as NumPy adds them.
    combine = maximum if result.dtype == BOOL and reduction == "add" else _REDUCTIONS[reduction]
    out = p.temporary(x.shape, folded_as(x.dtype))
    write_expression(p, Load(x), out)
    plan_scatter(p, select(out), updates, combine)
    total: Expression = Load(out)
    if reduction == "mean":
        counts, one = p.temporary(x.shape[:depth] + (1,) * (x.ndim - depth), U32), p.table(np.ones((), U32))
        write_expression(p, Load(one), counts)
        plan_scatter(p, select(counts), one, operator.add)
        count = Load(counts).converted(out.dtype)
        total = _FLOOR_DIVIDE(total, count) if x.dtype.kind == "i" else total / count
    return total if x.dtype.kind == "f" else total.converted(result.dtype)


def _scattered_reference(x: Any, places: tuple[Any, ...], updates: Any, reduction: str | None) -> Any:
    result, counts = x.copy(), np.ones_like(x)
    if reduction is None:
        result[places] = updates
        return result
    {"mul": np.multiply, "max": np.maximum, "min": np.minimum}.get(reduction, np.add).at(
        result, places, updates
    )
    if reduction == "mean":
        np.add.at(counts, places, 1)
        result = result / counts if x.dtype.kind == "f" else result // counts
    return result


def _infer_scatter_nd(x: Spec, indices: Spec, updates: Spec, reduction: str | None) -> Spec:
    return _checked_updates(x, _selected_shape(x.shape, indices.shape), updates, reduction)


def _plan_scatter_nd(
    p: PlanBuilder, result: Spec, x: Tensor, indices: Tensor, updates: Tensor, reduction: str | None
) -> Tensor | Expression:
    select = partial(_selected_by_rows, indices=indices)
    return _scattered(p, result, x, select, indices.shape[-1], updates, reduction)


def _scatter_nd_reference(x: Any, indices: Any, updates: Any, reduction: str | None) -> Any:
    # A leading axis of one gives even rows of no indices a place to name.
    places = np.zeros(indices.shape[:-1], int), *_places_reference(x, indices)
    return _scattered_reference(x[None], places, updates, reduction)[0]


def _infer_scatter(x: Spec, indices: Spec, updates: Spec, axis: int, reduction: str | None) -> Spec:
    return _checked_updates(x, _infer_gather(x, indices, axis).shape, updates, reduction)


def _plan_scatter(
    p: PlanBuilder,
    result: Spec,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    axis: int,
    reduction: str | None,
) -> Tensor | Expression:
    select = partial(_selected_along, indices=indices, axis=axis)
    return _scattered(p, result, x, select, x.ndim, updates, reduction)


def _scatter_reference(x: Any, indices: Any, updates: Any, axis: int, reduction: str | None) -> Any:
    return _scattered_reference(x, _places_along_reference(x, indices, axis), updates, reduction)


_SCATTERED = TABLE, INDICES, Input("updates", STORABLE)
_REDUCTION = {"reduction": Attribute(or_none(one_of(_REDUCTIONS)), None)}
SCATTER_ND = register(
    Operator("scatter_nd", _SCATTERED, _infer_scatter_nd, _plan_scatter_nd, _scatter_nd_reference, _REDUCTION)
)
SCATTER = register(
    Operator(
        "scatter",
        _SCATTERED,
        _infer_scatter,
        _plan_scatter,
        _scatter_reference,
        {"axis": Attribute(integer, 0), **_REDUCTION},
    )
)


def one_hot(
    indices: Any,
    num_classes: int,
    axis: int = -1,
    dtype: Any = np.int64,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """A new axis that is 1 at each index and 0 elsewhere. An index out of range gives only zeros."""
    attributes = {"num_classes": num_classes, "axis": axis, "dtype": dtype}
    return call(ONE_HOT, (as_indices(indices),), out, device, **attributes)


def _infer_one_hot(indices: Spec, num_classes: int, axis: int, dtype: DType) -> Spec:
    if not 0 <= num_classes <= _MOST_CLASSES:
        raise ArgumentError(f"num_classes is {num_classes}, but must be from 0 to {_MOST_CLASSES:,}")
    at = axis_of(axis, (*indices.shape, num_classes))
    return Spec((*indices.shape[:at], num_classes, *indices.shape[at:]), dtype)


def _plan_one_hot(
    p: PlanBuilder, result: Spec, indices: Tensor, num_classes: int, axis: int, dtype: DType
) -> Expression:
    at, wide = axis_of(axis, result.shape), folded_as(indices.dtype)
    classes = with_trailing_axes(p.table(np.arange(num_classes, dtype=I32)), indices.ndim - at)
    index = Load(indices.with_axis(at)).converted(wide)
    if wide.kind == "i":
        index = _FROM_THE_FRONT(index, Parameter(num_classes, wide))
    return Function("{T}({0} == {1})")(index, Load(classes).converted(wide), dtype=computed_as(dtype))


def _one_hot_reference(indices: Any, num_classes: int, axis: int, dtype: DType) -> Any:
    classes = np.arange(num_classes)
    return np.moveaxis(
        (indices[..., None] == classes) | (indices[..., None] == classes - num_classes), -1, axis
    )


ONE_HOT = register(
    Operator(
        "one_hot",
        (INDICES,),
        _infer_one_hot,
        _plan_one_hot,
        _one_hot_reference,
        {
            "num_classes": Attribute(integer),
            "axis": Attribute(integer, -1),
            "dtype": Attribute(storable_dtype, I64),
        },
    )
)
