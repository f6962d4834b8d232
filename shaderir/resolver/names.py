"""Finding what an identifier means, and saying why where it means nothing or the wrong kind of thing."""

from collections.abc import Iterable

from shaderir.core import builtins
from shaderir.core.diagnostics import Span, note
from shaderir.core.types import Type
from shaderir.parser import ast
from shaderir.resolver import tree
from shaderir.resolver.context import Context, Failure, Symbol, alternatives, choices, suggestion
from shaderir.resolver.predeclared import ENUMERANTS, UNSUPPORTED, Enumerant, Generator
from shaderir.resolver.wording import kind_of

VALUE, TYPE, FUNCTION = "a value", "a type", "a function"
_CLASSES: dict[str, tuple[type, ...]] = {
    VALUE: (tree.Declaration, tree.Constant),
    TYPE: (Type, Generator),
    FUNCTION: (tree.Function, Type, Generator),
}
# What people who come from other shading languages write first.
_FOREIGN = {
    "int": "i32",
    "uint": "u32",
    "float": "f32",
    "half": "f16",
    "double": "f64",
    "lerp": "mix",
    "frac": "fract",
    "rsqrt": "inverseSqrt",
    "barrier": "workgroupBarrier",
    **{
        f"{old}{n}": f"vec{n}{new}"
        for old, new in [("float", "f"), ("ivec", "i"), ("uvec", "u")]
        for n in "234"
    },
    **{f"mat{n}": f"mat{n}x{n}f" for n in "234"},
}


def is_builtin(name: str) -> bool:
    return name == "bitcast" or builtins.lookup(name) is not None


def misuse(ctx: Context, ident: ast.Ident, wanted: str) -> Failure:
    """Reports that an identifier is not the kind of thing that its place needs."""
    name = ident.name
    span = (
        Span(ident.span.source, ident.span.start, ident.span.start + len(name))
        if ident.template
        else ident.span
    )
    if name in ctx.names:
        symbol = ctx.names[name]
        if symbol is None:
            return Failure()
        return ctx.error(span, f"'{name}' is {kind_of(symbol)}, not {wanted}", *ctx.declared_at(name))
    if is_builtin(name):
        return ctx.error(span, f"'{name}' is a builtin function, not {wanted}")
    if name in UNSUPPORTED and wanted != VALUE:
        raise ctx.fatal(span, f"{UNSUPPORTED[name]} are not supported ('{name}')")
    ctx.names[name] = None  # One message for each misspelling is enough.
    if wanted in ENUMERANTS:
        return ctx.error(span, f"'{name}' is not {wanted}{choices(name, ENUMERANTS[wanted])}")
    foreign = _FOREIGN.get(name) if wanted != VALUE else None
    hint = f"; did you mean '{foreign}'?" if foreign else suggestion(name, _candidates(ctx, wanted))
    return ctx.error(span, f"unknown {'name' if wanted == VALUE else wanted[2:]} '{name}'{hint}")


def _candidates(ctx: Context, wanted: str) -> Iterable[str]:
    if wanted == FUNCTION:
        yield from ("bitcast", *builtins.names())
    elif wanted == VALUE:
        yield from ("true", "false")
    yield from (name for name, symbol in reversed(ctx.names.items()) if isinstance(symbol, _CLASSES[wanted]))


def enumerant(ctx: Context, node: ast.Expr, kind: str) -> str:
    if not isinstance(node, ast.Ident):
        raise ctx.error(node.span, f"expected {kind}: {alternatives(ENUMERANTS[kind])}")
    symbol = ctx.names.get(node.name)
    if not isinstance(symbol, Enumerant) or symbol.kind != kind:
        raise misuse(ctx, node, kind)
    if node.template:
        raise untemplated(ctx, node)
    return symbol.name


def untemplated(ctx: Context, ident: ast.Ident) -> Failure:
    return ctx.error(ident.span, f"'{ident.name}' takes no template arguments", *ctx.declared_at(ident.name))


def report_bypass(ctx: Context, ident: ast.Ident, symbol: Symbol) -> None:
    ctx.error(
        ctx.bypassed.pop(symbol),
        f"this 'continue' skips the declaration of '{ident.name}', which the continuing block uses",
        *ctx.declared_at(ident.name),
        note("and used here", ident.span),
    )
