"""`enable`, `requires`, and diagnostic filters."""

from collections.abc import Iterable

from shaderir.core.diagnostics import Diagnostic, note
from shaderir.parser import ast
from shaderir.resolver import tree
from shaderir.resolver.context import Context, choices, suggestion
from shaderir.resolver.scalars import PORTABILITY

_MATRICES = ("subgroup_matrix", "subgroups")
EXTENSIONS = {
    "f16": ("f16",),
    "clip_distances": ("clip_distances",),
    "dual_source_blending": ("dual_source_blending",),
    "primitive_index": ("primitive_index",),
    "subgroups": ("subgroups",),
    "subgroup_size_control": ("subgroup_size_control", "subgroups"),
    "chromium_experimental_subgroup_matrix": _MATRICES,
    "subgroup_matrix": _MATRICES,
    "shaderir_print": ("shaderir_print",),
    "shaderir_narrow_integers": ("shaderir_narrow_integers",),
}
LANGUAGE_FEATURES = (
    "fragment_depth",
    "immediate_address_space",
    "linear_indexing",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "subgroup_uniformity",
    "swizzle_assignment",
    "texture_and_sampler_let",
    "texture_formats_tier1",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
)
# Names that other compilers know, besides those with a vendor's prefix.
_UNSUPPORTED = ("atomic_vec2u_min_max", "buffer_view", "view_instancing")
_SEVERITIES = ("error", "warning", "info", "off")
_RULES = (PORTABILITY, "derivative_uniformity", "subgroup_uniformity", "subgroup_matrix_uniformity")


def apply_directives(ctx: Context) -> None:
    for directive in ctx.module.directives:
        if isinstance(directive, ast.Enable):
            for name in directive.extensions:
                _check_known(ctx, name, "extension", EXTENSIONS)
                ctx.program.extensions.update(EXTENSIONS[name.text])
        elif isinstance(directive, ast.Requires):
            for name in directive.features:
                _check_known(ctx, name, "language feature", LANGUAGE_FEATURES)
    filters = [
        directive for directive in ctx.module.directives if isinstance(directive, ast.DiagnosticFilter)
    ]
    ctx.filters = with_filters(ctx, filters, repeats=True)


def _check_known(ctx: Context, name: ast.Name, kind: str, known: Iterable[str]) -> None:
    text = name.text
    if text in known:
        return
    if text in EXTENSIONS or text in LANGUAGE_FEATURES:
        directive = "enable" if text in EXTENSIONS else "requires"
        raise ctx.fatal(name.span, f"'{text}' goes in another directive: write '{directive} {text};'")
    if text in _UNSUPPORTED or text.startswith(("chromium_", "wgpu_")):
        raise ctx.fatal(name.span, f"the {kind} '{text}' is not supported")
    raise ctx.fatal(name.span, f"unknown {kind} '{text}'{suggestion(text, known)}")


def with_filters(
    ctx: Context, filters: Iterable[ast.DiagnosticFilter], repeats: bool = False
) -> tree.Filters:
    """The filters in force, with these on top. Directives may repeat one another; attributes may not."""
    seen: dict[str, ast.DiagnosticFilter] = {}
    changed = {}
    for filter_ in filters:
        rule, severity = filter_.rule.text, filter_.severity.text
        earlier = seen.setdefault(rule, filter_)
        if severity not in _SEVERITIES:
            hint = choices(severity, _SEVERITIES)
            ctx.error(filter_.severity.span, f"unknown severity '{severity}'{hint}")
        elif earlier is not filter_ and not (repeats and earlier.severity.text == severity):
            ctx.error(
                filter_.span, f"the rule '{rule}' already has a filter here", note("the first", earlier.span)
            )
        elif (rule := rule.removeprefix("chromium.") if rule.endswith(_RULES[-1]) else rule) in _RULES:
            changed[rule] = severity
            if severity != "error" and rule != PORTABILITY:
                ctx.program.relaxed_rules.add(rule)
        elif "." not in rule:
            message = f"unknown diagnostic rule '{rule}'{suggestion(rule, _RULES)}"
            ctx.report(Diagnostic(message, filter_.rule.span, "warning"))
    return {**ctx.filters, **changed} if changed else ctx.filters
