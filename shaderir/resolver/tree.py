"""The typed tree: a valid program with every name, type, overload and const-expression settled.

- Every const-expression is one `Constant`. No type is abstract. `const`, `const_assert`, `alias` and
  `struct` declarations are gone.
- Loads and conversions are explicit, so operands have exactly the types that their operation takes.
- `for` and `while` are `Loop`s, `x++` is `x += 1`, and `p.x` and `p[i]` on a pointer go through a `Deref`.
- Statements that cannot be reached are still here: see `Statement.behaviors`.
- Declarations are compared and hashed by identity.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from shaderir.core.constants import Data
from shaderir.core.diagnostics import Diagnostic, Span
from shaderir.core.operators import Op
from shaderir.core.types import VOID, Attribute, Pointer, Type

# An expression's stage: the earliest time at which its value is known.
CONST: Final = 0
OVERRIDE: Final = 1
RUNTIME: Final = 2

# The ways in which a statement can end. A set of them is their bitwise or.
NEXT: Final = 1
RETURN: Final = 2
BREAK: Final = 4
CONTINUE: Final = 8

Filters = Mapping[str, str]  # A diagnostic rule's severity ("error", "warning", "info" or "off"), if set.


class Expression:
    """A value, or a reference to memory.

    For a reference, `reference` is the type of its address and `type` is what is stored there. Only `Name`,
    `Deref`, `Index` and `Member` can be references, and only `Load`, `AddressOf`, `Index`, `Member` and
    `Assign` take them.
    """

    __slots__ = ("reference", "span", "stage", "type")
    reference: Pointer | None
    span: Span
    stage: int
    type: Type


class Constant(Expression):
    __slots__ = __match_args__ = ("data",)

    def __init__(self, type: Type, span: Span, data: Data) -> None:
        self.type, self.span, self.stage, self.reference, self.data = type, span, CONST, None, data


class Name(Expression):
    """A reference to a variable, or the value of a `let`, a parameter or an override."""

    __slots__ = __match_args__ = ("declaration",)

    def __init__(self, span: Span, declaration: Declaration) -> None:
        self.type, self.span, self.declaration = declaration.type, span, declaration
        self.stage = OVERRIDE if isinstance(declaration, Override) else RUNTIME
        self.reference = declaration.pointer if isinstance(declaration, Variable) else None


class _OneOperand(Expression):
    __slots__ = __match_args__ = ("operand",)

    def __init__(self, type: Type, span: Span, operand: Expression) -> None:
        self.type, self.span, self.stage, self.reference = type, span, operand.stage, None
        self.operand = operand


class Load(_OneOperand):
    __slots__ = ()


class AddressOf(_OneOperand):
    __slots__ = ()


class Deref(_OneOperand):
    __slots__ = ()


class Convert(_OneOperand):
    """A scalar, vector or matrix with another scalar type."""

    __slots__ = ()


class Bitcast(_OneOperand):
    """To another type."""

    __slots__ = ()


class Unary(_OneOperand):
    __slots__ = ("op",)

    def __init__(self, type: Type, span: Span, op: Op, operand: Expression) -> None:
        super().__init__(type, span, operand)
        self.op = op


class Binary(Expression):
    __slots__ = __match_args__ = ("op", "lhs", "rhs")

    def __init__(self, type: Type, span: Span, op: Op, lhs: Expression, rhs: Expression) -> None:
        self.type, self.span, self.stage, self.reference = type, span, max(lhs.stage, rhs.stage), None
        self.op, self.lhs, self.rhs = op, lhs, rhs


class ShortCircuit(Binary):
    """`&&` where `op` is `Op.AND`, and `||` where it is `Op.OR`."""

    __slots__ = ()


class Index(Expression):
    """An element of an array, matrix or vector. It is a reference if `base` is."""

    __slots__ = __match_args__ = ("base", "index")

    def __init__(self, type: Type, span: Span, base: Expression, index: Expression) -> None:
        self.type, self.span, self.stage, self.reference = type, span, max(base.stage, index.stage), None
        self.base, self.index = base, index


class Member(Expression):
    """A member of a struct or one named component of a vector. It is a reference if `base` is."""

    __slots__ = __match_args__ = ("base", "index")

    def __init__(self, type: Type, span: Span, base: Expression, index: int) -> None:
        self.type, self.span, self.stage, self.reference = type, span, base.stage, None
        self.base, self.index = base, index


class Swizzle(Expression):
    """Two to four components of a vector value.

    A `view` is the vector in memory that a chain of swizzles starts from, and the components that it picks.
    """

    __slots__ = ("base", "components", "view")
    __match_args__ = ("base", "components")

    def __init__(self, type: Type, span: Span, base: Expression, components: tuple[int, ...]) -> None:
        self.type, self.span, self.stage, self.reference = type, span, base.stage, None
        self.base, self.components = base, components
        self.view: tuple[Expression, tuple[int, ...]] | None = None


class _Arguments(Expression):
    __slots__ = __match_args__ = ("arguments",)

    def __init__(self, type: Type, span: Span, stage: int, arguments: list[Expression]) -> None:
        self.type, self.span, self.stage, self.reference = type, span, stage, None
        self.arguments = arguments


class Construct(_Arguments):
    """A composite from its parts, as the IR's `construct` takes them. A subgroup matrix's has `filters`."""

    __slots__ = ("filters",)
    filters: Filters


class Call(_Arguments):
    """A call of a user's function. Its type is void only directly under `Evaluate`."""

    __slots__ = ("function",)

    def __init__(self, span: Span, function: Function, arguments: list[Expression]) -> None:
        super().__init__(function.return_type, span, RUNTIME, arguments)
        self.function = function


