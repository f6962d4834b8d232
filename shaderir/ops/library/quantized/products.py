"""matmul_integer, of bytes with zero points, and linear_nbits, whose weight is quantized in blocks."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, broadcast_shape, integer
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import FLOATS, I8, I32, U8
from shaderir.ops.expression import Expression, Load, Parameter
from shaderir.ops.kernels.copy import contiguous_copy
from shaderir.ops.kernels.rows import Rows
from shaderir.ops.library.matmul.kernel_call import in_words
from shaderir.ops.library.matmul.operators import MatrixProduct
from shaderir.ops.library.matmul.product import product_shape
from shaderir.ops.library.quantized.blocks import Blocks
from shaderir.ops.pending import Pending, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div
from shaderir.ops.run.eager import call
from shaderir.ops.views import with_views

_BYTES = I8, U8


def matmul_integer(
    a: Operand,
    b: Operand,
    a_zero_point: Operand | None = None,
    b_zero_point: Operand | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`(a - a_zero_point) @ (b - b_zero_point)` in int32, where each factor is int8 or uint8.

    A zero point is one number, or one for each row of `a` or column of `b`.
    """
    return call(MATMUL_INTEGER, (a, b, a_zero_point, b_zero_point), out, device)


def _infer_integer(a: Spec, b: Spec, a_zero_point: Spec | None, b_zero_point: Spec | None) -> Spec:
    shape = product_shape(a.shape, b.shape)
    rows, columns = (*a.shape[:-1], 1), (*b.shape[:-2], 1, b.shape[-1])
    for name, zero_point, each_line, in_one_matrix in (
        ("a_zero_point", a_zero_point, rows if len(a.shape) > 1 else (), a.shape[-2:-1]),
        ("b_zero_point", b_zero_point, columns if len(b.shape) > 1 else (), b.shape[1:][-1:]),
    ):
        allowed = dict.fromkeys([(), (1,), in_one_matrix, each_line])
        if zero_point is not None and zero_point.shape not in allowed:
            shapes = ", ".join(map(str, allowed))
            raise ArgumentError(f"{name} has shape {zero_point.shape}, but must have one of {shapes}")
    return Spec(shape, I32)


def _plan_integer(
    p: PlanBuilder,
    result: Spec,
    a: Tensor,
    b: Tensor,
    a_zero_point: Tensor | None,
    b_zero_point: Tensor | None,
) -> Expression:
    """The kernel multiplies bytes, and its epilogue takes off what the zero points contribute:

    (a - za) @ (b - zb) = a @ b - za * (sums of b's columns - k * zb) - zb * (sums of a's rows)
    """
    if not (a.size and b.size):
        return Parameter(0, I32)
    depth, has_rows, has_columns = a.shape[-1], a.ndim > 1, b.ndim > 1
    a, b = a if has_rows else a.with_axis(0), b if has_columns else b.with_axis(1)
    if a_zero_point and a_zero_point.ndim == 1:
        a_zero_point = a_zero_point.with_axis(1)
    a_zero, b_zero = (Load(x).converted(I32) if x else None for x in (a_zero_point, b_zero_point))
    if in_words(p.info, depth):
        a, a_zero = _signed_rows(p, a, a_zero)
        b, b_zero = _signed_rows(p, b.swapped(), b_zero)
        b = b.swapped()

    product = MatrixProduct(a if has_rows else _without(a, -2), b if has_columns else _without(b, -1), I32)
    total: Expression = product
    if a_zero:
        total -= a_zero * _sums(p, b, -2, b_zero * depth if b_zero else None)
    if b_zero:
        total -= b_zero * _sums(p, a, -1)

    def in_result(tensor: Tensor) -> Tensor:
        """The result lacks the axis that a factor of one axis has not."""
        tensor = tensor.broadcast_to(broadcast_shape(tensor.shape, (1, 1)))
        tensor = tensor if has_rows else _without(tensor, -2)
        return tensor if has_columns else _without(tensor, -1)

    return with_views(total, in_result)


def _without(tensor: Tensor, axis: int) -> Tensor:
    return tensor.permuted([other for other in range(tensor.ndim) if other != axis % tensor.ndim])


def _signed_rows(p: PlanBuilder, x: Tensor, zero: Expression | None) -> tuple[Tensor, Expression | None]:
    """The factor as contiguous int8, which dot products and tensor cores take, and its zero point then."""
    if x.dtype == I8:
        return x if x.contiguous else contiguous_copy(p, x), zero
    signed = stored(p, Pending(x.shape, I8, (Load(x).converted(I32) - 128).converted(I8)))
    return signed, zero - 128 if zero else Parameter(-128, I32)


def _sums(p: PlanBuilder, x: Tensor, axis: int, less: Expression | None = None) -> Expression:
    rows = Rows(p, x.shape, [axis % x.ndim])
    sums = rows.for_each_row(rows.fold("SUM", Load(x).converted(I32)))
    return Load(stored(p, Pending(rows.totals_shape, I32, sums - less if less else sums)))


