"""What an id stands for where instructions are being read, and the table of their readers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shaderir import ir
from shaderir.core.headroom import Headroom
from shaderir.core.types import I32, U32, VOID, Scalar, SubgroupMatrix, Type, Vector, scalar_of, with_scalar
from shaderir.ir import IRError
from shaderir.spirv_format.grammar import name_of
from shaderir.spirv_read.binary import Instruction, typed_operands
from shaderir.spirv_read.sections import Decorations, Sections
from shaderir.spirv_read.types import VARIABLE_POINTERS, Types, cannot_read

_Reader = TypeVar("_Reader", bound=Callable[..., Any])
VALUE_READERS: dict[str, Callable[..., ir.Value]] = {}
OTHER_READERS: dict[str, Callable[..., None]] = {}

# Each function computes the specialization expressions that it uses, so their copies get a budget.
_COPIES, _COPIES_PER_INSTRUCTION = 50_000, 4


def gives_value(*opcodes: str) -> Callable[[_Reader], _Reader]:
    """Registers `reader(scope, result type, *operands)`, which returns the value."""

    def register(reader: _Reader) -> _Reader:
        VALUE_READERS.update(dict.fromkeys(opcodes, reader))
        return reader

    return register


def reads(*opcodes: str) -> Callable[[_Reader], _Reader]:
    """Registers `reader(scope, *operands)`, for an instruction whose result is absent or may be no value."""

    def register(reader: _Reader) -> _Reader:
        OTHER_READERS.update(dict.fromkeys(opcodes, reader))
        return reader

    return register


class Place(NamedTuple):
    """A pointer, kept as a recipe. Each use makes its own `access`, so no pointer has to leave a block."""

    root: ir.Value
    type: Type  # What lies at the end of the path, as it is laid out in memory.
    path: tuple[int | ir.Constant, ...] = ()  # Ids of indices, or constants.
    # The id of one more index, which `access` cannot take: of a column of a matrix that is stored by rows,
    # or of an invocation's element of a subgroup matrix.
    part: int | None = None
    wrapped: bool = False  # SPIR-V sees a struct around this array, so the next index is skipped.


class Handle(NamedTuple):
    """An image, a sampler or both: the variables or parameters that hold them."""

    texture: ir.Value | None
    sampler: ir.Value | None


class Port(NamedTuple):
    """An input or an output. It is a private variable, which the entry point fills or returns."""

    var: ir.Var
    is_output: bool
    decorations: Decorations
    type_id: int = 0  # No type has this id. Only the parts of a struct are looked up.


class Globals:
    """What the functions of a module share."""

    def __init__(self, sections: Sections, headroom: Headroom, extent: Callable[[int], int | str]) -> None:
        self.sections = sections
        self.types = Types(sections, headroom, extent)
        self.module = ir.Module()
        self.constants: dict[int, ir.Constant] = {}
        self.overrides: dict[int, ir.Value] = {}
        self.sizes: dict[str, ir.Override] = {}  # The overrides that types refer to by name.
        self.expressions: dict[int, Instruction] = {}  # Over specialization constants.
        self.unreadable: dict[int, str] = {}  # The error for using each of these ids.
        self.places: dict[int, Place] = {}
        self.handles: dict[int, Handle] = {}
        self.ports: dict[int, Port] = {}
        self.volatile: set[ir.Value] = set()
        self.compared: set[int] = set()  # The images and samplers that take part in a depth comparison.
        self.readable: set[int] = set()  # With `writable`, this decides a storage image's access mode.
        self.writable: set[int] = set()
        self.fences: dict[ir.Builtin, bool] = {}  # With whether each reaches other workgroups.
        self.barriers: list[ir.Builtin] = []  # Where a whole workgroup waits.
        self.functions: dict[int, ir.Function] = {}
        self.called: set[int] = set()
        self.unread: list[int] = []  # Functions that are called, and have no body yet.
        self.helpers: dict[Hashable, ir.Function] = {}
        self.unbuilt: list[Callable[[], None]] = []  # Each fills the body of a helper.
        self.copies_left = _COPIES + _COPIES_PER_INSTRUCTION * len(sections.binary.instructions)

    def helper(
        self, name: str, parameters: Sequence[Type], result: Type, build: Callable[..., ir.Value]
    ) -> ir.Function:
        """A function that returns `build(builder, *parameters)`, which is called later and only once."""
        key = name, *parameters, result
        if key not in self.helpers:
            function = self.helpers[key] = ir.Function(name, map(ir.Parameter, parameters), result)
            self.module.functions.append(function)
            cause = self.sections.current

            def fill() -> None:
                self.sections.current = cause
                b = ir.Builder(function.body, span=cause and self.sections.span(cause))
                b.return_(build(b, *function.parameters))

            self.unbuilt.append(fill)
        return self.helpers[key]


class Scope:
    """The module's root block, or the base of a function's scope.

    A function computes specialization expressions for itself, from a `let` of each override. That makes
    them run-time values, for which WGSL's errors at pipeline creation (such as `x / 0`) do not apply.
    """

    def __init__(self, globals_: Globals, b: ir.Builder) -> None:
        self.globals = globals_
        self.types = globals_.types
        self.b = b
        self.prologue = ir.Builder(b.block, b.anchor)
        self.places: dict[int, Place] = {}
        self.handles: dict[int, Handle] = {}
        self._specialized: dict[int, ir.Value] = {}

    def read(self, opcode: str, operands: list[int]) -> None:
        if reader := VALUE_READERS.get(opcode):
            result = self.types.value_type(operands[0])
            self.define(operands[1], result, reader(self, result, *operands[2:]))
        elif other := OTHER_READERS.get(opcode):
            other(self, *operands)
        else:
            raise IRError(cannot_read(opcode))

    def define(self, id_: int, declared: Type, value: ir.Value) -> None:
        if value.type is not declared:
            raise IRError(f"the result is {value.type}, but it is declared as {declared}")
        if value.name is None and value.__class__ is not ir.Constant:
            value.name = self.globals.sections.names.get(id_) or None
        if declared is not VOID:
            self.keep(id_, value)

    def keep(self, id_: int, value: ir.Value) -> None:
        self._specialized[id_] = value

    def value(self, id_: int) -> ir.Value:
        found = self.globals.constants.get(id_) or self._specialized.get(id_)
        if found is not None:
            return found
        if id_ in self.globals.overrides or id_ in self.globals.expressions:
            self._specialize(id_)
            return self._specialized[id_]
        if self.is_pointer(id_):
            raise IRError(VARIABLE_POINTERS)
        raise self._missing(id_, "value")

    def _missing(self, id_: int, what: str) -> IRError:
        return IRError(
            self.globals.unreadable.get(id_) or f"%{id_} is not a {what} that is defined before this"
        )

    def is_pointer(self, id_: int) -> bool:
        return id_ in self.places or id_ in self.globals.places

    def is_handle(self, id_: int) -> bool:
        return id_ in self.handles or id_ in self.globals.handles

    def place(self, id_: int) -> Place:
        if found := self.places.get(id_) or self.globals.places.get(id_):
            return found
        raise self._missing(id_, "pointer")

    def handle(self, id_: int) -> Handle:
        if found := self.handles.get(id_) or self.globals.handles.get(id_):
            return found
        raise self._missing(id_, "image or sampler")

    def number(self, id_: int) -> int:
        """The value of an integer constant."""
        constant = self.value(id_)
        if not (
            isinstance(constant, ir.Constant)
            and is_integer(constant.type)
            and constant.type.__class__ is Scalar
        ):
            raise IRError(f"%{id_} must be an integer constant that cannot be specialized")
        return int(constant.value)

    def _specialize(self, id_: int) -> None:
        """Computes an expression in the prologue, after whatever it is made from."""
        shared, pending = self.globals, [id_]
        inner = Scope(shared, self.prologue)
        inner._specialized = self._specialized
        user = shared.sections.current
        while pending:
            wanted = pending[-1]
            if wanted in self._specialized:
                pending.pop()
            elif wanted in shared.overrides:
                override = shared.overrides[wanted]
                in_root = self.prologue.block is shared.module.root
                self._specialized[wanted] = (
                    override if in_root else self.prologue.let(override.name, override)
                )
            else:
                instruction = shared.sections.current = shared.expressions[wanted]
                opcode, operands = operation_of(instruction)
                waiting = [
                    used
                    for used in ids_used(opcode, operands)
                    if used not in self._specialized
                    and (used in shared.expressions or used in shared.overrides)
                ]
                if not waiting:
                    shared.copies_left -= len(operands)
                    if shared.copies_left < 0:
                        raise IRError("too many functions use long chains of specialization constants")
                    self.prologue.span = shared.sections.line or shared.sections.span(instruction)
                    inner.read(opcode, operands)
                    if wanted not in self._specialized:
                        raise IRError("a specialization constant must give a value")
                pending += waiting
        shared.sections.current = user

    def signed(self, id_: int) -> ir.Value:
        """An integer operand as its opcode reads it. SPIR-V's types do not decide the signedness."""
        value = self.value(id_)
        return self.cast(value, _with_sign(value.type, True))

    def unsigned(self, id_: int) -> ir.Value:
        value = self.value(id_)
        return self.cast(value, _with_sign(value.type, False))

    def word(self, id_: int) -> ir.Value:
        """An unsigned operand of any width, such as a count, as u32."""
        value = self.unsigned(id_)
        return self.convert(value, with_scalar(value.type, U32))

    def index(self, id_: int) -> ir.Value:
        value = self.value(id_)
        return value if scalar_of(value.type) in (U32, I32) else self.word(id_)

    def cast(self, value: ir.Value, type_: Type) -> ir.Value:
        """The same bits as another type. An integer constant stays a constant."""
        if value.type is type_:
            return value
        if isinstance(value, ir.Constant) and _differ_in_sign(value.type, type_):
            return self.convert(value, type_)
        if isinstance(type_, SubgroupMatrix) and _differ_in_sign(
            scalar_of(value.type) or VOID, type_.element
        ):
            return self.convert(value, type_)
        return self.b.bitcast(type_, value)

    def convert(self, value: ir.Value, type_: Type) -> ir.Value:
        if value.type is not type_ and isinstance(value, ir.Constant) and is_integer(type_):
            element = integer_of(type_)
            if is_integer(value.type) and with_scalar(value.type, element) is type_:
                return ir.Constant(type_, np.asarray(value.data).astype(element.dtype))
        if value.type is not type_ and isinstance(type_, SubgroupMatrix):
            return self.b.builtin("__subgroupMatrixConvert", value, template=(type_,))
        return self.b.convert(type_, value)


