"""Where the elements of a NumPy array go in a buffer that WGSL lays out.

On the host nothing is padded: a `vec3` has shape (3,), and a matrix (rows, columns).
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.core.layout import runtime_array, size_of, stride_of, struct_layout
from shaderir.core.types import U8, Array, Atomic, Matrix, Scalar, Struct, Type, Vector, parts_of
from shaderir.host.strides import Shape, c_strides

BYTE = np.dtype(np.uint8)


class NeedsConversionError(ArgumentError):
    """An array holds another type of number than its binding. The message ends with how to convert it."""


class Leaf(NamedTuple):
    """One field of an array, or all of a plain one, as a strided view of the buffer."""

    fields: tuple[str, ...]
    dtype: np.dtype[Any]
    shape: Shape
    offset: int
    strides: Shape
    host_offset: int  # Within one element of the host's array.
    host_strides: Shape  # Of the axes that the field adds to those of the host's array.


class Placement(NamedTuple):
    nbytes: int
    leaves: tuple[Leaf, ...]
    direct: bool  # In C order, the array's bytes are the buffer's.


def binding_dtype(type_: Type, count: int = 1) -> np.dtype[Any]:
    """The dtype of an array's element, or else of the whole. A runtime-sized member has `count` items."""
    try:
        return _dtype(type_.element if isinstance(type_, Array) else type_, count)
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"NumPy cannot describe {type_}: {error}") from None


@lru_cache(maxsize=1024)
def _dtype(type_: Type, count: int) -> np.dtype[Any]:
    if not isinstance(inner := innermost(type_), Struct):
        return np.dtype((inner.dtype, host_shape(type_, count)))
    layout = {
        "names": [member.name for member in inner.members],
        "formats": [_dtype(member.type, count) for member in inner.members],
        "offsets": list(struct_layout(inner).offsets),
        "itemsize": size_for(inner, count),
    }
    return np.dtype((np.dtype(layout), host_shape(type_, count)))  # type: ignore[call-overload]


def innermost(type_: Type) -> Scalar | Struct:
    while isinstance(type_, Array | Matrix | Vector | Atomic):
        type_ = type_.element
    assert isinstance(type_, Scalar | Struct)
    return type_


def host_shape(type_: Type, count: int = 1) -> Shape:
    return tuple(size or count for size, _ in _axes(type_))


def _axes(type_: Type) -> list[tuple[int | None, int]]:
    """The size and stride of each axis above the type's scalars or structs. A runtime size is None."""
    axes: list[tuple[int | None, int]] = []
    while isinstance(type_, Array):
        axes.append((type_.count if isinstance(type_.count, int) else None, stride_of(type_)))
        if type_.matrix == "columns":
            return [*axes[:-1], *_axes(type_.element), axes[-1]]
        type_ = type_.element
    if isinstance(type_, Matrix):
        return [*axes, (type_.rows, size_of(type_.element)), (type_.columns, stride_of(type_))]
    return [*axes, (type_.size, stride_of(type_))] if isinstance(type_, Vector) else axes


def size_for(type_: Type, count: int) -> int:
    """The bytes of a buffer whose runtime-sized array, if it has one, has `count` elements."""
    tail = runtime_array(type_)
    return tail[0] + count * stride_of(tail[1]) if tail else size_of(type_)


def is_raw_bytes(type_: Type, dtype: np.dtype[Any], shape: Shape) -> bool:
    """Whether an array given for a whole binding is taken as bytes in WGSL's layout, and not as values."""
    return dtype == BYTE and not _holds_u8_values(type_, shape)


