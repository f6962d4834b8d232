"""SPIR-V adds and converts only scalars and vectors, and has an opcode for each kind of matrix product."""

from shaderir.core.types import Matrix, Scalar, Vector
from shaderir.ir import Binary, Builder, Convert, Instruction, Op, Value
from shaderir.transforms.rewriter import rewrite

_PRODUCTS: dict[tuple[type, type], str] = {
    (Matrix, Scalar): "MatrixTimesScalar",
    (Matrix, Vector): "MatrixTimesVector",
    (Vector, Matrix): "VectorTimesMatrix",
    (Matrix, Matrix): "MatrixTimesMatrix",
}


@rewrite("matrix-arithmetic", on=(Binary, Convert))
def lower_matrix_arithmetic(inst: Instruction, b: Builder) -> Value | None:
    """Adds, subtracts and converts matrices column by column, and turns their products into intrinsics."""
    if Matrix not in [type(operand.type) for operand in inst.operands]:
        return None
    match inst:
        case Binary(Op.ADD | Op.SUB as op, Value(type=Matrix() as matrix) as lhs, rhs):
            columns = [b.binary(op, b.access(lhs, i), b.access(rhs, i)) for i in range(matrix.columns)]
            return b.construct(matrix, columns)
        case Binary(Op.MUL, Value(type=Scalar()) as scalar, Value(type=Matrix()) as rhs):
            return b.intrinsic("MatrixTimesScalar", rhs, scalar)
        case Binary(Op.MUL, lhs, rhs) if opcode := _PRODUCTS.get((type(lhs.type), type(rhs.type))):
            return b.intrinsic(opcode, lhs, rhs)
        case Convert(source, type=Matrix() as matrix):
            converted = [b.convert(matrix.column, b.access(source, i)) for i in range(matrix.columns)]
            return b.construct(matrix, converted)
    return None
