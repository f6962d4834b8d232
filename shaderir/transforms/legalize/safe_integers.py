"""SPIR-V leaves division by zero, INT_MIN / -1, negative remainders and over-wide shifts undefined."""

import numpy as np

from shaderir import ir
from shaderir.core.types import Scalar, scalar_of
from shaderir.ir import Op
from shaderir.transforms.rewriter import rewrite

_GUARDED = {Op.DIV, Op.REM, Op.SHL, Op.SHR}


@rewrite("safe-integers", on=ir.Binary)
def safe_integers(inst: ir.Binary, b: ir.Builder, *, integer_guards: bool = True) -> ir.Value | None:
    """Gives integer division, remainder and shifts WGSL's results for every operand.

    Without `integer_guards`, a zero divisor, INT_MIN / -1 and an over-wide shift give what the driver gives.
    """
    if inst.op not in _GUARDED:
        return None
    scalar = scalar_of(inst.type)
    if scalar is None or not scalar.is_integer:
        return None
    if inst.op in (Op.SHL, Op.SHR):
        right = "ShiftRightArithmetic" if scalar.is_signed else "ShiftRightLogical"
        count = _shift_count(b, inst.rhs, scalar.bits) if integer_guards else inst.rhs
        return b.intrinsic("ShiftLeftLogical" if inst.op is Op.SHL else right, inst.lhs, count)
    lhs = b.splat(inst.lhs, inst.type)
    rhs = b.splat(inst.rhs, inst.type)
    if integer_guards:
        rhs = _divisor(b, scalar, lhs, rhs)
    if scalar.is_unsigned:
        return b.intrinsic("UDiv" if inst.op is Op.DIV else "UMod", lhs, rhs)
    quotient = b.intrinsic("SDiv", lhs, rhs)
    # Not OpSRem: Vulkan leaves it undefined for negative operands, and drivers differ.
    return quotient if inst.op is Op.DIV else b.binary(Op.SUB, lhs, b.binary(Op.MUL, quotient, rhs))


def _shift_count(b: ir.Builder, count: ir.Value, bits: int) -> ir.Value:
    if isinstance(count, ir.Constant):
        return ir.Constant.of(count.type, np.asarray(count.data) & (bits - 1))
    return b.binary(Op.AND, count, bits - 1)


def _divisor(b: ir.Builder, scalar: Scalar, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
    """1 in place of a divisor that would be undefined, which gives the dividend and a remainder of zero."""
    if isinstance(rhs, ir.Constant) and {0, -1}.isdisjoint(np.asarray(rhs.data).ravel().tolist()):
        return rhs
    undefined = b.binary(Op.EQ, rhs, 0)
    if scalar.is_signed:
        overflows = b.binary(Op.AND, b.binary(Op.EQ, lhs, scalar.min), b.binary(Op.EQ, rhs, -1))
        undefined = b.binary(Op.OR, undefined, overflows)
    return b.select(undefined, 1, rhs)
