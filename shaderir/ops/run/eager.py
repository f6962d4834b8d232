"""One call of an operator on arrays. It is checked and planned only for new layouts or attributes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray, default_device
from shaderir.host.strides import DeviceIndexError, is_broadcast
from shaderir.ops.arguments import Array, DTypeError, as_operand, native_dtype
from shaderir.ops.definition import Operator, as_list, check_describable, spec_of
from shaderir.ops.pending import as_result, plan_operator
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.plan import Plan
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.binding import packed_strides
from shaderir.ops.run.executable import Executable, device_cache

KEPT_CALLS = 256
KEPT_BYTES = 2**18  # A call that needs no more than this keeps its memory and its submission.
_ON_HOST = frozenset({np.ndarray, float, int})
_READY = _ON_HOST | {DeviceArray}  # Operands of other types are converted.


def call(
    operator: Operator,
    operands: Sequence[Any],
    out: Any = None,
    device: Device | None = None,
    /,
    **given: Any,
) -> Any:
    """NumPy in, NumPy out; with a device array among the operands the result stays on its device.

    `given` are the operator's attributes. Every error names the operator.
    """
    try:
        plain = _ON_HOST.issuperset(map(type, operands))
        if not (plain or _READY.issuperset(map(type, operands))):
            operands = [_converted(operator, index, x) for index, x in enumerate(operands)]
        attributes = operator.checked_attributes(given) if given or operator.attributes else given
        home = None if plain and out is None else _device_of_arrays(operator, operands, out, device)
        device = home or device or default_device()
        if not isinstance(device, Device):
            raise ArgumentError(f"device must be a shaderir.Device, not {type(device).__name__}")

        calls = device_cache(device, __name__, KEPT_CALLS)
        key = _key(operator, operands, attributes)
        planned = calls.get(key) or calls.put(key, _PlannedCall(operator, operands, attributes, device))
        if _explaining.get():
            raise _Explained(planned.plan)
        return planned.run(operands, out, on_device=home is not None)
    except ArgumentError as error:
        message = error.advice_for(operands) if isinstance(error, DTypeError) else error
        kind = DeviceIndexError if isinstance(error, IndexError) else ArgumentError
        raise kind(f"{operator.name}: {message}") from None


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Plan:
    """What `function(*args, **kwargs)` would run, as in `explain(ops.matmul, a, b).wgsl`. Nothing is run."""
    token = _explaining.set(True)
    try:
        if callable(function):
            function(*args, **kwargs)
    except _Explained as explained:
        return explained.plan
    finally:
        _explaining.reset(token)
    raise ArgumentError(f"explain takes an operator such as ops.matmul, not {function!r}")


class _Explained(Exception):
    """Carries a plan from `call` out to `explain`, before anything has run."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


_explaining = ContextVar("explaining", default=False)


