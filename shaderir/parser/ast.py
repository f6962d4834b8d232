"""The syntax tree of a WGSL module.

Nodes match by position in the order of their fields, and compare and hash by identity. Types are written
as expressions, as in the spec. Parentheses leave no node: they widen the span of what they enclose.
"""

from __future__ import annotations

from typing import TypeAlias

from shaderir.core.diagnostics import Span
from shaderir.core.operators import Op


class Node:
    __slots__ = ("span",)
    span: Span

    def __repr__(self) -> str:
        fields = ", ".join(repr(getattr(self, name)) for name in self.__slots__)
        return f"{type(self).__name__}({fields})"


class Expr(Node):
    __slots__ = ("depth",)
    depth: int  # As `limits.EXPRESSION_DEPTH` counts it.


class Stmt(Node):
    __slots__ = ()


class Name(Node):
    """A name that is declared, or that is not looked up in a scope."""

    __slots__ = __match_args__ = ("text",)

    def __init__(self, span: Span, text: str) -> None:
        self.span, self.text = span, text


class BoolLiteral(Expr):
    __slots__ = __match_args__ = ("value",)

    def __init__(self, span: Span, value: bool) -> None:
        self.span, self.value, self.depth = span, value, 1


class Label(Expr):
    """The text in quotes that may open the arguments of `print`."""

    __slots__ = __match_args__ = ("text",)

    def __init__(self, span: Span, text: str) -> None:
        self.span, self.text, self.depth = span, text, 1


class IntLiteral(Expr):
    """`suffix` is "i", "u" or "". The value fits the type."""

    __slots__ = __match_args__ = ("value", "suffix")

    def __init__(self, span: Span, value: int, suffix: str) -> None:
        self.span, self.value, self.suffix, self.depth = span, value, suffix, 1


class FloatLiteral(Expr):
    """`suffix` is "f", "h" or "". The value is finite in the type, but not yet rounded to it."""

    __slots__ = __match_args__ = ("value", "suffix")

    def __init__(self, span: Span, value: float, suffix: str) -> None:
        self.span, self.value, self.suffix, self.depth = span, value, suffix, 1


class Ident(Expr):
    """`name` or `name<template>`."""

    __slots__ = __match_args__ = ("name", "template")

    def __init__(self, span: Span, name: str, template: tuple[Expr, ...]) -> None:
        self.span, self.name, self.template, self.depth = span, name, template, 1


class Call(Expr):
    __slots__ = __match_args__ = ("callee", "args")

    def __init__(self, span: Span, callee: Ident, args: tuple[Expr, ...]) -> None:
        self.span, self.callee, self.args = span, callee, args


class Unary(Expr):
    __slots__ = __match_args__ = ("op", "operand")

    def __init__(self, span: Span, op: Op, operand: Expr) -> None:
        self.span, self.op, self.operand = span, op, operand


class AddressOf(Expr):
    __slots__ = __match_args__ = ("operand",)

    def __init__(self, span: Span, operand: Expr) -> None:
        self.span, self.operand = span, operand


class Deref(Expr):
    __slots__ = __match_args__ = ("operand",)

    def __init__(self, span: Span, operand: Expr) -> None:
        self.span, self.operand = span, operand


class Binary(Expr):
    __slots__ = __match_args__ = ("op", "lhs", "rhs")

    def __init__(self, span: Span, op: Op, lhs: Expr, rhs: Expr) -> None:
        self.span = span
        self.op = op
        self.lhs = lhs
        self.rhs = rhs


class Logical(Expr):
    """`&&` is `Op.AND` and `||` is `Op.OR`."""

    __slots__ = __match_args__ = ("op", "lhs", "rhs")

    def __init__(self, span: Span, op: Op, lhs: Expr, rhs: Expr) -> None:
        self.span = span
        self.op = op
        self.lhs = lhs
        self.rhs = rhs


class Index(Expr):
    __slots__ = __match_args__ = ("base", "index")

    def __init__(self, span: Span, base: Expr, index: Expr) -> None:
        self.span, self.base, self.index = span, base, index


class Member(Expr):
    """A struct's member, or a swizzle."""

    __slots__ = __match_args__ = ("base", "member")

    def __init__(self, span: Span, base: Expr, member: Name) -> None:
        self.span, self.base, self.member = span, base, member


