"""The interpreter's face, which is that of a device."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shaderir import compiler, transforms
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.options import Step, compile_options
from shaderir.core.types import Space
from shaderir.host.bindings import Interface
from shaderir.host.faults import Kind
from shaderir.host.grids import grid_for_threads, grid_of
from shaderir.host.textures import sampler_state, texture_data
from shaderir.interpreter.executable import Executable, Place
from shaderir.interpreter.handles import (
    HandleValue,
    InterpretedSampler,
    InterpretedTexture,
    checked_arguments,
)
from shaderir.interpreter.run import DEFAULT_CHECKS, OPTIONAL_CHECKS, Options, checked_subgroup_size
from shaderir.interpreter.schedules import MOST_SCHEDULES
from shaderir.ir import Module, Var


class InterpretedKernel:
    def __init__(self, interface: Interface, program: Executable) -> None:
        self._interface = interface
        self._executable = program
        self.bindings = interface.bindings
        self.workgroup_size = interface.workgroup_size

    def dispatch(self, workgroups: int | Sequence[int], /, **arguments: object) -> None:
        """Runs to the end. If a check fails, the arrays are left as they were."""
        grid, values = grid_of(workgroups), checked_arguments(self._interface, arguments)
        places = {binding.name: (binding.group, binding.binding) for binding in self.bindings}
        buffers: dict[Place, Any] = {places[name]: value.pack() for name, value in values.items()}
        for name, value in values.items():
            if isinstance(value, HandleValue) and value.sampler:
                buffers[*places[name], "sampler"] = value.sampler.pack()
        printed = self._executable.add_print_buffer(buffers)
        try:
            self._executable.run(grid, buffers)
        except MemoryError as error:
            raise ArgumentError(f"the dispatch is too large to interpret: {error}") from None
        finally:
            if prints := self._executable.prints:
                prints.report(printed)
        for name, value in values.items():
            if value.binding.writable:
                value.unpack(buffers[places[name]])

    def launch(self, threads: int | Sequence[int], /, **arguments: object) -> None:
        """Dispatches the fewest workgroups that hold so many threads."""
        self.dispatch(grid_for_threads(threads, self.workgroup_size), **arguments)

    def __repr__(self) -> str:
        return f"<InterpretedKernel {self._interface.entry_point}>"


def _switches(checks: bool | Mapping[str, bool]) -> dict[str, bool]:
    """The checks that the caller has turned on or off."""
    known = sorted(DEFAULT_CHECKS | OPTIONAL_CHECKS)
    if not isinstance(checks, Mapping):
        return {} if checks else dict.fromkeys(known, False)
    for name in checks:
        if name not in known:
            hint = did_you_mean(str(name), known) or f"; there are: {', '.join(known)}"
            raise ArgumentError(f"there is no check {name!r}{hint}")
    return dict(checks)


def _checks_for(module: Module, switches: Mapping[str, bool]) -> frozenset[Kind]:
    """WGSL zeroes workgroup memory, so reads of it are checked by default only if it is unzeroed."""
    variables = [var for var in module.root if isinstance(var, Var) and var.type.space is Space.WORKGROUP]
    defaults = DEFAULT_CHECKS | ({"uninitialized"} if any(var.unzeroed for var in variables) else set())
    return frozenset(
        kind for kind in DEFAULT_CHECKS | OPTIONAL_CHECKS if switches.get(kind, kind in defaults)
    )


class Interpreter:
    """Runs kernels on NumPy arrays as a `Device` does, on the CPU and with no Vulkan.

    With `checks`, an index out of range, a data race, a read from an inactive subgroup lane, or more than
    `max_steps` loop iterations in one invocation raises CheckError. With `find_nan`, so does the first NaN
    or infinity that an operation produces. A mapping such as `{"race": False}` switches single checks.
    `keep_going` lists every distinct fault, and `schedules` also runs each dispatch in so many other orders.
    """

    def __init__(
        self,
        checks: bool | Mapping[str, bool] = True,
        *,
        subgroup_size: int = 8,
        max_steps: int = 100_000,
        find_nan: bool = False,
        keep_going: bool = False,
        schedules: int = 0,
    ) -> None:
        if not isinstance(max_steps, int | np.integer) or not 0 < max_steps < 1 << 62:
            raise ArgumentError(
                f"max_steps is a whole number of loop iterations, 1 or more, not {max_steps!r}"
            )
        if not isinstance(schedules, int | np.integer) or not 0 <= schedules <= MOST_SCHEDULES:
            raise ArgumentError(f"schedules is a whole number from 0 to {MOST_SCHEDULES}, not {schedules!r}")
        self._switches = _switches(checks) | ({"nan": True} if find_nan else {})
        self._options = Options(
            frozenset(), checked_subgroup_size(subgroup_size), max_steps, bool(keep_going), int(schedules)
        )

    def kernel(
        self,
        source: str | Module,
        entry_point: str | None = None,
        overrides: Mapping[str, float] | None = None,
        *,
        path: str = "<source>",
        passes: Sequence[Step] = (),
        bounds_checks: bool = True,
        subgroup_size: int | None = None,
        **switches: Any,
    ) -> InterpretedKernel:
        """From WGSL text, or from a module before or after any pass, which is left unchanged.

        As on a device, `passes` come after `bounds_checks`; but that pass is left out while checks are on.
        """
        options = self._options
        if subgroup_size is not None:
            options = options._replace(subgroup_size=checked_subgroup_size(subgroup_size))
        if isinstance(source, Interface):
            raise ArgumentError("the interpreter runs WGSL text or IR, not a compiled shader")
        chosen = compile_options(
            entry_point, overrides, path, passes, bounds_checks=bounds_checks, **switches
        )
        compiler.check_passes(chosen)
        module, interface = compiler.specialize(
            source, chosen.entry_point, chosen.overrides, path=chosen.path
        )
        interface.check_runnable(subgroup_size)
        if chosen.passes and chosen.bounds_checks and not self._switches.get("bounds", True):
            transforms.run(module, ["bounds-checks"])
        transforms.run(module, chosen.passes)
        options = options._replace(checks=_checks_for(module, self._switches))
        return InterpretedKernel(interface, Executable(module, interface.workgroup_size, options))

    def texture(
        self,
        data: ArrayLike | Sequence[ArrayLike],
        format: str | None = None,
        dimension: str = "2d",
        *,
        sample_count: int = 1,
    ) -> InterpretedTexture:
        """As `Device.texture`."""
        return InterpretedTexture(*texture_data(data, format, dimension, sample_count))

    def sampler(self, **settings: Any) -> InterpretedSampler:
        """As `Device.sampler`."""
        return InterpretedSampler(sampler_state(settings))

    def wait(self, timeout: float | None = None) -> None:
        """Every dispatch has ended when it returns; this lets an interpreter stand in for a device."""

    def close(self) -> None:
        """There is nothing to release."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