class BuiltinCall(_Arguments):
    """A call of a function in the builtin table. `filters` are those in force where it stands."""

    __slots__ = ("filters", "name", "template")
    filters: Filters
    name: str
    template: tuple[Type | str, ...]


class Statement:
    """What follows a statement in its block is never run unless `behaviors` has NEXT."""

    __slots__ = ("behaviors", "span")

    def __init__(self, span: Span, behaviors: int = NEXT) -> None:
        self.span, self.behaviors = span, behaviors


class Declaration(Statement):
    """`span` is that of the name. Local variables and `let`s stand in their blocks as statements."""

    __slots__ = ("name", "type")

    def __init__(self, span: Span, name: str, type: Type) -> None:
        self.span, self.behaviors, self.name, self.type = span, NEXT, name, type


class Variable(Declaration):
    """`type` is what it stores. At module scope an initializer is a const- or override-expression."""

    __slots__ = ("binding", "group", "initializer", "pointer")

    def __init__(self, span: Span, name: str, pointer: Pointer, initializer: Expression | None) -> None:
        super().__init__(span, name, pointer.store)
        self.pointer, self.initializer = pointer, initializer
        self.group: int | None = None
        self.binding: int | None = None


class Let(Declaration):
    __slots__ = ("initializer",)

    def __init__(self, span: Span, name: str, initializer: Expression) -> None:
        super().__init__(span, name, initializer.type)
        self.initializer = initializer


class Override(Declaration):
    """A `derived` one only gives a name to an array's count or a workgroup size, and cannot be set."""

    __slots__ = ("derived", "id", "initializer")

    def __init__(self, span: Span, name: str, type: Type, initializer: Expression | None) -> None:
        super().__init__(span, name, type)
        self.initializer = initializer
        self.id: int | None = None
        self.derived = False


class Parameter(Declaration):
    __slots__ = ("attributes",)

    def __init__(self, span: Span, name: str, type: Type, attributes: tuple[Attribute, ...] = ()) -> None:
        super().__init__(span, name, type)
        self.attributes = attributes


class Block(Statement):
    __slots__ = __match_args__ = ("statements",)

    def __init__(self, span: Span, behaviors: int, statements: list[Statement]) -> None:
        self.span, self.behaviors, self.statements = span, behaviors, statements


class Assign(Statement):
    """`target = value`, or with an `op`, `target op= value`. The target is a reference."""

    __slots__ = __match_args__ = ("target", "value", "op")

    def __init__(self, span: Span, target: Expression, value: Expression, op: Op | None = None) -> None:
        self.span, self.behaviors, self.target, self.value, self.op = span, NEXT, target, value, op


class Evaluate(Statement):
    """A call statement, or `_ = expression`. The value, which may be a pointer, is dropped."""

    __slots__ = __match_args__ = ("expression",)

    def __init__(self, span: Span, expression: Expression) -> None:
        self.span, self.behaviors, self.expression = span, NEXT, expression


class If(Statement):
    """For `else if`, `otherwise` is a block that holds one `If`. With no `else` it is an empty block."""

    __slots__ = __match_args__ = ("condition", "then", "otherwise")

    def __init__(self, span: Span, condition: Expression, then: Block, otherwise: Block) -> None:
        super().__init__(span, then.behaviors | otherwise.behaviors)
        self.condition, self.then, self.otherwise = condition, then, otherwise


class Switch(Statement):
    """Each case is its selectors' values, with None for `default`, and its body."""

    __slots__ = __match_args__ = ("selector", "cases")

    def __init__(
        self, span: Span, behaviors: int, selector: Expression, cases: list[tuple[list[int | None], Block]]
    ) -> None:
        self.span, self.behaviors, self.selector, self.cases = span, behaviors, selector, cases


class Loop(Statement):
    """`loop { if !condition { break; } body continuing { continuing break if break_if; } }`.

    Only `for` and `while` have a `condition`; a `for`'s initializer comes before it, both in one `Block`.
    `continuing`, which may be empty, and `break_if` see the declarations of `body`.
    """

    __slots__ = ("body", "break_if", "condition", "continuing")
    body: Block
    break_if: Expression | None
    condition: Expression | None
    continuing: Block


class Return(Statement):
    __slots__ = __match_args__ = ("value",)

    def __init__(self, span: Span, value: Expression | None) -> None:
        self.span, self.behaviors, self.value = span, RETURN, value


class Break(Statement):
    __slots__ = ()


class Continue(Statement):
    __slots__ = ()


class Discard(Statement):
    __slots__ = ()


class Function:
    """`span` is that of the name. A workgroup or subgroup size is a number or the name of an override."""

    body: Block

    def __init__(self, span: Span, name: str) -> None:
        self.span, self.name = span, name
        self.parameters: list[Parameter] = []
        self.return_type: Type = VOID
        self.return_attributes: tuple[Attribute, ...] = ()
        self.stage: str | None = None  # "compute", "vertex" or "fragment"
        self.must_use = False
        self.workgroup_size: tuple[int | str, ...] = ()  # Three entries for a compute entry point.
        self.subgroup_size: int | str | None = None
        # What its own text names, reachable or not, each with the first place that does.
        self.globals: dict[Variable | Override, Span] = {}
        self.callees: dict[Function, Span] = {}


class ResolvedModule:
    """In both lists, each comes after all that it uses, and otherwise in the order of the source."""

    def __init__(self) -> None:
        self.globals: list[Variable | Override] = []
        self.functions: list[Function] = []
        self.extensions: set[str] = set()
        self.relaxed_rules: set[str] = set()  # Diagnostic rules that a filter anywhere lowers from "error".
        self.levels = 0  # How deep its statements and types nest, together.
        self.has_collectives = False  # Whether anything in it needs uniform control flow.
        self.warnings: list[Diagnostic] = []
