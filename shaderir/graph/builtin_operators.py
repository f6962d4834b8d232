"""The shape rule and the Vulkan implementation of each built-in operator."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.graph.implementations import Elementwise, Planned, Product
from shaderir.graph.nodes import Spec
from shaderir.ops import elementwise, rearranging
from shaderir.ops.calls import Operator
from shaderir.ops.formulas import Formula, Term
from shaderir.ops.matmuls import product_shape
from shaderir.ops.matmuls.operators import with_bias
from shaderir.ops.normalizing import plan_softmax
from shaderir.ops.operands import axis_of, broadcast_shape, common_dtype, integer, number_for
from shaderir.ops.planner import Planner
from shaderir.ops.tensors import FLOATS, NUMBERS, DType, Shape, Tensor


class Builtin(NamedTuple):
    shapes: Callable[..., Shape | list[Shape]]  # Takes the inputs' shapes, and the attributes by keyword.
    vulkan: Planned | Elementwise | Product
    dtypes: tuple[DType, ...] = NUMBERS

    def infer(self, *inputs: Spec, **attributes: Any) -> list[Spec]:
        dtype = common_dtype([(f"input {i}", spec.dtype) for i, spec in enumerate(inputs)], self.dtypes)
        shapes = called(self.shapes, [spec.shape for spec in inputs], attributes)
        # Writing the arithmetic down checks the attributes that only it reads.
        if isinstance(self.vulkan, Elementwise):
            called(self.vulkan.rule, [Formula(dtype), ["x"] * len(inputs)], attributes)
        elif isinstance(self.vulkan, Product):
            self.vulkan.finish(Formula(dtype), "x", (["x"] * len(inputs))[self.vulkan.rest], **attributes)
        return [Spec(shape, dtype) for shape in (shapes if isinstance(shapes, list) else [shapes])]


def called(function: Callable[..., Any], inputs: Sequence[Any], attributes: dict[str, Any]) -> Any:
    """The function's result, or an error in a graph's terms if it does not take these arguments."""
    try:
        return function(*inputs, **attributes)
    except TypeError:
        try:
            inspect.signature(function).bind(*inputs, **attributes)
        except TypeError as error:
            reworded = (
                str(error).replace("positional arguments", "inputs").replace("keyword argument", "attribute")
            )
            raise ArgumentError(reworded) from None
        raise


def _addmm_shape(bias: Shape, a: Shape, b: Shape, *, beta: float = 1, alpha: float = 1) -> Shape:
    return with_bias(product_shape(a, b), bias)


def _linear_shape(x: Shape, weight: Shape, bias: Shape = (), /) -> Shape:
    if len(weight) != 2 or x[-1:] != weight[1:]:
        raise ArgumentError(f"x has shape {x} and weight {weight}, but they must be [..., in] and [out, in]")
    return with_bias((*x[:-1], weight[0]), bias)


def _finish(formula: Formula, product: str, bias: Sequence[Term], beta: Any = 1, alpha: Any = 1) -> Term:
    beta, alpha = (number_for(v, formula.dtype, n) for n, v in (("beta", beta), ("alpha", alpha)))
    scaled = formula.scaled(product, alpha)
    return formula.apply("add", scaled, formula.scaled(bias[0], beta)) if bias and beta else scaled


def _eltwise_shape(*shapes: Shape, mode: str = "sum", coefficients: Any = None) -> Shape:
    return broadcast_shape(*shapes)


def _plan_eltwise(p: Planner, *terms: Any, mode: str = "sum", coefficients: Any = None) -> Tensor:
    return elementwise.plan_eltwise(p, terms, *elementwise.eltwise_options(len(terms), mode, coefficients))


def _elementwise(operator: Operator, rule: elementwise.Rule) -> Builtin:
    def shapes(*given: Shape, **attributes: Any) -> Shape:
        if len(given) != len(operator.labels):
            raise ArgumentError(f"it has {len(given)} inputs, but takes {len(operator.labels)}")
        return broadcast_shape(*given)

    return Builtin(shapes, Elementwise(rule), operator.dtypes)


def _softmax_shape(x: Shape, *, axis: int = -1, trailing: bool = False) -> Shape:
    axis_of(integer(axis, "axis"), x)
    return x


def _plan_softmax(p: Planner, x: Tensor, axis: int = -1, trailing: bool = False) -> Tensor:
    if not trailing:
        return plan_softmax(p, x, axis)
    return rearranging.plan_reshape(p, plan_softmax(p, _plan_flatten(p, x, axis)), x.shape)


def _transposed_shape(x: Shape, *, axes: Sequence[int] | None = None) -> Shape:
    return tuple(x[axis] for axis in rearranging.permutation(x, axes))


def _flat_shape(x: Shape, *, axis: int = 1) -> Shape:
    if integer(axis, "axis") != len(x):
        axis = axis_of(axis, x)
    return prod(x[:axis]), prod(x[axis:])


def _plan_flatten(p: Planner, x: Tensor, axis: int = 1) -> Tensor:
    return rearranging.plan_reshape(p, x, _flat_shape(x.shape, axis=axis))


def _split_shapes(x: Shape, *, sizes: int | Sequence[int], axis: int = 0) -> list[Shape]:
    lengths = rearranging.part_sizes(x, sizes, axis)
    return [(*x[: axis % len(x)], n, *x[axis % len(x) + 1 :]) for n in lengths]


BUILTINS = {
    "matmul": Builtin(lambda a, b: product_shape(a, b), Product(slice(2), slice(0), _finish)),
    "addmm": Builtin(_addmm_shape, Product(slice(1, 3), slice(1), _finish)),
    "linear": Builtin(_linear_shape, Product(slice(2), slice(2, 3), _finish, transposes_right=True)),
    "eltwise": Builtin(_eltwise_shape, Elementwise(elementwise.eltwise_rule, _plan_eltwise)),
    **{operator.name: _elementwise(operator, rule) for operator, rule in elementwise.RULES.items()},
    "softmax": Builtin(_softmax_shape, Planned(_plan_softmax), FLOATS),
    "identity": Builtin(lambda x: x, Elementwise(lambda formula, terms: terms[0])),
    "transpose": Builtin(_transposed_shape, Planned(rearranging.plan_transpose)),
    "matrix_transpose": Builtin(
        lambda x: x[:-2] + x[-2:][::-1], Planned(lambda p, x: x.swapped() if x.ndim > 1 else x)
    ),
    "reshape": Builtin(
        lambda x, *, shape: rearranging.new_shape(x, shape), Planned(rearranging.plan_reshape)
    ),
    "flatten": Builtin(_flat_shape, Planned(_plan_flatten)),
    "split": Builtin(_split_shapes, Planned(rearranging.plan_split)),
}
