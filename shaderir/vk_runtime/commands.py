"""Device work as plain, hashable values, so that equal work can reuse a command buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from shaderir.vk_runtime.regions import Region, overlap

if TYPE_CHECKING:
    from shaderir.vk_runtime.pipeline import Pipeline

_MOST_UNORDERED = 64  # Regions between two barriers. The limit keeps the search for hazards linear.


class RunPipeline(NamedTuple):
    pipeline: Pipeline
    regions: tuple[Region, ...]  # In the order of the pipeline's bindings.
    immediates: bytes
    grid: tuple[int, int, int]
    continued: bool = False  # A later part of a grid that was split. It is counted and timed with the first.
    label: str = ""  # Its name in timings, if that is not the entry point's.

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


Command: TypeAlias = RunPipeline | Copy | Clear
Access: TypeAlias = tuple[Region, bool]  # A region, and whether it is written.


def accesses(command: Command) -> list[Access]:
    return list(zip(command.regions, command.writable, strict=True))


def barriers_before(commands: Sequence[Command]) -> Iterator[bool]:
    """Whether each command must wait for those before it. The first waits for earlier submissions."""
    unordered: list[Access] = []  # What the commands since the last barrier touch.
    for index, command in enumerate(commands):
        own = accesses(command)
        waits = index == 0 or len(unordered) > _MOST_UNORDERED or _conflict(own, unordered)
        if waits:
            unordered = []
        unordered += own
        yield waits


def _conflict(later: list[Access], earlier: list[Access]) -> bool:
    return any(
        (writes or wrote) and overlap(region, other) for region, writes in later for other, wrote in earlier
    )
