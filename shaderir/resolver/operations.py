"""Operators and builtin functions: choosing the overload, and evaluating it where it is constant."""

import re
from math import prod

import numpy as np

from shaderir.core import builtins
from shaderir.core.diagnostics import Span, note
from shaderir.core.layout import size_of
from shaderir.core.operators import Op
from shaderir.core.types import (
    ABSTRACT_INT,
    BOOL,
    F16,
    U32,
    Scalar,
    Texture,
    Type,
    Vector,
    scalar_of,
    shape_of,
    with_scalar,
)
from shaderir.resolver import tree
from shaderir.resolver.context import Context, Failure
from shaderir.resolver.conversions import concrete, convert, failed_evaluation, require_stage
from shaderir.resolver.wording import spell, spell_type_of, spell_types_of

Template = tuple[Type | str, ...]
_STAGES = frozenset(["compute", "vertex", "fragment"])


def unary(ctx: Context, span: Span, op: Op, operand: tree.Expression) -> tree.Expression:
    overload, arguments = choose(ctx, span, op, [operand])
    if operand.stage == tree.CONST:
        return _evaluate(ctx, span, op, overload, arguments)
    return tree.Unary(overload.result, span, op, arguments[0])


def binary(ctx: Context, span: Span, op: Op, lhs: tree.Expression, rhs: tree.Expression) -> tree.Expression:
    overload, arguments = choose(ctx, span, op, [lhs, rhs])
    if rhs.stage == tree.CONST:
        if lhs.stage == tree.CONST:
            return _evaluate(ctx, span, op, overload, arguments)
        check_known_arguments(ctx, span, op, overload, arguments)
    return tree.Binary(overload.result, span, op, arguments[0], arguments[1])


def builtin_call(
    ctx: Context,
    span: Span,
    entry: builtins.Entry,
    name: str,
    arguments: list[tree.Expression],
    template: Template,
) -> tree.Expression:
    if entry.enable:
        ctx.require(entry.enable, span, f"'{name}'")
    overload, arguments = choose(ctx, span, name, arguments, template)
    for position in entry.constant_positions(overload):
        what = f"the {overload.names[position]}" if overload.names else f"argument {position + 1}"
        require_stage(ctx, arguments[position], tree.CONST, f"{what} of '{name}'")
    stage = max([argument.stage for argument in arguments]) if entry.const else tree.RUNTIME
    if stage == tree.CONST:
        return _evaluate(ctx, span, name, overload, arguments)
    check_known_arguments(ctx, span, name, overload, arguments, template)
    if entry.stages != _STAGES:
        ctx.restrict(_STAGES - entry.stages, span, f"'{name}'")
    ctx.program.has_collectives |= entry.convergent
    found = tree.BuiltinCall(overload.result, span, stage, arguments)
    found.name, found.template, found.filters = name, template, ctx.filters
    return found


def choose(
    ctx: Context, span: Span, name: Op | str, arguments: list[tree.Expression], template: Template = ()
) -> tuple[builtins.Overload, list[tree.Expression]]:
    """The best overload, and the arguments converted to its parameters."""
    types = tuple([argument.type for argument in arguments])
    constant = tuple([argument.stage == tree.CONST for argument in arguments])
    try:
        overload = builtins.resolve(name, types, template, constant)
    except builtins.NoOverload as error:
        raise _no_overload(ctx, span, name, arguments, template, error) from None
    if overload.parameters != types:
        arguments = [convert(ctx, *pair) for pair in zip(arguments, overload.parameters, strict=True)]
    return overload, arguments


def _no_overload(
    ctx: Context,
    span: Span,
    name: Op | str,
    arguments: list[tree.Expression],
    template: Template,
    error: builtins.NoOverload,
) -> Failure:
    shown = f"operator '{name.symbol}'" if isinstance(name, Op) else f"'{name}'"
    if template:
        shown = f"'{name}<{', '.join(t if isinstance(t, str) else spell(ctx, t) for t in template)}>'"
    scalars = [
        scalar for argument in arguments if (scalar := scalar_of(argument.type)) and scalar is not BOOL
    ]
    mixed = isinstance(name, Op) and len(scalars) > 1 and builtins.common_type(scalars) is None
    hint = "; numbers of different types need a conversion" if mixed else ""
    message = f"no overload of {shown} takes {spell_types_of(ctx, arguments)}{hint}"
    return no_match(ctx, span, message, _nearest(error.candidates, arguments))


