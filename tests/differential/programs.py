"""A seeded generator of WGSL programs that terminate and have one right result.

Each of four invocations works on its own row of the buffers, so they branch apart but never race. All that
they compute ends up in the output, directly or through `note`, which also records the order of events.
"""

from contextlib import contextmanager
from random import Random
from typing import NamedTuple

import numpy as np

from shaderir.core import layout
from shaderir.core.types import (
    BOOL,
    F32,
    FLOATS,
    I32,
    INTEGERS,
    SCALARS,
    U32,
    AccessMode,
    Array,
    Matrix,
    Member,
    Pointer,
    Scalar,
    Space,
    Struct,
    Vector,
    parts_of,
    scalar_of,
)
from tests.differential.expressions import (
    CALL_BUDGET,
    EDGES,
    FLOAT_LIMITS,
    Callee,
    Expressions,
    Place,
    elements,
)

LANES = 4
EXTRA_SCALARS = [scalar for scalar in (*INTEGERS, *FLOATS) if scalar not in (I32, U32, F32)]
# Calls on a value V that need all four invocations, which every device puts in one subgroup.
_COLLECTIVES = [
    *[
        f"subgroup{name}(V)"
        for name in ("Add", "InclusiveAdd", "ExclusiveAdd", "Min", "Max", "BroadcastFirst")
    ],
    *["subgroupBroadcast(V, 2)", "subgroupShuffle(V, (lane + 1) % 4)", "subgroupShuffleXor(V, 3)"],
    *["quadSwapX(V)", "quadSwapDiagonal(V)", "quadBroadcast(V, 1)"],
]
_INTEGER_COLLECTIVES = [f"subgroup{name}(V)" for name in ("Mul", "ExclusiveMul", "And", "Or", "Xor")]


class Program(NamedTuple):
    source: str
    buffers: dict  # Bytes by name, in the order of the bindings. Only "output" is written.
    floats: list  # The offset and type of each float in the output, whose zeros may have either sign.
    extended: bool


def generate(seed, extended=False):
    """An extended program also has subgroup operations and two of the EXTRA_SCALARS."""
    return _Generator(Random(seed), extended).program()


