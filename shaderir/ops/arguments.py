"""Checks of what callers pass to operators. Each takes a `label`, which names the argument in its error."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import DeviceArray
from shaderir.host.strides import Shape
from shaderir.host.values import detached
from shaderir.ops.dtypes import BOOL, F32, I32, STORABLE, U32, DType

NumPyArray: TypeAlias = np.ndarray[Any, Any]
Array: TypeAlias = NumPyArray | DeviceArray
Number: TypeAlias = int | float
Operand: TypeAlias = Array | np.generic | Number
Check: TypeAlias = Callable[[Any, str], Any]  # Takes a value and its label, and returns the value to use.

# Smaller numbers round to the largest f32, as its usual spelling 3.4028235e38 does.
_ROUNDS_TO_INFINITY = 2.0**128 - 2.0**103
_NEAREST = {"f": F32, "i": I32, "u": U32, "b": I32}
_ON_DEVICE = ", or a device array with device.array(x, dtype)"


class DTypeError(ArgumentError):
    """An array has the wrong dtype. The message ends by saying how to convert a NumPy array."""

    def advice_for(self, operands: Sequence[Any]) -> str:
        """The message, which also says how to convert a device array if there is one."""
        on_device = any(isinstance(x, DeviceArray) for x in operands)
        return f"{self}{_ON_DEVICE if on_device else ''}"


def as_operand(value: Any, label: str) -> Array | Number:
    """An array, or a Python number, which will take the dtype of the arrays beside it."""
    if isinstance(value, DeviceArray) or (type(value) is np.ndarray and value.dtype.kind in "biuf"):
        return value  # Most arrays leave here, and are spared the import of `np.ma` below.
    # NumPy turns Python's numbers into np.int64 and np.float64 (a float), so those count as numbers too.
    if isinstance(value, int | float | np.int64):
        return float(value) if isinstance(value, float) else int(value)
    if isinstance(value, np.ma.MaskedArray):
        raise ArgumentError(f"{label} is a masked array, whose mask would be ignored; pass x.filled(0)")
    value = detached(value)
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


def check_dtype(dtype: DType, label: str, allowed: Sequence[DType] = STORABLE) -> DType:
    """The dtype in native byte order. Nothing is ever converted silently."""
    native = native_dtype(dtype)
    if native not in allowed:
        nearest = _NEAREST.get(dtype.kind)
        fix = nearest if nearest is not None and nearest in allowed else allowed[0]
        raise DTypeError(
            f"{label} is {native}, but must be {listed([str(d) for d in allowed])}; "
            f"convert it with .astype(np.{fix})"
        )
    return native


def storable_dtype(value: Any, label: str) -> DType:
    """A dtype that a tensor may have, from anything that NumPy reads as one."""
    try:
        dtype = np.dtype(value)
    except (SyntaxError, TypeError, ValueError):
        raise ArgumentError(f"{label}: {value!r} is not a dtype") from None
    return check_dtype(dtype, label)


def number(value: Any, label: str) -> Number:
    """A Python number from one, or from a NumPy scalar."""
    if isinstance(value, int | np.integer):
        if abs(int(value)) >> 128:  # Not shown in the message: Python refuses to print very long integers.
            raise ArgumentError(f"{label} is beyond the range of every dtype")
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value)
    raise ArgumentError(f"{label} must be a number, not {type(value).__name__}")


def number_for(value: Any, dtype: DType, label: str) -> Number:
    """The number as arithmetic on `dtype` will use it: as an f32, or as an integer that is in range."""
    checked = number(value, label)
    if dtype.kind == "f":
        if _ROUNDS_TO_INFINITY <= abs(checked) < np.inf:
            raise ArgumentError(f"{label} is beyond float32's largest value, {np.finfo(F32).max:.4g}")
        return float(checked)
    least, most = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not least <= checked <= most or checked != int(checked):
        raise ArgumentError(f"{label} is {checked}, which {dtype} operands cannot take")
    return int(checked)


def integer(value: Any, label: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(f"{label} must be an integer, not {type(value).__name__}") from None


def integers(values: Any, label: str) -> tuple[int, ...]:
    if is_sequence(values):
        with suppress(TypeError):
            return tuple(map(operator.index, values))
    raise ArgumentError(f"{label} must be a sequence of integers, not {values!r}")


def one_or_more(values: Any, label: str) -> tuple[int, ...]:
    """A sequence of integers, or one that stands alone."""
    return integers(values, label) if is_sequence(values) else (integer(values, label),)


def flag(value: Any, label: str) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise ArgumentError(f"{label} must be True or False, not {value!r}")
    return bool(value)


def one_of(choices: Collection[str]) -> Check:
    def check(value: Any, label: str) -> str:
        if not isinstance(value, str) or value not in choices:
            known = listed([repr(name) for name in choices])
            raise ArgumentError(f"{label} must be {known}, not {value!r}{did_you_mean(str(value), choices)}")
        return value

    return check


def or_none(check: Check) -> Check:
    return lambda value, label: None if value is None else check(value, label)


def is_sequence(value: Any) -> bool:
    """Sets and dicts are not sequences here, because they have no order that the caller chose."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def axis_of(axis: int, shape: Shape) -> int:
    """The axis counted from the front."""
    if not -len(shape) <= axis < len(shape):
        raise ArgumentError(f"axis {axis} is out of range for shape {shape}")
    return axis % len(shape)


def axes_of(axes: Shape | None, shape: Shape, ordered: bool = True) -> Shape:
    """Distinct axes counted from the front, and sorted if `ordered`. None stands for all."""
    found = range(len(shape)) if axes is None else [axis_of(axis, shape) for axis in axes]
    if len(set(found)) < len(found):
        raise ArgumentError(f"axes {axes} name one axis of shape {shape} twice")
    return tuple(sorted(found) if ordered else found)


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
    """The words as in "a, b or c"."""
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {last} {words[-1]}"
