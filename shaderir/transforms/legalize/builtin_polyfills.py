"""Builtins that SPIR-V lacks, or defines for fewer operands than WGSL does."""

from collections.abc import Callable
from functools import partial, reduce

from shaderir import ir
from shaderir.core.types import (
    BOOL,
    FLOATS,
    I32,
    INTEGERS,
    U32,
    Atomic,
    Pointer,
    Scalar,
    Vector,
    component_of,
    scalar_of,
)
from shaderir.ir import Builder, Builtin, Op, Value
from shaderir.transforms.editing.lowering import unsigned
from shaderir.transforms.rewriter import rewrite

_BYTES = Vector(U32, 4)


@rewrite("builtin-polyfills", on=Builtin)
def builtin_polyfills(inst: Builtin, b: Builder) -> Value | None:
    """Writes such builtins as clamp, integer dot, extractBits and pack4xI8 with those that SPIR-V has."""
    polyfill = _POLYFILLS.get(inst.builtin)
    return polyfill(b, inst, *inst.operands) if polyfill else None


def _clamp(b: Builder, value: Value, low: Value | float, high: Value | float) -> Value:
    """SPIR-V's own is undefined where low > high."""
    return b.builtin("min", b.builtin("max", value, low), high)


def _smoothstep(b: Builder, inst: Builtin, low: Value, high: Value, x: Value) -> Value:
    """SPIR-V's own is undefined for falling edges."""
    t = _clamp(b, b.binary(Op.DIV, b.binary(Op.SUB, x, low), b.binary(Op.SUB, high, low)), 0, 1)
    return b.binary(Op.MUL, b.binary(Op.MUL, t, t), b.binary(Op.SUB, 3, b.binary(Op.MUL, 2, t)))


def _fold_components(b: Builder, op: Op, vector: Value) -> Value:
    assert isinstance(vector.type, Vector)
    components: list[Value] = [b.access(vector, index) for index in range(vector.type.size)]
    return reduce(partial(b.binary, op), components)


def _dot(b: Builder, inst: Builtin, lhs: Value, rhs: Value) -> Value | None:
    return _fold_components(b, Op.ADD, b.binary(Op.MUL, lhs, rhs)) if inst.type in INTEGERS else None


def _count_leading_zeros(b: Builder, inst: Builtin, value: Value) -> Value:
    return b.bitcast(inst.type, b.binary(Op.SUB, 31, b.builtin("firstLeadingBit", unsigned(b, value))))


def _count_trailing_zeros(b: Builder, inst: Builtin, value: Value) -> Value:
    return b.bitcast(inst.type, b.builtin("min", b.builtin("firstTrailingBit", unsigned(b, value)), 32))


def _bit_field(b: Builder, inst: Builtin, *arguments: Value) -> Value:
    *values, offset, count = arguments
    offset = b.builtin("min", offset, 32)
    count = b.builtin("min", count, b.binary(Op.SUB, 32, offset))
    extract = "BitFieldSExtract" if scalar_of(inst.type) is I32 else "BitFieldUExtract"
    return b.intrinsic(extract if len(values) == 1 else "BitFieldInsert", *values, offset, count)


def _unpack_bytes(b: Builder, word: Value, scalar: Scalar) -> Value:
    at_top = b.binary(Op.SHL, b.splat(word, _BYTES), b.constant(_BYTES, (24, 16, 8, 0)))
    return b.binary(Op.SHR, b.bitcast(Vector(scalar, 4), at_top), 24)


def _pack_bytes(b: Builder, vector: Value) -> Value:
    low_bytes = b.binary(Op.AND, unsigned(b, vector), 0xFF)
    return _fold_components(b, Op.OR, b.binary(Op.SHL, low_bytes, b.constant(_BYTES, (0, 8, 16, 24))))


def _dot_bytes(b: Builder, inst: Builtin, lhs: Value, rhs: Value) -> Value | None:
    assert isinstance(inst.type, Scalar)
    return _dot(b, inst, _unpack_bytes(b, lhs, inst.type), _unpack_bytes(b, rhs, inst.type))


def _uniform_load(b: Builder, inst: Builtin, pointer: Value) -> Value:
    assert isinstance(pointer.type, Pointer)
    b.builtin("workgroupBarrier")
    value = b.builtin("atomicLoad", pointer) if isinstance(pointer.type.store, Atomic) else b.load(pointer)
    b.builtin("workgroupBarrier")
    return value


def _quantize(b: Builder, inst: Builtin, value: Value) -> Value | None:
    """SPIR-V's own takes vectors, but NVIDIA's drivers have crashed on them."""
    if not isinstance(value.type, Vector):
        return None
    components = [b.builtin(inst.builtin, b.access(value, index)) for index in range(value.type.size)]
    return b.construct(value.type, components)


def _unsigned_lane(b: Builder, inst: Builtin, value: Value, lane: Value) -> Value | None:
    return b.builtin(inst.builtin, value, unsigned(b, lane)) if lane.type is I32 else None


def _atomic_subtract(b: Builder, inst: Builtin, pointer: Value, value: Value) -> Value | None:
    """SPIR-V adds floats atomically, but does not subtract them."""
    return b.builtin("atomicAdd", pointer, b.unary(Op.NEG, value)) if inst.type in FLOATS else None


def _multiply(b: Builder, inst: Builtin, left: Value, right: Value) -> Value:
    return b.builtin("subgroupMatrixMultiplyAccumulate", left, right, ir.Constant.zero(inst.type))


# Each takes the builder, the call and its arguments, and returns None where SPIR-V's own will do.
_POLYFILLS: dict[str, Callable[..., Value | None]] = {
    "abs": lambda b, inst, value: value if component_of(inst.type).is_unsigned else None,
    "all": lambda b, inst, value: value if value.type is BOOL else None,
    "any": lambda b, inst, value: value if value.type is BOOL else None,
    "clamp": lambda b, inst, value, low, high: _clamp(b, value, low, high),
    "saturate": lambda b, inst, value: _clamp(b, value, 0, 1),
    "smoothstep": _smoothstep,
    "dot": _dot,
    "countLeadingZeros": _count_leading_zeros,
    "countTrailingZeros": _count_trailing_zeros,
    "extractBits": _bit_field,
    "insertBits": _bit_field,
    "dot4I8Packed": _dot_bytes,
    "dot4U8Packed": _dot_bytes,
    "pack4xI8": lambda b, inst, vector: _pack_bytes(b, vector),
    "pack4xU8": lambda b, inst, vector: _pack_bytes(b, vector),
    "pack4xI8Clamp": lambda b, inst, vector: _pack_bytes(b, _clamp(b, vector, -128, 127)),
    "pack4xU8Clamp": lambda b, inst, vector: _pack_bytes(b, b.builtin("min", vector, 255)),
    "unpack4xI8": lambda b, inst, word: _unpack_bytes(b, word, I32),
    "unpack4xU8": lambda b, inst, word: _unpack_bytes(b, word, U32),
    "quantizeToF16": _quantize,
    "atomicSub": _atomic_subtract,
    "workgroupUniformLoad": _uniform_load,
    "subgroupBroadcast": _unsigned_lane,
    "subgroupShuffle": _unsigned_lane,
    "quadBroadcast": _unsigned_lane,
    "subgroupMatrixMultiply": _multiply,
}
