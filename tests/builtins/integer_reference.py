"""WGSL's integer operations, conversions and packing, written from the specification alone."""

import math
import operator
import struct

from tests.builtins.float_reference import require, to_half
from tests.builtins.reals import FORMATS, NoResult, Real, Unspecified

WIDTHS = {f"{sign}{width}": width for width in (32, 64, 16, 8) for sign in "iu"} | {"int": 64}
RANGES = {
    kind: (0, 2**width - 1) if kind[0] == "u" else (-(2 ** (width - 1)), 2 ** (width - 1) - 1)
    for kind, width in WIDTHS.items()
}
SINGLE = Real(FORMATS["f32"], 0)


class OnlyAtRunTime(Exception):
    """An error in a const-expression, with a defined result at run time."""

    def __init__(self, result):
        self.result = result


def defined(result, allowed_in_const):
    if not allowed_in_const:
        raise OnlyAtRunTime(result)
    return result


def wrap(kind, n):
    low, high = RANGES[kind]
    require(kind != "int" or low <= n <= high)
    return (n - low) % (high - low + 1) + low


def signed(n, width):
    return n - (n >> (width - 1) << width)


def quotient(kind, a, b):
    if b == 0 or (a == RANGES[kind][0] and b == -1):
        raise OnlyAtRunTime(a)
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def remainder(kind, a, b):
    try:
        return a - b * quotient(kind, a, b)
    except OnlyAtRunTime:
        raise OnlyAtRunTime(0) from None


def shift_left(kind, a, b):
    if kind == "int":
        require(b < 64, Unspecified)
        return wrap(kind, a << b)
    return defined(wrap(kind, a << b % WIDTHS[kind]), b < WIDTHS[kind] and wrap(kind, a << b) == a << b)


def shift_right(kind, a, b):
    require(kind != "int" or b < 64, Unspecified)
    return a >> b if kind == "int" else defined(a >> b % WIDTHS[kind], b < WIDTHS[kind])


def negated(kind, a):
    require((kind, a) != ("int", -(2**63)), Unspecified)
    return wrap(kind, -a)


def bits(kind, a):
    """The most significant first."""
    return format(a % 2 ** WIDTHS[kind], f"0{WIDTHS[kind]}b")


def on_bits(function):
    return lambda kind, a: wrap(kind, function(bits(kind, a)))


def first_leading_bit(kind, a):
    found = bits(kind, a).find("0" if a < 0 else "1")
    return wrap(kind, WIDTHS[kind] - 1 - found if found >= 0 else -1)


def extract_bits(kind, a, offset, count):
    start = min(offset, WIDTHS[kind])
    width = min(count, WIDTHS[kind] - start)
    field = (a >> start) % 2**width
    return defined(
        signed(field, width) if kind[0] == "i" and width else field, offset + count <= WIDTHS[kind]
    )


def insert_bits(kind, a, new, offset, count):
    start = min(offset, WIDTHS[kind])
    mask = 2 ** min(count, WIDTHS[kind] - start) - 1 << start
    return defined(wrap(kind, a & ~mask | new << start & mask), offset + count <= WIDTHS[kind])


def dot(kind, a, b):
    result = 0
    for x, y in zip(a, b, strict=True):
        result = wrap(kind, result + wrap(kind, x * y))
    return result


def wrapping(function):
    return lambda kind, *arguments: wrap(kind, function(*arguments))


ARITHMETIC = {
    "+": wrapping(operator.add),
    "-": wrapping(operator.sub),
    "*": wrapping(operator.mul),
    "/": quotient,
    "%": remainder,
}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
COMPONENTWISE = {
    "abs": (1, lambda kind, a: negated(kind, a) if a < 0 else a),
    "clamp": (3, lambda kind, e, low, high: defined(min(max(e, low), high), low <= high)),
    "max": (2, wrapping(max)),
    "min": (2, wrapping(min)),
}
ON_BITS = {
    "countLeadingZeros": on_bits(lambda text: len(text) - len(text.lstrip("0"))),
    "countOneBits": on_bits(lambda text: text.count("1")),
    "countTrailingZeros": on_bits(lambda text: len(text) - len(text.rstrip("0"))),
    "firstLeadingBit": first_leading_bit,
    "firstTrailingBit": on_bits(lambda text: text[::-1].find("1")),
    "reverseBits": on_bits(lambda text: int(text[::-1], 2)),
}


