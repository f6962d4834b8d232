"""matmul, addmm and linear."""

from __future__ import annotations

from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.ops.calls import Operator, call
from shaderir.ops.matmuls.planning import plan_product
from shaderir.ops.matmuls.products import Epilogue, product_shape
from shaderir.ops.operands import Array, Number, Operand, number, number_for
from shaderir.ops.planner import Planner
from shaderir.ops.tensors import Shape, Tensor


def matmul(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """`a @ b`, as `numpy.matmul` has it: with 1-D operands, and batches that broadcast.

    Sums of float16 are kept in float32, and integers wrap around.
    """
    return call(_MATMUL, (a, b), (), out, device)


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
    return call(
        _ADDMM, (bias, a, b), (number(beta, "addmm: beta"), number(alpha, "addmm: alpha")), out, device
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
    return call(_LINEAR, (x, weight) if bias is None else (x, weight, bias), (), out, device)


def plan_matmul(p: Planner, a: Tensor, b: Tensor, epilogue: Epilogue | None = None) -> Tensor:
    out = p.temporary(product_shape(a.shape, b.shape), a.dtype)
    plan_product(p, a, b, out, epilogue)
    return out


def plan_addmm(p: Planner, bias: Tensor, a: Tensor, b: Tensor, beta: Number = 1, alpha: Number = 1) -> Tensor:
    with_bias(product_shape(a.shape, b.shape), bias.shape)
    terms: list[str] = []
    scalars: list[Number] = []
    for value, label, factor in [("x", "alpha", alpha), *[("e0", "beta", beta)] * (beta != 0)]:
        if factor != 1:
            value = f"s{len(scalars)} * {value}"
            scalars.append(number_for(factor, a.dtype, label))
        terms.append(value)
    return plan_matmul(
        p, a, b, Epilogue(f"return {' + '.join(terms)};", (bias,) * (beta != 0), tuple(scalars))
    )


def plan_linear(p: Planner, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ArgumentError(
            f"x of shape {x.shape} does not go with weight of shape {weight.shape}: "
            "they must be [..., in] and [out, in]"
        )
    return plan_matmul(p, x, weight.swapped()) if bias is None else plan_addmm(p, bias, x, weight.swapped())


def with_bias(result: Shape, bias: Shape) -> Shape:
    """The shape of a product once a bias is added, which may not enlarge it."""
    pairs = zip(reversed(bias), reversed(result), strict=False)
    if len(bias) > len(result) or any(n not in (1, length) for n, length in pairs):
        raise ArgumentError(f"bias of shape {bias} does not broadcast to the product's shape, {result}")
    return result


_MATMUL = Operator("matmul", plan_matmul, ("a", "b"))
_ADDMM = Operator("addmm", plan_addmm, ("bias", "a", "b"))
_LINEAR = Operator("linear", plan_linear, ("x", "weight", "bias"))