@lru_cache(maxsize=4096)
def place(name: str, type_: Type, dtype: np.dtype[Any], shape: Shape, whole: bool = True) -> Placement:
    """Raises ArgumentError where the array does not fit. `whole` is false for a member of a binding."""
    if dtype.hasobject:
        raise ArgumentError(f"'{name}' is {type_}, but the array holds Python objects")
    if whole and is_raw_bytes(type_, dtype, shape):
        return _flat(name, type_, dtype, shape, size_of(type_))
    if dtype.names is None and (scalar := _flat_scalar(type_, shape)):
        _check_dtype(name, type_, scalar, dtype)
        _check_whole_elements(name, type_, scalar, shape)
        if not (whole or runtime_array(type_)) and math.prod(shape) * dtype.itemsize > size_of(type_):
            raise _wrong_shape(name, type_, shape)
        return _flat(name, type_, dtype, shape, size_for(type_, 1), scalar.dtype)

    # The leading axes of the host's array all count elements, however many of them there are.
    element = type_.element if isinstance(type_, Array) else type_
    leading = shape[: max(0, len(shape) - len(_axes(element)))]
    stride = stride_of(type_) if isinstance(type_, Array) else 0
    if shape[len(leading) :] != host_shape(element):
        raise _wrong_shape(name, type_, shape)
    walk = _Walk()
    walk.visit(name, element, Leaf((), dtype, shape, 0, c_strides(leading, stride), 0, ()))
    count = math.prod(leading)
    least = (type_.count or 1) if isinstance(type_, Array) else 1
    assert isinstance(least, int)
    if count < least:
        raise ArgumentError(f"'{name}' is {type_} and needs at least {least:,} elements, but got {count:,}")
    if count > least and not (isinstance(type_, Array) and (whole or type_.count is None)):
        raise _wrong_shape(name, type_, shape)
    nbytes = count * stride or size_for(type_, walk.tail_count)
    outer = c_strides(shape, dtype.itemsize)
    direct = nbytes == math.prod(shape) * dtype.itemsize and walk.native
    return Placement(nbytes, tuple(walk.leaves), direct and all(_in_place(x, outer) for x in walk.leaves))


def _holds_u8_values(type_: Type, shape: Shape) -> bool:
    """Whether a uint8 array gives the values of a type made of u8. For any other type it is raw bytes.

    The two readings differ where the type has padding, as `array<vec3<u8>>` has. There, one axis means bytes.
    """
    return innermost(type_) is U8 and (len(shape) > 1 or _flat_scalar(type_, shape) is not None)


def _in_place(leaf: Leaf, outer: Shape) -> bool:
    """Whether the field lies in the buffer as it does in a host array with the strides `outer`."""
    axes = zip(leaf.shape, leaf.strides, outer + leaf.host_strides, strict=True)
    return leaf.offset == leaf.host_offset and all(size == 1 or a == b for size, a, b in axes)


class _Walk:
    """Goes down a type and a dtype together, and collects a leaf for each field that holds scalars."""

    def __init__(self) -> None:
        self.leaves: list[Leaf] = []
        self.native = True  # Whether every field is in the machine's byte order.
        self.tail_count = 1  # The length of the runtime-sized member, if there is one.

    def visit(self, name: str, type_: Type, at: Leaf) -> None:
        inner, axes, shape = innermost(type_), _axes(type_), at.shape[len(at.strides) :]
        if isinstance(inner, Scalar):
            _check_dtype(name, type_, inner, at.dtype)
        elif at.dtype.names is None:
            raise ArgumentError(
                f"'{name}' holds the struct {inner}, but the array is plain {at.dtype}; give a structured "
                f"array with the fields {', '.join(inner.indices)} (the binding's .dtype), or uint8 bytes"
            )
        if len(shape) != len(axes) or not all(map(_fits_axis, shape, axes)):
            raise _wrong_shape(name, type_, shape)
        if axes and axes[0][0] is None:
            self.tail_count = shape[0]
        at = at._replace(strides=at.strides + tuple(stride for _, stride in axes))
        if isinstance(inner, Scalar):
            self.native &= at.dtype == inner.dtype
            self.leaves.append(at._replace(dtype=inner.dtype))
            return
        fields: Mapping[str, Any] = at.dtype.fields or {}
        for member, offset in zip(inner.members, struct_layout(inner).offsets, strict=True):
            if member.name not in fields:
                from difflib import get_close_matches

                near = get_close_matches(member.name, fields.keys() - inner.indices, n=1)
                hint = f"; it has '{near[0]}'" if near else ""
                raise ArgumentError(f"the array for '{name}' has no field '{member.name}'{hint}")
            field, host_offset = fields[member.name][:2]
            more: Shape = ()
            while field.subdtype:
                field, more = field.subdtype[0], more + field.shape
            below = Leaf(
                (*at.fields, member.name),
                field,
                at.shape + more,
                at.offset + offset,
                at.strides,
                at.host_offset + host_offset,
                at.host_strides + c_strides(more, field.itemsize),
            )
            self.visit(f"{name}.{member.name}", member.type, below)


