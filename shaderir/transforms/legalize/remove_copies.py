"""`let` and `mention` say things about the source that mean nothing in SPIR-V."""

from shaderir import ir
from shaderir.transforms.registry import transform

_COPIES = ir.Let, ir.Convert, ir.Bitcast


@transform("remove-copies")
def remove_copies(module: ir.Module) -> None:
    """Replaces each let, and each conversion to the same type, with its operand, and drops mentions."""
    for inst in module.walk():
        if isinstance(inst, ir.Mention):
            inst.erase()
        elif isinstance(inst, _COPIES) and inst.operand.type is inst.type:
            inst.replace_with(inst.operand)
