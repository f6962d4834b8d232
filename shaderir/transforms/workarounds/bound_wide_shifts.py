"""lavapipe 26.2 shifts a 64-bit integer wrongly when the count, before its mask, folds to `0u - 32u`."""

from shaderir.core.types import component_of
from shaderir.ir import Binary, Builder, Constant, Op, Value
from shaderir.transforms.rewriter import rewrite


@rewrite("bound-wide-shifts", on=Binary)
def bound_wide_shifts(inst: Binary, b: Builder) -> Value | None:
    """Passes the count of each 64-bit shift through `min`, which changes nothing but keeps its mask."""
    if (
        inst.op not in (Op.SHL, Op.SHR)
        or component_of(inst.type).bits != 64
        or isinstance(inst.rhs, Constant)
    ):
        return None
    return b.binary(inst.op, inst.lhs, b.builtin("min", b.binary(Op.AND, inst.rhs, 63), 63))
