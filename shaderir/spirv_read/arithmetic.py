"""Operators, comparisons and conversions, with SPIR-V's meaning where WGSL's differs.

An integer opcode takes operands of either signedness, and decides for itself how to read them.
"""

from collections.abc import Callable
from functools import partial

from shaderir.core.types import (
    F32,
    F64,
    I32,
    U32,
    Matrix,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
    with_scalar,
)
from shaderir.ir import Builder, IRError, Op, Value
from shaderir.spirv_read import matrices
from shaderir.spirv_read.scope import VALUE_READERS, Scope, float_of, gives_value, integer_of, position

# How an opcode reads an operand, given the type of its result.
Reading = Callable[[Scope, Type, int], Value]


def as_it_is(s: Scope, result: Type, id_: int) -> Value:
    return s.value(id_)


@gives_value("Bitcast")
def as_result(s: Scope, result: Type, id_: int) -> Value:
    return s.cast(s.value(id_), result)


def as_signed(s: Scope, result: Type, id_: int) -> Value:
    return s.signed(id_)


def as_unsigned(s: Scope, result: Type, id_: int) -> Value:
    return s.unsigned(id_)


_LEAST_NORMAL_F16 = 2.0**-14
_ORDERINGS = {"LessThan": Op.LT, "LessThanEqual": Op.LE, "GreaterThan": Op.GT, "GreaterThanEqual": Op.GE}
_OPPOSITES = {Op.LT: Op.GE, Op.LE: Op.GT, Op.GT: Op.LE, Op.GE: Op.LT}
_BINARY: dict[str, tuple[Op, Reading]] = {
    "IAdd": (Op.ADD, as_result),
    "ISub": (Op.SUB, as_result),
    "IMul": (Op.MUL, as_result),
    "SDiv": (Op.DIV, as_signed),
    "UDiv": (Op.DIV, as_unsigned),
    "SRem": (Op.REM, as_signed),
    "UMod": (Op.REM, as_unsigned),
    "BitwiseAnd": (Op.AND, as_result),
    "BitwiseOr": (Op.OR, as_result),
    "BitwiseXor": (Op.XOR, as_result),
    "FAdd": (Op.ADD, as_it_is),
    "FSub": (Op.SUB, as_it_is),
    "FDiv": (Op.DIV, as_it_is),
    "FRem": (Op.REM, as_it_is),
    "LogicalAnd": (Op.AND, as_it_is),
    "LogicalOr": (Op.OR, as_it_is),
    **dict.fromkeys(("FMul", "VectorTimesScalar", "MatrixTimesScalar"), (Op.MUL, as_it_is)),
    **dict.fromkeys(("VectorTimesMatrix", "MatrixTimesVector", "MatrixTimesMatrix"), (Op.MUL, as_it_is)),
    **dict.fromkeys(("LogicalEqual", "FOrdEqual"), (Op.EQ, as_it_is)),
    **dict.fromkeys(("LogicalNotEqual", "FUnordNotEqual"), (Op.NE, as_it_is)),
    **{f"S{name}": (op, as_signed) for name, op in _ORDERINGS.items()},
    **{f"U{name}": (op, as_unsigned) for name, op in _ORDERINGS.items()},
    **{f"FOrd{name}": (op, as_it_is) for name, op in _ORDERINGS.items()},
}
_UNARY: dict[str, tuple[Op, Reading]] = {
    "SNegate": (Op.NEG, as_signed),
    "FNegate": (Op.NEG, as_it_is),
    "Not": (Op.COMPLEMENT, as_result),
    "LogicalNot": (Op.NOT, as_it_is),
}
_SHIFTS: dict[str, tuple[Op, Reading]] = {
    "ShiftLeftLogical": (Op.SHL, as_result),
    "ShiftRightLogical": (Op.SHR, as_unsigned),
    "ShiftRightArithmetic": (Op.SHR, as_signed),
}
# How the operand is read, and the kind of number that it becomes.
_CONVERSIONS: dict[str, tuple[Reading, str]] = {
    "ConvertFToS": (as_it_is, "i"),
    "ConvertFToU": (as_it_is, "u"),
    "ConvertSToF": (as_signed, "f"),
    "ConvertUToF": (as_unsigned, "f"),
    "SConvert": (as_signed, "i"),
    "UConvert": (as_unsigned, "u"),
    "FConvert": (as_it_is, "f"),
}
_BUILTINS: dict[str, tuple[str, Reading]] = {
    "Dot": ("dot", as_it_is),
    "Any": ("any", as_it_is),
    "All": ("all", as_it_is),
    "Transpose": ("transpose", as_it_is),
    "BitReverse": ("reverseBits", as_result),
    **{
        name + detail: (name.lower() + detail, as_it_is)
        for name in ("DPdx", "DPdy", "Fwidth")
        for detail in ("", "Fine", "Coarse")
    },
}


