"""Resizing, with every option of ONNX's Resize.

It goes one axis at a time. The places to read and their weights follow from the lengths, so they are tables.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import Shape
from shaderir.ops.arguments import (
    Array,
    NumPyArray,
    Operand,
    as_operand,
    axes_of,
    flag,
    integers,
    is_sequence,
    number,
    one_of,
    or_none,
)
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import BOOL, F32, I32, STORABLE
from shaderir.ops.expression import Expression, Function, Load, Parameter
from shaderir.ops.kernels.rows import Rows
from shaderir.ops.library.resize_reference import resize_reference
from shaderir.ops.library.slicing import taken
from shaderir.ops.pending import Pending, Value, expression_of, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

_MOST_CHAINED_TAPS = 4  # Each is a kernel. More are gathered at once and then summed.
_ROUNDINGS: dict[str, Callable[[NumPyArray], NumPyArray]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_COORDINATES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
)
_PYTORCH_MODES: dict[str, dict[str, Any]] = {
    "nearest": {"mode": "nearest", "coordinates": "asymmetric", "rounding": "floor"},
    "nearest-exact": {"mode": "nearest", "rounding": "round_prefer_ceil"},
    **{name: {"mode": "linear"} for name in ("linear", "bilinear", "trilinear")},
    "bicubic": {"mode": "cubic"},
}


def interpolate(
    x: Operand,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    *,
    antialias: bool = False,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Resizes the axes after (batch, channels), as `torch.nn.functional.interpolate` does."""
    array = as_operand(x, "interpolate: x")
    axes = range(2, np.ndim(array))
    options = dict(_PYTORCH_MODES[one_of(_PYTORCH_MODES)(mode, "interpolate: mode")])
    if not axes:
        raise ArgumentError(f"interpolate: x has shape {np.shape(array)}, but must be (batch, channels, ...)")
    if options["mode"] == "nearest" and (align_corners or antialias):
        raise ArgumentError(f"interpolate: align_corners and antialias do not go with mode {mode!r}")
    if align_corners:
        options["coordinates"] = "align_corners"
    if antialias:
        options |= {"antialias": True, "exclude_outside": True, "cubic_a": -0.5}
    for name, given in ("sizes", size), ("scales", scale_factor):
        options[name] = given if given is None or is_sequence(given) else [given] * len(axes)
    return call(RESIZE, (array,), out, device, axes=axes, **options)


def _snapped(x: Any) -> Any:
    """The nearest multiple of a half, where only a float32 scale's rounding can explain the difference.

    So 10 elements scaled by 0.7 are 7, as the model's author meant, although that float32 is below 0.7.
    """
    near = np.round(2 * x) / 2
    return np.where(np.abs(x - near) <= 2.0**-24 * (np.abs(x) + 1), near, x)


class _Axis(NamedTuple):
    axis: int
    old: int
    new: int
    exact: float  # The new length before it is rounded.
    region: tuple[float, float]  # The part to crop, as fractions of the axis.


def _axes(
    shape: Shape,
    sizes: Shape | None,
    scales: Sequence[float] | None,
    axes: Shape | None,
    roi: Sequence[float] | None,
    aspect: str,
    coordinates: str,
    **_: Any,
) -> list[_Axis]:
    chosen = axes_of(axes, shape, ordered=False)
    old, given = [shape[axis] for axis in chosen], sizes or scales or ()
    if bool(sizes) == bool(scales):
        raise ArgumentError("give either sizes or scales")
    if len(given) != len(chosen) or not all(0 <= n < math.inf for n in given):
        raise ArgumentError(f"{given} are not {len(chosen)} lengths or factors for shape {shape}")
    exact = [n * scale for n, scale in zip(old, scales, strict=True)] if scales else list(given)
    new = [math.floor(_snapped(n) if scales else n) for n in exact]
    if sizes and aspect != "stretch" and all(old):
        scale = (min if aspect == "not_larger" else max)(map(operator.truediv, sizes, old))
        exact = [n * scale for n in old]
        new = [math.floor(n + 0.5) for n in exact]
    if any(after and not before for before, after in zip(old, new, strict=True)):
        raise ArgumentError(f"an empty axis of shape {shape} cannot grow")
    regions = [(0.0, 1.0)] * len(chosen)
    if coordinates == "tf_crop_and_resize":
        if not roi or len(roi) != 2 * len(chosen) or not all(map(math.isfinite, roi)):
            raise ArgumentError(f"roi must have {len(chosen)} starts and as many ends, but is {roi}")
        regions = list(zip(roi, roi[len(chosen) :], strict=False))
    return list(map(_Axis, chosen, old, new, exact, regions))


def _infer(x: Spec, mode: str, **options: Any) -> Spec:
    if mode != "nearest" and x.dtype.kind != "f":
        raise ArgumentError(f"mode {mode!r} needs floats, but x is {x.dtype}")
    lengths = {each.axis: each.new for each in _axes(x.shape, **options)}
    return Spec(tuple(lengths.get(axis, n) for axis, n in enumerate(x.shape)), x.dtype)


