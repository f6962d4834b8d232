"""A Vulkan buffer's type is a struct that is decorated Block, and so is part of no other type."""

from shaderir import ir
from shaderir.core.layout import runtime_array
from shaderir.core.types import U32, Member, Struct, parts_of
from shaderir.transforms.registry import transform


@transform("block-structs")
def block_structs(module: ir.Module) -> None:
    """Wraps each buffer in a struct of its own, unless it is a struct that no other type contains."""
    buffers = [inst for inst in module.root if isinstance(inst, ir.Var) and inst.type.space.host_shared]
    stored_types = {var.type.store for var in buffers}
    nested = {part for stored in stored_types for part in parts_of(stored) - {stored}}
    for var in buffers:
        inner = var.type.store
        if isinstance(inner, Struct) and (runtime_array(inner) or inner not in nested):
            continue
        block = Struct(f"{var.name}_block".lstrip("_"), (Member("inner", inner),))
        while block in nested:
            block = Struct(f"{block.name}_", block.members)
        var.type = var.type.to(block)
        for user, index in list(var.uses):
            if isinstance(user, ir.Access):
                user.set_operands([var, ir.Constant.of(U32, 0), *user.indices])
            elif not isinstance(user, ir.Mention):
                user.set_operand(index, ir.Builder.before(user).access(var, 0))
