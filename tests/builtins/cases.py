"""Every overload of every operator, conversion and pure builtin, each with its reference.

A type is a tuple: a kind of scalar, then a vector's size or a matrix's columns and rows.
The kinds "int" and "float" are the abstract ones.
"""

import math
import operator
import struct
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from tests.builtins import float_reference as floats
from tests.builtins import integer_reference as integers
from tests.builtins.integer_reference import OnlyAtRunTime
from tests.builtins.reals import FORMATS

FLOATS, INTEGERS = tuple(FORMATS), tuple(integers.RANGES)
STANDARD = ("bool", "i32", "u32", "f32", "f16")
EXTRA = ("i8", "u8", "i16", "u16", "i64", "u64", "f64")  # Those that the WGSL specification lacks.
CONCRETE = (*STANDARD, *EXTRA)
KINDS = (*CONCRETE, "int", "float")
DTYPES = {kind: np.dtype(f"{kind[0]}{int(kind[1:]) // 8}") for kind in CONCRETE if kind != "bool"}
ENABLE = "enable f16, shaderir_narrow_integers;"
VECTORS = [(2,), (3,), (4,)]
SHAPES = [(), *VECTORS]
MATRICES = list(product((2, 3, 4), repeat=2))
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def shapes_of(*kinds):
    """A vector's size is independent of its components' width, so the extra kinds get only one."""
    return SHAPES if set(kinds).isdisjoint(EXTRA) else [(), (3,)]


def matrices_of(kind):
    return [(2, 2), (2, 3), (3, 3), (4, 4)] if kind in EXTRA else MATRICES


class Case(NamedTuple):
    name: str
    template: str
    parameters: tuple
    result: tuple
    reference: Callable
    small: tuple = ()  # The parameters that count bits or are exponents.

    @property
    def is_abstract(self):
        return any(kind in ("int", "float") for kind, *_ in self.parameters)


def each(function):
    """The function on every component, with scalars repeated."""

    def apply(*arguments):
        width = max((len(x) for x in arguments if isinstance(x, list)), default=0)
        if not width:
            return function(*arguments)
        results, refused = [], False
        for i in range(width):
            try:
                results.append(apply(*(x[i] if isinstance(x, list) else x for x in arguments)))
            except OnlyAtRunTime as special:
                results.append(special.result)
                refused = True
        return integers.defined(results, not refused)

    return apply


def call(name, parameters, result, reference, small=(), member=""):
    template = f"{name}({', '.join(['{}'] * len(parameters))}){member}"
    return Case(name.split("<")[0], template, tuple(parameters), result, reference, small)


def binary(symbol, left, right, result, reference, small=()):
    return Case(symbol, f"({{}} {symbol} {{}})", (left, right), result, reference, small)


def spelled(type_):
    kind, *shape = type_
    name = kind if not shape else f"vec{shape[0]}" if len(shape) == 1 else f"mat{shape[0]}x{shape[1]}"
    return name if not shape or kind in ("int", "float") else f"{name}<{kind}>"


def plain(function):
    return lambda *arguments: function(*(getattr(x, "low", x) for x in arguments))


def operators(kind):
    for shape in shapes_of(kind):
        t, scalar = (kind, *shape), (kind,)
        for symbol, name in COMPARISONS.items():
            if kind != "bool" or name in ("eq", "ne"):
                yield binary(symbol, t, t, ("bool", *shape), each(plain(getattr(operator, name))))
        if kind == "bool":
            yield Case("!", "(!{})", (t,), t, each(operator.not_))
            for symbol in ["&", "|"] + ["&&", "||"] * (not shape):
                yield binary(symbol, t, t, t, each(integers.BITWISE[symbol[0]]))
            continue
        for symbol in "+-*/%":
            function = (
                floats.ARITHMETIC[symbol] if kind in FLOATS else partial(integers.ARITHMETIC[symbol], kind)
            )
            for left, right in dict.fromkeys([(t, t), (t, scalar), (scalar, t)]):
                yield binary(symbol, left, right, t, each(function))
        if kind[0] != "u":
            yield Case(
                "-",
                "(-{})",
                (t,),
                t,
                each(operator.neg if kind in FLOATS else partial(integers.negated, kind)),
            )
        if kind in INTEGERS:
            yield Case("~", "(~{})", (t,), t, each(partial(integers.wrapping(operator.invert), kind)))
            for symbol, function in integers.BITWISE.items():
                yield binary(symbol, t, t, t, each(function))
            for symbol, function in ("<<", integers.shift_left), (">>", integers.shift_right):
                yield binary(symbol, t, ("u32", *shape), t, each(partial(function, kind)), small=(1,))


