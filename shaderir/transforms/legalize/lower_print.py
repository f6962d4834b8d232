"""`print` and `assert` as writes to a storage buffer, in the format that `host.prints` reads."""

from itertools import count

from shaderir.core.types import (
    F32,
    U32,
    AccessMode,
    Array,
    Atomic,
    Attribute,
    Member,
    Scalar,
    Space,
    Struct,
    Vector,
    element_count,
)
from shaderir.host.prints import (
    BUFFER_NAME,
    RECORD_HEAD,
    UNRECORDED_ASSERT,
    assert_words,
    label_words,
    type_code,
)
from shaderir.ir import Builder, Builtin, Constant, Function, Module, Op, Parameter, Value, Var
from shaderir.ir.usage import callees_first
from shaderir.transforms.registry import transform

_BUFFER = Struct(
    "shaderir_PrintBuffer",
    (Member("cursor", Atomic(U32)), Member("dropped", Atomic(U32)), Member("words", Array(U32))),
)
_LONGEST_ASSERT = 80  # Characters of its text that the shader carries.
_GLOBAL_ID = Attribute("builtin", ("global_invocation_id",))


@transform("lower-print")
def lower_print(module: Module, asserts: bool = True) -> None:
    """Turns print and assert into writes to a hidden buffer, at the first free binding of group 0."""
    names = ("print", "assert") if asserts else ("print",)
    calls = [inst for inst in module.walk() if isinstance(inst, Builtin) and inst.builtin in names]
    if not calls:
        return
    root = Builder(module.root, span=calls[0].span)
    variables = [inst for inst in module.root if isinstance(inst, Var)]
    buffer = next((var for var in variables if var.name == BUFFER_NAME), None)
    if buffer is None:
        taken = {var.binding for var in variables if var.group == 0}
        buffer = root.var(_BUFFER, name=BUFFER_NAME, space=Space.STORAGE, access=AccessMode.READ_WRITE)
        buffer.group, buffer.binding = 0, next(number for number in count() if number not in taken)
    invocation = root.var(Vector(U32, 3), name="print_invocation", space=Space.PRIVATE)
    printers = {call.function for call in calls}
    for entry in module.entry_points:
        if printers.intersection(callees_first([entry])):
            b = Builder(entry.body, entry.body.first, entry.span)
            b.store(invocation, _global_id(b, entry))
    for call in calls:
        lower = _lower_assert if call.builtin == "assert" else _lower_print
        lower(Builder.before(call), call, buffer, invocation)
        call.erase()


def _global_id(b: Builder, entry: Function) -> Value:
    """Uses the entry point's own parameter if it has one, as no builtin input may be named twice."""
    for parameter in entry.parameters:
        if _GLOBAL_ID in parameter.attributes:
            return parameter
        for index, member in enumerate(parameter.type.members if isinstance(parameter.type, Struct) else ()):
            if _GLOBAL_ID in member.attributes:
                return b.access(parameter, index)
    return entry.body.add_parameter(Parameter(Vector(U32, 3), "global_id", (_GLOBAL_ID,)))


def _lower_print(b: Builder, call: Builtin, buffer: Var, invocation: Var) -> None:
    body: list[Value] = [
        Constant.of(U32, word) for label in call.template for word in label_words(str(label))
    ]
    for argument in call.arguments:
        body += [Constant.of(U32, type_code(argument.type)), *_words(b, argument)]
    _write_record(b, call, body, buffer, invocation)


def _lower_assert(b: Builder, call: Builtin, buffer: Var, invocation: Var) -> None:
    span = call.span
    words = (
        assert_words(span.column, span.text.partition("\n")[0].rstrip()[:_LONGEST_ASSERT])
        if span
        else assert_words(1, "")
    )
    holds = b.if_(call.arguments[0])
    with b.inside(holds.then):
        b.yield_()
    with b.inside(holds.otherwise):
        _write_record(b, call, [Constant.of(U32, word) for word in words], buffer, invocation)
        b.yield_()


def _write_record(b: Builder, call: Builtin, body: list[Value], buffer: Var, invocation: Var) -> None:
    length = Constant.of(U32, RECORD_HEAD + len(body))
    record = [
        length,
        Constant.of(U32, call.span.line if call.span else 0),
        *_words(b, b.load(invocation)),
        *body,
    ]
    cursor, words = b.access(buffer, 0), b.access(buffer, 2)
    start, capacity = b.builtin("atomicAdd", cursor, length), b.builtin("arrayLength", words)
    fits = b.if_(b.binary(Op.LE, b.binary(Op.ADD, start, length), capacity))
    with b.inside(fits.then):
        for index, word in enumerate(record):
            b.store(b.access(words, b.binary(Op.ADD, start, index)), word)
        b.yield_()
    with b.inside(fits.otherwise):
        # The cursor is pulled back, or it could overflow and point at records that were already written.
        b.builtin("atomicMin", cursor, capacity)
        update, amount = ("atomicOr", UNRECORDED_ASSERT) if call.builtin == "assert" else ("atomicAdd", 1)
        b.builtin(update, b.access(buffer, 1), Constant.of(U32, amount))
        b.yield_()


def _words(b: Builder, value: Value) -> list[Value]:
    if size := element_count(value.type):
        return [word for index in range(size) for word in _words(b, b.access(value, index))]
    assert isinstance(value.type, Scalar)
    if value.type.bits == 64:
        return _words(b, b.bitcast(Vector(U32, 2), value))
    if value.type.is_float:
        return [b.bitcast(U32, b.convert(F32, value))]
    return [b.convert(U32, value)]