class _Generator(Expressions):
    def __init__(self, random, extended):
        super().__init__(random)
        self.extras = random.sample(EXTRA_SCALARS, 2) if extended else []
        self.lines, self.indent, self.names, self.structs = [], 0, 0, []
        self.jumps = ()  # Which of "break", "continue" and "return" may stand here.
        self.result = None
        self.statements_left = 0
        self.cooperates = self.chance(0.25)  # Through workgroup memory. Barriers are slow to compile.
        # Few types for each program, so that values and the places that can take them often meet.
        vector = Vector(random.choice(self.extras or [I32, U32, F32, F32]), random.randint(2, 4))
        real = next((scalar for scalar in self.extras if scalar.is_float), F32)
        matrix = Matrix(real, random.randint(2, 4), random.randint(2, 4))
        self.types = [*self.extras, *self.extras, I32, U32, F32, vector, matrix if self.chance(0.5) else I32]
        self.types.append(Array(random.choice(self.types), random.randint(2, 4)))
        self.types.append(self.struct("Record", random.sample(self.types, 2)))
        if layout.size_of(inner := random.choice(self.types[-2:])) <= 32:
            self.types.append(Array(inner, 2))
        self.uniform = self.struct(
            "Settings", [I32, matrix, Array(Vector(vector.element, 4), 2), F32, *self.extras]
        )
        self.row = self.struct("Row", [U32, I32, F32, *self.extras, *random.sample(self.types, 2)])

    def struct(self, name, types):
        self.structs.append(Struct(name, tuple(Member(f"m{i}", type_) for i, type_ in enumerate(types))))
        return self.structs[-1]

    def fresh(self, prefix):
        self.names += 1
        name = f"{prefix}{self.names}"
        return self.fresh(prefix) if self.extras and name in SCALARS else name

    def any_type(self):
        return self.random.choice([*self.types, I32, U32, BOOL])

    def emit(self, line):
        self.lines.append("  " * self.indent + line)

    @contextmanager
    def block(self, head, *, jumps=None, rounds=1, tail="}"):
        saved = len(self.places), self.jumps, self.rounds
        self.emit(head)
        self.indent += 1
        self.jumps, self.rounds = self.jumps if jumps is None else jumps, self.rounds * rounds
        yield
        self.indent -= 1
        del self.places[saved[0] :]
        self.jumps, self.rounds = saved[1:]
        self.emit(tail)

    def program(self):
        shared, owned, common = (self.random.choice(self.types) for _ in range(3))
        self.places = [
            Place("settings", self.uniform, space="uniform"),
            Place("input[lane]", self.row, space="storage"),
            Place("global", common, space="private", writable=True),
            *(Place(f"first_{type_}", type_) for type_ in (U32, I32, F32)),
        ]
        # Only main names these, so that a pointer to one never aliases what its callee uses.
        own = [
            Place("output.rows[lane]", self.row, "output", "storage", writable=True),
            Place("owned", owned, "owned", "private", writable=True),
            *[Place("tile[lane]", shared, "tile", "workgroup", writable=True)] * self.cooperates,
        ]
        for _ in range(self.random.randint(1, 2)):
            self.function(own)
        self.main(own)
        header = [
            *["enable f16, subgroups, shaderir_narrow_integers;"] * bool(self.extras),
            *(
                f"struct {s} {{ {', '.join(f'{m.name}: {m.type}' for m in s.members)} }}"
                for s in self.structs
            ),
            f"struct Output {{ total: atomic<u32>, traces: array<u32, {LANES}>, rows: array<Row> }}",
            "@group(0) @binding(0) var<uniform> settings: Settings;",
            "@group(0) @binding(1) var<storage> input: array<Row>;",
            "@group(0) @binding(2) var<storage, read_write> output: Output;",
            f"override bias = {self.literal(I32)};",
            f"var<workgroup> tile: array<{shared}, {LANES}>;",
            "var<workgroup> total: atomic<u32>;",
            f"var<private> owned: {owned};",
            f"var<private> global = {self.literal(common)};",
            "var<private> lane: u32;",
            " ".join(f"var<private> first_{type_}: {type_};" for type_ in (U32, I32, F32)),
            "var<private> trace: u32;",
            "fn note(x: u32) { trace = trace * 31 + x + 1; }",
            *(_limit_function(type_, name) for type_, name in self.limited.items()),
        ]
        rows = Array(self.row, LANES)
        output = Struct(
            "Output", (Member("total", U32), Member("traces", Array(U32, LANES)), Member("rows", rows))
        )
        types = {"settings": self.uniform, "input": rows, "output": output}
        floats = [(offset, scalar) for offset, scalar in _scalars(output) if scalar.is_float]
        buffers = {name: self.contents(type_) for name, type_ in types.items()}
        return Program("\n".join([*header, *self.lines, ""]), buffers, floats, bool(self.extras))

    def contents(self, type_):
        data = np.full(layout.size_of(type_), 0xA5, np.uint8)
        for offset, scalar in _scalars(type_):
            number = self.random.choice(EDGES[scalar]) if self.chance(0.6) else self.random.randrange(6)
            data[offset : offset + scalar.dtype.itemsize].view(scalar.dtype)[0] = number
        return data.tobytes()

    def function(self, own):
        name, result = self.fresh("f"), self.random.choice([None, BOOL, I32, U32, self.any_type()])
        places, parameters = [], []
        for _ in range(self.random.randint(0, 3)):
            type_, parameter = self.any_type(), self.fresh("a")
            if self.chance(0.5):
                places.append(Place(parameter, type_))
                parameters.append((parameter, type_))
                continue
            space = "function"
            if self.chance(0.3):
                target = self.random.choice(own)
                space, type_ = target.space, target.type
            places.append(Place(f"(*{parameter})", type_, parameter, space, writable=True))
            parameters.append((parameter, Pointer(Space(space), type_, AccessMode.READ_WRITE)))
        self.result, self.cost, self.statements_left = result, 0, self.random.randint(2, 6)
        signature = f"fn {name}({', '.join(f'{n}: {t}' for n, t in parameters)})"
        with self.block(f"{signature} -> {result} {{" if result else f"{signature} {{", jumps=("return",)):
            self.places += places
            while self.statements_left > 0:
                self.statement()
            if result:
                self.emit(f"return {self.value(result, 1)};")
        self.callees.append(Callee(name, [type_ for _, type_ in parameters], result, self.cost + 1))

    def main(self, own):
        head = f"@compute @workgroup_size({LANES}) fn main(@builtin(local_invocation_index) index: u32) {{"
        with self.block(f"{head} lane = index; _ = &settings;", jumps=()):
            self.emit("first_u32 = input[lane].m0; first_i32 = input[lane].m1; first_f32 = input[lane].m2;")
            self.places += own
            first_local = len(self.places)
            pointed_to = [p for callee in self.callees for p in callee.parameters if isinstance(p, Pointer)]
            for type_ in [p.store for p in pointed_to if p.space is Space.FUNCTION] or [self.any_type()]:
                self.declare_variable(type_)
            steps = [lambda callee=callee: self.call_statement(callee) for callee in self.callees]
            steps += [lambda: self.exchange(own[-1].type)] * self.cooperates + [self.statement] * 3
            steps += [self.collective, self.extra_values] * len(self.extras)
            self.statements_left = self.random.randint(4, 9)
            for step in self.random.sample(steps, len(steps)):
                step()
            for place in [self.places[2], *own[1:], *self.places[first_local:]]:
                self.observe(place)
            self.emit("output.traces[lane] = trace;")
            if self.cooperates:
                self.emit("workgroupBarrier(); atomicXor(&output.total, atomicLoad(&total) << lane);")

    def exchange(self, type_):
        """Reads a neighbour's workgroup memory, in control flow that has to stay uniform."""
        name, counter = self.fresh("v"), self.fresh("i")
        self.emit(f"var {name}: {type_};")
        self.places.append(Place(name, type_, name, "function", writable=True))
        head = f"for (var {counter} = 0; {counter} < (settings.m0 & 1) + 1; {counter}++) {{"
        with self.block(head, rounds=2):
            self.statement()
            self.emit(f"workgroupBarrier(); {name} = tile[(lane + 1) % {LANES}]; workgroupBarrier();")

    def extra_values(self):
        """Left to chance, a program would often not compute with its extra scalars at all."""
        for scalar in self.extras:
            name = self.fresh("x")
            type_ = Vector(scalar, self.random.randint(2, 4)) if self.chance(0.3) else scalar
            self.emit(f"let {name} = {self.operation(type_, 3)};")
            self.places.append(Place(name, type_))

    def collective(self):
        """Only at the top level of main, where control flow is uniform."""
        type_ = self.random.choice([t for t in self.types if isinstance(t, Scalar | Vector)])
        is_float, name = scalar_of(type_).is_float, self.fresh("x")
        call = self.random.choice(_COLLECTIVES if is_float else _COLLECTIVES + _INTEGER_COLLECTIVES)
        call = call.replace("V", self.value(type_, 1))
        self.emit(f"let {name} = {self.limit(type_)}({call});" if is_float else f"let {name} = {call};")
        self.places.append(Place(name, type_))

    def statement(self):
        self.statements_left -= 1
        self.cost += self.rounds
        kinds = {self.assignment: 6, self.declaration: 3, self.observation: 2, self.call_statement: 1}
        if self.statements_left > 0 and self.indent < 6:
            kinds |= {self.branch: 4, self.switch: 2, self.loop: 5 * (self.rounds < 10)}
        if self.jumps:
            kinds[self.guard] = 4
        self.random.choices(list(kinds), list(kinds.values()))[0]()

    def body(self, may_jump=True):
        first_local = len(self.places)
        for _ in range(self.random.randint(1, 3)):
            self.statement()
            if self.statements_left <= 0:
                break
        for place in self.places[first_local:]:
            self.observe(place)
        if may_jump and self.jumps and self.chance(0.3):
            self.emit(self.jump())

    def jump(self):
        kind = self.random.choice(self.jumps)
        return f"return {self.operand(self.result, 1)};" if kind == "return" and self.result else f"{kind};"

    def condition(self):
        if self.chance(0.08):
            return self.literal(BOOL)
        counters = [place for place in self.places if place.below]
        if counters and self.chance(0.4):
            comparison = self.random.choice(["<", "<=", ">", ">=", "=="])
            return f"{self.random.choice(counters).text} {comparison} {self.random.randrange(4)}"
        return self.value(BOOL, self.random.randint(1, 2))

    def guard(self):
        self.emit(f"if {self.condition()} {{ {self.jump()} }}")

    def branch(self):
        heads = ["if {} {{", *["else if {} {{"] * self.chance(0.2), *["else {{"] * self.chance(0.5)]
        for head in heads:
            with self.block(head.format(self.condition() if "if" in head else "")):
                self.body()

    def switch(self):
        type_ = self.random.choice(self.integers())
        selectors = [*map(str, self.random.sample(range(-type_.is_signed, 4), 3)), "default"]
        self.random.shuffle(selectors)
        cut = self.random.randint(1, 3)
        with self.block(f"switch {self.operand(type_, 1)} % 4 {{", jumps=(*self.jumps, "break")):
            for group in [selectors[:cut], selectors[cut:]] if self.chance(0.9) else [selectors]:
                with self.block(f"case {', '.join(group)} {{"):
                    self.body()

    def loop(self):
        i, type_, count = self.fresh("i"), self.random.choice(self.integers()), self.random.randint(1, 4)
        stop = self.random.choice([count] * 4 + [f"{type_}(lane % {count + 1})", 0])
        zero, jumps = f"var {i} = {type_}(0);", tuple(dict.fromkeys((*self.jumps, "break", "continue")))
        counter = Place(i, type_, below=count)
        heads = [
            f"for ({zero} {i} < {stop}; {i}++) {{",
            f"for ({zero} {i} < {stop}; {i} += {self.random.randint(1, 2)}) {{",
            f"for (var {i} = {count - 1}i; {i} >= 0; {i}--) {{",
            f"var {i} = {type_}({count}); while {i} > 0 {{ {i}--;",
            f"{zero} loop {{ if {i} >= {stop} {{ break; }}",
            f"{zero} loop {{",
        ]
        form = self.random.randrange(len(heads))
        if form < 4:
            with self.block(heads[form], jumps=jumps, rounds=count):
                self.places.append(counter._replace(type=I32) if form == 2 else counter)
                self.body()
            return
        with self.block(heads[form], jumps=jumps, rounds=count):
            self.places.append(counter)
            self.declaration()  # The continuing block may use what comes before the first `continue`.
            visible = len(self.places)
            self.body()
            del self.places[visible:]
            early = f" || ({self.condition()})" * self.chance(0.3)
            tail = f"{i}++; break if {i} >= {count}{early}; }}" if form == 5 else f"{i}++; }}"
            with self.block("continuing {", jumps=(), tail=tail):
                self.body()

    def declare_variable(self, type_):
        name = self.fresh("v")
        self.emit(f"var {name}: {type_};" if self.chance(0.3) else f"var {name} = {self.operand(type_, 1)};")
        self.places.append(Place(name, type_, name, "function", writable=True))

    def declaration(self):
        type_, name = self.any_type(), self.fresh("x")
        if self.chance(0.5):
            self.declare_variable(type_)
        elif self.chance(0.3) and (place := self.place(type_, 1, _is_writable, components=False)):
            self.emit(f"let {name} = &{place.text};")
            self.places.append(place._replace(text=f"(*{name})"))
        else:
            self.emit(f"let {name} = {self.operand(type_, 2)};")
            self.places.append(Place(name, type_))

    def assignment(self):
        holder = self.random.choice([place for place in self.places if place.writable][-4:])
        type_ = self.random.choice(sorted(parts_of(holder.type), key=str))
        scalar, compound = scalar_of(type_), self.chance(0.5)
        if scalar in FLOATS and compound and (place := self.place(type_, 1, holder.__eq__, components=False)):
            op = self.random.choice("+-*")
            right = self.operand(scalar if op == "*" and isinstance(type_, Matrix) else type_, 1)
            self.emit(f"{{ let p = &{place.text}; *p {op}= {right}; *p = {self.limit(type_)}(*p); }}")
            return
        target = self.place(type_, 2, holder.__eq__).text
        op = self.random.choice("++-*/%&|^") if compound and scalar in INTEGERS else ""
        self.emit(f"{target} {op}= {self.value(type_, 2) if op else self.operand(type_, 2)};")

    def call_statement(self, callee=None):
        affordable = [other for other in self.callees if other.cost * self.rounds <= CALL_BUDGET]
        callee = callee or (affordable and self.random.choice(affordable))
        if not callee or not (call := self.call_of(callee, 1)):
            self.observation()
        elif callee.result is None:
            self.emit(f"{call};")
        else:
            name = self.fresh("x")
            self.emit(f"let {name} = {call};")
            self.places.append(Place(name, callee.result))

    def observation(self):
        text = self.value(U32, 2)
        self.emit(f"atomicAdd(&total, {text});" if self.cooperates and self.chance(0.5) else f"note({text});")

    def observe(self, place):
        paths = _paths(place.text, place.type)
        picked = self.random.sample(paths, min(len(paths), 2))
        self.emit(f"note({' + 3 * '.join(_digest(*path) for path in picked)});")


