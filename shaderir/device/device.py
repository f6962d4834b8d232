"""A Vulkan device, which makes kernels, arrays and batches."""

from __future__ import annotations

import gc
import logging
import math
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from shaderir.core.bounded_cache import BoundedCache
from shaderir.core.cache import cache_dir
from shaderir.core.errors import ArgumentError
from shaderir.core.layout import round_up
from shaderir.core.options import CompileOptions, Step, compile_options
from shaderir.core.target import OPTIONAL_FEATURES
from shaderir.device import foreign
from shaderir.device.array import DeviceArray
from shaderir.device.batch import Batch
from shaderir.device.cache import DiskCache
from shaderir.device.kernel import Kernel
from shaderir.device.recipe import Recipe
from shaderir.device.texture import DeviceSampler, DeviceTexture
from shaderir.host.arrays import device_dtype, host_array
from shaderir.host.batches import note_upload, open_batch
from shaderir.host.shader import Shader
from shaderir.host.strides import c_strides, shape_of
from shaderir.host.textures import SamplerState, sampler_state, texture_data
from shaderir.host.values import copier
from shaderir.vk_runtime.commands import Clear, Command
from shaderir.vk_runtime.driver_faults import workarounds_for
from shaderir.vk_runtime.info import DeviceInfo

if TYPE_CHECKING:
    from shaderir.ir import Module
    from shaderir.vk_runtime.memory import Allocation

_KEPT_KERNELS = _KEPT_SAMPLERS = 256
_PLAIN = (type(None), str, list, tuple, dict)
_log = logging.getLogger("shaderir")


