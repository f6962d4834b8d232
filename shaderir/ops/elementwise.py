"""Operators that compute each element from the elements at the same place in their operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device
from shaderir.ops.calls import Operator, call
from shaderir.ops.formulas import Formula, Term, accumulator
from shaderir.ops.mapping import MAX_SCALARS, max_operands, plan_formula
from shaderir.ops.operands import (
    Array,
    Number,
    Operand,
    broadcast_shape,
    is_sequence,
    listed,
    number,
    number_for,
)
from shaderir.ops.planner import Planner
from shaderir.ops.tensors import F16, F32, FLOATS, I32, NUMBERS, DType, Tensor

# Adds an operator's arithmetic to a formula: rule(formula, terms, *options) is its result.
Rule: TypeAlias = Callable[..., Term]
Coefficients: TypeAlias = tuple[Number, ...] | None

SIGNED = (F32, F16, I32)
MODES = {"sum": "add", "sub": "subtract", "prod": "multiply", "max": "maximum", "min": "minimum"}
_GELUS = {"none": "gelu", "tanh": "gelu_tanh"}


def eltwise(
    inputs: Sequence[Operand],
    mode: str = "sum",
    coefficients: Sequence[float] | None = None,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """Combines any number of inputs, with broadcasting, from left to right.

    `mode` is "sum", which may have a coefficient for each input, "sub", "prod", "max" or "min".
    """
    if not isinstance(inputs, list | tuple):
        raise ArgumentError(f"eltwise: inputs must be a list of arrays, not {type(inputs).__name__}")
    try:
        options = eltwise_options(len(inputs), mode, coefficients)
    except ArgumentError as error:
        raise ArgumentError(f"eltwise: {error}") from None
    return call(_ELTWISE, inputs, options, out, device)


def add(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a + b, with broadcasting."""
    return call(_ADD, (a, b), (), out, device)


