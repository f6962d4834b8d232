"""Values, and the blocks, functions and modules that hold them.

The invariants, which `verify` checks:

- An instruction is the value that it gives; one that gives none has type `void`. `if`, `switch` and
  `loop` may give several, so theirs are separate `Result` values.
- A value is visible after its definition in its own block, and in the blocks nested there. A loop's
  continuing block also sees the body's values that come before the first `continue`.
- Every block of a function ends in a terminator, and has no other.
- `value.uses` lists exactly the operand slots that hold the value. Constants keep no list.
- No type is abstract. Pointers come only from `var`, `access`, `let` and function parameters.
- The module's root block holds its variables, its overrides, and all override-expressions.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from shaderir.core import constants
from shaderir.core.constants import Data
from shaderir.core.diagnostics import Diagnostic, Source, Span
from shaderir.core.errors import Error
from shaderir.core.stage_io import Datum
from shaderir.core.types import VOID, Attribute, Type, element_type


class IRError(Error):
    """The IR breaks one of its rules, or would after the change that was asked for."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message, span)
        self.message = message
        self.span = span

    def __str__(self) -> str:
        return str(Diagnostic(self.message, self.span)) if self.span else self.message

    def report(self) -> str:
        return str(Diagnostic(self.message, self.span))


class Value:
    """`name` is a hint from the source: names need not be unique, except those of overrides and bindings."""

    __slots__ = ("name", "type", "uses")

    def __init__(self, type: Type, name: str | None = None) -> None:
        self.type = type
        self.name = name
        self.uses: dict[tuple[Instruction, int], None] = {}  # An ordered set of (user, operand index).

    @property
    def users(self) -> list[Instruction]:
        return list(dict.fromkeys(user for user, _ in self.uses))

    def replace_all_uses_with(self, other: Value) -> None:
        """Except in `other` itself, which may be made from this."""
        for user, index in list(self.uses):
            if user is not other:
                user.set_operand(index, other)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} %{self.name or '?'}: {self.type}>"


class Constant(Value):
    """Immutable, shared freely, and equal to any constant with the same type and bits."""

    __slots__ = ("_hash", "_key", "data")
    __match_args__ = ("value",)

    def __init__(self, type: Type, data: Data) -> None:
        super().__init__(type)
        self.data = data
        self._key: Hashable = (type, constants.key(data))
        self._hash = hash(self._key)  # Kept, as a tuple works out its own anew each time.

    @classmethod
    def of(cls, type: Type, value: ArrayLike) -> Constant:
        """A scalar, vector or matrix from Python numbers. One number fills every component."""
        if isinstance(value, int) and not isinstance(value, bool):
            return _whole_number(type, value)
        return cls(type, constants.numeric(type, value))

    @classmethod
    def zero(cls, type: Type) -> Constant:
        return cls(type, constants.zero(type))

    @property
    def value(self) -> Any:
        """The Python number that every component holds; None if they differ, and for arrays and structs."""
        data = self.data
        if not isinstance(data, np.ndarray):
            return None
        if data.size == 1:
            return data.item()
        first = data.flat[0]
        return first.item() if data.tobytes() == first.tobytes() * data.size else None

    def element(self, index: int) -> Constant:
        return Constant(element_type(self.type, index), constants.element(self.type, self.data, index))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"<Constant {self.type} {self.data}>"


@lru_cache(maxsize=4096)  # Passes ask for the same few indices and lengths over and over.
def _whole_number(type: Type, value: int) -> Constant:
    return Constant(type, constants.numeric(type, value))


class Parameter(Value):
    """A function's parameter (they belong to its body) or a loop block's."""

    __slots__ = ("attributes", "block")

    def __init__(self, type: Type, name: str | None = None, attributes: tuple[Attribute, ...] = ()) -> None:
        super().__init__(type, name)
        self.attributes = attributes
        self.block: Block | None = None


class Result(Value):
    """One of the values that an `if`, `switch` or `loop` gives."""

    __slots__ = ("owner",)

    def __init__(self, type: Type, owner: Instruction, name: str | None = None) -> None:
        super().__init__(type, name)
        self.owner = owner


