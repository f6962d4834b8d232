"""Finds the bytes of a model's weights where they lie, in its own file or in others, and copies none.

Protobuf's parser would copy them all, so the weights are cut out of the message before it is parsed.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.graph.nodes import GraphError
from shaderir.graph.onnx.model import array_of, dtype_of, import_onnx
from shaderir.graph.weight_files import contents_of
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.dtypes import STORABLE

if TYPE_CHECKING:
    from onnx import ModelProto, TensorProto

_VARINT, _SIZED = 0, 2  # Protobuf's wire types.
_FIXED_SIZES = {1: 8, 5: 4}  # By wire type.
_VIEWED_FROM = 2**14  # Bytes. The host reads smaller tensors often, and those are copied and so aligned.


def parse_without_weights(data: memoryview) -> tuple[ModelProto, list[memoryview | None]]:
    """The model with no `raw_data` in its large initializers, and what was cut out of each initializer."""
    onnx = import_onnx()
    rest, graphs = _cut_out(data, onnx.ModelProto.GRAPH_FIELD_NUMBER)
    model, raw_data = onnx.ModelProto.FromString(rest), []
    for graph in graphs:
        rest, tensors = _cut_out(graph, onnx.GraphProto.INITIALIZER_FIELD_NUMBER)
        model.graph.MergeFromString(rest)
        for tensor in tensors:
            is_small = len(tensor) < _VIEWED_FROM
            rest, found = (
                (bytes(tensor), []) if is_small else _cut_out(tensor, onnx.TensorProto.RAW_DATA_FIELD_NUMBER)
            )
            model.graph.initializer.add().MergeFromString(rest)
            raw_data.append(found[-1] if found else None)
    return model, raw_data


def _cut_out(message: memoryview, number: int) -> tuple[bytes, list[memoryview]]:
    """The message without a field of bytes or messages, and that field's values."""
    rest, values = [], []
    for key, start, value_start, stop in _fields(message):
        if key == (number, _SIZED):
            values.append(message[value_start:stop])
        else:
            rest.append(message[start:stop])
    return b"".join(rest), values


def _fields(message: memoryview) -> Iterator[tuple[tuple[int, int], int, int, int]]:
    """For each field: its number and wire type, its start, the start of its value, and its end."""
    from google.protobuf.message import DecodeError

    def varint(at: int) -> tuple[int, int]:
        if at < len(message) and message[at] < 0x80:  # As most are.
            return message[at], at + 1
        value = 0
        for index, byte in enumerate(message[at : at + 10]):
            value |= (byte & 0x7F) << (7 * index)
            if byte < 0x80:
                return value, at + index + 1
        raise DecodeError("a number has no end")

    start = 0
    while start < len(message):
        key, value_start = varint(start)
        number, wire_type = divmod(key, 8)
        if wire_type == _VARINT:
            _, stop = varint(value_start)
        elif wire_type == _SIZED:
            size, value_start = varint(value_start)
            stop = value_start + size
        else:
            stop = value_start + _FIXED_SIZES.get(wire_type, len(message))
        if not number or stop > len(message):
            raise DecodeError("a field is cut short")
        yield (number, wire_type), start, value_start, stop
        start = stop


class TensorReader:
    """Reads the tensors of the model at `path`, which is None if the model came from memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._files: dict[str, memoryview] = {}

    def array(self, tensor: TensorProto, raw_data: memoryview | None) -> NumPyArray:
        """A large tensor of a plain dtype is a view of its bytes."""
        data = self._external_data(tensor) if tensor.data_location == tensor.EXTERNAL else raw_data
        if data is None:
            return array_of(tensor)
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        is_plain = dtype is not None and dtype in STORABLE and min(shape, default=0) > 0
        if is_plain and dtype is not None and _VIEWED_FROM <= len(data) == prod(shape) * dtype.itemsize:
            return np.frombuffer(data, dtype).reshape(shape)
        header = {"name": tensor.name, "data_type": tensor.data_type, "dims": shape}
        return array_of(import_onnx().TensorProto(**header, raw_data=bytes(data)))

    def embed(self, tensor: TensorProto) -> None:
        """Moves a tensor's data into it from another file, if it is in one."""
        if self._path and tensor.data_location == tensor.EXTERNAL:
            tensor.raw_data = bytes(self._external_data(tensor))
            tensor.data_location = tensor.DEFAULT

    def _external_data(self, tensor: Any) -> memoryview:
        label = f"the data of tensor {tensor.name!r}"
        if self._path is None:
            raise GraphError(f"{label} is in another file; load the model by its path")
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            # A model hub's cache holds links, to files that all lie in one other folder.
            file = (self._path.parent / location).resolve()
            folders = self._path.parent.resolve(), self._path.resolve().parent
            if not any(map(file.is_relative_to, folders)):
                raise ValueError(f"{label} is in {location!r}, which is outside the model's folder")
            if not file.is_file():
                raise ValueError(f"{label} is in {location!r}, which is missing from the model's folder")
            self._files[location] = memoryview(contents_of(file))
        contents, start = self._files[location], int(entries.get("offset", 0))
        stop = start + int(entries["length"]) if "length" in entries else len(contents)
        if not 0 <= start <= stop <= len(contents):
            raise ValueError(f"{label} is bytes {start} to {stop} of {location!r}, which has {len(contents)}")
        return contents[start:stop]
