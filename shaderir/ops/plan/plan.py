"""A plan: dispatches over numbered buffers, with the work on constants set apart and memory shared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shaderir.ops.definition import shown
from shaderir.ops.plan.kernel_source import KernelSource
from shaderir.ops.plan.memory import Buffer, Role, Window, share_memory, varying_buffers
from shaderir.ops.plan.tensor import Tensor


class Dispatch(NamedTuple):
    kernel: KernelSource
    workgroups: tuple[int, ...]
    params: bytes | None
    windows: tuple[Window, ...]
    subgroup_size: int | None
    nodes: tuple[str, ...] = ()  # The names of the graph's nodes that it computes, in their order.
    share: float = 0  # Its estimated work, as a part of what one submission may hold.

    @property
    def name(self) -> str:
        """The kernel's name."""
        return self.kernel.name

    @property
    def label(self) -> str:
        """The kernel's name with its nodes' names, as plans and timings show it."""
        names = [shown(name) for name in self.nodes]
        if len(names) > 3:
            names[1:-1] = ["..."]
        return f"{self.name} ({', '.join(names)})" if names else self.name

    @property
    def wgsl(self) -> str:
        """The shader's source, with the prelude that specialises it."""
        return self.kernel.wgsl

    @property
    def ir(self) -> str:
        """The IR that the SPIR-V is emitted from."""
        from shaderir.compiler import compile  # A run that finds its shaders cached never loads it.

        kernel, modules = self.kernel, []
        compile(
            kernel.wgsl,
            kernel.entry_point,
            dict(kernel.overrides),
            passes=kernel.passes,
            bounds_checks=kernel.bounds_checks,
            zero_workgroup_memory=kernel.zero_workgroup_memory,
            after_each=lambda _, module: modules.append(module),
        )
        return str(modules[-1])

    def __repr__(self) -> str:
        return f"<Dispatch {self.label} {self.workgroups}>"


class Plan:
    """What an operator or a graph runs: `setup` once, on constants alone, then `dispatches` each time."""

    def __init__(
        self,
        buffers: Sequence[Buffer],
        dispatches: Sequence[Dispatch],
        results: Sequence[Tensor],
        inputs: Sequence[Tensor] = (),
    ) -> None:
        self.buffers = tuple(buffers)
        self.inputs = tuple(inputs)
        self.results = tuple(results)
        varying = varying_buffers(buffers, [dispatch.windows for dispatch in dispatches])
        self.constants = set(range(len(buffers))) - varying
        setup: list[Dispatch] = []
        each_run: list[Dispatch] = []
        for dispatch in dispatches:
            varies = any(window.buffer in varying for window in dispatch.windows)
            (each_run if varies else setup).append(dispatch)
        self.setup, self.dispatches = tuple(setup), tuple(each_run)
        shared = {i for i in varying if buffers[i].role is Role.TEMPORARY}
        self.temporaries = share_memory(buffers, [d.windows for d in each_run], shared)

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
        """The memory that a run needs for its intermediate values, besides that of its results."""
        return sum(self.temporaries.block_sizes.values())

    def _distinct(self) -> list[Dispatch]:
        return list({d.kernel: d for d in (*self.setup, *self.dispatches)}.values())

    def __str__(self) -> str:
        stages = [(" once", d) for d in self.setup] + [("", d) for d in self.dispatches]
        return "\n".join(
            f"{d.label}: {'×'.join(map(str, d.workgroups))} workgroups{when}" for when, d in stages
        )

    def __repr__(self) -> str:
        return f"<Plan: {', '.join(d.name for d in self.dispatches) or 'no dispatches'}>"
