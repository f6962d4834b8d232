"""Reads the attributes of entry points' inputs and outputs, and locates the faults of `core.stage_io`."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from shaderir.core import stage_io
from shaderir.core.diagnostics import Span, note
from shaderir.core.stage_io import Datum
from shaderir.core.types import VOID, Attribute, Member, Struct, Type
from shaderir.parser import ast
from shaderir.resolver import attributes, tree
from shaderir.resolver.context import Context, Failure, choices
from shaderir.resolver.wording import spell


class _Place(NamedTuple):
    """What a message calls an input or output, and where it points."""

    what: str
    span: Span


def io_attributes(
    ctx: Context, found: attributes.Found, type_: Type, written: ast.Ident, *, in_struct: bool
) -> tuple[Attribute, ...]:
    """Checks what holds of IO attributes whichever stage uses them."""
    made = []
    if "builtin" in found:
        made.append(_builtin(ctx, found["builtin"]))
    if "blend_src" in found:
        ctx.require("dual_source_blending", found["blend_src"].span, "@blend_src")
    for name in ("location", "blend_src"):
        if (number := attributes.integer(ctx, found, name)) is not None:
            made.append(Attribute(name, (number,)))
    if "interpolate" in found:
        made.append(_interpolation(ctx, found["interpolate"]))
    if "invariant" in found:
        made.append(Attribute("invariant"))

    def as_written(shown: Type) -> str:
        return spell(ctx, shown, written if shown is type_ else None)

    datum = Datum(None, type_, tuple(made))
    for fault in stage_io.attribute_faults(datum, in_struct=in_struct, spell=as_written):
        raise ctx.error(found[fault.attribute].span if fault.attribute else written.span, fault.message)
    return tuple(made)


def _word(ctx: Context, node: ast.Expr, what: str, known: Collection[str]) -> str:
    word = node.span.text
    if word not in known:
        raise ctx.error(node.span, f"'{word}' is not {what}{choices(word, known)}")
    return word


def _builtin(ctx: Context, attribute: ast.Attribute) -> Attribute:
    first, *others = attribute.args
    name = _word(ctx, first, "a builtin value", stage_io.BUILTIN_VALUES)
    if extension := stage_io.BUILTIN_VALUES[name].extension:
        ctx.require(extension, first.span, f"@builtin({name})")
    if name == "frag_depth":
        for mode in others:
            _word(ctx, mode, "a depth mode", stage_io.DEPTH_MODES)
    return Attribute("builtin", (name, *[other.span.text for other in others]))


def _interpolation(ctx: Context, attribute: ast.Attribute) -> Attribute:
    first, *others = attribute.args
    kind = _word(ctx, first, "an interpolation type", stage_io.SAMPLINGS)
    sampling = [_word(ctx, word, f"a sampling for {kind}", stage_io.SAMPLINGS[kind]) for word in others]
    return Attribute("interpolate", (kind, *sampling))


def check_members(ctx: Context, members: Sequence[Member], fields: Sequence[ast.Field]) -> None:
    faults = list(stage_io.member_faults([stage_io.datum_of(member) for member in members]))
    if _report(ctx, faults, _places_of_fields(fields)):
        raise Failure


def check_entry_point(ctx: Context, function: tree.Function, node: ast.Function) -> None:
    stage = str(function.stage)
    places = [
        place
        for parameter in function.parameters
        for place in _places(ctx, parameter.type, _Place(f"the parameter '{parameter.name}'", parameter.span))
    ]
    _report(ctx, stage_io.side_faults(f"{stage} input", stage_io.flattened(function.parameters)), places)

    result = _Place("the result", node.return_type.span if node.return_type else function.span)
    outputs = stage_io.flattened([Datum(None, function.return_type, function.return_attributes)])
    if stage != "compute" and function.return_type is not VOID:
        places = _places(ctx, function.return_type, result)
        if _report(ctx, stage_io.side_faults(f"{stage} output", outputs), places):
            return
    if message := stage_io.result_fault(stage, outputs):
        raise ctx.error(result.span, message)


def _places(ctx: Context, type_: Type, whole: _Place) -> list[_Place]:
    """One for each datum that `stage_io.flattened` makes of a parameter or result."""
    return _places_of_fields(ctx.fields[type_]) if isinstance(type_, Struct) else [whole]


def _places_of_fields(fields: Sequence[ast.Field]) -> list[_Place]:
    return [_Place(f"the member '{field.name.text}'", field.name.span) for field in fields]


def _report(ctx: Context, faults: Iterable[stage_io.Fault], places: Sequence[_Place]) -> bool:
    """Says whether there were any."""
    faults = list(faults)
    for fault in faults:
        what, span = places[fault.position]
        earlier = [] if fault.earlier is None else [note("the first", places[fault.earlier].span)]
        ctx.error(span, fault.message.format(what), *earlier)
    return bool(faults)
