"""Activation functions. They stay accurate over the whole range and pass NaN on, as NumPy's do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, number, one_of
from shaderir.ops.definition import Attribute, Input
from shaderir.ops.dtypes import ARITHMETIC, F32, FLOATS
from shaderir.ops.expression import Expression, Function, Parameter
from shaderir.ops.library.elementwise import elementwise
from shaderir.ops.library.float_bits import KEEP_NAN
from shaderir.ops.library.transcendental import DECAY, LOG_1_PLUS, NORMAL_TAIL
from shaderir.ops.run.eager import call

_FLOAT = [Input("x", FLOATS)]


def relu(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """max(x, 0)."""
    return call(RELU, (x,), out, device)


def _relu_formula(x: Expression) -> Expression:
    if x.dtype == F32:
        return Function("keep_nan({0}, max({0}, {T}(0)))", calls=(KEEP_NAN,))(x)
    return Function("max({0}, {T}(0))")(x)


RELU = elementwise("relu", [Input("x", ARITHMETIC)], _relu_formula, lambda x: np.maximum(x, 0))


def sigmoid(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """1 / (1 + exp(-x))."""
    return call(SIGMOID, (x,), out, device)


_SIGMOID = Function(
    "sigmoid({0})",
    """
    fn sigmoid(x: Lanes) -> Lanes {
        let e = decay(-abs(x));
        return select(Lanes(1), e, x < Lanes(0)) / (1 + e);
    }""",
    calls=(DECAY,),
)
SIGMOID = elementwise("sigmoid", _FLOAT, _SIGMOID, lambda x: 1 / (1 + np.exp(-x)))


def tanh(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """The hyperbolic tangent."""
    return call(TANH, (x,), out, device)


STABLE_TANH = Function(
    "stable_tanh({0})",
    """
    // The builtin overflows for large arguments on some drivers, and cancels for small ones on most.
    fn stable_tanh(x: Lanes) -> Lanes {
        let e = decay(-2 * abs(x));
        let far = select(1 - e, e - 1, x < Lanes(0)) / (1 + e);
        let s = x * x;
        let near = x * (1 + s * (-1.0 / 3 + s * (2.0 / 15 + s * (-17.0 / 315 + s * (62.0 / 2835)))));
        return keep_nan(x, select(far, near, abs(x) < Lanes(0.25)));
    }""",
    calls=(DECAY, KEEP_NAN),
)
TANH = elementwise("tanh", _FLOAT, STABLE_TANH, np.tanh)


def gelu(
    x: Operand, approximate: str = "none", *, out: Array | None = None, device: Device | None = None
) -> Any:
    """x times the normal distribution function of x, or with "tanh" the usual approximation of that."""
    return call(GELU, (x,), out, device, approximate=approximate)


_EXACT_GELU = Function(
    "gelu({0})",
    """
    fn gelu(x: Lanes) -> Lanes {
        let tail = normal_tail(abs(x) * inverseSqrt(2.0));
        return x * select(1 - tail, tail, x < Lanes(0));
    }""",
    calls=(NORMAL_TAIL,),
)
_TANH_GELU = Function(
    "gelu_tanh({0})",
    """
    // (1 + tanh(y)) / 2 is sigmoid(2 * y), which does not cancel for negative y.
    fn gelu_tanh(x: Lanes) -> Lanes {
        const SCALE = 2 * sqrt(2 / radians(180.0));
        return x * sigmoid(SCALE * x * (1 + 0.044715 * x * x));
    }""",
    calls=(_SIGMOID,),
)
_GELUS = {"none": _EXACT_GELU, "tanh": _TANH_GELU}


def _gelu_reference(x: Any, approximate: str) -> Any:
    if approximate == "tanh":
        return x / (1 + np.exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * np.vectorize(math.erfc, [np.float64])(-x / math.sqrt(2))


GELU = elementwise(
    "gelu",
    _FLOAT,
    lambda x, approximate: _GELUS[approximate](x),
    _gelu_reference,
    {"approximate": Attribute(one_of(_GELUS), "none")},
)


def silu(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """x * sigmoid(x)."""
    return call(SILU, (x,), out, device)


SILU = elementwise(
    "silu", _FLOAT, Function("{0} * sigmoid({0})", calls=(_SIGMOID,)), lambda x: x / (1 + np.exp(-x))
)


def prelu(x: Operand, weight: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """x, times `weight` where x is negative. The two broadcast as in NumPy."""
    return call(PRELU, (x, weight), out, device)


def leaky_relu(
    x: Operand, negative_slope: float = 0.01, *, out: Array | None = None, device: Device | None = None
) -> Any:
    """x, times `negative_slope` where x is negative."""
    return call(LEAKY_RELU, (x,), out, device, negative_slope=negative_slope)


_LEAK = Function("select({0}, {0} * {1}, {0} < {T}(0))")
PRELU = elementwise(
    "prelu",
    [Input("x", ARITHMETIC), Input("weight", ARITHMETIC)],
    _LEAK,
    lambda x, weight: np.where(x < 0, x * weight, x),
)
LEAKY_RELU = elementwise(
    "leaky_relu",
    _FLOAT,
    lambda x, negative_slope: _LEAK(x, Parameter(negative_slope, F32)),
    lambda x, negative_slope: np.where(x < 0, x * negative_slope, x),
    {"negative_slope": Attribute(number, 0.01)},
)


def elu(x: Operand, alpha: float = 1.0, *, out: Array | None = None, device: Device | None = None) -> Any:
    """x, or alpha * (exp(x) - 1) where x is negative."""
    return call(ELU, (x,), out, device, alpha=alpha)


_ELU = Function(
    "elu({0}, {1})",
    """
    // Near 0 it takes the Taylor series, because exp(x) - 1 cancels there.
    fn elu(x: Lanes, alpha: Lanes) -> Lanes {
        let near = x * (1 + x * (0.5 + x * (1.0 / 6 + x * (1.0 / 24 + x * (1.0 / 120 + x * (1.0 / 720))))));
        return keep_nan(x, select(x, alpha * select(decay(x) - 1, near, x > Lanes(-0.25)), x < Lanes(0)));
    }""",
    calls=(DECAY,),
)
ELU = elementwise(
    "elu",
    _FLOAT,
    lambda x, alpha: _ELU(x, Parameter(alpha, F32)),
    lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x),
    {"alpha": Attribute(number, 1.0)},
)


def hardsigmoid(
    x: Operand,
    alpha: float = 1 / 6,
    beta: float = 0.5,
    *,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """alpha * x + beta, clipped to the range from 0 to 1."""
    return call(HARDSIGMOID, (x,), out, device, alpha=alpha, beta=beta)


def hardswish(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """x * hardsigmoid(x)."""
    return call(HARDSWISH, (x,), out, device)


_SATURATE = Function("keep_nan({0}, saturate({0}))", calls=(KEEP_NAN,))
HARDSIGMOID = elementwise(
    "hardsigmoid",
    _FLOAT,
    lambda x, alpha, beta: _SATURATE(x * alpha + beta),
    lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    {"alpha": Attribute(number, 1 / 6), "beta": Attribute(number, 0.5)},
)
HARDSWISH = elementwise(
    "hardswish",
    _FLOAT,
    Function("{0} * saturate(({0} + 3) * (1.0 / 6))"),
    lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
)


def softplus(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """log(1 + exp(x))."""
    return call(SOFTPLUS, (x,), out, device)


_SOFTPLUS = Function(
    "keep_nan({0}, max({0}, {T}(0)) + log_1_plus(decay(-abs({0}))))", calls=(DECAY, LOG_1_PLUS)
)
SOFTPLUS = elementwise("softplus", _FLOAT, _SOFTPLUS, lambda x: np.logaddexp(x, 0))
