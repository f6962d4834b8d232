"""A way round a fault of one driver."""

from shaderir import ir
from shaderir.core.types import Matrix
from shaderir.ir import Op
from shaderir.transforms.rewriter import rewrite


@rewrite("transposed-products", on=ir.Binary, repeat=True)
def transposed_products(inst: ir.Binary, b: ir.Builder) -> ir.Value | None:
    """Turns `transpose(x) * transpose(y)` into `transpose(y * x)`, which sums the same products.

    lavapipe 26 refuses the first form, with a type mismatch, where the result is not square.
    """
    if not isinstance(inst.type, Matrix):
        return None
    match inst:
        case ir.Binary(Op.MUL, ir.Builtin("transpose", [x]), ir.Builtin("transpose", [y])):
            return b.builtin("transpose", b.binary(Op.MUL, y, x))
    return None
