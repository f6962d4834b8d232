"""Makes instructions at an insertion point, and infers their types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum
from typing import TypeAlias, TypeVar

import numpy as np

from shaderir.core import builtins
from shaderir.core.constants import exact_array
from shaderir.core.diagnostics import Span
from shaderir.core.errors import did_you_mean
from shaderir.core.operators import Op
from shaderir.core.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    U32,
    VOID,
    AccessMode,
    Pointer,
    Space,
    Struct,
    Type,
    Vector,
    element_count,
    element_type,
    scalar_of,
    with_scalar,
)
from shaderir.ir import instructions as ir
from shaderir.ir import type_rules
from shaderir.ir.intrinsics import INTRINSICS
from shaderir.ir.values import Block, Constant, Function, Instruction, IRError, Value

Operand: TypeAlias = Value | float
_I = TypeVar("_I", bound=Instruction)
_E = TypeVar("_E", bound=Enum)


class Builder:
    """Inserts before `anchor`, or at the end of `block`. What it makes gets the builder's `span`.

    Where an operand's type is plain from the rest, a Python number may stand for a constant.
    """

    def __init__(self, block: Block, anchor: Instruction | None = None, span: Span | None = None) -> None:
        self.block = block
        self.anchor = anchor
        self.span = span

    @classmethod
    def before(cls, inst: Instruction) -> Builder:
        if inst.block is None:
            raise IRError("the instruction is in no block", inst.span)
        return cls(inst.block, inst, inst.span)

    @classmethod
    def after(cls, inst: Instruction) -> Builder:
        return cls(cls.before(inst).block, inst.next, inst.span)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Builds at the end of another block for a while."""
        saved = self.block, self.anchor
        self.block, self.anchor = block, None
        try:
            yield
        finally:
            self.block, self.anchor = saved

    def insert(self, inst: _I) -> _I:
        if inst.span is None:
            inst.span = self.span
        self.block.insert(inst, self.anchor)
        return inst

    def _checked(self, inst: _I) -> _I:
        try:
            type_rules.check(inst)
        except IRError:
            inst.erase()
            raise
        return self.insert(inst)

    def constant(self, type: Type, value: float | Sequence[float]) -> Constant:
        return _number(type, value)

    def binary(self, op: Op, lhs: Operand, rhs: Operand) -> ir.Binary:
        """Either operand may be a number."""
        op = _choice(Op, op, "an operator")
        if op in (Op.SHL, Op.SHR) and isinstance(lhs, Value) and not isinstance(rhs, Value):
            rhs = _number(with_scalar(lhs.type, U32), rhs)
        operands = _values((lhs, rhs))
        return self.insert(ir.Binary(type_rules.overload_type(op, operands), op, *operands))

    def unary(self, op: Op, operand: Value) -> ir.Unary:
        op = _choice(Op, op, "an operator")
        return self.insert(ir.Unary(type_rules.overload_type(op, [operand]), op, operand))

    def access(self, base: Value, *indices: Value | int | str) -> ir.Access:
        """A struct's member may be given by name."""
        path: list[Value] = []
        for index in indices:
            if isinstance(index, str):
                index = _member(type_rules.access_type(base.type, path) if path else base.type, index)
            path.append(_value(U32, index))
        return self.insert(ir.Access(type_rules.access_type(base.type, path), [base, *path]))

    def swizzle(self, base: Value, components: Sequence[int] | str) -> ir.Swizzle:
        """The components are positions, or letters as in "zyx"."""
        if isinstance(components, str):
            components = ["xyzw".find(letter) for letter in components]
        return self.insert(ir.Swizzle(type_rules.swizzle_type(base.type, components), base, components))

    def construct(self, type: Type, arguments: Iterable[Operand]) -> ir.Construct:
        """A number stands for a scalar."""
        parts = [
            part if isinstance(part, Value) else _number(scalar_of(type) or _element(type, index), part)
            for index, part in enumerate(arguments)
        ]
        return self._checked(ir.Construct(type, parts))

    def splat(self, value: Value, like: Type) -> Value:
        """A scalar repeated to the size of `like`, where that is a vector. Anything else stays as it is."""
        if not isinstance(like, Vector) or (scalar := scalar_of(value.type)) is not value.type:
            return value
        assert scalar is not None
        if isinstance(value, Constant):
            return Constant.of(Vector(scalar, like.size), value.value)
        return self.construct(Vector(scalar, like.size), [value] * like.size)

    def convert(self, type: Type, operand: Value) -> Value:
        return operand if operand.type is type else self._checked(ir.Convert(type, [operand]))

    def bitcast(self, type: Type, operand: Value) -> Value:
        return operand if operand.type is type else self._checked(ir.Bitcast(type, [operand]))

    def let(self, name: str | None, operand: Value) -> ir.Let:
        inst = self.insert(ir.Let(operand.type, [operand]))
        inst.name = name
        return inst

    def mention(self, operand: Value) -> ir.Mention:
        return self.insert(ir.Mention(VOID, [operand]))

    def var(
        self,
        type: Type,
        initializer: Operand | None = None,
        *,
        name: str | None = None,
        space: Space | str = Space.FUNCTION,
        access: AccessMode | str | None = None,
    ) -> ir.Var:
        """`type` is what the variable stores. Outside the function space, build in the module's root."""
        first = None if initializer is None else _value(type, initializer)
        space = _choice(Space, space, "an address space")
        access = _choice(AccessMode, access or space.default_access, "an access mode")
        inst = self._checked(ir.Var(Pointer(space, type, access), first))
        inst.name = name
        return inst

    def override(self, type: Type, name: str, default: Operand | None = None) -> ir.Override:
        return self._checked(ir.Override(type, name, None if default is None else _value(type, default)))

    def load(self, pointer: Value) -> ir.Load:
        return self.insert(ir.Load(type_rules.loaded_type(pointer), [pointer]))

    def store(self, pointer: Value, value: Operand) -> ir.Store:
        """The value may be a number."""
        if not isinstance(value, Value):
            value = _number(type_rules.stored_type(pointer), value)
        return self._checked(ir.Store(VOID, [pointer, value]))

    def call(self, callee: Function, *arguments: Operand) -> ir.Call:
        if len(arguments) != len(callee.parameters):
            raise IRError(f"'{callee.name}' takes {len(callee.parameters)} arguments, not {len(arguments)}")
        values = [_value(p.type, given) for p, given in zip(callee.parameters, arguments, strict=True)]
        return self._checked(ir.Call(callee, values))

    def builtin(self, name: str, *arguments: Operand, template: tuple[Type | str, ...] = ()) -> ir.Builtin:
        """Numbers take the type of the first argument that is a value, or else the one that WGSL gives."""
        try:
            values = _values(arguments)
            result = type_rules.overload_type(name, values, template)
        except IRError:
            if (parameters := _parameters(name, arguments, template)) is None:
                raise
            values = [_value(*pair) for pair in zip(parameters, arguments, strict=True)]
            result = type_rules.overload_type(name, values, template)
        return self.insert(ir.Builtin(result, name, values, template))

    def select(self, condition: Value, if_true: Operand, if_false: Operand) -> ir.Builtin:
        """WGSL's `select`, with the operands in the order of an `if`. Either choice may be a number."""
        return self.builtin("select", *_values((if_false, if_true)), condition)

    def intrinsic(self, opcode: str, *arguments: Value, type: Type | None = None) -> ir.Intrinsic:
        """Only conversions need `type`."""
        if type is None:
            type = type_rules.overload_type(INTRINSICS.get(opcode, opcode), arguments)
        return self._checked(ir.Intrinsic(type, opcode, arguments))

    def discard(self) -> ir.Discard:
        return self.insert(ir.Discard())

    def if_(self, condition: Value, result_types: Iterable[Type] = ()) -> ir.If:
        """The blocks of this, of `switch` and of `loop` start empty: fill them with `inside`."""
        return self._checked(ir.If(condition, result_types))

    def switch(
        self, selector: Value, cases: Sequence[Iterable[int | None]], result_types: Iterable[Type] = ()
    ) -> ir.Switch:
        return self._checked(ir.Switch(selector, cases, result_types))

    def loop(self, initial: Sequence[Value] = (), result_types: Iterable[Type] = ()) -> ir.Loop:
        return self.insert(ir.Loop(_typed(initial), result_types))

    def yield_(self, *values: Value) -> ir.Yield:
        return self.insert(ir.Yield(_typed(values)))

    def break_(self, *values: Value) -> ir.Break:
        return self.insert(ir.Break(_typed(values)))

    def continue_(self, *values: Value) -> ir.Continue:
        return self.insert(ir.Continue(_typed(values)))

    def next_(self, *values: Value) -> ir.Next:
        return self.insert(ir.Next(_typed(values)))

    def break_if(
        self, condition: Value, next_values: Iterable[Value] = (), exit_values: Iterable[Value] = ()
    ) -> ir.BreakIf:
        return self.insert(ir.BreakIf(_typed([condition, *next_values, *exit_values])))

    def return_(self, value: Value | None = None) -> ir.Return:
        return self.insert(ir.Return(() if value is None else _typed([value])))

    def unreachable(self) -> ir.Unreachable:
        return self.insert(ir.Unreachable())

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """An `if` with no results and no else."""
        branch = self.if_(condition)
        with self.inside(branch.otherwise):
            self.yield_()
        with self.inside(branch.then):
            yield
            if not isinstance(branch.then.last, ir.Terminator):
                self.yield_()

    @contextmanager
    def for_range(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        """A loop over a u32 counter, which it yields."""
        loop = self.loop([_value(U32, start)])
        counter = loop.body.parameters[0]
        with self.inside(loop.continuing):
            self.next_(self.binary(Op.ADD, counter, step))
        with self.inside(loop.body):
            with self.when(self.binary(Op.GE, counter, stop)):
                self.break_()
            yield counter
            if not isinstance(loop.body.last, ir.Terminator):
                self.continue_()


def _number(type_: Type, number: float | Sequence[float]) -> Constant:
    """Floats are rounded. Nothing else may change the number."""
    if type_ is U32 and type(number) is int and 0 <= number < 2**32:  # Most are, and this is far quicker.
        return Constant.of(U32, number)
    scalar, given = scalar_of(type_), exact_array(number)
    if scalar and given.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            cast = given.astype(scalar.dtype)
        if (np.isfinite(cast) == np.isfinite(given) if scalar.is_float else cast == given).all():
            return Constant.of(type_, cast)
    raise IRError(f"{number!r} is neither a value nor a number of type {type_}")


def _value(type_: Type, operand: Operand) -> Value:
    return operand if isinstance(operand, Value) else _number(type_, operand)


def _typed(values: Sequence[Value]) -> Sequence[Value]:
    for value in values:
        if not isinstance(value, Value):
            raise IRError(f"{value!r} is not a value; `constant(type, number)` makes one")
    return values


def _element(composite: Type, index: int) -> Type:
    if index >= (element_count(composite) or 0):
        raise IRError(f"{composite} has no element {index}")
    return element_type(composite, index)


def _member(base: Type, name: str) -> int:
    struct = base.store if isinstance(base, Pointer) else base
    names = [member.name for member in struct.members] if isinstance(struct, Struct) else []
    if name not in names:
        raise IRError(f"{struct} has no member '{name}'{did_you_mean(name, names)}")
    return names.index(name)


def _parameters(
    name: str, arguments: Sequence[Operand], template: tuple[Type | str, ...]
) -> tuple[Type, ...] | None:
    """The parameter types of the overload that WGSL would choose for literals, or vectors of literals."""
    numbers = tuple([not isinstance(argument, Value) for argument in arguments])
    beside = [argument.type for argument in arguments if isinstance(argument, Value)]
    for like in (U32, *beside) if beside and any(numbers) else ():
        types = [
            argument.type if isinstance(argument, Value) else _literal_type(argument, like)
            for argument in arguments
        ]
        with suppress(builtins.NoOverload):
            return builtins.resolve(name, tuple(types), template, numbers).parameters
    return None


def _literal_type(number: float, like: Type) -> Type:
    scalar = BOOL if isinstance(number, bool) else ABSTRACT_INT if isinstance(number, int) else ABSTRACT_FLOAT
    return Vector(scalar, like.size) if isinstance(like, Vector) else scalar


def _values(operands: Sequence[Operand]) -> list[Value]:
    values = [operand for operand in operands if isinstance(operand, Value)]
    if len(values) == len(operands):
        return values
    if not values:
        raise IRError("one operand must be a value, to give the numbers a type")
    like = values[0].type
    number_type = like if isinstance(like, Vector) else scalar_of(like) or like
    return [_value(number_type, operand) for operand in operands]


def _choice(choices: type[_E], given: object, what: str) -> _E:
    """The member of the enumeration, which may be given by its spelling."""
    try:
        return given if isinstance(given, choices) else choices(given)
    except ValueError:
        known = ", ".join(choice.value for choice in choices)
        raise IRError(f"{given!r} is not {what}; choose from {known}") from None