class _PlannedCall:
    """An operator, planned for one device and one set of layouts and attributes. It holds no operand."""

    def __init__(
        self, operator: Operator, operands: Sequence[Any], attributes: dict[str, Any], device: Device
    ) -> None:
        specs = operator.checked_inputs([spec_of(x) for x in operands], operator.label)
        result = operator.result(specs, attributes)
        p = PlanBuilder(device.info)
        self._arrays = [i for i, x in enumerate(operands) if isinstance(x, np.ndarray | DeviceArray)]
        inputs = [_input_for(p, x) if i in self._arrays else x for i, x in enumerate(operands)]
        outputs = plan_operator(p, operator, inputs, specs, attributes, result)
        dtypes = [spec.dtype for spec in as_list(result)]
        self.plan = p.finish([as_result(p, x, dtype) for x, dtype in zip(outputs, dtypes, strict=True)])
        for spec in as_list(result):
            check_describable(spec, "the result")
        self._device, self._alignment = device, p.alignment
        self._several = isinstance(result, list)

    @cached_property
    def _executable(self) -> Executable:
        small = sum(buffer.nbytes for buffer in self.plan.buffers) <= KEPT_BYTES
        return Executable(self.plan, self._device, {}, keeps_memory=small)

    def run(self, operands: Sequence[Any], out: Any, on_device: bool) -> Any:
        arrays = operands if len(operands) == len(self._arrays) else [operands[i] for i in self._arrays]
        targets = () if out is None else self._checked_targets(out)
        results: list[Any]
        if on_device:
            in_place = self._written_in_place(targets, arrays) if targets else ()
            results = self._executable.on_device(arrays, in_place)
        else:
            results = self._executable.on_host(arrays)
        if out is None:
            return results if self._several else results[0]
        for index, target in enumerate(targets):
            if target is not results[index]:
                target[...] = results[index]
        return out

    def _checked_targets(self, out: Any) -> Sequence[Array]:
        results = self.plan.results
        targets = out if self._several else [out]
        if not isinstance(targets, list | tuple) or len(targets) != len(results):
            raise ArgumentError(f"out must be a list of {len(results)} arrays")
        for target, result in zip(targets, results, strict=True):
            if not isinstance(target, np.ndarray | DeviceArray):
                raise ArgumentError(f"out must be an array, not {type(target).__name__}")
            if target.shape != result.shape or native_dtype(target.dtype) != result.dtype:
                raise ArgumentError(
                    f"out is {target.dtype} of shape {target.shape}, "
                    f"but the result is {result.dtype} of shape {result.shape}"
                )
            if isinstance(target, np.ndarray) and not target.flags.writeable:
                raise ArgumentError("out is read-only")
            if is_broadcast(target.shape, target.strides):
                raise ArgumentError("out is a broadcast view, whose elements share memory")
        return targets

    def _written_in_place(
        self, targets: Sequence[Array], arrays: Sequence[Array]
    ) -> list[DeviceArray | None]:
        """Each target that kernels can write straight into, and None for each that gets a copy instead."""
        taken = [x for x in arrays if isinstance(x, DeviceArray)]
        direct: list[DeviceArray | None] = []
        for x in targets:
            if (
                isinstance(x, DeviceArray)
                and x.is_contiguous
                and not x.offset % self._alignment
                and not (x.dtype == np.bool_ and x.size % 4)  # Some devices write bools by whole words.
                and not any(map(x.overlaps, taken))
            ):
                taken.append(x)
                direct.append(x)
            else:
                direct.append(None)
        return direct


def _converted(operator: Operator, index: int, operand: Any) -> Any:
    if operand is None and operator.input_at(index).optional:
        return None
    return as_operand(operand, operator.label(index))


def _device_of_arrays(operator: Operator, operands: Sequence[Any], out: Any, device: Any) -> Device | None:
    """The one device of the device arrays among the operands and `out`, or None if there are none."""
    home = None
    arrays = operands if out is None else [*operands, *(out if isinstance(out, list | tuple) else [out])]
    for index, x in enumerate(arrays):
        if isinstance(x, DeviceArray):
            if device is not None and x.device is not device:
                label = operator.label(index) if index < len(operands) else "out"
                raise ArgumentError(f"{label} is on another device; move it with device.array(x.numpy())")
            home = device = x.device
    return home


def _key(operator: Operator, operands: Sequence[Any], attributes: dict[str, Any]) -> Hashable:
    """Everything that a plan depends on. Numbers go in as text, where -0.0 is not 0.0 and NaN is NaN."""
    key: list[Hashable] = [operator, repr(attributes) if attributes else None]
    for x in operands:
        if type(x) is np.ndarray:
            key += x.shape, x.strides, x.dtype
        elif isinstance(x, DeviceArray):
            key += x.shape, x.strides, x.dtype, x.offset
        elif x is None:
            key.append(None)
        else:
            key.append(x.hex() if isinstance(x, float) else hex(x))
    return tuple(key)


def _input_for(p: PlanBuilder, array: Array) -> Tensor:
    if not isinstance(array, DeviceArray):
        return p.input(array.shape, native_dtype(array.dtype), packed_strides(array))
    size = array.dtype.itemsize
    if any(n % size for n in (array.offset, *array.strides)):
        raise ArgumentError(f"a {array.dtype} view must lie at multiples of {size} bytes in its memory")
    strides = tuple(stride // size for stride in array.strides)
    return p.input(array.shape, array.dtype, strides, array.offset // size)
