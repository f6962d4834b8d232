"""One `fma` is quicker than a product and a sum, and rounds once where they round twice."""

from shaderir import ir
from shaderir.core.types import Matrix, Scalar, Vector, scalar_of
from shaderir.ir import Op
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.registry import transform
from shaderir.transforms.rewriter import apply_rule


@transform("fuse-multiply-add", changes_rounding=True)
@keeps_interface
def fuse_multiply_add(module: ir.Module) -> None:
    """Turns `a * b + c`, `a * b - c` and `c - a * b` on floats into `fma`. This changes rounding.

    A product that has another use stays as it is.
    """
    for function in module.functions:
        apply_rule(function.walk(), _fuse, on=ir.Binary)


def _fuse(inst: ir.Binary, b: ir.Builder) -> ir.Value | None:
    scalar = scalar_of(inst.type) if isinstance(inst.type, Scalar | Vector) else None
    if inst.op not in (Op.ADD, Op.SUB) or scalar is None or not scalar.is_float:
        return None
    for side, product in enumerate(inst.operands):
        if not (isinstance(product, ir.Binary) and product.op is Op.MUL and len(product.uses) == 1):
            continue
        if any(isinstance(factor.type, Matrix) for factor in product.operands):
            continue
        terms = [*product.operands, inst.operands[1 - side]]
        if inst.op is Op.SUB:
            negated = 0 if side == 1 else 2  # `c - a * b` negates a factor, and `a * b - c` the addend.
            terms[negated] = b.unary(Op.NEG, terms[negated])
        fused = b.builtin("fma", *[b.splat(term, inst.type) for term in terms])
        product.erase()
        return fused
    return None
