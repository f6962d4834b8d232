"""Runs operators on 64-bit integers in 32 bits, for devices that have no wider ones.

Arrays keep their dtypes. An operator reads the low half of each element, and a result is widened as it is
stored. A value that does not fit, given or computed, makes the run raise.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import DeviceInfo
from shaderir.host.strides import c_strides
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.definition import Spec
from shaderir.ops.dtypes import F32, I32, I64, U32, U64, DType
from shaderir.ops.expression import Expression, Function, Load
from shaderir.ops.kernels.copy import reshaped
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.map import pieces, plan_map
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div

HALVES = {I64: I32, U64: U32}
AS_FLOATS = dict.fromkeys((I64, U64, I32, U32), F32)
# The operators whose result may need more bits than their inputs.
MAY_OVERFLOW = frozenset(
    [
        "abs",
        "add",
        "addmm",
        "astype",
        "cumsum",
        "eltwise",
        "linear",
        "matmul",
        "multiply",
        "negative",
        "power",
        "prelu",
        "prod",
        "subtract",
        "sum",
    ]
)
_REFUSE = Path(__file__).with_name("kernels") / "refuse.wgsl"


def must_narrow(info: DeviceInfo) -> bool:
    return "shaderInt64" not in info.features


def retyped(value: Any, dtypes: dict[Any, DType]) -> Any:
    """A spec or a dtype, or a list or a dict that holds some, with each of `dtypes` replaced."""
    if isinstance(value, Spec):
        return Spec(value.shape, retyped(value.dtype, dtypes))
    if isinstance(value, list):
        return [retyped(each, dtypes) for each in value]
    if isinstance(value, dict):
        return {name: retyped(each, dtypes) for name, each in value.items()}
    return dtypes.get(value, value) if isinstance(value, np.dtype) else value


def check_fits(array: NumPyArray, label: str, info: DeviceInfo) -> None:
    """For constants, which kernels do not check."""
    if array.dtype in HALVES and must_narrow(info):
        too_large = array[array != array.astype(HALVES[array.dtype])]
        if too_large.size:
            raise ArgumentError(f"{label} holds {too_large[0]}, but {info.name} has only 32-bit integers")


def narrowed(p: PlanBuilder, value: Any) -> Any:
    """The low halves of a 64-bit tensor. Anything else is returned as it is."""
    if not (isinstance(value, Tensor) and value.dtype in HALVES):
        return value
    low, high = _halves(value)
    if not value.constant:
        differs = Function("{T}({0} != {1})")(Load(high), _high_half(low), dtype=U32)
        _refuse_where(p, differs, value.shape)
    return low


def widened(p: PlanBuilder, tensor: Tensor, dtype: DType) -> Tensor:
    flat = reshaped(p, tensor, (tensor.size,))
    out = p.temporary(flat.shape, dtype)
    if out.size:
        for half, expression in zip(_halves(out), (Load(flat), _high_half(flat)), strict=True):
            plan_map(p, expression, [flat], half)
    return out.viewed(tensor.shape, c_strides(tensor.shape, 1))


def refuse_overflow(p: PlanBuilder, result: Tensor, estimate: Expression) -> None:
    """`estimate` is the result as float32 computes it. One that has wrapped around is 2**32 or more away."""
    distance = estimate - Load(result).converted(F32)
    is_far = Function("{T}(bitcast<{T}>(abs({0})) >= {T}(bitcast<u32>(0x1p31f)))")  # So is a NaN.
    _refuse_where(p, is_far(distance, dtype=U32), result.shape)


def _halves(tensor: Tensor) -> tuple[Tensor, Tensor]:
    strides = tuple(2 * stride for stride in tensor.strides)
    low = tensor._replace(strides=strides, offset=2 * tensor.offset, dtype=HALVES[tensor.dtype])
    return low, low._replace(offset=low.offset + 1)


def _high_half(low: Tensor) -> Expression:
    return Function("select({T}(0), ~{T}(0), {0} < {T}(0))")(Load(low))


def _refuse_where(p: PlanBuilder, condition: Expression, shape: tuple[int, ...]) -> None:
    flags, fault = p.temporary(shape, U32), p.fault()
    write_expression(p, condition, flags)
    kernel = kernel_source(_REFUSE, THREADS=p.threads)
    for (piece,) in pieces(p, [flags.viewed([flags.size], [1])]):
        params = Struct("Params", start=p.offset(piece), count=piece.size)
        groups = ceil_div(piece.size, p.threads)
        p.dispatch(kernel, groups, params, reads={"flags": piece}, writes={"fault": fault})
