"""A WGSL store never writes padding; a SPIR-V store of a whole composite may."""

from functools import lru_cache

from shaderir import ir
from shaderir.core.layout import size_of, stride_of
from shaderir.core.types import Array, Matrix, Pointer, Space, Struct, Type, element_type
from shaderir.transforms.editing.lowering import split_stores
from shaderir.transforms.registry import transform


@transform("preserve-padding")
def preserve_padding(module: ir.Module) -> None:
    """Stores a padded value to a storage buffer one element at a time."""
    split_stores(module, _is_padded_place)


def _is_padded_place(place: ir.Value) -> bool:
    pointer = place.type
    return isinstance(pointer, Pointer) and pointer.space is Space.STORAGE and _has_padding(pointer.store)


@lru_cache(maxsize=4096)
def _has_padding(type_: Type) -> bool:
    if isinstance(type_, Struct):
        parts = [member.type for member in type_.members]
        return sum(map(size_of, parts)) != size_of(type_) or any(map(_has_padding, parts))
    if isinstance(type_, Array | Matrix):
        element = element_type(type_)
        return stride_of(type_) != size_of(element) or _has_padding(element)
    return False
