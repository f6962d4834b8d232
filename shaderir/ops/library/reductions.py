"""Sums, products and extremes along any axes.

NumPy's names for these hide Python's own `sum`, `max` and `min` in this module.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import Shape
from shaderir.ops.arguments import (
    Array,
    Operand,
    axes_of,
    flag,
    integer,
    one_or_more,
    or_none,
    storable_dtype,
)
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import BOOL, F32, I32, I64, STORABLE, U32, U64, DType, folded_as
from shaderir.ops.expression import Expression, Function, Parameter
from shaderir.ops.kernels.reduce import Kind
from shaderir.ops.kernels.rows import Rows
from shaderir.ops.pending import Value, load_of
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.run.eager import call

Axes: TypeAlias = int | Sequence[int] | None

_X = (Input("x", STORABLE, fused=True),)
_AXES = {"axis": Attribute(or_none(one_or_more), None), "keepdims": Attribute(flag, False)}
_DTYPE = {"dtype": Attribute(or_none(storable_dtype), None)}


def _reduced_shape(shape: Shape, axis: Shape | None, keepdims: bool) -> Shape:
    axes = axes_of(axis, shape)
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def summed_dtype(x: DType, dtype: DType | None) -> DType:
    """As in NumPy, integers are summed in 64 bits unless a dtype is given."""
    if dtype is not None and dtype == BOOL:
        raise ArgumentError("dtype must be a kind of number, not bool")
    return {"f": x, "u": U64}.get(x.kind, I64) if dtype is None else dtype


def _averaged_dtype(x: DType, dtype: DType | None) -> DType:
    return F32 if dtype is None and x.kind != "f" else summed_dtype(x, dtype)


def _arithmetic(
    name: str,
    formula: Callable[[Rows, Expression], Expression],
    of_nothing: float,
    reference: Callable[..., Any],
    result_dtype: Callable[[DType, DType | None], DType] = summed_dtype,
) -> Operator:
    """A reduction that computes in its result's dtype, or in 32 bits if that is narrower."""

    def infer(x: Spec, axis: Shape | None, keepdims: bool, dtype: DType | None) -> Spec:
        return Spec(_reduced_shape(x.shape, axis, keepdims), result_dtype(x.dtype, dtype))

    def plan(p: PlanBuilder, result: Spec, x: Value, axis: Shape | None, **_: Any) -> Expression:
        if 0 in x.shape:
            is_integer = result.dtype.kind != "f" and math.isnan(of_nothing)
            return Parameter(0 if is_integer else of_nothing, result.dtype)
        rows = Rows(p, x.shape, axes_of(axis, x.shape))
        total = formula(rows, load_of(p, x).converted(folded_as(result.dtype)))
        return rows.for_each_row(total if result.dtype.kind == "f" else total.converted(result.dtype))

    def exact(x: Any, axis: Shape | None, keepdims: bool, dtype: DType | None) -> Any:
        if dtype is not None:
            x = x.astype({"f": np.float64, "i": np.int64, "u": np.uint64}[dtype.kind])
        return reference(x, axis, keepdims, dtype is not None and dtype.kind != "f")

    return register(Operator(name, _X, infer, plan, exact, _AXES | _DTYPE))


def _mean_reference(x: Any, axis: Shape | None, keepdims: bool, truncate: bool) -> Any:
    total = x.sum(axis, keepdims=keepdims)
    count = x.size // total.size if total.size else 0
    if truncate and count:
        return (total - np.fmod(total, count)) // count
    return total if truncate else total / np.float64(count)


def _norm(rows: Rows, x: Expression) -> Expression:
    value = x.converted(F32)
    return Function("sqrt({0})")(rows.fold("SUM", Function("{0} * {0}")(value)))


SUM = _arithmetic(
    "sum", lambda rows, x: rows.fold("SUM", x), 0, lambda x, axis, keep, _: x.sum(axis, keepdims=keep)
)
PROD = _arithmetic(
    "prod", lambda rows, x: rows.fold("PRODUCT", x), 1, lambda x, axis, keep, _: x.prod(axis, keepdims=keep)
)
MEAN = _arithmetic(
    "mean", lambda rows, x: rows.fold("SUM", x) / rows.length, math.nan, _mean_reference, _averaged_dtype
)
VECTOR_NORM = _arithmetic(
    "vector_norm",
    _norm,
    0,
    lambda x, axis, keep, _: np.sqrt(np.square(x, dtype=np.float64).sum(axis, keepdims=keep)),
    _averaged_dtype,
)


def _public(operator: Operator, summary: str) -> Callable[..., Any]:
    def function(
        x: Operand,
        axis: Axes = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        out: Array | None = None,
        device: Device | None = None,
    ) -> Any:
        return call(operator, (x,), out, device, axis=axis, keepdims=keepdims, dtype=dtype)

    function.__name__ = function.__qualname__ = operator.name
    function.__doc__ = summary
    return function


sum = _public(SUM, "The sum along some axes, by default all. Integers give 64 bits unless `dtype` is given.")
prod = _public(PROD, "The product along some axes, by default all, in the dtype that `sum` would give.")
mean = _public(
    MEAN, "The mean along some axes. Integers give float32; an integer `dtype` rounds toward zero."
)
vector_norm = _public(VECTOR_NORM, "The square root of the sum of squares along some axes, by default all.")

