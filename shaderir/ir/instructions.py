"""The instructions. Each means what WGSL's operation does, and suits Python's `match`.

Constructors check nothing: `Builder` is the checked way to make them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shaderir.core.operators import Op
from shaderir.core.stage_io import Datum
from shaderir.core.types import VOID, Attribute, Pointer, Type
from shaderir.ir.values import Block, Constant, Function, Instruction, Parameter, Result, Value


class _Operand:
    def __init__(self, index: int) -> None:
        self.index = index

    def __get__(self, inst: Instruction, owner: object = None) -> Value:
        return inst.operands[self.index]


class _OptionalOperand:
    def __get__(self, inst: Instruction, owner: object = None) -> Value | None:
        return inst.operands[0] if inst.operands else None


class _Operands:
    def __init__(self, start: int = 0) -> None:
        self.start = start

    def __get__(self, inst: Instruction, owner: object = None) -> list[Value]:
        return inst.operands[self.start :]


class Binary(Instruction):
    __slots__ = fields = ("op",)
    __match_args__ = ("op", "lhs", "rhs")
    lhs, rhs = _Operand(0), _Operand(1)

    def __init__(self, type: Type, op: Op, lhs: Value, rhs: Value) -> None:
        super().__init__(type, (lhs, rhs))
        self.op = op


class Unary(Instruction):
    __slots__ = fields = ("op",)
    __match_args__ = ("op", "operand")
    operand = _Operand(0)

    def __init__(self, type: Type, op: Op, operand: Value) -> None:
        super().__init__(type, (operand,))
        self.op = op


class Access(Instruction):
    """An element of a composite, or a pointer to an element of what a pointer points to.

    An index into a struct is a constant. Pointers may go down to a vector's component.
    """

    __slots__ = ()
    __match_args__ = ("base", "indices")
    base, indices = _Operand(0), _Operands(1)


class Swizzle(Instruction):
    """Two to four components of a vector value."""

    __slots__ = fields = ("components",)
    __match_args__ = ("base", "components")
    base = _Operand(0)

    def __init__(self, type: Type, base: Value, components: Iterable[int]) -> None:
        super().__init__(type, (base,))
        self.components = tuple(components)


class Construct(Instruction):
    """A composite from its elements, all of its own scalar type.

    A vector also comes from smaller vectors or one scalar, a matrix from all its scalars, and a subgroup
    matrix from one scalar.
    """

    __slots__ = ()
    __match_args__ = ("arguments",)
    arguments = _Operands()


class Convert(Instruction):
    """A scalar, vector or matrix with another scalar type."""

    __slots__ = ()
    __match_args__ = ("operand",)
    operand = _Operand(0)


class Bitcast(Instruction):
    __slots__ = ()
    __match_args__ = ("operand",)
    operand = _Operand(0)


class Let(Instruction):
    """A named copy. It makes a runtime value of a constant or an override, as WGSL's `let` does."""

    __slots__ = ()
    __match_args__ = ("operand",)
    operand = _Operand(0)


class Mention(Instruction):
    """Does nothing, but counts as a use of a module's variable or override, as `_ = &buffer` does."""

    __slots__ = ()
    __match_args__ = ("operand",)
    operand = _Operand(0)


class Var(Instruction):
    """A variable; the value is a pointer to it. With no initializer it is zeroed each time it is reached."""

    __slots__ = fields = ("aliased", "attributes", "binding", "group", "unzeroed")
    __match_args__ = ("initializer",)
    initializer = _OptionalOperand()
    type: Pointer

    def __init__(self, type: Pointer, initializer: Value | None = None) -> None:
        super().__init__(type, () if initializer is None else (initializer,))
        self.group: int | None = None
        self.binding: int | None = None
        self.attributes: tuple[Attribute, ...] = ()  # An input's or output's: @location and the like.
        self.aliased = False  # Other variables that say so too may be on its binding.
        self.unzeroed = False  # All of it is written before any is read, so it need not be zeroed.

    @property
    def datum(self) -> Datum:
        """An input or output variable as `core.stage_io` sees it."""
        return Datum(self.name, self.type.store, self.attributes)

    @property
    def builtin(self) -> str | None:
        """The builtin value that an input or output variable holds."""
        return self.datum.builtin if self.attributes else None

    @builtin.setter
    def builtin(self, name: str | None) -> None:
        others = [attribute for attribute in self.attributes if attribute.name != "builtin"]
        self.attributes = tuple(others) if name is None else (Attribute("builtin", (name,)), *others)


class Override(Instruction):
    """A value chosen when the pipeline is made. Array counts and workgroup sizes refer to it by name.

    A `derived` one only names an override-expression for that purpose, and cannot be set.
    """

    __slots__ = fields = ("derived", "id")
    __match_args__ = ("default",)
    default = _OptionalOperand()

    def __init__(self, type: Type, name: str, default: Value | None = None) -> None:
        super().__init__(type, () if default is None else (default,))
        self.name = name
        self.id: int | None = None
        self.derived = False


class Load(Instruction):
    __slots__ = ()
    __match_args__ = ("pointer",)
    pointer = _Operand(0)


class Store(Instruction):
    __slots__ = ()
    __match_args__ = ("pointer", "value")
    pointer, value = _Operand(0), _Operand(1)


class Call(Instruction):
    __slots__ = fields = ("callee",)
    __match_args__ = ("callee", "arguments")
    arguments = _Operands()

    def __init__(self, callee: Function, arguments: Iterable[Value]) -> None:
        super().__init__(callee.return_type, arguments)
        self.callee = callee


