"""Runs an operator's plan in the interpreter, which finds races and stray indices."""

import numpy as np

import shaderir
from shaderir import ops


def interpreted(name, *arrays, subgroup_size=32, **attributes):
    """The first result of `ops.name` on contiguous arrays."""
    plan = ops.explain(getattr(ops, name), *arrays, **attributes)
    memory = [np.full(buffer.nbytes + 16, 0xFF, np.uint8) for buffer in plan.buffers]
    for tensor, array in zip(plan.inputs, [x for x in arrays if x is not None], strict=True):
        memory[tensor.buffer][: array.nbytes] = array.reshape(-1).view(np.uint8)
    interpreter = shaderir.Interpreter(subgroup_size=subgroup_size)
    for step in plan.dispatches:
        bound = {window.name: memory[window.buffer][window.start : window.stop] for window in step.windows}
        kernel = interpreter.kernel(step.wgsl, entry_point=step.kernel.entry_point)
        kernel.dispatch(step.workgroups, params=step.params, **bound)
    result = plan.results[0]
    return (
        memory[result.buffer][: result.size * result.dtype.itemsize].view(result.dtype).reshape(result.shape)
    )
