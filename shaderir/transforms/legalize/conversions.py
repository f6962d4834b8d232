"""SPIR-V converts neither bools nor signedness, and an out-of-range float gives an undefined integer."""

from shaderir import ir
from shaderir.core.types import BOOL, F16, F32, I32, U32, scalar_of
from shaderir.transforms.rewriter import rewrite

# The least and greatest numbers that both types hold exactly.
_RANGES = {
    (F32, I32): (-(2**31), 2**31 - 128),
    (F32, U32): (0, 2**32 - 256),
    (F16, I32): (-65504, 65504),
    (F16, U32): (0, 65504),
}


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
    if not target.is_integer:
        return None
    if source.is_integer:
        return b.bitcast(inst.type, value)
    least, greatest = _RANGES[source, target]
    clamped = b.builtin("min", b.builtin("max", value, least), greatest)
    return b.intrinsic("ConvertFToS" if target is I32 else "ConvertFToU", clamped, type=inst.type)
