"""The parts of device memory that commands use."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from shaderir.vk_runtime.memory import Slot


class Place:
    """A slot of memory, or an image. Two places share memory exactly where their addresses meet."""

    __slots__ = ("address",)

    def __init__(self, address: int) -> None:
        self.address = address


# Memory that the host cannot see gets made-up addresses, far apart, so that it can be compared all the same.
made_up_addresses = itertools.count(1 << 64, 1 << 64)

# A place, an offset into it, and a size, in bytes. These are plain tuples, as each dispatch makes several.
Span: TypeAlias = tuple[Place, int, int]
Region: TypeAlias = "tuple[Slot, int, int]"
ALL_MEMORY: Span = Place(0), 0, 1 << 256


def overlap(first: Span, second: Span) -> bool:
    first_place, first_offset, first_size = first
    second_place, second_offset, second_size = second
    first_start, second_start = first_place.address + first_offset, second_place.address + second_offset
    return max(first_start, second_start) < min(first_start + first_size, second_start + second_size)
