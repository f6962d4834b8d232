"""Entry points' inputs and outputs: builtin values, locations and interpolation."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from shaderir.core.diagnostics import Span, note
from shaderir.core.types import BOOL, F32, U32, VOID, Attribute, Scalar, Struct, Type, Vector, scalar_of
from shaderir.parser import ast
from shaderir.resolver import attributes, tree
from shaderir.resolver.context import Context, alternatives, choices, recovery
from shaderir.resolver.wording import spell


class _BuiltinValue(NamedTuple):
    type: Type
    uses: tuple[str, ...]
    extension: str | None = None


_COMPUTE, _FRAGMENT = ("compute input",), ("fragment input",)
_BUILTIN_VALUES = {
    **dict.fromkeys(
        ["local_invocation_id", "global_invocation_id", "workgroup_id", "num_workgroups"],
        _BuiltinValue(Vector(U32, 3), _COMPUTE),
    ),
    **dict.fromkeys(
        ["local_invocation_index", "global_invocation_index", "workgroup_index"], _BuiltinValue(U32, _COMPUTE)
    ),
    **dict.fromkeys(
        ["subgroup_invocation_id", "subgroup_size"], _BuiltinValue(U32, _COMPUTE + _FRAGMENT, "subgroups")
    ),
    **dict.fromkeys(["subgroup_id", "num_subgroups"], _BuiltinValue(U32, _COMPUTE, "subgroups")),
    **dict.fromkeys(["vertex_index", "instance_index"], _BuiltinValue(U32, ("vertex input",))),
    "position": _BuiltinValue(Vector(F32, 4), ("vertex output", "fragment input")),
    "front_facing": _BuiltinValue(BOOL, _FRAGMENT),
    "frag_depth": _BuiltinValue(F32, ("fragment output",)),
    "sample_index": _BuiltinValue(U32, _FRAGMENT),
    "sample_mask": _BuiltinValue(U32, ("fragment input", "fragment output")),
}
_UNSUPPORTED = ("clip_distances", "primitive_index")
_SAMPLINGS = {
    "perspective": ("center", "centroid", "sample"),
    "linear": ("center", "centroid", "sample"),
    "flat": ("first", "either"),
}
_POSITION = Attribute("builtin", ("position",))


class _Datum(NamedTuple):
    """One input or output."""

    what: str
    span: Span
    type: Type
    attributes: tuple[Attribute, ...]


def io_attributes(
    ctx: Context, found: attributes.Found, type_: Type, written: ast.Ident
) -> tuple[Attribute, ...]:
    """Checks what holds of IO attributes whichever stage uses them."""
    made = []
    if "builtin" in found:
        made.append(Attribute("builtin", (_builtin_value(ctx, found["builtin"], type_, written),)))
    if (location := attributes.integer(ctx, found, "location")) is not None:
        if not isinstance(type_, Scalar | Vector) or scalar_of(type_) is BOOL:
            given = spell(ctx, type_, written)
            raise ctx.error(written.span, f"@location needs a number or a vector of numbers, not {given}")
        made.append(Attribute("location", (location,)))
    if "interpolate" in found:
        if location is None:
            raise ctx.error(found["interpolate"].span, "@interpolate needs a @location")
        kind, *sampling = found["interpolate"].args
        words = [_word(ctx, kind, "an interpolation type", _SAMPLINGS)]
        words += [_word(ctx, word, f"a sampling for {words[0]}", _SAMPLINGS[words[0]]) for word in sampling]
        made.append(Attribute("interpolate", tuple(words)))
    if "invariant" in found:
        if _POSITION not in made:
            raise ctx.error(found["invariant"].span, "@invariant needs @builtin(position)")
        made.append(Attribute("invariant"))
    return tuple(made)


def _word(ctx: Context, node: ast.Expr, what: str, known: Collection[str]) -> str:
    word = node.span.text
    if word not in known:
        raise ctx.error(node.span, f"'{word}' is not {what}{choices(word, known)}")
    return word


def _builtin_value(ctx: Context, attribute: ast.Attribute, type_: Type, written: ast.Ident) -> str:
    argument = attribute.args[0]
    if argument.span.text in _UNSUPPORTED:
        raise ctx.fatal(argument.span, f"the extension '{argument.span.text}' is not supported")
    name = _word(ctx, argument, "a builtin value", _BUILTIN_VALUES)
    if len(attribute.args) > 1:
        if name == "frag_depth":
            raise ctx.fatal(attribute.span, "the language feature 'fragment_depth' is not supported")
        raise ctx.error(attribute.span, f"@builtin({name}) takes no second argument")
    wanted, _, extension = _BUILTIN_VALUES[name]
    if extension:
        ctx.require(extension, argument.span, f"@builtin({name})")
    if type_ is not wanted:
        raise ctx.error(
            written.span, f"@builtin({name}) must be {spell(ctx, wanted)}, not {spell(ctx, type_, written)}"
        )
    return name


def check_entry_point(ctx: Context, function: tree.Function, node: ast.Function) -> None:
    inputs = [_Datum(f"the parameter '{p.name}'", p.span, p.type, p.attributes) for p in function.parameters]
    _check_side(ctx, f"{function.stage} input", inputs)
    result_span = node.return_type.span if node.return_type else function.span
    outputs = [_Datum("the result", result_span, function.return_type, function.return_attributes)]
    if function.return_type is VOID:
        outputs = []
    if outputs and function.stage == "compute":
        raise ctx.error(result_span, "a compute entry point cannot return a value")
    errors = len(ctx.errors)
    seen = _check_side(ctx, f"{function.stage} output", outputs)
    if function.stage == "vertex" and _POSITION not in seen and len(ctx.errors) == errors:
        raise ctx.error(result_span, "a vertex entry point must return @builtin(position)")


def _check_side(ctx: Context, side: str, declared: list[_Datum]) -> dict[Attribute, Span]:
    seen: dict[Attribute, Span] = {}
    for datum in _flattened(ctx, declared):
        with recovery:
            _check_datum(ctx, side, datum)
            key = datum.attributes[0]
            if key in seen:
                raise ctx.error(
                    datum.span, f"{key} is used twice as a {side}", note("first used here", seen[key])
                )
            seen[key] = datum.span
    return seen


def _flattened(ctx: Context, declared: list[_Datum]) -> Iterator[_Datum]:
    for datum in declared:
        if isinstance(datum.type, Struct):
            for member, field in zip(datum.type.members, ctx.fields[datum.type], strict=True):
                yield _Datum(f"the member '{member.name}'", field.name.span, member.type, member.attributes)
        else:
            yield datum


def _check_datum(ctx: Context, side: str, datum: _Datum) -> None:
    if isinstance(datum.type, Struct):
        raise ctx.error(
            datum.span, f"{datum.what} is a struct, but structs of inputs and outputs do not nest"
        )
    if not datum.attributes:
        needed = "@builtin" if side == "compute input" else "@builtin or @location"
        raise ctx.error(datum.span, f"{datum.what} is a {side}, so it needs {needed}")
    first, *others = datum.attributes
    if first.name == "builtin":
        if any(other.name == "location" for other in others):
            raise ctx.error(datum.span, f"{datum.what} cannot have both @builtin and @location")
        uses = _BUILTIN_VALUES[str(first.arguments[0])].uses
        if side not in uses:
            raise ctx.error(datum.span, f"{first} is a {alternatives(uses)}, not a {side}")
    elif side == "compute input":
        raise ctx.error(datum.span, "a compute entry point takes only @builtin values, not @location")
    elif side in ("vertex output", "fragment input"):
        scalar = scalar_of(datum.type)
        if scalar and scalar.is_integer and not any(other.arguments[:1] == ("flat",) for other in others):
            raise ctx.error(datum.span, f"an integer {side} needs @interpolate(flat)")
