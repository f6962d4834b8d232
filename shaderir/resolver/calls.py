"""Calls: what the callee's name means, and the rules for users' functions."""

from shaderir.core import builtins
from shaderir.core.types import Type
from shaderir.parser import ast
from shaderir.resolver import constructors, expressions, names, operations, tree, type_specifiers
from shaderir.resolver.context import Context, counted
from shaderir.resolver.conversions import coerce
from shaderir.resolver.predeclared import MAJORNESS, Enumerant, Generator


def call(ctx: Context, node: ast.Call) -> tree.Expression:
    callee = node.callee
    symbol = ctx.names.get(callee.name)
    if isinstance(symbol, tree.Function):
        return _user_call(ctx, node, symbol)
    if isinstance(symbol, Generator) and symbol.kind in constructors.INFERRED and not callee.template:
        return constructors.infer(ctx, node, symbol, _arguments(ctx, node))
    if isinstance(symbol, (Type, Generator)):
        type_ = type_specifiers.resolve_type(ctx, callee)
        return constructors.construct(ctx, node, type_, _arguments(ctx, node))
    if callee.name in ctx.names or not names.is_builtin(callee.name):
        raise names.misuse(ctx, callee, names.FUNCTION)
    entry = builtins.lookup(callee.name)
    if entry is None:
        return _bitcast(ctx, node)
    if callee.template and not entry.templated:
        raise names.untemplated(ctx, callee)
    template = tuple([_template_argument(ctx, argument) for argument in callee.template])
    return operations.builtin_call(ctx, node.span, entry, callee.name, _arguments(ctx, node), template)


def must_use(ctx: Context, node: ast.Call) -> bool:
    """Whether the result of a valid call may not be dropped."""
    symbol = ctx.names.get(node.callee.name)
    if symbol is not None:
        return not isinstance(symbol, tree.Function) or symbol.must_use
    entry = builtins.lookup(node.callee.name)
    return entry is None or entry.must_use


def _arguments(ctx: Context, node: ast.Call) -> list[tree.Expression]:
    return [expressions.value(ctx, argument) for argument in node.args]


def _template_argument(ctx: Context, node: ast.Expr) -> Type | str:
    if isinstance(node, ast.Ident) and isinstance(ctx.names.get(node.name), Enumerant):
        return names.enumerant(ctx, node, MAJORNESS)
    return type_specifiers.resolve_type(ctx, node)


def _bitcast(ctx: Context, node: ast.Call) -> tree.Expression:
    if len(node.callee.template) != 1 or len(node.args) != 1:
        raise ctx.error(node.span, "'bitcast' takes one type and one argument, as in bitcast<u32>(x)")
    target = type_specifiers.resolve_type(ctx, node.callee.template[0])
    return operations.bitcast(ctx, node.span, target, expressions.value(ctx, node.args[0]))


def _user_call(ctx: Context, node: ast.Call, function: tree.Function) -> tree.Expression:
    name = function.name
    if node.callee.template:
        raise names.untemplated(ctx, node.callee)
    if ctx.function is None:
        raise ctx.error(
            node.span, f"'{name}' can be called only inside a function: it runs when the shader does"
        )
    if function.stage:
        raise ctx.error(
            node.span, f"'{name}' is an entry point, which cannot be called", *ctx.declared_at(name)
        )
    ctx.function.callees.setdefault(function, node.span)
    arguments = _arguments(ctx, node)
    if len(arguments) != len(function.parameters):
        wanted = counted(len(function.parameters), "argument")
        raise ctx.error(node.span, f"'{name}' takes {wanted}, not {len(arguments)}", *ctx.declared_at(name))
    for position, parameter in enumerate(function.parameters):
        if arguments[position].type is not parameter.type:
            what = f"the argument '{parameter.name}' of '{name}'"
            arguments[position] = coerce(
                ctx, arguments[position], parameter.type, what, ctx.written[parameter]
            )
    return tree.Call(node.span, function, arguments)
