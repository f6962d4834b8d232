"""Arrays that stay on a device."""

from __future__ import annotations

import importlib
import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from shaderir.core.errors import ArgumentError
from shaderir.device.batch import Work
from shaderir.device.strided_copy import View, add_strided_copy
from shaderir.host import strides as views
from shaderir.host.arrays import check_same_dtype, device_dtype, host_array
from shaderir.host.batches import check_host_write, open_batches, read_on_host
from shaderir.host.numpy_functions import NumPyOperand, items_with_arrays, on_host
from shaderir.host.placement import BYTE
from shaderir.host.strides import Shape, c_strides, is_broadcast
from shaderir.host.values import DeviceResident, copier, share_memory
from shaderir.vk_runtime.commands import Copy
from shaderir.vk_runtime.errors import DeviceError
from shaderir.vk_runtime.regions import Region, overlap

if TYPE_CHECKING:
    from shaderir.device.device import Device
    from shaderir.vk_runtime.memory import Allocation

_SMALLEST_GATHERED = 256 << 10  # Staging this many bytes takes less time than a kernel that picks from them.


@cache
def _operators(module: str = "") -> ModuleType:
    return importlib.import_module(f"shaderir.ops{module}")


def _operation(name: str) -> Callable[..., DeviceArray]:
    """The function behind a symbol or a method. Operators are built on arrays, so they load on first use."""
    found: Callable[..., DeviceArray] = getattr(_operators(), name)
    return found


def _operator(name: str, reflected: bool = False) -> Callable[[DeviceArray, Any], DeviceArray]:
    def apply(self: DeviceArray, other: Any) -> DeviceArray:
        return _operation(name)(other, self) if reflected else _operation(name)(self, other)

    return apply


def _method(name: str) -> Callable[..., DeviceArray]:
    def apply(self: DeviceArray, *arguments: Any, **options: Any) -> DeviceArray:
        return _operation(name)(self, *arguments, **options)

    apply.__name__, apply.__doc__ = name, f"`shaderir.ops.{name}` of this array, on the device."
    return apply


def _in_place(name: str) -> Callable[[DeviceArray, Any], DeviceArray]:
    return lambda self, other: _operation(name)(self, other, out=self)


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[DeviceArray, Any], Any]:
    return lambda self, other: compare(self.numpy(), on_host(other))


