"""Activation functions. They stay accurate over the whole range and pass NaN on, as NumPy's do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, one_of
from shaderir.ops.definition import Attribute, Input
from shaderir.ops.dtypes import F32, FLOATS
from shaderir.ops.expression import Expression, Function
from shaderir.ops.library.elementwise import KEEP_NAN, elementwise
from shaderir.ops.run.eager import call

_FLOAT = [Input("x", FLOATS)]

DECAY = Function(
    "decay({0})",
    """
    // exp(x) for x <= 0.
    fn decay(x: Lanes) -> Lanes {
        return keep_nan(x, select(exp(x), Lanes(0), x < Lanes(-104)));
    }""",
    calls=(KEEP_NAN,),
)


def relu(x: Operand, *, out: Array | None = None, device: Device | None = None) -> Any:
    """max(x, 0)."""
    return call(RELU, (x,), out, device)


def _relu_formula(x: Expression) -> Expression:
    if x.dtype == F32:
        return Function("keep_nan({0}, max({0}, {T}(0)))", calls=(KEEP_NAN,))(x)
    return Function("max({0}, {T}(0))")(x)


RELU = elementwise("relu", [Input("x")], _relu_formula, lambda x: np.maximum(x, 0))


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


_TANH = Function(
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
TANH = elementwise("tanh", _FLOAT, _TANH, np.tanh)


def gelu(
    x: Operand, approximate: str = "none", *, out: Array | None = None, device: Device | None = None
) -> Any:
    """x times the normal distribution function of x, or with "tanh" the usual approximation of that."""
    return call(GELU, (x,), out, device, approximate=approximate)


_EXACT_GELU = Function(
    "gelu({0})",
    """
    // The normal distribution's tail, erfc(z) / 2, is t * exp(p(t - 1/2) - z * z) with t = 2 / (2 + z).
    // p is a least-squares fit for z up to 14, with an error under 1e-7.
    fn gelu(x: Lanes) -> Lanes {
        let z = min(abs(x) * inverseSqrt(2.0), Lanes(14));
        let t = 2 / (2 + z);
        let u = t - 0.5;
        let high = 0.112535233 + u * (-0.263307691 + u * (-0.0481198801 + u * 0.167353137));
        let middle = -0.375031296 + u * (-0.157912876 + u * (0.278943596 + u * high));
        let p = -1.36494126 + u * (1.34528498 + u * (0.189371888 + u * middle));
        let tail = t * decay(p - z * z);
        return x * select(1 - tail, tail, x < Lanes(0));
    }""",
    calls=(DECAY,),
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
