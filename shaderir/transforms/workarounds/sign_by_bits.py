"""RADV before Mesa 25.3 optimises the negation and the absolute value of an f32 wrongly."""

from shaderir.core.types import F32, U32, scalar_of, with_scalar
from shaderir.ir import Builder, Builtin, Instruction, Op, Unary, Value
from shaderir.transforms.rewriter import rewrite

_SIGN = 1 << 31


@rewrite("sign-by-bits")
def sign_by_bits(inst: Instruction, b: Builder) -> Value | None:
    """Negates an f32, and takes its absolute value, by changing its sign bit."""
    match inst:
        case Unary(Op.NEG, operand) if scalar_of(inst.type) is F32:
            op, mask = Op.XOR, _SIGN
        case Builtin("abs", [operand]) if scalar_of(inst.type) is F32:
            op, mask = Op.AND, _SIGN - 1
        case _:
            return None
    bits = b.bitcast(with_scalar(inst.type, U32), operand)
    return b.bitcast(inst.type, b.binary(op, bits, b.constant(bits.type, mask)))
