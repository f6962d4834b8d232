"""`Interpreter` and its kernels, which have the same methods as a device and its kernels."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from shaderir import compiler, transforms
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.options import CompileOptions, Step, compile_options
from shaderir.core.types import Space
from shaderir.host.arrays import device_dtype, host_array
from shaderir.host.batches import note_upload, open_batch
from shaderir.host.bindings import Interface
from shaderir.host.grids import Grid, grid_for_threads, grid_of, is_empty_work
from shaderir.host.strides import shape_of
from shaderir.host.textures import sampler_state, texture_data
from shaderir.host.values import Bytes, HostValue, check_names
from shaderir.interpreter.arrays import InterpretedArray
from shaderir.interpreter.batches import InterpretedBatch, Work, run_or_record
from shaderir.interpreter.executable import Executable, Place
from shaderir.interpreter.handles import (
    HandleValue,
    InterpretedSampler,
    InterpretedTexture,
    checked_arguments,
)
from shaderir.interpreter.run import (
    ALL_CHECKS,
    DEFAULT_CHECKS,
    NO_CHECKS,
    Options,
    checked_max_steps,
    checked_subgroup_size,
)
from shaderir.interpreter.schedules import MOST_SCHEDULES
from shaderir.interpreter.variables import LEFTOVER
from shaderir.ir import Module, Var
from shaderir.transforms.interfaces import InterfaceKeeper

_Resident = InterpretedArray | InterpretedTexture


class InterpretedKernel:
    def __init__(self, interface: Interface, program: Executable, interpreter: object = None) -> None:
        self._interface = interface
        self._executable = program
        self.device = interpreter
        self._label = interface.entry_point
        self.bindings = interface.bindings
        self.workgroup_size = interface.workgroup_size

    def dispatch(self, workgroups: int | Sequence[int] | InterpretedArray, /, **arguments: object) -> None:
        """Runs to the end. If a check fails, the arrays are left as they were."""
        self._submit(workgroups, grid_of, arguments)

    def launch(self, threads: int | Sequence[int] | InterpretedArray, /, **arguments: object) -> None:
        """Dispatches the fewest workgroups that hold so many threads."""
        self._submit(threads, lambda counts: grid_for_threads(counts, self.workgroup_size), arguments)

    def named(self, label: str, *, share: float = 0) -> Self:
        """The same kernel, whose dispatches go by `label` in a batch's timings. `share` is for devices."""
        twin = copy.copy(self)
        twin._label = str(label)
        return twin

    def statistics(self) -> dict[str, int | float]:
        """There is no driver to give any."""
        return {}

    def listings(self) -> dict[str, str]:
        """There is no driver to give any."""
        return {}

    def _submit(self, counts: Any, to_grid: Callable[[Any], Grid], arguments: Mapping[str, object]) -> None:
        """The interpreter's own arrays and textures are read when the dispatch runs, and the host's now."""
        is_indirect = isinstance(counts, InterpretedArray)
        known_grid = None if is_indirect else to_grid(counts)
        if known_grid and is_empty_work(known_grid, arguments):
            check_names(self._interface, arguments)
            return
        values = checked_arguments(self._interface, arguments)
        resident = {name: one for name, one in arguments.items() if isinstance(one, _Resident)}
        for name, value in values.items():
            if value.binding.writable and name not in resident and open_batch(self.device):
                raise ArgumentError(
                    f"'{name}' is read_write, so in a batch it needs the interpreter's own array"
                )
        hosts = pack_buffers(value for name, value in values.items() if name not in resident)

        def run() -> None:
            buffers = hosts | pack_buffers(values[name] for name in resident)
            self._run(known_grid or to_grid(counts._data.tolist()), buffers)
            for value in values.values():
                if value.binding.writable:
                    value.unpack(buffers[value.binding.group, value.binding.binding])

        reads = [one._data for one in [*resident.values(), *[counts] * is_indirect]]
        writes = [one._data for name, one in resident.items() if values[name].binding.writable]
        run_or_record(self.device, Work(run, reads, writes, self._label))

    def _run(self, grid: Grid, buffers: dict[Place, Bytes]) -> None:
        printed = self._executable.add_print_buffer(buffers)
        try:
            self._executable.run(grid, buffers)
        except MemoryError as error:
            raise ArgumentError(f"the dispatch is too large to interpret: {error}") from None
        finally:
            if prints := self._executable.prints:
                prints.report(printed)

    def __repr__(self) -> str:
        return f"<InterpretedKernel {self._interface.entry_point}>"


