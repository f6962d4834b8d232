"""Vulkan counts, finds, reverses, extracts and inserts bits only in 32-bit integers."""

from collections.abc import Callable

from shaderir.core.types import I32, U32, Scalar, component_of, with_scalar
from shaderir.ir import Builder, Builtin, Op, Value
from shaderir.transforms.editing.lowering import unsigned
from shaderir.transforms.rewriter import rewrite


@rewrite("bit-widths", on=Builtin)
def bit_widths(inst: Builtin, b: Builder) -> Value | None:
    """Writes the bit builtins of 8-, 16- and 64-bit integers with shifts and the builtins of u32."""
    if inst.builtin not in _POLYFILLS or component_of(inst.type).bits == 32:
        return None
    return b.convert(inst.type, _POLYFILLS[inst.builtin](b, component_of(inst.type), *inst.operands))


def _words(b: Builder, value: Value) -> list[Value]:
    """The bits as u32s, the low word first. A narrow integer is one word, filled up with zeros."""
    bits = unsigned(b, value)
    parts = [bits, b.binary(Op.SHR, bits, 32)] if component_of(value.type).bits == 64 else [bits]
    return [b.convert(with_scalar(value.type, U32), part) for part in parts]


def _signed(b: Builder, position: Value) -> Value:
    """A position of all ones means "no such bit". As -1 it stays all ones in any width."""
    return b.bitcast(with_scalar(position.type, I32), position)


def _position(b: Builder, builtin: str, words: list[Value]) -> Value:
    """Where firstLeadingBit or firstTrailingBit finds a bit, as a u32."""
    positions = [b.builtin(builtin, word) for word in words]
    if len(words) == 1:
        return positions[0]
    in_low, in_high = positions[0], b.binary(Op.OR, positions[1], 32)
    if builtin == "firstLeadingBit":
        return b.select(b.binary(Op.EQ, words[1], 0), in_low, in_high)
    return b.select(b.binary(Op.EQ, words[0], 0), in_high, in_low)


def _count_ones(b: Builder, scalar: Scalar, value: Value) -> Value:
    low, *high = [b.builtin("countOneBits", word) for word in _words(b, value)]
    return b.binary(Op.ADD, low, high[0]) if high else low


def _reverse(b: Builder, scalar: Scalar, value: Value) -> Value:
    words = [b.builtin("reverseBits", word) for word in _words(b, value)]
    if len(words) == 1:
        return b.binary(Op.SHR, words[0], 32 - scalar.bits)
    high, low = [b.convert(value.type, word) for word in words]
    return b.binary(Op.OR, b.binary(Op.SHL, high, 32), low)


def _first_leading(b: Builder, scalar: Scalar, value: Value) -> Value:
    if scalar.is_signed:  # In a negative number it is the highest zero that counts.
        value = b.binary(Op.XOR, value, b.binary(Op.SHR, value, scalar.bits - 1))
    return _signed(b, _position(b, "firstLeadingBit", _words(b, value)))


def _first_trailing(b: Builder, scalar: Scalar, value: Value) -> Value:
    return _signed(b, _position(b, "firstTrailingBit", _words(b, value)))


def _leading_zeros(b: Builder, scalar: Scalar, value: Value) -> Value:
    return b.binary(Op.SUB, scalar.bits - 1, _position(b, "firstLeadingBit", _words(b, value)))


def _trailing_zeros(b: Builder, scalar: Scalar, value: Value) -> Value:
    return b.builtin("min", _position(b, "firstTrailingBit", _words(b, value)), scalar.bits)


def _field(b: Builder, scalar: Scalar, offset: Value, count: Value) -> tuple[Value, Value, Value]:
    """The clamped offset, the number of bits outside the field, and whether the field is empty."""
    offset = b.builtin("min", offset, scalar.bits)
    count = b.builtin("min", count, b.binary(Op.SUB, scalar.bits, offset))
    return offset, b.binary(Op.SUB, scalar.bits, count), b.binary(Op.EQ, count, 0)


def _shift(b: Builder, op: Op, value: Value, count: Value) -> Value:
    return b.binary(op, value, b.splat(count, value.type))


def _extract(b: Builder, scalar: Scalar, value: Value, offset: Value, count: Value) -> Value:
    offset, outside, empty = _field(b, scalar, offset, count)
    at_top = _shift(b, Op.SHL, value, b.binary(Op.SUB, outside, offset))
    return b.select(empty, b.constant(value.type, 0), _shift(b, Op.SHR, at_top, outside))


def _insert(b: Builder, scalar: Scalar, value: Value, new: Value, offset: Value, count: Value) -> Value:
    offset, outside, empty = _field(b, scalar, offset, count)
    ones = b.constant(scalar.unsigned, scalar.unsigned.max)
    mask = b.bitcast(scalar, b.binary(Op.SHL, b.binary(Op.SHR, ones, outside), offset))
    changes = b.binary(Op.XOR, value, _shift(b, Op.SHL, new, offset))
    inserted = b.binary(Op.XOR, value, b.binary(Op.AND, changes, b.splat(mask, value.type)))
    return b.select(empty, value, inserted)


# Each takes the builder, the call's scalar type and its arguments. The caller converts its result.
_POLYFILLS: dict[str, Callable[..., Value]] = {
    "countOneBits": _count_ones,
    "reverseBits": _reverse,
    "firstLeadingBit": _first_leading,
    "firstTrailingBit": _first_trailing,
    "countLeadingZeros": _leading_zeros,
    "countTrailingZeros": _trailing_zeros,
    "extractBits": _extract,
    "insertBits": _insert,
}
