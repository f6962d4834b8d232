"""Runs on NumPy arrays with no work for each dispatch: copy in, submit a recording, copy out."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from numpy.lib.stride_tricks import as_strided

from shaderir.device import Device, DeviceArray
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.plan.plan import Plan
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.binding import Memory, allocate, packed


class Replay:
    """One recorded submission, with memory of its own for inputs and results. For one thread at a time."""

    def __init__(self, plan: Plan, device: Device, submit: Callable[[Memory], None]) -> None:
        """`submit` dispatches the plan, given the memory of its inputs and results."""
        buffers = [tensor.buffer for tensor in (*plan.inputs, *plan.results)]
        memory = {buffer: allocate(device, plan.buffers[buffer].nbytes) for buffer in buffers}
        with device.batch(run=False) as self._batch:
            submit(memory)
        self._tensors = plan.inputs
        self._inputs = [_elements(memory[tensor.buffer], tensor) for tensor in plan.inputs]
        self._results = [_elements(memory[tensor.buffer], tensor) for tensor in plan.results]
        self._mapped = device.host_visible
        if self._mapped:
            self._input_views = list(map(_host_view, self._inputs, plan.inputs))
            self._result_views = [result.numpy(copy=False) for result in self._results]

    def __call__(self, arrays: Iterable[NumPyArray]) -> list[NumPyArray]:
        """Runs on the arrays and waits. No earlier run may be in flight."""
        if not self._mapped:
            for target, tensor, array in zip(self._inputs, self._tensors, arrays, strict=True):
                target.write(packed(array, tensor).reshape(target.shape))
            self._batch.run()
            return [result.numpy() for result in self._results]
        for view, array in zip(self._input_views, arrays, strict=True):
            view[...] = array
        self._batch.run()
        self._batch.wait()
        return [view.copy() for view in self._result_views]


def _elements(memory: DeviceArray, tensor: Tensor) -> DeviceArray:
    """The elements of a tensor that has no gaps: in its shape if it is contiguous, else as they lie."""
    flat = memory[: tensor.extent * tensor.dtype.itemsize].view(tensor.dtype)
    return flat.reshape(tensor.shape) if tensor.contiguous else flat


def _host_view(array: DeviceArray, tensor: Tensor) -> NumPyArray:
    view = array.numpy(copy=False)
    if view.shape == tensor.shape:
        return view
    return as_strided(view, tensor.shape, [stride * view.itemsize for stride in tensor.strides])