class Instruction(Value):
    """Read `operands` freely, but change them only through the methods, which keep the use lists."""

    __slots__ = ("block", "next", "operands", "previous", "span")
    fields: ClassVar[tuple[str, ...]] = ()  # What, besides type and operands, tells two of a class apart.
    blocks: Sequence[Block] = ()
    results: Sequence[Result] = ()

    def __init__(self, type: Type = VOID, operands: Iterable[Value] = ()) -> None:
        self.type = type
        self.name = None
        self.uses = {}
        self.span: Span | None = None
        self.block: Block | None = None
        self.previous: Instruction | None = None
        self.next: Instruction | None = None
        self.operands = list(operands)
        for index, operand in enumerate(self.operands):
            if operand.__class__ is not Constant:
                operand.uses[self, index] = None

    def set_operand(self, index: int, value: Value) -> None:
        self.operands[index].uses.pop((self, index), None)
        self.operands[index] = value
        if value.__class__ is not Constant:
            value.uses[self, index] = None

    def append_operand(self, value: Value) -> None:
        self.operands.append(value)
        self.set_operand(len(self.operands) - 1, value)

    def set_operands(self, values: Iterable[Value]) -> None:
        values = list(values)
        for index, operand in enumerate(self.operands):
            operand.uses.pop((self, index), None)
        self.operands = []
        for value in values:
            self.append_operand(value)

    def with_operands(self, operands: Iterable[Value]) -> Self:
        """A detached copy with other operands, and without blocks or results."""
        copy = self.__class__.__new__(self.__class__)
        Instruction.__init__(copy, self.type, operands)
        copy.name, copy.span = self.name, self.span
        for field in self.fields:
            setattr(copy, field, getattr(self, field))
        return copy

    def detach(self) -> None:
        """Takes the instruction out of its block, to be inserted elsewhere."""
        block = self.block
        if block is None:
            return
        if self.previous is None:
            block.first = self.next
        else:
            self.previous.next = self.next
        if self.next is None:
            block.last = self.previous
        else:
            self.next.previous = self.previous
        self.block = self.previous = self.next = None

    def erase(self) -> None:
        """Removes the instruction for good, with all that is nested in it. Its `block` becomes None."""
        if self.blocks:
            for inst in walk(self.blocks):
                inst.set_operands(())
                inst.block = None
        self.set_operands(())
        self.detach()

    def replace_with(self, value: Value) -> None:
        """Redirects every use to `value`, which takes over the name if it has none, and erases this."""
        if value is self:
            return
        if value.name is None and value.__class__ is not Constant:
            value.name = self.name
        self.replace_all_uses_with(value)
        self.erase()

    @property
    def parent(self) -> Instruction | None:
        """The `if`, `switch` or `loop` directly around this."""
        owner = self.block.owner if self.block else None
        return owner if isinstance(owner, Instruction) else None

    @property
    def function(self) -> Function | None:
        """None in the root block."""
        block = self.block
        while block and isinstance(block.owner, Instruction):
            block = block.owner.block
        return block.owner if block and isinstance(block.owner, Function) else None


class Block:
    """A doubly linked list of instructions."""

    __slots__ = ("first", "last", "owner", "parameters")

    def __init__(self, owner: Instruction | Function | Module, parameters: Iterable[Parameter] = ()) -> None:
        self.owner = owner
        self.first: Instruction | None = None
        self.last: Instruction | None = None
        self.parameters: list[Parameter] = []
        for parameter in parameters:
            self.add_parameter(parameter)

    def add_parameter(self, parameter: Parameter) -> Parameter:
        parameter.block = self
        self.parameters.append(parameter)
        return parameter

    def insert(self, inst: Instruction, before: Instruction | None = None) -> None:
        """Moves `inst` here, to the end unless `before` says otherwise."""
        if inst.block is not None:
            inst.detach()
        previous = self.last if before is None else before.previous
        inst.block, inst.previous, inst.next = self, previous, before
        if previous is None:
            self.first = inst
        else:
            previous.next = inst
        if before is None:
            self.last = inst
        else:
            before.previous = inst

    def __iter__(self) -> Iterator[Instruction]:
        """Over a snapshot, so the loop may change the block."""
        instructions = []
        inst = self.first
        while inst is not None:
            instructions.append(inst)
            inst = inst.next
        return iter(instructions)

    def walk(self) -> list[Instruction]:
        return walk([self])


def walk(blocks: Sequence[Block]) -> list[Instruction]:
    """Every instruction at any depth, in the order of the text."""
    found = []
    pending = [block.first for block in blocks[::-1]]
    while pending:
        inst = pending.pop()
        while inst is not None:
            found.append(inst)
            if inst.blocks:
                pending.append(inst.next)
                for block in inst.blocks[::-1]:
                    pending.append(block.first)
                break
            inst = inst.next
    return found


class Function:
    """An entry point has a `stage`. A workgroup or subgroup size is a number or the name of an override."""

    def __init__(self, name: str, parameters: Iterable[Parameter] = (), return_type: Type = VOID) -> None:
        self.name = name
        self.return_type = return_type
        self.return_attributes: tuple[Attribute, ...] = ()
        self.stage: str | None = None  # "compute", "vertex" or "fragment"
        self.workgroup_size: tuple[int | str, ...] = ()  # Three entries for a compute entry point.
        self.subgroup_size: int | str | None = None  # What a compute entry point asks for, if anything.
        self.modes: tuple[Attribute, ...] = ()  # An entry point's, from `stage_io.EXECUTION_MODES`.
        self.span: Span | None = None
        self.body = Block(self, parameters)

    @property
    def parameters(self) -> list[Parameter]:
        return self.body.parameters

    @property
    def result(self) -> Datum:
        """The return type with its attributes."""
        return Datum(None, self.return_type, self.return_attributes)

    def walk(self) -> list[Instruction]:
        return walk([self.body])

    def __repr__(self) -> str:
        return f"<Function {self.name}>"


class Module:
    """`functions` are in no set order, and never recursive."""

    def __init__(self) -> None:
        self.root = Block(self)
        self.functions: list[Function] = []
        self.relaxed_rules: set[str] = set()  # Diagnostic rules that the source lowers from "error".
        self.warnings: list[Diagnostic] = []
        self.span: Span | None = None  # The start of its source, for errors about the whole of it.
        self.source: Source | None = None  # The WGSL that it came from, whose text `to_wgsl` keeps.

    @property
    def entry_points(self) -> list[Function]:
        return [function for function in self.functions if function.stage]

    def walk(self) -> list[Instruction]:
        return walk([self.root, *(function.body for function in self.functions)])

    def clone(self) -> Module:
        from shaderir.ir.clone import clone_module

        return clone_module(self)

    def __str__(self) -> str:
        from shaderir.ir.printer import print_module

        return print_module(self)
