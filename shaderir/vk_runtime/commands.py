"""Device work as plain, hashable values, so that equal work can reuse a command buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from shaderir.vk_runtime.memory import Slot
    from shaderir.vk_runtime.pipeline import Pipeline

Region: TypeAlias = "tuple[Slot, int, int]"  # A slot, an offset into it, and a size, in bytes.
_MOST_UNORDERED = 64  # Regions between two barriers, so that finding hazards stays linear.


class Dispatch(NamedTuple):
    pipeline: Pipeline
    regions: tuple[Region, ...]  # In the order of the pipeline's buffers.
    immediates: bytes
    grid: tuple[int, int, int]
    continued: bool = False  # A later part of a grid that was split.

    @property
    def writable(self) -> tuple[bool, ...]:
        return self.pipeline.writable


class Copy(NamedTuple):
    source: Region
    target: Region

    @property
    def regions(self) -> tuple[Region, ...]:
        return self

    @property
    def writable(self) -> tuple[bool, ...]:
        return False, True


class Clear(NamedTuple):
    target: Region  # Its offset and size are multiples of 4.

    @property
    def regions(self) -> tuple[Region, ...]:
        return self

    @property
    def writable(self) -> tuple[bool, ...]:
        return (True,)


Command: TypeAlias = Dispatch | Copy | Clear


def accesses(command: Command) -> list[tuple[Region, bool]]:
    """Each region, and whether it is written."""
    return list(zip(command.regions, command.writable, strict=True))


def overlap(first: Region, second: Region) -> bool:
    start, other = first[0].address + first[1], second[0].address + second[1]
    return max(start, other) < min(start + first[2], other + second[2])


def barriers_before(commands: Sequence[Command]) -> Iterator[bool]:
    """Whether each command must wait for those before it. The first waits for earlier submissions."""
    unordered: list[tuple[Region, bool]] | None = None
    for command in commands:
        own = accesses(command)
        if (
            unordered is None
            or len(unordered) > _MOST_UNORDERED
            or any((writes or wrote) and overlap(a, b) for a, writes in own for b, wrote in unordered)
        ):
            unordered = own
            yield True
        else:
            unordered += own
            yield False