def operation_of(expression: Instruction) -> tuple[str, list[int]]:
    """The ordinary instruction that computes a specialization expression."""
    if expression.opcode != "SpecConstantOp":
        return "CompositeConstruct", expression.operands
    type_id, id_, number, *operands = expression.operands
    return name_of("Op", number), [type_id, id_, *operands]


def ids_used(opcode: str, operands: list[int]) -> list[int]:
    return [int(operand) for kind, operand in typed_operands(opcode, operands) if kind == "i"]


def is_integer(type_: Type) -> bool:
    element = type_.element if isinstance(type_, Vector) else type_
    return isinstance(element, Scalar) and element.is_integer


def integer_of(type_: Type) -> Scalar:
    element = scalar_of(type_)
    if element is None or not element.is_integer:
        raise IRError(f"integers are needed here, not {type_}")
    return element


def float_of(type_: Type) -> Scalar:
    element = scalar_of(type_)
    if element is None or not element.is_float:
        raise IRError(f"floats are needed here, not {type_}")
    return element


@lru_cache(maxsize=256)
def _with_sign(type_: Type, is_signed: bool) -> Type:
    element = integer_of(type_)
    return with_scalar(type_, element.signed if is_signed else element.unsigned)


def _differ_in_sign(one: Type, other: Type) -> bool:
    return is_integer(one) and is_integer(other) and _with_sign(one, True) is _with_sign(other, True)


@lru_cache(maxsize=256)
def position(number: int) -> ir.Constant:
    """A u32 constant. Modules are full of small indices, and a constant is costly to make."""
    return ir.Constant.of(U32, number)
