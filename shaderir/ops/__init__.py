"""Operators on a Vulkan device: NumPy in, NumPy out; device arrays in, device arrays out.

Importing a module of `library` also registers its operators for graphs.
"""

from shaderir.ops.library.activations import gelu, relu, sigmoid, tanh
from shaderir.ops.library.elementwise import add, astype, divide, eltwise, multiply, negative, subtract, where
from shaderir.ops.library.layout import contiguous, split, transpose
from shaderir.ops.library.matmul.operators import addmm, linear, matmul
from shaderir.ops.library.softmax import softmax
from shaderir.ops.plan.plan import Plan
from shaderir.ops.run.eager import explain

__all__ = [
    "Plan",
    "add",
    "addmm",
    "astype",
    "contiguous",
    "divide",
    "eltwise",
    "explain",
    "gelu",
    "linear",
    "matmul",
    "multiply",
    "negative",
    "relu",
    "sigmoid",
    "softmax",
    "split",
    "subtract",
    "tanh",
    "transpose",
    "where",
]