def _binary(op: Op, read: Reading, s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    if isinstance(result, SubgroupMatrix):
        return s.cast(matrices.combine(s, op, read(s, result, lhs), s.value(rhs)), result)
    return s.cast(s.b.binary(op, read(s, result, lhs), read(s, result, rhs)), result)


def _unary(op: Op, read: Reading, s: Scope, result: Type, operand: int) -> Value:
    value = read(s, result, operand)
    if isinstance(value.type, SubgroupMatrix) and op is Op.NEG:
        return s.cast(matrices.combine(s, Op.MUL, value, s.b.constant(value.type.element, -1)), result)
    return s.cast(s.b.unary(op, value), result)


def _shift(op: Op, read: Reading, s: Scope, result: Type, base: int, count: int) -> Value:
    return s.cast(s.b.binary(op, read(s, result, base), s.word(count)), result)


def _convert(read: Reading, kind: str, s: Scope, result: Type, operand: int) -> Value:
    bits = (float_of if kind == "f" else integer_of)(result).bits
    return s.cast(s.convert(read(s, result, operand), with_scalar(result, Scalar.of(kind, bits))), result)


def call_builtin(name: str, read: Reading, s: Scope, result: Type, *operands: int) -> Value:
    return s.cast(s.b.builtin(name, *[read(s, result, operand) for operand in operands]), result)


def _equality(op: Op, s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    first = s.value(lhs)
    return s.b.binary(op, first, s.cast(s.value(rhs), first.type))


def _unordered(op: Op, s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    """True for a NaN, for which the opposite comparison is false."""
    return s.b.unary(Op.NOT, s.b.binary(_OPPOSITES[op], s.value(lhs), s.value(rhs)))


VALUE_READERS |= {
    **{opcode: partial(_binary, *row) for opcode, row in _BINARY.items()},
    **{opcode: partial(_unary, *row) for opcode, row in _UNARY.items()},
    **{opcode: partial(_shift, *row) for opcode, row in _SHIFTS.items()},
    **{opcode: partial(_convert, *row) for opcode, row in _CONVERSIONS.items()},
    **{opcode: partial(call_builtin, *row) for opcode, row in _BUILTINS.items()},
    **{f"FUnord{name}": partial(_unordered, op) for name, op in _ORDERINGS.items()},
    "IEqual": partial(_equality, Op.EQ),
    "INotEqual": partial(_equality, Op.NE),
}


@gives_value("FOrdNotEqual")
def _ordered_not_equal(s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    x, y = s.value(lhs), s.value(rhs)
    return s.b.binary(Op.OR, s.b.binary(Op.LT, x, y), s.b.binary(Op.GT, x, y))


@gives_value("FUnordEqual")
def _unordered_equal(s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    return s.b.unary(Op.NOT, _ordered_not_equal(s, result, lhs, rhs))


def _classify(op: Op, s: Scope, result: Type, operand: int) -> Value:
    """Compares the magnitude's bits with infinity's, as a driver may assume that no float is a NaN."""
    b, x = s.b, s.value(operand)
    if float_of(x.type) is F64:  # Reading an f64's bits needs 64-bit integers, which a device may lack.
        return b.binary(Op.NE, x, x) if op is Op.GT else b.binary(Op.GT, b.builtin("abs", x), float(F64.max))
    bits = b.bitcast(with_scalar(x.type, U32), b.convert(with_scalar(x.type, F32), x))
    return b.binary(op, b.binary(Op.AND, bits, 0x7FFF_FFFF), 0x7F80_0000)


VALUE_READERS |= {"IsNan": partial(_classify, Op.GT), "IsInf": partial(_classify, Op.EQ)}


@gives_value("SMod")
def _signed_modulo(s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    """The result has the divisor's sign, where WGSL's `%` has the dividend's."""
    b, divisor = s.b, s.signed(rhs)
    rest = b.binary(Op.REM, s.signed(lhs), divisor)
    signs_differ = b.binary(Op.LT, b.binary(Op.XOR, rest, divisor), 0)
    is_off = b.binary(Op.AND, signs_differ, b.binary(Op.NE, rest, 0))
    return s.cast(b.select(is_off, b.binary(Op.ADD, rest, divisor), rest), result)


@gives_value("FMod")
def _float_modulo(s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    b, x, y = s.b, s.value(lhs), s.value(rhs)
    return b.binary(Op.SUB, x, b.binary(Op.MUL, y, b.builtin("floor", b.binary(Op.DIV, x, y))))


@gives_value("QuantizeToF16")
def _quantize(s: Scope, result: Type, operand: int) -> Value:
    """SPIR-V flushes what f16 holds only as a denormal to zero. WGSL may keep it."""
    b, x = s.b, s.value(operand)
    is_tiny = b.binary(Op.LT, b.builtin("abs", x), _LEAST_NORMAL_F16)
    return b.select(is_tiny, b.binary(Op.MUL, x, 0), b.builtin("quantizeToF16", x))


@gives_value("OuterProduct")
def _outer_product(s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    column, row = s.value(lhs), s.value(rhs)
    if not isinstance(result, Matrix):
        raise IRError(f"the result is a matrix, not {result}")
    factors = [s.b.access(row, position(index)) for index in range(result.columns)]
    return s.b.construct(result, [s.b.binary(Op.MUL, column, factor) for factor in factors])


@gives_value("BitCount")
def _bit_count(s: Scope, result: Type, operand: int) -> Value:
    return s.convert(s.b.builtin("countOneBits", s.value(operand)), result)


@gives_value("BitFieldInsert")
def _insert_bits(s: Scope, result: Type, base: int, inserted: int, offset: int, count: int) -> Value:
    return s.b.builtin("insertBits", s.value(base), s.value(inserted), s.word(offset), s.word(count))


def _extract_bits(read: Reading, s: Scope, result: Type, base: int, offset: int, count: int) -> Value:
    return s.cast(s.b.builtin("extractBits", read(s, result, base), s.word(offset), s.word(count)), result)


def pair(s: Scope, result: Type, low: Value, high: Value) -> Value:
    if not (isinstance(result, Struct) and len(result.members) == 2):
        raise IRError(f"the result is a struct of two members, not {result}")
    first, second = result.members
    return s.b.construct(result, [s.cast(low, first.type), s.cast(high, second.type)])


@gives_value("IAddCarry")
def _add_with_carry(s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    x = s.unsigned(lhs)
    total = s.b.binary(Op.ADD, x, s.unsigned(rhs))
    return pair(s, result, total, s.b.convert(x.type, s.b.binary(Op.LT, total, x)))


@gives_value("ISubBorrow")
def _subtract_with_borrow(s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    x, y = s.unsigned(lhs), s.unsigned(rhs)
    return pair(s, result, s.b.binary(Op.SUB, x, y), s.b.convert(x.type, s.b.binary(Op.LT, x, y)))


def _high_product(b: Builder, x: Value, y: Value) -> Value:
    """Long multiplication in half words, so that no wider integer is needed."""
    half = integer_of(x.type).bits // 2

    def low(value: Value) -> Value:
        return b.binary(Op.AND, value, (1 << half) - 1)

    def high(value: Value) -> Value:
        return b.binary(Op.SHR, value, half)

    def multiply_add(first: Value, second: Value, addend: Value) -> Value:
        return b.binary(Op.ADD, b.binary(Op.MUL, first, second), addend)

    x_low, x_high, y_low, y_high = low(x), high(x), low(y), high(y)
    middle = multiply_add(x_high, y_low, high(b.binary(Op.MUL, x_low, y_low)))
    other_middle = multiply_add(x_low, y_high, low(middle))
    return multiply_add(x_high, y_high, b.binary(Op.ADD, high(middle), high(other_middle)))


def _multiply_extended(is_signed: bool, s: Scope, result: Type, lhs: int, rhs: int) -> Value:
    b, x, y = s.b, s.unsigned(lhs), s.unsigned(rhs)
    high: Value = b.call(s.globals.helper("high_product", [x.type] * 2, x.type, _high_product), x, y)
    # Read as unsigned, a negative factor is too large by one whole word, times the other factor.
    for negative, other in ((lhs, y), (rhs, x)) if is_signed else ():
        high = b.binary(Op.SUB, high, b.select(b.binary(Op.LT, s.signed(negative), 0), other, 0))
    return pair(s, result, b.binary(Op.MUL, x, y), high)


def _integer_dot(signs: str, s: Scope, result: Type, lhs: int, rhs: int, *_: int) -> Value:
    """`signs` has an "i" or a "u" for each operand. A 32-bit scalar stands for four 8-bit components."""
    b, element = s.b, integer_of(result)
    factors = [
        s.signed(id_) if sign == "i" else s.unsigned(id_) for sign, id_ in zip(signs, (lhs, rhs), strict=True)
    ]
    if all(isinstance(factor.type, Scalar) for factor in factors):
        words = [s.cast(factor, U32) for factor in factors]
        if signs[0] == signs[1]:
            return s.convert(b.builtin(f"dot4{signs[0].upper()}8Packed", *words), result)
        unpacked = b.builtin("unpack4xI8", words[0]), b.builtin("unpack4xU8", words[1])
        return s.convert(b.builtin("dot", unpacked[0], b.bitcast(Vector(I32, 4), unpacked[1])), result)
    return b.builtin("dot", *[s.convert(factor, with_scalar(factor.type, element)) for factor in factors])


def _saturating_dot(signs: str, s: Scope, result: Type, lhs: int, rhs: int, addend: int, *_: int) -> Value:
    b, element = s.b, integer_of(result)
    element = element.signed if "i" in signs else element.unsigned
    product, start = (
        s.cast(_integer_dot(signs, s, result, lhs, rhs), element),
        s.cast(s.value(addend), element),
    )
    total = b.binary(Op.ADD, start, product)
    is_negative = b.binary(Op.LT, product, 0)
    has_wrapped = b.binary(Op.NE, b.binary(Op.LT, total, start), is_negative)
    limit = b.select(is_negative, b.constant(element, element.min), element.max)
    return s.cast(b.select(has_wrapped, limit, total), result)


_DOT_SIGNS = {"SDot": "ii", "UDot": "uu", "SUDot": "iu"}
VALUE_READERS |= {
    "BitFieldSExtract": partial(_extract_bits, as_signed),
    "BitFieldUExtract": partial(_extract_bits, as_unsigned),
    "UMulExtended": partial(_multiply_extended, False),
    "SMulExtended": partial(_multiply_extended, True),
    **{opcode: partial(_integer_dot, signs) for opcode, signs in _DOT_SIGNS.items()},
    **{f"{opcode}AccSat": partial(_saturating_dot, signs) for opcode, signs in _DOT_SIGNS.items()},
}
