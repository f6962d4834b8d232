"""The one road from an operator to dispatches, which eager calls and graphs both take.

An operator's output may stay pending, as an expression that nothing has written to memory yet. Fusion is
no more than handing such a value to the next operator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from shaderir.host.strides import Shape
from shaderir.ops import narrowing
from shaderir.ops.arguments import Number
from shaderir.ops.definition import Operator, Result, Spec, as_list, padded
from shaderir.ops.dtypes import BOOL, F32, WORD_BOOL, DType
from shaderir.ops.expression import Expression, KernelResult, Load, Parameter, nodes_of
from shaderir.ops.kernels.bool_words import as_bytes, as_words
from shaderir.ops.kernels.copy import contiguous_copy
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor

_FUSED_NODES, _FUSED_LOADS = 8, 3
# Besides the tensors of a fused input, a norm binds its result, its weight, its bias and two totals.
_OWN_BINDINGS = 5


@dataclass(frozen=True, eq=False)
class Pending:
    """A value that is not in memory. Storing it converts `expression` to `dtype`."""

    shape: Shape
    dtype: DType
    expression: Expression


Value: TypeAlias = Tensor | Pending


def plan_operator(
    p: PlanBuilder,
    operator: Operator,
    inputs: Sequence[Value | Number | None],
    specs: Sequence[Spec | None],
    attributes: Mapping[str, Any],
    result: Result,
) -> list[Value]:
    """The operator's outputs. `specs`, `attributes` and `result` are what the operator's checks gave."""
    if operator.built_in and p.bools_in_words:
        inputs = [as_words(p, x) if isinstance(x, Tensor) and x.dtype == BOOL else x for x in inputs]
    if not (operator.built_in and narrowing.must_narrow(p.info)):
        return _plan_as_it_is(p, operator, inputs, specs, attributes, result)
    types = [list(specs), dict(attributes), result]
    inputs = [narrowing.narrowed(p, x) for x in inputs]
    is_wide = as_list(result)[0].dtype in narrowing.HALVES
    if not (is_wide and operator.name in narrowing.MAY_OVERFLOW):
        return _plan_as_it_is(p, operator, inputs, *narrowing.retyped(types, narrowing.HALVES))
    inputs = [stored(p, x) if isinstance(x, Pending) else x for x in inputs]
    (exact,) = _plan_as_it_is(p, operator, inputs, *narrowing.retyped(types, narrowing.HALVES))
    floats = [Pending(x.shape, F32, Load(x).converted(F32)) if isinstance(x, Tensor) else x for x in inputs]
    (estimate,) = _plan_as_it_is(p, operator, floats, *narrowing.retyped(types, narrowing.AS_FLOATS))
    output = stored(p, exact)
    narrowing.refuse_overflow(p, output, expression_of(p, estimate, output.shape))
    return [output]


def _plan_as_it_is(
    p: PlanBuilder,
    operator: Operator,
    inputs: Sequence[Value | Number | None],
    specs: Sequence[Spec | None],
    attributes: Mapping[str, Any],
    result: Result,
) -> list[Value]:
    assert operator.plan is not None
    arguments: list[Value | None] = []
    for index, (given, spec) in enumerate(zip(padded(inputs, len(specs)), specs, strict=True)):
        if spec is None:
            arguments.append(None)
            continue
        is_number = isinstance(given, int | float)
        value = Pending((), spec.dtype, Parameter(given, spec.dtype)) if is_number else given
        arguments.append(value if operator.input_at(index).fused else stored(p, value))
    outputs = as_list(operator.plan(p, result, *arguments, **attributes))
    if p.nodes:
        _mark_origin([output for output in outputs if isinstance(output, Expression)], p.nodes)
    return [
        Pending(spec.shape, spec.dtype, output) if isinstance(output, Expression) else output
        for output, spec in zip(outputs, as_list(result), strict=True)
    ]


def _mark_origin(unmarked: list[Expression], origin: tuple[str, ...]) -> None:
    """Marks the parts of the expressions that no earlier operator made."""
    while unmarked:
        node = unmarked.pop()
        if not node.origin:
            node.origin = origin
            unmarked += node.arguments


def expression_of(p: PlanBuilder, value: Value, shape: Shape) -> Expression:
    """The value as part of an expression whose result has the given shape."""
    # A smaller value is stored, or it would be computed again for each element that it is broadcast to.
    if isinstance(value, Pending) and (value.shape == shape or isinstance(value.expression, Parameter)):
        return value.expression
    return Load(stored(p, value))


def load_of(p: PlanBuilder, value: Value) -> Expression:
    """The value for a kernel that may read each element several times. Only a short expression stays one."""
    if isinstance(value, Pending):
        nodes = nodes_of(value.expression)
        loads = sum(isinstance(node, Load) for node in nodes)
        is_short = len(nodes) <= _FUSED_NODES and 0 < loads <= min(_FUSED_LOADS, p.bindings - _OWN_BINDINGS)
        if is_short and not any(isinstance(node, KernelResult) for node in nodes):
            return value.expression
    return Load(stored(p, value))


def stored(p: PlanBuilder, value: Value) -> Tensor:
    """The value in memory."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value.expression, Load):
        tensor = value.expression.tensor
        if (tensor.shape, tensor.dtype) == (value.shape, value.dtype):
            return tensor
    out = p.temporary(value.shape, value.dtype)
    write_expression(p, value.expression, out)
    return out


def as_result(p: PlanBuilder, value: Value, dtype: DType | None = None) -> Tensor:
    """The value as a result of the plan, which is contiguous and has a buffer to itself.

    `dtype` is the one that the shape rule gave, to which a narrowed value is widened again.
    """
    tensor = stored(p, value)
    if dtype is not None and dtype in narrowing.HALVES and narrowing.must_narrow(p.info):
        tensor = narrowing.widened(p, narrowing.narrowed(p, tensor), dtype)
    if p.bools_in_words and tensor.dtype in (BOOL, WORD_BOOL):
        tensor = as_bytes(p, as_words(p, tensor) if tensor.dtype == BOOL else tensor)
    if not p.claim(tensor):
        tensor = contiguous_copy(p, tensor)
        p.claim(tensor)
    return tensor
