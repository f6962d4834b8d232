"""Statements that write to memory."""

from shaderir.core import constants, traits
from shaderir.core.diagnostics import Span
from shaderir.core.types import AccessMode, Atomic, Pointer, Space
from shaderir.parser import ast
from shaderir.resolver import expressions, operations, tree
from shaderir.resolver.context import Context
from shaderir.resolver.conversions import coerce, require_integer
from shaderir.resolver.wording import quote, spell, spell_type_of


def assign(ctx: Context, node: ast.Assign) -> tree.Statement:
    target = expressions.expression(ctx, node.target)
    if isinstance(target, tree.Swizzle) and target.view:
        return _assign_swizzle(ctx, node, target, *target.view)
    _require_writable(ctx, target, target.span)
    return tree.Assign(node.span, target, _right_side(ctx, node, target), node.op)


def increment(ctx: Context, node: ast.Increment) -> tree.Statement:
    target = expressions.expression(ctx, node.target)
    _require_writable(ctx, target, target.span)
    require_integer(ctx, target, f"the operand of '{node.op.symbol * 2}'", any_width=True)
    one = tree.Constant(target.type, node.span, constants.numeric(target.type, 1))
    return tree.Assign(node.span, target, one, node.op)


def _require_writable(ctx: Context, target: tree.Expression, span: Span) -> Pointer:
    pointer = target.reference
    if pointer is None:
        what, notes = expressions.declaration_of(ctx, target)
        hint = "; write through a pointer with '*'" * isinstance(target.type, Pointer)
        raise ctx.error(span, f"cannot assign to {what}{hint}", *notes)
    if pointer.space is Space.HANDLE:
        raise ctx.error(span, f"cannot assign to '{quote(span.text)}', which the host binds")
    if pointer.access is not AccessMode.READ_WRITE:
        hint = "; declare it var<storage, read_write>" * (pointer.space is Space.STORAGE)
        what = f"'{quote(span.text)}', which is in read-only {pointer.space} memory"
        raise ctx.error(span, f"cannot assign to {what}{hint}")
    if obstacle := ctx.traits.obstacle(target.type, traits.NOT_CONSTRUCTIBLE):
        hint = "; use atomicStore or another atomic function" * isinstance(target.type, Atomic)
        raise ctx.error(span, f"cannot assign to '{quote(span.text)}', which {obstacle}{hint}")
    return pointer


def _right_side(ctx: Context, node: ast.Assign, target: tree.Expression) -> tree.Expression:
    value = expressions.value(ctx, node.value)
    if node.op is None:
        if value.type is target.type:
            return value
        return coerce(ctx, value, target.type, f"a value assigned to '{quote(target.span.text)}'", target)
    overload, operands = operations.choose(ctx, node.span, node.op, [target, value])
    if overload.result is not target.type:
        result, wanted = spell(ctx, overload.result), spell_type_of(ctx, target)
        raise ctx.error(node.span, f"'{node.op.symbol}=' gives {result}, which cannot be stored in {wanted}")
    operations.check_known_arguments(ctx, node.span, node.op, overload, operands)
    return operands[1]


def _assign_swizzle(
    ctx: Context,
    node: ast.Assign,
    target: tree.Expression,
    vector: tree.Expression,
    components: tuple[int, ...],
) -> tree.Statement:
    """`v.zx += e` becomes `{ let p = &v; let r = (*p).zx + e; (*p).z = r.x; (*p).x = r.y; }`."""
    span = target.span
    pointer = _require_writable(ctx, vector, span)
    if len(set(components)) < len(components):
        raise ctx.error(span, f"cannot assign to '{quote(span.text)}', which names a component twice")
    address = tree.Let(span, "vector", tree.AddressOf(pointer, span, vector))
    stored = expressions.pointee(tree.Name(span, address), pointer)
    value = _right_side(ctx, node, target)
    if node.op is not None:
        old = tree.Swizzle(target.type, span, tree.Load(vector.type, span, stored), components)
        value = tree.Binary(target.type, node.span, node.op, old, value)
    result = tree.Let(span, "components", value)
    new = tree.Name(span, result)
    stores: list[tuple[tree.Expression, tree.Expression]]
    if target.type is vector.type:  # One store, so that uniformity analysis sees the old value go.
        inverse = tuple(components.index(position) for position in range(len(components)))
        stores = [(stored, tree.Swizzle(vector.type, span, new, inverse))]
    else:
        stores = [
            (expressions.component(stored, to, span), expressions.component(new, at, span))
            for at, to in enumerate(components)
        ]
    return tree.Block(
        node.span, tree.NEXT, [address, result, *(tree.Assign(node.span, *pair) for pair in stores)]
    )
