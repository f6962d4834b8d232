"""One call of an operator. Operands are checked, and a plan made, only when their layouts are new."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray, default_device
from shaderir.ops.execution import Executable, Replay, bytes_of, stored
from shaderir.ops.mapping import claimed, plan_copy
from shaderir.ops.operands import (
    Array,
    Number,
    as_operand,
    as_words,
    check_dtype,
    common_dtype,
    for_operands,
    native_dtype,
    number_for,
)
from shaderir.ops.planner import Planner
from shaderir.ops.plans import Plan
from shaderir.ops.tensors import NUMBERS, DType, Shape, Tensor, dense_strides

KEPT_CALLS = 256
KEPT_BYTES = 2**18  # A NumPy call that needs no more than this keeps its memory and its submission.


@dataclass(frozen=True, eq=False)
class Operator:
    """`plan(planner, *tensors, *options)` adds dispatches and returns the result, or a list of them.

    A Python number among the operands arrives as a 0-D tensor, or as itself with `takes_numbers`.
    """

    name: str
    plan: Callable[..., Tensor | list[Tensor]]
    labels: tuple[str, ...] = ()  # The operands' names in messages.
    dtypes: tuple[DType, ...] = NUMBERS
    takes_numbers: bool = False

    def label(self, index: int) -> str:
        return self.labels[index] if self.labels else f"input {index}"


def call(
    operator: Operator,
    operands: Sequence[Any],
    options: tuple[Hashable, ...] = (),
    out: Any = None,
    device: Device | None = None,
) -> Any:
    """NumPy in, NumPy out; with a device array among the operands the result stays on its device."""
    key: list[Hashable] = [operator, options and repr(options)]  # As text, -0.0 is not 0.0 and NaN is NaN.
    home = None
    for index, x in enumerate(operands):
        if type(x) is np.ndarray:
            key += x.shape, x.strides, x.dtype
        elif isinstance(x, DeviceArray):
            key += x.shape, x.strides, x.dtype, x.offset
            if x.device is not device:
                device = _same_device(x, device, f"{operator.name}: {operator.label(index)}")
            home = device
        elif type(x) in (float, int):
            key.append(x.hex() if type(x) is float else hex(x))
        else:
            converted = [
                as_operand(x, f"{operator.name}: {operator.label(i)}") for i, x in enumerate(operands)
            ]
            return call(operator, converted, options, out, device)
    if out is not None:
        for target in out if isinstance(out, list | tuple) else [out]:
            if isinstance(target, DeviceArray):
                home = device = _same_device(target, device, f"{operator.name}: out")
    if device is None:
        device = default_device()
    elif not isinstance(device, Device):
        raise ArgumentError(f"{operator.name}: device must be a shaderir.Device, not {type(device).__name__}")

    kept = device.memo.get(__name__) or device.memo.setdefault(__name__, {})
    prepared = kept.get(signature := tuple(key))
    if prepared is None:
        prepared = _Call(operator, operands, options, device)
        if len(kept) >= KEPT_CALLS:
            for oldest in list(kept)[: KEPT_CALLS // 2]:
                kept.pop(oldest, None)
        kept[signature] = prepared
    if _explaining.get():
        raise _Planned(prepared.plan)

    targets = None if out is None else prepared.check_out(out)
    results = prepared.on_host(operands) if home is None else prepared.on_device(operands, targets)
    if targets is not None:
        for target, result in zip(targets, results, strict=True):
            if target is not result:
                assign(target, result)
        return out
    return results if prepared.several else results[0]


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Plan:
    """What `function(*args, **kwargs)` would run, as in `explain(ops.matmul, a, b).wgsl`. Nothing is run."""
    token = _explaining.set(True)
    try:
        if callable(function):
            function(*args, **kwargs)
    except _Planned as planned:
        return planned.plan
    finally:
        _explaining.reset(token)
    raise ArgumentError(f"explain takes an operator such as ops.matmul, not {function!r}")


def assign(target: Array, source: Array) -> None:
    """Copies between arrays of one shape and dtype, whatever their strides."""
    if not isinstance(target, DeviceArray):
        target[...] = source
    elif target.is_contiguous and (not isinstance(source, DeviceArray) or source.is_contiguous):
        target.write(source)
    else:
        check_dtype(as_words(target).dtype, "a strided array that is written")
        _check_distinct(target, "the array")
        on_device = source if isinstance(source, DeviceArray) else target.device.array(source)
        _same_device(on_device, target.device, "the source")
        on_device = on_device.copy() if on_device.overlaps(target) else on_device
        planner = Planner(target.device.info)
        plan_copy(planner, *(_device_tensor(planner, as_words(x)) for x in (on_device, target)))
        memory = {0: bytes_of(on_device.base), 1: bytes_of(target.base)}
        Executable(planner.finish([]), target.device).submit(memory)


class _Planned(Exception):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan


_explaining = ContextVar("explaining", default=False)


class _Call:
    """An operator, planned for one device and one set of layouts and options."""

    def __init__(
        self,
        operator: Operator,
        operands: Sequence[Array | Number],
        options: tuple[Hashable, ...],
        device: Device,
    ) -> None:
        self.name, self.device = operator.name, device
        planner = Planner(device.info)
        try:
            arguments = _arguments(planner, operator, operands)
            result = operator.plan(planner, *arguments, *options)
        except ArgumentError as error:
            message = f"{self.name}: {str(error).removeprefix(f'{self.name}: ')}"
            raise ArgumentError(for_operands(message, operands)) from None
        self.several = isinstance(result, list)
        results = result if isinstance(result, list) else [result]
        self.plan = planner.finish([claimed(planner, tensor) for tensor in results])
        self.inputs = {i: tensor for i, tensor in enumerate(arguments) if isinstance(tensor, Tensor)}
        self._alignment = planner.alignment
        self._small = sum(buffer.nbytes for buffer in self.plan.buffers) <= KEPT_BYTES
        self._executable: Executable | None = None
        self._replay: Replay | None = None
        self._replaying = threading.Lock()

    @property
    def executable(self) -> Executable:
        self._executable = self._executable or Executable(self.plan, self.device)
        return self._executable

    def on_host(self, operands: Sequence[Any]) -> list[Any]:
        if self.device.recording:
            raise ArgumentError(
                f"{self.name}: a NumPy result cannot be read inside a batch; pass device arrays"
            )
        if not (self._small and self._replaying.acquire(False)):
            return [result.numpy() for result in self.on_device(operands, None, borrow=True)]
        try:
            # Taken while it runs, so that an interrupted run's memory is never written again.
            replay, self._replay = self._replay, None
            replay = replay or Replay(self.executable, [*self.inputs.values()], self.executable.temporaries())
            results = replay(
                operands if len(operands) == len(self.inputs) else [operands[i] for i in self.inputs]
            )
            self._replay = replay
            return results
        finally:
            self._replaying.release()

    def on_device(
        self, operands: Sequence[Any], targets: Sequence[Array] | None, borrow: bool = False
    ) -> list[Any]:
        device, memory = self.device, {}
        upload = device.borrow if borrow else device.array
        for index, tensor in self.inputs.items():
            x = operands[index]
            if isinstance(x, DeviceArray):
                memory[tensor.buffer] = x.base.view(np.uint8)
            elif tensor.size:
                memory[tensor.buffer] = bytes_of(upload(stored(np.asarray(x), tensor)))
        results: list[DeviceArray] = []
        for index, tensor in enumerate(self.plan.results):
            target = targets[index] if targets else None
            if not (isinstance(target, DeviceArray) and self._can_write(target, [*operands, *results])):
                target = device.empty(tensor.shape, tensor.dtype)
            memory[tensor.buffer] = bytes_of(target)
            results.append(target)
        self.executable.submit(memory)
        return results

    def check_out(self, out: Any) -> Sequence[Array]:
        results = self.plan.results
        targets = out if self.several else [out]
        if not isinstance(targets, list | tuple) or len(targets) != len(results):
            raise ArgumentError(f"{self.name}: out must be a list of {len(results)} arrays")
        for target, result in zip(targets, results, strict=True):
            if not isinstance(target, np.ndarray | DeviceArray):
                raise ArgumentError(f"{self.name}: out must be an array, not {type(target).__name__}")
            if target.shape != result.shape or native_dtype(target.dtype) != result.dtype:
                raise ArgumentError(
                    f"{self.name}: out is {target.dtype} of shape {target.shape}, "
                    f"but the result is {result.dtype} of shape {result.shape}"
                )
            if isinstance(target, np.ndarray) and not target.flags.writeable:
                raise ArgumentError(f"{self.name}: out is read-only")
            _check_distinct(target, f"{self.name}: out")
        return targets

    def _can_write(self, target: DeviceArray, others: Sequence[Any]) -> bool:
        """Whether the kernels can write straight into `target`; if not, their result is copied to it."""
        if not target.is_contiguous or target.offset % self._alignment:
            return False
        return not any(isinstance(x, DeviceArray) and target.overlaps(x) for x in others)


def _same_device(array: DeviceArray, device: Device | None, label: str) -> Device:
    if device is not None and array.device is not device:
        raise ArgumentError(f"{label} is on another device; move it with device.array(x.numpy())")
    return array.device


def _check_distinct(target: Array, label: str) -> None:
    if target.size and any(n > 1 and not s for n, s in zip(target.shape, target.strides, strict=True)):
        raise ArgumentError(f"{label} is a broadcast view, whose elements share memory")


def _arguments(
    planner: Planner, operator: Operator, operands: Sequence[Array | Number]
) -> list[Tensor | Number]:
    dtypes = [(operator.label(i), x.dtype) for i, x in enumerate(operands) if not isinstance(x, int | float)]
    dtype = common_dtype(dtypes, operator.dtypes)
    arguments: list[Tensor | Number] = []
    for index, x in enumerate(operands):
        if isinstance(x, int | float):
            value = number_for(x, dtype, operator.label(index))
            arguments.append(value if operator.takes_numbers else planner.input((), dtype))
        elif isinstance(x, DeviceArray):
            arguments.append(_device_tensor(planner, x))
        else:
            arguments.append(planner.input(x.shape, dtype, _packed_strides(x)))
    return arguments


def _device_tensor(planner: Planner, array: DeviceArray) -> Tensor:
    size = array.dtype.itemsize
    if any(n % size for n in (array.offset, *array.strides)):
        raise ArgumentError(f"a {array.dtype} view must lie at multiples of {size} bytes in its memory")
    strides = tuple(stride // size for stride in array.strides)
    return planner.input(array.shape, array.dtype, strides, array.offset // size)


def _packed_strides(array: np.ndarray[Any, Any]) -> Shape:
    """The strides once gaps are closed. Axes keep their order in memory, so a transpose needs no copy."""
    if array.flags.c_contiguous:
        return dense_strides(array.shape)
    strides, step = [0] * array.ndim, 1
    for axis in sorted(range(array.ndim), key=lambda axis: (abs(array.strides[axis]), -axis)):
        if array.strides[axis]:
            strides[axis] = step
            step *= array.shape[axis]
    return tuple(strides)