def _digest(text, scalar):
    low = f"u32(i32({text}))"
    return f"({low} ^ u32({text} >> 32))" if scalar.is_integer and scalar.bits == 64 else low


def _is_writable(place):
    return place.writable


def _paths(text, type_):
    if isinstance(type_, Scalar):
        return [(text, type_)]
    steps = [f".m{i}" if isinstance(type_, Struct) else f"[{i}]" for i in range(len(elements(type_)))]
    return [
        path for step, part in zip(steps, elements(type_), strict=True) for path in _paths(text + step, part)
    ]


def _scalars(type_, start=0):
    """The offset and type of each number in a buffer."""
    if isinstance(type_, Scalar):
        return [(start, type_)]
    parts = elements(type_)
    if isinstance(type_, Struct):
        offsets = layout.struct_layout(type_).offsets
    else:
        offsets = [index * layout.stride_of(type_) for index in range(len(parts))]
    return [
        found for part, offset in zip(parts, offsets, strict=True) for found in _scalars(part, start + offset)
    ]


def _limit_function(type_, name):
    piece = type_.column if isinstance(type_, Matrix) else type_
    pieces = [f"x[{i}]" for i in range(type_.columns)] if isinstance(type_, Matrix) else ["x"]
    most = FLOAT_LIMITS[scalar_of(type_)]
    clamped = [f"clamp({text}, {piece}(-{most}), {piece}({most}))" for text in pieces]
    return f"fn {name}(x: {type_}) -> {type_} {{ return {type_}({', '.join(clamped)}); }}"
