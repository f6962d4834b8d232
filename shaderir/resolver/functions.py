"""Function declarations: signatures, attributes, and the rules for a whole body."""

from math import prod

from shaderir.core import builtins, limits, stage_io, traits
from shaderir.core.diagnostics import Span
from shaderir.core.types import VOID, Attribute, Type
from shaderir.parser import ast
from shaderir.resolver import attributes, expressions, shader_io, tree
from shaderir.resolver.context import Context, recovery
from shaderir.resolver.conversions import coerce, concrete, convert, require_integer
from shaderir.resolver.statements import Body
from shaderir.resolver.type_specifiers import pipeline_size, refuse_traits, resolve_type
from shaderir.resolver.wording import spell

_NOT_IN_PARAMETERS = traits.NOT_CONSTRUCTIBLE & ~(traits.POINTER | traits.HANDLE)


class Definition:
    """Every signature is resolved before any body, so bodies may call functions in any order."""

    def __init__(self, node: ast.Function) -> None:
        self.node = node
        self.function = tree.Function(node.name.span, node.name.text)
        self.parameters: dict[ast.Field, tree.Parameter] = {}  # Only parameters that have no errors.
        self.return_type: Type | None = None

    @property
    def is_callable(self) -> bool:
        return self.return_type is not None and len(self.parameters) == len(self.node.params)

    def resolve_signature(self, ctx: Context) -> None:
        node, function = self.node, self.function
        errors = len(ctx.errors)
        place = None  # Unknown if the function's own attributes have an error.
        with recovery:
            found = attributes.collect(ctx, node.attributes, attributes.FUNCTION)
            place = attributes.ENTRY_IO if found.keys() & stage_io.STAGES else attributes.PLAIN_IO
            self._apply(ctx, found)
        for field in node.params:
            with recovery:
                type_ = resolve_type(ctx, field.type)
                refuse_traits(ctx, type_, _NOT_IN_PARAMETERS, field.type.span, "a parameter")
                parameter = self.parameters[field] = tree.Parameter(field.name.span, field.name.text, type_)
                ctx.written[parameter] = field.type
                parameter.attributes = _io(ctx, field.attributes, place, type_, field.type)
        function.parameters = list(self.parameters.values())
        with recovery:
            self._resolve_result(ctx, place)
        if function.stage and self.is_callable and len(ctx.errors) == errors:
            with recovery:
                shader_io.check_entry_point(ctx, function, node)

    def _resolve_result(self, ctx: Context, place: str | None) -> None:
        function, written = self.function, self.node.return_type
        if written is None:
            self.return_type = VOID
            return
        type_ = resolve_type(ctx, written)
        refuse_traits(ctx, type_, traits.NOT_CONSTRUCTIBLE, written.span, "a function's result")
        self.return_type = function.return_type = type_
        ctx.written[function] = written
        function.return_attributes = _io(ctx, self.node.return_attributes, place, type_, written)

    def _apply(self, ctx: Context, found: attributes.Found) -> None:
        function = self.function
        stages = [name for name in found if name in stage_io.STAGES]
        if len(stages) > 1:
            raise ctx.error(found[stages[1]].span, f"a function cannot be both @{stages[0]} and @{stages[1]}")
        function.stage = stages[0] if stages else None
        if "must_use" in found:
            if self.node.return_type is None:
                raise ctx.error(found["must_use"].span, "@must_use needs a function that returns a value")
            function.must_use = True
        for name in ("workgroup_size", "subgroup_size"):
            if name in found and function.stage != "compute":
                raise ctx.error(found[name].span, f"@{name} needs a @compute entry point")
        if "workgroup_size" in found:
            function.workgroup_size = _workgroup_size(ctx, found["workgroup_size"])
        elif function.stage == "compute":
            raise ctx.error(
                function.span, f"the compute entry point '{function.name}' needs a @workgroup_size"
            )
        if "subgroup_size" in found:
            function.subgroup_size = _subgroup_size(ctx, found["subgroup_size"])

    def resolve_body(self, ctx: Context) -> None:
        node, function = self.node, self.function
        filters, ctx.filters = ctx.filters, attributes.filters_of(ctx, node.attributes)
        ctx.function, ctx.forbidden[function] = function, {}
        ctx.enter_scope()
        for field in node.params:
            ctx.declare(field.name, self.parameters.get(field))
        body = Body(ctx, function, self.return_type)
        body.filter(node.body.attributes)
        function.body = body.sequence(node.body)
        ctx.leave_scope()
        ctx.function, ctx.filters = None, filters
        if function.return_type is not VOID and function.body.behaviors & tree.NEXT:
            closing_brace = Span(node.span.source, node.body.span.end - 1, node.body.span.end)
            wanted = spell(ctx, function.return_type, node.return_type)
            ctx.error(closing_brace, f"'{function.name}' can reach its end without returning {wanted}")


def _io(
    ctx: Context, written: ast.Attributes, place: str | None, type_: Type, spelling: ast.Ident
) -> tuple[Attribute, ...]:
    if not written or place is None:
        return ()
    found = attributes.collect(ctx, written, place)
    return shader_io.io_attributes(ctx, found, type_, spelling, in_struct=False)


def _subgroup_size(ctx: Context, attribute: ast.Attribute) -> int | str:
    ctx.require("subgroup_size_control", attribute.span, "@subgroup_size")
    size = pipeline_size(ctx, concrete(ctx, expressions.value(ctx, attribute.args[0])), "a subgroup size")
    if isinstance(size, int) and (fault := stage_io.subgroup_size_fault(size, None)):
        raise ctx.error(attribute.args[0].span, fault)
    return size


def _workgroup_size(ctx: Context, attribute: ast.Attribute) -> tuple[int | str, ...]:
    what = "a workgroup size"
    sizes = [expressions.value(ctx, argument) for argument in attribute.args]
    common = sizes[0].type
    for size in sizes:
        require_integer(ctx, size, what)
        common = builtins.common_type([common, size.type]) or coerce(ctx, size, common, "each size here").type
    found = [pipeline_size(ctx, convert(ctx, size, builtins.concretize(common)), what) for size in sizes]
    if prod(size for size in found if isinstance(size, int)) > limits.INVOCATIONS:
        raise ctx.error(
            attribute.span, f"a workgroup cannot have more than {limits.INVOCATIONS:,} invocations"
        )
    return (*found, 1, 1)[:3]
