"""Value constructors, which are also the explicit conversions."""

from functools import lru_cache

import numpy as np

from shaderir.core import builtins, constants, limits, traits
from shaderir.core.constants import Data
from shaderir.core.diagnostics import Span
from shaderir.core.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    Array,
    Matrix,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
    element_count,
    element_type,
    scalar_of,
    shape_of,
    with_scalar,
)
from shaderir.parser import ast
from shaderir.resolver import tree, type_specifiers
from shaderir.resolver.context import Context, Failure, counted
from shaderir.resolver.conversions import coerce, convert, is_convertible
from shaderir.resolver.operations import no_match
from shaderir.resolver.predeclared import Generator
from shaderir.resolver.wording import spell, spell_type_of, spell_types_of

INFERRED = ("vector", "matrix", "array")  # The generators whose template list a constructor may leave out.


def construct(ctx: Context, node: ast.Call, type_: Type, arguments: list[tree.Expression]) -> tree.Expression:
    if obstacle := ctx.traits.obstacle(type_, traits.NOT_CONSTRUCTIBLE):
        raise ctx.error(
            node.callee.span, f"{spell(ctx, type_, node.callee)} has no constructor: it {obstacle}"
        )
    if isinstance(type_, SubgroupMatrix):
        return _subgroup_matrix(ctx, node, type_, arguments)
    if not arguments:
        return tree.Constant(type_, node.span, constants.zero(type_))
    if isinstance(type_, (Array, Struct)):
        return _aggregate(ctx, node, type_, arguments)
    first = arguments[0]
    if len(arguments) == 1 and type(first.type) is type(type_) and shape_of(first.type) == shape_of(type_):
        if isinstance(first, tree.Constant):
            first = tree.Constant(first.type, node.span, first.data)
        return convert(ctx, first, type_, node.span)
    parameters = _parameters(type_, tuple([argument.type for argument in arguments]))
    if parameters is None:
        raise _no_constructor(ctx, node, type_, arguments)
    arguments = [convert(ctx, *pair) for pair in zip(arguments, parameters, strict=True)]
    if stage := max([argument.stage for argument in arguments]):
        return tree.Construct(type_, node.span, stage, arguments)
    parts = [part.ravel() for part in _data(arguments) if isinstance(part, np.ndarray)]
    shape = shape_of(type_)
    data = parts[0].repeat(shape[0]) if len(parts) == 1 else np.concatenate(parts).reshape(shape)
    return tree.Constant(type_, node.span, data)


def infer(
    ctx: Context, node: ast.Call, generator: Generator, arguments: list[tree.Expression]
) -> tree.Expression:
    """A constructor with no template list, such as `vec3(x, y, z)`."""
    if generator.kind == "array":
        return _aggregate(ctx, node, _array_type(ctx, node, arguments), arguments)
    type_, fits = _numeric_type(generator, tuple([argument.type for argument in arguments]))
    if not fits:
        raise _no_constructor(ctx, node, type_, arguments)
    return construct(ctx, node, type_, arguments)


@lru_cache(maxsize=1024)
def _numeric_type(generator: Generator, arguments: tuple[Type, ...]) -> tuple[Type, bool]:
    """The vector or matrix that the arguments' components suggest, and whether they agree on it."""
    scalars = [scalar_of(argument) or argument for argument in arguments]
    common = builtins.common_type(scalars) if scalars else ABSTRACT_INT
    scalar = common if isinstance(common, Scalar) else ABSTRACT_INT
    if generator.kind == "vector":
        return Vector(scalar, *generator.shape), scalar is common
    fits = bool(arguments) and scalar is common and (scalar.is_float or scalar.is_abstract)
    return Matrix(scalar if scalar.is_float else ABSTRACT_FLOAT, *generator.shape), fits


@lru_cache(maxsize=1024)
def _parameters(type_: Type, arguments: tuple[Type, ...]) -> tuple[Type, ...] | None:
    """What the parts of a vector or matrix are converted to, if they make one."""
    if isinstance(type_, Vector) and all(isinstance(argument, Scalar | Vector) for argument in arguments):
        sizes = [argument.size if isinstance(argument, Vector) else 1 for argument in arguments]
        parts = tuple(with_scalar(argument, type_.element) for argument in arguments)
        choices = [parts] if sum(sizes) in (1, type_.size) else []
    elif isinstance(type_, Matrix):
        choices = [(type_.column,) * type_.columns, (type_.element,) * (type_.columns * type_.rows)]
    else:
        choices = []
    fitting = (c for c in choices if len(c) == len(arguments) and all(map(is_convertible, arguments, c)))
    return next(fitting, None)


