"""The "numpy" backend of the built-in operators: plain formulas, in float64 where the inputs are floats."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from shaderir.ops.rearranging import new_shape, part_sizes

_FOLDS = {"sum": np.add, "sub": np.subtract, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """Computes in float64 and rounds once; integers wrap, as they do on the device."""

    def run(*inputs: Any, **attributes: Any) -> Any:
        dtype = next(x.dtype for x in inputs if isinstance(x, np.ndarray))
        wide = np.float64 if dtype.kind == "f" else np.int64
        with np.errstate(all="ignore"):
            result = function(*(np.asarray(x, wide) for x in inputs), **attributes)
            return (
                [x.astype(dtype) for x in result]
                if isinstance(result, list)
                else np.array(result).astype(dtype)
            )

    return run


def _scaled(x: Any, factor: float) -> Any:
    return x * x.dtype.type(factor)


def _addmm(bias: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    return _scaled(a @ b, alpha) + (_scaled(bias, beta) if beta else 0)


def _eltwise(*inputs: Any, mode: str = "sum", coefficients: Any = None) -> Any:
    return reduce(_FOLDS[mode], inputs if coefficients is None else map(_scaled, inputs, coefficients))


def _divide(a: Any, b: Any, truncate: bool = False) -> Any:
    return np.trunc(a / np.where(b, b, 1)).astype(np.int64) if truncate else a / b


def _gelu(x: Any, approximate: str = "none") -> Any:
    if approximate == "tanh":
        return x / (1 + np.exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * np.vectorize(math.erfc, [np.float64])(-x / math.sqrt(2))


def _softmax(x: Any, axis: int = -1, trailing: bool = False) -> Any:
    axes = tuple(range(axis % x.ndim, x.ndim)) if trailing else axis
    powers = np.exp(x - x.max(axes, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axes, keepdims=True)


def _split(x: Any, sizes: Any, axis: int = 0) -> Any:
    return np.split(x, list(accumulate(part_sizes(x.shape, sizes, axis)))[:-1], axis)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matmul": np.matmul,
    "addmm": _addmm,
    "linear": lambda x, weight, bias=0: x @ weight.T + bias,
    "eltwise": _eltwise,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _divide,
    "negative": np.negative,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "gelu": _gelu,
    "softmax": _softmax,
    "identity": lambda x: x,
    "transpose": lambda x, axes=None: x.transpose(axes),
    "matrix_transpose": lambda x: x.mT if x.ndim > 1 else x,
    "reshape": lambda x, shape: x.reshape(new_shape(x.shape, shape)),
    "flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "split": _split,
}
