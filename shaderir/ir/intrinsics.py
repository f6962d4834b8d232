"""The SPIR-V instructions that passes may ask for by name.

Each is a WGSL operation narrowed to the operands on which SPIR-V agrees with WGSL: the pass that makes
one has guarded against the rest. So its type, its value and its WGSL spelling are those of the operation.
"""

from shaderir.core.operators import Op
from shaderir.core.types import Scalar

CONVERT = "convert"

# Opcode, less its "Op" prefix, to an operator, a builtin's name or CONVERT.
INTRINSICS: dict[str, Op | str] = {
    "MatrixTimesScalar": Op.MUL,
    "MatrixTimesVector": Op.MUL,
    "VectorTimesMatrix": Op.MUL,
    "MatrixTimesMatrix": Op.MUL,
    "SDiv": Op.DIV,
    "UDiv": Op.DIV,
    "UMod": Op.REM,
    "ShiftLeftLogical": Op.SHL,
    "ShiftRightLogical": Op.SHR,
    "ShiftRightArithmetic": Op.SHR,
    "ConvertFToS": CONVERT,
    "ConvertFToU": CONVERT,
    "BitFieldInsert": "insertBits",
    "BitFieldSExtract": "extractBits",
    "BitFieldUExtract": "extractBits",
    "SDot": "dot4I8Packed",
    "UDot": "dot4U8Packed",
}

# The builtins that Vulkan has only for 32-bit integers, and those that GLSL.std.450 lacks for f64.
ONLY_32_BITS = {
    *("countLeadingZeros", "countOneBits", "countTrailingZeros", "firstLeadingBit", "firstTrailingBit"),
    *("extractBits", "insertBits", "reverseBits"),
}
NOT_FOR_F64 = {
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "degrees", "radians"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "exp", "exp2", "log", "log2", "pow"),
}


def is_one_resize(source: Scalar, target: Scalar) -> bool:
    """Whether one OpSConvert or OpUConvert turns the first integer type into the second.

    Both must change the width, and OpUConvert, which extends with zeros, gives only unsigned types.
    """
    return source.bits > target.bits or (
        source.bits < target.bits and (source.is_signed or target.is_unsigned)
    )
