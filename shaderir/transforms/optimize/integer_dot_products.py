"""Without this pass, `builtin-polyfills` takes the bytes apart, which every device can do."""

from shaderir import ir
from shaderir.transforms.rewriter import rewrite

_INSTRUCTIONS = {"dot4I8Packed": "SDot", "dot4U8Packed": "UDot"}


@rewrite("integer-dot-products", on=ir.Builtin)
def integer_dot_products(inst: ir.Builtin, b: ir.Builder) -> ir.Value | None:
    """Makes `dot4I8Packed` and `dot4U8Packed` one instruction each, which needs shaderIntegerDotProduct."""
    return b.intrinsic(_INSTRUCTIONS[inst.builtin], *inst.operands) if inst.builtin in _INSTRUCTIONS else None
