"""SPIR-V does not mix scalars with vectors, and makes a matrix only from columns."""

from shaderir import ir
from shaderir.core.types import Matrix, Scalar, Vector
from shaderir.transforms.rewriter import rewrite


@rewrite("explicit-splats", on=(ir.Binary, ir.Builtin, ir.Construct))
def explicit_splats(inst: ir.Instruction, b: ir.Builder) -> ir.Value | None:
    """Repeats a scalar that stands for a vector, and groups a matrix's scalars into columns."""
    made, operands = inst.type, inst.operands
    if isinstance(made, Scalar) or Scalar not in [type(operand.type) for operand in operands]:
        return None
    match inst, made:
        case ir.Binary() | ir.Builtin("mix" | "select"), Vector():
            inst.set_operands([b.splat(operand, made) for operand in operands])
        case ir.Construct([scalar]), Vector(size=size):
            inst.set_operands([scalar] * size)
        case ir.Construct(), Matrix(rows=rows):
            starts = range(0, len(operands), rows)
            inst.set_operands([b.construct(made.column, operands[at : at + rows]) for at in starts])
        case _:
            return None
    return inst
