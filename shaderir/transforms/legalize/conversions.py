"""SPIR-V converts neither bools nor signedness, and an out-of-range float gives an undefined integer."""

from shaderir import ir
from shaderir.core.builtins import float_to_int_range
from shaderir.core.types import BOOL, Scalar, scalar_of, with_scalar
from shaderir.ir.intrinsics import is_one_resize
from shaderir.transforms.rewriter import rewrite


@rewrite("conversions", on=ir.Convert)
def lower_conversions(inst: ir.Convert, b: ir.Builder) -> ir.Value | None:
    """Spells out conversions to and from bool and between integers, and makes float to integer saturate."""
    value, source, target = inst.operand, scalar_of(inst.operand.type), scalar_of(inst.type)
    assert source is not None and target is not None
    if source is target:
        return value
    if target is BOOL:
        return b.binary(ir.Op.NE, value, 0)
    if source is BOOL:
        return b.select(value, b.constant(inst.type, 1), 0)
    # By way of 32 bits, as a change of width is all that a device without narrow arithmetic allows.
    if source.is_integer and source.bits < 32 and target.is_float:
        return b.convert(inst.type, _to_integer(b, value, source, Scalar.of(source.kind, 32)))
    if target.is_float:
        return None
    if source.is_float:
        wide = Scalar.of(target.kind, max(target.bits, 32))
        least, greatest = float_to_int_range(source.dtype, target.dtype)
        clamped = b.builtin("min", b.builtin("max", value, float(least)), float(greatest))
        opcode = "ConvertFToS" if target.is_signed else "ConvertFToU"
        value, source = b.intrinsic(opcode, clamped, type=with_scalar(inst.type, wide)), wide
    elif is_one_resize(source, target):
        return None
    return _to_integer(b, value, source, target)


def _to_integer(b: ir.Builder, value: ir.Value, source: Scalar, target: Scalar) -> ir.Value:
    if source.bits != target.bits:
        resized = target if is_one_resize(source, target) else target.unsigned
        value = b.convert(with_scalar(value.type, resized), value)
    return b.bitcast(with_scalar(value.type, target), value)
