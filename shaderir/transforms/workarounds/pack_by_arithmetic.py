"""Arm's driver gets pack4x8snorm, pack4x8unorm and their inverses wrong."""

from shaderir.core.types import F32, I32, U32
from shaderir.ir import Builder, Builtin, Value
from shaderir.transforms.editing.formulas import Term
from shaderir.transforms.rewriter import rewrite

# For each: the integer type, its name in the builtins that pack it, the least value, and what stands for 1.
_FORMS = {"4x8snorm": (I32, "I8", -1, 127), "4x8unorm": (U32, "U8", 0, 255)}


@rewrite("pack-by-arithmetic", on=Builtin)
def pack_by_arithmetic(inst: Builtin, b: Builder) -> Value | None:
    """Writes those four builtins as WGSL defines them, with the ones that pack integers."""
    direction, _, form = inst.builtin.partition("pack")
    if form not in _FORMS:
        return None
    integer, name, least, one = _FORMS[form]
    given = Term(b, inst.operands[0])
    if direction == "un":
        return (given.call(f"unpack4x{name}").to(F32) / one).call("max", least).value
    return (given.call("clamp", least, 1) * one + 0.5).call("floor").to(integer).call(f"pack4x{name}").value
