"""Expressions: their types, their stages, and their values where they are constant."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shaderir.core import builtins, constants
from shaderir.core.diagnostics import Diagnostic, Span
from shaderir.core.operators import Op
from shaderir.core.stage_io import stages_barred_from
from shaderir.core.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    I32,
    SUFFIXED,
    U32,
    U64,
    VOID,
    Array,
    Matrix,
    Pointer,
    Scalar,
    Space,
    Struct,
    Type,
    Vector,
    element_count,
    element_type,
)
from shaderir.core.unwinding import unwind
from shaderir.parser import ast
from shaderir.resolver import calls, names, operations, tree
from shaderir.resolver.context import Context, Resolving, choices, suggestion
from shaderir.resolver.conversions import (
    coerce,
    concrete,
    convert,
    failed_evaluation,
    loaded,
    number,
    require_integer,
)
from shaderir.resolver.scalars import check_available
from shaderir.resolver.wording import kind_of, spell_type_of

_SWIZZLE_LETTERS = ("xyzw", "rgba")


def expression(ctx: Context, node: ast.Expr) -> tree.Expression:
    """A value or a reference."""
    return finish(ctx, _RULES[type(node)](ctx, node))


def value(ctx: Context, node: ast.Expr) -> tree.Expression:
    """A value: a reference is loaded."""
    return loaded(ctx, expression(ctx, node))


def finish(ctx: Context, begun: tree.Expression | Resolving) -> tree.Expression:
    """Resolves each operand that a rule yields, and sends it back to the rule."""
    return unwind(begun, lambda node: _RULES[type(node)](ctx, node))


def declaration_of(ctx: Context, found: tree.Expression) -> tuple[str, tuple[Diagnostic, ...]]:
    """What to call an expression that is not a reference, and where that is declared."""
    while isinstance(found, tree.Index | tree.Member | tree.Swizzle):
        found = found.base
    if isinstance(found, tree.Load):
        return "a swizzle of several components", ()
    name = (
        found.declaration.name
        if isinstance(found, tree.Name)
        else found.span.text.split(".")[0].split("[")[0]
    )
    symbol = ctx.names.get(name)
    if isinstance(symbol, tree.Declaration | tree.Constant) and (
        symbol.type is found.type or found.stage == tree.CONST
    ):
        return f"'{name}', which is {kind_of(symbol)}", ctx.declared_at(name)
    return "a value that is not in a variable", ()


def _bool_literal(ctx: Context, node: ast.BoolLiteral) -> tree.Expression:
    return tree.Constant(BOOL, node.span, np.array(node.value))


def _stray_label(ctx: Context, node: ast.Label) -> tree.Expression:
    raise ctx.error(node.span, "WGSL has no strings; only the builtin 'print' takes a label")


def _number_literal(ctx: Context, node: ast.IntLiteral | ast.FloatLiteral) -> tree.Expression:
    if node.suffix:
        type_ = SUFFIXED[node.suffix]
        check_available(ctx, type_, node.span, f"a literal with the suffix '{node.suffix}'")
    else:
        type_ = ABSTRACT_INT if isinstance(node, ast.IntLiteral) else ABSTRACT_FLOAT
    return tree.Constant(type_, node.span, np.array(node.value, type_.dtype))


def _identifier(ctx: Context, node: ast.Ident) -> tree.Expression:
    symbol = ctx.names.get(node.name)
    if not isinstance(symbol, (tree.Declaration, tree.Constant)):
        raise names.misuse(ctx, node, names.VALUE)
    if node.template:
        raise names.untemplated(ctx, node)
    if symbol in ctx.bypassed:
        names.report_bypass(ctx, node, symbol)
    if isinstance(symbol, tree.Constant):
        return tree.Constant(symbol.type, node.span, symbol.data)
    found = tree.Name(node.span, symbol)
    if found.stage == tree.OVERRIDE or (found.reference and found.reference.space is not Space.FUNCTION):
        _use_global(ctx, found, symbol)
    return found


def _use_global(ctx: Context, use: tree.Name, declaration: tree.Declaration) -> None:
    assert isinstance(declaration, tree.Variable | tree.Override)
    if ctx.function is None or declaration in ctx.function.globals:
        return
    ctx.function.globals[declaration] = use.span
    if use.reference:
        barred, noun = stages_barred_from(use.reference)
        ctx.restrict(barred, use.span, f"the {noun} '{declaration.name}'")


def _call(ctx: Context, node: ast.Call) -> Resolving:
    found = yield from calls.call(ctx, node)
    if found.type is VOID:
        raise ctx.error(
            node.span, f"'{node.callee.name}' returns no value", *ctx.declared_at(node.callee.name)
        )
    return found


def _unary(ctx: Context, node: ast.Unary) -> Resolving:
    return operations.unary(ctx, node.span, node.op, loaded(ctx, (yield node.operand)))


def _binary(ctx: Context, node: ast.Binary) -> Resolving:
    lhs = loaded(ctx, (yield node.lhs))
    rhs = loaded(ctx, (yield node.rhs))
    return operations.binary(ctx, node.span, node.op, lhs, rhs)


def _logical(ctx: Context, node: ast.Logical) -> Resolving:
    what = "an operand of '&&'" if node.op is Op.AND else "an operand of '||'"
    lhs = coerce(ctx, loaded(ctx, (yield node.lhs)), BOOL, what)
    decided = lhs.stage == tree.CONST and number(lhs) == (node.op is Op.OR)
    evaluating, ctx.evaluating = ctx.evaluating, ctx.evaluating and not decided
    try:
        rhs = coerce(ctx, loaded(ctx, (yield node.rhs)), BOOL, what)
    finally:
        ctx.evaluating = evaluating
    if isinstance(lhs, tree.Constant) and isinstance(rhs, tree.Constant):
        return tree.Constant(BOOL, node.span, lhs.data if decided else rhs.data)
    return tree.ShortCircuit(BOOL, node.span, node.op, lhs, rhs)


def _address_of(ctx: Context, node: ast.AddressOf) -> Resolving:
    operand = yield node.operand
    if operand.reference is None:
        what, notes = declaration_of(ctx, operand)
        raise ctx.error(node.span, f"cannot take the address of {what}", *notes)
    if operand.reference.space is Space.HANDLE:
        raise ctx.error(node.span, "cannot take the address of a texture or sampler; pass it by value")
    if isinstance(operand, tree.Index | tree.Member) and isinstance(operand.base.type, Vector):
        raise ctx.error(node.span, "cannot take the address of a vector's component")
    return tree.AddressOf(operand.reference, node.span, operand)


def _deref(ctx: Context, node: ast.Deref) -> Resolving:
    operand = yield node.operand
    if not isinstance(operand.type, Pointer):
        raise ctx.error(node.span, f"the operand of '*' must be a pointer, not {spell_type_of(ctx, operand)}")
    found = pointee(operand, operand.type)
    found.span = node.span
    return found


def pointee(pointer: tree.Expression, type_: Pointer) -> tree.Expression:
    found = tree.Deref(type_.store, pointer.span, pointer)
    found.reference = type_
    return found


def _composite(base: tree.Expression) -> tree.Expression:
    """`p[i]` and `p.x` work on a pointer as on what it points to."""
    return pointee(base, base.type) if isinstance(base.type, Pointer) else base


def part(found: tree.Index | tree.Member, position: int | None = None) -> tree.Expression:
    """Makes a part of a reference a reference, and folds a known part of a constant."""
    base = found.base
    if base.reference is not None:
        found.reference = base.reference.to(found.type)
    elif position is not None and isinstance(base, tree.Constant):
        return tree.Constant(found.type, found.span, constants.element(base.type, base.data, position))
    return found


def _index(ctx: Context, node: ast.Index) -> Resolving:
    base = _composite((yield node.base))
    if not isinstance(base.type, (Array, Vector, Matrix)):
        given = spell_type_of(ctx, base)
        raise ctx.error(node.base.span, f"only arrays, vectors and matrices can be indexed, not {given}")
    index = loaded(ctx, (yield node.index))
    require_integer(ctx, index, "an index", any_width=True)
    if index.stage != tree.CONST:
        base, index = concrete(ctx, base), _as_32_bits(ctx, index)
        if view := _view_of(node.base, base):
            base, components = view
            type_ = Vector(U32, len(components))
            order = tree.Constant(type_, node.base.span, constants.numeric(type_, components))
            index = tree.Index(U32, node.span, order, index)
        return part(tree.Index(element_type(base.type), node.span, base, index))
    index = concrete(ctx, index)
    position, count = number(index), element_count(base.type)
    if position < 0 or (count is not None and position >= count):
        bounds = "" if count is None else f", whose indices are 0 to {count - 1}"
        message = f"index {position} is out of bounds for {spell_type_of(ctx, base)}{bounds}"
        index, position = failed_evaluation(ctx, index.type, index.span, message), 0
    if view := _view_of(node.base, base):
        return component(view[0], view[1][position], node.span)
    return part(tree.Index(element_type(base.type), node.span, base, _as_32_bits(ctx, index)), position)


def _as_32_bits(ctx: Context, index: tree.Expression) -> tree.Expression:
    """The IR's indices are i32 or u32. A 64-bit one that is out of range must stay so, and not wrap round."""
    assert isinstance(index.type, Scalar)
    if index.type.bits <= 32:
        return convert(ctx, index, I32 if index.type.is_signed else U32)
    largest = tree.Constant(U64, index.span, constants.numeric(U64, U32.max))
    entry = builtins.lookup("min")
    assert entry is not None
    clamped = operations.builtin_call(ctx, index.span, entry, "min", [convert(ctx, index, U64), largest], ())
    return convert(ctx, clamped, U32)


