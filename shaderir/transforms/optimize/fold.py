"""Constant folding and algebraic identities, as one small rule for each kind of instruction."""

from collections.abc import Callable
from math import copysign
from typing import Any

from shaderir import ir
from shaderir.core.types import (
    BOOL,
    Matrix,
    Pointer,
    SubgroupMatrix,
    Vector,
    component_of,
    element_count,
    scalar_of,
)
from shaderir.ir import Builder, Constant, Op, Value
from shaderir.ir.instructions import constant_index
from shaderir.transforms.analysis.evaluation import evaluate, operate
from shaderir.transforms.editing.interface import is_override_expression, keeps_interface
from shaderir.transforms.registry import transform
from shaderir.transforms.rewriter import apply_rule

_COMMUTATIVE = (Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR)  # On integers these are associative as well.
_OPPOSITES = {Op.EQ: Op.NE, Op.NE: Op.EQ, Op.LT: Op.GE, Op.GE: Op.LT, Op.GT: Op.LE, Op.LE: Op.GT}
# What `x op x` gives for any integer x.
_WITH_ITSELF = {Op.SUB: 0, Op.XOR: 0, Op.NE: 0, Op.LT: 0, Op.GT: 0, Op.EQ: 1, Op.LE: 1, Op.GE: 1}


@transform("fold")
@keeps_interface
def fold(module: ir.Module) -> None:
    """Evaluates operations on constants, and applies the identities that keep every result exact.

    Floats are never reassociated. `x + 0.0`, `x * 0.0` and `x - x` stay, because of -0.0 and NaN, and so
    does an operation on constants whose result is not finite.
    """
    for function in module.functions:
        apply_rule(function.walk(), _simplify, on=tuple(_RULES), repeat=True)


def _simplify(inst: ir.Instruction, b: Builder) -> Value | None:
    return evaluate(inst, inst.operands) or _RULES[type(inst)](inst, b)


def _binary(inst: ir.Binary, b: Builder) -> Value | None:
    op, (lhs, rhs), scalar = inst.op, inst.operands, scalar_of(inst.operands[0].type)
    if scalar is None or isinstance(lhs.type, Matrix) or isinstance(rhs.type, Matrix):
        return None
    if op in _COMMUTATIVE and isinstance(lhs, Constant) and not isinstance(rhs, Constant):
        inst.set_operands((rhs, lhs))
        return inst
    if lhs is rhs and not scalar.is_float:
        if op in _WITH_ITSELF:
            return Constant.of(inst.type, _WITH_ITSELF[op])
        return lhs if op in (Op.AND, Op.OR) else None
    if not isinstance(rhs, Constant) or rhs.value is None or lhs.type is not inst.type:
        return None
    if not scalar.is_float:
        return _integer_with_constant(inst, rhs, b)
    if rhs.value == 0:  # Only `x + -0.0` and `x - 0.0` keep the sign of a zero `x`.
        neutral_op = Op.ADD if copysign(1, rhs.value) < 0 else Op.SUB
        return lhs if op is neutral_op else None
    return lhs if rhs.value == 1 and op in (Op.MUL, Op.DIV) else None


def _integer_with_constant(inst: ir.Binary, constant: Constant, b: Builder) -> Value | None:
    """Booleans count as integers of one bit."""
    op, lhs, number, scalar = inst.op, inst.lhs, int(constant.value), component_of(inst.type)
    all_ones = number == (-1 if scalar.is_signed else scalar.max)
    match op, number:
        case (Op.ADD | Op.SUB | Op.OR | Op.XOR | Op.SHL | Op.SHR, 0) | (Op.MUL | Op.DIV, 1):
            return lhs
        case (Op.MUL | Op.AND, 0) | (Op.REM, 1):
            return Constant.zero(inst.type)
        case (Op.AND | Op.OR, _) if all_ones:
            return lhs if op is Op.AND else constant
        case (Op.DIV | Op.REM, _) if scalar.is_unsigned and number.bit_count() == 1:
            if op is Op.DIV:
                return b.binary(Op.SHR, lhs, number.bit_length() - 1)
            return b.binary(Op.AND, lhs, number - 1)
    match lhs:
        case ir.Binary(inner_op, x, Constant() as first) if inner_op is op and op in _COMMUTATIVE:
            # `(x + 1) + 2` is `x + 3`.
            if first.type is constant.type and (combined := operate(op, constant.type, first, constant)):
                return b.binary(op, x, combined)
    return None


def _unary(inst: ir.Unary, b: Builder) -> Value | None:
    match inst.operand:
        case ir.Unary(op, x) if op is inst.op:
            return x
        case ir.Binary(op, x, y) if op in _OPPOSITES and (scalar := scalar_of(x.type)):
            if not scalar.is_float:  # A NaN fails a test and its opposite alike.
                return b.binary(_OPPOSITES[op], x, y)
    return None


