"""An ONNX model as plain Python data, which holds each weight once and no ModelProto."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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
    op_type: str  # The operator without its domain.
    # The serialized node with x0, x1... and y0, y1... for its values and no name, so nodes that are alike
    # have the same. A part of the ModelProto would keep the whole alive.
    form: bytes

    def proto(self) -> NodeProto:
        """A new message for the node."""
        proto: NodeProto = import_onnx().NodeProto.FromString(self.form)
        proto.name, proto.input[:], proto.output[:] = self.name, self.inputs, self.outputs
        return proto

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


def model_nodes(protos: Iterable[NodeProto], opset: int) -> list[ModelNode]:
    """Nodes that are alike share their `form` and their `attributes`."""
    new_proto, nodes = import_onnx().NodeProto, []
    known: dict[bytes, tuple[bytes, dict[str, Any]]] = {}
    for proto in protos:
        inputs, outputs, op_type = tuple(proto.input), tuple(proto.output), proto.op_type
        domain = "" if proto.domain in STANDARD_DOMAINS else proto.domain
        form = new_proto(
            op_type=op_type,
            domain=domain,
            overload=proto.overload,
            input=[name and f"x{index}" for index, name in enumerate(inputs)],
            output=[name and f"y{index}" for index, name in enumerate(outputs)],
            attribute=proto.attribute,
        ).SerializeToString()
        if form not in known:
            known[form] = form, {attribute.name: _value_of(attribute) for attribute in proto.attribute}
        form, attributes = known[form]
        name = str(proto.name or next(filter(None, outputs), op_type))
        operator = qualified(domain, op_type, proto.overload)
        nodes.append(ModelNode(name, operator, inputs, outputs, attributes, opset, op_type, form))
    return nodes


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