class Builtin(Instruction):
    """A call of a function in the builtin table. `template` holds what WGSL writes in angle brackets."""

    __slots__ = fields = ("builtin", "template")
    __match_args__ = ("builtin", "arguments")
    arguments = _Operands()

    def __init__(
        self, type: Type, builtin: str, arguments: Iterable[Value], template: tuple[Type | str, ...] = ()
    ) -> None:
        super().__init__(type, arguments)
        self.builtin = builtin
        self.template = template


class Intrinsic(Instruction):
    """One SPIR-V instruction; `ir.intrinsics` lists them and says what they mean."""

    __slots__ = fields = ("opcode",)
    __match_args__ = ("opcode", "arguments")
    arguments = _Operands()

    def __init__(self, type: Type, opcode: str, arguments: Iterable[Value]) -> None:
        super().__init__(type, arguments)
        self.opcode = opcode


class Discard(Instruction):
    """A fragment shader's `discard`. The invocation goes on as a helper: its writes have no effect."""

    __slots__ = ()

    @property
    def ends_invocation(self) -> bool:
        """Whether the entry point returns straight after it."""
        function = self.function
        return isinstance(self.next, Return) and function is not None and function.stage is not None


class Control(Instruction):
    """An instruction that owns blocks. Its own type is void; its values are its `results`."""

    __slots__ = ("blocks", "results")
    blocks: list[Block]
    results: list[Result]

    def __init__(self, operands: Iterable[Value], blocks: int, result_types: Iterable[Type]) -> None:
        super().__init__(VOID, operands)
        self.blocks = [Block(self) for _ in range(blocks)]
        self.results = [Result(type_, self) for type_ in result_types]

    def add_result(self, type: Type, name: str | None = None) -> Result:
        self.results.append(Result(type, self, name))
        return self.results[-1]


class If(Control):
    __slots__ = ()
    __match_args__ = ("condition", "then", "otherwise")
    condition = _Operand(0)

    def __init__(self, condition: Value, result_types: Iterable[Type] = ()) -> None:
        super().__init__((condition,), 2, result_types)

    @property
    def then(self) -> Block:
        return self.blocks[0]

    @property
    def otherwise(self) -> Block:
        return self.blocks[1]


class Switch(Control):
    """`cases[i]` lists the selector values that lead to `blocks[i]`; None stands for `default`."""

    __slots__ = fields = ("cases",)
    __match_args__ = ("selector", "cases")
    selector = _Operand(0)

    def __init__(
        self, selector: Value, cases: Sequence[Iterable[int | None]], result_types: Iterable[Type] = ()
    ) -> None:
        super().__init__((selector,), len(cases), result_types)
        self.cases = tuple(tuple(case) for case in cases)


class Loop(Control):
    """The operands are the first values of the body's parameters."""

    __slots__ = ()
    __match_args__ = ("initial", "body", "continuing")
    initial = _Operands()

    def __init__(self, initial: Sequence[Value] = (), result_types: Iterable[Type] = ()) -> None:
        super().__init__(initial, 2, result_types)
        for value in initial:
            self.body.add_parameter(Parameter(value.type))

    @property
    def body(self) -> Block:
        return self.blocks[0]

    @property
    def continuing(self) -> Block:
        return self.blocks[1]


class Terminator(Instruction):
    """Ends a block. Its target is not stored: it is the nearest instruction around it of the right kind."""

    __slots__ = ()
    __match_args__ = ("values",)
    values = _Operands()
    targets: tuple[type[Control], ...] = ()

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__(VOID, values)

    @property
    def target(self) -> Control | None:
        around = self.parent if self.targets else None
        while around is not None and not isinstance(around, self.targets):
            around = around.parent
        return around


class Return(Terminator):
    __slots__ = ()


class Unreachable(Terminator):
    """Ends a block whose last `if`, `switch` or `loop` is never left by its end."""

    __slots__ = ()


class Yield(Terminator):
    """Ends a block of an `if`, and gives its results."""

    __slots__ = ()
    targets = (If,)


class Break(Terminator):
    """Leaves the nearest loop or switch, and gives its results. A case never falls through."""

    __slots__ = ()
    targets = (Loop, Switch)


class Continue(Terminator):
    """Goes from a loop's body to its continuing block, and gives that block's parameters."""

    __slots__ = ()
    targets = (Loop,)


class Next(Terminator):
    """Ends a continuing block, and gives the body's parameters for the next round."""

    __slots__ = ()
    targets = (Loop,)


class BreakIf(Terminator):
    """Ends a continuing block: `break` if the condition holds, else `next`.

    The operands are the condition, a value for each of the body's parameters, and one for each result.
    """

    __slots__ = ()
    __match_args__ = ("condition", "next_values", "exit_values")
    condition = _Operand(0)
    targets = (Loop,)

    @property
    def next_values(self) -> list[Value]:
        return self.operands[1 : self._split]

    @property
    def exit_values(self) -> list[Value]:
        return self.operands[self._split :]

    @property
    def _split(self) -> int:
        loop = self.parent
        return 1 + (len(loop.body.parameters) if isinstance(loop, Loop) else 0)


def root_of(pointer: Value) -> Value:
    """The variable or parameter that a pointer points into."""
    while isinstance(pointer, Access | Let):
        pointer = pointer.operands[0]
    return pointer


def path_of(pointer: Value) -> list[Value]:
    """The indices that lead from `root_of(pointer)` to the pointer."""
    indices: list[Value] = []
    while isinstance(pointer, Access | Let):
        indices[:0] = pointer.operands[1:]
        pointer = pointer.operands[0]
    return indices


def constant_index(index: Value) -> int | None:
    return int(index.value) if isinstance(index, Constant) else None
