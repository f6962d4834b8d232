"""A shader on a device, ready to dispatch."""

from __future__ import annotations

import copy
import itertools
import math
import struct
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.types import U32, AccessMode, Array, Space, Vector
from shaderir.device import descriptor_arrays
from shaderir.device.array import DeviceArray
from shaderir.device.call import Call, Port, immediate_bytes, plain_regions
from shaderir.device.indirect import check_counts, indirect_grid
from shaderir.device.recipe import Recipe
from shaderir.device.texture_arguments import texture_arguments
from shaderir.host.bindings import Binding
from shaderir.host.grids import Grid, grid_for_threads, grid_of, is_empty_work
from shaderir.host.shader import Shader
from shaderir.host.values import check_names
from shaderir.vk_runtime.commands import Clear, RunPipeline
from shaderir.vk_runtime.errors import UnsupportedError
from shaderir.vk_runtime.regions import Region
from shaderir.vk_runtime.requirements import check_requirements

if TYPE_CHECKING:
    from shaderir.device.device import Device
    from shaderir.vk_runtime.pipeline import Pipeline

_MOST_PARTS = 1 << 14


class Kernel:
    """Made by `Device.kernel`. The driver builds its pipeline when it is first dispatched."""

    def __init__(
        self,
        device: Device,
        shader: Shader,
        recipe: Recipe | None,
        subgroup_size: int | None,
        added: Sequence[Binding] = (),
    ) -> None:
        shader.check_runnable(subgroup_size)
        subgroup_size = shader.subgroup_size or subgroup_size
        self.device, self.shader = device, shader
        self.bindings, self.workgroup_size = shader.bindings, shader.workgroup_size
        self._recipe, self._subgroup_size = recipe, subgroup_size
        print_buffer = [shader.prints.binding] if shader.prints else []
        self._all_bindings = (*shader.bindings, *added, *print_buffer)
        check_requirements(shader, self._all_bindings, device.info, subgroup_size)
        self._names = {binding.name for binding in shader.bindings}
        self._descriptor_arrays = [binding for binding in shader.bindings if binding.count != 1]
        self._has_open_arrays = any(not binding.count for binding in shader.bindings)
        singles = [element for binding in shader.bindings for element in descriptor_arrays.elements(binding)]
        buffers = [binding for binding in singles if binding.space in (Space.STORAGE, Space.UNIFORM)]
        self._ports = [Port(b, device.info, (b.group, b.binding) in shader.addressed) for b in buffers]
        self._handles = [binding for binding in singles if binding.space is Space.HANDLE]
        self._binds_only_buffers = not (self._handles or shader.prints)
        self._immediate = next(((b, b.min_size) for b in shader.bindings if b.space is Space.IMMEDIATE), None)
        self._most: Grid = device.info.limits["maxComputeWorkGroupCount"]
        self._label = ""
        self._share = 0.0
        self._original: Kernel | None = None  # Of a kernel from `named`, which shares its pipelines.

    def __repr__(self) -> str:
        return f"<Kernel {self.shader.entry_point} on {self.device.info.name}>"

    def dispatch(self, workgroups: int | Sequence[int] | DeviceArray, /, **arguments: Any) -> None:
        """Runs so many workgroups. It waits only if a NumPy array is to receive results.

        Counts in a device array are read by the device, when the dispatch runs.
        """
        if type(workgroups) is DeviceArray:
            self._dispatch_indirectly(workgroups, (1, 1, 1), arguments)
        else:
            self._dispatch(grid_of(workgroups), arguments)

    def launch(self, threads: int | Sequence[int] | DeviceArray, /, **arguments: Any) -> None:
        """Runs at least so many threads: whole workgroups, so the shader must ignore the surplus."""
        if type(threads) is DeviceArray:
            self._dispatch_indirectly(threads, self.workgroup_size, arguments)
        else:
            self._dispatch(grid_for_threads(threads, self.workgroup_size), arguments)

    def named(self, label: str, *, share: float = 0) -> Kernel:
        """The same kernel, whose dispatches go by `label` in a batch's timings.

        `share` estimates each dispatch's work, as a part of what one submission should hold. Batches are
        then submitted in parts that keep within that, and a grid whose share is over 1 is cut.
        """
        twin = copy.copy(self)
        twin._label, twin._share, twin._original = str(label), float(share), self._original or self
        return twin

    def statistics(self) -> dict[str, int | float]:
        """The driver's figures for this kernel, such as registers and spills; empty where it gives none."""
        if "pipelineExecutableInfo" not in self.device.info.features:
            return {}
        return self._build(statistics=True).statistics()

    def listings(self) -> dict[str, str]:
        """The driver's own code for this kernel, such as its assembly; empty where it shows none."""
        if "pipelineExecutableInfo" not in self.device.info.features:
            return {}
        return self._build(listings=True).listings()

    def _dispatch(self, grid: Grid, arguments: dict[str, Any]) -> None:
        if self._has_open_arrays:
            self._sized_for(arguments)._dispatch(grid, arguments)
            return
        device = self.device
        immediates = self._check(arguments)
        x, y, z = grid
        if not (x and y and z) and is_empty_work(grid, arguments):
            return
        most = self._most if self._share <= 1 else self._within_share(grid)
        whole = x <= most[0] and y <= most[1] and z <= most[2]
        if whole and self._binds_only_buffers and (regions := plain_regions(device, self._ports, arguments)):
            if x and y and z:
                used = (arguments[port.name]._memory for port in self._ports)
                run = RunPipeline(self._pipeline, regions, immediates, grid, self._label, share=self._share)
                device._run((run,), used)
            return
        call = self._call(arguments)
        if x and y and z:
            self._run(call, immediates, grid, None if whole else self._parts(grid, most))

    def _within_share(self, grid: Grid) -> Grid:
        """The largest part of the grid that one submission may hold. Outer axes are cut first."""
        most, excess = list(self._most), self._share
        for axis in 2, 1, 0:
            if excess > 1 and grid[axis]:
                length = max(int(grid[axis] / excess), 1)
                most[axis] = min(most[axis], length)
                excess *= length / grid[axis]
        return most[0], most[1], most[2]

    def _dispatch_indirectly(
        self, counts: DeviceArray, per_workgroup: Grid, arguments: dict[str, Any]
    ) -> None:
        if self._has_open_arrays:
            self._sized_for(arguments)._dispatch_indirectly(counts, per_workgroup, arguments)
            return
        immediates = self._check(arguments)
        self.device._check_owns("workgroups", counts.device, "an array")
        check_counts(counts)
        call = self._call(arguments)
        grid = indirect_grid(counts, per_workgroup)
        call.before.used.append(grid._memory)
        self._run(call, immediates, (0, 0, 0), None, grid._region)

    def _sized_for(self, arguments: dict[str, Any]) -> Kernel:
        """A pipeline fixes how long its arrays of descriptors are, so each choice needs a kernel."""
        check_names(self.shader, arguments)
        shader = descriptor_arrays.with_lengths(self.shader, arguments)
        sized = self.device._kernels.get_or_make(
            (shader, self._subgroup_size), lambda: Kernel(self.device, shader, None, self._subgroup_size)
        )
        return sized.named(self._label, share=self._share)

    def _check(self, arguments: dict[str, Any]) -> bytes:
        """Checks the device and the names, and gives the immediate's bytes.

        The value of an array of descriptors is also spread over its elements, as further arguments.
        """
        if fault := self.device._queue.fault:
            kind, reason = fault
            names = " on " + ", ".join(f"'{name}'" for name in arguments) if arguments else ""
            raise kind(f"cannot run '{self.shader.entry_point}'{names}: {reason}")
        if arguments.keys() != self._names:
            check_names(self.shader, arguments)
        for binding in self._descriptor_arrays:
            descriptor_arrays.spread(binding, arguments)
        if self._immediate is None:
            return b""
        binding, size = self._immediate
        return immediate_bytes(binding, size, arguments[binding.name])

    def _call(self, arguments: dict[str, Any]) -> Call:
        pairs = self.shader.sampled_pairs
        textures = texture_arguments(self.device, self._handles, arguments, pairs) if self._handles else ()
        return Call(self.device, self._ports, arguments, textures)

    def _run(
        self,
        call: Call,
        immediates: bytes,
        grid: Grid,
        parts: list[tuple[Grid, Grid]] | None,
        indirect: Region | None = None,
    ) -> None:
        device = self.device
        kernel = self._split if parts else self
        pipeline = kernel._pipeline
        bound_to = call.bind()
        regions = tuple(bound_to[port] for port in self._ports)
        images = call.bind_images()
        work = call.before
        printed: tuple[Region, ...] = ()
        if prints := kernel.shader.prints:
            lines = device.empty(prints.nbytes, np.uint8)
            printed = (lines._region,)
            work.used.append(lines._memory)
            work.commands.append(Clear(lines._region))
        for first, size in parts or [((0, 0, 0), grid)]:
            part = (work.add_uniform(device, struct.pack("<8I", *first, 0, *grid, 0)),) if parts else ()
            bound = (*regions, *part, *printed)
            share = self._share * math.prod(size) / math.prod(grid) if parts else self._share
            work.commands.append(
                RunPipeline(
                    pipeline, bound, immediates, size, self._label, any(first), images, indirect, share
                )
            )
        device._run(work.commands + call.after.commands, work.used + call.after.used)
        call.read_back()
        if prints:
            device._after_run(lambda: prints.report(lines.numpy()))

    def _build(self, **options: Any) -> Pipeline:
        from shaderir.vk_runtime.pipeline import Pipeline

        if self.shader.addressed:
            options["spare_address"] = self.device._context.spare_address
        return Pipeline(self.device._queue, self.shader, self._all_bindings, self._subgroup_size, **options)

    @cached_property
    def _pipeline(self) -> Pipeline:
        if self._original:
            return self._original._pipeline
        disk = self.device._disk
        shader = self.shader
        key = (
            self.device.info.key,
            sha256(shader.spirv).digest(),
            shader.entry_point,
            shader.specialization,
            self._subgroup_size,
            [binding.count for binding in self._all_bindings],  # Saved code is for one layout.
        )
        stored = disk.get(key) if disk else None
        pipeline = self._build(compiled=stored or b"")
        if disk and pipeline.compiled and pipeline.compiled != stored:
            disk.put(key, pipeline.compiled)
        pipeline.compiled = b""  # The driver has its own copy.
        return pipeline

    def _parts(self, grid: Grid, limits: Grid) -> list[tuple[Grid, Grid]]:
        """The first workgroup and the size of each part of a grid that is past the limits."""
        starts = [range(0, count, most) for count, most in zip(grid, limits, strict=True)]
        if self._recipe is None:
            obstacle = "a shader that is already compiled cannot be split, so give device.kernel the source"
        elif any(count * size > 1 << 32 for count, size in zip(grid, self.workgroup_size, strict=True)):
            obstacle = "their invocation ids would not fit in a u32"
        elif math.prod(map(len, starts)) > _MOST_PARTS:
            obstacle = f"they would take more than {_MOST_PARTS:,} parts"
        else:
            axes = [[(at, min(axis.step, axis.stop - at)) for at in axis] for axis in starts]
            return [((x, y, z), (w, h, d)) for (x, w), (y, h), (z, d) in itertools.product(*axes)]
        raise UnsupportedError(
            f"{grid} workgroups are past the device's {self._most} (maxComputeWorkGroupCount), and {obstacle}"
        )

    @cached_property
    def _split(self) -> Kernel:
        """This kernel compiled to run one part of a grid. One more uniform tells it which part."""
        if self._original:
            return self._original._split
        assert self._recipe is not None
        taken = {binding.binding for binding in self._all_bindings if binding.group == 0}
        free = (number for number in itertools.count() if number not in taken)
        _, number = itertools.islice(free, 2)  # lower-print runs first, and may take the lowest.
        part = Binding("grid part", 0, number, Space.UNIFORM, AccessMode.READ, Array(Vector(U32, 3), 2))
        source, options = self._recipe
        at = self._recipe.own_passes_end  # A user's pass may renumber bindings, and must not meet this one.
        splitting = "lower-print", ("split-grid", {"binding": number})
        passes = (*options.passes[:at], *splitting, *options.passes[at:])
        recipe, disk = Recipe(source, options._replace(passes=passes)), self.device._disk
        shader = recipe.find(disk) or recipe.compile(disk)
        return Kernel(self.device, shader, None, self._subgroup_size, [part])
