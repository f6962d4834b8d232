"""WGSL's functions of floats, written from the specification alone, with its accuracy for each.

Arguments are exact `Real`s. A vector is a list of them, and a matrix a list of columns.
"""

import math
from itertools import permutations

from tests.builtins.reals import FORMATS, NoResult, Real, Unspecified, total


def require(condition, otherwise=NoResult):
    if not condition:
        raise otherwise


def exactly(function):
    return lambda x, *others: x.around(function(x.low, *(other.low for other in others)))


def checked(operation, exact):
    """An operator, whose overflow is an error in a const-expression."""

    def apply(x, y):
        require(abs(exact(x.low, y.low)) / 2 < x.form.largest)
        return operation(x, y)

    return apply


def divide(x, y):
    require(y.low != 0)
    return x / y


def remainder(x, y):
    return x - y * divide(x, y).through(math.trunc)


def exp(x):
    return x.through(math.exp, ulps=x.form.choose(3, 1) + 2 * x.magnitude)


def exp2(x):
    return x.through(math.exp2, ulps=x.form.choose(3, 1) + 2 * x.magnitude)


def log(x, function=math.log):
    near_one = x.low <= 2 and x.high >= 0.5
    beyond = x.low < 0.5 or x.high > 2
    return x.through(function, ulps=3 * beyond, absolute=x.form.choose(2**-21, 2**-7) * near_one)


def log2(x):
    return log(x, math.log2)


def inverse_sqrt(x):
    return x.through(lambda v: 1 / math.sqrt(v), ulps=2)


def sqrt(x):
    return x if x.magnitude == 0 else 1 / inverse_sqrt(x)


def wave(function):
    def apply(x):
        require(x.magnitude <= math.pi, Unspecified)
        return x.through(function, absolute=x.form.choose(2**-11, 2**-7))

    return apply


sin, cos = wave(math.sin), wave(math.cos)


def atan2(y, x):
    require(0 not in y and 0 not in x and x.magnitude <= 1 / x.form.smallest, Unspecified)
    corners = [math.atan2(a, b) for a in (y.low, y.high) for b in (x.low, x.high)]
    return x.around(*corners, ulps=x.form.choose(4096, 5))


def inverse_wave(function, error, inherited):
    def apply(x):
        bound = x.through(function, absolute=x.form.choose(error, 3.91e-3))
        return bound if x.magnitude in (0, 1) else bound.join(inherited(x, sqrt(1 - x * x)))

    return within(lambda v: abs(v) <= 1, apply)


def within(domain, function):
    def apply(x, *others):
        require(domain(x.low))
        return function(x, *others)

    return apply


def sinh(x):
    return (exp(x) - exp(-x)) * 0.5


def cosh(x):
    return (exp(x) + exp(-x)) * 0.5


def clamp(e, low, high):
    require(low.low <= high.low, Unspecified)
    return e.through(lambda v: min(max(v, low.low), high.low))


def smoothstep(edge0, edge1, x):
    require(edge0.low != edge1.low)
    t = ((x - edge0) / (edge1 - edge0)).through(lambda v: min(max(v, 0), 1))
    return t * t * (3 - 2 * t)


def mix(x, y, z):
    # The second form is the first, reassociated.
    return (x * (1 - z) + y * z).join(x + (y - x) * z)


def ldexp(x, exponent):
    require(exponent <= x.form.bias + 1)
    result = x.through(lambda v: math.ldexp(v, max(exponent, -3000)))
    return result.join(x.around(0)) if exponent + x.form.bias <= 0 else result


def to_half(x):
    require(x.magnitude < 65536)
    return Real(FORMATS["f16"], 0).around(x.low)


def dot(a, b):
    return total([x * y for x, y in zip(a, b, strict=True)])


def length(v):
    v = v if isinstance(v, list) else [v]
    return sqrt(dot(v, v)).join(v[0].around(math.hypot(*(x.low for x in v))))


def distance(a, b):
    return length([x - y for x, y in zip(a, b, strict=True)] if isinstance(a, list) else a - b)


def normalize(v):
    require(any(x.low for x in v))
    return [x / length(v) for x in v]


def cross(a, b):
    return [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]


def face_forward(v, a, b):
    d = dot(a, b)
    require(not d.low < 0 <= d.high, Unspecified)
    return v if d.high < 0 else [-x for x in v]


