"""Which of Vulkan's features a buffer's layout needs, by "Offset and Stride Assignment"."""

from functools import lru_cache

from shaderir.core.layout import align_of, round_up, size_of, stride_of, struct_layout, used_size
from shaderir.core.types import Array, Matrix, Struct, Type, Vector, element_type, parts_of


def needs_scalar_layout(type_: Type) -> bool:
    """WGSL's own layouts never do: only offsets and strides that were given outright can."""
    return not all(map(_is_standard, parts_of(type_)))


@lru_cache(maxsize=4096)
def _base_alignment(type_: Type) -> int:
    if isinstance(type_, Struct):
        return max([_base_alignment(member.type) for member in type_.members])
    return _base_alignment(type_.element) if isinstance(type_, Array) else align_of(type_)


def _is_standard(type_: Type) -> bool:
    if isinstance(type_, Array):
        return stride_of(type_) % _base_alignment(type_) == 0
    if not isinstance(type_, Struct):
        return True
    free = 0
    places = zip(struct_layout(type_).offsets, type_.members, strict=True)
    for offset, member in sorted(places, key=lambda place: place[0]):
        part = member.type
        if offset < free or not _is_aligned(part, offset):
            return False
        is_padded = isinstance(part, Array | Matrix | Struct)
        free = round_up(offset + used_size(part), _base_alignment(part) if is_padded else 1)
    return True


def _is_aligned(type_: Type, offset: int) -> bool:
    if not isinstance(type_, Vector):
        return offset % _base_alignment(type_) == 0
    size = size_of(type_)  # A vector may stand anywhere, as long as it straddles no 16-byte line needlessly.
    return offset // 16 == (offset + size - 1) // 16 if size <= 16 else offset % 16 == 0


@lru_cache(maxsize=4096)
def has_extended_layout(type_: Type) -> bool:
    """Whether every device takes it in a uniform buffer: composites and their strides align to 16 bytes."""
    if isinstance(type_, Array | Matrix):
        return stride_of(type_) % 16 == 0 and has_extended_layout(element_type(type_))
    if not isinstance(type_, Struct):
        return True
    free = 0  # Vulkan lets nothing into the padding that rounds a composite up to 16 bytes.
    for member, offset in zip(type_.members, struct_layout(type_).offsets, strict=True):
        align = 16 if isinstance(member.type, Array | Matrix | Struct) else 1
        if offset % align or offset < free or not has_extended_layout(member.type):
            return False
        free = round_up(offset + size_of(member.type), align)
    return True