def _no_constructor(ctx: Context, node: ast.Call, type_: Type, arguments: list[tree.Expression]) -> Failure:
    inferred = isinstance(ctx.names[node.callee.name], Generator) and not node.callee.template
    name = node.callee.name if inferred else spell(ctx, type_)
    scalar = "T" if inferred else str(scalar_of(type_))
    source = "T" if inferred else "S"
    match type_:
        case Vector(size=size):
            parts = [_listed(sizes, scalar) for sizes in _splits(size)[:-1]]
            forms = ["", scalar, f"vec{size}<{source}>", *parts]
        case Matrix(columns=columns, rows=rows):
            parts = [_listed([rows] * columns, scalar), f"{columns * rows} × {scalar}"]
            forms = [*[""] * (not inferred), f"mat{columns}x{rows}<{source}>", *parts]
        case _:
            forms = ["", source]
    floats = " where T is a float" * (inferred and isinstance(type_, Matrix))
    candidates = tuple(
        f"{name}({form}){' where S is any scalar' if 'S' in form else floats}" for form in forms
    )
    shown = name if inferred else spell(ctx, type_, node.callee)
    return no_match(
        ctx, node.span, f"no constructor of {shown} takes {spell_types_of(ctx, arguments)}", candidates
    )


def _splits(size: int) -> list[list[int]]:
    """Every way to make up `size` from parts in order; the last is the whole."""
    return (
        [[first, *rest] for first in range(1, size + 1) for rest in _splits(size - first)] if size else [[]]
    )


def _listed(sizes: list[int], scalar: str) -> str:
    return ", ".join(scalar if size == 1 else f"vec{size}<{scalar}>" for size in sizes)


def _subgroup_matrix(
    ctx: Context, node: ast.Call, type_: SubgroupMatrix, arguments: list[tree.Expression]
) -> tree.Expression:
    if len(arguments) > 1:
        raise ctx.error(node.span, f"a subgroup matrix is made from at most one value, not {len(arguments)}")
    fill = (
        arguments[0] if arguments else tree.Constant(type_.element, node.span, constants.zero(type_.element))
    )
    fill = coerce(ctx, fill, type_.element, "the value that fills the matrix")
    ctx.program.has_collectives = True
    made = tree.Construct(type_, node.span, tree.RUNTIME, [fill])
    made.filters = ctx.filters
    return made


def _array_type(ctx: Context, node: ast.Call, arguments: list[tree.Expression]) -> Array:
    if not arguments:
        raise ctx.error(node.span, "an array with no elements needs its type, as in array<f32, 4>()")
    element = arguments[0].type
    for argument in arguments:
        common = element if argument.type is element else builtins.common_type([element, argument.type])
        if common is None:
            types = (
                f"this one is {spell_type_of(ctx, argument)}, and those before it are {spell(ctx, element)}"
            )
            raise ctx.error(argument.span, f"an array's elements must have one type: {types}")
        element = common
    type_specifiers.refuse_traits(
        ctx, element, traits.NOT_CONSTRUCTIBLE, arguments[0].span, "an array's element"
    )
    made = Array(element, len(arguments))
    type_specifiers.within_limits(ctx, made, node.span)
    return made


def _aggregate(
    ctx: Context, node: ast.Call, type_: Array | Struct, arguments: list[tree.Expression]
) -> tree.Expression:
    if len(arguments) != (count := element_count(type_) or 0):
        wanted = counted(count, "member" if isinstance(type_, Struct) else "element")
        given = f"its constructor takes that many arguments or none, not {len(arguments)}"
        raise ctx.error(node.span, f"{spell(ctx, type_, node.callee)} has {wanted}, so {given}")
    if count > limits.CONSTRUCTOR_ELEMENTS:
        raise ctx.error(
            node.span, f"a constructor has {count:,} arguments; the limit is {limits.CONSTRUCTOR_ELEMENTS:,}"
        )
    for position, argument in enumerate(arguments):
        if isinstance(type_, Array):
            arguments[position] = coerce(ctx, argument, type_.element, "this array's element")
        else:
            what = f"the member '{type_.members[position].name}' of {type_}"
            written = ctx.written.get((type_, position))
            arguments[position] = coerce(ctx, argument, element_type(type_, position), what, written)
    if stage := max([argument.stage for argument in arguments]):
        return tree.Construct(type_, node.span, stage, arguments)
    return _constant_aggregate(ctx, node.span, type_, tuple(_data(arguments)))


def _constant_aggregate(ctx: Context, span: Span, type_: Type, elements: tuple[Data, ...]) -> tree.Constant:
    if all(element is None for element in elements):
        return tree.Constant(type_, span, None)
    if (weight := _weight(ctx, elements)) > limits.CONSTANT_ELEMENTS:
        raise ctx.error(
            span, f"this constant has {weight:,} elements; the limit is {limits.CONSTANT_ELEMENTS:,}"
        )
    ctx.total_weight += weight
    if ctx.total_weight > limits.MODULE_CONSTANT_ELEMENTS:
        most = limits.MODULE_CONSTANT_ELEMENTS
        raise ctx.fatal(
            span, f"the constants so far have {ctx.total_weight:,} elements; the limit is {most:,}"
        )
    return tree.Constant(type_, span, elements)


def _weight(ctx: Context, data: Data) -> int:
    """How many leaves the data has when written out, though in memory it may share them."""
    if not isinstance(data, tuple):
        return 1
    if id(data) not in ctx.weights:
        ctx.weights[id(data)] = data, sum([_weight(ctx, element) for element in data])
    return ctx.weights[id(data)][1]


def _data(arguments: list[tree.Expression]) -> list[Data]:
    return [argument.data for argument in arguments if isinstance(argument, tree.Constant)]