def pack_buffers(values: Iterable[HostValue | HandleValue]) -> dict[Place, Bytes]:
    buffers: dict[Place, Bytes] = {}
    for value in values:
        place = value.binding.group, value.binding.binding
        buffers[place] = value.pack()
        if isinstance(value, HandleValue) and value.sampler:
            buffers[*place, "sampler"] = value.sampler.pack()
    return buffers


def prepared_module(
    source: str | Module, options: CompileOptions, subgroup_size: int | None, clamp_indices: bool
) -> tuple[Module, Interface]:
    """One compute entry point, with its overrides set and the caller's passes applied."""
    if isinstance(source, Interface):
        raise ArgumentError("the interpreter runs WGSL text or IR, not a compiled shader")
    compiler.check_passes(options)
    module, interface = compiler.specialize(source, options.entry_point, options.overrides, path=options.path)
    interface.check_runnable(subgroup_size)
    if options.passes and options.bounds_checks and clamp_indices:
        transforms.run(module, ["bounds-checks"])
    keeper = InterfaceKeeper(module)
    transforms.run(module, options.passes, after_each=keeper)
    interface = keeper.updated(interface)
    return module, interface


def _switches(checks: bool | Mapping[str, bool]) -> dict[str, bool]:
    """The checks that the caller has turned on or off."""
    known = sorted(ALL_CHECKS)
    if not isinstance(checks, Mapping):
        return {} if checks else dict(NO_CHECKS)
    for name in checks:
        if name not in known:
            hint = did_you_mean(str(name), known) or f"; there are: {', '.join(known)}"
            raise ArgumentError(f"there is no check {name!r}{hint}")
    return dict(checks)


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
        if not isinstance(schedules, int | np.integer) or not 0 <= schedules <= MOST_SCHEDULES:
            raise ArgumentError(f"schedules is a whole number from 0 to {MOST_SCHEDULES}, not {schedules!r}")
        self.host_visible = True
        self._switches = _switches(checks) | ({"nan": True} if find_nan else {})
        usual = DEFAULT_CHECKS | {"uninitialized"}  # Unless asked for, it covers only what nothing zeroes.
        self._options = Options(
            frozenset(kind for kind in ALL_CHECKS if self._switches.get(kind, kind in usual)),
            checked_subgroup_size(subgroup_size),
            checked_max_steps(max_steps),
            bool(keep_going),
            int(schedules),
            distrusts_zeroing=bool(self._switches.get("uninitialized")),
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
        chosen = compile_options(
            entry_point, overrides, path, passes, bounds_checks=bounds_checks, **switches
        )
        module, interface = prepared_module(
            source, chosen, subgroup_size, not self._switches.get("bounds", True)
        )
        if not chosen.zero_workgroup_memory:
            for var in module.root:
                if isinstance(var, Var) and var.type.space is Space.WORKGROUP:
                    var.unzeroed = True
        return InterpretedKernel(interface, Executable(module, interface.workgroup_size, options), self)

    def array(self, data: ArrayLike, dtype: DTypeLike | None = None) -> InterpretedArray:
        """A copy of anything that NumPy or DLPack can read from the CPU."""
        source = host_array(data, dtype)
        note_upload()
        return InterpretedArray(self, np.array(source, device_dtype(source.dtype), order="C"))

    borrow = array

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> InterpretedArray:
        """An array whose bytes are not zeros, so that code which counts on zeros shows its fault."""
        stored = device_dtype(dtype)
        data = np.empty(shape_of(shape, stored.itemsize), stored)
        data.reshape(-1).view(np.uint8)[:] = LEFTOVER
        return InterpretedArray(self, data)

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> InterpretedArray:
        array = self.empty(shape, dtype)
        run_or_record(self, Work(lambda: array._data.reshape(-1).view(np.uint8).fill(0), [], [array._data]))
        return array

    def batch(self, *, run: bool = True, timed: bool = False) -> InterpretedBatch:
        """As `Device.batch`."""
        return InterpretedBatch(self, run, timed)

    @property
    def recording(self) -> bool:
        """Whether this thread is inside a batch."""
        return open_batch(self) is not None

    def texture(
        self,
        data: ArrayLike | Sequence[ArrayLike],
        format: str | None = None,
        dimension: str = "2d",
        *,
        sample_count: int = 1,
    ) -> InterpretedTexture:
        """As `Device.texture`."""
        note_upload()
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