def _fits_axis(length: int, axis: tuple[int | None, int]) -> bool:
    size, _ = axis
    return length > 0 if size is None else length == size


def _flat_scalar(type_: Type, shape: Shape) -> Scalar | None:
    """The scalar, where an array of this shape is simply the buffer's scalars in order."""
    match type_:
        case Array(Vector(element, 3), stride=None, matrix=None) if len(shape) > 1 and shape[-1] == 4:
            return element  # Padded by the caller.
    parts = parts_of(type_)
    scalars = [part for part in parts if isinstance(part, Scalar)]
    if len(scalars) > 1 or any(_is_matrix(part) or _has_padding(part) for part in parts):
        return None
    return scalars[0]


def _is_matrix(type_: Type) -> bool:
    return isinstance(type_, Matrix) or (isinstance(type_, Array) and type_.matrix is not None)


def _has_padding(type_: Type) -> bool:
    if isinstance(type_, Struct):
        offsets = struct_layout(type_).offsets
        is_shuffled = list(offsets) != sorted(offsets)  # Then its scalars are not in order either.
        return is_shuffled or size_for(type_, 1) != sum(size_of(member.type) for member in type_.members)
    return isinstance(type_, Array) and stride_of(type_) != size_of(type_.element)


def _flat(
    name: str, type_: Type, dtype: np.dtype[Any], shape: Shape, least: int, wanted: np.dtype[Any] = BYTE
) -> Placement:
    """For an array that is the buffer's scalars or bytes in order. It must hold `least` bytes."""
    count = math.prod(shape)
    if count * dtype.itemsize < least:
        unit = "bytes" if dtype == BYTE else f"{wanted} values"
        raise ArgumentError(
            f"'{name}' is {type_} and needs at least {least // dtype.itemsize:,} {unit}, but got {count:,}"
        )
    leaf = Leaf((), wanted, shape, 0, c_strides(shape, dtype.itemsize), 0, ())
    return Placement(count * dtype.itemsize, (leaf,), dtype == wanted)


def _check_whole_elements(name: str, type_: Type, scalar: Scalar, shape: Shape) -> None:
    """Refuses a flat array that would end in the middle of an element of the runtime-sized array."""
    if not (tail := runtime_array(type_)):
        return
    header, width = tail[0] // size_of(scalar), stride_of(tail[1]) // size_of(scalar)
    vectors = isinstance(type_, Array) and isinstance(type_.element, Vector)
    if vectors and len(shape) > 1 and shape[-1] % width:
        raise _wrong_shape(name, type_, shape)
    if (count := math.prod(shape)) > header and (count - header) % width:
        raise ArgumentError(
            f"'{name}' is {type_}, whose elements hold {width} values each, "
            f"but {count - header:,} values leave {(count - header) % width} over"
        )


def _check_dtype(name: str, type_: Type, scalar: Scalar, dtype: np.dtype[Any]) -> None:
    wanted = scalar.dtype
    if (dtype.kind, dtype.itemsize) != (wanted.kind, wanted.itemsize):
        message = f"'{name}' is {type_} and needs {wanted}, but the array is {dtype}"
        if dtype.kind in "biuf":
            raise NeedsConversionError(f"{message}; convert it with .astype(np.{wanted})")
        raise ArgumentError(message)


def _wrong_shape(name: str, type_: Type, shape: Shape) -> ArgumentError:
    sizes = [str(size or "n") for size, _ in _axes(type_)]
    wanted = f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
    order = " (rows, then columns)" if any(map(_is_matrix, parts_of(type_))) else ""
    return ArgumentError(f"'{name}' is {type_} and needs the shape {wanted}{order}, but got {shape}")
