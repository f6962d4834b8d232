"""How NumPy's own functions treat a device's array, or the interpreter's."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shaderir.core.errors import ArgumentError

_DLPACK_CPU = 1
_OPERATOR_UFUNCS = {np.add, np.subtract, np.multiply, np.divide, np.matmul}
# NumPy's functions convert a device array or use its views. These assume more of it, so they get a copy.
_NEED_NDARRAYS = {
    np.astype,
    np.flip,
    np.histogramdd,
    np.nanpercentile,
    np.nanquantile,
    np.percentile,
    np.quantile,
}
# These would call the array's own method, which runs on the device. They stay NumPy's, on a copy.
_CALL_METHODS = {np.sum, np.mean, np.max, np.amax, np.min, np.amin, np.argmax, np.argmin}
# These take only a shape and a dtype from the array. Reading it would tie a batch to its values.
_IGNORE_VALUES = {np.empty_like, np.full_like, np.ones_like, np.zeros_like}
_WRITE_IN_PLACE = {np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask}


def on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, NumPyOperand) else value


def items_with_arrays(index: Any) -> tuple[Any, ...]:
    """The items of an index, if any of them is an array. A 0-D NumPy array counts as an integer."""
    items = index if isinstance(index, tuple) else (index,)
    for item in items:
        if isinstance(item, NumPyOperand | list | tuple | range) or (
            isinstance(item, np.ndarray) and item.ndim
        ):
            return items
    return ()


class NumPyOperand:
    """Arithmetic that Python has a symbol for stays where the array is. Other functions read it."""

    __slots__ = ()
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def numpy(self, copy: bool = True) -> NDArray[Any]:
        raise NotImplementedError

    def _apply_operator(self, ufunc: np.ufunc, operands: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("reading a device array makes a copy; see DeviceArray.numpy(copy=False)")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """`ndarray + x` stays on the device. `ndarray += x` and NumPy's other functions read `x`."""
        if ufunc in _OPERATOR_UFUNCS and method == "__call__" and not options:
            return self._apply_operator(ufunc, inputs)
        targets = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(target, NumPyOperand) for target in targets):
            raise _cannot_write(ufunc)
        options = {name: on_host(value) for name, value in options.items()}
        return getattr(ufunc, method)(*map(on_host, inputs), **options)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        if not all(issubclass(kind, NumPyOperand | np.ndarray) for kind in types):
            return NotImplemented
        is_first = bool(arguments) and arguments[0] is self
        if function in _WRITE_IN_PLACE and is_first:
            raise _cannot_write(function)
        if function in _IGNORE_VALUES and is_first:
            arguments = (np.empty(self.shape, self.dtype), *arguments[1:])
        if function in _CALL_METHODS:
            arguments = (*map(on_host, arguments[:1]), *arguments[1:])
            options = {name: on_host(value) if name == "a" else value for name, value in options.items()}
        if function in _NEED_NDARRAYS:
            arguments = tuple(map(on_host, arguments))
            options = {name: on_host(value) for name, value in options.items()}
        return np.empty(0).__array_function__(function, (np.ndarray,), arguments, options)


def _cannot_write(function: Callable[..., Any]) -> ArgumentError:
    return ArgumentError(f"numpy.{function.__name__} cannot write into a device array; use its write()")
