"""Statements, and the analysis of how each can end. An error in one does not stop the next being checked."""

from collections.abc import Callable
from typing import Any

from shaderir.core import builtins, constants
from shaderir.core.diagnostics import Span, note
from shaderir.core.types import BOOL, I32, VOID, Type
from shaderir.parser import ast
from shaderir.resolver import (
    assignments,
    attributes,
    calls,
    declarations,
    expressions,
    tree,
)
from shaderir.resolver.context import Context, Failure, Symbol, recovery
from shaderir.resolver.conversions import coerce, convert, number, require_integer, require_stage
from shaderir.resolver.tree import BREAK, CONTINUE, NEXT, RETURN
from shaderir.resolver.wording import spell

_LOOP, _SWITCH, _CONTINUING = "loop", "switch", "continuing"


class _Construct:
    """A loop's body, a continuing block or a switch, around the statement being checked."""

    def __init__(self, kind: str, scope: dict[str, Span]) -> None:
        self.kind = kind
        self.scope = scope
        self.first_continue: Span | None = None
        self.declared_before = 0  # How many of the scope's names come before the first `continue`.


class Body:
    """Checks one function's statements. `return_type` is None if it has an error."""

    def __init__(self, ctx: Context, function: tree.Function, return_type: Type | None) -> None:
        self.ctx = ctx
        self.function = function
        self.return_type = return_type
        self.around: list[_Construct] = []

    def sequence(self, node: ast.Block) -> tree.Block:
        """A block's statements, in the current scope."""
        statements = []
        behaviors = NEXT
        for child in node.statements:
            statement = self._statement(child)
            if statement is not None:
                statements.append(statement)
                if behaviors & NEXT:
                    behaviors = behaviors & ~NEXT | statement.behaviors
        return tree.Block(node.span, behaviors, statements)

    def filter(self, found: ast.Attributes) -> None:
        """Applies a statement's attributes. `_statement` undoes it."""
        if found:
            with recovery:
                attributes.collect(self.ctx, found, attributes.STATEMENT)
            self.ctx.filters = attributes.filters_of(self.ctx, found)

    def _statement(self, node: ast.Stmt) -> tree.Statement | None:
        filters = self.ctx.filters
        try:
            return _RULES[type(node)](self, node)
        except Failure:
            return None
        finally:
            self.ctx.filters = filters

    def _block(self, node: ast.Block) -> tree.Block:
        filters = self.ctx.filters
        self.filter(node.attributes)
        self.ctx.enter_scope()
        block = self.sequence(node)
        self.ctx.leave_scope()
        self.ctx.filters = filters
        return block

    def _declaration(self, node: ast.Var | ast.Let | ast.Const) -> tree.Statement | None:
        symbol: Symbol = None
        try:
            symbol = _DECLARATIONS[type(node)](self.ctx, node)
        finally:
            self.ctx.declare(node.name, symbol)
        return symbol if isinstance(symbol, tree.Declaration) else None

    def _const_assert(self, node: ast.ConstAssert) -> None:
        declarations.const_assert(self.ctx, node)

    def _assign(self, node: ast.Assign) -> tree.Statement:
        return assignments.assign(self.ctx, node)

    def _increment(self, node: ast.Increment) -> tree.Statement:
        return assignments.increment(self.ctx, node)

    def _phony_assign(self, node: ast.PhonyAssign) -> tree.Statement | None:
        value = expressions.value(self.ctx, node.value)
        return None if value.stage == tree.CONST else tree.Evaluate(node.span, value)

    def _call(self, node: ast.CallStmt) -> tree.Statement:
        found = expressions.finish(self.ctx, calls.call(self.ctx, node.call))
        if calls.must_use(self.ctx, node.call):
            name = node.call.callee.name
            raise self.ctx.error(node.call.span, f"the result of '{name}' must be used; drop it with '_ = '")
        return tree.Evaluate(node.span, found)

    def _condition(self, node: ast.Expr, what: str) -> tree.Expression:
        try:
            return coerce(self.ctx, expressions.value(self.ctx, node), BOOL, what)
        except Failure:
            return tree.Constant(BOOL, node.span, constants.zero(BOOL))

    def _if(self, node: ast.If) -> tree.Statement:
        self.filter(node.attributes)
        arms = [
            (arm.span, self._condition(arm.condition, "the condition of an 'if'"), self._block(arm.body))
            for arm in node.arms
        ]
        otherwise = self._block(node.otherwise) if node.otherwise else tree.Block(node.span, NEXT, [])
        for span, condition, then in reversed(arms):
            made = tree.If(span, condition, then, otherwise)
            otherwise = tree.Block(span, made.behaviors, [made])
        return made

    def _switch(self, node: ast.Switch) -> tree.Statement:
        self.filter(node.attributes)
        selector: tree.Expression = tree.Constant(I32, node.span, None)
        values: list[list[int | None]] = [[] for _ in node.cases]
        with recovery:
            selector, values = _selectors(self.ctx, node)
        self.filter(node.body_attributes)
        self.around.append(_Construct(_SWITCH, {}))
        bodies = [self._block(case.body) for case in node.cases]
        self.around.pop()
        behaviors = 0
        for body in bodies:
            behaviors |= body.behaviors
        if behaviors & BREAK:
            behaviors = behaviors & ~BREAK | NEXT
        return tree.Switch(node.span, behaviors, selector, list(zip(values, bodies, strict=True)))

    def _loop(self, node: ast.Loop) -> tree.Statement:
        ctx = self.ctx
        self.filter(node.attributes)
        self.filter(node.body.attributes)
        ctx.enter_scope()
        loop = _Construct(_LOOP, ctx.scopes[-1])
        self.around.append(loop)
        body = self.sequence(node.body)
        continuing, break_if = tree.Block(node.span, NEXT, []), None
        if node.continuing:
            if loop.first_continue:
                for name in list(loop.scope)[loop.declared_before :]:
                    ctx.bypassed[ctx.names[name]] = loop.first_continue
            loop.kind = _CONTINUING
            self.filter(node.continuing.body.attributes)
            ctx.enter_scope()
            continuing = self.sequence(node.continuing.body)
            if node.continuing.break_if:
                break_if = self._condition(
                    node.continuing.break_if.condition, "the condition of a 'break if'"
                )
            ctx.leave_scope()
        self.around.pop()
        ctx.leave_scope()
        return self._finish_loop(node.span, None, body, continuing, break_if)

    def _for(self, node: ast.For) -> tree.Statement:
        self.filter(node.attributes)
        self.ctx.enter_scope()
        initializer = self._statement(node.init) if node.init else None
        condition = self._condition(node.condition, "the condition of a 'for'") if node.condition else None
        update = self._statement(node.update) if node.update else None
        continuing = tree.Block((node.update or node).span, NEXT, [update] if update else [])
        loop = self._finish_loop(node.span, condition, self._loop_body(node.body), continuing, None)
        self.ctx.leave_scope()
        return tree.Block(node.span, loop.behaviors, [initializer, loop]) if initializer else loop

    def _while(self, node: ast.While) -> tree.Statement:
        self.filter(node.attributes)
        condition = self._condition(node.condition, "the condition of a 'while'")
        continuing = tree.Block(node.span, NEXT, [])
        return self._finish_loop(node.span, condition, self._loop_body(node.body), continuing, None)

    def _loop_body(self, node: ast.Block) -> tree.Block:
        self.around.append(_Construct(_LOOP, {}))
        body = self._block(node)
        self.around.pop()
        return body

    def _finish_loop(
        self,
        span: Span,
        condition: tree.Expression | None,
        body: tree.Block,
        continuing: tree.Block,
        break_if: tree.Expression | None,
    ) -> tree.Loop:
        inner = body.behaviors | BREAK * (condition is not None)
        if inner != RETURN:
            inner |= continuing.behaviors | BREAK * (break_if is not None)
        behaviors = inner & RETURN | NEXT * bool(inner & BREAK)
        if not behaviors:
            keyword = Span(span.source, span.start, body.span.start + 1)
            self.ctx.error(keyword, "this loop never ends: no 'break' or 'return' in it can be reached")
        loop = tree.Loop(span, behaviors or RETURN)
        loop.condition, loop.body, loop.continuing, loop.break_if = condition, body, continuing, break_if
        return loop

    def _break(self, node: ast.Break) -> tree.Statement:
        if not self.around:
            raise self.ctx.error(node.span, "'break' must be inside a loop or a switch")
        if self.around[-1].kind == _CONTINUING:
            self.ctx.error(
                node.span, "'break' cannot leave a continuing block; end the block with 'break if'"
            )
        return tree.Break(node.span, BREAK)

    def _continue(self, node: ast.Continue) -> tree.Statement:
        loop = next((found for found in reversed(self.around) if found.kind != _SWITCH), None)
        if loop is None:
            raise self.ctx.error(node.span, "'continue' must be inside a loop")
        if loop.kind == _CONTINUING:
            raise self.ctx.error(node.span, "'continue' cannot be in a continuing block")
        if loop.first_continue is None:
            loop.first_continue, loop.declared_before = node.span, len(loop.scope)
        return tree.Continue(node.span, CONTINUE)

    def _return(self, node: ast.Return) -> tree.Statement:
        ctx, name, wanted = self.ctx, self.function.name, self.return_type
        value = None
        with recovery:
            if any(construct.kind == _CONTINUING for construct in self.around):
                raise ctx.error(node.span, "'return' cannot be in a continuing block")
            written = ctx.written.get(self.function)
            if node.value is not None:
                value = expressions.value(ctx, node.value)
                if wanted is VOID:
                    raise ctx.error(value.span, f"'{name}' has no return type, so it cannot return a value")
                if wanted is not None:
                    value = coerce(ctx, value, wanted, f"the result of '{name}'", written)
            elif wanted is not None and wanted is not VOID:
                raise ctx.error(node.span, f"'{name}' must return {spell(ctx, wanted, written)}")
        return tree.Return(node.span, value)

    def _discard(self, node: ast.Discard) -> tree.Statement:
        self.ctx.restrict(("compute", "vertex"), node.span, "'discard'")
        return tree.Discard(node.span)


