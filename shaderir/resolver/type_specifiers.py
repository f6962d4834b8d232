"""Types as the source spells them, and which types each address space can hold."""

from collections.abc import Callable
from dataclasses import replace

from shaderir.core import limits, traits
from shaderir.core.diagnostics import Span
from shaderir.core.layout import size_of
from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.types import (
    BOOL,
    TEXTURES,
    AccessMode,
    Array,
    Atomic,
    Matrix,
    Pointer,
    Scalar,
    Space,
    Struct,
    SubgroupMatrix,
    Texture,
    Type,
    Vector,
    scalar_of,
)
from shaderir.parser import ast
from shaderir.resolver import names, tree
from shaderir.resolver.context import Context, alternatives, counted
from shaderir.resolver.conversions import const_integer, require_integer, require_stage
from shaderir.resolver.predeclared import ACCESS_MODE, ADDRESS_SPACE, TEXEL_FORMAT, TYPES, Generator
from shaderir.resolver.scalars import check_available
from shaderir.resolver.wording import spell


def resolve_type(ctx: Context, node: ast.Expr) -> Type:
    type_ = _named_type(ctx, node)
    if ctx.traits[type_] & traits.SUBGROUP_MATRIX:
        ctx.restrict(("vertex", "fragment"), node.span, "a subgroup matrix")
    return type_


def _named_type(ctx: Context, node: ast.Expr) -> Type:
    if not isinstance(node, ast.Ident):
        raise ctx.error(node.span, "expected a type, not a value")
    symbol = ctx.names.get(node.name)
    if isinstance(symbol, Type):
        if node.template:
            raise names.untemplated(ctx, node)
        if TYPES.get(node.name) is symbol:
            if isinstance(symbol, (Vector, Matrix)):
                ctx.shortened[symbol] = True
            check_available(ctx, scalar_of(symbol) or symbol, node.span, f"the type {node.name}")
        return symbol
    if not isinstance(symbol, Generator):
        raise names.misuse(ctx, node, names.TYPE)
    counts, generate = _GENERATORS[symbol.kind]
    if len(node.template) not in counts:
        wanted = alternatives([*map(str, counts[:-1]), counted(counts[-1], "template argument")])
        raise ctx.error(node.span, f"'{node.name}' takes {wanted}, as in {node.name}{symbol.form}")
    evaluating, ctx.evaluating = ctx.evaluating, True  # A count is needed even where no value is.
    try:
        made = generate(ctx, symbol, node)
    finally:
        ctx.evaluating = evaluating
    ctx.shortened[made] = False
    check_available(ctx, made, node.span, f"the type {node.name}")
    return made


def _component(ctx: Context, node: ast.Ident, what: str, kind: type[Type]) -> Scalar:
    allowed = traits.COMPONENTS.get(kind)
    element = resolve_type(ctx, node.template[0])
    if not isinstance(element, Scalar) or (allowed and element not in allowed):
        wanted = alternatives(map(str, allowed)) if allowed else "a scalar"
        raise ctx.error(node.template[0].span, f"{what} must be {wanted}, not {spell(ctx, element)}")
    return element


