"""quantize, dequantize and quantize_dynamic."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import Shape
from shaderir.ops.arguments import (
    Array,
    Operand,
    axis_of,
    check_dtype,
    integer,
    number_for,
    or_none,
    storable_dtype,
)
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import F32, FLOATS, I8, I16, I32, U8, U16, U32, DType
from shaderir.ops.expression import Expression, Function, Load, Parameter
from shaderir.ops.kernels.copy import reshaped
from shaderir.ops.kernels.rows import Rows
from shaderir.ops.library.matmul.factors import Loadable
from shaderir.ops.library.quantized.blocks import WHOLE, Blocks
from shaderir.ops.pending import Pending, Value, expression_of, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div
from shaderir.ops.run.eager import call
from shaderir.ops.views import with_trailing_axes

_CODES = U8, I8, U16, I16
_SCALE = Input("scale", FLOATS, group=None)
_ATTRIBUTES = {
    "axis": Attribute(integer, 1),
    "block_size": Attribute(integer, 0),
    "dtype": Attribute(or_none(storable_dtype), None),
}
_ROUND = Function("round({0})")
_NOT_NEGATIVE = Function("max({0}, {T}(0))")
_NOT_ZERO = Function("select({0}, {T}(1), {0} == {T}(0))")
# The bits of the first argument where the third is positive, and elsewhere the second.
_FLOAT_THEN_INTEGER = Function("select({1}, bitcast<{T}>({0}), {2} > 0)")


def _is_single(shape: Shape) -> bool:
    return shape in ((), (1,))


def _check_parameters(x: Spec, scale: Spec, zero_point: Spec | None, axis: int, block_size: int) -> None:
    if block_size < 0:
        raise ArgumentError(f"block_size must not be negative, but is {block_size}")
    for name, spec in {"scale": scale, "zero_point": zero_point}.items():
        if spec is None or _is_single(spec.shape):
            continue
        at = axis_of(axis, x.shape)
        needed, unit = x.shape[at : at + 1], "index"
        if block_size:
            needed, unit = (*x.shape[:at], ceil_div(x.shape[at], block_size), *x.shape[at + 1 :]), "block"
        if spec.shape != needed:
            raise ArgumentError(
                f"{name} has shape {spec.shape}, but must be one number, or have shape {needed} "
                f"with one for each {unit} along axis {axis} of x, whose shape is {x.shape}"
            )


def _spread(p: PlanBuilder, parameter: Tensor, shape: Shape, axis: int, block_size: int) -> Expression:
    """The scale or the zero point of each element."""
    if _is_single(parameter.shape):
        return Load(parameter.viewed((), ()))
    at = axis_of(axis, shape)
    if not block_size:
        return Load(with_trailing_axes(parameter, len(shape) - at - 1))
    repeats = min(block_size, shape[at])
    whole_blocks = (*shape[:at], parameter.shape[at] * repeats, *shape[at + 1 :])
    return Load(reshaped(p, parameter.with_axis(at + 1, repeats), whole_blocks).sliced(at, 0, shape[at]))


def _spread_reference(parameter: Any, shape: Shape, axis: int, block_size: int) -> Any:
    if parameter is None or (parameter.size == 1 and parameter.ndim < 2):
        return 0 if parameter is None else parameter.reshape(())
    if block_size:
        return np.take(parameter, np.arange(shape[axis]) // block_size, axis)
    return np.moveaxis(np.expand_dims(parameter, tuple(range(1, len(shape)))), 0, axis)


def _as_array(value: Any, dtype: DType, label: str) -> Any:
    return np.array(number_for(value, dtype, label), dtype) if isinstance(value, int | float) else value


def quantize(
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    dtype: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`round(x / scale) + zero_point`, clipped to `dtype`, which by default is the zero point's or uint8.

    `scale` and `zero_point` are each one number, or one for each index along `axis`. With a `block_size`
    they have x's shape, but with one element for each block along `axis`.
    """
    scale = _as_array(scale, F32, "quantize: scale")
    codes = U8 if dtype is None else storable_dtype(dtype, "quantize: dtype")
    zero_point = _as_array(zero_point, codes, "quantize: zero_point")
    return call(QUANTIZE, (x, scale, zero_point), out, device, axis=axis, block_size=block_size, dtype=dtype)


def _infer_quantize(x: Spec, scale: Spec, zero_point: Spec | None, dtype: DType | None, **along: int) -> Spec:
    _check_parameters(x, scale, zero_point, **along)
    if dtype is None:
        return Spec(x.shape, zero_point.dtype if zero_point else U8)
    if zero_point and zero_point.dtype != dtype:
        raise ArgumentError(f"dtype is {dtype}, but zero_point is {zero_point.dtype}")
    return Spec(x.shape, check_dtype(dtype, "the result", _CODES))


def _codes(x: Expression, scale: Expression, zero_point: Expression | None, dtype: DType) -> Expression:
    steps, limits = _ROUND(x.converted(F32) / scale), np.iinfo(dtype)
    clip = Function(f"clamp({{0}}, {{T}}({limits.min}), {{T}}({limits.max}))")
    return clip(steps + zero_point.converted(F32) if zero_point else steps).converted(dtype)


def _plan_quantize(
    p: PlanBuilder, result: Spec, x: Value, scale: Tensor, zero_point: Tensor | None, dtype: Any, **along: int
) -> Expression:
    scales = _spread(p, scale, x.shape, **along)
    zeros = _spread(p, zero_point, x.shape, **along) if zero_point else None
    return _codes(expression_of(p, x, x.shape), scales, zeros, result.dtype)


