"""Collects the dispatches of an operator or of a whole graph. Nothing here touches the device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.device import DeviceInfo, OutOfMemoryError
from shaderir.ops.plans import Buffer, Dispatch, Plan, Role, Window
from shaderir.ops.programs import Program
from shaderir.ops.tensors import U32, DType, Shape, Tensor, ceil_div, dense_strides, extent_of

VECTOR_BYTES = 16
_LARGEST_BINDING = 2**31  # Keeps indices, and drivers' byte offsets, within an i32.


class Planner:
    """`info` describes the device; `binding_bytes` and `bindings` are what one dispatch can take."""

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self.alignment: int = max(info.limits["minStorageBufferOffsetAlignment"], VECTOR_BYTES)
        self.binding_bytes: int = min(info.limits["maxStorageBufferRange"], _LARGEST_BINDING)
        self.bindings: int = info.limits["maxPerStageDescriptorStorageBuffers"]
        self._buffers: list[Buffer] = []
        self._dispatches: list[Dispatch] = []

    def input(
        self,
        shape: Shape,
        dtype: DType,
        strides: Shape | None = None,
        offset: int = 0,
        *,
        constant: bool = False,
    ) -> Tensor:
        """The next of the buffers that the plan's caller supplies."""
        strides = dense_strides(shape) if strides is None else strides
        nbytes = (offset + extent_of(shape, strides)) * dtype.itemsize
        self._buffers.append(Buffer(Role.CONSTANT if constant else Role.INPUT, nbytes))
        return Tensor(len(self._buffers) - 1, shape, strides, offset, dtype, constant)

    def temporary(self, shape: Sequence[int], dtype: DType) -> Tensor:
        """Contiguous memory with undefined contents. Returned from an operator, it becomes its result."""
        nbytes, largest = prod(shape) * dtype.itemsize, self.info.limits["maxMemoryAllocationSize"]
        if nbytes > largest:  # Said now, as planning all of its pieces could take very long.
            raise OutOfMemoryError(
                f"an array of shape {tuple(shape)} takes {nbytes:,} bytes, "
                f"but {self.info.name} allows {largest:,} in one array"
            )
        self._buffers.append(Buffer(Role.TEMPORARY, nbytes))
        return Tensor(len(self._buffers) - 1, tuple(shape), dense_strides(tuple(shape)), 0, dtype)

    def offset(self, tensor: Tensor) -> int:
        """The index of the tensor's first element in the array that `dispatch` binds it to."""
        return tensor.offset % (self.alignment // tensor.dtype.itemsize)

    def fits(self, tensor: Tensor) -> bool:
        """Whether one binding can hold the tensor. One that does not fit is dispatched in slices."""
        return (self.offset(tensor) + tensor.extent) * tensor.dtype.itemsize <= self.binding_bytes

    def dispatch(
        self,
        program: Program,
        workgroups: int | Sequence[int],
        params: Any = None,
        *,
        reads: Mapping[str, Tensor],
        writes: Mapping[str, Tensor],
        subgroup_size: int | None = None,
        exact: bool = False,
    ) -> None:
        """Adds a dispatch. `params` is the value of the shader's variable of that name.

        Tensors are bound as raw bytes, from `offset` elements before their first to the end of the
        vector that holds their last; with `exact`, to their last, for shaders that use `arrayLength`.
        """
        grid = (workgroups,) if isinstance(workgroups, int) else tuple(workgroups)
        if 0 not in grid:
            windows = [self._window(name, tensor, False, exact) for name, tensor in reads.items()]
            windows += [self._window(name, tensor, True, exact) for name, tensor in writes.items()]
            self._dispatches.append(Dispatch(program, grid, params, tuple(windows), subgroup_size))

    def claim(self, tensor: Tensor) -> bool:
        """Makes the tensor's buffer a result of the plan, if it is a temporary that the tensor fills."""
        whole = Buffer(Role.TEMPORARY, tensor.size * tensor.dtype.itemsize)
        if tensor.offset or not tensor.contiguous or self._buffers[tensor.buffer] != whole:
            return False
        self._buffers[tensor.buffer] = whole._replace(role=Role.OUTPUT)
        return True

    def finish(self, results: Sequence[Tensor]) -> Plan:
        """`results` are claimed tensors."""
        return Plan(self._buffers, self._dispatches, results)

    def _window(self, name: str, tensor: Tensor, written: bool, exact: bool) -> Window:
        if not tensor.size:  # Vulkan has no empty bindings.
            tensor = self.temporary([VECTOR_BYTES], U32)
        size = tensor.dtype.itemsize
        if not self.fits(tensor):
            raise ArgumentError(
                f"'{name}' spans {tensor.extent * size:,} bytes, "
                f"but one binding of {self.info.name} holds {self.binding_bytes:,}"
            )
        start = (tensor.offset - self.offset(tensor)) * size
        unit = 1 if exact else VECTOR_BYTES
        stop = ceil_div((tensor.offset + tensor.extent) * size, unit) * unit
        return Window(name, tensor.buffer, start, min(stop, start + self.binding_bytes), written)
