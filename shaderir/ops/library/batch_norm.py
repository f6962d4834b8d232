"""Batch normalization at inference, which is a scale and a shift for each channel."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.ops.arguments import Array, Number, Operand, number
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import F32, FLOATS
from shaderir.ops.expression import Expression, Function, Load
from shaderir.ops.pending import Pending, Value, expression_of, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call
from shaderir.ops.views import with_trailing_axes

_PER_CHANNEL = "running_mean", "running_var", "weight", "bias"


def batch_norm(
    x: Operand,
    running_mean: Operand,
    running_var: Operand,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    eps: float = 1e-5,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`(x - running_mean) / sqrt(running_var + eps) * weight + bias`, for each channel along axis 1."""
    return call(BATCH_NORM, (x, running_mean, running_var, weight, bias), out, device, eps=eps)


def _infer(x: Spec, *per_channel: Spec | None, eps: Number) -> Spec:
    channels = x.shape[1:2] or (1,)
    for name, spec in zip(_PER_CHANNEL, per_channel, strict=True):
        if spec is not None and spec.shape != channels:
            raise ArgumentError(f"{name} has shape {spec.shape}, but x of shape {x.shape} needs {channels}")
    return x


def _plan(
    p: PlanBuilder,
    result: Spec,
    x: Value,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: Number,
) -> Expression:
    """In a graph the scale and the shift are computed once, and the rest joins the kernel that makes x."""

    def computed(expression: Expression) -> Tensor:
        return stored(p, Pending(mean.shape, F32, expression))

    inverse = Function("inverseSqrt({0})")(Load(variance) + eps)
    scale = computed(inverse * Load(weight) if weight else inverse)
    scaled_mean = Load(mean) * Load(scale)
    shift = computed(Load(bias) - scaled_mean if bias else -scaled_mean)
    scale, shift = (with_trailing_axes(tensor, len(x.shape) - 2) for tensor in (scale, shift))
    return expression_of(p, x, x.shape) * Load(scale) + Load(shift)


def _reference(x: Any, mean: Any, variance: Any, weight: Any, bias: Any, eps: Number) -> Any:
    channels_last = np.moveaxis(x, 1, -1) if x.ndim > 1 else x
    y = (channels_last - mean) / np.sqrt(variance + eps) * (1 if weight is None else weight)
    y += 0 if bias is None else bias
    return np.moveaxis(y, -1, 1) if x.ndim > 1 else y.reshape(x.shape)


BATCH_NORM = register(
    Operator(
        "batch_norm",
        (
            Input("x", FLOATS, fused=True),
            *(Input(name, FLOATS, group=None, optional=name in ("weight", "bias")) for name in _PER_CHANNEL),
        ),
        _infer,
        _plan,
        _reference,
        {"eps": Attribute(number, 1e-5)},
    )
)
