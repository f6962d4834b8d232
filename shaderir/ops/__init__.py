"""Operators on a Vulkan device: NumPy in, NumPy out; device arrays in, device arrays out.

Importing a module of `library` also registers its operators for graphs.
"""

from shaderir.ops.library.activations import gelu, relu, sigmoid, tanh
from shaderir.ops.library.elementwise import add, astype, divide, eltwise, multiply, negative, subtract, where
from shaderir.ops.library.indexing import gather, gather_nd, scatter_nd, take
from shaderir.ops.library.layout import contiguous, split, transpose
from shaderir.ops.library.matmul.operators import addmm, linear, matmul
from shaderir.ops.library.norms import group_norm, instance_norm, layer_norm, rms_norm
from shaderir.ops.library.reductions import argmax, argmin, max, mean, min, prod, sum, vector_norm
from shaderir.ops.library.scan import cumsum
from shaderir.ops.library.slicing import flip, pad, slice, tile, tril, triu
from shaderir.ops.library.softmax import log_softmax, softmax
from shaderir.ops.plan.plan import Plan
from shaderir.ops.run.eager import explain

__all__ = [
    "Plan",
    "add",
    "addmm",
    "argmax",
    "argmin",
    "astype",
    "contiguous",
    "cumsum",
    "divide",
    "eltwise",
    "explain",
    "flip",
    "gather",
    "gather_nd",
    "gelu",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "linear",
    "log_softmax",
    "matmul",
    "max",
    "mean",
    "min",
    "multiply",
    "negative",
    "pad",
    "prod",
    "relu",
    "rms_norm",
    "scatter_nd",
    "sigmoid",
    "slice",
    "softmax",
    "split",
    "subtract",
    "sum",
    "take",
    "tanh",
    "tile",
    "transpose",
    "tril",
    "triu",
    "vector_norm",
    "where",
]
