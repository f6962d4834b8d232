"""Reads an ONNX model, and turns it into a graph. The `onnx` package is imported on first use."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from shaderir.core.errors import ArgumentError, ToolError
from shaderir.graph.graphs import Graph
from shaderir.graph.nodes import GraphError, Port
from shaderir.graph.onnx_nodes import ARITHMETIC, CONVERTERS, SHAPE_INPUTS, SUPPORTED, OnnxNode
from shaderir.ops.execution import NumPyArray
from shaderir.ops.operands import Number, listed
from shaderir.ops.tensors import NUMBERS, DType

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto, ValueInfoProto

ModelSource: TypeAlias = "ModelProto | bytes | str | os.PathLike[str]"
OpenShape: TypeAlias = tuple[int | str, ...]

_DOMAINS = ("", "ai.onnx")
_CONSTANT_DTYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def from_onnx(model: ModelSource) -> Graph:
    """The graph of a model, which is a ModelProto, its bytes or its path. Dynamic axes stay open."""
    graph = convert(load_model(model), {}, {})
    graph.infer()
    return graph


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
    except (onnx.checker.ValidationError, TypeError, ValueError) as error:  # Also of external data.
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
    """The names of the values that decide the shape of a Reshape or the sizes of a Split."""
    names = set()
    for node in reversed(model.graph.node):
        if node.op_type in SHAPE_INPUTS:
            names.update(node.input[1:])
        elif node.op_type == "Identity" and node.output[0] in names:
            names.add(node.input[0])
    return names


def declared(value: ValueInfoProto) -> tuple[OpenShape | None, DType]:
    """An input's shape, or None if even its rank is unknown, and its dtype."""
    onnx, tensor = import_onnx(), value.type.tensor_type
    if tensor.elem_type not in onnx.helper.get_all_tensor_dtypes():
        raise GraphError(f"input {value.name!r} is not a tensor of numbers")
    shape = tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{value.name}.{axis}"
        for axis, dim in enumerate(tensor.shape.dim)
    )
    return shape if tensor.HasField("shape") else None, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)


def check_supported(dtype: DType, label: str) -> None:
    if dtype not in NUMBERS:
        fix = "float32" if dtype.kind not in "iub" else "int32"
        raise GraphError(
            f"{label} is {dtype}, but must be {listed([str(d) for d in NUMBERS])}; "
            f"export the model with {fix}"
        )


def convert(model: ModelProto, values: Mapping[str, NumPyArray], shapes: Mapping[str, OpenShape]) -> Graph:
    """`values` makes some inputs constants. `shapes` replace what is declared, and any initializer."""
    importer = _Importer(model, values)
    fed = {value.name for value in fed_inputs(model)}.difference(values).union(shapes)
    for value in model.graph.input:
        if value.name in fed:
            importer.add_input(value, shapes.get(value.name))
    for node in model.graph.node:
        try:
            importer.add_node(node)
        except ArgumentError as error:
            raise GraphError(f"node {node.name or node.output[0]!r} ({node.op_type}): {error}") from None
    for name in dict.fromkeys(value.name for value in model.graph.output):
        importer.graph.output(name, importer.port(name))
    return importer.graph


def _check_nodes(model: ModelProto) -> None:
    """Each node against its schema. The checker for whole models would copy the weights, up to 2 GB."""
    onnx = import_onnx()
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, dict.fromkeys(_DOMAINS, _opset(model))
    graph = model.graph
    names = [part.name for part in (graph, *graph.input, *graph.output, *graph.initializer, *graph.node)]
    names += [name for node in graph.node for name in (*node.input, *node.output)]
    if any(isinstance(name, bytes) for name in names):  # As protobuf gives what it cannot decode.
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


def _opset(model: ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in _DOMAINS]
    if not 0 < max(versions, default=0) < 2**31:
        raise GraphError("the model does not say which ONNX opset it uses")
    return int(max(versions))


def _array(tensor: Any) -> NumPyArray:
    onnx = import_onnx()
    if onnx.external_data_helper.uses_external_data(tensor):
        raise GraphError(f"the data of tensor {tensor.name!r} is in another file; load the model by its path")
    try:
        return np.asarray(onnx.numpy_helper.to_array(tensor))
    except (KeyError, TypeError, ValueError) as error:
        raise GraphError(f"tensor {tensor.name!r} is damaged: {error}") from None


def _dense(sparse: Any) -> NumPyArray:
    values, indices = _array(sparse.values), _array(sparse.indices)
    try:
        array = np.zeros(tuple(sparse.dims), values.dtype)
        array.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), array.shape)] = (
            values
        )
    except (IndexError, MemoryError, TypeError, ValueError) as error:
        raise GraphError(f"sparse tensor {sparse.values.name!r} is damaged: {error}") from None
    return array