def _member(ctx: Context, node: ast.Member) -> Resolving:
    base = _composite((yield node.base))
    type_, name = base.type, node.member.text
    if isinstance(type_, Vector):
        return _swizzle(ctx, node, base, type_)
    members = type_.indices if isinstance(type_, Struct) else {}
    if name not in members:
        hint = suggestion(name, members) or choices(name, members)
        raise ctx.error(node.member.span, f"{spell_type_of(ctx, base)} has no member '{name}'{hint}")
    position = members[name]
    return part(tree.Member(element_type(type_, position), node.span, base, position), position)


def _swizzle(ctx: Context, node: ast.Member, base: tree.Expression, vector: Vector) -> tree.Expression:
    name = node.member.text
    letters = _SWIZZLE_LETTERS[name[0] in _SWIZZLE_LETTERS[1]][: vector.size]
    components = tuple(map(letters.find, name))
    if -1 in components or len(components) > 4:
        raise ctx.error(node.member.span, _bad_swizzle(name, letters, spell_type_of(ctx, base)))
    source, picked = base, components
    if view := _view_of(node.base, base):
        source, picked = view[0], tuple(view[1][position] for position in components)
    if len(components) == 1:
        return component(source, picked[0], node.span)
    type_: Type = Vector(vector.element, len(components))
    if isinstance(base, tree.Constant) and isinstance(base.data, np.ndarray):
        return tree.Constant(type_, node.span, base.data[list(components)])
    found = tree.Swizzle(type_, node.span, loaded(ctx, base), components)
    found.view = None if source.reference is None else (source, picked)
    return found


