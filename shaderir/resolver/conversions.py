"""Automatic conversions, and the demands that a place makes of an expression's type and stage."""

from functools import lru_cache

import numpy as np

from shaderir.core import builtins, constants, traits
from shaderir.core.constants import Data
from shaderir.core.diagnostics import Diagnostic, Span, note
from shaderir.core.types import (
    ABSTRACT_INT,
    BOOL,
    I32,
    INTEGERS,
    U32,
    Array,
    Atomic,
    Scalar,
    Type,
    Vector,
    scalar_of,
    shape_of,
)
from shaderir.parser import ast
from shaderir.resolver import tree
from shaderir.resolver.context import Context
from shaderir.resolver.wording import kind_of, quote, spell, spell_type_of

_LOOKALIKES = "; each array sized by an override-expression is a type of its own, so share it with an alias"


def loaded(ctx: Context, found: tree.Expression) -> tree.Expression:
    """The value of an expression that may be a reference."""
    if found.reference is None:
        return found
    type_, span = found.type, found.span
    if ctx.traits[type_] & traits.NOT_CONSTRUCTIBLE & ~traits.HANDLE:
        obstacle = ctx.traits.obstacle(type_, traits.NOT_CONSTRUCTIBLE)
        hint = "use atomicLoad, or pass its address" if isinstance(type_, Atomic) else "take its address"
        raise ctx.error(span, f"'{quote(span.text)}' {obstacle}, so it has no value; {hint} with '&'")
    return tree.Load(type_, span, found)


def failed_evaluation(ctx: Context, type_: Type, span: Span, message: str) -> tree.Constant:
    """Raises, unless short-circuiting means that the expression is not evaluated and any value will do."""
    if ctx.evaluating:
        raise ctx.error(span, message)
    return tree.Constant(type_, span, constants.zero(type_))


def convert(ctx: Context, value: tree.Expression, target: Type, span: Span | None = None) -> tree.Expression:
    """The value with other components, where the caller knows that the conversion exists."""
    if value.type is target:
        return value
    span = span or value.span
    if not isinstance(value, tree.Constant):
        return tree.Convert(target, span, value)
    try:
        return tree.Constant(target, span, _convert_data(ctx, value.data, value.type, target))
    except builtins.EvaluationError as error:
        return failed_evaluation(ctx, target, span, str(error))


def _convert_data(ctx: Context, data: Data, source: Type, target: Type) -> Data:
    if isinstance(source, Scalar) and isinstance(data, np.ndarray):
        return _convert_scalar(data.tobytes(), source, target)
    if not (isinstance(source, Array) and isinstance(target, Array) and isinstance(data, tuple)):
        return builtins.convert(data, source, target, strict=True)
    key = id(data), target
    if key not in ctx.conversions:
        elements = [_convert_data(ctx, element, source.element, target.element) for element in data]
        ctx.conversions[key] = data, tuple(elements)
    return ctx.conversions[key][1]


@lru_cache(maxsize=4096)
def _convert_scalar(bits: bytes, source: Scalar, target: Type) -> Data:
    return builtins.convert(np.frombuffer(bits, source.dtype).reshape(()), source, target, strict=True)


def concrete(ctx: Context, value: tree.Expression) -> tree.Expression:
    return convert(ctx, value, builtins.concretize(value.type)) if value.stage == tree.CONST else value


def is_convertible(source: Type, target: Type) -> bool:
    return source is target or builtins.conversion_rank(source, target) is not None


def coerce(
    ctx: Context,
    value: tree.Expression,
    target: Type,
    what: str,
    written: ast.Ident | tree.Expression | None = None,
) -> tree.Expression:
    """The value as a `target`, by automatic conversion.

    For the error, `what` names the value's place, and `written` spells the target type or has it.
    """
    if value.type is target:
        return value
    if builtins.conversion_rank(value.type, target) is None:
        wanted = (
            spell_type_of(ctx, written)
            if isinstance(written, tree.Expression)
            else spell(ctx, target, written)
        )
        given = spell_type_of(ctx, value)
        hint = _LOOKALIKES if wanted == given else _conversion_hint(ctx, value, target)
        raise ctx.error(value.span, f"{what} must be {wanted}, not {given}{hint}")
    return convert(ctx, value, target)


def _conversion_hint(ctx: Context, value: tree.Expression, target: Type) -> str:
    source = value.type
    if target is BOOL and isinstance(source, Vector) and source.element is BOOL:
        return "; reduce it with all(...) or any(...)"
    if type(source) is type(target) and scalar_of(source) and shape_of(source) == shape_of(target):
        return f"; convert it with {spell(ctx, target)}(...)"
    if isinstance(value, tree.Load) and value.operand.reference is target:
        return "; take its address with '&'"
    return "; dereference it with '*'" if getattr(source, "store", None) is target else ""


def require_stage(ctx: Context, value: tree.Expression, stage: int, what: str) -> None:
    if value.stage > stage:
        allowed = "a const-expression" if stage == tree.CONST else "a const- or override-expression"
        raise ctx.error(value.span, f"{what} must be {allowed}", *_why_late(value, stage))


def _why_late(value: tree.Expression, stage: int) -> tuple[Diagnostic, ...]:
    """Follows the operands that are known too late down to the name or call that is the cause."""
    while True:
        match value:
            case tree.Name(declaration):
                return (note(f"'{declaration.name}' is {kind_of(declaration)}", declaration.span),)
            case tree.Call(function=function):
                return (note(f"'{function.name}' is called only when the shader runs", value.span),)
        parts = [getattr(value, name, None) for name in ("operand", "base", "index", "lhs", "rhs")]
        parts += getattr(value, "arguments", [])
        late = [part for part in parts if isinstance(part, tree.Expression) and part.stage > stage]
        if not late:
            return (note("this is known only when the shader runs", value.span),)
        value = late[0]


def require_integer(ctx: Context, value: tree.Expression, what: str, *, any_width: bool = False) -> None:
    if value.type not in (ABSTRACT_INT, *(INTEGERS if any_width else (I32, U32))):
        wanted = "an integer" if any_width else "i32 or u32"
        raise ctx.error(value.span, f"{what} must be {wanted}, not {spell_type_of(ctx, value)}")


def number(value: tree.Expression) -> int:
    """What an integer or bool const-expression comes to."""
    assert isinstance(value, tree.Constant) and isinstance(value.data, np.ndarray)
    return int(value.data)


def const_integer(ctx: Context, value: tree.Expression, what: str, least: int) -> int:
    require_integer(ctx, value, what)
    require_stage(ctx, value, tree.CONST, what)
    found = number(concrete(ctx, value))
    if found < least:
        raise ctx.error(value.span, f"{what} must be at least {least}, not {found}")
    return found