def _centres(axis: _Axis, coordinates: str) -> NumPyArray:
    """Where in the input each element of the result lies. Dividing last keeps whole numbers exact."""
    _, old, new, exact, (start, end) = axis
    places = np.arange(new, dtype=np.float64)
    if coordinates in ("align_corners", "tf_crop_and_resize"):
        if new == 1:
            return places + (coordinates != "align_corners") * (start + end) / 2 * (old - 1)
        return start * (old - 1) + places * (end - start) * (old - 1) / (new - 1)
    if coordinates == "asymmetric" or (coordinates == "pytorch_half_pixel" and new == 1):
        return places * old / exact
    shifts = {"tf_half_pixel_for_nn": 0, "half_pixel_symmetric": old / 2 * (1 - new / exact) - 0.5}
    return (places + 0.5) * old / exact + shifts.get(coordinates, -0.5)


def _taps(
    axis: _Axis,
    centres: NumPyArray,
    mode: str,
    antialias: bool,
    exclude_outside: bool,
    cubic_a: float,
    **_: Any,
) -> tuple[NumPyArray, NumPyArray]:
    """The places that each element of the result blends, and their weights, as (new length, taps)."""
    stretch = max(axis.old / axis.exact, 1) if antialias else 1
    reach = math.ceil((1 if mode == "linear" else 2) * stretch)
    places = np.floor(centres)[:, None] + np.arange(1 - reach, 1 + reach)
    d = np.abs(places - centres[:, None]) / stretch
    if mode == "linear":
        weights = np.maximum(1 - d, 0)
    else:
        near, far = ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1, cubic_a * (((d - 5) * d + 8) * d - 4)
        weights = np.select([d <= 1, d < 2], [near, far])
    if exclude_outside:
        weights *= (places >= 0) & (places < axis.old)
    totals = weights.sum(1, keepdims=True)
    return places.clip(0, axis.old - 1), weights / np.where(totals, totals, 1)


def _along(p: PlanBuilder, values: NumPyArray, x: Tensor, axis: int) -> Expression:
    """A table whose first axis stands at that axis of x."""
    return Load(p.table(values.reshape(values.shape + (1,) * (x.ndim - axis - 1))))


def _blended(p: PlanBuilder, x: Tensor, axis: int, places: NumPyArray, weights: NumPyArray) -> Expression:
    weights = weights.astype(F32)
    if places.shape[1] <= _MOST_CHAINED_TAPS:
        taps = zip(places.T, weights.T, strict=True)
        return reduce(
            operator.add, (taken(p, x, axis, i).expression * _along(p, w, x, axis) for i, w in taps)
        )
    spread = stored(p, taken(p, x, axis, places))
    rows = Rows(p, spread.shape, [axis + 1])
    return rows.for_each_row(rows.fold("SUM", Load(spread) * _along(p, weights, x, axis)))


def _plan(p: PlanBuilder, result: Spec, x: Tensor, **options: Any) -> Tensor | Expression:
    if not result.size:
        return p.temporary(*result)
    value: Value = x
    outside: list[Expression] = []
    # Axes that shrink go first, and of equals the last in memory, which is the dearest to gather along.
    for each in sorted(_axes(x.shape, **options), key=lambda each: (each.new / each.old, -each.axis)):
        centres = _centres(each, options["coordinates"])
        if options["coordinates"] == "tf_crop_and_resize":
            outside.append(_along(p, ((centres < 0) | (centres > each.old - 1)).astype(I32), x, each.axis))
        if options["mode"] == "nearest":
            centres = _ROUNDINGS[options["rounding"]](_snapped(centres)).clip(0, each.old - 1)
        if each.new == each.old and np.array_equal(centres, np.arange(each.old)):
            continue
        source = stored(p, value)
        if options["mode"] == "nearest":
            value = taken(p, source, each.axis, centres)
        else:  # Between axes the values stay in float32, so that float16 is rounded once.
            shape = (*source.shape[: each.axis], each.new, *source.shape[each.axis + 1 :])
            value = Pending(shape, F32, _blended(p, source, each.axis, *_taps(each, centres, **options)))
    resized = expression_of(p, value, result.shape)
    for mask in outside:
        resized = Function("select({0}, {1}, {2})")(
            resized, Parameter(options["extrapolation"], x.dtype), mask.converted(BOOL)
        )
    return resized


def _numbers(values: Any, label: str) -> tuple[float, ...]:
    if not is_sequence(values):
        raise ArgumentError(f"{label} must be a sequence of numbers, not {values!r}")
    return tuple(number(value, label) for value in values)


RESIZE = register(
    Operator(
        "resize",
        (Input("x", STORABLE),),
        _infer,
        _plan,
        resize_reference,
        {
            "sizes": Attribute(or_none(integers), None),
            "scales": Attribute(or_none(_numbers), None),
            "axes": Attribute(or_none(integers), None),
            "mode": Attribute(one_of(["nearest", "linear", "cubic"]), "nearest"),
            "coordinates": Attribute(one_of(_COORDINATES), "half_pixel"),
            "rounding": Attribute(one_of(_ROUNDINGS), "round_prefer_floor"),
            "aspect": Attribute(one_of(["stretch", "not_larger", "not_smaller"]), "stretch"),
            "antialias": Attribute(flag, False),
            "exclude_outside": Attribute(flag, False),
            "cubic_a": Attribute(number, -0.75),
            "roi": Attribute(or_none(_numbers), None),
            "extrapolation": Attribute(number, 0),
        },
    )
)
