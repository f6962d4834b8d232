"""An array in a buffer has a stride, and from Vulkan 1.2 on no local variable's type may have one.

A loop can take an array value apart only by way of a local variable. So no value may have the type of a
buffer's array, and whole arrays go into and out of buffers one element at a time.
"""

from functools import cache

from shaderir import ir
from shaderir.core.types import Pointer, Space
from shaderir.transforms.editing.lowering import (
    add_helper,
    assemble,
    each_index,
    holds_array,
    split_stores,
    type_label,
)
from shaderir.transforms.registry import transform


@transform("split-array-copies")
def split_array_copies(module: ir.Module) -> None:
    """Loads and stores a buffer's arrays element by element, from place to place where it can."""
    moves = [inst for inst in module.walk() if isinstance(inst, (ir.Load, ir.Store))]
    if not any(_is_split(inst.operands[0]) for inst in moves):
        return

    @cache
    def copier(target: Pointer, source: Pointer) -> ir.Function:
        name = f"copy_{type_label(source.store)}"
        function, b = add_helper(module, name, {"place": target, "source": source})
        for index in each_index(b, source.store):
            copy(b, *[b.access(parameter, index) for parameter in function.parameters])
        b.return_()
        return function

    def copy(b: ir.Builder, place: ir.Value, source: ir.Value) -> None:
        if _is_split(place) or _is_split(source):
            b.call(copier(place.type, source.type), place, source)
        else:
            b.store(place, b.load(source))

    @cache
    def loader(pointer: Pointer) -> ir.Function:
        stored = pointer.store
        function, b = add_helper(module, f"load_{type_label(stored)}", {"place": pointer}, stored)
        (place,) = function.parameters
        b.return_(assemble(b, stored, lambda index: load(b, b.access(place, index))))
        return function

    def load(b: ir.Builder, place: ir.Value) -> ir.Value:
        return b.call(loader(place.type), place) if _is_split(place) else b.load(place)

    loads = [inst for inst in moves if isinstance(inst, ir.Load) and holds_array(inst.type)]
    for inst in loads:
        # A load that only the next instruction uses can become a copy from place to place. Two places of
        # one type are either the same or apart, so the order of the elements does not matter.
        only_user = inst.next if inst.users == [inst.next] else None
        match only_user:
            case ir.Store(place) as store if _is_split(place) or _is_split(inst.pointer):
                copy(ir.Builder.before(store), place, inst.pointer)
                store.erase()
                inst.erase()
            case ir.Var(type=Pointer(Space.FUNCTION)) as var if _is_split(inst.pointer):
                copy(ir.Builder.after(var), var, inst.pointer)
                var.set_operands(())
                var.unzeroed = True
                inst.erase()
            case _ if _is_split(inst.pointer):
                inst.replace_with(load(ir.Builder.before(inst), inst.pointer))
    split_stores(module, _is_split)


def _is_split(place: ir.Value) -> bool:
    return isinstance(place.type, Pointer) and holds_array(place.type.store) and place.type.space.host_shared
