"""Operators that cut, mirror, repeat and pad. The places that they read follow from shapes alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import DeviceIndexError, Shape
from shaderir.ops.arguments import (
    Array,
    Operand,
    as_operand,
    axes_of,
    axis_of,
    integer,
    one_of,
    one_or_more,
    or_none,
)
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import I32, STORABLE
from shaderir.ops.expression import Expression, Function, Load, Parameter
from shaderir.ops.kernels.copy import plan_copy, reshaped
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.gather import Gathered, Selection
from shaderir.ops.library.indexing import selected
from shaderir.ops.pending import Pending, Value, expression_of, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

_ANY = (Input("x", STORABLE),)
_SOME = Attribute(one_or_more)
_SOME_OR_NONE = Attribute(or_none(one_or_more), None)


def taken(p: PlanBuilder, x: Tensor, axis: int, positions: Any) -> Pending:
    """x at those positions along the axis, which are a NumPy array of integers within its range."""
    selection = selected(x, axis, positions.shape, [p.table(positions.astype(I32))], trusted=True)
    return Pending(selection.table.shape, x.dtype, Gathered(selection))


def slice(
    x: Operand,
    starts: int | Sequence[int],
    stops: int | Sequence[int],
    axes: int | Sequence[int] | None = None,
    steps: int | Sequence[int] | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """A copy of x[start:stop:step] along each of the `axes`, by default the first ones."""
    return call(SLICE, (x,), out, device, starts=starts, stops=stops, axes=axes, steps=steps)


def _ranges(
    shape: Shape, starts: Shape, stops: Shape, axes: Shape | None, steps: Shape | None
) -> list[range]:
    """The positions that each axis keeps."""
    chosen = axes_of(tuple(range(len(starts))) if axes is None else axes, shape, ordered=False)
    steps = (1,) * len(starts) if steps is None else steps
    if not len(starts) == len(stops) == len(chosen) == len(steps):
        raise ArgumentError("starts, stops, axes and steps must be equally many")
    if 0 in steps:
        raise ArgumentError("a step cannot be 0")
    ranges = [range(n) for n in shape]
    for axis, start, stop, step in zip(chosen, starts, stops, steps, strict=True):
        # As in ONNX, a start before the beginning is the first element, even for a negative step.
        ranges[axis] = ranges[axis][max(start, -shape[axis]) : stop : step]
    return ranges


def _in_ranges(x: Tensor, ranges: Sequence[range]) -> Tensor | Expression:
    """A view, unless it would have a negative stride."""
    pairs = list(zip(ranges, x.strides, strict=True))
    view = x.viewed([len(r) for r in ranges], [stride * r.step if len(r) > 1 else 0 for r, stride in pairs])
    if not view.size:
        return x.viewed(view.shape, x.strides)
    view = view._replace(offset=x.offset + sum(r.start * stride for r, stride in pairs))
    return Gathered(Selection(view)) if min(view.strides, default=0) < 0 else view


def _slice_reference(x: Any, starts: Shape, stops: Shape, axes: Shape | None, steps: Shape | None) -> Any:
    parts: list[Any] = [np.s_[:]] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        parts[axis] = np.s_[max(starts[i], -x.shape[axis]) : stops[i] : steps[i] if steps else 1]
    return x[tuple(parts)]


SLICE = register(
    Operator(
        "slice",
        _ANY,
        lambda x, **where: Spec(tuple(map(len, _ranges(x.shape, **where))), x.dtype),
        lambda p, result, x, **where: _in_ranges(x, _ranges(x.shape, **where)),
        _slice_reference,
        {"starts": _SOME, "stops": _SOME, "axes": _SOME_OR_NONE, "steps": _SOME_OR_NONE},
        widens=False,
    )
)


def _infer_select(x: Spec, axis: int, index: int) -> Spec:
    at = axis_of(axis, x.shape)
    if not -x.shape[at] <= index < x.shape[at]:
        raise DeviceIndexError(f"index {index} is out of range for an axis of {x.shape[at]}")
    return Spec(x.shape[:at] + x.shape[at + 1 :], x.dtype)


def _plan_select(p: PlanBuilder, result: Spec, x: Tensor, axis: int, index: int) -> Tensor:
    start = index % x.shape[axis]
    return reshaped(p, x.sliced(axis, start, start + 1), result.shape)


# One entry along an axis, which it drops. Unlike `take` it is a view, and is checked before the run.
SELECT = register(
    Operator(
        "select",
        _ANY,
        _infer_select,
        _plan_select,
        lambda x, axis, index: x.take(index, axis),
        {"axis": Attribute(integer), "index": Attribute(integer)},
        widens=False,
    )
)


def flip(
    x: Operand,
    axis: int | Sequence[int] | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """A copy in reverse order along some axes, by default all."""
    return call(FLIP, (x,), out, device, axis=axis)


def _infer_flip(x: Spec, axis: Shape | None) -> Spec:
    axes_of(axis, x.shape)
    return x


def flipped(x: Tensor, axes: Sequence[int]) -> Tensor | Expression:
    return _in_ranges(x, [range(n)[:: -1 if i in axes else 1] for i, n in enumerate(x.shape)])


FLIP = register(
    Operator(
        "flip",
        _ANY,
        _infer_flip,
        lambda p, result, x, axis: flipped(x, axes_of(axis, x.shape)),
        lambda x, axis: np.flip(x, axis),
        {"axis": _SOME_OR_NONE},
    )
)


def tile(
    x: Operand, reps: int | Sequence[int], *, out: Array | None = None, device: Device | None = None
) -> Any:
    """x repeated so many times along each of its last axes, as `numpy.tile`."""
    return call(TILE, (x,), out, device, reps=reps)


def _aligned(shape: Shape, reps: Shape) -> list[tuple[int, int]]:
    """The repeats and the length of each axis of the result."""
    if min(reps, default=0) < 0:
        raise ArgumentError(f"reps are {reps}, but cannot be negative")
    extra = len(reps) - len(shape)
    return list(zip((1,) * -extra + reps, (1,) * extra + shape, strict=True))


def _plan_tile(p: PlanBuilder, result: Spec, x: Tensor, reps: Shape) -> Tensor:
    pairs = _aligned(x.shape, reps)
    spaced = reshaped(p, x, tuple(n for _, length in pairs for n in (1, length)))
    return reshaped(p, spaced.broadcast_to(tuple(n for pair in pairs for n in pair)), result.shape)


TILE = register(
    Operator(
        "tile",
        _ANY,
        lambda x, reps: Spec(tuple(times * n for times, n in _aligned(x.shape, reps)), x.dtype),
        _plan_tile,
        lambda x, reps: np.tile(x, reps),
        {"reps": _SOME},
    )
)


def pad(
    x: Operand,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Operand | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """As `numpy.pad`, with the modes "constant", "edge", "reflect", "symmetric" and "wrap".

    `pad_width` has (before, after) for each axis, or broadcasts to that. A negative width cuts.
    """
    array = as_operand(x, "pad: x")
    try:
        widths = np.broadcast_to(pad_width, (np.ndim(array), 2))
    except ValueError:
        raise ArgumentError(f"pad: pad_width {pad_width!r} is not (before, after) for each axis") from None
    return call(PAD, (array, constant_values), out, device, widths=widths.T.ravel().tolist(), mode=mode)


def _widths(shape: Shape, widths: Shape, axes: Shape | None) -> list[tuple[int, int]]:
    """(before, after) for every axis."""
    chosen = axes_of(axes, shape, ordered=False)
    if len(widths) != 2 * len(chosen):
        raise ArgumentError(f"{len(chosen)} axes take {2 * len(chosen)} widths, not {len(widths)}")
    given = {axis: (widths[i], widths[len(chosen) + i]) for i, axis in enumerate(chosen)}
    return [given.get(axis, (0, 0)) for axis in range(len(shape))]


def _infer_pad(x: Spec, value: Spec | None, widths: Shape, axes: Shape | None, mode: str) -> Spec:
    if value and value.size != 1:
        raise ArgumentError(f"the constant must be one number, but has shape {value.shape}")
    pairs = list(zip(x.shape, _widths(x.shape, widths, axes), strict=True))
    for n, (before, after) in pairs:
        left = n + min(before, 0) + min(after, 0)
        if n + before + after < 0:
            raise ArgumentError(f"widths of {before} and {after} cut more than an axis of {n} has")
        if left <= 0 and mode != "constant" and max(before, after) > 0:
            raise ArgumentError(f"mode {mode!r} cannot extend an axis that has no elements")
    return Spec(tuple(n + sum(pair) for n, pair in pairs), x.dtype)


def _plan_pad(
    p: PlanBuilder, result: Spec, x: Tensor, value: Value | None, widths: Shape, axes: Shape | None, mode: str
) -> Tensor | Expression:
    if not result.size:
        return p.temporary(*result)
    added: dict[int, tuple[int, int]] = {}
    for axis, (before, after) in enumerate(_widths(x.shape, widths, axes)):
        start = min(max(-before, 0), x.shape[axis])
        x = x.sliced(axis, start, max(x.shape[axis] + min(after, 0), start))
        if max(before, after) > 0:
            added[axis] = max(before, 0), max(after, 0)
    if not added:
        return x
    if mode != "constant":
        padded: Any = x
        for axis, pair in reversed(added.items()):
            positions = np.pad(np.arange(x.shape[axis]), pair, mode)  # type: ignore[call-overload]
            padded = taken(p, stored(p, padded), axis, positions)
        expression: Expression = padded.expression
        return expression
    inner = out = p.temporary(*result)
    if value and value.shape:
        value = reshaped(p, stored(p, value), ())
    fill = expression_of(p, value, result.shape) if value else Parameter(0, result.dtype)
    write_expression(p, fill, out)
    for axis, (before, _) in added.items():
        inner = inner.sliced(axis, before, before + x.shape[axis])
    if x.size:
        plan_copy(p, x, inner)
    return out


def _pad_reference(x: Any, value: Any, widths: Shape, axes: Shape | None, mode: Any) -> Any:
    pairs = np.zeros((x.ndim, 2), int)
    pairs[np.s_[:] if axes is None else list(axes)] = np.reshape(widths, (2, -1)).T
    cuts = tuple(np.s_[max(-before, 0) : after if after < 0 else None] for before, after in pairs)
    if not x.ndim:
        return x
    if mode == "constant":  # Cutting last lets a cut reach into the padding of the other side.
        return np.pad(x, pairs.clip(0), constant_values=0 if value is None else value.reshape(()))[cuts]
    return np.pad(x[cuts], pairs.clip(0), mode)


PAD = register(
    Operator(
        "pad",
        (*_ANY, Input("constant_values", STORABLE, optional=True, fused=True)),
        _infer_pad,
        _plan_pad,
        _pad_reference,
        {
            "widths": _SOME,  # Those before each of the axes, and then those after.
            "axes": _SOME_OR_NONE,
            "mode": Attribute(one_of(["constant", "edge", "reflect", "symmetric", "wrap"]), "constant"),
        },
    )
)


def triu(x: Operand, k: int = 0, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Matrices with zeros below their k-th diagonal."""
    return call(TRIU, (x,), out, device, k=k)


