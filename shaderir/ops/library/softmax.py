"""Softmax and its logarithm."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, axis_of, flag, integer
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import FLOATS
from shaderir.ops.expression import Expression, Function
from shaderir.ops.kernels.rows import Rows
from shaderir.ops.library.float_bits import KEEP_NAN
from shaderir.ops.library.transcendental import DECAY
from shaderir.ops.pending import Value, load_of
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.run.eager import call

# The sum is at least 1, unless it is NaN, or 0 for a row of -inf alone. Both give NaN, as in PyTorch.
_LOG_OF_SUM = Function(
    "log_of_sum({0})",
    """
    fn log_of_sum(sum: Lanes) -> Lanes {
        let nan = bitcast<Lanes>(bitcast<LaneBits>(sum) | LaneBits(0x7fc00000));
        return keep_nan(sum, select(log(sum), nan, sum == Lanes(0)));
    }""",
    calls=(KEEP_NAN,),
)


def softmax(x: Operand, axis: int = -1, *, out: Array | None = None, device: Device | None = None) -> Any:
    """exp(x) / sum(exp(x)) along an axis. The maximum is taken off first, so nothing overflows."""
    return call(SOFTMAX, (x,), out, device, axis=axis)


def log_softmax(x: Operand, axis: int = -1, *, out: Array | None = None, device: Device | None = None) -> Any:
    """log(softmax(x)), which stays accurate where the softmax itself would round to zero."""
    return call(LOG_SOFTMAX, (x,), out, device, axis=axis)


def _softmax(name: str, logarithm: bool) -> Operator:
    def infer(x: Spec, axis: int, trailing: bool) -> Spec:
        axis_of(axis, x.shape)
        return x

    def plan(p: PlanBuilder, result: Spec, x: Value, axis: int, trailing: bool) -> Expression:
        first, value = axis_of(axis, x.shape), load_of(p, x)
        rows = Rows(p, x.shape, range(first, len(x.shape)) if trailing else [first])
        shifted = value - rows.fold("MAX", value)
        total = rows.fold("SUM", power := DECAY(shifted))
        return rows.for_each_element(shifted - _LOG_OF_SUM(total) if logarithm else power / total)

    def reference(x: Any, axis: int, trailing: bool) -> Any:
        axes = tuple(range(x.ndim))[axis:] if trailing else axis
        shifted = x - x.max(axes, keepdims=True, initial=-np.inf)
        total = np.exp(shifted).sum(axes, keepdims=True)
        return shifted - np.log(total) if logarithm else np.exp(shifted) / total

    # With `trailing`, all axes from `axis` on count as one.
    attributes = {"axis": Attribute(integer, -1), "trailing": Attribute(flag, False)}
    return register(Operator(name, (Input("x", FLOATS, fused=True),), infer, plan, reference, attributes))


SOFTMAX, LOG_SOFTMAX = _softmax("softmax", False), _softmax("log_softmax", True)