class DiagnosticFilter(Node):
    """The directive or the attribute. A rule of two parts has a dot in its text."""

    __slots__ = __match_args__ = ("severity", "rule")

    def __init__(self, span: Span, severity: Name, rule: Name) -> None:
        self.span, self.severity, self.rule = span, severity, rule


class Attribute(Node):
    """Any attribute but `@diagnostic`. The arguments of `@builtin` and `@interpolate` are plain Idents."""

    __slots__ = __match_args__ = ("name", "args")

    def __init__(self, span: Span, name: str, args: tuple[Expr, ...]) -> None:
        self.span, self.name, self.args = span, name, args


Attributes: TypeAlias = tuple[Attribute | DiagnosticFilter, ...]


class Var(Stmt):
    """`template` holds the address space and access mode."""

    __slots__ = __match_args__ = ("name", "type", "init", "template", "attributes")

    def __init__(
        self,
        span: Span,
        name: Name,
        type: Ident | None,
        init: Expr | None,
        template: tuple[Expr, ...],
        attributes: Attributes,
    ) -> None:
        self.span = span
        self.name = name
        self.type = type
        self.init = init
        self.template = template
        self.attributes = attributes


class Let(Stmt):
    __slots__ = __match_args__ = ("name", "type", "init")

    def __init__(self, span: Span, name: Name, type: Ident | None, init: Expr) -> None:
        self.span = span
        self.name = name
        self.type = type
        self.init = init


class Const(Stmt):
    __slots__ = __match_args__ = ("name", "type", "init")

    def __init__(self, span: Span, name: Name, type: Ident | None, init: Expr) -> None:
        self.span = span
        self.name = name
        self.type = type
        self.init = init


class ConstAssert(Stmt):
    __slots__ = __match_args__ = ("condition",)

    def __init__(self, span: Span, condition: Expr) -> None:
        self.span, self.condition = span, condition


class Block(Stmt):
    __slots__ = __match_args__ = ("statements", "attributes")

    def __init__(self, span: Span, statements: list[Stmt], attributes: Attributes) -> None:
        self.span, self.statements, self.attributes = span, statements, attributes


class Assign(Stmt):
    """`target = value`, or `target op= value`."""

    __slots__ = __match_args__ = ("target", "op", "value")

    def __init__(self, span: Span, target: Expr, op: Op | None, value: Expr) -> None:
        self.span = span
        self.target = target
        self.op = op
        self.value = value


class PhonyAssign(Stmt):
    """`_ = value`."""

    __slots__ = __match_args__ = ("value",)

    def __init__(self, span: Span, value: Expr) -> None:
        self.span, self.value = span, value


class Increment(Stmt):
    """`++` is `Op.ADD` and `--` is `Op.SUB`."""

    __slots__ = __match_args__ = ("target", "op")

    def __init__(self, span: Span, target: Expr, op: Op) -> None:
        self.span, self.target, self.op = span, target, op


class CallStmt(Stmt):
    __slots__ = __match_args__ = ("call",)

    def __init__(self, span: Span, call: Call) -> None:
        self.span, self.call = span, call


class Arm(Node):
    """An `if` or `else if` clause."""

    __slots__ = __match_args__ = ("condition", "body")

    def __init__(self, span: Span, condition: Expr, body: Block) -> None:
        self.span, self.condition, self.body = span, condition, body


class If(Stmt):
    """A whole else-if chain."""

    __slots__ = __match_args__ = ("arms", "otherwise", "attributes")

    def __init__(self, span: Span, arms: list[Arm], otherwise: Block | None, attributes: Attributes) -> None:
        self.span = span
        self.arms = arms
        self.otherwise = otherwise
        self.attributes = attributes


class Default(Node):
    """The selector `default`."""

    __slots__ = ()

    def __init__(self, span: Span) -> None:
        self.span = span


class Case(Node):
    __slots__ = __match_args__ = ("selectors", "body")

    def __init__(self, span: Span, selectors: tuple[Expr | Default, ...], body: Block) -> None:
        self.span, self.selectors, self.body = span, selectors, body


class Switch(Stmt):
    __slots__ = __match_args__ = ("selector", "cases", "attributes", "body_attributes")

    def __init__(
        self,
        span: Span,
        selector: Expr,
        cases: list[Case],
        attributes: Attributes,
        body_attributes: Attributes,
    ) -> None:
        self.span = span
        self.selector = selector
        self.cases = cases
        self.attributes = attributes
        self.body_attributes = body_attributes


