"""Reads an ONNX model, and checks that it is well formed."""

from __future__ import annotations

import copy
import os
from collections import Counter
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import GraphError
from shaderir.graph.onnx.answers import remembered
from shaderir.graph.onnx.functions import check_calls
from shaderir.graph.onnx.model import (
    Model,
    ModelNode,
    ValueType,
    dense_array_of,
    import_onnx,
    in_order,
    model_nodes,
    qualified,
    standard_opset,
)
from shaderir.graph.onnx.tensor_data import TensorReader, parse_without_weights
from shaderir.graph.onnx.value_types import from_type_proto
from shaderir.graph.weight_files import contents_of

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, ValueInfoProto

ModelSource: TypeAlias = "ModelProto | bytes | str | os.PathLike[str]"


def load_model(source: ModelSource) -> Model:
    onnx = import_onnx()
    from google.protobuf.message import DecodeError

    label = os.fspath(source) if isinstance(source, str | os.PathLike) else "the model"
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    raw_data: list[memoryview | None]
    try:
        if isinstance(source, onnx.ModelProto):
            proto, raw_data = source, [None] * len(source.graph.initializer)
        elif path or isinstance(source, bytes):
            data = source if isinstance(source, bytes) else contents_of(label)
            proto, raw_data = parse_without_weights(memoryview(data))
        else:
            raise ArgumentError(
                f"a model is a ModelProto, its bytes or its path, not {type(source).__name__}"
            )
        if not proto.HasField("graph"):
            raise GraphError(f"{label} is not an ONNX model: it holds no graph")
        return _model_of(proto, raw_data, TensorReader(path))
    except OSError as error:
        raise ArgumentError(f"cannot read {error.filename or label}: {error.strerror}") from None
    except DecodeError:
        raise GraphError(f"{label} is not an ONNX model, or is damaged") from None
    except ArgumentError:
        raise
    except (onnx.checker.ValidationError, TypeError, ValueError) as error:
        raise GraphError(f"{label} is not valid ONNX: {' '.join(str(error).split())}") from None


def _model_of(proto: ModelProto, raw_data: list[memoryview | None], reader: TensorReader) -> Model:
    graph = proto.graph
    versions = {entry.domain: entry.version for entry in proto.opset_import}
    opset = standard_opset(versions)
    if not versions or not all(0 <= version < 2**31 for version in versions.values()):
        raise GraphError("the model does not say which ONNX opset it uses")
    for node in [*graph.node, *(node for function in proto.functions for node in function.node)]:
        for attribute in node.attribute:
            reader.embed(attribute.t)
    nodes = model_nodes(graph.node, opset)
    _check_names(graph, nodes)
    _check_forms(nodes, proto.ir_version, versions)
    constants = {x.name: reader.array(x, data) for x, data in zip(graph.initializer, raw_data, strict=True)}
    constants |= {sparse.values.name: dense_array_of(sparse) for sparse in graph.sparse_initializer}
    functions = {qualified(f.domain, f.name, f.overload): copy.deepcopy(f) for f in proto.functions}
    check_calls(nodes, functions)
    return Model(
        name=graph.name or "model",
        inputs={value.name: _declared(value) for value in graph.input},
        outputs=[value.name for value in graph.output],
        nodes=in_order(nodes),
        constants=constants,
        functions=functions,
    )


def _declared(value: ValueInfoProto) -> ValueType:
    declared = from_type_proto(value.type, value.name)
    if declared is None:
        raise GraphError(f"input {value.name!r} is not a tensor of numbers")
    return declared


def _check_names(graph: GraphProto, nodes: list[ModelNode]) -> None:
    names = [part.name for part in (graph, *graph.input, *graph.output, *graph.initializer, *graph.node)]
    names += [name for node in nodes for name in (*node.inputs, *node.outputs)]
    if any(isinstance(name, bytes) for name in names):  # Protobuf leaves undecodable text as bytes.
        raise ValueError("a name in it is not UTF-8")
    given = {value.name for value in (*graph.input, *graph.initializer)}
    produced = Counter([*given, *(name for node in nodes for name in node.outputs if name)])
    if repeated := [name for name, times in produced.items() if times > 1]:
        raise ValueError(f"{repeated[0]!r} is produced more than once")


def _check_forms(nodes: list[ModelNode], ir_version: int, versions: dict[str, int]) -> None:
    """Checks the first node of each form, unless an earlier load has found them all valid."""
    firsts: dict[bytes, ModelNode] = {}
    for node in nodes:
        firsts.setdefault(node.form, node)
    question = "valid", [sha256(form).hexdigest() for form in firsts], ir_version, sorted(versions.items())
    remembered(question, lambda: _check_nodes(firsts.values(), ir_version, versions))


def _check_nodes(nodes: Iterable[ModelNode], ir_version: int, versions: dict[str, int]) -> None:
    """Each node against its schema. The checker for whole models would copy the weights, up to 2 GB."""
    onnx = import_onnx()
    context = onnx.checker.C.CheckerContext()
    context.ir_version = ir_version
    for node in nodes:
        # The checker refuses the withdrawn first GroupNormalization, whose node looks like the second's.
        is_withdrawn = node.operator == "GroupNormalization" and 18 <= node.opset < 21
        context.opset_imports = versions | {"": 21 if is_withdrawn else node.opset}
        proto = node.proto()
        # A subgraph cannot be checked apart from the graph around it. Such a node is refused later.
        has_subgraph = any(attribute.HasField("g") for attribute in proto.attribute)
        if not has_subgraph and proto.domain in ("", *versions) and onnx.defs.has(node.op_type, proto.domain):
            onnx.checker.check_node(proto, context)