class DeviceArray(DeviceResident, NumPyOperand):
    """A view of device memory. `strides` and `offset` are in bytes. A device makes these."""

    _noun: ClassVar[str] = "an array"
    __slots__ = (
        "__weakref__",
        "_memory",
        "device",
        "dtype",
        "is_contiguous",
        "nbytes",
        "offset",
        "shape",
        "strides",
    )

    def __init__(
        self,
        device: Device,
        memory: Allocation,
        shape: Shape,
        dtype: np.dtype[Any],
        strides: Shape,
        offset: int,
        contiguous: bool = False,
    ) -> None:
        self.device, self._memory = device, memory
        self.shape, self.dtype, self.strides, self.offset = shape, dtype, strides, offset
        self.nbytes = math.prod(shape) * dtype.itemsize
        self.is_contiguous = contiguous or views.is_contiguous(shape, strides, dtype.itemsize)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-D array has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def item(self, *place: Any) -> Any:
        """The only element, or the one at `place`, as a Python number. It waits for the work on the array."""
        if not place and self.size != 1:
            raise ArgumentError(f"item() needs an array of one element, but this one has shape {self.shape}")
        return self.numpy().item(*place)

    def __repr__(self) -> str:
        """It waits for the values. Inside a batch, or once the device is lost or closed, it has none."""
        text = f"<DeviceArray {self.shape} {self.dtype} on {self.device.info.name}"
        if not open_batches():
            with suppress(DeviceError):
                text += (":\n" if self.ndim > 1 else ": ") + self._values_text()
        return text + ">"

    def _values_text(self) -> str:
        """As NumPy prints them. Of a large array only the corners are read."""
        options = np.get_printoptions()
        if self.size <= options["threshold"]:
            return np.array2string(self.numpy(), separator=", ")
        ends = options["edgeitems"] + 1  # One more than is shown, so that NumPy still leaves some out.
        axes: list[tuple[int, int]] = []
        for n, stride in zip(self.shape, self.strides, strict=True):
            axes += [(2, (n - ends) * stride), (ends, stride)] if n > 2 * ends else [(n, stride)]
        shape, strides = zip(*axes, strict=True)
        corners = self._with(shape, strides).copy().numpy()
        shown = corners.reshape([min(n, 2 * ends) for n in self.shape])
        return np.array2string(shown, separator=", ", threshold=0)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """Waits for the work on the array, and shares its memory as `numpy(copy=False)` does."""
        if not (copy or self.device.host_visible):
            raise BufferError("the host cannot see this device's memory; pass copy=True, or call numpy()")
        return self.numpy(copy=False).__dlpack__(copy=copy, **options)

    def __reduce__(self) -> NoReturn:
        self.device.__reduce__()

    @property
    def _region(self) -> Region:
        size = (
            self.nbytes if self.is_contiguous else views.extent(self.shape, self.strides, self.dtype.itemsize)
        )
        return self._memory.slot, self.offset, size

    def device_address(self) -> int:
        """The pointer to the first element, for SPIR-V that reads through addresses. Keep the array alive."""
        return self.device._context.device_address(self._memory.slot) + self.offset

    def overlaps(self, other: DeviceArray) -> bool:
        """Whether the two spans of memory meet, as `numpy.may_share_memory` answers."""
        return overlap(self._region, other._region)

    def _shares_memory(self, other: DeviceArray) -> bool:
        """Whether any byte is in both. The spans of two columns of a matrix overlap, but share no byte."""
        if not self.overlaps(other):
            return False
        origin = min(self._memory.slot.address, other._memory.slot.address) - 1  # NumPy refuses address 0.
        first, second = (
            views.footprint(x._memory.slot.address + x.offset - origin, x.shape, x.strides, x.dtype.itemsize)
            for x in (self, other)
        )
        return share_memory(first, second)

    def numpy(self, copy: bool = True) -> NDArray[Any]:
        """Waits for the work on this array. `copy=False` gives its own memory if `device.host_visible`."""
        if not self.device.host_visible:
            return read_on_host(self, self._fetch)
        shown = read_on_host(self, self._read)
        return shown.copy() if copy else shown

    def _fetch(self) -> NDArray[Any]:
        """A new array with the contents, from memory that the host cannot see."""
        context, source = self.device._context, self
        if self._region[2] > max(2 * self.nbytes, _SMALLEST_GATHERED):
            source, work = self.device.empty(self.shape, self.dtype), Work()
            source._add_copy_from(self, work)
            context.run(tuple(work.commands))  # Not into an open batch, since the host is waiting.
        if source.is_contiguous and (data := context.read_directly(source._region)) is not None:
            return np.ndarray(self.shape, self.dtype, data)
        return source._read().copy()

    def _read(self) -> NDArray[Any]:
        """A view of the array's own memory, or of a staged copy."""
        data = self.device._context.read(self._memory, self.offset, self._region[2])
        if not self.nbytes:
            return np.empty(self.shape, self.dtype)
        shown: NDArray[Any] = np.ndarray(self.shape, self.dtype, data, 0, self.strides)
        if self._memory.read_only:
            shown.flags.writeable = False
        return shown

    def _apply_operator(self, ufunc: np.ufunc, operands: tuple[Any, ...]) -> DeviceArray:
        return _operation(ufunc.__name__)(*operands)

    def write(self, data: ArrayLike | DeviceArray) -> None:
        """Replaces the contents, after the work submitted so far. An array must have this one's dtype."""
        source: DeviceArray | NDArray[Any]
        if isinstance(data, DeviceArray):
            source = data
        else:  # Python's numbers have no dtype of their own, so they take this array's.
            source = host_array(data, self.dtype if isinstance(data, int | float | list | tuple) else None)
        fix = "device.array(x, dtype)" if isinstance(source, DeviceArray) else ".astype"
        check_same_dtype(source.dtype, self.dtype, fix)
        if isinstance(source, DeviceArray) and source.device is not self.device:
            raise ArgumentError("cannot write another device's array; pass its .numpy()")
        if self._memory.read_only:
            raise ArgumentError("cannot write into this array: it borrows read-only memory")
        if source.shape != self.shape:
            source = _broadcast(source, self.shape)
        if is_broadcast(self.shape, self.strides):
            raise ArgumentError("the array is a broadcast view, whose elements share memory")
        if isinstance(source, DeviceArray):
            self._copy_from(source.copy() if source.overlaps(self) else source)
        elif self.is_contiguous:
            check_host_write(self)
            self.device._context.write(self._region, copier(source, self.dtype))
        else:
            self._copy_from(self.device.array(source))

    def _copy_from(self, source: DeviceArray) -> None:
        if self.nbytes:
            work = Work()
            self._add_copy_from(source, work)
            self.device._run(work.commands, work.used)

    def _add_copy_from(self, source: DeviceArray, work: Work) -> None:
        """`source` has this array's shape and dtype, and does not overlap it."""
        work.used += source._memory, self._memory
        if source.is_contiguous and self.is_contiguous:
            work.commands.append(Copy(source._region, self._region))
        else:
            ends = (View(array._memory.slot, array.offset, array.strides) for array in (source, self))
            add_strided_copy(work, self.device, self.shape, self.dtype.itemsize, *ends)

    def __setitem__(self, index: Any, data: ArrayLike | DeviceArray) -> None:
        if items_with_arrays(index):
            raise views.DeviceIndexError(
                "a device array is written through views; for arrays of indices, use ops.scatter_nd"
            )
        self[index].write(data)

    def copy(self) -> DeviceArray:
        """A new array in C order."""
        made = self.device.empty(self.shape, self.dtype)
        made._copy_from(self)
        return made

    def contiguous(self) -> DeviceArray:
        return self if self.is_contiguous else self.copy()

    def _with(self, shape: Shape, strides: Shape, offset: int = 0) -> DeviceArray:
        return DeviceArray(self.device, self._memory, shape, self.dtype, strides, self.offset + offset)

    def _flat(self, offset: int, nbytes: int) -> DeviceArray:
        width = self.dtype.itemsize
        return DeviceArray(self.device, self._memory, (nbytes // width,), self.dtype, (width,), offset, True)

    @property
    def base(self) -> DeviceArray:
        """All the memory that this array is a view of, in one dimension."""
        return self._flat(0, self._memory.size)

    def span(self) -> DeviceArray:
        """The memory from this array's first element to its last, in one dimension."""
        return self._flat(self.offset, self._region[2])

    def __getitem__(self, index: Any) -> DeviceArray:
        """A view, or a copy if the index holds arrays."""
        if items := items_with_arrays(index):
            copied: DeviceArray = _operators(".library.array_indexing").indexed_by_arrays(self, items)
            return copied
        return self._with(*views.indexed(self.shape, self.strides, index))

    def transpose(self, *axes: int | Sequence[int] | None) -> DeviceArray:
        if not axes or (len(axes) == 1 and axes[0] is None):
            return self.T
        given = views.whole_numbers(axes[0] if len(axes) == 1 else axes, "an order of axes")
        order = [axis + self.ndim if axis < 0 else axis for axis in given]
        if sorted(order) != list(range(self.ndim)):
            raise ArgumentError(f"{given} is not an order of the axes of an array of shape {self.shape}")
        return self._with(tuple(self.shape[i] for i in order), tuple(self.strides[i] for i in order))

    @property
    def T(self) -> DeviceArray:
        return self._with(self.shape[::-1], self.strides[::-1])

    @property
    def mT(self) -> DeviceArray:
        """With the last two axes swapped."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def reshape(self, *shape: int | Sequence[int]) -> DeviceArray:
        """A view where NumPy would give one, else a copy."""
        new = views.resolved(
            self.shape, views.whole_numbers(shape[0] if len(shape) == 1 else shape, "a shape")
        )
        if self.is_contiguous:
            strides = c_strides(new, self.dtype.itemsize)
            return DeviceArray(self.device, self._memory, new, self.dtype, strides, self.offset, True)
        found = views.reshaped(self.shape, self.strides, new, self.dtype.itemsize)
        return self.copy().reshape(new) if found is None else self._with(new, found)

    def broadcast_to(self, shape: int | Sequence[int]) -> DeviceArray:
        new = views.shape_of(shape, self.dtype.itemsize)
        views.check_size(new, self.dtype.itemsize)
        return self._with(new, views.broadcast_strides(self.shape, self.strides, new))

    def view(self, dtype: DTypeLike) -> DeviceArray:
        """The same bytes as another dtype. If its size differs, so does the last axis."""
        new = BYTE if dtype is np.uint8 else device_dtype(dtype)
        if new is not BYTE and new != np.dtype(dtype):
            raise ArgumentError(
                f"a device array is in the machine's byte order, and cannot be seen as {dtype}"
            )
        shape, strides, width = self.shape, self.strides, self.dtype.itemsize
        if new.itemsize != width or new.subdtype:
            last_axis_is_dense = shape and (shape[-1] <= 1 or strides[-1] == width)
            if not last_axis_is_dense or shape[-1] * width % new.itemsize or new.subdtype:
                raise ArgumentError(
                    f"the last axis of {self.dtype}{self.shape} cannot be seen as whole values of {new}"
                )
            shape, strides = (*shape[:-1], shape[-1] * width // new.itemsize), (*strides[:-1], new.itemsize)
        return DeviceArray(self.device, self._memory, shape, new, strides, self.offset, self.is_contiguous)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __pow__, __rpow__, __ipow__ = _operator("power"), _operator("power", True), _in_place("power")
    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = object.__hash__
    __neg__, __abs__, astype = _method("negative"), _method("abs"), _method("astype")
    sum, mean = _method("sum"), _method("mean")
    max, argmax = _method("max"), _method("argmax")
    min, argmin = _method("min"), _method("argmin")


def _broadcast(source: DeviceArray | NDArray[Any], shape: Shape) -> DeviceArray | NDArray[Any]:
    if isinstance(source, DeviceArray):
        return source.broadcast_to(shape)
    try:
        return np.broadcast_to(source, shape)
    except ValueError:
        raise ArgumentError(f"cannot broadcast the shape {source.shape} to {shape}") from None
