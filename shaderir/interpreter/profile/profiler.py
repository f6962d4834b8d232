"""The profiler's face: kernels whose dispatches return a profile, and change no array."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.core.options import Step, compile_options
from shaderir.host.bindings import Interface
from shaderir.host.grids import grid_for_threads, grid_of
from shaderir.interpreter.executable import Executable
from shaderir.interpreter.handles import checked_arguments
from shaderir.interpreter.kernel import pack_buffers, prepared_module
from shaderir.interpreter.profile.counters import Counters
from shaderir.interpreter.profile.model import Model
from shaderir.interpreter.profile.report import Profile
from shaderir.interpreter.run import Options, checked_max_steps
from shaderir.ir import Module

_POWERS_OF_TWO = {"lanes": (4, 128), "sector_bytes": (8, 4096), "banks": (1, 1024)}  # The least and most.


class ProfiledKernel:
    def __init__(self, interface: Interface, executable: Executable, counters: Counters, sample: int) -> None:
        self._interface, self._executable, self._counters, self._sample = (
            interface,
            executable,
            counters,
            sample,
        )
        self.bindings = interface.bindings
        self.workgroup_size = interface.workgroup_size

    def dispatch(self, workgroups: int | Sequence[int], /, **arguments: object) -> Profile:
        """Runs a sample of the workgroups on copies of the arrays."""
        grid, counters = grid_of(workgroups), self._counters
        buffers = pack_buffers(checked_arguments(self._interface, arguments).values())
        self._executable.add_print_buffer(buffers)
        counters.clear()
        sampled = 0
        for chosen, counters.weight in self._samples(math.prod(grid)):
            self._executable.run_some(grid, buffers, chosen, counters)
            sampled += len(chosen)
        return Profile(counters.counts, counters.model, math.prod(grid), sampled)

    def launch(self, threads: int | Sequence[int], /, **arguments: object) -> Profile:
        return self.dispatch(grid_for_threads(threads, self.workgroup_size), **arguments)

    def _samples(self, count: int) -> Iterator[tuple[Sequence[int], float]]:
        """Groups of workgroups, and how many each workgroup of the group stands for."""
        size = min(count, self._sample)
        if size == count or size < 3 or self._executable.waits_for_workgroups:
            yield range(size), count / size if size else 1
        else:
            yield [0, count - 1], 1  # Edges are often special, so these two stand only for themselves.
            others = np.random.default_rng(0).choice(count - 2, size - 2, replace=False) + 1
            yield sorted(others.tolist()), (count - 2) / (size - 2)


class Profiler:
    """Counts what a kernel would do on a GPU with so many lanes in a warp, bytes in a sector and banks.

    At most `sample` workgroups are run, and their counts are scaled up to the whole dispatch.
    """

    def __init__(
        self,
        *,
        lanes: int = 32,
        sector_bytes: int = 32,
        banks: int = 32,
        sample: int = 16,
        max_steps: int = 100_000,
    ) -> None:
        for (name, (least, most)), given in zip(
            _POWERS_OF_TWO.items(), (lanes, sector_bytes, banks), strict=True
        ):
            if not (
                isinstance(given, int | np.integer) and least <= given <= most and given.bit_count() == 1
            ):
                raise ArgumentError(f"{name} is a power of two from {least} to {most}, not {given!r}")
        if not isinstance(sample, int | np.integer) or sample < 1:
            raise ArgumentError(f"sample is a number of workgroups, 1 or more, not {sample!r}")
        self._model, self._sample = Model(int(lanes), int(sector_bytes), int(banks)), int(sample)
        self._max_steps = checked_max_steps(max_steps)

    def kernel(
        self,
        source: str | Module,
        entry_point: str | None = None,
        overrides: Mapping[str, float] | None = None,
        *,
        path: str = "<source>",
        passes: Sequence[Step] = (),
        **switches: Any,
    ) -> ProfiledKernel:
        """As `Interpreter.kernel`. Indices are clamped at no cost, and only the code as given is counted."""
        chosen = compile_options(entry_point, overrides, path, passes, **switches)
        module, interface = prepared_module(source, chosen, None, clamp_indices=False)
        counters = Counters(self._model._replace(lanes=interface.subgroup_size or self._model.lanes))
        options = Options(frozenset(["steps"]), counters.model.lanes, self._max_steps)
        executable = Executable(module, interface.workgroup_size, options, counters.step_for)
        return ProfiledKernel(interface, executable, counters, self._sample)
