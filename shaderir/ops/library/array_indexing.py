"""`x[index]` for a device array, where the index holds arrays. It follows NumPy's rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from shaderir.device import DeviceArray
from shaderir.host.strides import DeviceIndexError
from shaderir.ops.arguments import Array, as_operand, broadcast_shape, integer
from shaderir.ops.definition import Attribute, Operator, Spec
from shaderir.ops.expression import Expression
from shaderir.ops.kernels.gather import Gathered
from shaderir.ops.library.indexing import INDICES, TABLE, as_indices, selected
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call


def indexed_by_arrays(x: DeviceArray, items: Sequence[Any]) -> Any:
    """A copy. Beside arrays, an integer counts as one too."""
    arrays = {place: _array(item) for place, item in enumerate(items) if not _is_basic(item)}
    basic = [[np.s_[:]] * _axes_taken(arrays[i]) if i in arrays else [item] for i, item in enumerate(items)]
    view = x[tuple(item for each in basic for item in each)]
    covered_by_ellipsis = view.ndim - sum(len(each) for each in basic if each != [...])
    axes: list[int] = []
    indices: list[Array] = []
    axis = 0
    for place, each in enumerate(basic):
        count = covered_by_ellipsis if each == [...] else len(each)
        if place in arrays:
            axes += range(axis, axis + count)
            indices += _positions(arrays[place], view.shape[axis : axis + count])
        axis += count
    if max(arrays) - min(arrays) < len(arrays):
        return call(_INDEXING, (view, *indices), axis=axes[0])
    # The axes of arrays that stand apart come first in the result.
    in_front = view.transpose(axes + [axis for axis in range(view.ndim) if axis not in axes])
    return call(_INDEXING, (in_front, *indices), axis=0)


def _is_basic(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


def _array(item: Any) -> Array:
    array = as_operand(as_indices(item), "an index")
    if isinstance(item, bool) or isinstance(array, int | float) or array.dtype.kind not in "iub":
        raise DeviceIndexError(f"an array that is an index must hold integers or bools, unlike {item!r}")
    if array.dtype.kind == "b" and not array.ndim:
        raise DeviceIndexError("a mask needs at least one axis")
    return array


def _axes_taken(array: Array) -> int:
    return array.ndim if array.dtype.kind == "b" else 1


def _positions(array: Array, lengths: tuple[int, ...]) -> Sequence[Array]:
    """A mask is read on the host, because its values decide the result's shape."""
    if array.dtype.kind != "b":
        return [array]
    if array.shape != lengths:
        raise DeviceIndexError(f"a mask of shape {array.shape} does not fit axes of {lengths}")
    return np.nonzero(np.asarray(array))


def _infer(x: Spec, *indices: Spec, axis: int) -> Spec:
    middle = broadcast_shape(*(each.shape for each in indices))
    return Spec((*x.shape[:axis], *middle, *x.shape[axis + len(indices) :]), x.dtype)


def _plan(p: PlanBuilder, result: Spec, x: Tensor, *indices: Tensor, axis: int) -> Expression:
    middle = broadcast_shape(*(each.shape for each in indices))
    return Gathered(selected(x, axis, middle, indices))


# Graphs have `take` and `gather_nd`, so this is not registered.
_INDEXING = Operator(
    "indexing", (TABLE, INDICES._replace(repeated=True)), _infer, _plan, None, {"axis": Attribute(integer)}
)
