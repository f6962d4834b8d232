"""A user's WGSL shader as the Vulkan implementation of an operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.core.layout import runtime_array
from shaderir.core.types import Space
from shaderir.host.bindings import Binding
from shaderir.host.grids import grid_for_threads
from shaderir.host.values import HostValue
from shaderir.ops.arguments import listed
from shaderir.ops.definition import Result, Spec, as_list
from shaderir.ops.dtypes import in_memory
from shaderir.ops.expression import Parameter
from shaderir.ops.kernels.copy import contiguous_copy
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import KernelSource, built_in
from shaderir.ops.plan.tensor import Tensor


class WgslKernel:
    """A compute shader whose read-only storage variables are the operator's inputs, and whose
    `read_write` ones are its outputs, each in order of group and binding, as flat C-ordered arrays.

    `threads(*inputs, **attributes)` is the grid of threads; by default, one for each element of the
    first output. `params(*inputs, **attributes)` is the value of a uniform or immediate variable
    named `params`; by default, the attributes. Both receive the inputs as `Spec`s.
    With `zeroed`, outputs start as zeros, and otherwise with whatever was in their memory.
    """

    def __init__(
        self,
        source: str,
        entry_point: str | None = None,
        overrides: Mapping[str, float] | None = None,
        *,
        threads: Callable[..., int | Sequence[int]] | None = None,
        params: Callable[..., Any] | None = None,
        zeroed: bool = False,
    ) -> None:
        from shaderir.compiler import specialize

        if not isinstance(source, str):
            raise ArgumentError(f"a kernel's source is WGSL text, not {type(source).__name__}")
        _, self._interface = specialize(source, entry_point, overrides)
        self._kernel = KernelSource(
            self._interface.entry_point, source, entry_point, tuple((overrides or {}).items())
        )
        self._threads, self._params, self._zeroed = threads, params, zeroed
        arrays = [binding for binding in self._interface.bindings if binding.space is Space.STORAGE]
        self._variables = [binding for binding in self._interface.bindings if binding not in arrays]
        for binding in self._variables:
            if binding.name != "params":
                raise ArgumentError(f"the {binding.space} variable '{binding.name}' must be named 'params'")
        arrays.sort(key=lambda binding: (binding.group, binding.binding))
        self._inputs = [binding for binding in arrays if not binding.writable]
        self._outputs = [binding for binding in arrays if binding.writable]

    def __call__(self, p: PlanBuilder, result: Result, /, *inputs: Tensor, **attributes: Any) -> list[Tensor]:
        """Serves as its operator's `plan`."""
        specs = [Spec(x.shape, x.dtype) for x in inputs]
        dense = [x if x.contiguous and not p.offset(x) else contiguous_copy(p, x) for x in inputs]
        outputs = [p.temporary(*spec) for spec in as_list(result)]
        reads, writes = _bound(self._inputs, dense, "inputs"), _bound(self._outputs, outputs, "outputs")
        if not any(output.size for output in outputs):
            return outputs
        for output in outputs if self._zeroed else ():
            write_expression(p, Parameter(0, output.dtype), output)
        threads = self._threads(*specs, **attributes) if self._threads else outputs[0].size
        params = None
        if self._variables:
            value = self._params(*specs, **attributes) if self._params else dict(attributes)
            params = HostValue(self._variables[0], value).pack().tobytes()
        grid = grid_for_threads(threads, self._interface.workgroup_size)
        p.dispatch(self._told_of_empty(reads | writes), grid, params, reads=reads, writes=writes, exact=True)
        return outputs

    def _told_of_empty(self, bound: Mapping[str, Tensor]) -> KernelSource:
        """The kernel, compiled so that `arrayLength` is 0 for each array that a stand-in replaces."""
        empty = [each for each in (*self._inputs, *self._outputs) if not bound[each.name].size]
        if not empty:
            return self._kernel
        told = [f"empty-array:group={each.group}:binding={each.binding}" for each in empty]
        passes = built_in("inline-functions:inline_budget=100000", *told, "bounds-checks", "optimize")
        return self._kernel._replace(passes=passes, bounds_checks=False)


def _bound(bindings: Sequence[Binding], tensors: Sequence[Tensor], role: str) -> dict[str, Tensor]:
    if len(bindings) != len(tensors):
        names = listed([f"'{binding.name}'" for binding in bindings] or ["none"], "and")
        raise ArgumentError(f"it has {len(tensors)} {role}, but its shader's variables for them are {names}")
    for binding, tensor in zip(bindings, tensors, strict=True):
        if tensor.size and binding.dtype.base != in_memory(tensor.dtype).dtype:
            raise ArgumentError(
                f"its shader's '{binding.name}' holds {binding.dtype.base}, but is given {tensor.dtype}"
            )
        nbytes = tensor.size * tensor.dtype.itemsize
        if runtime_array(binding.type):
            fills = nbytes % binding.dtype.itemsize == 0
        else:
            fills = nbytes == binding.min_size
        if not fills or binding.dtype.shape not in ((), (2,), (4,)):
            raise ArgumentError(
                f"shape {tensor.shape} does not fill its shader's '{binding.name}: {binding.type}' evenly"
            )
    return {binding.name: tensor for binding, tensor in zip(bindings, tensors, strict=True)}
