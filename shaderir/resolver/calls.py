"""Calls: what the callee's name means, and the rules for users' functions."""

from collections import abc

from shaderir.core import builtins
from shaderir.core.types import BOOL, Type
from shaderir.parser import ast
from shaderir.resolver import constructors, names, operations, tree, type_specifiers
from shaderir.resolver.context import Context, Resolving, counted
from shaderir.resolver.conversions import coerce, loaded, number, require_stage
from shaderir.resolver.predeclared import MAJORNESS, Enumerant, Generator

# In their older form these take a bool before the stride, in place of `row_major` or `col_major`.
_ARGUMENT_COUNTS_WITH_LAYOUT = {"subgroupMatrixLoad": 4, "subgroupMatrixStore": 5}


def call(ctx: Context, node: ast.Call) -> Resolving:
    callee = node.callee
    symbol = ctx.names.get(callee.name)
    if isinstance(symbol, tree.Function):
        return (yield from _user_call(ctx, node, symbol))
    if isinstance(symbol, Generator) and symbol.kind in constructors.INFERRED and not callee.template:
        return constructors.infer(ctx, node, symbol, (yield from _arguments(ctx, node)))
    if isinstance(symbol, (Type, Generator)):
        type_ = type_specifiers.resolve_type(ctx, callee)
        return constructors.construct(ctx, node, type_, (yield from _arguments(ctx, node)))
    if callee.name in ctx.names or not names.is_builtin(callee.name):
        raise names.misuse(ctx, callee, names.FUNCTION)
    entry = builtins.lookup(callee.name)
    if entry is None:
        return (yield from _bitcast(ctx, node))
    if callee.template and not entry.templated:
        raise names.untemplated(ctx, callee)
    template = tuple([_template_argument(ctx, argument) for argument in callee.template])
    label = node.args[0] if node.args and isinstance(node.args[0], ast.Label) else None
    template += (label.text,) if label and label.text else ()
    arguments = yield from _arguments(ctx, node, first=1 if label else 0)
    has_layout = any(isinstance(item, str) for item in template)
    if len(arguments) == _ARGUMENT_COUNTS_WITH_LAYOUT.get(callee.name) and not has_layout:
        template += (_matrix_layout(ctx, callee.name, arguments.pop(-2)),)
    return operations.builtin_call(ctx, node.span, entry, callee.name, arguments, template)


def _matrix_layout(ctx: Context, name: str, is_column_major: tree.Expression) -> str:
    what = f"the 'col_major' argument of '{name}'"
    is_column_major = coerce(ctx, is_column_major, BOOL, what)
    require_stage(ctx, is_column_major, tree.CONST, what)
    return "col_major" if number(is_column_major) else "row_major"


def must_use(ctx: Context, node: ast.Call) -> bool:
    """Whether the result of a valid call may not be dropped."""
    symbol = ctx.names.get(node.callee.name)
    if symbol is not None:
        return not isinstance(symbol, tree.Function) or symbol.must_use
    entry = builtins.lookup(node.callee.name)
    return entry is None or entry.must_use


def _arguments(
    ctx: Context, node: ast.Call, first: int = 0
) -> abc.Generator[ast.Expr, tree.Expression, list[tree.Expression]]:
    values = []
    for argument in node.args[first:]:
        values.append(loaded(ctx, (yield argument)))
    return values


def _template_argument(ctx: Context, node: ast.Expr) -> Type | str:
    if isinstance(node, ast.Ident) and isinstance(ctx.names.get(node.name), Enumerant):
        return names.enumerant(ctx, node, MAJORNESS)
    return type_specifiers.resolve_type(ctx, node)


def _bitcast(ctx: Context, node: ast.Call) -> Resolving:
    if len(node.callee.template) != 1 or len(node.args) != 1:
        raise ctx.error(node.span, "'bitcast' takes one type and one argument, as in bitcast<u32>(x)")
    target = type_specifiers.resolve_type(ctx, node.callee.template[0])
    return operations.bitcast(ctx, node.span, target, loaded(ctx, (yield node.args[0])))


def _user_call(ctx: Context, node: ast.Call, function: tree.Function) -> Resolving:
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
    arguments = yield from _arguments(ctx, node)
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
