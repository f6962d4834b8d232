"""What operators accept, and the errors for what they do not."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import DeviceArray
from shaderir.ops.tensors import F32, I32, NUMBERS, U32, DType, Shape

Array: TypeAlias = np.ndarray[Any, Any] | DeviceArray
Number: TypeAlias = int | float
Operand: TypeAlias = Array | np.generic | Number

_ROUNDS_TO_INFINITY = 2.0**128 - 2.0**103  # Less becomes the largest f32, as its printed 3.4028235e38 does.
_NEAREST = {"f": F32, "i": I32, "u": U32, "b": I32}


def as_operand(value: Any, label: str) -> Array | Number:
    """An array, or a Python number, which will take the dtype of the arrays beside it."""
    if isinstance(value, DeviceArray):
        return value
    if isinstance(value, int | float | np.int64):  # With np.float64, what NumPy makes of Python's numbers.
        return float(value) if isinstance(value, float) else int(value)
    if isinstance(value, np.ma.MaskedArray):
        raise ArgumentError(f"{label} is a masked array, whose mask would be ignored; pass x.filled(0)")
    try:
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        array = np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"{label} is not an array: {error}") from error
    if array.dtype.kind in "OSU":
        raise ArgumentError(f"{label} must be an array of numbers, not {type(value).__name__}")
    return array


def native_dtype(dtype: DType) -> DType:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def check_dtype(dtype: DType, label: str, allowed: Sequence[DType] = NUMBERS) -> DType:
    """The dtype in native byte order. Nothing is ever converted silently."""
    native = native_dtype(dtype)
    if native not in allowed:
        nearest = _NEAREST.get(dtype.kind)
        fix = nearest if nearest is not None and nearest in allowed else allowed[0]
        raise ArgumentError(
            f"{label} is {native}, but must be {listed([str(d) for d in allowed])}; "
            f"convert it with .astype(np.{fix})"
        )
    return native


def common_dtype(dtypes: Sequence[tuple[str, DType]], allowed: Sequence[DType]) -> DType:
    """The one dtype of the labelled operands."""
    if not dtypes:
        raise ArgumentError("at least one operand must be an array")
    (first, dtype), *others = [(label, check_dtype(d, label, allowed)) for label, d in dtypes]
    for label, other in others:
        if other != dtype:
            raise ArgumentError(
                f"{first} is {dtype} but {label} is {other}; convert one with .astype(np.{dtype})"
            )
    return dtype


def as_words(array: DeviceArray) -> DeviceArray:
    """For copying: elements of a dtype that kernels lack, such as a struct, as one more axis of u32."""
    return array if array.dtype in NUMBERS or array.dtype.itemsize % 4 else array[..., None].view(U32)


def for_operands(message: str, operands: Iterable[Any]) -> str:
    """Device arrays have no `astype`, so advice to call it says what to do with them."""
    if ".astype(" in message and any(isinstance(x, DeviceArray) for x in operands):
        return f"{message}, or a device array with device.array(x, dtype)"
    return message


def number(value: Any, label: str) -> Number:
    """A Python number from one, or from a NumPy scalar."""
    if isinstance(value, int | np.integer):
        if abs(int(value)) >> 128:  # Python may refuse even to print it.
            raise ArgumentError(f"{label} is beyond the range of every dtype")
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value)
    raise ArgumentError(f"{label} must be a number, not {type(value).__name__}")


def number_for(value: Any, dtype: DType, label: str) -> Number:
    """The number as arithmetic on `dtype` will use it: as an f32, or as an integer that is in range."""
    value = number(value, label)
    if dtype.kind == "f":
        if _ROUNDS_TO_INFINITY <= abs(value) < np.inf:
            raise ArgumentError(f"{label} is beyond float32's largest value, {np.finfo(F32).max:.4g}")
        return float(value)
    limits = np.iinfo(dtype)
    if not limits.min <= value <= limits.max or value != int(value):
        raise ArgumentError(f"{label} is {value}, which {dtype} operands cannot take")
    return int(value)


def integer(value: Any, label: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(f"{label} must be an integer, not {type(value).__name__}") from None


def is_sequence(value: Any) -> bool:
    """Sets and dicts are not: they have no order that the caller chose."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def integers(values: Any, label: str) -> tuple[int, ...]:
    if is_sequence(values):
        with suppress(TypeError):
            return tuple(map(operator.index, values))
    raise ArgumentError(f"{label} must be a sequence of integers, not {values!r}")


def axis_of(axis: int, shape: Shape) -> int:
    if not -len(shape) <= axis < len(shape):
        raise ArgumentError(f"axis {axis} is out of range for shape {shape}")
    return axis % len(shape)


def broadcast_shape(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, n in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = n
            elif n not in (1, result[axis]):
                distinct = [str(each) for each in dict.fromkeys(shapes)]
                raise ArgumentError(f"shapes {listed(distinct, 'and')} do not broadcast")
    return tuple(result)


def listed(words: Sequence[str], last: str = "or") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
