"""Device work as plain, hashable values, so that equal work can reuse a command buffer.

Each command lists the `regions` of buffers that it uses, and its `accesses` to those and to images.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from shaderir.vk_runtime.regions import ALL_MEMORY, Region, Span, overlap

if TYPE_CHECKING:
    from shaderir.vk_runtime.images import Image, ImageDescriptor
    from shaderir.vk_runtime.pipeline import Pipeline

Access: TypeAlias = tuple[Span, bool]  # Memory, and whether it is written.
_MOST_UNORDERED = 64  # Accesses between two barriers. The limit keeps the search for hazards linear.


class RunPipeline(NamedTuple):
    pipeline: Pipeline
    buffers: tuple[Region, ...]  # In the order of the pipeline's bindings, as are the images.
    immediates: bytes
    grid: tuple[int, int, int]
    label: str = ""  # Its name in timings, if that is not the entry point's.
    continued: bool = False  # A later part of a grid that was split. It is counted and timed with the first.
    images: tuple[ImageDescriptor, ...] = ()
    indirect: Region | None = None  # Three u32s that stand in for `grid`.
    share: float = 0  # Its estimated work, as a part of what one submission may hold.

    @property
    def regions(self) -> tuple[Region, ...]:
        return (*self.buffers, self.indirect) if self.indirect else self.buffers

    @property
    def accesses(self) -> list[Access]:
        pipeline = self.pipeline
        found: list[Access] = list(zip(self.buffers, pipeline.writes_buffer, strict=True))
        for (image, _, _), writes in zip(self.images, pipeline.writes_image, strict=True):
            if image:
                found.append((image.span, writes))
        if self.indirect:
            found.append((self.indirect, False))
        if pipeline.follows_addresses:
            found.append((ALL_MEMORY, True))
        return found


class Copy(NamedTuple):
    source: Region
    target: Region

    @property
    def regions(self) -> tuple[Region, ...]:
        return self

    @property
    def accesses(self) -> list[Access]:
        return [(self.source, False), (self.target, True)]


class Clear(NamedTuple):
    target: Region  # Its offset and size are multiples of 4.

    @property
    def regions(self) -> tuple[Region, ...]:
        return self

    @property
    def accesses(self) -> list[Access]:
        return [(self.target, True)]


class FillImage(NamedTuple):
    """Replaces all of an image. It is the first command for each, and also gives the image its layout."""

    image: Image
    regions: tuple[Region, ...]  # The texels of each mip level.

    @property
    def accesses(self) -> list[Access]:
        return [(self.image.span, True), *((region, False) for region in self.regions)]


class ReadImage(NamedTuple):
    image: Image
    level: int
    target: Region

    @property
    def regions(self) -> tuple[Region, ...]:
        return (self.target,)

    @property
    def accesses(self) -> list[Access]:
        return [(self.image.span, False), (self.target, True)]


Command: TypeAlias = RunPipeline | Copy | Clear | FillImage | ReadImage


def submissions(commands: tuple[Command, ...]) -> list[tuple[Command, ...]]:
    """The commands, cut where their work would pass one submission's: a watchdog resets a GPU after 2 s."""
    starts, total = [0], 0.0
    for index, command in enumerate(commands):
        share = command.share if type(command) is RunPipeline else 0
        if total and share and total + share > 1:
            starts.append(index)
            total = 0
        total += share
    return [commands[start:stop] for start, stop in pairwise([*starts, len(commands)])]


def barriers_before(commands: Sequence[Command]) -> Iterator[bool]:
    """Whether each command must wait for those before it. The first waits for earlier submissions."""
    unordered: list[Access] = []  # What the commands since the last barrier touch.
    for index, command in enumerate(commands):
        own = command.accesses
        waits = index == 0 or len(unordered) > _MOST_UNORDERED or _conflict(own, unordered)
        if waits:
            unordered = []
        unordered += own
        yield waits


def _conflict(later: list[Access], earlier: list[Access]) -> bool:
    return any(
        (writes or wrote) and overlap(span, other) for span, writes in later for other, wrote in earlier
    )
