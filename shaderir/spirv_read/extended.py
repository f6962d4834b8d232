"""The extended instruction sets: GLSL.std.450, and the non-semantic ones, which do nothing."""

from collections.abc import Callable
from functools import partial

from shaderir.core.types import I32, Matrix, Scalar, Struct, Type, Vector, with_scalar
from shaderir.ir import Builder, IRError, Op, Value
from shaderir.spirv_format.grammar import name_of
from shaderir.spirv_read.arithmetic import (
    Reading,
    as_it_is,
    as_result,
    as_signed,
    as_unsigned,
    call_builtin,
    pair,
)
from shaderir.spirv_read.composites import element_of
from shaderir.spirv_read.memory import store
from shaderir.spirv_read.scope import Scope, reads

_SAME_NAME = """Acos Acosh Asin Asinh Atan Atan2 Atanh Ceil Cos Cosh Cross Degrees Determinant Distance Exp
Exp2 Floor Fma Fract InverseSqrt Length Log Log2 Pow Radians Round Sin Sinh Sqrt Step Tan Tanh Trunc"""
_PACKINGS = {
    "Snorm4x8": "4x8snorm",
    "Unorm4x8": "4x8unorm",
    "Snorm2x16": "2x16snorm",
    "Unorm2x16": "2x16unorm",
    "Half2x16": "2x16float",
}
_READINGS: dict[str, Reading] = {"F": as_it_is, "N": as_it_is, "S": as_signed, "U": as_unsigned}
_BUILTINS: dict[str, tuple[str, Reading]] = {
    **{name: (name[0].lower() + name[1:], as_it_is) for name in _SAME_NAME.split()},
    **{
        kind + name: (name.lower(), read)
        for kind, read in _READINGS.items()
        for name in ("Abs", "Sign", "Min", "Max", "Clamp")
    },
    **{f"Pack{name}": (f"pack{form}", as_it_is) for name, form in _PACKINGS.items()},
    **{f"Unpack{name}": (f"unpack{form}", as_unsigned) for name, form in _PACKINGS.items()},
    "RoundEven": ("round", as_it_is),
    "FMix": ("mix", as_it_is),
    "SmoothStep": ("smoothstep", as_it_is),
    "FindILsb": ("firstTrailingBit", as_result),
    "FindSMsb": ("firstLeadingBit", as_signed),
    "FindUMsb": ("firstLeadingBit", as_unsigned),
}


@reads("ExtInst", "ExtInstWithForwardRefsKHR")
def _extended(s: Scope, type_id: int, id_: int, set_id: int, number: int, *operands: int) -> None:
    instruction_set = s.globals.sections.instruction_sets.get(set_id, f"%{set_id}")
    if instruction_set.startswith("NonSemantic."):
        return
    if instruction_set != "GLSL.std.450":
        raise IRError(f"the instruction set {instruction_set!r} cannot be read into the IR")
    name, result = name_of("GLSL", number), s.types.value_type(type_id)
    if name in _BUILTINS:
        value = call_builtin(*_BUILTINS[name], s, result, *operands)
    elif name not in _OTHERS:
        raise IRError(f"GLSL.std.450's {name} cannot be read into the IR")
    elif len(operands) != _OTHERS[name][0]:
        raise IRError(f"{name} takes {_OTHERS[name][0]} operands, not {len(operands)}")
    else:
        value = _OTHERS[name][1](s, result, *operands)
    s.define(id_, result, value)


def _geometric(name: str, s: Scope, result: Type, *operands: int) -> Value:
    """WGSL has these for vectors only. A scalar is a vector along the first axis."""
    values = [s.value(operand) for operand in operands]
    if not isinstance(result, Scalar):
        return s.b.builtin(name, *values)
    ratio = [values.pop()] if name == "refract" else []
    vectors = [s.b.construct(Vector(result, 2), [value, 0]) for value in values]
    return element_of(s.b, s.b.builtin(name, *vectors, *ratio), 0)


def _split(name: str, s: Scope, operand: int) -> list[Value]:
    both = s.b.builtin(name, s.value(operand))
    return [element_of(s.b, both, index) for index in range(2)]


def _split_to_struct(name: str, s: Scope, result: Type, operand: int) -> Value:
    first, second = _split(name, s, operand)
    if isinstance(result, Struct):
        second = s.convert(second, result.members[-1].type)
    return pair(s, result, first, second)


def _split_to_pointer(name: str, s: Scope, result: Type, operand: int, pointer: int) -> Value:
    (first, second), place = _split(name, s, operand), s.place(pointer)
    store(s, place, s.convert(second, place.type))
    return first


def _ldexp(s: Scope, result: Type, fraction: int, exponent: int) -> Value:
    power = s.signed(exponent)
    return s.b.builtin("ldexp", s.value(fraction), s.convert(power, with_scalar(power.type, I32)))


def _inverse(s: Scope, result: Type, operand: int) -> Value:
    if not (isinstance(result, Matrix) and result.columns == result.rows):
        raise IRError(f"only a square matrix has an inverse, not {result}")
    return s.b.call(s.globals.helper("inverse", [result], result, _by_cofactors), s.value(operand))


def _by_cofactors(b: Builder, matrix: Value) -> Value:
    type_ = matrix.type
    assert isinstance(type_, Matrix)
    side = range(type_.columns)
    entries = [[b.access(matrix, column, row) for row in side] for column in side]

    def cofactor(column: int, row: int) -> Value:
        rest = [entries[c][r] for c in side if c != column for r in side if r != row]
        minor: Value = rest[0]
        if len(rest) > 1:
            minor = b.builtin(
                "determinant", b.construct(Matrix(type_.element, len(side) - 1, len(side) - 1), rest)
            )
        return b.unary(Op.NEG, minor) if (column + row) % 2 else minor

    adjugate = b.construct(type_, [cofactor(row, column) for column in side for row in side])
    return b.binary(Op.MUL, adjugate, b.binary(Op.DIV, 1, b.builtin("determinant", matrix)))


# The number of operands, and the reader.
_OTHERS: dict[str, tuple[int, Callable[..., Value]]] = {
    "Normalize": (1, partial(_geometric, "normalize")),
    "Reflect": (2, partial(_geometric, "reflect")),
    "Refract": (3, partial(_geometric, "refract")),
    "FaceForward": (3, partial(_geometric, "faceForward")),
    "Modf": (2, partial(_split_to_pointer, "modf")),
    "Frexp": (2, partial(_split_to_pointer, "frexp")),
    "ModfStruct": (1, partial(_split_to_struct, "modf")),
    "FrexpStruct": (1, partial(_split_to_struct, "frexp")),
    "Ldexp": (2, _ldexp),
    "MatrixInverse": (1, _inverse),
    "PackDouble2x32": (1, as_result),
    "UnpackDouble2x32": (1, as_result),
}
