"""A plan's buffers: which of them change from run to run, and which can share memory."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from shaderir.core.layout import round_up

VECTOR_BYTES = 16  # Kernels may read and write whole vectors, so buffers are rounded up to this.
_ALIGNMENT = 256  # Vulkan lets no device ask for more of a binding's offset.
_MOST_TRIED = 64  # Parts of blocks, in a search for room. It keeps the time linear where many are in use.
_MOST_GROWTH = 2**20  # A block may grow a little, as for an image that is padded, to spare a new one.
_MOST_RESULTS = 8  # That lend their memory. More would use up that search.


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

    A block goes by the number of the largest buffer in it. A result is a block too, which the run brings.
    """

    block_sizes: dict[int, int]
    places: dict[int, tuple[int, int]]


class _Part(NamedTuple):
    """A stretch of a block. Bit i of `steps` is set if some buffer lies there during dispatch i."""

    block: int
    start: int
    stop: int
    steps: int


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
    # The parts of all the blocks, in order. A negative number has all of its higher bits set.
    parts = [_Part(result, 0, buffers[result].nbytes, -1 << first_use[result]) for result in results]
    sizes: dict[int, int] = {}
    places: dict[int, tuple[int, int]] = {}
    latest = 0
    for buffer in filter(shared.__contains__, largest_first):
        size = round_up(max(buffers[buffer].nbytes, 1), _ALIGNMENT)
        steps = (2 << last_use[buffer]) - (1 << first_use[buffer])
        room = _room_from(0, parts, size, steps) or _room_from(latest, parts, size, steps)
        if not room:
            room = range(len(parts), len(parts) + 1)
            parts.append(_Part(buffer, 0, size + min(size // 16, _MOST_GROWTH), 0))
            sizes[buffer] = size
        first, last, latest = parts[room[0]], parts[room[-1]], room[-1]
        places[buffer] = first.block, first.start
        end = first.start + size
        if first.block in sizes:
            sizes[first.block] = max(sizes[first.block], end)
        if end < last.stop:
            parts[latest : latest + 1] = last._replace(stop=end), last._replace(start=end)
        for index in room:
            block, start, stop, others = parts[index]
            parts[index] = _Part(block, start, stop, others | steps)
    return Sharing(sizes, places)


def _room_from(first: int, parts: Sequence[_Part], size: int, steps: int) -> range | None:
    """Neighbouring parts of one block that hold so many bytes and are free during those steps."""
    for index in range(first, min(first + _MOST_TRIED, len(parts))):
        part = parts[index]
        if part.steps & steps:
            first = index + 1
            continue
        if part.start == 0:
            first = index
        if part.stop - parts[first].start >= size:
            return range(first, index + 1)
    return None
