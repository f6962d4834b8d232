"""Makes the node for each rule of the grammar, and checks the limits that the syntax alone decides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from shaderir.core import limits
from shaderir.core.diagnostics import CompileError, Diagnostic, Span
from shaderir.core.operators import BINARY_OPS, UNARY_OPS, Op
from shaderir.parser import ast, literals
from shaderir.parser.ast import Attributes, Block, Expr, Ident, Name, Stmt

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Expr)
_N = TypeVar("_N", bound=ast.Node)
_TAKE_NAMES = ("builtin", "interpolate")
_LIST_LIMITS = [
    (ast.Field, limits.STRUCT_MEMBERS, "members or parameters"),
    (ast.Case, limits.CASE_SELECTORS, "case selectors in a switch"),
    (Expr, limits.CONSTRUCTOR_ELEMENTS, "elements in a list"),
]


class Builder:
    """A method takes the span of its rule, then the rule's children. One builder serves one parse."""

    def __init__(self, errors: list[Diagnostic]) -> None:
        self.errors = errors
        self.control_depths: dict[ast.Node | None, int] = {}

    # Rules whose children are their node's fields.
    name = Name
    enable, requires, diagnostic_filter = ast.Enable, ast.Requires, ast.DiagnosticFilter
    constant, let, alias, const_assert = ast.Const, ast.Let, ast.Alias, ast.ConstAssert
    phony_assign, call_statement, arm, default = ast.PhonyAssign, ast.CallStmt, ast.Arm, ast.Default
    return_, break_, continue_, discard = ast.Return, ast.Break, ast.Continue, ast.Discard
    start, struct, break_if = ast.Module, ast.Struct, ast.BreakIf

    def same(self, span: Span, child: _T) -> _T:
        return child

    def nothing(self, span: Span) -> list[ast.Node]:
        return []

    def first(self, span: Span, item: _T) -> list[_T]:
        return [item]

    def more(self, span: Span, items: list[_N], item: _N) -> list[_N]:
        items.append(item)
        if len(items) > limits.CONTROL_DEPTH:  # Refuses a list that is too long without reading it all.
            if isinstance(item, ast.Arm):
                raise too_deep_control(item.span)
            for kind, limit, what in _LIST_LIMITS:
                if isinstance(item, kind):
                    _at_most(limit, len(items), what, item.span)
        return items

    # Declarations

    def dotted_name(self, span: Span, first: str, second: str) -> Name:
        return Name(span, f"{first}.{second}")

    def no_attributes(self, span: Span) -> Attributes:
        return ()

    def more_attributes(self, span: Span, attributes: Attributes, attribute: ast.Attribute) -> Attributes:
        _at_most(limits.ATTRIBUTES, len(attributes) + 1, "attributes in one place", attribute.span)
        return (*attributes, attribute)

    def attribute(self, span: Span, name: str, args: list[Expr] | None) -> ast.Attribute:
        if args == []:
            self.errors.append(Diagnostic(f"'@{name}' cannot have empty parentheses", span))
        for arg in args or () if name in _TAKE_NAMES else ():
            if not isinstance(arg, Ident) or arg.span.text != arg.name:
                self.errors.append(Diagnostic(f"'@{name}' takes a plain name here", arg.span))
        return ast.Attribute(span, name, tuple(args or ()))

    def variable(
        self, span: Span, template: list[Expr] | None, name: Name, type: Ident | None, init: Expr | None
    ) -> ast.Var:
        return ast.Var(span, name, type, init, tuple(template or ()), ())

    def global_variable(self, span: Span, attributes: Attributes, variable: ast.Var) -> ast.Var:
        variable.attributes = attributes
        return variable

    def override(
        self, span: Span, attributes: Attributes, name: Name, type: Ident | None, init: Expr | None
    ) -> ast.Override:
        return ast.Override(span, name, type, init, attributes)

    def field(self, span: Span, attributes: Attributes, name: Name, type: Ident) -> ast.Field:
        return ast.Field(span, name, type, attributes)

    def function(
        self,
        span: Span,
        attributes: Attributes,
        name: Name,
        params: list[ast.Field] | None,
        return_attributes: Attributes | None,
        return_type: Ident | None,
        body: Block,
    ) -> ast.Function:
        _at_most(limits.PARAMETERS, len(params or ()), "parameters in a function", name.span)
        return ast.Function(span, name, params or [], return_type, body, attributes, return_attributes or ())

    # Statements

    def nest(self, node: _N, levels: int, children: Sequence[ast.Node | None]) -> _N:
        """Records that `node` puts so many levels of control flow around its children."""
        depths = self.control_depths
        depth = levels + max([depths[child] for child in children if child in depths], default=0)
        if depth > limits.CONTROL_DEPTH:
            raise too_deep_control(node.span)
        if depth:
            depths[node] = depth
        return node

    def block(self, span: Span, attributes: Attributes, statements: list[Stmt]) -> Block:
        return self.nest(Block(span, statements, attributes), 0, statements)

    def assign(self, span: Span, target: Expr, operator: str, value: Expr) -> ast.Assign:
        return ast.Assign(span, target, BINARY_OPS.get(operator[:-1]), value)

    def increment(self, span: Span, target: Expr) -> ast.Increment:
        return ast.Increment(span, target, Op.ADD)

    def decrement(self, span: Span, target: Expr) -> ast.Increment:
        return ast.Increment(span, target, Op.SUB)

    def if_(self, span: Span, attributes: Attributes, arms: list[ast.Arm], otherwise: Block | None) -> ast.If:
        rest: ast.Node | None = otherwise
        for arm in reversed(arms):
            rest = self.nest(arm, 1, (arm.body, rest))
        return self.nest(ast.If(span, arms, otherwise, attributes), 0, (rest,))

    def case(self, span: Span, selectors: list[Expr | ast.Default], body: Block) -> ast.Case:
        return ast.Case(span, tuple(selectors), body)

    def default_case(self, span: Span, default: ast.Default, body: Block) -> ast.Case:
        return ast.Case(span, (default,), body)

    def switch(
        self, span: Span, attributes: Attributes, selector: Expr, inner: Attributes, cases: list[ast.Case]
    ) -> ast.Switch:
        count = sum(len(case.selectors) for case in cases)
        _at_most(limits.CASE_SELECTORS, count, "case selectors in a switch", span)
        return self.nest(ast.Switch(span, selector, cases, attributes, inner), 1, [c.body for c in cases])

    def continuing(
        self, span: Span, attributes: Attributes, statements: list[Stmt], break_if: ast.BreakIf | None
    ) -> ast.Continuing:
        return ast.Continuing(span, self.block(span, attributes, statements), break_if)

    def loop(
        self,
        span: Span,
        attributes: Attributes,
        inner: Attributes,
        statements: list[Stmt],
        continuing: ast.Continuing | None,
    ) -> ast.Loop:
        body = self.block(span, inner, statements)
        blocks = (body, continuing.body) if continuing else (body,)
        return self.nest(ast.Loop(span, body, continuing, attributes), 1, blocks)

    def for_(
        self,
        span: Span,
        attributes: Attributes,
        init: Stmt | None,
        condition: Expr | None,
        update: Stmt | None,
        body: Block,
    ) -> ast.For:
        return self.nest(ast.For(span, init, condition, update, body, attributes), 1, (body,))

    def while_(self, span: Span, attributes: Attributes, condition: Expr, body: Block) -> ast.While:
        return self.nest(ast.While(span, condition, body, attributes), 1, (body,))

    # Expressions

    def number(self, span: Span, read: Callable[[str], tuple[_T, str]], text: str) -> tuple[_T | int, str]:
        try:
            return read(text)
        except ValueError as error:
            self.errors.append(Diagnostic(str(error), span))
            return 0, ""

    def int_literal(self, span: Span, text: str) -> Expr:
        return ast.IntLiteral(span, *self.number(span, literals.integer, text))

    def float_literal(self, span: Span, text: str) -> Expr:
        return ast.FloatLiteral(span, *self.number(span, literals.floating, text))

    def true(self, span: Span) -> Expr:
        return ast.BoolLiteral(span, True)

    def false(self, span: Span) -> Expr:
        return ast.BoolLiteral(span, False)

    def plain_ident(self, span: Span, name: str) -> Ident:
        return Ident(span, name, ())

    def template_ident(self, span: Span, name: str, template: list[Expr]) -> Ident:
        return _over(Ident(span, name, tuple(template)), _bracketed(template))

    def call(self, span: Span, callee: Ident, args: list[Expr]) -> Expr:
        return _over(ast.Call(span, callee, tuple(args)), _bracketed([callee, *args]))

    def parenthesized(self, span: Span, inner: Expr) -> Expr:
        inner.span = span
        return inner

    def index(self, span: Span, base: Expr, index: Expr) -> Expr:
        return _over(ast.Index(span, base, index), max(base.depth, _bracketed([index])))

    def member(self, span: Span, base: Expr, member: Name) -> Expr:
        return _over(ast.Member(span, base, member), base.depth)

    def unary(self, span: Span, operator: str, operand: Expr) -> Expr:
        return _over(ast.Unary(span, UNARY_OPS[operator], operand), operand.depth)

    def deref(self, span: Span, operand: Expr) -> Expr:
        return _over(ast.Deref(span, operand), operand.depth)

    def address_of(self, span: Span, operand: Expr) -> Expr:
        return _over(ast.AddressOf(span, operand), operand.depth)

    def binary(self, span: Span, lhs: Expr, operator: str, rhs: Expr) -> Expr:
        return _over(ast.Binary(span, BINARY_OPS[operator], lhs, rhs), max(lhs.depth, rhs.depth))

    def logical(self, span: Span, lhs: Expr, operator: str, rhs: Expr) -> Expr:
        return _over(ast.Logical(span, BINARY_OPS[operator[0]], lhs, rhs), max(lhs.depth, rhs.depth))


def _bracketed(children: list[Expr]) -> int:
    return max([child.depth for child in children]) + limits.BRACKET_LEVELS - 1


def _over(node: _E, depth_below: int) -> _E:
    if depth_below >= limits.EXPRESSION_DEPTH:
        raise CompileError.at(
            node.span,
            f"this expression nests more than {limits.EXPRESSION_DEPTH:,} levels deep, which is the limit "
            f"(a call, index or template list counts as {limits.BRACKET_LEVELS}); split it with 'let'",
        )
    node.depth = depth_below + 1
    return node


def too_deep_control(span: Span) -> CompileError:
    return CompileError.at(
        span,
        f"control flow nests more than {limits.CONTROL_DEPTH:,} levels deep, which is the limit "
        "(each 'else if' counts as a level)",
    )


def _at_most(limit: int, count: int, what: str, span: Span) -> None:
    if count > limit:
        raise CompileError.at(span, f"there are more than {limit:,} {what}, which is the limit")