def _integer_reference(a: Any, b: Any, a_zero_point: Any, b_zero_point: Any) -> Any:
    if a_zero_point is not None:
        a = a - (a_zero_point[:, None] if a_zero_point.ndim == 1 and a.ndim > 1 else a_zero_point)
    return a @ (b if b_zero_point is None else b - b_zero_point)


MATMUL_INTEGER = register(
    Operator(
        "matmul_integer",
        (
            Input("a", _BYTES, "a"),
            Input("b", _BYTES, "b"),
            Input("a_zero_point", _BYTES, "a", optional=True),
            Input("b_zero_point", _BYTES, "b", optional=True),
        ),
        _infer_integer,
        _plan_integer,
        _integer_reference,
    )
)


def linear_nbits(
    x: Operand,
    weight: Operand,
    scales: Operand,
    zero_points: Operand | None = None,
    bias: Operand | None = None,
    *,
    bits: int = 4,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`linear` with a weight of 2-, 4- or 8-bit codes, laid out as ONNX Runtime's MatMulNBits has them.

    `weight` is uint8 [out, blocks, bytes], packed from the low bits up, and `scales` is [out, blocks].
    `zero_points` is like `scales`, or uint8 with each row packed; by default they are 2 ** (bits - 1).
    """
    return call(LINEAR_NBITS, (x, weight, scales, zero_points, bias), out, device, bits=bits)


def _infer_nbits(
    x: Spec, weight: Spec, scales: Spec, zero_points: Spec | None, bias: Spec | None, bits: int
) -> Spec:
    if bits not in (2, 4, 8):
        raise ArgumentError(f"bits must be 2, 4 or 8, not {bits}")
    if len(weight.shape) != 3 or not weight.shape[2]:
        raise ArgumentError(f"weight has shape {weight.shape}, but must be [out, blocks, bytes of a block]")
    outputs, blocks, block_bytes = weight.shape
    block_size = block_bytes * 8 // bits
    if not x.shape or ceil_div(x.shape[-1], block_size) != blocks:
        raise ArgumentError(
            f"x of shape {x.shape} does not go with a weight whose rows have {blocks} blocks of {block_size}"
        )
    for name, spec in {"scales": scales, "zero_points": zero_points}.items():
        length = ceil_div(blocks * bits, 8) if spec and spec.dtype == U8 else blocks
        if spec and spec.shape not in ((outputs, length), (outputs * length,), (outputs, length, 1)):
            raise ArgumentError(f"{name} has shape {spec.shape}, but must have {(outputs, length)}")
    if bias and bias.shape != (outputs,):
        raise ArgumentError(f"bias has shape {bias.shape}, but there are {outputs} outputs")
    return Spec((*x.shape[:-1], outputs), x.dtype)


def _plan_nbits(
    p: PlanBuilder,
    result: Spec,
    x: Tensor,
    weight: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    bias: Tensor | None,
    bits: int,
) -> Expression:
    def by_output(tensor: Tensor) -> Tensor:
        whole = tensor if tensor.contiguous else contiguous_copy(p, tensor)
        length = tensor.size // weight.shape[0]
        return whole.viewed((weight.shape[0], length), (length, 1))

    product: Expression = Parameter(0, result.dtype)
    if weight.size:
        block, zeros = (1, weight.shape[2] * 8 // bits), by_output(zero_points) if zero_points else None
        blocks = Blocks(
            p, by_output(weight), x.shape[-1], bits, block, by_output(scales), zeros, 2 ** (bits - 1)
        )
        product = MatrixProduct(x, blocks.matrix.swapped(), result.dtype)
    return product + Load(bias) if bias else product


def _nbits_reference(x: Any, weight: Any, scales: Any, zero_points: Any, bias: Any, bits: int) -> Any:
    def unpacked(packed: Any) -> Any:
        fields = packed[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
        return fields.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)

    outputs, blocks, _ = weight.shape
    if zero_points is None:
        zero_points = np.full(scales.shape, 2 ** (bits - 1))
    elif zero_points.dtype.kind != "f":
        zero_points = unpacked(zero_points.reshape(outputs, -(-blocks * bits // 8)))[:, :blocks]
    values = (unpacked(weight) - zero_points.reshape(outputs, blocks, 1)) * scales.reshape(outputs, blocks, 1)
    matrix = values.reshape(outputs, blocks * values.shape[2])[:, : x.shape[-1]]
    return x @ matrix.T + (0 if bias is None else bias)


LINEAR_NBITS = register(
    Operator(
        "linear_nbits",
        (
            Input("x", FLOATS),
            Input("weight", (U8,), group=None),
            Input("scales", FLOATS, group=None),
            Input("zero_points", (U8, *FLOATS), group=None, optional=True),
            Input("bias", FLOATS, optional=True),
        ),
        _infer_nbits,
        _plan_nbits,
        _nbits_reference,
        {"bits": Attribute(integer, 4)},
    )
)
