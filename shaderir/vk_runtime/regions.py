"""The parts of device memory that commands use."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from shaderir.vk_runtime.memory import Slot

# A slot, an offset into it, and a size, in bytes. It is a plain tuple because each dispatch makes several.
Region: TypeAlias = "tuple[Slot, int, int]"


def overlap(first: Region, second: Region) -> bool:
    first_slot, first_offset, first_size = first
    second_slot, second_offset, second_size = second
    first_start, second_start = first_slot.address + first_offset, second_slot.address + second_offset
    return max(first_start, second_start) < min(first_start + first_size, second_start + second_size)