def tril(x: Operand, k: int = 0, *, out: Array | None = None, device: Device | None = None) -> Any:
    """Matrices with zeros above their k-th diagonal."""
    return call(TRIL, (x,), out, device, k=k)


def _triangle(name: str, comparison: str) -> Operator:
    def infer(x: Spec, k: int) -> Spec:
        if len(x.shape) < 2:
            raise ArgumentError(f"x has shape {x.shape}, but needs at least two axes")
        return x

    def plan(p: PlanBuilder, result: Spec, x: Value, k: int) -> Expression:
        rows, columns = x.shape[-2:] if result.size else (0, 0)
        diagonal = p.table(np.arange(rows, dtype=I32)[:, None] + min(max(k, -rows), columns))
        kept = Function("select({T}(), {0}, {1} " + comparison + " {2})")
        return kept(
            expression_of(p, x, x.shape), Load(p.table(np.arange(columns, dtype=I32))), Load(diagonal)
        )

    def reference(x: Any, k: int) -> Any:
        return getattr(np, name)(x, np.clip(k, -x.shape[-2], x.shape[-1]))

    inputs = (Input("x", STORABLE, fused=True),)
    return register(Operator(name, inputs, infer, plan, reference, {"k": Attribute(integer, 0)}))


TRIU, TRIL = _triangle("triu", ">="), _triangle("tril", "<=")
