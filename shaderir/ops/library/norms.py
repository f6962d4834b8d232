"""Layer, RMS, group and instance normalization."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import Shape
from shaderir.ops.arguments import (
    Array,
    Operand,
    axis_of,
    broadcast_shape,
    flag,
    integer,
    number,
    one_or_more,
    or_none,
)
from shaderir.ops.definition import Attribute, Input, Operator, Result, Spec, register
from shaderir.ops.dtypes import F32, FLOATS
from shaderir.ops.expression import Expression, Function, Load, Parameter
from shaderir.ops.kernels.copy import reshaped
from shaderir.ops.kernels.rows import Rows
from shaderir.ops.pending import Value, load_of
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

_SQUARE = Function("{0} * {0}")
_INVERSE_ROOT = Function("inverseSqrt({0})")
_X = Input("x", FLOATS, fused=True)
_WEIGHT, _BIAS = Input("weight", FLOATS, optional=True), Input("bias", FLOATS, optional=True)
_EPS = {"eps": Attribute(number, 1e-5)}
# The axes from `axis` on are normalized. A `normalized_shape` names them by their lengths instead.
_TRAILING = {"axis": Attribute(integer, -1), "normalized_shape": Attribute(or_none(one_or_more), None)}


def _standardized(rows: Rows, x: Expression, eps: float) -> tuple[Expression, Expression, Expression]:
    """x with mean 0 and variance 1, its mean, and the inverse of its deviation.

    The second pass also sums what the rounded mean left over, so a large mean costs no accuracy.
    """
    share = Parameter(1 / max(rows.length, 1), F32)
    rough_mean = rows.fold("SUM", x) * share
    centred = x - rough_mean
    rest = rows.fold("SUM", centred) * share
    variance = rows.fold("SUM", _SQUARE(centred)) * share - _SQUARE(rest)
    scale = _INVERSE_ROOT(Function("abs({0})")(variance) + eps)  # Rounding may make a variance of 0 negative.
    return (centred - rest) * scale, rough_mean + rest, scale


def _affine(y: Expression, weight: Tensor | None, bias: Tensor | None) -> Expression:
    scaled = y if weight is None else y * Load(weight)
    return scaled if bias is None else scaled + Load(bias)


def _affine_reference(y: Any, weight: Any, bias: Any) -> Any:
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)


def _mean_reference(x: Any, first_axis: int) -> Any:
    return x.sum(tuple(range(x.ndim))[first_axis:], keepdims=True) / np.prod(x.shape[first_axis:])


def _trailing_axes(shape: Shape, axis: int, normalized_shape: Shape | None) -> range:
    if normalized_shape is None:
        return range(axis_of(axis, shape), len(shape))
    if shape[-len(normalized_shape) :] != normalized_shape or not normalized_shape:
        raise ArgumentError(f"shape {shape} does not end with the normalized shape {normalized_shape}")
    return range(len(shape) - len(normalized_shape), len(shape))


def _infer_trailing(
    x: Spec,
    *factors: Spec | None,
    axis: int,
    normalized_shape: Shape | None,
    statistics: bool = False,
    **_: Any,
) -> Result:
    axes = _trailing_axes(x.shape, axis, normalized_shape)
    for name, factor in zip(("weight", "bias"), factors, strict=False):
        if factor and broadcast_shape(x.shape, factor.shape) != x.shape:
            raise ArgumentError(f"{name} has shape {factor.shape}, which does not broadcast to {x.shape}")
    totals = Spec(x.shape[: axes[0]] + (1,) * len(axes), F32)
    return [x, totals, totals] if statistics else x


def layer_norm(
    x: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over last axes of `normalized_shape`."""
    return call(LAYER_NORM, (x, weight, bias), out, device, normalized_shape=normalized_shape, eps=eps)


def _plan_layer_norm(
    p: PlanBuilder,
    result: Result,
    x: Value,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    statistics: bool,
    **where: Any,
) -> Expression | list[Expression]:
    rows = Rows(p, x.shape, _trailing_axes(x.shape, **where))
    y, *totals = _standardized(rows, load_of(p, x), eps)
    normalized = rows.for_each_element(_affine(y, weight, bias))
    if not statistics:
        return normalized
    return [
        normalized,
        *(rows.for_each_row(each) if rows.length else Parameter(math.nan, F32) for each in totals),
    ]


