"""rotary_embedding, on rotary.wgsl."""

from __future__ import annotations

from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, broadcast_shape, flag, integer, or_none
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import FLOATS, in_memory
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div
from shaderir.ops.run.eager import call

_KERNEL = Path(__file__).with_name("rotary.wgsl")
_AXES = 4


def rotary_embedding(
    x: Operand,
    cos: Operand,
    sin: Operand,
    *,
    interleaved: bool = False,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Turns pairs of x's columns by the angles whose cosines and sines are given, one for each pair.

    With n angles, column i pairs with i + n, or if `interleaved` with its neighbour. Columns past the
    first 2n are kept. x has up to four axes, and the angles' other axes broadcast to them.
    """
    return call(ROTARY_EMBEDDING, (x, cos, sin), out, device, interleaved=interleaved)


def _infer(x: Spec, cos: Spec, sin: Spec, interleaved: bool, columns: int | None) -> Spec:
    shapes = f"x, cos and sin have shapes {x.shape}, {cos.shape} and {sin.shape}"
    if not (0 < len(x.shape) <= _AXES and cos.shape and cos.shape == sin.shape):
        raise ArgumentError(f"{shapes}, but x must have 1 to {_AXES} axes, and the other two one shape")
    turned = 2 * cos.shape[-1]
    if turned > x.shape[-1] or (columns is not None and turned != (columns or x.shape[-1])):
        raise ArgumentError(f"{shapes}, but there must be one angle for each pair of the columns that turn")
    if broadcast_shape(x.shape[:-1], cos.shape[:-1]) != x.shape[:-1]:
        raise ArgumentError(f"{shapes}, but the angles must broadcast to the rows of x")
    return x


def _plan(
    p: PlanBuilder, result: Spec, x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, columns: int | None
) -> Tensor:
    out = p.temporary(x.shape, x.dtype)
    rows = ((1,) * _AXES + x.shape)[-_AXES:-1]
    given = {"x": x, "cosines": cos, "sines": sin, "out": out}
    _dispatch(p, {name: t.broadcast_to((*rows, t.shape[-1])) for name, t in given.items()}, interleaved)
    return out


def _dispatch(p: PlanBuilder, tensors: dict[str, Tensor], interleaved: bool) -> None:
    """Halves the tensors' rows until a binding holds each."""
    out = tensors["out"]
    large = next((x for x in tensors.values() if not p.fits(x)), out)
    axis = max(range(_AXES - 1), key=lambda axis: (large.shape[axis] - 1) * large.strides[axis])
    if not p.fits(large) and out.shape[axis] > 1:
        half = out.shape[axis] // 2
        for start, stop in (0, half), (half, out.shape[axis]):
            _dispatch(p, {name: x.sliced(axis, start, stop) for name, x in tensors.items()}, interleaved)
        return
    views = {name: Struct("View", strides=x.strides, offset=p.offset(x)) for name, x in tensors.items()}
    params = Struct("Params", **views, shape=out.shape, turned_pairs=tensors["sines"].shape[-1])
    kernel = kernel_source(_KERNEL, THREADS=p.threads, T=in_memory(out.dtype), INTERLEAVED=interleaved)
    reads = {name: x for name, x in tensors.items() if name != "out"}
    pairs = prod(out.shape[:-1]) * ceil_div(out.shape[-1], 2)
    p.dispatch(kernel, ceil_div(pairs, p.threads), params, reads=reads, writes={"out": out})


def _reference(x: Any, cos: Any, sin: Any, interleaved: bool, columns: int | None) -> Any:
    n = cos.shape[-1]
    first, second = (
        (np.s_[: 2 * n : 2], np.s_[1 : 2 * n : 2]) if interleaved else (np.s_[:n], np.s_[n : 2 * n])
    )
    turned = x.copy()
    turned[..., first] = x[..., first] * cos - x[..., second] * sin
    turned[..., second] = x[..., second] * cos + x[..., first] * sin
    return turned


ROTARY_EMBEDDING = register(
    Operator(
        "rotary_embedding",
        tuple(Input(name, FLOATS) for name in ("x", "cos", "sin")),
        _infer,
        _plan,
        _reference,
        # `columns` is how many must turn, with 0 for all. It only checks the angles' shape.
        {"interleaved": Attribute(flag, False), "columns": Attribute(or_none(integer), None)},
    )
)
