"""Qualcomm's driver makes a clamp of a vector's min and max, and a NaN in one component spoils the others."""

from shaderir.core.types import FLOATS, Vector
from shaderir.ir import Builder, Builtin, Value
from shaderir.transforms.rewriter import rewrite


@rewrite("scalar-min-max", on=Builtin)
def scalar_min_max(inst: Builtin, b: Builder) -> Value | None:
    """Applies min, max and clamp to one component of a float vector at a time."""
    vector = inst.type
    if not (
        inst.builtin in ("min", "max", "clamp") and isinstance(vector, Vector) and vector.element in FLOATS
    ):
        return None
    components = [[b.access(operand, index) for operand in inst.operands] for index in range(vector.size)]
    return b.construct(vector, [b.builtin(inst.builtin, *operands) for operands in components])