# Floats are compared as integers of the same order, because drivers drop NaN in `max` and `min`.
# A NaN gets the key that wins, and both zeros get the same one.
_KEY = """
    fn key_for_{name}(x: Lanes) -> LaneKeys {{
        let magnitude = bitcast<LaneKeys>(bitcast<LaneBits>(x) & LaneBits(0x7fffffff));
        let key = select(magnitude, -magnitude, bitcast<LaneKeys>(x) < LaneKeys(0));
        return select(key, LaneKeys({sign}0x7fffffff), magnitude > LaneKeys(0x7f800000));
    }}"""
_KEYS = {
    kind: Function(f"key_for_{kind.lower()}({{0}})", _KEY.format(name=kind.lower(), sign=sign))
    for kind, sign in (("MAX", ""), ("MIN", "-"))
}
_FROM_KEY = Function(
    "from_key({0})",
    """
    fn from_key(key: LaneKeys) -> Lanes {
        return bitcast<Lanes>(bitcast<LaneBits>(abs(key)) | (bitcast<LaneBits>(key) & LaneBits(0x80000000)));
    }""",
)


def _key(kind: Kind, x: Expression) -> Expression:
    return _KEYS[kind](x, dtype=I32) if x.dtype == F32 else x.converted(folded_as(x.dtype))


def _refuse_empty(shape: Shape, axis: Shape | None) -> None:
    if any(not shape[i] for i in axes_of(axis, shape)):
        raise ArgumentError(f"shape {shape} has no elements along the axes to choose from")


def _extreme(name: str, kind: Kind) -> Operator:
    """With `allow_empty`, the extreme of no elements is the value that any element would replace."""

    def infer(x: Spec, axis: Shape | None, keepdims: bool, allow_empty: bool) -> Spec:
        if not allow_empty:
            _refuse_empty(x.shape, axis)
        return Spec(_reduced_shape(x.shape, axis, keepdims), x.dtype)

    def plan(p: PlanBuilder, result: Spec, x: Value, axis: Shape | None, **_: Any) -> Expression:
        if 0 in x.shape:
            return Parameter(_range_of(result.dtype)[kind == "MIN"], result.dtype)
        rows, value = Rows(p, x.shape, axes_of(axis, x.shape)), load_of(p, x)
        key = rows.fold(kind, _key(kind, value))
        return rows.for_each_row(
            _FROM_KEY(key, dtype=F32) if value.dtype == F32 else key.converted(result.dtype)
        )

    def reference(x: Any, axis: Shape | None, keepdims: bool, allow_empty: bool) -> Any:
        kept = {"initial": _range_of(x.dtype)[kind == "MIN"], "keepdims": keepdims}
        return getattr(x, name)(axis, **kept)

    attributes = _AXES | {"allow_empty": Attribute(flag, False)}
    return register(Operator(name, _X, infer, plan, reference, attributes, widens=False))


def _range_of(dtype: DType) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype == BOOL else (-math.inf, math.inf)


MAX, MIN = _extreme("max", "MAX"), _extreme("min", "MIN")


def max(
    x: Operand,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The largest element along some axes, by default all. A NaN wins."""
    return call(MAX, (x,), out, device, axis=axis, keepdims=keepdims)


def min(
    x: Operand,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The smallest element along some axes, by default all. A NaN wins."""
    return call(MIN, (x,), out, device, axis=axis, keepdims=keepdims)


def _place_of_extreme(name: str, kind: Kind) -> Operator:
    def infer(x: Spec, axis: int | None, keepdims: bool, last: bool, dtype: DType) -> Spec:
        axes = None if axis is None else (axis,)
        _refuse_empty(x.shape, axes)
        if dtype not in (I64, I32, U32, U64):
            raise ArgumentError(f"dtype must be an integer of 32 or 64 bits, not {dtype}")
        return Spec(_reduced_shape(x.shape, axes, keepdims), dtype)

    def plan(p: PlanBuilder, result: Spec, x: Value, axis: int | None, last: bool, **_: Any) -> Expression:
        if 0 in x.shape:
            return Parameter(0, result.dtype)
        rows = Rows(p, x.shape, axes_of(None if axis is None else (axis,), x.shape))
        key = _key(kind, load_of(p, x))
        elsewhere = Parameter(0 if last else rows.length - 1, key.dtype)  # It beats no real place.
        place = Function("select({0}, {1}, {2} == {3})")(
            elsewhere, rows.position().converted(key.dtype), key, rows.fold(kind, key)
        )
        return rows.for_each_row(rows.fold("MAX" if last else "MIN", place).converted(result.dtype))

    def reference(x: Any, axis: int | None, keepdims: bool, last: bool, dtype: DType) -> Any:
        found = getattr(np.flip(x, axis) if last else x, name)(axis, keepdims=keepdims)
        return np.size(x, axis) - 1 - found if last else found

    attributes = _AXES | {
        "axis": Attribute(or_none(integer), None),
        "last": Attribute(flag, False),  # Of equal elements, it takes the last.
        "dtype": Attribute(storable_dtype, I64),
    }
    return register(Operator(name, _X, infer, plan, reference, attributes))


ARGMAX, ARGMIN = _place_of_extreme("argmax", "MAX"), _place_of_extreme("argmin", "MIN")


def argmax(
    x: Operand,
    axis: int | None = None,
    *,
    keepdims: bool = False,
    dtype: Any = np.int64,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The place of the first largest element along an axis, or in the flattened array. A NaN wins."""
    return call(ARGMAX, (x,), out, device, axis=axis, keepdims=keepdims, dtype=dtype)


def argmin(
    x: Operand,
    axis: int | None = None,
    *,
    keepdims: bool = False,
    dtype: Any = np.int64,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """The place of the first smallest element along an axis, or in the flattened array. A NaN wins."""
    return call(ARGMIN, (x,), out, device, axis=axis, keepdims=keepdims, dtype=dtype)