class BreakIf(Node):
    __slots__ = __match_args__ = ("condition",)

    def __init__(self, span: Span, condition: Expr) -> None:
        self.span, self.condition = span, condition


class Continuing(Node):
    """`break_if` is in the scope of the body, and under its attributes."""

    __slots__ = __match_args__ = ("body", "break_if")

    def __init__(self, span: Span, body: Block, break_if: BreakIf | None) -> None:
        self.span, self.body, self.break_if = span, body, break_if


class Loop(Stmt):
    """`continuing` is in the scope of the body, and under its attributes."""

    __slots__ = __match_args__ = ("body", "continuing", "attributes")

    def __init__(
        self, span: Span, body: Block, continuing: Continuing | None, attributes: Attributes
    ) -> None:
        self.span = span
        self.body = body
        self.continuing = continuing
        self.attributes = attributes


class For(Stmt):
    __slots__ = __match_args__ = ("init", "condition", "update", "body", "attributes")

    def __init__(
        self,
        span: Span,
        init: Stmt | None,
        condition: Expr | None,
        update: Stmt | None,
        body: Block,
        attributes: Attributes,
    ) -> None:
        self.span = span
        self.init = init
        self.condition = condition
        self.update = update
        self.body = body
        self.attributes = attributes


class While(Stmt):
    __slots__ = __match_args__ = ("condition", "body", "attributes")

    def __init__(self, span: Span, condition: Expr, body: Block, attributes: Attributes) -> None:
        self.span = span
        self.condition = condition
        self.body = body
        self.attributes = attributes


class Break(Stmt):
    __slots__ = ()

    def __init__(self, span: Span) -> None:
        self.span = span


class Continue(Stmt):
    __slots__ = ()

    def __init__(self, span: Span) -> None:
        self.span = span


class Discard(Stmt):
    __slots__ = ()

    def __init__(self, span: Span) -> None:
        self.span = span


class Return(Stmt):
    __slots__ = __match_args__ = ("value",)

    def __init__(self, span: Span, value: Expr | None) -> None:
        self.span, self.value = span, value


class Override(Node):
    __slots__ = __match_args__ = ("name", "type", "init", "attributes")

    def __init__(
        self, span: Span, name: Name, type: Ident | None, init: Expr | None, attributes: Attributes
    ) -> None:
        self.span = span
        self.name = name
        self.type = type
        self.init = init
        self.attributes = attributes


class Alias(Node):
    __slots__ = __match_args__ = ("name", "type")

    def __init__(self, span: Span, name: Name, type: Ident) -> None:
        self.span, self.name, self.type = span, name, type


class Field(Node):
    """A struct's member or a function's parameter."""

    __slots__ = __match_args__ = ("name", "type", "attributes")

    def __init__(self, span: Span, name: Name, type: Ident, attributes: Attributes) -> None:
        self.span = span
        self.name = name
        self.type = type
        self.attributes = attributes


class Struct(Node):
    __slots__ = __match_args__ = ("name", "members")

    def __init__(self, span: Span, name: Name, members: list[Field]) -> None:
        self.span, self.name, self.members = span, name, members


class Function(Node):
    __slots__ = __match_args__ = ("name", "params", "return_type", "body", "attributes", "return_attributes")

    def __init__(
        self,
        span: Span,
        name: Name,
        params: list[Field],
        return_type: Ident | None,
        body: Block,
        attributes: Attributes,
        return_attributes: Attributes,
    ) -> None:
        self.span = span
        self.name = name
        self.params = params
        self.return_type = return_type
        self.body = body
        self.attributes = attributes
        self.return_attributes = return_attributes


class Enable(Node):
    __slots__ = __match_args__ = ("extensions",)

    def __init__(self, span: Span, extensions: list[Name]) -> None:
        self.span, self.extensions = span, extensions


class Requires(Node):
    __slots__ = __match_args__ = ("features",)

    def __init__(self, span: Span, features: list[Name]) -> None:
        self.span, self.features = span, features


Directive: TypeAlias = Enable | Requires | DiagnosticFilter
Declaration: TypeAlias = Var | Const | Override | Alias | Struct | Function | ConstAssert


class Module(Node):
    """`levels` is how deep its statements and template lists nest, together."""

    __slots__ = __match_args__ = ("directives", "declarations", "levels")

    def __init__(
        self, span: Span, directives: list[Directive], declarations: list[Declaration], levels: int
    ) -> None:
        self.span, self.directives, self.declarations, self.levels = span, directives, declarations, levels
