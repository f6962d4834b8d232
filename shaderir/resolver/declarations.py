"""Declarations of values, variables and types, at module scope and in functions."""

from shaderir.core import limits, traits
from shaderir.core.diagnostics import Span, note
from shaderir.core.layout import align_of, size_of
from shaderir.core.types import BOOL, AccessMode, Array, Member, Scalar, Space, Struct, Type, is_handle
from shaderir.parser import ast
from shaderir.resolver import attributes, expressions, tree
from shaderir.resolver.context import Context, Failure, recovery
from shaderir.resolver.conversions import coerce, concrete, number, require_stage
from shaderir.resolver.shader_io import check_members, io_attributes
from shaderir.resolver.type_specifiers import (
    memory_view,
    refuse_traits,
    resolve_type,
    space_and_access,
    within_limits,
)
from shaderir.resolver.wording import quote, spell


def _typed_value(
    ctx: Context, node: ast.Const | ast.Let | ast.Var | ast.Override, stage: int
) -> tuple[Type, tree.Expression | None]:
    """The declared or inferred type, and the initializer as that type.

    Where the type is written, an error in the initializer is reported and leaves no initializer, so that
    the name's uses are still checked.
    """
    what = f"the initializer of '{node.name.text}'"
    if node.type is None:
        if node.init is None:
            raise ctx.error(node.name.span, f"'{node.name.text}' needs a type or an initializer")
        value = expressions.value(ctx, node.init)
        require_stage(ctx, value, stage, what)
        value = value if stage == tree.CONST else concrete(ctx, value)
        return value.type, value
    type_ = resolve_type(ctx, node.type)
    if node.init is not None:
        with recovery:
            value = expressions.value(ctx, node.init)
            require_stage(ctx, value, stage, what)
            return type_, coerce(ctx, value, type_, what, node.type)
    return type_, None


def _type_span(node: ast.Const | ast.Let | ast.Var | ast.Override) -> Span:
    return (node.type or node.init or node.name).span


def const(ctx: Context, node: ast.Const) -> tree.Constant:
    type_, value = _typed_value(ctx, node, tree.CONST)
    if not isinstance(value, tree.Constant):
        raise Failure
    refuse_traits(ctx, type_, traits.SUBGROUP_MATRIX, _type_span(node), "a constant")
    made = tree.Constant(type_, node.name.span, value.data)
    ctx.written[made] = node.type
    return made


def let(ctx: Context, node: ast.Let) -> tree.Let:
    type_, value = _typed_value(ctx, node, tree.RUNTIME)
    made = tree.Let(node.name.span, node.name.text, value or tree.Constant(type_, node.span, None))
    ctx.written[made] = node.type
    return made


def const_assert(ctx: Context, node: ast.ConstAssert) -> None:
    what = "the condition of a const_assert"
    condition = coerce(ctx, expressions.value(ctx, node.condition), BOOL, what)
    require_stage(ctx, condition, tree.CONST, what)
    if not number(condition):
        raise ctx.error(condition.span, f"const_assert failed: {quote(condition.span.text)}")


def override(ctx: Context, node: ast.Override) -> tree.Override:
    type_, value = _typed_value(ctx, node, tree.OVERRIDE)
    if not isinstance(type_, Scalar):
        raise ctx.error(_type_span(node), f"an override must be a scalar, not {spell(ctx, type_, node.type)}")
    made = tree.Override(node.name.span, node.name.text, type_, value)
    ctx.written[made] = node.type
    with recovery:
        found = attributes.collect(ctx, node.attributes, attributes.OVERRIDE)
        made.id = attributes.integer(ctx, found, "id")
        if made.id is not None:
            if made.id > limits.OVERRIDE_ID:
                raise ctx.error(found["id"].span, f"an @id is at most {limits.OVERRIDE_ID}, not {made.id}")
            if (first := ctx.override_ids.setdefault(made.id, made)) is not made:
                raise ctx.error(
                    found["id"].span, f"@id({made.id}) is taken", note(f"by '{first.name}'", first.span)
                )
    ctx.program.globals.append(made)
    return made


