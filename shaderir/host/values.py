"""A dispatch's arguments on the host: checked, packed in WGSL's layout, and unpacked again."""

import itertools
import numbers
import struct
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shaderir.core.constants import exact_array
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.layout import runtime_array, size_of, stride_of, struct_layout
from shaderir.core.types import (
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Array,
    Scalar,
    Struct,
    Type,
)
from shaderir.host.bindings import Binding, Interface
from shaderir.host.placement import Leaf, Placement, binding_dtype, innermost, place
from shaderir.host.strides import Shape, is_broadcast

Bytes = NDArray[np.uint8]
_T = TypeVar("_T")
_NUMBERS = {int, float}
_INEXACT_FLOATS = np.float64(2**53)  # From here on, several integers round to the same float.
# The `struct` module's letters.
_FORMATS: dict[Type, str] = {
    I8: "b",
    I16: "h",
    I32: "i",
    I64: "q",
    U8: "B",
    U16: "H",
    U32: "I",
    U64: "Q",
    F16: "e",
    F32: "f",
    F64: "d",
}
_OVERLAP_EFFORT = 10_000  # Whether two strided arrays overlap is NP-hard; past this we assume that they do.


class HostValue:
    """What the caller gave for one binding, as arrays that each have their place in the buffer."""

    __slots__ = ("binding", "nbytes", "parts", "plain")

    def __init__(self, binding: Binding, value: object) -> None:
        self.binding = binding
        self.parts: list[tuple[int, Placement, NDArray[Any]]] = []
        if not binding.writable:
            value = pack_scalars(binding.type, value) or value
        if binding.aliases:
            self.nbytes = first_fitting(binding, lambda type_: self._take_as(type_, value))
        else:
            self.nbytes = self._add(binding.name, binding.type, value, 0, True)
        _, placement, array = self.parts[0]
        # If one array's bytes in C order are the whole buffer, this is that array.
        self.plain = array if placement.direct and placement.nbytes == self.nbytes else None

    def _take_as(self, type_: Type, value: object) -> int:
        self.parts.clear()
        return self._add(self.binding.name, type_, value, 0, True)

    def _add(self, name: str, type_: Type, value: object, offset: int, whole: bool = False) -> int:
        """Adds the parts of a value at `offset`, and returns the number of bytes that it stands for."""
        if value is None:
            raise ArgumentError(f"'{name}' is {type_} and needs a value, but got null (None)")
        array = as_array(name, value)
        if array is None:
            if not isinstance(scalar := innermost(type_), Scalar):
                return self._add_parts(name, type_, value, offset)
            if self.binding.writable:
                raise ArgumentError(
                    f"'{name}' is read_write, so it needs a NumPy array to hold the result, "
                    f"not {type(value).__name__}"
                )
            array, whole = _from_numbers(name, type_, scalar, value), False
        placement = place(name, type_, array.dtype, array.shape, whole)
        if self.binding.writable:
            check_not_broadcast(name, array.shape, array.strides)
            if not array.flags.writeable:
                raise ArgumentError(
                    f"'{name}' is read_write, but the array is read-only; pass a writable copy"
                )
        self.parts.append((offset, placement, array))
        return placement.nbytes

    def _add_parts(self, name: str, type_: Type, value: object, offset: int) -> int:
        if isinstance(type_, Array):
            items = len(value) if isinstance(value, list | tuple) else 0
            if not isinstance(value, list | tuple) or not items or type_.count not in (None, items):
                count = f"{type_.count} " if type_.count else "one or more "
                raise ArgumentError(
                    f"'{name}' is {type_} and needs a structured array or a list of {count}items"
                )
            stride = stride_of(type_)
            for index, item in enumerate(value):
                self._add(f"{name}[{index}]", type_.element, item, offset + index * stride)
            return len(value) * stride
        assert isinstance(type_, Struct)
        values = _member_values(name, type_, value)
        for member, start, item in zip(type_.members, struct_layout(type_).offsets, values, strict=True):
            end = start + self._add(f"{name}.{member.name}", member.type, item, offset + start)
        return end if runtime_array(type_) else size_of(type_)

    def fill(self, data: Bytes) -> None:
        """Writes the value into `nbytes` bytes."""
        if (plain := self.plain) is not None:
            np.ndarray(plain.shape, plain.dtype, data)[...] = plain
            return
        data[:] = 0
        for offset, placement, array in self.parts:
            for leaf in placement.leaves:
                _view(data, offset, leaf)[...] = _field(array, leaf)

    def pack(self) -> Bytes:
        data = np.zeros(self.nbytes, np.uint8)
        self.fill(data)
        return data

    def unpack(self, data: Bytes) -> None:
        """Writes the buffer's contents into the caller's arrays."""
        for offset, placement, array in self.parts:
            for leaf in placement.leaves:
                _field(array, leaf)[...] = _view(data, offset, leaf)

    def overlaps(self, other: "HostValue") -> bool:
        return any(share_memory(a, b) for _, _, a in self.parts for _, _, b in other.parts)


