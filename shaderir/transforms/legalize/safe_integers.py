"""SPIR-V leaves division by zero, INT_MIN / -1, negative remainders and over-wide shifts undefined."""

import numpy as np

from shaderir import ir
from shaderir.core.types import I32, U32, scalar_of
from shaderir.ir import Op
from shaderir.transforms.rewriter import rewrite

_SHIFTS = {
    (Op.SHL, I32): "ShiftLeftLogical",
    (Op.SHL, U32): "ShiftLeftLogical",
    (Op.SHR, I32): "ShiftRightArithmetic",
    (Op.SHR, U32): "ShiftRightLogical",
}


@rewrite("safe-integers", on=ir.Binary)
def safe_integers(inst: ir.Binary, b: ir.Builder) -> ir.Value | None:
    """Gives integer division, remainder and shifts WGSL's results for every operand."""
    if inst.op not in (Op.DIV, Op.REM, Op.SHL, Op.SHR):
        return None
    scalar = scalar_of(inst.type)
    if scalar is not I32 and scalar is not U32:
        return None
    if inst.op in (Op.SHL, Op.SHR):
        return b.intrinsic(_SHIFTS[inst.op, scalar], inst.lhs, _shift_count(b, inst.rhs))
    lhs = b.splat(inst.lhs, inst.type)
    rhs = _divisor(b, lhs, b.splat(inst.rhs, inst.type))
    if scalar is U32:
        return b.intrinsic("UDiv" if inst.op is Op.DIV else "UMod", lhs, rhs)
    quotient = b.intrinsic("SDiv", lhs, rhs)
    # Not OpSRem: Vulkan leaves it undefined for negative operands, and drivers differ.
    return quotient if inst.op is Op.DIV else b.binary(Op.SUB, lhs, b.binary(Op.MUL, quotient, rhs))


def _shift_count(b: ir.Builder, count: ir.Value) -> ir.Value:
    if isinstance(count, ir.Constant):
        return ir.Constant.of(count.type, np.asarray(count.data) & 31)
    return b.binary(Op.AND, count, 31)


def _divisor(b: ir.Builder, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
    """1 in place of a divisor that would be undefined, which gives the dividend and a remainder of zero."""
    if isinstance(rhs, ir.Constant) and {0, -1}.isdisjoint(np.asarray(rhs.data).ravel().tolist()):
        return rhs
    undefined = b.binary(Op.EQ, rhs, 0)
    if scalar_of(rhs.type) is I32:
        overflows = b.binary(Op.AND, b.binary(Op.EQ, lhs, -(2**31)), b.binary(Op.EQ, rhs, -1))
        undefined = b.binary(Op.OR, undefined, overflows)
    return b.select(undefined, 1, rhs)
