"""Statements. Those that cannot be reached are dropped."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shaderir import ir
from shaderir.core.diagnostics import Span
from shaderir.core.types import VOID, Pointer
from shaderir.lower.expressions import ExpressionLowering
from shaderir.resolver import tree


class StatementLowering(ExpressionLowering):
    def statements(self, node: tree.Block) -> None:
        for statement in node.statements:
            _HANDLERS[type(statement)](self, statement)
            if not statement.behaviors & tree.NEXT:
                break

    def fill(self, block: ir.Block, node: tree.Block, ending: type[ir.Terminator]) -> None:
        """Lowers `node` at the end of `block`. `ending` is what falling out of it does."""
        outer, self.block = self.block, block
        self.statements(node)
        if not isinstance(block.last, ir.Terminator):
            self.emit(
                ending() if node.behaviors & tree.NEXT else ir.Unreachable(), _last_character(node.span)
            )
        self.block = outer

    def variable(self, node: tree.Variable) -> None:
        initializer = self.expression(node.initializer) if node.initializer else None
        inst = self.values[node] = self.emit(ir.Var(node.pointer, initializer), node.span)
        inst.name, inst.group, inst.binding = node.name, node.group, node.binding

    def let(self, node: tree.Let) -> None:
        value = self.expression(node.initializer)
        is_fresh = value.name is None and node.initializer.stage == tree.RUNTIME
        if not is_fresh and not isinstance(node.type, Pointer):
            value = self.emit(ir.Let(node.type, [value]), node.span)
        value.name = value.name or node.name
        self.values[node] = value

    def assign(self, node: tree.Assign) -> None:
        pointer = self.expression(node.target)
        if node.op is None:
            value = self.expression(node.value)
        else:
            old = self.emit(ir.Load(node.target.type, [pointer]), node.target.span)
            value = self.emit(ir.Binary(old.type, node.op, old, self.expression(node.value)), node.span)
        self.emit(ir.Store(VOID, [pointer, value]), node.span)

    def evaluate(self, node: tree.Evaluate) -> None:
        value = self.expression(node.expression)
        if node.expression.stage == tree.OVERRIDE and not isinstance(value, ir.Override):
            self.emit(ir.Let(value.type, [value]), node.span)  # So that it is evaluated, and may fail.

    def if_(self, node: tree.If) -> None:
        branch = self.emit(ir.If(self.expression(node.condition)), node.span)
        self.depth += 1
        self.fill(branch.then, node.then, ir.Yield)
        self.fill(branch.otherwise, node.otherwise, ir.Yield)
        self.depth -= 1

    def switch(self, node: tree.Switch) -> None:
        selectors = [selectors for selectors, _ in node.cases]
        switch = self.emit(ir.Switch(self.expression(node.selector), selectors), node.span)
        self.depth += 1
        for block, (_, body) in zip(switch.blocks, node.cases, strict=True):
            self.fill(block, body, ir.Break)
        self.depth -= 1

    def loop(self, node: tree.Loop) -> None:
        loop, outer = self.emit(ir.Loop(), node.span), self.block
        self.depth += 1
        if node.condition:
            self.block, span = loop.body, node.condition.span
            test = self.emit(ir.If(self.expression(node.condition)), span)
            ir.Builder(test.then, span=span).insert(ir.Yield())
            ir.Builder(test.otherwise, span=span).insert(ir.Break())
        self.fill(loop.body, node.body, ir.Continue)
        self.block = loop.continuing
        # A continuing block that is never reached may name declarations that were dropped.
        is_reached = node.body.behaviors & (tree.NEXT | tree.CONTINUE)
        if is_reached:
            self.statements(node.continuing)
        if is_reached and node.break_if:
            self.emit(ir.BreakIf([self.expression(node.break_if)]), node.break_if.span)
        else:
            self.emit(ir.Next(), node.span)
        self.depth -= 1
        self.block = outer

    def return_(self, node: tree.Return) -> None:
        self.emit(ir.Return([self.expression(node.value)] if node.value else []), node.span)


def _last_character(span: Span) -> Span:
    return Span(span.source, span.end - 1, span.end)


_HANDLERS: dict[type[tree.Statement], Callable[[StatementLowering, Any], object]] = {
    tree.Block: StatementLowering.statements,
    tree.Variable: StatementLowering.variable,
    tree.Let: StatementLowering.let,
    tree.Assign: StatementLowering.assign,
    tree.Evaluate: StatementLowering.evaluate,
    tree.If: StatementLowering.if_,
    tree.Switch: StatementLowering.switch,
    tree.Loop: StatementLowering.loop,
    tree.Return: StatementLowering.return_,
    tree.Break: lambda self, node: self.emit(ir.Break(), node.span),
    tree.Continue: lambda self, node: self.emit(ir.Continue(), node.span),
    tree.Discard: lambda self, node: self.emit(ir.Discard(), node.span),
}