def _selectors(ctx: Context, node: ast.Switch) -> tuple[tree.Expression, list[list[int | None]]]:
    """The switch's selector, and the values of each case."""
    selector = expressions.value(ctx, node.selector)
    require_integer(ctx, selector, "the selector of a 'switch'", any_width=True)
    common = selector.type
    labels: dict[ast.Node, tree.Expression] = {}
    for label in [label for case in node.cases for label in case.selectors if isinstance(label, ast.Expr)]:
        labels[label] = value = expressions.value(ctx, label)
        require_integer(ctx, value, "a case", any_width=True)
        require_stage(ctx, value, tree.CONST, "a case")
        common = (
            builtins.common_type([common, value.type])
            or coerce(ctx, value, common, "this switch's case").type
        )
    common = builtins.concretize(common)
    seen: dict[int | None, Span] = {}
    values: list[list[int | None]] = []
    for case in node.cases:
        values.append([])
        for written in case.selectors:
            found = number(convert(ctx, labels[written], common)) if written in labels else None
            if found in seen:
                what = "a default" if found is None else f"a case {found}"
                ctx.error(written.span, f"this switch already has {what}", note("the first", seen[found]))
            seen.setdefault(found, written.span)
            values[-1].append(found)
    if None not in seen:
        ctx.error(Span(node.span.source, node.span.start, selector.span.end), "this switch needs a default")
    return convert(ctx, selector, common), values


_DECLARATIONS: dict[type[ast.Stmt], Callable[[Context, Any], Symbol]] = {
    ast.Var: declarations.variable,
    ast.Let: declarations.let,
    ast.Const: declarations.const,
}
_RULES: dict[type[ast.Stmt], Callable[[Body, Any], tree.Statement | None]] = {
    **dict.fromkeys(_DECLARATIONS, Body._declaration),
    ast.ConstAssert: Body._const_assert,
    ast.Block: Body._block,
    ast.Assign: Body._assign,
    ast.Increment: Body._increment,
    ast.PhonyAssign: Body._phony_assign,
    ast.CallStmt: Body._call,
    ast.If: Body._if,
    ast.Switch: Body._switch,
    ast.Loop: Body._loop,
    ast.For: Body._for,
    ast.While: Body._while,
    ast.Break: Body._break,
    ast.Continue: Body._continue,
    ast.Return: Body._return,
    ast.Discard: Body._discard,
}
