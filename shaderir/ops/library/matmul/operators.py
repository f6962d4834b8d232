"""matmul, addmm and linear."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import Shape
from shaderir.ops.arguments import Array, Number, Operand, number, number_for
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import DType, computed_as
from shaderir.ops.expression import Expression, KernelResult
from shaderir.ops.library.matmul.cutting import plan_product
from shaderir.ops.library.matmul.factors import factors
from shaderir.ops.library.matmul.product import product_of, product_shape
from shaderir.ops.library.matmul.selection import choose
from shaderir.ops.pending import Value, expression_of
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call


class MatrixProduct(KernelResult):
    """`a @ b`, as `numpy.matmul` has it. Each factor is converted to `dtype` as it is loaded."""

    def __init__(self, a: Tensor, b: Tensor, dtype: DType) -> None:
        self.a, self.b = a, b
        self.dtype = computed_as(dtype)
        self.bindings = 5 if a.loader or b.loader else 3  # A quantized weight has scales and zero points.

    def write(self, p: PlanBuilder, epilogue: Expression, out: Tensor) -> None:
        variant, product = choose(p, product_of(self.a, self.b, out, self.dtype, epilogue))
        plan_product(p, product, variant)


def _with_bias(result: Shape, bias: Spec | None) -> Shape:
    """The shape of a product once a bias is added, which may not enlarge it."""
    if bias is not None:
        pairs = zip(reversed(bias.shape), reversed(result), strict=False)
        if len(bias.shape) > len(result) or any(n not in (1, length) for n, length in pairs):
            raise ArgumentError(
                f"bias of shape {bias.shape} does not broadcast to the product's shape, {result}"
            )
    return result


def matmul(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """`a @ b`, as `numpy.matmul` has it: with 1-D operands, and batches that broadcast.

    Sums of float16 are kept in float32, and integers wrap around.
    """
    return call(MATMUL, (a, b), out, device)


def _plan_matmul(p: PlanBuilder, result: Spec, a: Value, b: Value) -> Expression:
    return MatrixProduct(*factors(p, a, b), result.dtype)


_A, _B = Input("a", fused=True), Input("b", fused=True)
MATMUL = register(
    Operator(
        "matmul",
        (_A, _B),
        lambda a, b: Spec(product_shape(a.shape, b.shape), a.dtype),
        _plan_matmul,
        np.matmul,
    )
)


def addmm(
    bias: Operand,
    a: Operand,
    b: Operand,
    beta: Number = 1,
    alpha: Number = 1,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`beta * bias + alpha * (a @ b)` in one kernel. With `beta` 0, `bias` is not read."""
    return call(ADDMM, (bias, a, b), out, device, beta=beta, alpha=alpha)


def _infer_addmm(bias: Spec, a: Spec, b: Spec, beta: Number, alpha: Number) -> Spec:
    shape = _with_bias(product_shape(a.shape, b.shape), bias)
    number_for(alpha, a.dtype, "alpha")
    number_for(beta, a.dtype, "beta")
    return Spec(shape, a.dtype)


def _plan_addmm(
    p: PlanBuilder, result: Spec, bias: Value, a: Value, b: Value, beta: Number, alpha: Number
) -> Expression:
    product = _plan_matmul(p, result, a, b).scaled(alpha)
    return product + expression_of(p, bias, result.shape).scaled(beta) if beta else product


def _addmm_reference(bias: Any, a: Any, b: Any, beta: Number, alpha: Number) -> Any:
    factor = a.dtype.type
    return factor(alpha) * (a @ b) + (factor(beta) * bias if beta else 0)


ADDMM = register(
    Operator(
        "addmm",
        (Input("bias", fused=True), _A, _B),
        _infer_addmm,
        _plan_addmm,
        _addmm_reference,
        {"beta": Attribute(number, 1), "alpha": Attribute(number, 1)},
    )
)


def linear(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """`x @ weight.T + bias`: `x` of shape [..., in] and `weight` of shape [out, in] give [..., out]."""
    return call(LINEAR, (x, weight) if bias is None else (x, weight, bias), out, device)


def _infer_linear(x: Spec, weight: Spec, bias: Spec | None) -> Spec:
    if len(weight.shape) != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ArgumentError(
            f"x of shape {x.shape} does not go with weight of shape {weight.shape}: "
            "they must be [..., in] and [out, in]"
        )
    return Spec(_with_bias((*x.shape[:-1], weight.shape[0]), bias), x.dtype)


def _plan_linear(p: PlanBuilder, result: Spec, x: Value, weight: Value, bias: Value | None) -> Expression:
    a, b = factors(p, x, weight)
    product = MatrixProduct(a, b.swapped(), result.dtype)
    return product if bias is None else product + expression_of(p, bias, result.shape)


LINEAR = register(
    Operator(
        "linear",
        (Input("x", fused=True), Input("weight", fused=True), Input("bias", optional=True, fused=True)),
        _infer_linear,
        _plan_linear,
        lambda x, weight, bias: x @ weight.T + (0 if bias is None else bias),
    )
)