def variable(ctx: Context, node: ast.Var) -> tree.Variable:
    is_local = ctx.function is not None
    type_, value = _typed_value(ctx, node, tree.RUNTIME if is_local else tree.OVERRIDE)
    space, access = _space_and_access(ctx, node, type_, is_local)
    if node.init is not None and space not in (Space.FUNCTION, Space.PRIVATE):
        raise ctx.error(node.init.span, f"a variable in the {space} address space cannot have an initializer")
    made = tree.Variable(
        node.name.span, node.name.text, memory_view(ctx, space, type_, access, _type_span(node)), value
    )
    ctx.written[made] = node.type
    is_resource = space in (Space.UNIFORM, Space.STORAGE, Space.HANDLE)
    if is_resource or node.attributes:
        with recovery:
            found = attributes.collect(
                ctx, node.attributes, attributes.RESOURCE if is_resource else attributes.VARIABLE
            )
            made.group, made.binding = [attributes.integer(ctx, found, name) for name in ("group", "binding")]
            if missing := [f"@{name}" for name in ("group", "binding") if name not in found]:
                kind = type_ if space is Space.HANDLE else space
                raise ctx.error(made.span, f"the {kind} variable '{made.name}' needs {' and '.join(missing)}")
    if not is_local:
        ctx.program.globals.append(made)
    return made


def _space_and_access(ctx: Context, node: ast.Var, type_: Type, is_local: bool) -> tuple[Space, AccessMode]:
    if not node.template:
        if is_local:
            return Space.FUNCTION, AccessMode.READ_WRITE
        if is_handle(type_):
            return Space.HANDLE, AccessMode.READ
        raise ctx.error(
            node.name.span, "a variable at module scope needs an address space, as in var<private>"
        )
    if len(node.template) > 2:
        raise ctx.error(node.template[2].span, "'var' takes at most an address space and an access mode")
    space, access = space_and_access(ctx, node.template[0], node.template[1:])
    if is_local != (space is Space.FUNCTION):
        place = "at module scope" if is_local else "inside a function"
        raise ctx.error(
            node.template[0].span, f"a variable in the {space} address space must be declared {place}"
        )
    return space, access


def alias(ctx: Context, node: ast.Alias) -> Type:
    return resolve_type(ctx, node.type)


def struct(ctx: Context, node: ast.Struct) -> Type:
    members = []
    seen: dict[str, ast.Field] = {}
    for field in node.members:
        with recovery:
            member = _member(ctx, field, is_last=field is node.members[-1])
            if (first := seen.setdefault(member.name, field)) is not field:
                earlier = note("the first", first.name.span)
                raise ctx.error(
                    field.name.span, f"{node.name.text} already has a member '{member.name}'", earlier
                )
            members.append(member)
    if len(members) < len(node.members):
        raise Failure
    check_members(ctx, members, node.members)
    made = Struct(node.name.text, tuple(members))
    ctx.fields[made] = node.members
    ctx.written.update({(made, position): field.type for position, field in enumerate(node.members)})
    return within_limits(ctx, made, node.name.span)


def _member(ctx: Context, field: ast.Field, is_last: bool) -> Member:
    type_ = resolve_type(ctx, field.type)
    is_open = isinstance(type_, Array) and type_.count is None
    if is_open and not is_last:
        raise ctx.error(field.type.span, "only a struct's last member can be a runtime-sized array")
    refuse_traits(ctx, type_, traits.not_in_member(type_), field.type.span, "a struct's member")
    if not field.attributes:
        return Member(field.name.text, type_)
    found = attributes.collect(ctx, field.attributes, attributes.MEMBER)
    align, size = attributes.integer(ctx, found, "align", 1), attributes.integer(ctx, found, "size", 1)
    if align is not None and align & (align - 1):
        raise ctx.error(found["align"].span, f"@align must be a power of two, not {align}")
    if size is not None and is_open:
        raise ctx.error(found["size"].span, "a runtime-sized array cannot have a @size")
    for name, given, least in [("align", align, align_of(type_)), ("size", size, size_of(type_))]:
        if given is not None and given < least:
            shown = spell(ctx, type_, field.type)
            raise ctx.error(found[name].span, f"@{name} must be at least {least} for {shown}, not {given}")
    io = io_attributes(ctx, found, type_, field.type, in_struct=True)
    return Member(field.name.text, type_, align, size, io)
