"""The interpreter's arrays, which let host code written for a device run unchanged."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shaderir.core.errors import ArgumentError
from shaderir.host.arrays import check_same_dtype, host_array
from shaderir.host.batches import check_host_write, open_batch, open_batches, read_on_host
from shaderir.host.numpy_functions import NumPyOperand, items_with_arrays
from shaderir.host.strides import DeviceIndexError, indexed
from shaderir.interpreter.batches import Work, run_or_record


def _arithmetic(operation: np.ufunc, reflected: bool = False) -> Callable[..., InterpretedArray]:
    def apply(self: InterpretedArray, *others: Any) -> InterpretedArray:
        return self._apply_operator(operation, (*others, self) if reflected else (self, *others))

    return apply


def _method(function: Callable[..., Any]) -> Callable[..., InterpretedArray]:
    def apply(self: InterpretedArray, *arguments: Any, **options: Any) -> InterpretedArray:
        return self._computed(function, (self, *arguments), options)

    return apply


def mean(x: NDArray[Any], axis: Any = None, *, dtype: Any = None, keepdims: bool = False) -> Any:
    """As on a device, the mean of integers is a float32."""
    return x.mean(axis, np.float32 if dtype is None and x.dtype.kind != "f" else dtype, keepdims=keepdims)


def indexing(x: NDArray[Any], *items: Any) -> Any:
    try:
        return x[items]
    except IndexError as error:
        raise DeviceIndexError(str(error)) from None


def _copied(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _in_place(operation: np.ufunc) -> Callable[[InterpretedArray, Any], InterpretedArray]:
    def apply(self: InterpretedArray, other: Any) -> InterpretedArray:
        self.write(_arithmetic(operation)(self, other))
        return self

    return apply


def _on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: function(self.numpy(), *map(np.asarray, others))


def _view(make: Callable[..., NDArray[Any]]) -> Callable[..., InterpretedArray]:
    return lambda self, *arguments: self._with(make(self._data, *arguments))


class InterpretedArray(NumPyOperand):
    """Stands in for a device array: its views, copies and arithmetic, which NumPy does here."""

    _noun: ClassVar[str] = "an array"

    def __init__(self, device: Any, data: NDArray[Any]) -> None:
        self.device, self._data = device, data
        self.shape, self.dtype, self.strides = data.shape, data.dtype, data.strides
        self.ndim, self.size, self.nbytes = data.ndim, data.size, data.nbytes
        self.is_contiguous = data.flags.c_contiguous

    def _with(self, data: NDArray[Any]) -> InterpretedArray:
        return InterpretedArray(self.device, data)

    def numpy(self, copy: bool = True) -> NDArray[Any]:
        shown = read_on_host(self, lambda: self._data)
        return shown.copy() if copy else shown

    def _apply_operator(self, ufunc: np.ufunc, operands: tuple[Any, ...]) -> InterpretedArray:
        return self._computed(ufunc, operands, {})

    def _computed(
        self, function: Callable[..., Any], operands: tuple[Any, ...], options: Mapping[str, Any]
    ) -> InterpretedArray:
        # The host's values are copied when they are recorded, as on a device.
        values = [one._data if isinstance(one, InterpretedArray) else _copied(one) for one in operands]
        quietly = partial(np.errstate(all="ignore")(function), *values, **options)
        try:
            made = np.array(quietly())
        except ArgumentError:
            raise
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"{function.__name__}: {error}") from None
        if open_batch(self.device):
            arrays = [value for value in values if isinstance(value, np.ndarray)]
            run_or_record(self.device, Work(lambda: np.copyto(made, quietly()), arrays, [made]))
        return self._with(made)

    def write(self, data: ArrayLike | InterpretedArray) -> None:
        """Replaces the contents. An array must have this one's dtype."""
        if isinstance(data, InterpretedArray):
            source = data._data
        else:
            source = host_array(data, self.dtype if isinstance(data, int | float | list | tuple) else None)
        check_same_dtype(source.dtype, self.dtype, ".astype")
        try:
            source = np.broadcast_to(source, self.shape)
        except ValueError:
            raise ArgumentError(f"cannot broadcast the shape {source.shape} to {self.shape}") from None
        if not self._data.flags.writeable:
            raise ArgumentError("the array is a broadcast view, whose elements share memory")
        if isinstance(data, InterpretedArray):
            run_or_record(self.device, Work(lambda: np.copyto(self._data, source), [source], [self._data]))
        else:
            check_host_write(self)
            self._data[...] = source

    def __setitem__(self, index: Any, data: ArrayLike | InterpretedArray) -> None:
        if items_with_arrays(index):
            raise DeviceIndexError("an array is written through views, not through arrays of indices")
        self[index].write(data)

    def __getitem__(self, index: Any) -> InterpretedArray:
        """A view, or a copy if the index holds arrays."""
        if items := items_with_arrays(index):
            return self._computed(indexing, (self, *items), {})
        indexed(self.shape, self.strides, index)  # Refuses what a device would.
        parts = index if isinstance(index, tuple) else (index,)
        has_ellipsis = any(part is Ellipsis for part in parts)
        return self._with(self._data[parts if has_ellipsis else (*parts, ...)])  # One element is a view too.

    def copy(self) -> InterpretedArray:
        made = self._with(np.zeros(self.shape, self.dtype))
        made.write(self)
        return made

    def contiguous(self) -> InterpretedArray:
        return self if self.is_contiguous else self.copy()

    def reshape(self, *shape: int | Sequence[int]) -> InterpretedArray:
        """A view where NumPy would give one, else a copy."""
        made = self._data.reshape(*shape)  # type: ignore[arg-type]
        is_view = np.may_share_memory(made, self._data) or not self.size
        return self._with(made) if is_view else self.copy().reshape(*shape)

    def overlaps(self, other: InterpretedArray) -> bool:
        return np.may_share_memory(self._data, other._data)

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        """Inside a batch it has no values, as the work on them may only be recorded."""
        text = f"<InterpretedArray {self.shape} {self.dtype}"
        if not open_batches():
            text += (":\n" if self.ndim > 1 else ": ") + np.array2string(self._data, separator=", ")
        return text + ">"

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy(copy=False).__dlpack__(**options)

    transpose, view, broadcast_to = (
        _view(np.ndarray.transpose),
        _view(np.ndarray.view),
        _view(np.broadcast_to),
    )
    T, mT = property(_view(np.transpose)), property(_view(np.matrix_transpose))

    __add__, __radd__ = _arithmetic(np.add), _arithmetic(np.add, True)
    __sub__, __rsub__ = _arithmetic(np.subtract), _arithmetic(np.subtract, True)
    __mul__, __rmul__ = _arithmetic(np.multiply), _arithmetic(np.multiply, True)
    __truediv__, __rtruediv__ = _arithmetic(np.divide), _arithmetic(np.divide, True)
    __matmul__, __rmatmul__ = _arithmetic(np.matmul), _arithmetic(np.matmul, True)
    __pow__, __neg__, __abs__ = _arithmetic(np.power), _arithmetic(np.negative), _arithmetic(np.absolute)
    __rpow__, __ipow__ = _arithmetic(np.power, True), _in_place(np.power)
    __iadd__, __isub__ = _in_place(np.add), _in_place(np.subtract)
    __imul__, __itruediv__ = _in_place(np.multiply), _in_place(np.divide)

    astype, sum, mean = _method(np.ndarray.astype), _method(np.sum), _method(mean)
    max, argmax, min, argmin = _method(np.max), _method(np.argmax), _method(np.min), _method(np.argmin)

    __bool__, __int__, __float__, item = (
        _on_host(bool),
        _on_host(int),
        _on_host(float),
        _on_host(np.ndarray.item),
    )
    __eq__, __ne__ = _on_host(operator.eq), _on_host(operator.ne)
    __lt__, __le__ = _on_host(operator.lt), _on_host(operator.le)
    __gt__, __ge__ = _on_host(operator.gt), _on_host(operator.ge)
    __hash__ = object.__hash__
