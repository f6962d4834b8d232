"""The SPIR-V instructions that passes may ask for by name.

Each is a WGSL operation narrowed to the operands on which SPIR-V agrees with WGSL: the pass that makes
one has guarded against the rest. So its type, its value and its WGSL spelling are those of the operation.
"""

from shaderir.core.operators import Op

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
}
