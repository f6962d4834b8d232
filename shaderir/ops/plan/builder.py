"""Collects the buffers and dispatches of an operator, or of a whole graph, into a plan."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from shaderir.core.errors import ArgumentError
from shaderir.device import DeviceInfo, OutOfMemoryError
from shaderir.host import addresses
from shaderir.host.strides import Shape, c_strides
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.dtypes import BOOL, U32, WORD_BOOL, DType
from shaderir.ops.plan.kernel_source import KernelSource, built_in
from shaderir.ops.plan.memory import VECTOR_BYTES, Buffer, Role, Window
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.plan import Dispatch, Plan
from shaderir.ops.plan.tensor import Tensor, ceil_div

_LARGEST_BINDING = 2**31  # Keeps indices, and drivers' byte offsets, within an i32.
_ONLY_STORING_HALVES = built_in("widen-halves", "fold", "dead-code")  # Folding lets a copy keep its bits.
_BY_ADDRESS = built_in(addresses.PASS_NAME)
_PARAMS_BINDING = 15  # For `params` as a uniform. Kernels number their storage bindings below it.
# Multiply-adds that a GPU's compute unit gets in one submission: an eighth of a second on a slow one.
_WORK_FOR_A_UNIT = 2**31
_FEWEST_UNITS = {"discrete": 16, "integrated": 4}  # For a driver that does not tell.
_WORK_FOR_A_BYTE = 8  # A GPU makes about so many multiply-adds in the time that it moves a byte.
_BYTE_FEATURES = frozenset({"shaderInt8", "storageBuffer8BitAccess"})
_ADDRESS_FEATURES = frozenset({"bufferDeviceAddress", "shaderInt64"})


def uses_addresses(info: DeviceInfo) -> bool:
    """Whether our kernels reach their buffers by address, which on a CPU driver is faster than by binding."""
    has_room = info.limits["maxPushConstantsSize"] >= addresses.immediate_size(0, _PARAMS_BINDING)
    # With registers of 512 bits, which it uses only if told to, lavapipe crashes on some 64-bit integers.
    # Its older versions, which limit loops, gain nothing: inside one they read lane by lane anyway.
    suits = info.is_cpu and info.subgroup_size <= 8 and not info.loop_limit
    return suits and has_room and info.features >= _ADDRESS_FEATURES


class PlanBuilder:
    """By convention it is called `p`. `info` describes the device that the plan is for."""

    def __init__(self, info: DeviceInfo) -> None:
        self.info = info
        self.alignment: int = max(info.limits["minStorageBufferOffsetAlignment"], VECTOR_BYTES)
        self.by_address = uses_addresses(info)
        self.bools_in_words = not info.features >= _BYTE_FEATURES
        self._descriptor_bytes: int = min(info.limits["maxStorageBufferRange"], _LARGEST_BINDING)
        self.binding_bytes = _LARGEST_BINDING if self.by_address else self._descriptor_bytes
        # The buffers that one dispatch may bind.
        self.bindings: int = min(info.limits["maxPerStageDescriptorStorageBuffers"], _PARAMS_BINDING)
        # The multiply-adds of one submission. No watchdog times a CPU driver.
        units = info.compute_units or _FEWEST_UNITS.get(info.kind, 4)
        self.most_work = math.inf if info.is_cpu else units * _WORK_FOR_A_UNIT
        self.nodes: tuple[str, ...] = ()  # The graph's nodes for which dispatches are now being added.
        self.buffers: list[Buffer] = []
        self.dispatches: list[Dispatch] = []
        self._inputs: list[Tensor] = []

    @property
    def threads(self) -> int:
        """The size of a workgroup for work that is bound by memory."""
        if self.info.is_cpu:
            return 64
        return 256 if self.info.limits["maxComputeWorkGroupInvocations"] >= 256 else 128

    def input(self, shape: Shape, dtype: DType, strides: Shape | None = None, offset: int = 0) -> Tensor:
        """The next of the arrays that each run is given."""
        self._inputs.append(self._new_buffer(Role.INPUT, shape, dtype, strides, offset))
        return self._inputs[-1]

    def constant(self, shape: Shape, dtype: DType) -> Tensor:
        """A contiguous array that is the same in every run."""
        return self._new_buffer(Role.CONSTANT, shape, dtype)

    def temporary(self, shape: Sequence[int], dtype: DType) -> Tensor:
        """Contiguous memory with undefined contents. Returned from an operator, it becomes its result."""
        stored_as = WORD_BOOL if self.bools_in_words and dtype == BOOL else dtype
        return self._new_buffer(Role.TEMPORARY, tuple(shape), stored_as)

    def table(self, values: NumPyArray) -> Tensor:
        """A small array that follows from shapes and attributes alone, such as the positions to read."""
        tensor = self._new_buffer(Role.TABLE, values.shape, values.dtype)
        self.buffers[-1] = self.buffers[-1]._replace(contents=values.tobytes())
        return tensor

    def fault(self) -> Tensor:
        """Four words in which kernels report an index that is out of range; see `run/faults.py`."""
        return self._new_buffer(Role.FAULT, (4,), U32)

    def offset(self, tensor: Tensor) -> int:
        """The index of the tensor's first element in the array that `dispatch` binds it to."""
        return tensor.offset % (self.alignment // tensor.dtype.itemsize)

    def fits(self, tensor: Tensor) -> bool:
        """Whether one binding can hold the tensor. One that does not fit is dispatched in slices."""
        return (self.offset(tensor) + tensor.extent) * tensor.dtype.itemsize <= self.binding_bytes

    def room(self, dtype: DType) -> int:
        """How many elements one binding holds, wherever they start."""
        return (self.binding_bytes - self.alignment) // dtype.itemsize

    def dispatch(
        self,
        kernel: KernelSource,
        workgroups: int | Sequence[int],
        params: Struct | bytes | None = None,
        *,
        reads: Mapping[str, Tensor],
        writes: Mapping[str, Tensor],
        subgroup_size: int | None = None,
        exact: bool = False,
        work: int = 0,
    ) -> None:
        """Adds a dispatch, unless it has no workgroups. `reads` and `writes` name the shader's variables.

        A `Struct` declares the shader's variable `params` too; bytes are for a shader that declares its own.
        Tensors are bound as raw bytes, from `offset` elements before their first to the end of the
        vector that holds their last; with `exact`, to their last, for shaders that use `arrayLength`.
        `work` counts its multiply-adds, where those may take longer than moving its tensors does.
        """
        grid = (workgroups,) if isinstance(workgroups, int) else tuple(workgroups)
        if 0 in grid:
            return
        if "f16" in kernel.enables and "shaderFloat16" not in self.info.features:
            kernel = kernel._replace(passes=(*kernel.passes, *_ONLY_STORING_HALVES))
        by_address = self.by_address and not kernel.bounds_checks
        if by_address:
            kernel = kernel._replace(passes=(*kernel.passes, *_BY_ADDRESS))
        if isinstance(params, Struct):
            size = len(params.data)
            pushed = addresses.immediate_size(size, len(reads) + len(writes)) if by_address else size
            small = pushed <= self.info.limits["maxPushConstantsSize"]
            immediate = small and not params.has_arrays  # WGSL allows no array in an immediate.
            kernel = _with_params(kernel, params.declarations, params.name, immediate)
            params = params.data
        most = self.binding_bytes if by_address else self._descriptor_bytes
        windows = [self._window(name, tensor, False, exact, most) for name, tensor in reads.items()]
        windows += [self._window(name, tensor, True, exact, most) for name, tensor in writes.items()]
        moved = sum(min(x.size, x.extent) * x.dtype.itemsize for x in (*reads.values(), *writes.values()))
        share = max(work, moved * _WORK_FOR_A_BYTE) / self.most_work
        self.dispatches.append(
            Dispatch(kernel, grid, params, tuple(windows), subgroup_size, self.nodes, share)
        )

    def claim(self, tensor: Tensor) -> bool:
        """Makes the tensor's buffer a result of the plan, if it is a temporary that the tensor fills."""
        whole = Buffer(Role.TEMPORARY, tensor.size * tensor.dtype.itemsize)
        if tensor.offset or not tensor.contiguous or self.buffers[tensor.buffer] != whole:
            return False
        self.buffers[tensor.buffer] = whole._replace(role=Role.OUTPUT)
        return True

    def finish(self, results: Sequence[Tensor]) -> Plan:
        """`results` are claimed tensors."""
        return Plan(self.buffers, self.dispatches, results, self._inputs)

    def _new_buffer(
        self, role: Role, shape: Shape, dtype: DType, strides: Shape | None = None, offset: int = 0
    ) -> Tensor:
        strides = c_strides(shape, 1) if strides is None else strides
        tensor = Tensor(len(self.buffers), shape, strides, offset, dtype, role is Role.CONSTANT)
        nbytes = (offset + tensor.extent) * dtype.itemsize
        largest = self.info.limits["maxMemoryAllocationSize"]
        if nbytes > largest:  # Refused now, because planning all of its pieces could take very long.
            raise OutOfMemoryError(
                f"an array of shape {shape} takes {nbytes:,} bytes, "
                f"but {self.info.name} allows {largest:,} in one array"
            )
        self.buffers.append(Buffer(role, nbytes))
        return tensor

    def _window(self, name: str, tensor: Tensor, written: bool, exact: bool, most_bytes: int) -> Window:
        if not tensor.size:  # Vulkan has no empty bindings.
            tensor = self.temporary([VECTOR_BYTES], U32)
        size = tensor.dtype.itemsize
        if (self.offset(tensor) + tensor.extent) * size > most_bytes:
            raise ArgumentError(
                f"'{name}' spans {tensor.extent * size:,} bytes, "
                f"but one binding of {self.info.name} holds {most_bytes:,}"
            )
        start = (tensor.offset - self.offset(tensor)) * size
        unit = 1 if exact else VECTOR_BYTES
        stop = ceil_div((tensor.offset + tensor.extent) * size, unit) * unit
        return Window(name, tensor.buffer, start, min(stop, start + most_bytes), written)


@lru_cache(maxsize=1024)
def _with_params(kernel: KernelSource, structs: tuple[str, ...], name: str, immediate: bool) -> KernelSource:
    variable = "var<immediate>" if immediate else f"@group(0) @binding({_PARAMS_BINDING}) var<uniform>"
    parts = [kernel.wgsl.rstrip("\n"), *structs, f"{variable} params: {name};\n"]
    return kernel._replace(wgsl="\n\n".join(parts))