def _quantize_reference(x: Any, scale: Any, zero_point: Any, dtype: DType | None, **along: int) -> Any:
    """It divides in float32, as ONNX does, because that decides which way a near tie goes."""
    limits = np.iinfo(dtype or (np.uint8 if zero_point is None else zero_point.dtype))
    steps = np.rint(x.astype(np.float32) / _spread_reference(scale.astype(np.float32), x.shape, **along))
    return np.clip(steps + _spread_reference(zero_point, x.shape, **along), limits.min, limits.max)


QUANTIZE = register(
    Operator(
        "quantize",
        (Input("x", (*FLOATS, I32), fused=True), _SCALE, Input("zero_point", _CODES, None, optional=True)),
        _infer_quantize,
        _plan_quantize,
        _quantize_reference,
        _ATTRIBUTES,
        widens=False,
    )
)


def dequantize(
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    dtype: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`(x - zero_point) * scale` in `dtype`, which by default is the scale's. See `quantize` for shapes."""
    operands = x, _as_array(scale, F32, "dequantize: scale"), zero_point
    return call(DEQUANTIZE, operands, out, device, axis=axis, block_size=block_size, dtype=dtype)


def _infer_dequantize(
    x: Spec, scale: Spec, zero_point: Spec | None, dtype: DType | None, **along: int
) -> Spec:
    _check_parameters(x, scale, zero_point, **along)
    return Spec(x.shape, check_dtype(scale.dtype if dtype is None else dtype, "the result", FLOATS))


def _plan_dequantize(
    p: PlanBuilder, result: Spec, x: Value, scale: Tensor, zero_point: Tensor | None, dtype: Any, **along: int
) -> Expression:
    steps = expression_of(p, x, x.shape).converted(I32)
    if zero_point:
        steps -= _spread(p, zero_point, x.shape, **along).converted(I32)
    values = steps.converted(F32) * _spread(p, scale, x.shape, **along)
    if isinstance(x, Tensor) and _is_weight(x) and (not zero_point or zero_point.size <= scale.size):
        return Loadable(values, _as_blocks(p, x, scale, zero_point, **along).matrix)
    return values


def _is_weight(x: Tensor) -> bool:
    return x.constant and x.ndim == 2 and x.dtype.itemsize == 1 and x.contiguous and x.size > 0


def _as_blocks(
    p: PlanBuilder, x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block_size: int
) -> Blocks:
    def by_block(parameter: Tensor) -> Tensor:
        if parameter.size == 1:
            return parameter.viewed((1, 1), (0, 0))
        return parameter if block_size else parameter.with_axis(1 - axis % 2)

    block = [WHOLE, WHOLE]
    if scale.size > 1:
        block = [1, 1] if block_size else block
        block[axis] = min(block_size or 1, WHOLE)
    zeros = by_block(zero_point) if zero_point else None
    return Blocks(p, x, x.shape[1], 8, (block[0], block[1]), by_block(scale), zeros)


def _dequantize_reference(x: Any, scale: Any, zero_point: Any, dtype: DType | None, **along: int) -> Any:
    return (x - _spread_reference(zero_point, x.shape, **along)) * _spread_reference(scale, x.shape, **along)


DEQUANTIZE = register(
    Operator(
        "dequantize",
        (Input("x", (*_CODES, I32), fused=True), _SCALE, Input("zero_point", (*_CODES, I32), optional=True)),
        _infer_dequantize,
        _plan_dequantize,
        _dequantize_reference,
        _ATTRIBUTES,
    )
)


def quantize_dynamic(x: Operand, *, out: list[Array] | None = None, device: Device | None = None) -> Any:
    """A list of uint8 codes, and the scale and zero point with which they span x's range and 0."""
    return call(QUANTIZE_DYNAMIC, (x,), out, device)


def _plan_dynamic(p: PlanBuilder, results: list[Spec], x: Tensor) -> list[Tensor | Expression]:
    """A model has many of these, so each small dispatch finds a pair of values at once."""
    if not x.size:
        return [Parameter(0, U8), Parameter(1, F32), Parameter(0, U8)]

    def in_word(pair: Tensor, word: int, dtype: DType) -> Tensor:
        return pair.viewed((), ())._replace(dtype=dtype, offset=word * 4 // dtype.itemsize)

    # How far x reaches above and below 0: the largest of x, and of -x.
    signs = p.table(np.array([1, -1], F32))
    rows = Rows(p, (2, *x.shape), range(1, x.ndim + 1))
    largest = rows.fold("MAX", Load(x) * Load(with_trailing_axes(signs, x.ndim)))
    reaches = stored(p, Pending((2,), F32, rows.for_each_row(_NOT_NEGATIVE(largest))))
    above, below = (Load(in_word(reaches, word, F32)) for word in (0, 1))

    # The scale is the first word of a pair, and the zero point the lowest byte of the second.
    step = _NOT_ZERO((above + below) / 255)
    words = _FLOAT_THEN_INTEGER(step, _codes(below, step, None, U8).converted(U32), Load(signs), dtype=U32)
    pair = stored(p, Pending((2,), U32, words))
    scale, zero_point = in_word(pair, 0, F32), in_word(pair, 1, U8)
    return [_codes(Load(x), Load(scale), Load(zero_point), U8), scale, zero_point]


def _dynamic_reference(x: Any) -> list[Any]:
    x = x.astype(np.float32)
    least, most = x.min(initial=0), x.max(initial=0)
    scale = (most - least) / np.float32(255) or np.float32(1)
    zero_point = np.clip(np.rint(-least / scale), 0, 255)
    return [np.clip(np.rint(x / scale) + zero_point, 0, 255), scale, zero_point]


QUANTIZE_DYNAMIC = register(
    Operator(
        "quantize_dynamic",
        (Input("x", FLOATS),),
        lambda x: [Spec(x.shape, U8), Spec((), F32), Spec((), U8)],
        _plan_dynamic,
        _dynamic_reference,
    )
)