def _layer_norm_reference(
    x: Any, weight: Any, bias: Any, axis: int, normalized_shape: Shape | None, eps: float, statistics: bool
) -> Any:
    first = -len(normalized_shape) if normalized_shape else axis
    mean = _mean_reference(x, first)
    scale = 1 / np.sqrt(_mean_reference((x - mean) ** 2, first) + eps)
    y = _affine_reference((x - mean) * scale, weight, bias)
    return [y, mean, scale] if statistics else y


LAYER_NORM = register(
    Operator(
        "layer_norm",
        (_X, _WEIGHT, _BIAS),
        _infer_trailing,
        _plan_layer_norm,
        _layer_norm_reference,
        # With `statistics`, the mean and the inverse deviation are two more outputs, in float32.
        _TRAILING | _EPS | {"statistics": Attribute(flag, False)},
    )
)


def rms_norm(
    x: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand | None = None,
    eps: float = 2.0**-23,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """x / sqrt(mean(x * x) + eps) * weight, over the last axes, which have `normalized_shape`."""
    return call(RMS_NORM, (x, weight), out, device, normalized_shape=normalized_shape, eps=eps)


def _plan_rms_norm(
    p: PlanBuilder, result: Spec, x: Value, weight: Tensor | None, eps: float, **where: Any
) -> Expression:
    rows, value = Rows(p, x.shape, _trailing_axes(x.shape, **where)), load_of(p, x)
    scale = _INVERSE_ROOT(rows.fold("SUM", _SQUARE(value)) / rows.length + eps)
    return rows.for_each_element(_affine(value * scale, weight, None))


def _rms_norm_reference(x: Any, weight: Any, axis: int, normalized_shape: Shape | None, eps: float) -> Any:
    first = -len(normalized_shape) if normalized_shape else axis
    return _affine_reference(x / np.sqrt(_mean_reference(x * x, first) + eps), weight, None)


RMS_NORM = register(
    Operator(
        "rms_norm",
        (_X, _WEIGHT),
        _infer_trailing,
        _plan_rms_norm,
        _rms_norm_reference,
        _TRAILING | {"eps": Attribute(number, 2.0**-23)},
    )
)


def group_norm(
    x: Operand,
    num_groups: int,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Normalizes each group of channels of (batch, channels, ...). Each channel has a weight and a bias."""
    return call(GROUP_NORM, (x, weight, bias), out, device, num_groups=num_groups, eps=eps)


def instance_norm(
    x: Operand,
    *,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Normalizes each channel of each example of (batch, channels, ...)."""
    return call(INSTANCE_NORM, (x, weight, bias), out, device, eps=eps)


def _infer_groups(x: Spec, *factors: Spec | None, eps: float, num_groups: int | None = None) -> Spec:
    if len(x.shape) < 2:
        raise ArgumentError(f"x has shape {x.shape}, but must be (batch, channels, ...)")
    channels = x.shape[1]
    if num_groups is not None and (num_groups < 1 or channels % num_groups):
        raise ArgumentError(f"{channels} channels do not make {num_groups} equal groups")
    needed = (channels,)
    for name, factor in zip(("weight", "bias"), factors, strict=True):
        if factor and factor.shape != needed:
            raise ArgumentError(f"{name} has shape {factor.shape}, but must have {needed}")
    return x


def _plan_groups(
    p: PlanBuilder,
    result: Spec,
    x: Tensor,
    *factors: Tensor | None,
    eps: float,
    num_groups: int | None = None,
) -> Expression | Tensor:
    if not x.size:
        return x
    batch, channels, *space = x.shape
    groups = num_groups or channels
    grouped = reshaped(p, x, (batch, groups, channels // groups, *space))
    rows = Rows(p, grouped.shape, range(2, grouped.ndim))
    spread = (groups, channels // groups, *[1] * len(space))
    weight, bias = (factor and reshaped(p, factor, spread) for factor in factors)
    return rows.for_each_element(_affine(_standardized(rows, Load(grouped), eps)[0], weight, bias))


def _groups_reference(x: Any, *factors: Any, eps: float, num_groups: int | None = None) -> Any:
    if not x.size:
        return x
    groups = x.reshape(len(x), num_groups or x.shape[1], -1)
    y = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + eps)
    weight, bias = (None if f is None else f[:, None] for f in factors)
    return _affine_reference(y.reshape(*x.shape[:2], -1), weight, bias).reshape(x.shape)


_GROUP_RULES = (Input("x", FLOATS), _WEIGHT, _BIAS), _infer_groups, _plan_groups, _groups_reference
INSTANCE_NORM = register(Operator("instance_norm", *_GROUP_RULES, _EPS))
GROUP_NORM = register(Operator("group_norm", *_GROUP_RULES, _EPS | {"num_groups": Attribute(integer)}))
