"""Random well-typed WGSL expressions whose values every correct implementation agrees on.

Floats are whole numbers within FLOAT_LIMITS, so no sum or product is ever rounded. Every expression
has a run-time part, so none is refused as a const-expression that overflows or divides by zero.
"""

from typing import NamedTuple

from shaderir.core.types import (
    BOOL,
    F16,
    F32,
    F64,
    I32,
    I64,
    INTEGERS,
    SUFFIXED,
    U32,
    Array,
    Matrix,
    Pointer,
    Scalar,
    ScalarKind,
    Struct,
    Vector,
    element_count,
    element_type,
    parts_of,
    scalar_of,
    with_scalar,
)

FLOAT_LIMITS = {F32: 32, F64: 32, F16: 16}


def _integer_edges(scalar):
    bits, half = scalar.bits, scalar.signed.max
    shared = [7 if scalar.is_unsigned else -7, 8, bits - 1, bits, bits + 1, 2 ** (bits // 2), half]
    if scalar.is_unsigned:
        return [0, 1, 2, 3, 4, *shared, half + 1, scalar.max]
    return [0, 1, -1, 2, 3, *shared, scalar.min, scalar.min + 1]


EDGES = {
    **{scalar: _integer_edges(scalar) for scalar in INTEGERS},
    **{
        scalar: [0, 0, 1, 1, -1, 2, -3, 5, min(17, most), -most, most]
        for scalar, most in FLOAT_LIMITS.items()
    },
}
SUFFIXES = {scalar: suffix for suffix, scalar in SUFFIXED.items()}
CALL_BUDGET = 60  # Statements that one call may run, counting the rounds of the loops around it.

# In a form, T is the result's type and K the same but perhaps a literal; S is its scalar; B, I, U and F are
# its shape of bool, i32, u32 and f32; N is a literal from 1 to 31; u is a u32. W is the unsigned type
# of T's width, and X is T's shape of any number type that the program has.
_INTEGER_FORMS = [
    *[f"({{T}} {op} {{K}})" for op in "++--**&|^"],
    *[f"({{K}} {op} {{T}})" for op in "+-*/%"],
    *[f"({{T}} {op} {{{right}}})" for op in "/%" for right in "TN"],
    *[f"({{T}} {op} {{U}})" for op in ("<<", ">>")],
    *[f"({{T}} {op} {{shift}})" for op in ("<<", ">>")],
    *["({T} * {S})", "({S} - {T})", "(~{T})", "abs({T})", "min({T}, {K})", "max({K}, {T})"],
    *["clamp({T}, {T}, {K})", "{type}({F})", "{type}({B})", "{type}({I})", "bitcast<{type}>({W})"],
    *["countOneBits({T})", "countLeadingZeros({T})", "firstLeadingBit({T})", "firstTrailingBit({T})"],
    *["reverseBits({T})", "extractBits({T}, {place}, {place})", "insertBits({T}, {K}, {place}, 5)"],
]
_FORMS = {
    ScalarKind.SIGNED: [*_INTEGER_FORMS, "(-{T})", "sign({T})", "({T} + {bias})"],
    ScalarKind.UNSIGNED: _INTEGER_FORMS,
    ScalarKind.FLOAT: [
        *[f"{{limit}}({{T}} {op} {{{right}}})" for op in "+-*" for right in "KS"],
        *["{limit}({T} * {K} + {T})", "{limit}(fma({T}, {K}, {T}))", "(-{T})", "abs({T})", "sign({T})"],
        *["min({T}, {K})", "max({T}, {K})", "floor({T} * 0.5)", "{type}({I} % {beyond})", "{type}({B})"],
    ],
    ScalarKind.BOOL: [
        *[f"({{{side}}} {op} {{{side}}})" for op in ("<", "<=", ">", ">=", "==", "!=") for side in "IUF"],
        *["(!{T})", "({T} & {K})", "({T} | {K})", "({T} != {T})", "{type}({U} & {unsigned}(1))"],
    ],
}
# These join the types that an extended program adds to the others.
_MIXING_FORMS = {
    ScalarKind.SIGNED: ["{type}({X})"] * 8,
    ScalarKind.UNSIGNED: ["{type}({X})"] * 8,
    ScalarKind.FLOAT: ["{limit}({type}({small}))"] * 4,
    ScalarKind.BOOL: [f"({{X}} {op} {{X}})" for op in ("<", "<=", ">", ">=", "==", "!=")] * 2,
}


class Place(NamedTuple):
    """Something that an expression may read. `root` names the memory behind it, where there is some."""

    text: str
    type: object
    root: str | None = None
    space: str | None = None
    writable: bool = False
    below: int | None = None  # For a loop's counter: it lies in range(below).


class Callee(NamedTuple):
    name: str
    parameters: list
    result: object
    cost: int


class Expressions:
    def __init__(self, random):
        self.random = random
        self.extras = []  # The number types that the program has besides i32, u32 and f32.
        self.places = []
        self.callees = []
        self.limited = {}  # The float types that need a function to bring them back under the limit.
        self.rounds = 1  # How often the code being written runs in one call of its function.
        self.cost = 0

    def chance(self, probability):
        return self.random.random() < probability

    def integers(self):
        return [I32, U32, *(scalar for scalar in self.extras if scalar.is_integer)]

    def literal(self, type_):
        if type_ is BOOL:
            return self.random.choice(["true", "false"])
        if isinstance(type_, Scalar):
            number = self.random.choice(EDGES[type_])
            has_literal = type_ in SUFFIXES and not (type_.is_signed and number == type_.min)
            if has_literal:
                return f"{number}{SUFFIXES[type_]}"
            return f"i64({number + 1} - 1)" if number == I64.min else f"{type_}({number})"
        if self.chance(0.1 if isinstance(type_, Vector) else 0.4):
            return f"{type_}()"
        if isinstance(type_, Vector) and self.chance(0.5):
            return f"{type_}({self.literal(type_.element)})"
        return f"{type_}({', '.join(self.literal(part) for part in elements(type_))})"

    def limit(self, type_):
        return self.limited.setdefault(type_, f"limit_{str(type_).replace('<', '_').rstrip('>')}")

    def operand(self, type_, depth):
        return self.literal(type_) if self.chance(0.35) else self.value(type_, depth)

    def value(self, type_, depth):
        if depth > 0 and self.chance(0.25) and (call := self.call(type_, depth - 1)):
            return call
        if (depth <= 0 or self.chance(0.2)) and (place := self.place(type_, depth)):
            return place.text
        if depth <= 0 and isinstance(type_, Scalar):
            return "(lane < 2)" if type_ is BOOL else f"{type_}(lane)"
        if depth <= 0 or isinstance(type_, Array | Struct):
            return self.construct(type_, depth - 1)
        if isinstance(type_, Matrix):
            return self.matrix(type_, depth - 1)
        if self.chance(0.3):
            return self.reshaping(type_, depth - 1)
        return self.operation(type_, depth)

    def operation(self, type_, depth):
        kind = scalar_of(type_).kind
        forms = [*_FORMS[kind], *["select({K}, {K}, {B})"] * 2, *(_MIXING_FORMS[kind] if self.extras else [])]
        return self.random.choice(forms).format_map(_Slots(self, type_, depth - 1))

    def construct(self, type_, depth):
        parts = elements(type_)
        running = self.random.randrange(len(parts))
        texts = [
            self.value(part, depth) if index == running or self.chance(0.2) else self.literal(part)
            for index, part in enumerate(parts)
        ]
        return f"{type_}({', '.join(texts)})"

    def reshaping(self, type_, depth):
        """An operation between types of different shapes, or one that only some shapes have."""
        scalar, size = scalar_of(type_), self.random.randint(2, 4)
        vector = Vector(scalar, size)
        if type_ is BOOL:
            if self.chance(0.2):
                return f"{self.random.choice(['any', 'all'])}({self.value(vector, depth)})"
            left, op = self.value(BOOL, depth), self.random.choice(["&&", "||"])
            return f"({left} {op} {self.value(BOOL, depth + 1)})"
        if isinstance(type_, Scalar):
            if self.chance(0.6):
                return f"{self.value(vector, depth)}[{self.index(size, depth, wild=True)}]"
            product = f"dot({self.value(vector, depth)}, {self.operand(vector, depth)})"
            return f"{self.limit(type_)}({product})" if type_.is_float else product
        if scalar.is_float and self.chance(0.6):
            if self.chance(0.5):
                sides = Matrix(scalar, size, type_.size), vector
            else:
                sides = vector, Matrix(scalar, type_.size, size)
            return f"{self.limit(type_)}({self.value(sides[0], depth)} * {self.operand(sides[1], depth)})"
        if self.chance(0.5):
            return f"{self.value(vector, depth)}.{''.join(self.random.choices('xyzw'[:size], k=type_.size))}"
        if type_.size > 2 and self.chance(0.5):
            return (
                f"{type_}({self.value(Vector(scalar, type_.size - 1), depth)}, {self.operand(scalar, depth)})"
            )
        return self.construct(type_, depth)

    def matrix(self, type_, depth):
        scalar, inner = type_.element, self.random.randint(2, 4)
        op, left, right = self.random.choice(
            [
                ("+", type_, type_),
                ("-", type_, type_),
                ("*", type_, scalar),
                ("*", scalar, type_),
                ("*", Matrix(scalar, inner, type_.rows), Matrix(scalar, type_.columns, inner)),
            ]
        )
        if self.chance(0.2):
            return f"transpose({self.value(Matrix(scalar, type_.rows, type_.columns), depth)})"
        return f"{self.limit(type_)}({self.value(left, depth)} {op} {self.operand(right, depth)})"

    def index(self, count, depth, wild):
        """A wild index may be out of range. WGSL leaves the outcome open, but we and Dawn both clamp it."""
        counters = [place for place in self.places if place.below and (wild or place.below <= count)]
        if counters and self.chance(0.7):
            offset = self.random.choice(["", "", " + 1", " - 1", " * 2"]) if wild else ""
            return self.random.choice(counters).text + offset
        if depth < 0 or self.chance(0.6):
            return str(self.random.randrange(count))
        if wild and self.chance(0.4):
            return f"{self.value(self.random.choice(self.integers()), depth - 1)} % {count + 1}"
        return f"{self.value(U32, depth - 1)} % {count}"

    def place(self, type_, depth, accept=lambda place: True, components=True):
        """A part, of this type, of something in scope. Recent declarations are the likeliest."""
        holders = [place for place in self.places if type_ in parts_of(place.type) and accept(place)]
        if not components:
            holders = [place for place in holders if _holds_whole(place.type, type_)]
        if not holders:
            return None
        place = holders[int(len(holders) * self.random.random() ** 0.5)]
        text, current = place.text, place.type
        while current is not type_:
            if isinstance(current, Struct):
                holds = _holds_whole if not components else lambda outer, inner: inner in parts_of(outer)
                member = self.random.choice([m for m in current.members if holds(m.type, type_)])
                text, current = f"{text}.{member.name}", member.type
            elif isinstance(current, Vector) and self.chance(0.6):
                text, current = f"{text}.{self.random.choice('xyzw'[: current.size])}", current.element
            else:
                wild = place.space in (None, "function", "private")
                text += f"[{self.index(element_count(current), depth - 1, wild)}]"
                current = element_type(current)
        return place._replace(text=text, type=type_, below=None)

    def call(self, result, depth):
        callees = [c for c in self.callees if c.result is result and c.cost * self.rounds <= CALL_BUDGET]
        return self.call_of(self.random.choice(callees), depth) if callees else None

    def call_of(self, callee, depth):
        arguments, roots = [], set()
        for parameter in callee.parameters:
            if not isinstance(parameter, Pointer):
                arguments.append(self.operand(parameter, depth))
                continue

            def accept(place, space=parameter.space):
                return place.writable and place.root and place.root not in roots and place.space == space

            place = self.place(parameter.store, depth, accept, components=False)
            if place is None:
                return None
            roots.add(place.root)
            arguments.append(f"&{place.text}")
        self.cost += callee.cost * self.rounds
        return f"{callee.name}({', '.join(arguments)})"


class _Slots:
    """Fills each slot of a form afresh."""

    def __init__(self, expressions, type_, depth):
        self.expressions, self.type, self.depth = expressions, type_, depth
        extras = expressions.extras
        self.other = expressions.random.choice([*extras, *extras, I32, U32, F32]) if extras else None

    def __getitem__(self, slot):
        make, type_, scalar = self.expressions, self.type, scalar_of(self.type)
        match slot:
            case "type":
                return type_
            case "unsigned":
                return with_scalar(type_, U32)
            case "limit":
                return make.limit(type_)
            case "N" | "shift":
                of = type_ if slot == "N" else with_scalar(type_, U32)
                return f"{of}({make.random.choice([n for n in (1, 2, 3, 4, 7, 16, 31) if n < scalar.bits])})"
            case "bias":
                return "bias" if scalar is I32 else f"{scalar}(bias)"
            case "beyond":
                return FLOAT_LIMITS[scalar] + 1
            case "place":  # Of a bit, or a little past the last.
                return f"{make.value(U32, self.depth)} % {scalar.bits + 8}"
            case "small":  # Every float type holds it exactly.
                return self["X"] + " % 100" * self.other.is_integer
            case "W":
                return make.value(with_scalar(type_, scalar.unsigned), self.depth)
            case "K":
                return make.operand(type_, self.depth)
        shaped = {"B": BOOL, "I": I32, "U": U32, "F": F32, "X": self.other}
        plain = {"T": type_, "S": scalar, "u": U32}
        return make.value(plain.get(slot) or with_scalar(type_, shaped[slot]), self.depth)


def elements(type_):
    return [element_type(type_, index) for index in range(element_count(type_))]


def _holds_whole(outer, inner):
    """Whether a pointer can reach the inner type: a vector's component has no address."""
    if outer is inner or isinstance(outer, Scalar | Vector):
        return outer is inner
    return any(_holds_whole(part, inner) for part in set(elements(outer)))