def matrices(kind):
    if kind not in FLOATS:
        return
    for columns, rows in matrices_of(kind):
        m, scalar = (kind, columns, rows), (kind,)
        for symbol, left, right in ("+", m, m), ("-", m, m), ("*", m, scalar), ("*", scalar, m):
            yield binary(symbol, left, right, m, each(floats.ARITHMETIC[symbol]))
        yield binary("*", m, (kind, columns), (kind, rows), floats.matrix_times_vector)
        yield binary("*", (kind, rows), m, (kind, columns), floats.vector_times_matrix)
        for n in 2, 3, 4:
            yield binary("*", m, (kind, n, columns), (kind, n, rows), floats.matrix_times_matrix)
        yield call("transpose", [m], (kind, rows, columns), floats.transpose)
        if columns == rows:
            yield call("determinant", [m], scalar, floats.determinant)


def conversions(kind):
    for target in CONCRETE:
        both_floats = {kind, target} <= set(FLOATS)
        for shape in shapes_of(kind, target) + matrices_of(kind if kind in EXTRA else target) * both_floats:
            result = (target, *shape)
            yield call(
                spelled(result), [(kind, *shape)], result, each(partial(integers.convert, kind, target))
            )
    sizes = {name: struct.calcsize(code) for name, code in integers.CODES.items()}
    for target, shape, other in product(sizes, SHAPES, SHAPES):
        if shape == other and shape not in shapes_of(kind, target):
            continue
        if kind in sizes and sizes[kind] * math.prod(shape) == sizes[target] * math.prod(other):
            result = (target, *other)
            yield call(
                f"bitcast<{spelled(result)}>", [(kind, *shape)], result, partial(bitcast, kind, result)
            )
    for shape in SHAPES if kind == "int" else ():
        result = ("u32", *shape)
        yield call(f"bitcast<{spelled(result)}>", [(kind, *shape)], result, each(integers.bitcast_abstract))


def bitcast(kind, result, x):
    values = integers.bitcast(kind, result[0], x if isinstance(x, list) else [x])
    return values if result[1:] else values[0]


def functions(kind):
    for shape in shapes_of(kind):
        t = (kind, *shape)
        for condition in dict.fromkeys([("bool",), ("bool", *shape)]):
            yield call(
                "select", [t, t, condition], t, each(lambda false, true, chosen: true if chosen else false)
            )
        if kind == "bool":
            yield call("all", [t], (kind,), all if shape else bool)
            yield call("any", [t], (kind,), any if shape else bool)
        else:
            yield from (float_functions if kind in FLOATS else integer_functions)(kind, shape)
    for name, (parameters, result, function) in integers.PACKING.items():
        if parameters[0][0] == kind:
            yield call(name, parameters, result, function)


def integer_functions(kind, shape):
    t, count = (kind, *shape), ("u32",)
    for name, (arity, function) in integers.COMPONENTWISE.items():
        yield call(name, [t] * arity, t, each(partial(function, kind)))
    if kind[0] != "u":
        yield call("sign", [t], t, each(lambda a: (a > 0) - (a < 0)))
    if shape:
        yield call("dot", [t, t], (kind,), partial(integers.dot, kind))
    if kind != "int":
        for name, function in integers.ON_BITS.items():
            yield call(name, [t], t, each(partial(function, kind)))
        yield call("extractBits", [t, count, count], t, each(partial(integers.extract_bits, kind)), (1, 2))
        yield call("insertBits", [t, t, count, count], t, each(partial(integers.insert_bits, kind)), (2, 3))


def float_functions(kind, shape):
    t, scalar, exponent = (kind, *shape), (kind,), ("int" if kind == "float" else "i32", *shape)
    for name, (arity, function) in floats.COMPONENTWISE.items():
        yield call(name, [t] * arity, t, each(function))
    yield call("ldexp", [t, exponent], t, each(floats.ldexp), small=(1,))
    yield call("frexp", [t], t, each(floats.exactly(lambda v: math.frexp(v)[0])), member=".fract")
    yield call("frexp", [t], exponent, each(lambda x: math.frexp(x.low)[1]), member=".exp")
    yield call("modf", [t], t, each(floats.exactly(lambda v: math.modf(v)[0])), member=".fract")
    yield call("modf", [t], t, each(floats.exactly(math.trunc)), member=".whole")
    yield call("length", [t], scalar, floats.length)
    yield call("distance", [t, t], scalar, floats.distance)
    if kind == "f32":
        yield call("quantizeToF16", [t], t, each(floats.to_half))
    if shape:
        yield call("mix", [t, t, scalar], t, each(floats.mix))
        yield call("dot", [t, t], scalar, floats.dot)
        yield call("normalize", [t], t, floats.normalize)
        yield call("faceForward", [t, t, t], t, floats.face_forward)
        yield call("reflect", [t, t], t, floats.reflect)
        yield call("refract", [t, t, scalar], t, floats.refract)
    if shape == (3,):
        yield call("cross", [t, t], t, floats.cross)


GROUPS = {
    f"{kind}-{family.__name__}": cases
    for kind in KINDS
    for family in (operators, matrices, conversions, functions)
    if (cases := list(family(kind)))
}
