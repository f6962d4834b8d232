"""Frees a module that is no longer needed, without waiting for Python's cycle collector."""

from shaderir.ir.values import Block, Module


def dismantle(module: Module) -> None:
    """Cuts every link that points back, so that reference counting frees the IR. It is useless afterwards.

    Left to the collector, dead modules pile up in its oldest generation, and each costs more to free.
    """
    blocks: list[Block] = [module.root, *[function.body for function in module.functions]]
    for block in blocks:
        for parameter in block.parameters:
            del parameter.uses, parameter.block
        inst = block.first
        while inst is not None:
            if inst.blocks:
                blocks += inst.blocks
                for result in inst.results:
                    del result.uses, result.owner
            following = inst.next
            del inst.uses, inst.block, inst.previous, inst.next
            inst = following
        del block.owner, block.first, block.last
