"""Values that a product reads without their being stored: converted tensors, and quantized weights."""

from __future__ import annotations

from collections.abc import Sequence

from shaderir.ops.expression import CONVERT, Apply, Expression, Function, Load
from shaderir.ops.pending import Pending, Value, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.views import with_views


class Loadable(Apply):
    """An elementwise expression whose values a product can also read as `matrix`, through its loader."""

    def __init__(self, values: Expression, matrix: Tensor) -> None:
        super().__init__(Function("{0}"), [values], values.dtype)
        self.matrix = matrix


def factors(p: PlanBuilder, a: Value, b: Value) -> tuple[Tensor, Tensor]:
    """The tensors to multiply, of which at most one has a loader."""
    first, second = _factor(p, a), _factor(p, b)
    return stored(p, a) if first.loader and second.loader else first, second


def _factor(p: PlanBuilder, value: Value) -> Tensor:
    if isinstance(value, Pending):
        expression = value.expression
        if isinstance(expression, Loadable) and expression.matrix.shape == value.shape:
            return expression.matrix
        if isinstance(expression, Apply) and expression.function is CONVERT:
            (expression,) = expression.arguments
        if isinstance(expression, Load) and expression.tensor.shape == value.shape:
            return expression.tensor
    return stored(p, value)


def permuted(p: PlanBuilder, value: Value, axes: Sequence[int]) -> Tensor | Expression:
    """The value with its axes in another order. A quantized weight stays one."""
    weight = value.expression if isinstance(value, Pending) else None
    if isinstance(weight, Loadable) and weight.matrix.shape == value.shape:
        values = with_views(weight, lambda tensor: tensor.broadcast_to(value.shape).permuted(axes))
        return Loadable(values, weight.matrix.permuted(axes))
    return stored(p, value).permuted(axes)