def _view_of(node: ast.Expr, found: tree.Expression) -> tuple[tree.Expression, tuple[int, ...]] | None:
    """One component of a swizzle of memory is a reference, so `v.zy[f()]` is read only after `f` has run.

    The syntax is checked too, as `vec2f(v.zy)` resolves to the swizzle itself and yet is a plain value.
    """
    return found.view if isinstance(node, ast.Member) and isinstance(found, tree.Swizzle) else None


def component(vector: tree.Expression, position: int, span: Span) -> tree.Expression:
    return part(tree.Member(element_type(vector.type), span, vector, position), position)


def _bad_swizzle(name: str, letters: str, vector: str) -> str:
    if not set(name) <= set("".join(_SWIZZLE_LETTERS)):
        return f"{vector} has no member '{name}'; its components are {', '.join(letters)}"
    if len(name) > 4:
        return f"a swizzle has at most 4 components, not {len(name)}"
    if all(set(name) & set(group) for group in _SWIZZLE_LETTERS):
        return f"the swizzle '{name}' mixes xyzw with rgba"
    missing = next(letter for letter in name if letter not in letters)
    return f"{vector} has no component '{missing}'; its components are {', '.join(letters)}"


_RULES: dict[type[ast.Expr], Callable[[Context, Any], tree.Expression | Resolving]] = {
    ast.BoolLiteral: _bool_literal,
    ast.Label: _stray_label,
    ast.IntLiteral: _number_literal,
    ast.FloatLiteral: _number_literal,
    ast.Ident: _identifier,
    ast.Call: _call,
    ast.Unary: _unary,
    ast.Binary: _binary,
    ast.Logical: _logical,
    ast.AddressOf: _address_of,
    ast.Deref: _deref,
    ast.Index: _index,
    ast.Member: _member,
}
