"""The evaluator against Python's own integers, and against values worked out from the spec."""

import itertools

import numpy as np
import pytest

from shaderir.core import builtins
from shaderir.core.builtins.table import TABLE
from shaderir.core.operators import Op
from shaderir.core.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    F16,
    F32,
    I32,
    U32,
    Matrix,
    Vector,
    scalar_of,
    shape_of,
)

AI, AF = ABSTRACT_INT, ABSTRACT_FLOAT
EDGES = [0, 1, 2, 7, 31, 32, 33, 0x12345678, 2**31 - 1, 2**31, 2**32 - 7, 2**32 - 1]


def call(name, *arguments, strict):
    overload = builtins.resolve(name, tuple(type_ for type_, _ in arguments))
    data = [np.array(value, scalar_of(type_).dtype) for type_, value in arguments]
    return builtins.evaluate(name, overload, data, strict=strict)


def bits(x):
    return f"{x % 2**32:032b}"


def quotient(a, b):
    return a if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def field(e, offset, count, signed):
    taken = bits(e)[::-1][offset : offset + count][::-1] or "0"
    return int(taken, 2) - (signed and taken[0] == "1") * 2 ** len(taken)


def inserted(e, new, offset, count):
    low, wanted = bits(e)[::-1], bits(new)[::-1][:count]
    return int((low[:offset] + wanted + low[offset + count :])[:32][::-1], 2)


@pytest.mark.parametrize("scalar", [I32, U32])
@pytest.mark.parametrize(
    ("name", "signature", "reference"),
    [
        (Op.MUL, "TT", lambda a, b: a * b),
        (Op.DIV, "TT", quotient),
        (Op.REM, "TT", lambda a, b: b and a - b * quotient(a, b)),
        (Op.SHL, "Tu", lambda a, b: a << b % 32),
        (Op.SHR, "Tu", lambda a, b: a >> b % 32),
        ("countOneBits", "T", lambda e: bits(e).count("1")),
        ("countLeadingZeros", "T", lambda e: (bits(e) + "1").index("1")),
        ("countTrailingZeros", "T", lambda e: (bits(e)[::-1] + "1").index("1")),
        ("firstLeadingBit", "T", lambda e: e.bit_length() - 1 if e >= 0 else (~e).bit_length() - 1),
        ("firstTrailingBit", "T", lambda e: bits(e)[::-1].find("1")),
        ("reverseBits", "T", lambda e: int(bits(e)[::-1], 2)),
        ("extractBits", "Tuu", field),
        ("insertBits", "TTuu", inserted),
    ],
)
def test_integer_edges_at_run_time(scalar, name, signature, reference):
    types = [scalar if letter == "T" else U32 for letter in signature]
    rows = list(itertools.product(*[np.array(EDGES).astype(type_.dtype).tolist() for type_ in types]))
    result = call(name, *zip(types, zip(*rows, strict=True), strict=True), strict=False)
    extra = [scalar is I32] * (name == "extractBits")
    assert result.astype(np.uint32).tolist() == [reference(*row, *extra) % 2**32 for row in rows]