class _Importer:
    def __init__(self, model: ModelProto, values: Mapping[str, NumPyArray]) -> None:
        self.graph = Graph(model.graph.name or "model")
        self._opset = _opset(model)
        self._constants = {tensor.name: _array(tensor) for tensor in model.graph.initializer}
        self._constants |= {sparse.values.name: _dense(sparse) for sparse in model.graph.sparse_initializer}
        self._constants |= values
        self._ports: dict[str, Port] = {}
        self._dtypes: dict[str, DType] = {}
        self._shape_inputs = shape_inputs(model)
        self._taken = {*self._constants, *(value.name for value in model.graph.input)}
        self._taken.update(
            name for node in model.graph.node if node.op_type == "Constant" for name in node.output
        )

    def add_input(self, value: ValueInfoProto, given: OpenShape | None) -> None:
        self._constants.pop(value.name, None)
        shape, dtype = declared(value)
        shape = shape if given is None else given
        if value.name in self._shape_inputs or shape is None:
            raise GraphError(
                f"shapes are not known until input {value.name!r} is; onnx_backend runs such models"
            )
        check_supported(dtype, f"input {value.name!r}")
        self._define(value.name, self.graph.input(value.name, shape, dtype), dtype)

    def port(self, name: str) -> Port:
        """A constant becomes a weight only once something reads its elements."""
        if name not in self._ports:
            if name not in self._constants:
                raise GraphError(f"nothing before it produces {name!r}")
            array = self._constants[name]
            check_supported(array.dtype, f"constant {name!r}")
            self._define(name, self.graph.weight(name, array), array.dtype)
        return self._ports[name]

    def add_node(self, node: NodeProto) -> None:
        value_of = import_onnx().helper.get_attribute_value
        attributes = {a.name: value_of(a) for a in node.attribute}
        attributes = {
            k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in attributes.items()
        }
        inputs = [name for name in node.input if name]
        if node.op_type == "Constant":
            self._constants[node.output[0]] = _constant(attributes)
            return
        if node.op_type == "Identity" and inputs[0] in self._constants:
            self._constants[node.output[0]] = self._constants[inputs[0]]
            if self._constants[inputs[0]].dtype in NUMBERS:
                self._define(node.output[0], self.port(inputs[0]), self._dtypes[inputs[0]])
            return
        if node.op_type in SHAPE_INPUTS and len(inputs) == 2:
            lengths = self._constants.get(name := inputs.pop())
            if lengths is None or lengths.dtype.kind not in "iu" or lengths.ndim != 1:
                raise ArgumentError(
                    f"{name!r} must be a list of integers that is a constant or an input of the model"
                )
            attributes[SHAPE_INPUTS[node.op_type]] = lengths.tolist()

        def add(operator: str, *sources: Any, suffix: str = "", **options: Any) -> Port:
            stem = name = (node.name or node.output[0] or node.op_type) + (suffix and f".{suffix}")
            serials = count(len(self._taken))
            while name in self._taken:
                name = f"{stem}_{next(serials)}"
            self._taken.add(name)
            return self.graph.node(operator, *sources, name=name, **options)

        sources: list[Port | Number] = []
        for name, other in zip(inputs, inputs[::-1], strict=True):
            number = self._number(name, other) if node.op_type in ARITHMETIC else None
            sources.append(self.port(name) if number is None else number)
        if not sources:
            raise ArgumentError("it has no inputs")
        dtype = next(self._dtypes[name] for name in inputs if name in self._dtypes)
        result = CONVERTERS[node.op_type](
            OnnxNode(sources, attributes, len(node.output), self._opset, dtype.kind != "f", add)
        )
        for index, name in enumerate(node.output):
            self._define(name, result[index], dtype)

    def _number(self, name: str, other: str) -> Number | None:
        """A scalar constant beside a computed value. As a number it costs a fused kernel no binding."""
        array = self._constants.get(name)
        if array is None or array.ndim or other in self._constants or other not in self._dtypes:
            return None
        return array.item() if array.dtype == self._dtypes[other] else None

    def _define(self, name: str, port: Port, dtype: DType) -> None:
        self._ports[name], self._dtypes[name] = port, dtype


def _constant(attributes: dict[str, Any]) -> NumPyArray:
    if len(attributes) != 1:
        raise ArgumentError("it must have exactly one value")
    ((kind, value),) = attributes.items()
    if kind in ("value", "sparse_value"):
        return _array(value) if kind == "value" else _dense(value)
    return np.array(value, _CONSTANT_DTYPES.get(kind))