def _vector(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    return Vector(_component(ctx, node, "a vector's component type", Vector), *generator.shape)


def _matrix(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    return Matrix(_component(ctx, node, "a matrix's component type", Matrix), *generator.shape)


def _atomic(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    return Atomic(_component(ctx, node, "an atomic's type", Atomic))


def _subgroup_matrix(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    ctx.require("subgroup_matrix", node.span, f"the type {node.name}")
    element = _component(ctx, node, "a subgroup matrix's component type", SubgroupMatrix)
    columns, rows = [
        const_integer(ctx, ctx.value(side), "a subgroup matrix's size", 1) for side in node.template[1:]
    ]
    if max(columns, rows) > limits.SUBGROUP_MATRIX_SIDE:
        raise ctx.error(
            node.span, f"a subgroup matrix has at most {limits.SUBGROUP_MATRIX_SIDE:,} columns and rows"
        )
    return SubgroupMatrix(node.name.removeprefix("subgroup_matrix_"), element, columns, rows)


def _array(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    element = resolve_type(ctx, node.template[0])
    refuse_traits(ctx, element, traits.NOT_IN_ARRAYS, node.template[0].span, "an array's element")
    count = None
    if len(node.template) == 2:
        count = pipeline_size(ctx, ctx.value(node.template[1]), "an array's count")
    return within_limits(ctx, Array(element, count), node.span)


def _pointer(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    space, access = space_and_access(ctx, node.template[0], node.template[2:])
    return memory_view(ctx, space, resolve_type(ctx, node.template[1]), access, node.template[1].span)


def _sampled_texture(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    element = _component(ctx, node, "a texture's sampled type", Texture)
    return replace(TEXTURES[generator.name], element=element)


def _storage_texture(ctx: Context, generator: Generator, node: ast.Ident) -> Type:
    format_ = STORAGE_FORMATS[names.enumerant(ctx, node.template[0], TEXEL_FORMAT)]
    if node.template[1].span.text == "atomic" and isinstance(ctx.names.get("atomic"), Generator):
        raise ctx.fatal(node.template[1].span, "texture atomics are not supported ('atomic')")
    access = AccessMode(names.enumerant(ctx, node.template[1], ACCESS_MODE))
    return replace(TEXTURES[generator.name], element=format_.element, format=format_.name, access=access)


_GENERATORS: dict[str, tuple[tuple[int, ...], Callable[[Context, Generator, ast.Ident], Type]]] = {
    "vector": ((1,), _vector),
    "matrix": ((1,), _matrix),
    "atomic": ((1,), _atomic),
    "subgroup matrix": ((3,), _subgroup_matrix),
    "array": ((1, 2), _array),
    "pointer": ((2, 3), _pointer),
    "sampled texture": ((1,), _sampled_texture),
    "storage texture": ((2,), _storage_texture),
}


def pipeline_size(ctx: Context, size: tree.Expression, what: str) -> int | str:
    """A positive number, or the name of the override that will give it."""
    require_integer(ctx, size, what)
    require_stage(ctx, size, tree.OVERRIDE, what)
    if size.stage == tree.CONST:
        return const_integer(ctx, size, what, 1)
    if isinstance(size, tree.Name):
        return size.declaration.name
    derived = tree.Override(size.span, next(ctx.fresh_names), size.type, size)
    derived.derived = True
    ctx.derived[derived.name] = size.span
    ctx.program.globals.append(derived)
    return derived.name


def within_limits(ctx: Context, type_: Array | Struct, span: Span) -> Type:
    if ctx.traits.depth(type_) > limits.TYPE_DEPTH:
        raise ctx.error(span, f"types nest more than {limits.TYPE_DEPTH} deep, which is the limit")
    ctx.headroom.deepen(ctx.module.levels + ctx.traits.depth(type_))
    if (size := size_of(type_)) > limits.TYPE_SIZE:
        raise ctx.error(span, f"{spell(ctx, type_)} takes {size:,} bytes; the limit is {limits.TYPE_SIZE:,}")
    return type_


def refuse_traits(ctx: Context, type_: Type, unwanted: int, span: Span, what: str) -> None:
    if obstacle := ctx.traits.obstacle(type_, unwanted):
        raise ctx.error(span, f"{what} cannot be {spell(ctx, type_)}, which {obstacle}")


def space_and_access(ctx: Context, node: ast.Expr, rest: tuple[ast.Expr, ...]) -> tuple[Space, AccessMode]:
    """`rest` holds the access mode, if one is written."""
    space = Space(names.enumerant(ctx, node, ADDRESS_SPACE))
    if not rest:
        return space, space.default_access
    access = names.enumerant(ctx, rest[0], ACCESS_MODE)
    if space is not Space.STORAGE:
        raise ctx.error(rest[0].span, f"only the storage address space takes an access mode, not {space}")
    if access == "write":
        raise ctx.error(rest[0].span, "a storage buffer's access mode must be read or read_write, not write")
    return space, AccessMode(access)


def memory_view(ctx: Context, space: Space, store: Type, access: AccessMode, span: Span) -> Pointer:
    """The type of a pointer to a variable, if such a variable can exist."""
    if space.host_shared and scalar_of(store) is BOOL:
        raise ctx.error(span, f"the {space} address space cannot hold {spell(ctx, store)}; use u32 for bool")
    if space is not Space.HANDLE and ctx.traits[store] & traits.HANDLE:
        hint = "a texture or sampler is declared at module scope with a plain 'var', and is passed by value"
        raise ctx.error(span, f"the {space} address space cannot hold {spell(ctx, store)}; {hint}")
    if obstacle := ctx.traits.obstacle(store, traits.UNSTORABLE[space]):
        raise ctx.error(span, f"the {space} address space cannot hold {spell(ctx, store)}, which {obstacle}")
    if access is AccessMode.READ and ctx.traits[store] & traits.ATOMIC:
        raise ctx.error(span, "a storage buffer that holds atomics must be declared read_write")
    return Pointer(space, store, access)