def subtract(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a - b, with broadcasting."""
    return call(_SUBTRACT, (a, b), (), out, device)


def multiply(a: Operand, b: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """a * b, with broadcasting."""
    return call(_MULTIPLY, (a, b), (), out, device)


def divide(
    a: Operand, b: Operand, *, truncate: bool = False, out: Array | None = None, device: Device | None = None
) -> Any:
    """a / b, with broadcasting. Integers need `truncate=True`, and round toward zero."""
    return call(_DIVIDE, (a, b), (truncate,), out, device)


def negative(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """-x."""
    return call(_NEGATIVE, (x,), (), out, device)


def relu(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """max(x, 0)."""
    return call(_RELU, (x,), (), out, device)


def sigmoid(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """1 / (1 + exp(-x))."""
    return call(_SIGMOID, (x,), (), out, device)


def tanh(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The hyperbolic tangent."""
    return call(_TANH, (x,), (), out, device)


def gelu(
    x: Operand, approximate: str = "none", *, out: Array | None = None, device: Device | None = None
) -> Any:
    """x times the normal distribution function of x, or with "tanh" the usual approximation of that."""
    return call(_GELU, (x,), (str(approximate),), out, device)


def _function_rule(function: str) -> Rule:
    return lambda formula, terms: formula.apply(function, *terms)


def _divide_rule(formula: Formula, terms: Sequence[Term], truncate: bool = False) -> Term:
    if not isinstance(truncate, bool):
        raise ArgumentError(f"truncate must be True or False, not {truncate!r}")
    if formula.dtype != F32 and not truncate:
        raise ArgumentError(
            f"the operands are {formula.dtype}; pass truncate=True to ops.divide to round toward zero, "
            "or convert them with .astype(np.float32)"
        )
    if formula.dtype == F32 and truncate:
        raise ArgumentError("truncate=True is for integer operands")
    return formula.apply("divide", *terms)


def _gelu_rule(formula: Formula, terms: Sequence[Term], approximate: str = "none") -> Term:
    return formula.apply(_GELUS[_choice(approximate, _GELUS, "approximate")], *terms)


def eltwise_rule(
    formula: Formula, terms: Sequence[Term], mode: str = "sum", coefficients: Any = None
) -> Term:
    mode, coefficients = eltwise_options(len(terms), mode, coefficients)
    if coefficients:
        factors = [number_for(c, formula.dtype, "a coefficient") for c in coefficients]
        terms = [formula.scaled(term, factor) for term, factor in zip(terms, factors, strict=True)]
    return reduce(lambda a, b: formula.apply(MODES[mode], a, b), terms)


def eltwise_options(count: int, mode: str, coefficients: Any) -> tuple[str, Coefficients]:
    _choice(mode, MODES, "mode")
    if not count:
        raise ArgumentError("there must be at least one input")
    if coefficients is None:
        return mode, None
    if mode != "sum":
        raise ArgumentError(f"coefficients go with mode 'sum', not with '{mode}'")
    if not is_sequence(coefficients):
        raise ArgumentError("coefficients must be a list of numbers")
    if len(coefficients) != count:
        raise ArgumentError(f"there are {count} inputs but {len(coefficients)} coefficients")
    return mode, tuple(number(c, "a coefficient") for c in coefficients)


def plan_eltwise(
    p: Planner, terms: Sequence[Tensor | Number], mode: str, coefficients: Coefficients
) -> Tensor:
    """More inputs than a kernel takes are folded in turns, through partial results that are not rounded."""
    tensors = [term for term in terms if isinstance(term, Tensor)]
    shape, dtype = broadcast_shape(*(tensor.shape for tensor in tensors)), tensors[0].dtype
    turn = min(max_operands(p), MAX_SCALARS if len(tensors) == len(terms) else MAX_SCALARS // 2)
    pending = list(zip(terms, coefficients or [1] * len(terms), strict=True))[::-1]
    while True:
        taken = [pending.pop() for _ in range(min(turn, len(pending)))]
        formula = Formula(dtype)
        result = eltwise_rule(formula, [x for x, _ in taken], mode, coefficients and [c for _, c in taken])
        out = p.temporary(shape, accumulator(dtype) if pending else dtype)
        plan_formula(p, formula, result, out)
        if not pending:
            return out
        pending.append((out, 1))


def _choice(value: Any, known: dict[str, str], label: str) -> str:
    if not isinstance(value, str) or value not in known:
        choices = listed([repr(name) for name in known])
        raise ArgumentError(f"{label} must be {choices}, not {value!r}{did_you_mean(str(value), known)}")
    return value


def _operator(
    name: str, rule: Rule, labels: tuple[str, ...], dtypes: tuple[DType, ...] = NUMBERS
) -> Operator:
    def plan(p: Planner, *arguments: Any) -> Tensor:
        terms, options = arguments[: len(labels)], arguments[len(labels) :]
        tensors = [term for term in terms if isinstance(term, Tensor)]
        out = p.temporary(broadcast_shape(*(tensor.shape for tensor in tensors)), tensors[0].dtype)
        formula = Formula(out.dtype)
        plan_formula(p, formula, rule(formula, terms, *options), out)
        return out

    operator = Operator(name, plan, labels, dtypes, takes_numbers=True)
    RULES[operator] = rule
    return operator


RULES: dict[Operator, Rule] = {}  # For graphs, which fuse these operators.
_ADD = _operator("add", _function_rule("add"), ("a", "b"))
_SUBTRACT = _operator("subtract", _function_rule("subtract"), ("a", "b"))
_MULTIPLY = _operator("multiply", _function_rule("multiply"), ("a", "b"))
_DIVIDE = _operator("divide", _divide_rule, ("a", "b"))
_NEGATIVE = _operator("negative", _function_rule("negative"), ("x",), SIGNED)
_RELU = _operator("relu", _function_rule("relu"), ("x",))
_SIGMOID = _operator("sigmoid", _function_rule("sigmoid"), ("x",), FLOATS)
_TANH = _operator("tanh", _function_rule("stable_tanh"), ("x",), FLOATS)
_GELU = _operator("gelu", _gelu_rule, ("x",), FLOATS)
_ELTWISE = Operator("eltwise", lambda p, *given: plan_eltwise(p, given[:-2], *given[-2:]), takes_numbers=True)
