"""Makes the node for each rule of the grammar, and checks the limits that the syntax alone decides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from lark import Token

from shaderir.core import limits
from shaderir.core.diagnostics import CompileError, Diagnostic, Source, Span
from shaderir.core.operators import BINARY_OPS, UNARY_OPS, Op
from shaderir.parser import ast, literals
from shaderir.parser.ast import Attributes, Block, Expr, Ident, Name, Stmt

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Expr)
_N = TypeVar("_N", bound=ast.Node)
_TAKE_NAMES = ("builtin", "interpolate")
_POINTER_OPERATORS: dict[str, Callable[[Span, Expr], Expr]] = {"*": ast.Deref, "&": ast.AddressOf}
_LIST_LIMITS = [
    (ast.Field, limits.STRUCT_MEMBERS, "members or parameters"),
    (ast.Case, limits.CASE_SELECTORS, "case selectors in a switch"),
    (Expr, limits.CONSTRUCTOR_ELEMENTS, "elements in a list"),
]


class Builder:
    """A method takes the children of its rule. One builder serves one parse."""

    def __init__(self, source: Source, brace_depth: int) -> None:
        self.source = source
        self.brace_depth = brace_depth
        self.template_depth = 0  # The deepest so far, as an expression's depth is counted.
        self.end = 0  # Of the last token that the parser has taken, which is where a finished rule ends.
        self.errors: list[Diagnostic] = []
        self.control_depths: dict[ast.Node | None, int] = {}

    def since(self, first: Token | ast.Node, attributes: Attributes = ()) -> Span:
        """The span of the finished rule, given its first child and any attributes before that."""
        first = attributes[0] if attributes else first
        start = first.span.start if isinstance(first, ast.Node) else first.start_pos
        return tuple.__new__(Span, (self.source, start, self.end))  # Twice as fast as `Span(...)`.

    def start(self, directives: list[ast.Directive], declarations: list[ast.Declaration]) -> ast.Module:
        levels = max([self.brace_depth, *self.control_depths.values()])
        levels += self.template_depth // limits.BRACKET_LEVELS
        return ast.Module(Span(self.source, 0, self.end), directives, declarations, levels)

    # Lists

    def same(self, child: _T) -> _T:
        return child

    def nothing(self) -> list[ast.Node]:
        return []

    def first(self, item: _T) -> list[_T]:
        return [item]

    def more(self, items: list[_T], item: _T) -> list[_T]:
        items.append(item)
        if len(items) > limits.CONTROL_DEPTH:  # Refuses a list that is too long without reading it all.
            if isinstance(item, ast.Arm):
                raise too_deep_control(item.span)
            for kind, limit, what in _LIST_LIMITS:
                if isinstance(item, ast.Node) and isinstance(item, kind):
                    _at_most(limit, len(items), what, item.span)
        return items

    # Directives

    def name(self, token: Token) -> Name:
        return Name(self.since(token), token.value)

    def dotted_name(self, first: Token, second: Token) -> Name:
        return Name(self.since(first), f"{first}.{second}")

    def enable(self, keyword: Token, extensions: list[Name]) -> ast.Enable:
        return ast.Enable(self.since(keyword), extensions)

    def requires(self, keyword: Token, features: list[Name]) -> ast.Requires:
        return ast.Requires(self.since(keyword), features)

    def diagnostic_filter(self, keyword: Token, severity: Name, rule: Name) -> ast.DiagnosticFilter:
        return ast.DiagnosticFilter(self.since(keyword), severity, rule)

    # Declarations

    def no_attributes(self) -> Attributes:
        return ()

    def more_attributes(self, attributes: Attributes, attribute: ast.Attribute) -> Attributes:
        _at_most(limits.ATTRIBUTES, len(attributes) + 1, "attributes in one place", attribute.span)
        return (*attributes, attribute)

    def attribute(self, at: Token, name: Token, args: list[Expr] | None) -> ast.Attribute:
        span = self.since(at)
        if args == []:
            self.errors.append(Diagnostic(f"'@{name}' cannot have empty parentheses", span))
        if args and name.value in _TAKE_NAMES:
            for arg in args:
                if not isinstance(arg, Ident) or arg.span.text != arg.name:
                    self.errors.append(Diagnostic(f"'@{name}' takes a plain name here", arg.span))
        return ast.Attribute(span, name.value, tuple(args or ()))

    def diagnostic_attribute(self, at: Token, found: ast.DiagnosticFilter) -> ast.DiagnosticFilter:
        found.span = self.since(at)
        return found

    def variable(
        self, keyword: Token, template: list[Expr] | None, name: Name, type: Ident | None, init: Expr | None
    ) -> ast.Var:
        return ast.Var(self.since(keyword), name, type, init, tuple(template or ()), ())

    def global_variable(self, attributes: Attributes, variable: ast.Var) -> ast.Var:
        variable.attributes = attributes
        return variable

    def constant(self, keyword: Token, name: Name, type: Ident | None, init: Expr) -> ast.Const:
        return ast.Const(self.since(keyword), name, type, init)

    def override(
        self, attributes: Attributes, keyword: Token, name: Name, type: Ident | None, init: Expr | None
    ) -> ast.Override:
        return ast.Override(self.since(keyword, attributes), name, type, init, attributes)

    def alias(self, keyword: Token, name: Name, type: Ident) -> ast.Alias:
        return ast.Alias(self.since(keyword), name, type)

    def const_assert(self, keyword: Token, condition: Expr) -> ast.ConstAssert:
        return ast.ConstAssert(self.since(keyword), condition)

    def struct(self, keyword: Token, name: Name, members: list[ast.Field]) -> ast.Struct:
        return ast.Struct(self.since(keyword), name, members)

    def field(self, attributes: Attributes, name: Name, type: Ident) -> ast.Field:
        return ast.Field(self.since(name, attributes), name, type, attributes)

    def function(
        self,
        attributes: Attributes,
        keyword: Token,
        name: Name,
        params: list[ast.Field] | None,
        return_attributes: Attributes | None,
        return_type: Ident | None,
        body: Block,
    ) -> ast.Function:
        _at_most(limits.PARAMETERS, len(params or ()), "parameters in a function", name.span)
        span = self.since(keyword, attributes)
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

    def block(self, attributes: Attributes, brace: Token, statements: list[Stmt]) -> Block:
        return self.block_at(self.since(brace, attributes), attributes, statements)

    def block_at(self, span: Span, attributes: Attributes, statements: list[Stmt]) -> Block:
        return self.nest(Block(span, statements, attributes), 0, statements)

    def let(self, keyword: Token, name: Name, type: Ident | None, init: Expr) -> ast.Let:
        return ast.Let(self.since(keyword), name, type, init)

    def assign(self, target: Expr, operator: Token, value: Expr) -> ast.Assign:
        return ast.Assign(self.since(target), target, BINARY_OPS.get(operator[:-1]), value)

    def phony_assign(self, underscore: Token, value: Expr) -> ast.PhonyAssign:
        return ast.PhonyAssign(self.since(underscore), value)

    def increment(self, target: Expr) -> ast.Increment:
        return ast.Increment(self.since(target), target, Op.ADD)

    def decrement(self, target: Expr) -> ast.Increment:
        return ast.Increment(self.since(target), target, Op.SUB)

    def call_statement(self, call: ast.Call) -> ast.CallStmt:
        return ast.CallStmt(call.span, call)

    def return_(self, keyword: Token, value: Expr | None) -> ast.Return:
        return ast.Return(self.since(keyword), value)

    def break_(self, keyword: Token) -> ast.Break:
        return ast.Break(self.since(keyword))

    def continue_(self, keyword: Token) -> ast.Continue:
        return ast.Continue(self.since(keyword))

    def discard(self, keyword: Token) -> ast.Discard:
        return ast.Discard(self.since(keyword))

    def arm(self, keyword: Token, condition: Expr, body: Block) -> ast.Arm:
        return ast.Arm(self.since(keyword), condition, body)

    def if_(self, attributes: Attributes, arms: list[ast.Arm], otherwise: Block | None) -> ast.If:
        rest: ast.Node | None = otherwise
        for arm in reversed(arms):
            rest = self.nest(arm, 1, (arm.body, rest))
        return self.nest(ast.If(self.since(arms[0], attributes), arms, otherwise, attributes), 0, (rest,))

    def default(self, keyword: Token) -> ast.Default:
        return ast.Default(self.since(keyword))

    def case(self, keyword: Token, selectors: list[Expr | ast.Default], body: Block) -> ast.Case:
        return ast.Case(self.since(keyword), tuple(selectors), body)

    def default_case(self, default: ast.Default, body: Block) -> ast.Case:
        return ast.Case(self.since(default), (default,), body)

    def switch(
        self, attributes: Attributes, keyword: Token, selector: Expr, inner: Attributes, cases: list[ast.Case]
    ) -> ast.Switch:
        span = self.since(keyword, attributes)
        count = sum(len(case.selectors) for case in cases)
        _at_most(limits.CASE_SELECTORS, count, "case selectors in a switch", span)
        return self.nest(ast.Switch(span, selector, cases, attributes, inner), 1, [c.body for c in cases])

    def break_if(self, keyword: Token, condition: Expr) -> ast.BreakIf:
        return ast.BreakIf(self.since(keyword), condition)

    def continuing(
        self, keyword: Token, attributes: Attributes, statements: list[Stmt], break_if: ast.BreakIf | None
    ) -> ast.Continuing:
        span = self.since(keyword)
        return ast.Continuing(span, self.block_at(span, attributes, statements), break_if)

    def loop(
        self,
        attributes: Attributes,
        keyword: Token,
        inner: Attributes,
        statements: list[Stmt],
        continuing: ast.Continuing | None,
    ) -> ast.Loop:
        span = self.since(keyword, attributes)
        body = self.block_at(span, inner, statements)
        blocks = (body, continuing.body) if continuing else (body,)
        return self.nest(ast.Loop(span, body, continuing, attributes), 1, blocks)

    def for_(
        self,
        attributes: Attributes,
        keyword: Token,
        init: Stmt | None,
        condition: Expr | None,
        update: Stmt | None,
        body: Block,
    ) -> ast.For:
        span = self.since(keyword, attributes)
        return self.nest(ast.For(span, init, condition, update, body, attributes), 1, (body,))

    def while_(self, attributes: Attributes, keyword: Token, condition: Expr, body: Block) -> ast.While:
        return self.nest(ast.While(self.since(keyword, attributes), condition, body, attributes), 1, (body,))

    # Expressions

    def number(self, token: Token, read: Callable[[str], tuple[_T, str]]) -> tuple[_T | int, str]:
        try:
            return read(token.value)
        except ValueError as error:
            self.errors.append(Diagnostic(str(error), self.since(token)))
            return 0, ""

    def int_literal(self, token: Token) -> Expr:
        return ast.IntLiteral(self.since(token), *self.number(token, literals.integer))

    def float_literal(self, token: Token) -> Expr:
        return ast.FloatLiteral(self.since(token), *self.number(token, literals.floating))

    def label(self, token: Token) -> Expr:
        return ast.Label(self.since(token), token.value[1:-1])

    def bool_literal(self, token: Token) -> Expr:
        return ast.BoolLiteral(self.since(token), token.value == "true")

    def plain_ident(self, name: Token) -> Ident:
        return Ident(self.since(name), name.value, ())

    def template_ident(self, name: Token, template: list[Expr]) -> Ident:
        made = _over(Ident(self.since(name), name.value, tuple(template)), _bracketed(template))
        self.template_depth = max(self.template_depth, made.depth)
        return made

    def call(self, callee: Ident, args: list[Expr]) -> Expr:
        return _over(ast.Call(self.since(callee), callee, tuple(args)), _bracketed([callee, *args]))

    def parenthesized(self, opening: Token, inner: Expr) -> Expr:
        inner.span = self.since(opening)
        return inner

    def index(self, base: Expr, index: Expr) -> Expr:
        return _over(ast.Index(self.since(base), base, index), max(base.depth, _bracketed([index])))

    def member(self, base: Expr, member: Name) -> Expr:
        return _over(ast.Member(self.since(base), base, member), base.depth)

    def prefixed(self, operators: list[Token], operand: Expr) -> Expr:
        for operator in reversed(operators):
            span, symbol = self.since(operator), operator.value
            if symbol in _POINTER_OPERATORS:
                operand = _over(_POINTER_OPERATORS[symbol](span, operand), operand.depth)
            else:
                operand = _over(ast.Unary(span, UNARY_OPS[symbol], operand), operand.depth)
        return operand

    def binary(self, lhs: Expr, operator: Token, rhs: Expr) -> Expr:
        made = ast.Binary(self.since(lhs), BINARY_OPS[operator.value], lhs, rhs)
        return _over(made, max(lhs.depth, rhs.depth))

    def logical(self, lhs: Expr, operator: Token, rhs: Expr) -> Expr:
        made = ast.Logical(self.since(lhs), BINARY_OPS[operator[0]], lhs, rhs)
        return _over(made, max(lhs.depth, rhs.depth))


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
