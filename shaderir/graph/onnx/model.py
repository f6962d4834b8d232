"""Reads an ONNX model, checks that it is well formed, and tells what it declares and holds."""

from __future__ import annotations

import os
from collections import Counter
from graphlib import CycleError
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from shaderir.core.errors import ArgumentError, ToolError
from shaderir.graph.nodes import GraphError
from shaderir.graph.onnx.rows import ROWS, SUPPORTED
from shaderir.graph.wiring import in_dependency_order
from shaderir.ops.arguments import NumPyArray, listed
from shaderir.ops.dtypes import STORABLE, DType

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, ValueInfoProto

ModelSource: TypeAlias = "ModelProto | bytes | str | os.PathLike[str]"
OpenShape: TypeAlias = tuple[int | str, ...]

_DOMAINS = ("", "ai.onnx")
_LARGEST_SPARSE_BYTES = 2**31  # Once dense. It is the most that a model file itself can hold.


def import_onnx() -> Any:
    try:
        import onnx
    except ImportError:
        raise ToolError("ONNX models need the onnx package: pip install 'shaderir[onnx]'") from None
    return onnx


def load_model(source: ModelSource) -> ModelProto:
    """A model that is well formed and has only operators that we support."""
    onnx = import_onnx()
    from google.protobuf.message import DecodeError

    label = os.fspath(source) if isinstance(source, str | os.PathLike) else "the model"
    try:
        if isinstance(source, onnx.ModelProto):
            model = cast("ModelProto", source)
        elif isinstance(source, bytes):
            model = onnx.load_model_from_string(source)
        elif isinstance(source, str | os.PathLike):
            model = onnx.load(source, format="protobuf")
        else:
            raise ArgumentError(
                f"a model is a ModelProto, its bytes or its path, not {type(source).__name__}"
            )
        if not model.HasField("graph"):
            raise GraphError(f"{label} is not an ONNX model: it holds no graph")
        if unsupported := unsupported_operators(model):
            raise GraphError(
                f"{label} has operators that are not supported: {', '.join(unsupported)}. "
                f"Supported are {listed(SUPPORTED, 'and')}"
            )
        _check_nodes(model)
    except OSError as error:
        raise ArgumentError(f"cannot read {label}: {error.strerror}") from None
    except DecodeError:
        raise GraphError(f"{label} is not an ONNX model, or is damaged") from None
    except ArgumentError:
        raise
    except (
        onnx.checker.ValidationError,
        TypeError,
        ValueError,
    ) as error:  # Bad external data raises these too.
        raise GraphError(f"{label} is not valid ONNX: {' '.join(str(error).split())}") from None
    return model


def unsupported_operators(model: ModelProto) -> list[str]:
    names = {str(n.op_type) if n.domain in _DOMAINS else f"{n.domain}.{n.op_type}" for n in model.graph.node}
    return sorted(names.difference(SUPPORTED))


def fed_inputs(model: ModelProto) -> list[ValueInfoProto]:
    """Older models list their initializers among their inputs."""
    initialized = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in initialized]


def shape_inputs(model: ModelProto) -> set[str]:
    """The names of the values that decide shapes, such as the second input of a Reshape."""
    names: set[str] = set()
    for node in reversed(nodes_in_order(model)):
        positions = ROWS[node.op_type].attribute_inputs if node.op_type in ROWS else ()
        names.update(name for position, name in enumerate(node.input) if position in positions)
        if node.op_type == "Identity" and node.output[0] in names:
            names.add(node.input[0])
    return names


def declared(value: ValueInfoProto) -> tuple[OpenShape | None, DType]:
    """An input's shape, or None if even its rank is unknown, and its dtype."""
    onnx, tensor = import_onnx(), value.type.tensor_type
    if tensor.elem_type not in onnx.helper.get_all_tensor_dtypes():
        raise GraphError(f"input {value.name!r} is not a tensor of numbers")
    lengths: list[int | str] = []
    for axis, dim in enumerate(tensor.shape.dim):
        is_fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        lengths.append(dim.dim_value if is_fixed else dim.dim_param or f"{value.name}.{axis}")
    shape = tuple(lengths) if tensor.HasField("shape") else None
    return shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)


def check_supported(dtype: DType, label: str) -> None:
    if dtype not in STORABLE:
        fix = "float32" if dtype.kind not in "iub" else "int32"
        raise GraphError(
            f"{label} is {dtype}, but must be {listed([str(d) for d in STORABLE])}; "
            f"export the model with {fix}"
        )


def nodes_in_order(model: ModelProto) -> list[NodeProto]:
    """Each node after those that feed it. ONNX asks for that order, but not every exporter keeps to it."""
    nodes = list(model.graph.node)
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    feeders = {
        i: [producers[name] for name in node.input if name in producers] for i, node in enumerate(nodes)
    }
    try:
        return [nodes[index] for index in in_dependency_order(feeders)]
    except CycleError as error:
        cycle = [nodes[index] for index in error.args[1]]
        path = " -> ".join(repr(name_of(node)) for node in cycle)
        raise node_error(cycle[0], f"it feeds itself: {path}") from None


def name_of(node: NodeProto) -> str:
    return str(node.name or next(filter(None, node.output), node.op_type))


def node_error(node: NodeProto, message: object) -> GraphError:
    return GraphError(f"node {name_of(node)!r} ({node.op_type}): {message}")


def _check_nodes(model: ModelProto) -> None:
    """Each node against its schema. The checker for whole models would copy the weights, up to 2 GB."""
    onnx = import_onnx()
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, dict.fromkeys(_DOMAINS, opset_of(model))
    graph = model.graph
    names = [part.name for part in (graph, *graph.input, *graph.output, *graph.initializer, *graph.node)]
    names += [name for node in graph.node for name in (*node.input, *node.output)]
    if any(isinstance(name, bytes) for name in names):  # Protobuf leaves undecodable text as bytes.
        raise onnx.checker.ValidationError("a name in it is not UTF-8")
    given = {value.name for value in (*graph.input, *graph.initializer)}
    produced = Counter([*given, *(name for node in graph.node for name in node.output if name)])
    if repeated := [name for name, times in produced.items() if times > 1]:
        raise onnx.checker.ValidationError(f"{repeated[0]!r} is produced more than once")
    for node in graph.node:
        plain = onnx.NodeProto()
        plain.CopyFrom(node)
        plain.domain = ""
        onnx.checker.check_node(plain, context)


def opset_of(model: ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in _DOMAINS]
    if not 0 < max(versions, default=0) < 2**31:
        raise GraphError("the model does not say which ONNX opset it uses")
    return int(max(versions))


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
