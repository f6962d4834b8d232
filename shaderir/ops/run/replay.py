"""Runs on NumPy arrays with no work for each dispatch: copy in, submit a recording, copy out."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from numpy.lib.stride_tricks import as_strided

from shaderir.device import Device, DeviceArray
from shaderir.device.mirror import Mirror
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.plan.plan import Plan
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.binding import Memory, allocate


class Replay:
    """One recorded submission, with memory of its own for inputs and results. For one thread at a time."""

    def __init__(self, plan: Plan, device: Device, submit: Callable[[Memory], None]) -> None:
        """`submit` dispatches the plan, given the memory of its inputs and results."""
        buffers = [tensor.buffer for tensor in (*plan.inputs, *plan.results)]
        memory = {buffer: allocate(device, plan.buffers[buffer].nbytes) for buffer in buffers}
        self._inputs = [Mirror(_elements(memory[tensor.buffer], tensor)) for tensor in plan.inputs]
        self._results = [Mirror(_elements(memory[tensor.buffer], tensor)) for tensor in plan.results]
        self._input_views = [_host_view(*pair) for pair in zip(self._inputs, plan.inputs, strict=True)]
        self._is_staged = not device.host_visible
        with device.batch(run=False) as self._batch:
            for mirror in self._inputs:
                mirror.record_upload()
            submit(memory)
            for mirror in self._results:
                mirror.record_download()

    def __call__(self, arrays: Iterable[NumPyArray]) -> list[NumPyArray]:
        """Runs on the arrays and waits. No earlier run may be in flight."""
        for view, array in zip(self._input_views, arrays, strict=True):
            view[...] = array
        if self._is_staged:
            for mirror in self._inputs:
                mirror.after_writing()
        self._batch.run()
        self._batch.wait()
        if self._is_staged:
            for mirror in self._results:
                mirror.before_reading()
        return [mirror.values.copy() for mirror in self._results]


def _elements(memory: DeviceArray, tensor: Tensor) -> DeviceArray:
    """The elements of a tensor that has no gaps: in its shape if it is contiguous, else as they lie."""
    flat = memory[: tensor.extent * tensor.dtype.itemsize].view(tensor.dtype)
    return flat.reshape(tensor.shape) if tensor.contiguous else flat


def _host_view(mirror: Mirror, tensor: Tensor) -> NumPyArray:
    view = mirror.values
    if view.shape == tensor.shape:
        return view
    return as_strided(view, tensor.shape, [stride * view.itemsize for stride in tensor.strides])