def _nearest(candidates: tuple[str, ...], arguments: list[tree.Expression]) -> tuple[str, ...]:
    """A texture function has dozens of overloads, so only those for this kind of texture are shown."""
    names = {argument.type.name for argument in arguments if isinstance(argument.type, Texture)}
    return tuple(text for text in candidates if names.intersection(re.findall(r"\w+", text))) or candidates


def no_match(ctx: Context, span: Span, message: str, candidates: tuple[str, ...]) -> Failure:
    return ctx.error(span, message, *[note(f"candidate: {candidate}") for candidate in candidates])


def _evaluate(
    ctx: Context, span: Span, name: Op | str, overload: builtins.Overload, arguments: list[tree.Expression]
) -> tree.Expression:
    data = [argument.data for argument in arguments if isinstance(argument, tree.Constant)]
    try:
        return tree.Constant(overload.result, span, builtins.evaluate(name, overload, data, strict=True))
    except builtins.EvaluationError as error:
        return failed_evaluation(ctx, overload.result, span, str(error))


def check_known_arguments(
    ctx: Context,
    span: Span,
    name: Op | str,
    overload: builtins.Overload,
    arguments: list[tree.Expression],
    template: Template = (),
) -> None:
    """Refuses what is wrong whatever the other arguments are, such as `x / 0`."""
    if ctx.evaluating and builtins.has_constant_checks(name):
        data = [argument.data if isinstance(argument, tree.Constant) else None for argument in arguments]
        try:
            builtins.check_constant_arguments(name, overload, data, template)
        except builtins.EvaluationError as error:
            raise ctx.error(span, str(error)) from None


def _bitcast_operand(ctx: Context, span: Span, target: Type, operand: tree.Expression) -> tree.Expression:
    """Abstract numbers become i32 or f32, unless only f16 or a 64-bit type gives the target's size."""
    source, wanted = scalar_of(operand.type), scalar_of(target)
    if source and source.is_abstract and wanted and isinstance(operand.type, Scalar | Vector):
        bits = 8 * size_of(target) / prod(shape_of(operand.type))
        if bits == 16 and wanted.bits == 32:
            ctx.require("f16", span, "a bitcast from 16-bit components")
            return convert(ctx, operand, with_scalar(operand.type, F16))
        if bits == 64 and wanted.bits == 64:
            return convert(ctx, operand, with_scalar(operand.type, Scalar.of(source.kind, 64)))
    return concrete(ctx, operand)


def bitcast(ctx: Context, span: Span, target: Type, operand: tree.Expression) -> tree.Expression:
    written = operand
    is_unsigned = scalar_of(target) is U32 and shape_of(target) == shape_of(operand.type)
    if is_unsigned and scalar_of(operand.type) is ABSTRACT_INT and isinstance(operand, tree.Constant):
        # Shaders rely on Tint, which takes a negative number as an i32 here. The spec refuses it.
        numbers = np.asarray(operand.data)
        wrapped = np.where((numbers < 0) & (numbers >= -(2**31)), numbers & 0xFFFFFFFF, numbers)
        return convert(ctx, tree.Constant(operand.type, span, wrapped), target)
    operand = _bitcast_operand(ctx, span, target, operand)
    source, fault = operand.type, None
    if not all(
        isinstance(side, Scalar | Vector) and scalar_of(side) is not BOOL for side in (source, target)
    ):
        fault = "both must be numbers or vectors of numbers"
    elif size_of(source) != size_of(target):
        fault = f"they have {8 * size_of(source)} and {8 * size_of(target)} bits"
    if fault:
        raise ctx.error(
            span, f"cannot bitcast {spell_type_of(ctx, written)} to {spell(ctx, target)}: {fault}"
        )
    if not isinstance(operand, tree.Constant):
        return operand if source is target else tree.Bitcast(target, span, operand)
    try:
        return tree.Constant(target, span, builtins.bitcast(operand.data, source, target, strict=True))
    except builtins.EvaluationError as error:
        return failed_evaluation(ctx, target, span, str(error))
