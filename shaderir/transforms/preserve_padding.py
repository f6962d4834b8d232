"""A WGSL store never writes padding; a SPIR-V store of a whole composite may."""

from functools import cache, lru_cache

from shaderir import ir
from shaderir.core.layout import size_of, stride_of
from shaderir.core.types import Array, Matrix, Pointer, Space, Struct, Type, element_type
from shaderir.transforms.editing.lowering import add_helper, constant_indices, fixed, type_label
from shaderir.transforms.registry import transform


@transform("preserve-padding")
def preserve_padding(module: ir.Module) -> None:
    """Stores a padded value to a storage buffer one element at a time."""

    @cache
    def helper(pointer: Pointer) -> ir.Function:
        stored = pointer.store
        function, b = add_helper(module, f"store_{type_label(stored)}", {"place": pointer, "value": stored})
        place, value = function.parameters
        if isinstance(stored, Array):
            with b.for_range(0, fixed(stored.count)) as index:
                store(b, b.access(place, index), b.access(value, index))
        else:
            for index in constant_indices(stored):
                store(b, b.access(place, index), b.access(value, index))
        b.return_()
        return function

    def store(b: ir.Builder, place: ir.Value, value: ir.Value) -> None:
        if _has_padding(value.type):
            b.call(helper(place.type), place, value)
        else:
            b.store(place, value)

    for inst in module.walk():
        match inst:
            case ir.Store(ir.Value(type=Pointer(Space.STORAGE)) as place, value) if _has_padding(value.type):
                store(ir.Builder.before(inst), place, value)
                inst.erase()


@lru_cache(maxsize=4096)
def _has_padding(type_: Type) -> bool:
    if isinstance(type_, Struct):
        parts = [member.type for member in type_.members]
        return sum(map(size_of, parts)) != size_of(type_) or any(map(_has_padding, parts))
    if isinstance(type_, Array | Matrix):
        element = element_type(type_)
        return stride_of(type_) != size_of(element) or _has_padding(element)
    return False
