"""A plan's buffers: which of them change from run to run, and which can share memory."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from enum import Enum
from heapq import heappop, heappush
from typing import NamedTuple

from shaderir.core.layout import round_up

VECTOR_BYTES = 16  # Kernels may read and write whole vectors, so buffers are rounded up to this.
_ALIGNMENT = 256  # Vulkan lets no device ask for more of a binding's offset.
_MOST_PARTS = 64  # Of all blocks together. Each search for room goes through them, so this bounds its time.
_MOST_GROWTH = 2**20  # A block may grow a little, as for an image that is padded, to spare a new one.
_GROWS_UP_TO = 2**30  # Vulkan lets a device refuse any larger allocation.
_MOST_RESULTS = 8  # So many results lend their memory. More would leave too few parts for the other blocks.


class Role(Enum):
    INPUT = "input"
    CONSTANT = "constant"
    TEMPORARY = "temporary"
    OUTPUT = "output"
    TABLE = "table"  # Its contents are part of the plan.
    FAULT = "fault"  # Where a kernel reports a bad index. It is zeroed before each run and read after it.


class Buffer(NamedTuple):
    role: Role
    nbytes: int
    contents: bytes = b""  # Of a table.


class Window(NamedTuple):
    """The bytes of a buffer that are bound to the shader's variable `name`."""

    name: str
    buffer: int
    start: int
    stop: int
    written: bool


def varying_buffers(buffers: Sequence[Buffer], dispatches: Sequence[Sequence[Window]]) -> set[int]:
    """The buffers that a run brings, and all that are computed from them. Each dispatch is its windows."""
    if not any(buffer.role is Role.CONSTANT for buffer in buffers):
        return set(range(len(buffers)))  # An eager call has no constants, and no stage that runs once.
    written_from: dict[int, set[int]] = {}
    for windows in dispatches:
        written = {window.buffer for window in windows if window.written}
        for window in windows:
            written_from.setdefault(window.buffer, set()).update(written)
    pending = [i for i, buffer in enumerate(buffers) if buffer.role in (Role.INPUT, Role.OUTPUT, Role.FAULT)]
    varying = set(pending)
    while pending:
        reached = written_from.get(pending.pop(), set()) - varying
        varying |= reached
        pending += reached
    return varying


class Sharing(NamedTuple):
    """The blocks of memory to allocate, and the block and the offset at which each buffer lies.

    A block goes by the number of the first buffer put in it. A result is a block too, which the run brings.
    """

    block_sizes: dict[int, int]
    places: dict[int, tuple[int, int]]


class _Part(NamedTuple):
    """A stretch of a block. Bit i of `steps` is set if some buffer lies there during dispatch i."""

    block: int
    start: int
    stop: int
    steps: int


class _Use(NamedTuple):
    """The first and the last dispatch that bind a buffer, and the bytes that it takes in a block."""

    first: int
    last: int
    buffer: int
    size: int


def share_memory(
    buffers: Sequence[Buffer], dispatches: Sequence[Sequence[Window]], shared: set[int]
) -> Sharing:
    """Places the shared buffers so that no two overlap from the first use of each to its last.

    The largest go first, so that several small ones can lie where a large one does at another time.
    The memory of a result serves too, until that is written.
    """
    first_use: dict[int, int] = {}
    last_use: dict[int, int] = {}
    for step, windows in enumerate(dispatches):
        for window in windows:
            first_use.setdefault(window.buffer, step)
            last_use[window.buffer] = step
    # Equal buffers go from the end of the run, where the results are in their way.
    largest_first = sorted(last_use, key=lambda buffer: (-buffers[buffer].nbytes, -last_use[buffer]))
    results = [buffer for buffer in largest_first if buffers[buffer].role is Role.OUTPUT][:_MOST_RESULTS]
    # The parts of all the blocks, in order. A result is taken from its first use on: -1 has all bits set.
    parts = [_Part(result, 0, buffers[result].nbytes, -1 << first_use[result]) for result in results]
    sharing, left_over = Sharing({}, {}), []
    for buffer in filter(shared.__contains__, largest_first):
        size = round_up(max(buffers[buffer].nbytes, 1), _ALIGNMENT)
        use = _Use(first_use[buffer], last_use[buffer], buffer, size)
        if not _place_among(parts, use, sharing):
            left_over.append(use)
    _place_by_turns(left_over, sharing)
    return sharing


def _place_among(parts: list[_Part], use: _Use, sharing: Sharing) -> bool:
    """Puts a buffer in the first room that it finds, or in a new block, unless that takes too many parts."""
    sizes, steps = sharing.block_sizes, (2 << use.last) - (1 << use.first)
    room = _room(parts, use.size, steps)
    if not room:
        if len(parts) >= _MOST_PARTS:
            return False
        room = range(len(parts), len(parts) + 1)
        grown = min(use.size + min(use.size // 16, _MOST_GROWTH), _GROWS_UP_TO)
        parts.append(_Part(use.buffer, 0, max(use.size, grown), 0))
        sizes[use.buffer] = use.size
    first, last = parts[room[0]], parts[room[-1]]
    sharing.places[use.buffer] = first.block, first.start
    end = first.start + use.size
    if first.block in sizes:
        sizes[first.block] = max(sizes[first.block], end)
    if end < last.stop and len(parts) < _MOST_PARTS:
        parts[room[-1] : room.stop] = last._replace(stop=end), last._replace(start=end)
    for index in room:
        block, start, stop, others = parts[index]
        parts[index] = _Part(block, start, stop, others | steps)
    return True


def _room(parts: Sequence[_Part], size: int, steps: int) -> range | None:
    """Neighbouring parts of one block that hold so many bytes and are free during those steps."""
    first = 0
    for index, part in enumerate(parts):
        if part.steps & steps:
            first = index + 1
            continue
        if part.start == 0:
            first = index
        if part.stop - parts[first].start >= size:
            return range(first, index + 1)
    return None


def _place_by_turns(uses: Iterable[_Use], sharing: Sharing) -> None:
    """Gives each buffer a whole block, which is free after its last use. It is quick for any number."""
    sizes = sharing.block_sizes
    free: list[tuple[int, int]] = []  # The size and the number of each free block, sorted.
    taken: list[tuple[int, int]] = []  # A heap of the last use and the number of each other block.
    for first, last, buffer, size in sorted(uses):
        while taken and taken[0][0] < first:
            _, block = heappop(taken)
            insort(free, (sizes[block], block))
        # Take the smallest block that is large enough, or else grow the largest.
        block = free.pop(min(bisect_left(free, (size, 0)), len(free) - 1))[1] if free else buffer
        sizes[block] = max(sizes.get(block, 0), size)
        sharing.places[buffer] = block, 0
        heappush(taken, (last, block))
