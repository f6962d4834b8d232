"""Finds the declaration that each identifier of a valid shader refers to."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from shaderir.core.headroom import Headroom
from shaderir.parser import ast
from shaderir.resolver.dependencies import identifiers

Named: TypeAlias = (
    ast.Var | ast.Let | ast.Const | ast.Override | ast.Alias | ast.Struct | ast.Function | ast.Field
)
_Scope: TypeAlias = ChainMap[str, Named]


class Use(NamedTuple):
    ident: ast.Ident
    declaration: Named | None  # None for a name that WGSL predeclares.


def find_uses(module: ast.Module) -> list[Use]:
    """In the order of the text."""
    finder = _Finder()
    named = [node for node in module.declarations if not isinstance(node, ast.ConstAssert)]
    scope: _Scope = ChainMap({node.name.text: node for node in named})
    with Headroom(module.levels):
        for node in module.declarations:
            if isinstance(node, ast.Function):
                finder.function(node, scope)
            else:
                finder.look_up(node, scope)
    return sorted(finder.uses, key=lambda use: use.ident.span.start)


def attribute_names(function: ast.Function) -> set[str]:
    return {attribute.name for attribute in function.attributes if isinstance(attribute, ast.Attribute)}


def nodes_in(root: ast.Node) -> Iterator[ast.Node]:
    """The node and all that are under it, parents first."""
    pending: list[object] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, tuple | list):
            pending += reversed(node)
        elif isinstance(node, ast.Node):
            yield node
            pending += [getattr(node, field) for field in reversed(node.__slots__)]


class _Finder:
    def __init__(self) -> None:
        self.uses: list[Use] = []

    def look_up(self, node: ast.Node | None, scope: _Scope) -> None:
        """For a node that holds no scope of its own."""
        if node is not None:
            self.uses += [Use(ident, scope.get(ident.name)) for ident in identifiers(node)]

    def function(self, node: ast.Function, scope: _Scope) -> None:
        for part in (*node.attributes, *node.params, *node.return_attributes, node.return_type):
            self.look_up(part, scope)
        self.statement(node.body, scope.new_child({param.name.text: param for param in node.params}))

    def statements(self, block: ast.Block, scope: _Scope) -> _Scope:
        """Returns the scope at the end of the block."""
        inner = scope.new_child()
        for child in block.statements:
            self.statement(child, inner)
        return inner

    def statement(self, node: ast.Stmt | None, scope: _Scope) -> None:
        match node:
            case ast.Block():
                self.statements(node, scope)
            case ast.If(arms, otherwise):
                for arm in arms:
                    self.look_up(arm.condition, scope)
                    self.statements(arm.body, scope)
                self.statement(otherwise, scope)
            case ast.Switch(selector, cases):
                self.look_up(selector, scope)
                for case in cases:
                    for label in case.selectors:
                        self.look_up(label, scope)
                    self.statements(case.body, scope)
            case ast.Loop(body, continuing):
                inner = self.statements(body, scope)
                if continuing:
                    self.look_up(continuing.break_if, self.statements(continuing.body, inner))
            case ast.For(init, condition, update, body):
                inner = scope.new_child()
                self.statement(init, inner)
                self.look_up(condition, inner)
                self.statement(update, inner)
                self.statements(body, inner)
            case ast.While(condition, body):
                self.look_up(condition, scope)
                self.statements(body, scope)
            case _:
                self.look_up(node, scope)
                if isinstance(node, ast.Var | ast.Let | ast.Const):
                    scope[node.name.text] = node
