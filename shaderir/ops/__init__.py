"""Matrix operators on a Vulkan device: NumPy in, NumPy out; device arrays in, device arrays out."""

from shaderir.ops.calls import assign as assign  # For DeviceArray.write.
from shaderir.ops.calls import explain
from shaderir.ops.elementwise import (
    add,
    divide,
    eltwise,
    gelu,
    multiply,
    negative,
    relu,
    sigmoid,
    subtract,
    tanh,
)
from shaderir.ops.matmuls import addmm, linear, matmul
from shaderir.ops.normalizing import softmax
from shaderir.ops.plans import Plan
from shaderir.ops.rearranging import contiguous, split, transpose

__all__ = [
    "Plan",
    "add",
    "addmm",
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
]