def first_fitting(binding: Binding, attempt: Callable[[Type], _T]) -> _T:
    """Tries the type of each variable on the binding. If none fits, the error is that of the first."""
    errors = []
    for type_ in (binding.type, *binding.aliases):
        try:
            return attempt(type_)
        except ArgumentError as error:
            errors.append(error)
    raise errors[0]


def copier(source: NDArray[Any], dtype: np.dtype[Any]) -> Callable[[Bytes], None]:
    """A function that writes the array into bytes, in C order and as `dtype`."""

    def fill(data: Bytes) -> None:
        np.ndarray(source.shape, dtype, data)[...] = source

    return fill


def pack_scalars(type_: Type, value: Any) -> bytes | None:
    """The quick way for a Python number, or a dict of them. Anything else, and any mistake, gives None."""
    if type(value) not in (int, float, dict) or not (found := _scalar_format(type_)):
        return None
    packer, names = found
    try:
        has_the_members = type(value) is dict and len(value) == len(names)
        values = [value[name] for name in names] if has_the_members else [value]
        return packer.pack(*values) if _NUMBERS.issuperset(map(type, values)) else None
    except (KeyError, OverflowError, struct.error):
        return None


@lru_cache(maxsize=1024)
def _scalar_format(type_: Type) -> tuple[struct.Struct, list[str]] | None:
    if isinstance(type_, Scalar):
        return struct.Struct(f"<{_FORMATS[type_]}"), []
    if not isinstance(type_, Struct) or any(member.type not in _FORMATS for member in type_.members):
        return None
    layout = struct_layout(type_)
    spans = zip(type_.members, layout.offsets, (*layout.offsets[1:], layout.size), strict=True)
    parts = []
    for member, start, end in spans:
        padding = end - start - size_of(member.type)
        parts.append(f"{_FORMATS[member.type]}{padding}x")
    return struct.Struct("<" + "".join(parts)), list(type_.indices)


def _view(data: Bytes, offset: int, leaf: Leaf) -> NDArray[Any]:
    return np.ndarray(leaf.shape, leaf.dtype, data, offset + leaf.offset, leaf.strides)


def _field(array: NDArray[Any], leaf: Leaf) -> NDArray[Any]:
    for name in leaf.fields:
        array = array[name]
    return array


def check_not_broadcast(name: str, shape: Shape, strides: Shape) -> None:
    if is_broadcast(shape, strides):
        raise ArgumentError(f"'{name}' is read_write, but the array is broadcast; pass a .copy()")


def share_memory(first: NDArray[Any], second: NDArray[Any]) -> bool:
    try:
        return np.shares_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


class DeviceResident:
    """An array on one of our devices. It is read by `__array__`, which works for any memory and dtype."""

    __slots__ = ()


def is_foreign_tensor(value: Any) -> bool:
    """Whether the value is to be read through DLPack."""
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | DeviceResident)


