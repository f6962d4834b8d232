"""A plan with its kernels built for one device. Eager calls and graphs both run through this."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import cached_property
from itertools import zip_longest
from typing import Any

from shaderir.core.bounded_cache import BoundedCache
from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray, Kernel
from shaderir.device.routine import Routine
from shaderir.ops.arguments import Array, NumPyArray
from shaderir.ops.kernels.map import WIDE
from shaderir.ops.plan.plan import Dispatch, Plan
from shaderir.ops.run.binding import Memory, allocate, memory_of, packed, placed, tables_of
from shaderir.ops.run.faults import Faults
from shaderir.ops.run.replay import Replay

_KEPT_KERNELS = 1024
# Wraps the dispatches whose kernels are about to be built. The command line puts a progress bar here.
compile_progress = ContextVar[Callable[[Sequence[Dispatch]], Iterable[Dispatch]]](
    "compile_progress", default=iter
)


class Executable:
    """Threads may share one. `constants` is the memory of the constant buffers that the dispatches read.

    With `keeps_memory` it holds on to its temporaries, and records its submission once. Without, each
    run takes its memory from the device's pool and gives it back.
    """

    def __init__(self, plan: Plan, device: Device, constants: Memory, keeps_memory: bool) -> None:
        self.plan, self.device = plan, device
        self.kernels = kernels_for(plan.dispatches, device)
        # A plan with no setup, such as an eager call's, counts no table among its constants.
        tables = {i: device.array(table) for i, table in tables_of(plan).items() if i not in plan.constants}
        self._constants, self._keeps_memory = constants | tables, keeps_memory
        self._faults = Faults(plan)
        needs_memory = plan.temporaries.places or self._constants or self._faults.buffers
        self._is_one_dispatch = len(self.kernels) == 1 and not needs_memory
        self._routine = Routine(device)
        self._replay: Replay | None = None
        self._replaying = threading.Lock()

    def on_host(self, arrays: Sequence[Any]) -> list[NumPyArray]:
        """Runs on a NumPy array for each of the plan's inputs, and waits for the results."""
        if self.device.recording:
            raise ArgumentError("a NumPy result cannot be read inside a batch; pass device arrays")
        if not self._keeps_memory:
            return [result.numpy() for result in self.on_device(arrays, borrow=True)]
        with self._replaying:
            # The replay is put back only after a whole run. One that Ctrl-C interrupted may still be
            # in flight, so its memory must not be written again.
            replay, self._replay = self._replay, None
            replay = replay or Replay(self.plan, self.device, self._submit)
            results = replay(arrays)
            self._replay = replay
        return results

    def on_device(
        self, arrays: Sequence[Array], targets: Sequence[DeviceArray | None] = (), borrow: bool = False
    ) -> list[DeviceArray]:
        """Submits the work, or adds it to the open batch, and waits only to check indices.

        A device array must have the strides of its input tensor. A result goes to its target where
        there is one, which is contiguous, aligned and apart from every other array. With `borrow`, the
        caller leaves its NumPy arrays alone until the work is done, so they need not be copied.
        """
        device, plan = self.device, self.plan
        upload = device.borrow if borrow else device.array
        inputs = [
            x if isinstance(x, DeviceArray) else upload(packed(x, tensor))
            for x, tensor in zip(arrays, plan.inputs, strict=True)
        ]
        results = [
            device.empty(tensor.shape, tensor.dtype) if target is None else target
            for tensor, target in zip_longest(plan.results, targets)
        ]

        def submit() -> None:
            memory = {}
            for tensor, array in zip(plan.inputs + plan.results, inputs + results, strict=True):
                memory[tensor.buffer] = memory_of(array, tensor)
            self._submit(memory)

        if self._keeps_memory and not self._is_one_dispatch:
            self._routine.run(inputs + results, submit)
        else:
            submit()
        return results

    def _submit(self, memory: Memory) -> None:
        """`memory` holds the inputs and the results."""
        if self._is_one_dispatch:
            run_dispatch(self.kernels[0], self.plan.dispatches[0], memory)
            return
        blocks = self._kept_blocks if self._keeps_memory else self._blocks()
        memory = memory | self._constants | placed(self.plan.temporaries, memory | blocks)
        with self.device.batch():
            memory |= self._faults.watch(self.device)
            for kernel, dispatch in zip(self.kernels, self.plan.dispatches, strict=True):
                run_dispatch(kernel, dispatch, memory)

    @cached_property
    def _kept_blocks(self) -> Memory:
        """Submissions run in order, so any number of them can share these."""
        return self._blocks()

    def _blocks(self) -> Memory:
        sizes = self.plan.temporaries.block_sizes
        return {block: allocate(self.device, size) for block, size in sizes.items()}


def kernels_for(dispatches: Sequence[Dispatch], device: Device) -> list[Kernel]:
    return [kernel_for(dispatch, device) for dispatch in compile_progress.get()(dispatches)]


def kernel_for(dispatch: Dispatch, device: Device) -> Kernel:
    """The dispatch's kernel, under the name that timings show."""
    source = dispatch.kernel
    kernels: BoundedCache[Any, Kernel] = device_cache(device, __name__, _KEPT_KERNELS)
    key = source, dispatch.subgroup_size, dispatch.nodes, dispatch.share
    found = kernels.get(key)
    if found is None:
        kernel = device.kernel(
            source.wgsl,
            source.entry_point,
            dict(source.overrides),
            path=f"{source.name}.wgsl",
            passes=source.passes,
            bounds_checks=source.bounds_checks,
            zero_workgroup_memory=source.zero_workgroup_memory,
            subgroup_size=dispatch.subgroup_size,
            ieee_floats=True,
        )
        found = kernels.put(key, kernel.named(dispatch.label, share=dispatch.share))
    return found


def run_dispatch(kernel: Kernel, dispatch: Dispatch, memory: Memory) -> None:
    arguments: dict[str, Any] = {} if dispatch.params is None else {"params": dispatch.params}
    for name, buffer, start, stop, _ in dispatch.windows:
        whole = memory[buffer]
        if whole.nbytes % WIDE and stop > whole.nbytes and _holds_vectors(kernel, name):
            stop = whole.nbytes - whole.nbytes % WIDE  # Bytes may not end within a vec4<u8>.
        arguments[name] = whole if not start and stop >= whole.nbytes else whole[start:stop]
    kernel.dispatch(dispatch.workgroups, **arguments)


def _holds_vectors(kernel: Kernel, name: str) -> bool:
    return any(binding.name == name and binding.dtype.shape == (WIDE,) for binding in kernel.bindings)


def device_cache(device: Device, name: str, capacity: int) -> BoundedCache[Any, Any]:
    """The device's cache of that name, which closing the device empties."""
    cache: BoundedCache[Any, Any] | None = device.memo.get(name)
    if cache is None:
        cache = device.memo.setdefault(name, BoundedCache(capacity))
    return cache
