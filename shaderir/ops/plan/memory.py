"""A plan's buffers: which of them change from run to run, and which can share memory."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

VECTOR_BYTES = 16  # Kernels may read and write whole vectors, so buffers are rounded up to this.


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


def share_memory(
    buffers: Sequence[Buffer], dispatches: Sequence[Sequence[Window]], shared: set[int]
) -> tuple[list[int], dict[int, int]]:
    """The sizes of blocks of memory, and each shared buffer's block, which is free after its last use."""
    last_use = {window.buffer: step for step, windows in enumerate(dispatches) for window in windows}
    sizes: list[int] = []
    block_of: dict[int, int] = {}
    free: list[tuple[int, int]] = []  # The size and the number of each free block, sorted.
    for step, windows in enumerate(dispatches):
        used = sorted({window.buffer for window in windows} & shared)
        for buffer in used:
            if buffer in block_of:
                continue
            needed = buffers[buffer].nbytes
            if free:  # Take the smallest block that is large enough, or else grow the largest.
                _, block = free.pop(min(bisect_left(free, (needed, 0)), len(free) - 1))
            else:
                block = len(sizes)
                sizes.append(0)
            sizes[block] = max(sizes[block], needed)
            block_of[buffer] = block
        for buffer in used:
            if last_use[buffer] == step:
                insort(free, (sizes[block_of[buffer]], block_of[buffer]))
    return sizes, block_of