def as_array(name: str, value: Any) -> NDArray[Any] | None:
    """The memory of a value that has a dtype of its own. Numbers and containers of them have none."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if isinstance(value, int | float | dict | list | tuple | np.number):
        return None
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, np.void | memoryview):
        return np.asarray(value)
    if is_foreign_tensor(value):
        return from_dlpack(value, f"'{name}'")
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        try:
            copy = np.asarray(value).view()
        except (RuntimeError, TypeError, ValueError) as error:
            raise ArgumentError(f"cannot make an array of '{name}': {error}") from None
        copy.flags.writeable = False  # Results written into it might never reach the caller.
        return copy
    return None


def detached(value: Any) -> Any:
    """PyTorch hands out the elements of a parameter, or of any tensor with a gradient, only once detached."""
    return value.detach() if getattr(value, "requires_grad", False) else value


def from_dlpack(value: Any, what: str) -> NDArray[Any]:
    try:
        return np.from_dlpack(detached(value))
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(
            f"{what} must be in the CPU's memory, with a dtype that NumPy has: {error}"
        ) from None


def _from_numbers(name: str, type_: Type, scalar: Scalar, value: object) -> NDArray[Any]:
    """Numbers have no dtype, so they are converted, provided that they fit."""
    try:
        given = exact_array(value)
    except ValueError:
        raise ArgumentError(f"'{name}' is {type_}, but its rows are not all of one length") from None
    if scalar.is_integer and given.dtype.kind == "f" and (np.abs(given) >= _INEXACT_FLOATS).any():
        return _from_mixed_numbers(name, type_, scalar, np.asarray(value, object))
    if given.dtype.kind == "O":
        given = _from_objects(name, type_, scalar, given)
    if given.dtype.kind not in "biuf":
        raise ArgumentError(
            f"'{name}' is {type_} and needs numbers or a NumPy array, not {type(value).__name__}"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        array = given.astype(scalar.dtype)
    if scalar.is_integer and given.dtype.kind == "f":
        _check_whole(name, type_, given)
    fits = array == given if scalar.is_integer else np.isinf(array) == np.isinf(given)
    if not fits.all():
        raise _out_of_range(name, type_, scalar, given)
    return array


def _from_objects(name: str, type_: Type, scalar: Scalar, given: NDArray[Any]) -> NDArray[Any]:
    """NumPy gives the dtype `object` where a list holds None, or integers too large for its own types."""
    for index, item in np.ndenumerate(given):
        if item is None:
            place = "".join(f"[{number}]" for number in index)
            raise ArgumentError(f"'{name}' is {type_} and needs numbers, but {name}{place} is null (None)")
    if not all(isinstance(item, numbers.Real) for item in given.flat):
        return given
    if scalar.is_float and all(abs(item) <= sys.float_info.max for item in given.flat):
        return given.astype(float)
    raise _out_of_range(name, type_, scalar, given)


def _from_mixed_numbers(name: str, type_: Type, scalar: Scalar, items: NDArray[Any]) -> NDArray[Any]:
    """Takes each item by itself, as NumPy would round the large integers of a list that also has floats."""
    _check_whole(name, type_, np.array([x for x in items.flat if not isinstance(x, numbers.Integral)], float))
    integers = [int(item) for item in items.flat]
    if not scalar.min <= min(integers) <= max(integers) <= scalar.max:
        raise _out_of_range(name, type_, scalar, items)
    return np.array(integers, scalar.dtype).reshape(items.shape)


def _check_whole(name: str, type_: Type, floats: NDArray[Any]) -> None:
    """A float such as 3.0 may stand for an integer, as JSON does not tell the two apart."""
    if (odd := floats[floats != np.floor(floats)]).size:
        raise ArgumentError(f"'{name}' is {type_} and needs whole numbers, but got {odd[0]}")
    if (large := floats[np.abs(floats) >= _INEXACT_FLOATS]).size:
        raise ArgumentError(
            f"'{name}' is {type_}, but {large[0]} is too large a float to stand for an integer"
        )


def _out_of_range(name: str, type_: Type, scalar: Scalar, given: NDArray[Any]) -> ArgumentError:
    shown = "a value" if given.ndim else str(given)[:40]
    return ArgumentError(f"'{name}' is {type_}, but {shown} is out of the range of {scalar}")


def _member_values(name: str, type_: Struct, value: object) -> Sequence[object]:
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        if value.keys() != type_.indices.keys():
            _check_keys(value.keys(), type_.indices, (), f"'{name}' ({type_})", "member")
        return [value[member] for member in type_.indices]
    if isinstance(value, list | tuple) and len(value) == len(type_.members):
        return value
    if isinstance(value, numbers.Number) and len(type_.members) == 1:
        return [value]
    raise ArgumentError(
        f"'{name}' is the struct {type_} and needs a dict or a structured array "
        f"with {', '.join(type_.indices)}, not {type(value).__name__}"
    )


def _check_keys(
    given: Iterable[str], needed: Iterable[str], ignored: Iterable[str], owner: str, kind: str
) -> None:
    missing = [name for name in needed if name not in given]
    for name in given:
        if name not in needed and name not in ignored:
            hint = did_you_mean(str(name), missing or needed) or f"; it has {', '.join(needed) or 'none'}"
            raise ArgumentError(f"{owner} has no {kind} '{name}'{hint}")
    if missing:
        names = ", ".join(f"'{name}'" for name in missing)
        raise ArgumentError(f"{owner} needs a value for the {kind}{'s' * (len(missing) > 1)} {names}")


def check_names(interface: Interface, arguments: Mapping[str, object]) -> None:
    needed = dict.fromkeys(binding.name for binding in interface.bindings)
    _check_keys(arguments, needed, interface.unused_bindings, f"'{interface.entry_point}'", "binding")


def aliasing_error(first: Binding, second: Binding) -> ArgumentError:
    return ArgumentError(
        f"'{first.name}' and '{second.name}' are both read_write, but their arrays share memory; "
        "give each its own"
    )


def check_aliasing(values: Iterable[HostValue]) -> None:
    for first, second in itertools.combinations([value for value in values if value.binding.writable], 2):
        if first.overlaps(second):
            raise aliasing_error(first.binding, second.binding)


def zeros_for(binding: Binding, count: int | None = None) -> NDArray[Any]:
    """An array that fits the binding. `count` is the length of its runtime-sized array, if it has one."""
    type_ = binding.type
    if runtime_array(type_) and (count is None or count < 1):
        raise ArgumentError(f"'{binding.name}' is {type_}, so it needs a number of elements, 1 or more")
    length: Any = (type_.count or count,) if isinstance(type_, Array) else ()
    try:
        return np.zeros(length, binding_dtype(type_, count or 1))
    except (MemoryError, ValueError) as error:
        raise ArgumentError(f"cannot make an array for '{binding.name}': {error}") from None
