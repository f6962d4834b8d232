"""Where each attribute may stand, and how many arguments it takes."""

from typing import NamedTuple

from shaderir.core.diagnostics import note
from shaderir.core.stage_io import STAGES
from shaderir.parser import ast
from shaderir.resolver import expressions, tree
from shaderir.resolver.context import Context, alternatives, counted, suggestion
from shaderir.resolver.conversions import const_integer
from shaderir.resolver.directives import with_filters

FUNCTION = "a function"
STATEMENT = "a statement"
MEMBER = "a struct's member"
ENTRY_IO = "an entry point's parameter or result"
PLAIN_IO = "an ordinary function's parameter or result"
RESOURCE = "a uniform or storage variable"
VARIABLE = "this variable"
OVERRIDE = "an override"

Found = dict[str, ast.Attribute]


class _Rule(NamedTuple):
    places: tuple[str, ...]
    counts: tuple[int, ...] = (1,)


_RULES = {
    "align": _Rule((MEMBER,)),
    "size": _Rule((MEMBER,)),
    "binding": _Rule((RESOURCE,)),
    "group": _Rule((RESOURCE,)),
    "id": _Rule((OVERRIDE,)),
    "builtin": _Rule((ENTRY_IO, MEMBER), (1, 2)),
    "location": _Rule((ENTRY_IO, MEMBER)),
    "blend_src": _Rule((MEMBER,)),
    "interpolate": _Rule((ENTRY_IO, MEMBER), (1, 2)),
    "invariant": _Rule((ENTRY_IO, MEMBER), (0,)),
    "must_use": _Rule((FUNCTION,), (0,)),
    "workgroup_size": _Rule((FUNCTION,), (1, 2, 3)),
    "subgroup_size": _Rule((FUNCTION,)),
    **dict.fromkeys(STAGES, _Rule((FUNCTION,), (0,))),
}
_UNSUPPORTED = {"color": "chromium_experimental_framebuffer_fetch"}


def collect(ctx: Context, attributes: ast.Attributes, place: str) -> Found:
    """The attributes by name. If one is faulty, the declaration fails."""
    found: Found = {}
    for attribute in attributes:
        if isinstance(attribute, ast.DiagnosticFilter):
            if place not in (FUNCTION, STATEMENT):
                raise ctx.error(attribute.span, "@diagnostic belongs on a function or a statement")
        elif attribute.name in found:
            first = note("first given here", found[attribute.name].span)
            raise ctx.error(attribute.span, f"@{attribute.name} is given twice", first)
        elif fault := _fault(ctx, attribute, place):
            raise ctx.error(attribute.span, fault)
        else:
            found[attribute.name] = attribute
    return found


def _fault(ctx: Context, attribute: ast.Attribute, place: str) -> str | None:
    name = attribute.name
    if name in _UNSUPPORTED:
        raise ctx.fatal(attribute.span, f"the extension '{_UNSUPPORTED[name]}' is not supported (@{name})")
    if name not in _RULES:
        return f"unknown attribute '{name}'{suggestion(name, [*_RULES, 'diagnostic'])}"
    places, counts = _RULES[name]
    if place not in places:
        return f"@{name} belongs on {', or on '.join(places)}, not on {place}"
    if len(attribute.args) not in counts:
        wanted = alternatives([*map(str, counts[:-1]), counted(counts[-1], "argument")])
        return f"@{name} takes {wanted}, not {len(attribute.args)}"
    return None


def filters_of(ctx: Context, attributes: ast.Attributes) -> tree.Filters:
    return with_filters(ctx, [found for found in attributes if isinstance(found, ast.DiagnosticFilter)])


def integer(ctx: Context, found: Found, name: str, least: int = 0) -> int | None:
    """The attribute's argument, if the attribute is there."""
    if name not in found:
        return None
    return const_integer(ctx, expressions.value(ctx, found[name].args[0]), f"the argument of @{name}", least)