def _builtin(inst: ir.Builtin, b: Builder) -> Value | None:
    match inst.builtin, inst.operands:
        case "select", [if_false, if_true, Constant(bool(condition))]:
            return if_true if condition else if_false
        case ("select", [x, y, _]) | ("min" | "max", [x, y]) if x == y:
            return x
        case "select", [if_false, if_true, condition] if condition.type is inst.type:
            return _boolean_select(if_false, if_true, condition, b)
        case "all" | "any", [x] if x.type is BOOL:
            return x
    return None


def _boolean_select(if_false: Value, if_true: Value, condition: Value, b: Builder) -> Value | None:
    match if_false, if_true:
        case Constant(True), Constant(False):
            return b.unary(Op.NOT, condition)
        case Constant(False), _:
            return b.binary(Op.AND, condition, if_true)
        case _, Constant(True):
            return b.binary(Op.OR, condition, if_false)
    return None


def _component(vector: Value, position: int) -> tuple[Value, int | None]:
    """Where a vector got a component from: a scalar and None, or another vector and a position there."""
    if isinstance(vector, ir.Swizzle):
        return vector.base, vector.components[position]
    if not isinstance(vector, ir.Construct):
        return vector, position
    sources: list[tuple[Value, int | None]] = []
    for part in vector.operands:
        if isinstance(part.type, Vector):
            sources += [(part, index) for index in range(part.type.size)]
        else:
            sources.append((part, None))
    return sources[position % len(sources)]  # One scalar fills every component.


def _access(inst: ir.Access, b: Builder) -> Value | None:
    base, index, *rest = inst.operands
    if isinstance(base.type, Pointer):
        return None
    position = constant_index(index)
    if position is None or not 0 <= position < (element_count(base.type) or 0):
        return None
    if isinstance(base.type, Vector):
        source, component = _component(base, position)
        if source is base:
            return None
        return source if component is None else b.access(source, component)
    if isinstance(base, Constant):
        element: Value = base.element(position)
    elif isinstance(base, ir.Construct) and len(base.operands) == element_count(base.type):
        element = base.operands[position]
    else:
        return None
    return b.access(element, *rest) if rest else element


def _swizzle(inst: ir.Swizzle, b: Builder) -> Value | None:
    if inst.type is inst.base.type and inst.components == tuple(range(len(inst.components))):
        return inst.base
    if isinstance(inner := inst.base, ir.Swizzle):
        return b.swizzle(inner.base, [inner.components[component] for component in inst.components])
    return None


def _construct(inst: ir.Construct, b: Builder) -> Value | None:
    """Undoes taking a value apart and putting it together again."""
    first = inst.operands[0]
    if first.type is inst.type:
        return first
    if not isinstance(first, ir.Access) or isinstance(inst.type, SubgroupMatrix):
        return None
    whole, positions = first.base, []
    for part in inst.operands:
        match part:
            case ir.Access(base, [Constant(position)]) if base is whole:
                positions.append(position)
            case _:
                return None
    if whole.type is inst.type and positions == list(range(element_count(whole.type) or 0)):
        return whole
    return None


def _cast(inst: ir.Bitcast | ir.Convert, b: Builder) -> Value | None:
    """Casts that keep every bit cancel out."""
    inner = inst.operand
    if inner.type is inst.type:
        return inner
    if not isinstance(inner, ir.Bitcast | ir.Convert) or inner.operand.type is not inst.type:
        return None
    if isinstance(inst, ir.Bitcast) and isinstance(inner, ir.Bitcast):
        return inner.operand
    outer, middle = component_of(inst.type), component_of(inner.type)
    if isinstance(inst, ir.Convert) and isinstance(inner, ir.Convert):
        # As in `f16(f32(h))`, a type of the same kind that is at least as wide holds every value.
        same_kind = (outer.is_integer and middle.is_integer) or (outer.is_float and middle.is_float)
        return inner.operand if same_kind and middle.bits >= outer.bits else None
    # Between integers of one width, a conversion is a bitcast.
    return inner.operand if outer.is_integer and middle.is_integer and middle.bits == outer.bits else None


_RULES: dict[type[ir.Instruction], Callable[[Any, Builder], Value | None]] = {
    ir.Access: _access,
    ir.Binary: _binary,
    ir.Bitcast: _cast,
    ir.Builtin: _builtin,
    ir.Construct: _construct,
    ir.Convert: _cast,
    ir.Intrinsic: lambda inst, b: None,
    ir.Let: lambda inst, b: None if is_override_expression(inst.operand) else inst.operand,
    ir.Swizzle: _swizzle,
    ir.Unary: _unary,
}