def test_every_overload_gives_its_type_with_and_without_lanes():
    real = ABSTRACT_FLOAT  # A form proposes all its scalars for an abstract argument.
    shapes = [real, *[Vector(real, n) for n in (2, 3, 4)], Matrix(real, 3, 3), Matrix(real, 2, 3)]
    guesses = [guess for count in range(1, 4) for guess in itertools.product(shapes, repeat=count)]
    guesses += [(shape, shape, real, real) for shape in shapes]
    random = np.random.default_rng(0)
    for name, entry in TABLE.items():
        overloads = {found for form in entry.forms for guess in guesses for found in form.propose(guess, ())}
        assert overloads or not entry.const
        for overload in sorted(overloads, key=str) if entry.const else ():
            lanes = [
                (random.random((2, *shape_of(p))) * 9).astype(scalar_of(p).dtype) for p in overload.parameters
            ]
            together = builtins.evaluate(name, overload, lanes, strict=False)
            alone = builtins.evaluate(name, overload, [x[1, ...] for x in lanes], strict=False)
            if isinstance(alone, tuple):
                parts = zip(overload.result.members, together, alone, strict=True)
            else:
                parts = [(None, together, alone)]
            for member, many, one in parts:
                type_ = member.type if member else overload.result
                assert (one.dtype, one.shape) == (scalar_of(type_).dtype, shape_of(type_)), (name, overload)
                assert np.allclose(many[1], one, equal_nan=True), (name, overload)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        (Op.ADD, [(I32, 2**31 - 1), (I32, 1)], -(2**31)),
        (Op.SHL, [(AI, 1), (U32, 62)], 2**62),
        (Op.SHR, [(AI, -5), (U32, 100)], -1),
        (Op.REM, [(F32, -7.5), (F32, 2)], -1.5),
        (Op.REM, [(F16, 65504), (F16, 31)], 1),
        (Op.MUL, [(Matrix(F32, 2, 3), [[1, 2, 3], [4, 5, 6]]), (Vector(F32, 2), [1, 10])], [41, 52, 63]),
        ("determinant", [(Matrix(F32, 3, 3), [[2, 0, 1], [1, 3, 2], [1, 1, 4]])], 18),
        ("round", [(Vector(F32, 3), [0.5, 1.5, -2.5])], [0, 2, -2]),
        ("smoothstep", [(F32, 1), (F32, 0), (F32, 0.25)], 0.84375),
        ("refract", [(Vector(F32, 2), [1, 0]), (Vector(F32, 2), [0, 1]), (F32, 2)], [0, 0]),
        ("pack4x8snorm", [(Vector(F32, 4), [1, -2, 0.5, 0])], 0x0040817F),
        ("pack2x16float", [(Vector(F32, 2), [1, -2])], 0xC0003C00),
        ("unpack4x8snorm", [(U32, 0x00817F80)], [-1, 1, -1, 0]),
        ("pack4xI8Clamp", [(Vector(I32, 4), [-200, 200, -1, 0])], 0x00FF7F80),
        ("dot4I8Packed", [(U32, 0x80808080), (U32, 0x7F7F7F7F)], -65024),
    ],
)
def test_values(name, arguments, expected):
    assert call(name, *arguments, strict=True).tolist() == expected


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        (Op.MUL, [(AI, 2**32), (AI, 2**31)], r"4294967296 \* 2147483648 overflows abstract-int"),
        (Op.DIV, [(I32, -(2**31)), (I32, -1)], "overflows i32"),
        (Op.REM, [(Vector(U32, 2), [1, 2]), (U32, 0)], "division by zero"),
        (Op.SHL, [(I32, 1), (U32, 31)], "1 << 31 overflows i32"),
        (Op.SHL, [(AI, -1), (U32, 64)], "overflows abstract-int"),
        (Op.SHR, [(U32, 1), (U32, 32)], "cannot shift by 32"),
        (Op.ADD, [(F16, 60000), (F16, 60000)], "cannot be represented as f16"),
        ("normalize", [(Vector(AF, 2), [1e300, 1e300])], "cannot be represented"),
        ("sqrt", [(F32, -1)], r"sqrt\(-1.0\) has no value: the argument must be at least 0"),
        ("clamp", [(I32, 0), (I32, 2), (I32, 1)], r"low \(2\) is greater"),
        ("extractBits", [(U32, 0), (U32, 2**32 - 1), (U32, 2)], "more than the 32 bits"),
        ("ldexp", [(F16, 0), (I32, 17)], "at most 16"),
        ("quantizeToF16", [(F32, 65505)], "cannot be represented as f16"),
    ],
)
def test_errors_are_only_for_constant_expressions(name, arguments, message):
    with pytest.raises(builtins.EvaluationError, match=message):
        call(name, *arguments, strict=True)
    call(name, *arguments, strict=False)


def test_a_known_divisor_is_checked_alone_only_for_integers():
    builtins.check_constant_arguments(Op.DIV, builtins.resolve(Op.DIV, (F32, F32)), [None, np.array(0, "f4")])
    with pytest.raises(builtins.EvaluationError):
        builtins.check_constant_arguments(
            Op.DIV, builtins.resolve(Op.DIV, (I32, I32)), [None, np.array(0, "i4")]
        )


@pytest.mark.parametrize(
    ("source", "value", "target", "expected"),
    [
        (F32, 1e20, U32, 4294967040),
        (F32, 1e20, I32, 2147483520),
        (F32, -1e20, I32, -(2**31)),
        (F32, -3.9, I32, -3),
        (F16, np.inf, I32, 65504),
        (AF, 1e20, U32, 2**32 - 1),
        (I32, -1, U32, 2**32 - 1),
        (F32, -0.0, BOOL, False),
    ],
)
def test_conversions(source, value, target, expected):
    assert builtins.convert(np.array(value, source.dtype), source, target, strict=True) == expected


@pytest.mark.parametrize(
    ("source", "value", "target"), [(AI, -1, U32), (AI, 2**31, I32), (AF, 1e39, F32), (U32, 65505, F16)]
)
def test_conversions_out_of_range(source, value, target):
    with pytest.raises(builtins.EvaluationError, match=f"cannot be represented as {target}"):
        builtins.convert(np.array(value, source.dtype), source, target, strict=True)


def test_bitcast():
    words = np.array([0xC0003C00, 0x7C00], np.uint32)
    assert builtins.bitcast(words, U32, Vector(F16, 2), strict=False).tolist() == [[1, -2], [np.inf, 0]]
    with pytest.raises(builtins.EvaluationError, match="gives inf"):
        builtins.bitcast(words[1, ...], U32, Vector(F16, 2), strict=True)