class Device:
    """The best device, or the one that `selector` or SHADERIR_DEVICE names. Threads may share it.

    `staging` copies data in and out as on a discrete GPU, and `validation` turns the Khronos layer on; they
    default to SHADERIR_STAGING and SHADERIR_VALIDATION. `timeout` bounds every wait, in seconds.
    `cache=False` compiles every kernel anew.
    """

    def __init__(
        self,
        selector: int | str | None = None,
        *,
        staging: bool | None = None,
        validation: bool | None = None,
        timeout: float | None = None,
        cache: bool = True,
    ) -> None:
        from shaderir.vk_runtime.context import Context

        _free_dropped_devices()
        self._context = Context(
            selector,
            staging=_switch(staging, "SHADERIR_STAGING"),
            validation=_switch(validation, "SHADERIR_VALIDATION"),
            timeout=_seconds(timeout),
        )
        self._close = weakref.finalize(self, self._context.close)
        self._queue = self._context.queue
        self._disk = DiskCache(cache_dir() / "compiled") if cache else None
        self._kernels: BoundedCache[object, Kernel] = BoundedCache(_KEPT_KERNELS)
        self.info: DeviceInfo = self._context.info
        self.host_visible: bool = self._context.host_visible
        self.memo: dict[Any, Any] = {}  # For what libraries keep per device. Closing empties it.
        self._samplers: BoundedCache[SamplerState, DeviceSampler] = BoundedCache(_KEPT_SAMPLERS)
        self._own_kernels: dict[tuple[str, str], Kernel] = {}
        _droppable.add(self)
        _give_notices(self.info, self._context.devices)

    def kernel(
        self,
        source: str | Module | Shader | bytes | bytearray | memoryview,
        entry_point: str | None = None,
        overrides: Mapping[str, float] | None = None,
        *,
        path: str = "<source>",
        passes: Sequence[Step] = (),
        bounds_checks: bool = True,
        subgroup_size: int | None = None,
        **switches: Any,
    ) -> Kernel:
        """Compiles WGSL text or a module as `shaderir.compile` does.

        A compiled shader, or the bytes of a SPIR-V module, are run as they are.
        """
        self._queue.check_usable()
        if isinstance(source, (bytearray, memoryview)):
            source = bytes(source)
        # A repeated call is answered before its arguments are checked, if their `repr` says all about them.
        key = None
        if isinstance(source, (str, bytes)) and type(passes) in _PLAIN and type(overrides) in _PLAIN:
            key = source, repr((entry_point, overrides, path, passes, bounds_checks, subgroup_size, switches))
            if kernel := self._kernels.get(key):
                return kernel
        if isinstance(subgroup_size, np.integer):
            subgroup_size = int(subgroup_size)
        if not isinstance(subgroup_size, int | None):
            raise ArgumentError(f"subgroup_size is one of {self.info.subgroup_sizes}, not {subgroup_size!r}")
        options = compile_options(
            entry_point, overrides, path, passes, bounds_checks=bounds_checks, **switches
        )
        kernel, is_cacheable = self._new_kernel(source, options, subgroup_size)
        return self._kernels.put(key, kernel) if key and self._disk and is_cacheable else kernel

    def _new_kernel(
        self, source: str | Module | Shader | bytes, options: CompileOptions, subgroup_size: int | None
    ) -> tuple[Kernel, bool]:
        """The kernel, and whether the same arguments would always give the same one."""
        if isinstance(source, Shader):
            _check_no_options(source, options)
            return Kernel(self, source, None, subgroup_size), True
        if isinstance(source, bytes):
            # A feature that the device lacks is the more useful error, so that is checked before validation.
            kernel = Kernel(self, foreign.describe(source, options), None, subgroup_size)
            foreign.validate(kernel.shader, self.info, options.path)
            return kernel, True
        offered = tuple(name for name in OPTIONAL_FEATURES if name in self.info.features)
        options = options._replace(device_features=offered, workarounds=workarounds_for(self.info))
        recipe = Recipe(source.clone() if hasattr(source, "clone") else source, options)
        if stored := recipe.find(self._disk):
            return Kernel(self, stored, recipe, subgroup_size), True
        return Kernel(self, recipe.compile(self._disk), recipe, subgroup_size), recipe.is_cacheable

    def array(self, data: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
        """A copy, on the device, of anything that NumPy or DLPack can read from the CPU."""
        source = host_array(data, dtype)
        stored = device_dtype(source.dtype)
        note_upload()
        return self._wrap(self._context.upload(source.nbytes, copier(source, stored)), source.shape, stored)

    def borrow(self, data: ArrayLike) -> DeviceArray:
        """As `array`, but a CPU driver may share the memory: leave `data` alone until the work is done."""
        source = host_array(data, None)
        stored = device_dtype(source.dtype)
        note_upload()
        if stored == source.dtype and (memory := self._context.borrow(source)):
            return self._wrap(memory, source.shape, stored)
        return self.array(source)

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        """An array whose contents are whatever the memory last held."""
        stored = device_dtype(dtype)
        sizes = shape_of(shape, stored.itemsize)
        while stored.subdtype:
            stored, sizes = stored.subdtype[0], sizes + stored.shape
        return self._wrap(self._context.pool.allocate(math.prod(sizes) * stored.itemsize), sizes, stored)

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        array = self.empty(shape, dtype)
        if array.nbytes:
            self._run([Clear((array._memory.slot, 0, round_up(array.nbytes, 4)))], [array._memory])
        return array

    def texture(
        self,
        data: ArrayLike | Sequence[ArrayLike],
        format: str | None = None,
        dimension: str = "2d",
        *,
        sample_count: int = 1,
    ) -> DeviceTexture:
        """A copy of an array of shape (..., height, width, channels), or of a list of them, the mip levels.

        `format` and `dimension` go by WebGPU's names. With no format, the dtype and channels decide.
        """
        layout, levels = texture_data(data, format, dimension, sample_count)
        texture = DeviceTexture(self, layout)
        texture._fill(levels)
        return texture

    def sampler(self, **settings: Any) -> DeviceSampler:
        """Takes the fields of WebGPU's sampler descriptor, such as `mag_filter`, with its defaults."""
        self._queue.check_usable()
        state = sampler_state(settings)
        return self._samplers.get_or_make(state, lambda: DeviceSampler(self, state))

    def batch(self, *, run: bool = True, timed: bool = False) -> Batch:
        """In a `with` block, gathers this thread's work into one submission, sent at the end if `run`."""
        return Batch(self, run, timed)

    @property
    def recording(self) -> bool:
        """Whether this thread is inside a batch."""
        return open_batch(self) is not None

    def wait(self, timeout: float | None = None) -> None:
        """Returns when all the work submitted so far is done."""
        self._queue.wait(self._queue.submitted, _seconds(timeout))

    def close(self) -> None:
        """Waits for the work in flight and frees everything. This also happens at exit."""
        self.memo.clear()
        self._kernels.clear()
        self._own_kernels.clear()
        self._samplers.clear()
        _droppable.discard(self)
        self._close()
        if self._disk:
            self._disk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Device {self.info.index}: {self.info.summary}>"

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(
            "a device and its kernels and arrays belong to one process, and cannot be pickled; "
            "send shaderir.compile's shader and NumPy arrays, and open a device there"
        )

    def _own_kernel(self, source: str, entry_point: str, path: str) -> Kernel:
        """One of the runtime's few kernels, which guard their own indices. Even `cache=False` keeps it."""
        key = source, entry_point
        if key not in self._own_kernels:
            self._own_kernels[key] = self.kernel(source, entry_point, path=path, bounds_checks=False)
        return self._own_kernels[key]

    def _check_owns(self, name: str, owner: Device, what: str) -> None:
        if owner is not self:
            state = "a closed" if owner._queue.fault else "another"
            raise ArgumentError(f"'{name}' is {what} of {state} device, not of this kernel's")

    def _wrap(self, memory: Allocation, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DeviceArray:
        return DeviceArray(self, memory, shape, dtype, c_strides(shape, dtype.itemsize), 0, True)

    def _run(self, commands: Sequence[Command], used: Iterable[object]) -> None:
        """Submits the commands, or adds them to this thread's batch."""
        if (batch := open_batch(self)) is None:
            self._context.run(tuple(commands))
        else:
            batch._add(commands, used)

    def _after_run(self, action: Callable[[], None]) -> None:
        """Acts now, or after each run of this thread's batch."""
        if (batch := open_batch(self)) is None:
            action()
        else:
            batch._afterwards.append(action)


_droppable: weakref.WeakSet[Device] = weakref.WeakSet()  # The open devices, but for the default one.


def _free_dropped_devices() -> None:
    """A device and the kernels that it keeps refer to each other, so only the cycle collector can free it.

    The collector knows nothing of the driver's memory and may not run for long, so opening a device runs it.
    """
    if _droppable:
        gc.collect()


def _check_no_options(shader: Shader, options: CompileOptions) -> None:
    harmless = CompileOptions(options.entry_point, options.overrides, options.path)
    if options != harmless or options.overrides or options.entry_point not in (None, shader.entry_point):
        raise ArgumentError("this shader is already compiled; give its options to shaderir.compile")


def _switch(given: bool | None, variable: str) -> bool:
    if given is not None:
        return given
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no", "off")


def _seconds(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    if not (isinstance(timeout, int | float | np.integer | np.floating) and timeout >= 0):
        raise ArgumentError(f"a timeout is a number of seconds, 0 or more, not {timeout!r}")
    return float(timeout)


def _give_notices(chosen: DeviceInfo, devices: Sequence[DeviceInfo]) -> None:
    if all(device.is_cpu for device in devices):
        _say_once("shaderir: found no GPU, so kernels run on a CPU driver, which is far slower")
    if chosen.loop_limit:
        _say_once(
            f"shaderir: warning: {chosen.driver} ({chosen.driver_version}) may silently end a shader's loops "
            f"after {chosen.loop_limit:,} iterations; Mesa 26.2 does not"
        )


@cache
def _say_once(message: str) -> None:
    _log.warning(message)


def list_devices() -> list[DeviceInfo]:
    """Every usable device, none of them opened."""
    from shaderir.vk_runtime.context import describe_devices

    return describe_devices()


_defaults: dict[int, Device] = {}  # By process, so that a forked child opens its own.
_opening: dict[int, threading.Lock] = {}


def default_device() -> Device:
    """What operators use for NumPy arrays. It is opened on first use, and again once closed or lost."""
    process = os.getpid()
    device = _defaults.get(process)
    if device is None or device._queue.fault:
        with _opening.setdefault(process, threading.Lock()):
            if _defaults.get(process) is device:
                _defaults[process] = Device()
                _droppable.discard(_defaults[process])
    return _defaults[process]