def convert(source, target, x):
    """`target(x)`."""
    value = x.low if isinstance(x, Real) else x
    if target == "bool":
        return value != 0
    if target in FORMATS:
        form = FORMATS[target]
        require(abs(value) < 2 ** (form.bias + 1))
        return Real(form, 0).around(value)
    low, high = RANGES[target]
    if source in FORMATS:
        # The nearest integer that both types can hold.
        lost = max(high.bit_length() - FORMATS[source].precision, 0)
        return min(max(math.trunc(value), low), high >> lost << lost)
    require(source != "int" or low <= value <= high)
    return wrap(target, int(value))


CODES = {  # Those of the `struct` module.
    "i8": "b",
    "i16": "h",
    "i32": "i",
    "i64": "q",
    "u8": "B",
    "u16": "H",
    "u32": "I",
    "u64": "Q",
    "f16": "e",
    "f32": "f",
    "f64": "d",
}


def bitcast(source, target, values):
    data = struct.pack(f"<{len(values)}{CODES[source]}", *(getattr(x, "low", x) for x in values))
    results = [value for (value,) in struct.iter_unpack("<" + CODES[target], data)]
    if target not in FORMATS:
        return results
    require(all(map(math.isfinite, results)), NoResult)
    return [Real(FORMATS[target], 0).around(value) for value in results]


def bitcast_abstract(n):
    # The specification refuses negative numbers, but Tint takes those of i32, and shaders rely on it.
    return n % 2**32 if -(2**31) <= n < 0 else convert("int", "u32", n)


def fields(word, width, is_signed):
    parts = [word >> shift & 2**width - 1 for shift in range(0, 32, width)]
    return [signed(part, width) for part in parts] if is_signed else parts


def packed(parts):
    width = 32 // len(parts)
    return sum(part % 2**width << width * i for i, part in enumerate(parts))


def pack_normalized(scale, low):
    def pack(v):
        scaled = [(x.around(min(1, max(low, x.low))) * scale + 0.5).through(math.floor) for x in v]
        require(all(x.low == x.high for x in scaled), Unspecified)
        return packed([int(x.low) for x in scaled])

    return pack


def unpack_normalized(width, scale, low):
    return lambda word: [SINGLE.around(max(n / scale, low), ulps=3) for n in fields(word, width, low < 0)]


def pack_halves(v):
    halves = [to_half(x) for x in v]
    require(all(x.low == x.high for x in halves), Unspecified)
    return bitcast("f16", "u32", [math.copysign(h.low, x.low) for h, x in zip(halves, v, strict=True)])[0]


def packed_dot(is_signed):
    return lambda a, b: sum(map(operator.mul, fields(a, 8, is_signed), fields(b, 8, is_signed)))


# Name: the kind and width of each parameter, those of the result, and the function.
PACKING = {
    "pack4x8snorm": ([("f32", 4)], ("u32",), pack_normalized(127, -1)),
    "pack4x8unorm": ([("f32", 4)], ("u32",), pack_normalized(255, 0)),
    "pack2x16snorm": ([("f32", 2)], ("u32",), pack_normalized(32767, -1)),
    "pack2x16unorm": ([("f32", 2)], ("u32",), pack_normalized(65535, 0)),
    "pack2x16float": ([("f32", 2)], ("u32",), pack_halves),
    "pack4xI8": ([("i32", 4)], ("u32",), packed),
    "pack4xU8": ([("u32", 4)], ("u32",), packed),
    "pack4xI8Clamp": ([("i32", 4)], ("u32",), lambda v: packed([min(max(n, -128), 127) for n in v])),
    "pack4xU8Clamp": ([("u32", 4)], ("u32",), lambda v: packed([min(n, 255) for n in v])),
    "unpack4x8snorm": ([("u32",)], ("f32", 4), unpack_normalized(8, 127, -1)),
    "unpack4x8unorm": ([("u32",)], ("f32", 4), unpack_normalized(8, 255, 0)),
    "unpack2x16snorm": ([("u32",)], ("f32", 2), unpack_normalized(16, 32767, -1)),
    "unpack2x16unorm": ([("u32",)], ("f32", 2), unpack_normalized(16, 65535, 0)),
    "unpack2x16float": ([("u32",)], ("f32", 2), lambda word: bitcast("u32", "f16", [word])),
    "unpack4xI8": ([("u32",)], ("i32", 4), lambda word: fields(word, 8, True)),
    "unpack4xU8": ([("u32",)], ("u32", 4), lambda word: fields(word, 8, False)),
    "dot4I8Packed": ([("u32",)] * 2, ("i32",), packed_dot(True)),
    "dot4U8Packed": ([("u32",)] * 2, ("u32",), packed_dot(False)),
}
