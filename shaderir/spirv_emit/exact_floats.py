"""What tells a driver to compute floats as they are written.

Vulkan lets a driver regroup and fuse float arithmetic, and assume that it meets no NaN, infinity or -0.0.
That turns the error term of a compensated sum into zero.
"""

from collections.abc import Collection

from shaderir import ir
from shaderir.core.types import F16, F32, F64, FLOATS, Attribute, Pointer, Scalar, Space, Vector, scalar_of
from shaderir.ir.intrinsics import INTRINSICS
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.words import enumerant

# The builtins that become one arithmetic instruction. SPIR-V allows NoContraction only on those.
_ARITHMETIC_BUILTINS = ("dot", "fma")
_ARITHMETIC_OPS = (ir.Op.ADD, ir.Op.SUB, ir.Op.MUL, ir.Op.DIV, ir.Op.REM, ir.Op.NEG)


def forbid_contraction(code: Code, instructions: list[ir.Instruction]) -> None:
    """Marks each float operation as one that must be rounded by itself."""
    for inst in instructions:
        # An instruction that nothing can reach has no id, as it was never emitted.
        if _is_float_arithmetic(inst) and inst in code.ids:
            code.writer.decorate(code.ids[inst], "NoContraction")


def _is_float_arithmetic(inst: ir.Instruction) -> bool:
    if scalar_of(inst.type) not in FLOATS:
        return False
    match inst:
        case ir.Binary(op) | ir.Unary(op):
            return op in _ARITHMETIC_OPS
        case ir.Builtin(name):
            return name in _ARITHMETIC_BUILTINS
        case ir.Intrinsic(opcode):
            return INTRINSICS[opcode] in _ARITHMETIC_OPS
    return False


def request_ieee_floats(
    code: Code, entries: list[ir.Function], instructions: list[ir.Instruction], offered: Collection[str]
) -> None:
    """Asks, where the device offers it, to keep NaN, infinity and -0.0 and to round f16 to nearest."""
    widths = [scalar.bits for scalar in FLOATS if scalar in code.declarations.types]
    wanted = [("SignedZeroInfNanPreserve", bits) for bits in widths]
    if 16 in widths:
        # Many devices allow only one rounding mode for all widths, so all of them get it or none does.
        if all(f"shaderRoundingModeRTEFloat{bits}" in offered for bits in widths):
            wanted += [("RoundingModeRTE", bits) for bits in widths]
        else:
            _round_stored_halves(code, instructions)
    for control, bits in wanted:
        if (feature := f"shader{control}Float{bits}") not in offered:
            continue
        code.writer.capabilities.add(control)
        code.writer.features.add(feature)
        for entry in entries:
            if Attribute(control, (bits,)) not in entry.modes:
                code.writer.preamble.add(
                    "ExecutionMode", code.ids[entry], enumerant("ExecutionMode", control), bits
                )


def _round_stored_halves(code: Code, instructions: list[ir.Instruction]) -> None:
    """Without that mode, a conversion that is only stored to a buffer can still name its rounding."""
    for inst in instructions:
        if not (isinstance(inst, ir.Convert) and scalar_of(inst.type) is F16 and inst in code.ids):
            continue
        narrows = isinstance(inst.type, Scalar | Vector) and scalar_of(inst.operand.type) in (F32, F64)
        if narrows and inst.uses and all(map(_stores_to_a_buffer, inst.users)):
            code.writer.decorate(code.ids[inst], "FPRoundingMode", enumerant("FPRoundingMode", "RTE"))


def _stores_to_a_buffer(inst: ir.Instruction) -> bool:
    pointer = inst.pointer.type if isinstance(inst, ir.Store) else None
    return isinstance(pointer, Pointer) and pointer.space is Space.STORAGE
