"""An ONNX model as plain Python data, which holds each weight once and no ModelProto."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from graphlib import CycleError
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from shaderir.core.errors import ToolError
from shaderir.graph.nodes import GraphError
from shaderir.graph.wiring import in_dependency_order
from shaderir.ops.arguments import NumPyArray, listed
from shaderir.ops.dtypes import STORABLE, DType

if TYPE_CHECKING:
    from onnx import FunctionProto, NodeProto

OpenShape: TypeAlias = tuple[int | str, ...]

STANDARD_DOMAINS = ("", "ai.onnx")
_LARGEST_SPARSE_BYTES = 2**31  # Once dense. It is the most that a model file itself can hold.


class ValueType(NamedTuple):
    """What is known of a value before the model runs. `shape` is None if even its rank is not."""

    shape: OpenShape | None
    dtype: DType


class ModelNode(NamedTuple):
    """A node. An input or output that is left out has the name ""."""

    name: str
    operator: str  # With its domain in front, unless that is ONNX's own: "com.microsoft.MatMulNBits".
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]  # Text is `str`, and a tensor is an array.
    opset: int  # The version of ONNX's own operators that the node was written for.
    proto: NodeProto

    def error(self, message: object) -> GraphError:
        return GraphError(f"node {self.name!r} ({self.operator}): {message}")


class Model(NamedTuple):
    name: str
    inputs: dict[str, ValueType]  # Older models list their initializers here too, as defaults.
    outputs: list[str]
    nodes: list[ModelNode]  # Each after those that feed it.
    constants: dict[str, NumPyArray]
    functions: dict[str, FunctionProto]  # The model's own, by the `operator` of the nodes that call them.

    @property
    def fed_inputs(self) -> list[str]:
        return [name for name in self.inputs if name not in self.constants]


def import_onnx() -> Any:
    try:
        import onnx
    except ImportError:
        raise ToolError("ONNX models need the onnx package: pip install 'shaderir[onnx]'") from None
    return onnx


def qualified(domain: str, name: str, overload: str = "") -> str:
    name = f"{name}:{overload}" if overload else name
    return str(name) if domain in STANDARD_DOMAINS else f"{domain}.{name}"


def model_node(proto: NodeProto, opset: int) -> ModelNode:
    """The node has its own copy of the message, because any part of a ModelProto keeps the whole alive."""
    own = copy.deepcopy(proto)
    if own.doc_string or own.metadata_props:  # Exporters leave stack traces there, megabytes in all.
        own.ClearField("doc_string")
        own.ClearField("metadata_props")
        own = copy.deepcopy(own)  # Clearing frees nothing.
    if own.domain in STANDARD_DOMAINS:
        own.domain = ""
    return ModelNode(
        name=str(own.name or next(filter(None, own.output), own.op_type)),
        operator=qualified(own.domain, own.op_type, own.overload),
        inputs=tuple(own.input),
        outputs=tuple(own.output),
        attributes={attribute.name: _value_of(attribute) for attribute in own.attribute},
        opset=opset,
        proto=own,
    )


def in_order(nodes: Sequence[ModelNode]) -> list[ModelNode]:
    """Each node after those that feed it. ONNX asks for that order, but not every exporter keeps to it."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.outputs if name}
    feeders = {
        index: [producers[name] for name in node.inputs if name in producers]
        for index, node in enumerate(nodes)
    }
    try:
        return [nodes[index] for index in in_dependency_order(feeders)]
    except CycleError as error:
        cycle = [nodes[index] for index in error.args[1]]
        raise cycle[0].error(f"it feeds itself: {' -> '.join(repr(node.name) for node in cycle)}") from None


def standard_opset(versions: Mapping[str, int]) -> int:
    """The version of ONNX's own operators among those of all domains, or 0."""
    return max(versions.get(domain, 0) for domain in STANDARD_DOMAINS)


def dtype_of(element_type: int) -> DType | None:
    """The dtype that a number of ONNX's stands for, as in the attribute `to` of a Cast."""
    helper = import_onnx().helper
    known = element_type in helper.get_all_tensor_dtypes()
    return helper.tensor_dtype_to_np_dtype(element_type) if known else None


def check_supported(dtype: DType, label: str) -> None:
    if dtype not in STORABLE:
        fix = "float32" if dtype.kind not in "iub" else "int32"
        raise GraphError(
            f"{label} is {dtype}, but must be {listed([str(d) for d in STORABLE])}; "
            f"export the model with {fix}"
        )


def array_of(tensor: Any) -> NumPyArray:
    onnx = import_onnx()
    if onnx.external_data_helper.uses_external_data(tensor):
        raise GraphError(f"the data of tensor {tensor.name!r} is in another file; load the model by its path")
    try:
        return np.asarray(onnx.numpy_helper.to_array(tensor))
    except (KeyError, MemoryError, OverflowError, TypeError, ValueError) as error:
        raise GraphError(f"tensor {tensor.name!r} is damaged: {error}") from None


def dense_array_of(sparse: Any) -> NumPyArray:
    values, indices, shape = array_of(sparse.values), array_of(sparse.indices), tuple(sparse.dims)
    label = f"sparse tensor {sparse.values.name!r}"
    if prod(shape) * values.itemsize > _LARGEST_SPARSE_BYTES:
        raise GraphError(f"{label} has shape {shape}, but may take at most {_LARGEST_SPARSE_BYTES:,} bytes")
    try:
        array = np.zeros(shape, values.dtype)
        positions = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)
        array.flat[positions] = values
    except (IndexError, MemoryError, TypeError, ValueError) as error:
        raise GraphError(f"{label} is damaged: {error}") from None
    return array


def _value_of(attribute: Any) -> Any:
    value = import_onnx().helper.get_attribute_value(attribute)
    if attribute.type == attribute.TENSOR:
        return array_of(value)
    if attribute.type == attribute.SPARSE_TENSOR:
        return dense_array_of(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value
