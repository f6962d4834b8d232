"""What tells a driver to compute floats as they are written.

Vulkan lets a driver regroup and fuse float arithmetic, and assume that it meets no NaN, infinity or -0.0.
That turns the error term of a compensated sum into zero.
"""

from collections.abc import Collection

from shaderir import ir
from shaderir.core.target import SPECIAL_FLOAT_FEATURES
from shaderir.core.types import FLOATS, Attribute, scalar_of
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


def preserve_special_floats(code: Code, entries: list[ir.Function], widths: Collection[int]) -> None:
    """Asks for NaN, infinity and -0.0 to be kept, in those of these widths that the module uses."""
    preserved = [scalar for scalar in FLOATS if scalar in code.declarations.types and scalar.bits in widths]
    mode = enumerant("ExecutionMode", "SignedZeroInfNanPreserve")
    for scalar in preserved:
        code.writer.capabilities.add("SignedZeroInfNanPreserve")
        code.writer.features.add(SPECIAL_FLOAT_FEATURES[scalar.bits])
        for entry in entries:
            if Attribute("SignedZeroInfNanPreserve", (scalar.bits,)) not in entry.modes:
                code.writer.preamble.add("ExecutionMode", code.ids[entry], mode, scalar.bits)
