"""SPIR-V takes a run-time index into an array or a matrix only through a pointer."""

from functools import cache

from shaderir import ir
from shaderir.core.types import Pointer, Space, SubgroupMatrix, Vector, element_count, element_type, parts_of
from shaderir.transforms.registry import transform


@transform("dynamic-indexing")
def dynamic_indexing(module: ir.Module) -> None:
    """Puts a value that is indexed at run time into a variable, once, where the value is defined."""

    @cache
    def home(value: ir.Value, function: ir.Function) -> ir.Var:
        """The variable that holds the value. A constant gets one for the whole module, where it can."""
        match value:
            case ir.Parameter(block=ir.Block() as block):
                b = ir.Builder(block, block.first)
            case ir.Result(owner=inst) | (ir.Instruction() as inst) if inst.block is not module.root:
                b = ir.Builder.after(inst)
            case _ if any(isinstance(part, SubgroupMatrix) for part in parts_of(value.type)):
                # A private variable cannot hold a subgroup matrix.
                b = ir.Builder(function.body, function.body.first)
            case _:
                return table(value)
        return b.var(value.type, value, name=value.name)

    @cache
    def table(value: ir.Value) -> ir.Var:
        return ir.Builder(module.root).var(value.type, value, name="table", space=Space.PRIVATE)

    for function in module.functions:
        for inst in function.walk():
            if not isinstance(inst, ir.Access) or isinstance(inst.type, Pointer):
                continue
            current, b = inst.base.type, ir.Builder.before(inst)
            for depth, index in enumerate(inst.indices):
                if isinstance(index, ir.Constant) and 0 <= index.value < (element_count(current) or 0):
                    current = element_type(current, index.value)
                    continue
                if not isinstance(current, Vector):
                    inst.replace_with(b.load(b.access(home(inst.base, function), *inst.indices)))
                elif depth:  # SPIR-V can index a vector at run time, once it has been taken out.
                    inst.set_operands([b.access(inst.base, *inst.indices[:depth]), index])
                break
