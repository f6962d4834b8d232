"""Mali counts a subgroup matrix's stride in its components, where SPIR-V counts in the array's elements."""

from shaderir import ir
from shaderir.core.layout import size_of, stride_of
from shaderir.core.types import VOID, Pointer, SubgroupMatrix
from shaderir.transforms.registry import transform


@transform("stride-in-components")
def stride_in_components(module: ir.Module) -> None:
    """Scales the stride of each subgroup matrix's load and store. The result is right only on Mali."""
    for inst in module.walk():
        if isinstance(inst, ir.Builtin) and inst.builtin in ("subgroupMatrixLoad", "subgroupMatrixStore"):
            pointer, matrix = inst.operands[0].type, inst.operands[2].type if inst.type is VOID else inst.type
            assert isinstance(pointer, Pointer) and isinstance(matrix, SubgroupMatrix)
            if (components := stride_of(pointer.store) // size_of(matrix.element)) > 1:
                scaled = ir.Builder.before(inst).binary(ir.Op.MUL, inst.operands[-1], components)
                inst.set_operand(len(inst.operands) - 1, scaled)
