"""Runs a plan on a device: on arrays that the caller gives, or again and again on kept memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from shaderir.device import Device, DeviceArray, Kernel
from shaderir.ops.planner import VECTOR_BYTES
from shaderir.ops.plans import Dispatch, Plan, Role
from shaderir.ops.tensors import Tensor, ceil_div

NumPyArray: TypeAlias = np.ndarray[Any, Any]
Memory: TypeAlias = dict[int, DeviceArray]  # The bytes behind each buffer of a plan.


class Step(NamedTuple):
    """A dispatch with its kernel built."""

    kernel: Kernel
    dispatch: Dispatch

    def run(self, memory: Memory) -> None:
        dispatch = self.dispatch
        arguments: dict[str, Any] = {} if dispatch.params is None else {"params": dispatch.params}
        for name, buffer, start, stop, _ in dispatch.windows:
            whole = memory[buffer]
            arguments[name] = whole if not start and stop >= whole.nbytes else whole[start:stop]
        self.kernel.dispatch(dispatch.workgroups, **arguments)


class Executable:
    """A plan with its kernels built for one device."""

    def __init__(self, plan: Plan, device: Device) -> None:
        self.plan, self.device = plan, device
        self.setup = [_build(dispatch, device) for dispatch in plan.setup]
        self.steps = [_build(dispatch, device) for dispatch in plan.dispatches]

    def submit(self, memory: Memory) -> None:
        """Runs the dispatches, or adds them to the open batch. `memory` holds all but the temporaries."""
        if len(self.steps) == 1 and not self.plan.block_of:
            self.steps[0].run(memory)
        else:
            self.submit_with(memory | self.temporaries())

    def submit_with(self, memory: Memory) -> None:
        """The same, where `memory` holds the temporaries too."""
        with self.device.batch():
            for step in self.steps:
                step.run(memory)

    def temporaries(self) -> Memory:
        """Submissions run in order, so any number of them can share these."""
        blocks = [allocate(self.device, size) for size in self.plan.block_sizes]
        return {buffer: blocks[block] for buffer, block in self.plan.block_of.items()}

    def results(self) -> list[DeviceArray]:
        return [self.device.empty(tensor.shape, tensor.dtype) for tensor in self.plan.results]


class Replay:
    """One recorded submission, with memory of its own for inputs and results. For one thread at a time.

    `inputs` are the plan's input tensors, and `kept` the memory of its constants and temporaries.
    """

    def __init__(self, executable: Executable, inputs: Sequence[Tensor], kept: Memory) -> None:
        plan, device = executable.plan, executable.device
        memory = dict(kept)
        for index, buffer in enumerate(plan.buffers):
            if buffer.role in (Role.INPUT, Role.OUTPUT):
                memory[index] = allocate(device, buffer.nbytes)
        with device.batch(run=False) as self.batch:
            executable.submit_with(memory)
        self.inputs = [typed(memory[tensor.buffer], tensor) for tensor in inputs]
        self.results = [typed(memory[tensor.buffer], tensor) for tensor in plan.results]
        self._tensors = inputs
        self._mapped = device.host_visible
        self._input_views = [
            _host_view(x, t) for x, t in zip(self.inputs, inputs, strict=True) if self._mapped
        ]
        self._result_views = [x.numpy(copy=False) for x in self.results if self._mapped]

    def __call__(self, arrays: Iterable[NumPyArray]) -> list[NumPyArray]:
        """Runs on NumPy arrays and waits. No earlier run may be in flight."""
        if not self._mapped:
            for target, tensor, array in zip(self.inputs, self._tensors, arrays, strict=True):
                target.write(stored(array, tensor).reshape(target.shape))
            self.batch.run()
            return [result.numpy() for result in self.results]
        for view, array in zip(self._input_views, arrays, strict=True):
            view[...] = array
        self.batch.run()
        self.batch.wait()
        return [view.copy() for view in self._result_views]


def allocate(device: Device, nbytes: int) -> DeviceArray:
    """Bytes for a buffer, in whole vectors."""
    return device.empty((ceil_div(max(nbytes, 1), VECTOR_BYTES) * VECTOR_BYTES,), np.uint8)


def bytes_of(array: DeviceArray) -> DeviceArray:
    """The memory of a contiguous array."""
    return array.span().view(np.uint8)


def typed(memory: DeviceArray, tensor: Tensor) -> DeviceArray:
    """The elements of a tensor that has no gaps: in its shape if it is contiguous, else as they lie."""
    flat = memory[: tensor.extent * tensor.dtype.itemsize].view(tensor.dtype)
    return flat.reshape(tensor.shape) if tensor.contiguous or not tensor.size else flat


def stored(array: NumPyArray, tensor: Tensor) -> NumPyArray:
    """The array's elements as the tensor lays them out. Only gaps or a foreign byte order cost a copy."""
    if not tensor.contiguous:
        array = array[tuple(slice(None if stride else 1) for stride in tensor.strides)]
        array = array.transpose(sorted(range(array.ndim), key=lambda axis: -tensor.strides[axis]))
    return np.ascontiguousarray(array, tensor.dtype).reshape(-1)


def _host_view(array: DeviceArray, tensor: Tensor) -> NumPyArray:
    view = array.numpy(copy=False)
    if view.shape == tensor.shape:
        return view
    return as_strided(view, tensor.shape, [stride * view.itemsize for stride in tensor.strides])


def _build(dispatch: Dispatch, device: Device) -> Step:
    program = dispatch.program
    kernel = device.kernel(
        program.source,
        program.entry_point,
        dict(program.overrides),
        path=f"{program.name}.wgsl",
        passes=program.passes,
        bounds_checks=program.bounds_checks,
        subgroup_size=dispatch.subgroup_size,
    )
    return Step(kernel, dispatch)
