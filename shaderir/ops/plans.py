"""A plan: dispatches over numbered buffers, with the work on constants set apart and memory shared."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

from shaderir.ops.programs import Program
from shaderir.ops.tensors import Tensor


class Role(Enum):
    INPUT = "input"
    CONSTANT = "constant"
    TEMPORARY = "temporary"
    OUTPUT = "output"


class Buffer(NamedTuple):
    role: Role
    nbytes: int


class Window(NamedTuple):
    """The bytes of a buffer that are bound to one variable."""

    name: str
    buffer: int
    start: int
    stop: int
    written: bool


class Dispatch(NamedTuple):
    program: Program
    workgroups: tuple[int, ...]
    params: Any
    windows: tuple[Window, ...]
    subgroup_size: int | None

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def wgsl(self) -> str:
        """The shader's source, with the prelude that specialises it."""
        return self.program.source

    @property
    def ir(self) -> str:
        """The IR that the SPIR-V is emitted from."""
        from shaderir.compiler import compile

        program, modules = self.program, []
        compile(
            program.source,
            program.entry_point,
            dict(program.overrides),
            passes=program.passes,
            bounds_checks=program.bounds_checks,
            after_each=lambda _, module: modules.append(module),
        )
        return str(modules[-1])

    def __repr__(self) -> str:
        return f"<Dispatch {self.name} {self.workgroups}>"


class Plan:
    """What an operator or a graph runs: `setup` once, on constants alone, then `dispatches` each time."""

    def __init__(
        self, buffers: Sequence[Buffer], dispatches: Sequence[Dispatch], results: Sequence[Tensor]
    ) -> None:
        self.buffers = tuple(buffers)
        self.results = tuple(results)
        varying = _varying_buffers(buffers, dispatches)
        self.setup = tuple(d for d in dispatches if not any(w.buffer in varying for w in d.windows))
        self.dispatches = tuple(d for d in dispatches if any(w.buffer in varying for w in d.windows))
        self.constants = set(range(len(buffers))) - varying
        shared = {i for i in varying if buffers[i].role is Role.TEMPORARY}
        self.block_sizes, self.block_of = _share_memory(buffers, self.dispatches, shared)

    @property
    def wgsl(self) -> str:
        """The source of each distinct shader, in the order of first use."""
        return "\n".join(f"// {d.name}\n{d.wgsl}" for d in self._distinct())

    @property
    def ir(self) -> str:
        """The IR of each distinct shader, in the order of first use."""
        return "\n".join(d.ir for d in self._distinct())

    @property
    def temporary_bytes(self) -> int:
        """The memory that a run needs for its intermediate values."""
        return sum(self.block_sizes)

    def _distinct(self) -> list[Dispatch]:
        return list({d.program: d for d in (*self.setup, *self.dispatches)}.values())

    def __str__(self) -> str:
        stages = [(" once", d) for d in self.setup] + [("", d) for d in self.dispatches]
        return "\n".join(
            f"{d.name}: {'×'.join(map(str, d.workgroups))} workgroups{when}" for when, d in stages
        )

    def __repr__(self) -> str:
        return f"<Plan: {', '.join(d.name for d in self.dispatches) or 'no dispatches'}>"


def _varying_buffers(buffers: Sequence[Buffer], dispatches: Sequence[Dispatch]) -> set[int]:
    """Those that must be written in every run. With no constants there is nothing to set apart."""
    if not any(buffer.role is Role.CONSTANT for buffer in buffers):
        return set(range(len(buffers)))
    users: dict[int, list[Dispatch]] = {}
    for dispatch in dispatches:
        for window in dispatch.windows:
            users.setdefault(window.buffer, []).append(dispatch)
    pending = [i for i, buffer in enumerate(buffers) if buffer.role in (Role.INPUT, Role.OUTPUT)]
    varying = set(pending)
    while pending:
        for dispatch in users.get(pending.pop(), ()):
            reached = {window.buffer for window in dispatch.windows if window.written} - varying
            varying |= reached
            pending += reached
    return varying


def _share_memory(
    buffers: Sequence[Buffer], dispatches: Sequence[Dispatch], shared: set[int]
) -> tuple[list[int], dict[int, int]]:
    """The sizes of blocks of memory, and each buffer's block, which is free again after its last use."""
    last_use = {window.buffer: step for step, d in enumerate(dispatches) for window in d.windows}
    sizes: list[int] = []
    block_of: dict[int, int] = {}
    free: list[tuple[int, int]] = []  # Sizes and blocks, sorted.
    for step, dispatch in enumerate(dispatches):
        used = sorted({window.buffer for window in dispatch.windows} & shared)
        for buffer in used:
            if buffer in block_of:
                continue
            needed = buffers[buffer].nbytes
            if free:  # The smallest that is large enough, or else the largest, which grows.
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
