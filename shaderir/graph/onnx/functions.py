"""Replaces a node by the nodes of the function that defines it, in the model or in ONNX's standard."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from graphlib import CycleError
from typing import TYPE_CHECKING, Any

from shaderir.graph.nodes import GraphError
from shaderir.graph.onnx.model import (
    ModelNode,
    ValueType,
    import_onnx,
    in_order,
    model_nodes,
    qualified,
    standard_opset,
)
from shaderir.graph.onnx.value_types import schema_of, type_proto
from shaderir.graph.wiring import in_dependency_order

if TYPE_CHECKING:
    from onnx import FunctionProto

_DOMAIN = "shaderir.inlined"
_DEEPEST_CALL, _MOST_INLINED = 64, 250_000


def check_calls(nodes: Sequence[ModelNode], functions: Mapping[str, FunctionProto]) -> None:
    """Refuses a model's own functions if inlining them would not end, or not soon."""
    bodies = {
        name: [qualified(node.domain, node.op_type, node.overload) for node in function.node]
        for name, function in functions.items()
    }
    sizes, depths = dict[str, int](), dict[str, int]()
    try:
        for name in in_dependency_order(bodies):
            sizes[name] = 1 + sum(sizes.get(callee, 1) for callee in bodies[name])
            depths[name] = 1 + max((depths.get(callee, 0) for callee in bodies[name]), default=0)
            if depths[name] > _DEEPEST_CALL:
                raise GraphError(f"function {name} has calls that nest more than {_DEEPEST_CALL} deep")
    except CycleError as error:
        raise GraphError(f"function {error.args[1][0]} calls itself") from None
    if sum(sizes.get(node.operator, 0) for node in nodes) > _MOST_INLINED:
        raise GraphError(f"the model's functions expand to more than {_MOST_INLINED:,} nodes")


def standard_function(node: ModelNode, types: Mapping[str, ValueType]) -> FunctionProto | None:
    """ONNX's definition of the node in terms of other operators, if it has one."""
    onnx, schema = import_onnx(), schema_of(node.operator, node.opset)
    if schema is None:
        return None
    if version := _nearest(schema.context_dependent_function_opset_versions, node.opset):
        inputs = [type_proto(types[name]).SerializeToString() if name else b"" for name in node.inputs]
        try:
            body = schema.get_context_dependent_function_with_opset_version(
                version, _at_most_float32(node.proto()).SerializeToString(), inputs
            )
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
            raise node.error(error) from None
    elif version := _nearest(schema.function_opset_versions, node.opset):
        body = schema.get_function_with_opset_version(version)
    else:
        return None
    function: FunctionProto = onnx.FunctionProto.FromString(body)
    defaults = [attribute.default_value for attribute in schema.attributes.values()]
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function if function.node else None


def inlined(node: ModelNode, function: FunctionProto, unused: Callable[[str], str]) -> list[ModelNode]:
    """The function's nodes in place of the call. `unused` makes a name that no value of the model has."""
    onnx = import_onnx()
    from onnx.inliner import inline_local_functions

    # In a domain of their own, the call and the function cannot be taken for anything in the body.
    call, function = node.proto(), copy.deepcopy(function)
    call.domain = function.domain = _DOMAIN
    call.attribute.extend(each for each in function.attribute_proto if each.name not in node.attributes)
    opsets = [*function.opset_import, onnx.helper.make_opsetid(_DOMAIN, 1)]
    graph = onnx.helper.make_graph([call], "call", [], [])
    try:
        model = inline_local_functions(
            onnx.helper.make_model(graph, opset_imports=opsets, functions=[function])
        )
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise node.error(f"its function cannot be inlined: {error}") from None
    opset = standard_opset({entry.domain: entry.version for entry in function.opset_import}) or node.opset
    inner = [name for each in model.graph.node for name in each.output if name and name not in node.outputs]
    names = {name: unused(f"{node.name}/{name}") for name in inner}
    return in_order(model_nodes((_renamed(each, node.name, names) for each in model.graph.node), opset))


def _at_most_float32(proto: Any) -> Any:
    """The node, without any request to keep its intermediate values in float64, which kernels lack."""
    types = import_onnx().TensorProto
    for attribute in proto.attribute:
        if attribute.name in ("softmax_precision", "stash_type") and attribute.i == types.DOUBLE:
            attribute.i = types.FLOAT
    return proto


def _nearest(versions: list[int], opset: int) -> int:
    """The version to use, or 0. Some operators got their definition later than the opset that has them."""
    return max((version for version in versions if version <= opset), default=min(versions, default=0))


def _renamed(proto: Any, caller: str, names: Mapping[str, str]) -> Any:
    proto.name = f"{caller}/{proto.op_type}"
    proto.input[:] = [names.get(name, name) for name in proto.input]
    proto.output[:] = [names.get(name, name) for name in proto.output]
    return proto
