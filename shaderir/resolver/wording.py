"""How messages name types and symbols: as the shader's author wrote them."""

import re

from shaderir.core.types import Array, Pointer, Space, Struct, Type
from shaderir.parser import ast
from shaderir.resolver import tree
from shaderir.resolver.context import Context, Symbol, Typed
from shaderir.resolver.predeclared import PREDECLARED, TYPES, Enumerant, Generator

_LONGEST_QUOTE = 60
_SHORT_NAMES = {type_: name for name, type_ in TYPES.items()}
_KINDS: dict[type, str] = {
    tree.Constant: "a constant",
    tree.Function: "a function",
    tree.Let: "a 'let'",
    tree.Override: "an override",
    tree.Parameter: "a parameter",
    tree.Variable: "a variable",
    Generator: "a type",
}


def kind_of(symbol: Symbol) -> str:
    return symbol.kind if isinstance(symbol, Enumerant) else _KINDS.get(type(symbol), "a type")


def quote(text: str) -> str:
    """Source text on one short line."""
    line = " ".join(text[: 4 * _LONGEST_QUOTE].split())
    printable = "".join(c if c.isprintable() else "\ufffd" for c in line)
    return printable if len(line) <= _LONGEST_QUOTE else f"{printable[:_LONGEST_QUOTE]}..."


def spell(ctx: Context, type_: Type, written: ast.Ident | None = None) -> str:
    """`written` is where the source spells this type, if it does. An alias is followed by its meaning."""
    if written is not None and written.template:
        return quote(written.span.text)
    return _named(ctx, type_, written.name) if written else _spell(ctx, type_)


def spell_type_of(ctx: Context, expression: tree.Expression) -> str:
    """The type of an expression, in the words of the declaration or constructor that it comes from."""
    while isinstance(expression, tree.Load):
        expression = expression.operand
    origin: Typed | None = None
    match expression:
        case tree.Name(declaration):
            origin = declaration
        case tree.Call(function=function):
            origin = function
        case tree.Member(tree.Expression(type=Struct() as struct), index):
            origin = struct, index
        case tree.Constant() | tree.Construct() | tree.Convert():
            first_word = re.match(r"\w*", expression.span.text)
            name = first_word.group() if first_word else ""
            symbol = ctx.names.get(name)
            if symbol is expression.type:
                return _named(ctx, expression.type, name)
            if isinstance(symbol, tree.Constant) and symbol.type is expression.type:
                origin = symbol
    return spell(ctx, expression.type, ctx.written.get(origin) if origin else None)


def spell_types_of(ctx: Context, expressions: list[tree.Expression]) -> str:
    shown = [spell_type_of(ctx, expression) for expression in expressions[:16]]
    return f"({', '.join(shown)}{', ...' * (len(expressions) > len(shown))})"


def _named(ctx: Context, type_: Type, name: str) -> str:
    is_alias = PREDECLARED.get(name) is not type_ and name != str(type_)
    return f"{name} (an alias of {_spell(ctx, type_)})" if is_alias else name


def _spell(ctx: Context, type_: Type) -> str:
    match type_:
        case Array(element, None):
            return f"array<{_spell(ctx, element)}>"
        case Array(element, count):
            shown = quote(ctx.derived[str(count)].text) if count in ctx.derived else count
            return f"array<{_spell(ctx, element)}, {shown}>"
        case Pointer(space, store, access):
            return f"ptr<{space}, {_spell(ctx, store)}{f', {access}' * (space is Space.STORAGE)}>"
    is_short = ctx.shortened.get(type_, any(ctx.shortened.values()))
    return _SHORT_NAMES[type_] if is_short and type_ in _SHORT_NAMES else str(type_)
