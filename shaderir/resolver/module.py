"""The order of the resolver's work on a whole module."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from shaderir.core.diagnostics import Span
from shaderir.core.headroom import Headroom
from shaderir.parser import ast
from shaderir.resolver import declarations, expressions, tree
from shaderir.resolver.alias import check_aliasing
from shaderir.resolver.call_graph import check_call_graph
from shaderir.resolver.context import Context, Symbol, recovery
from shaderir.resolver.dependencies import identifiers, in_order
from shaderir.resolver.directives import apply_directives
from shaderir.resolver.functions import Definition
from shaderir.resolver.uniformity import check_uniformity

_Global = ast.Var | ast.Const | ast.Override | ast.Alias | ast.Struct

_RULES: dict[type[ast.Node], Callable[[Context, Any], Symbol]] = {
    ast.Var: declarations.variable,
    ast.Const: declarations.const,
    ast.Override: declarations.override,
    ast.Alias: declarations.alias,
    ast.Struct: declarations.struct,
}


def resolve(module: ast.Module) -> tree.ResolvedModule:
    """Raises CompileError with every error found, in the order of the source."""
    with Headroom(module.levels) as headroom:
        program = _resolve(Context(module, headroom, expressions.value))
    program.levels = headroom.levels
    return program


def _resolve(ctx: Context) -> tree.ResolvedModule:
    apply_directives(ctx)
    definitions = _resolve_globals(ctx)
    for definition in definitions:
        definition.resolve_signature(ctx)
    for definition in definitions:
        if not definition.is_callable:
            ctx.names[definition.function.name] = None
    for definition in definitions:
        definition.resolve_body(ctx)
    calls = {definition.function: definition.function.callees for definition in definitions}
    ctx.program.functions = in_order(ctx, calls, attrgetter("name"), "functions cannot be recursive")
    check_call_graph(ctx)
    if not ctx.errors:  # Alias and uniformity analysis need a tree that errors have left no gaps in.
        for found in [*check_aliasing(ctx.program), *check_uniformity(ctx.program)]:
            ctx.report(found)
    if ctx.errors:
        raise ctx.refusal()
    return ctx.program


def _resolve_globals(ctx: Context) -> list[Definition]:
    """Resolves all but the functions, which nothing else can use, and returns those."""
    definitions = []
    named: dict[str, _Global] = {}
    repeated = set()
    for node in ctx.module.declarations:
        if isinstance(node, ast.Function):
            definitions.append(Definition(node))
            is_new = ctx.declare(node.name, definitions[-1].function)
        elif isinstance(node, ast.ConstAssert):
            continue
        elif is_new := ctx.declare(node.name, None):
            named[node.name.text] = node
        if not is_new:
            repeated.add(node.name.text)
    uses: dict[_Global, dict[_Global, Span]] = {node: {} for node in named.values()}
    for node, used in uses.items():
        for ident in identifiers(node):
            if ident.name in named:
                used.setdefault(named[ident.name], ident.span)
    for node in in_order(ctx, uses, attrgetter("name.text"), "a declaration cannot depend on itself"):
        with recovery:
            symbol = _RULES[type(node)](ctx, node)
            ctx.names[node.name.text] = None if node.name.text in repeated else symbol
    for node in ctx.module.declarations:
        if isinstance(node, ast.ConstAssert):
            with recovery:
                declarations.const_assert(ctx, node)
    return definitions