def reflect(incident, normal):
    d = dot(incident, normal)
    return [(x - 2 * d * y).join(x - d * (2 * y)) for x, y in zip(incident, normal, strict=True)]


def refract(incident, normal, eta):
    d = dot(normal, incident)
    k = 1 - eta * eta * (1 - d * d)
    if k.high < 0:
        return [eta.around(0)] * len(normal)
    require(k.low > 0, Unspecified)
    return [eta * x - (eta * d + sqrt(k)) * y for x, y in zip(incident, normal, strict=True)]


def determinant(m):
    """The specification sets no bound. This one holds for any way of expanding the sum of products."""
    terms = []
    for rows in permutations(range(len(m))):
        inversions = sum(a > b for i, a in enumerate(rows) for b in rows[i + 1 :])
        term = math.prod(column[row] for column, row in zip(m, rows, strict=True))
        terms.append(-term if inversions % 2 else term)
    return total(terms + [terms[0].around(0)] * 2)


def transpose(m):
    return [list(row) for row in zip(*m, strict=True)]


def matrix_times_vector(m, v):
    return [dot(row, v) for row in transpose(m)]


def vector_times_matrix(v, m):
    return [dot(v, column) for column in m]


def matrix_times_matrix(a, b):
    return [matrix_times_vector(a, column) for column in b]


ARITHMETIC = {
    "+": checked(Real.__add__, lambda x, y: x + y),
    "-": checked(Real.__sub__, lambda x, y: x - y),
    "*": checked(Real.__mul__, lambda x, y: x * y),
    "/": divide,
    "%": remainder,
}

# Functions that work on each component, with their numbers of arguments.
COMPONENTWISE = {
    "abs": (1, exactly(abs)),
    "acos": (1, inverse_wave(math.acos, 6.77e-5, lambda x, root: atan2(root, x))),
    "acosh": (1, within(lambda v: v >= 1, lambda x: log(x + sqrt(x * x - 1)))),
    "asin": (1, inverse_wave(math.asin, 6.81e-5, atan2)),
    "asinh": (1, lambda x: log(x + sqrt(x * x + 1))),
    "atan": (1, lambda x: x.through(math.atan, ulps=x.form.choose(4096, 5))),
    "atan2": (2, atan2),
    "atanh": (1, within(lambda v: abs(v) < 1, lambda x: log((1 + x) / (1 - x)) * 0.5)),
    "ceil": (1, exactly(math.ceil)),
    "clamp": (3, clamp),
    "cos": (1, cos),
    "cosh": (1, cosh),
    "degrees": (1, lambda x: (x * 57.295779513082322865).through(float, ulps=1)),
    "exp": (1, exp),
    "exp2": (1, exp2),
    "floor": (1, exactly(math.floor)),
    "fma": (
        3,
        lambda x, y, z: (x * y + z).through(
            float, absolute=(x.form.precision == 53) * math.ulp(x.low * y.low)
        ),
    ),
    "fract": (1, lambda x: x - x.through(math.floor)),
    "inverseSqrt": (1, within(lambda v: v > 0, inverse_sqrt)),
    "log": (1, within(lambda v: v > 0, log)),
    "log2": (1, within(lambda v: v > 0, log2)),
    "max": (2, exactly(max)),
    "min": (2, exactly(min)),
    "mix": (3, mix),
    "pow": (2, within(lambda v: v >= 0, lambda x, y: exp2(y * log2(x)))),
    "radians": (1, lambda x: (x * 0.017453292519943295474).through(float, ulps=1)),
    "round": (1, exactly(round)),  # Python's, like WGSL's, takes a tie to the even number.
    "saturate": (1, exactly(lambda v: min(max(v, 0), 1))),
    "sign": (1, exactly(lambda v: (v > 0) - (v < 0))),
    "sin": (1, sin),
    "sinh": (1, sinh),
    "smoothstep": (3, smoothstep),
    "sqrt": (1, within(lambda v: v >= 0, sqrt)),
    "step": (2, exactly(lambda edge, v: float(edge <= v))),
    "tan": (1, lambda x: sin(x) / cos(x)),
    "tanh": (1, lambda x: (sinh(x) / cosh(x)).join(x.through(math.tanh, absolute=1e-5))),
    "trunc": (1, exactly(math.trunc)),
}
