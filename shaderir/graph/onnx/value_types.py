"""Infers dtypes and ranks node by node, with ONNX's own rules, so that rows can choose by them.

No length that a run uses comes from here. The graph's own shape rules give those.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shaderir.graph.onnx.answers import remembered
from shaderir.graph.onnx.model import ModelNode, ValueType, dtype_of, import_onnx
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.definition import MAX_AXES
from shaderir.ops.dtypes import DType

if TYPE_CHECKING:
    from onnx import TypeProto


def from_type_proto(proto: TypeProto, name: str) -> ValueType | None:
    """None for anything but a tensor. An open length with no name is named after the value and the axis."""
    tensor = proto.tensor_type
    dtype = dtype_of(tensor.elem_type)
    if dtype is None:
        return None
    lengths: list[int | str] = []
    for axis, dim in enumerate(tensor.shape.dim):
        is_fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        lengths.append(dim.dim_value if is_fixed else str(dim.dim_param) or f"{name}.{axis}")
    return ValueType(tuple(lengths) if tensor.HasField("shape") else None, dtype)


@lru_cache(maxsize=1024)
def type_proto(known: ValueType) -> Any:
    """Open lengths lose their names, which decide no rank, and are not unique among inferred types."""
    helper = import_onnx().helper
    shape = known.shape and [n if isinstance(n, int) else None for n in known.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(known.dtype), shape)


@lru_cache(maxsize=1024)
def schema_of(operator: str, opset: int) -> Any:
    """What ONNX defines for one of its own operators, or None."""
    defs = import_onnx().defs
    try:
        return defs.get_schema(operator, opset)
    except defs.SchemaError:
        return None


@lru_cache(maxsize=1024)
def is_standard(operator: str, opset: int) -> bool:
    """Whether the operator is one of ONNX's own."""
    return remembered(("standard", operator, opset), lambda: schema_of(operator, opset) is not None)


class _Integers(NamedTuple):
    """A small constant, which may be a shape or a list of axes, in a form that can be hashed."""

    dtype: DType
    shape: tuple[int, ...]
    data: bytes


def output_types(
    node: ModelNode, types: Mapping[str, ValueType], constants: Mapping[str, NumPyArray]
) -> dict[str, ValueType]:
    """The types of those outputs that ONNX's rules can tell.

    A node that breaks the rules is not refused here, because the graph's operators give better messages.
    """
    # Before opset 14, the rule for Reshape loses the rank if the shape is computed.
    opset = max(node.opset, 14) if node.operator == "Reshape" and len(node.inputs) == 2 else node.opset
    if not is_standard(node.operator, opset):
        return {}
    lists = [
        _Integers(x.dtype, x.shape, x.tobytes())
        if x is not None and x.dtype.kind == "i" and x.size <= MAX_AXES
        else None
        for x in map(constants.get, node.inputs)
    ]
    found = _types(node.form, opset, tuple(map(types.get, node.inputs)), tuple(lists))
    return {name: known for name, known in zip(node.outputs, found, strict=False) if known}


@lru_cache(maxsize=1024)
def _types(*question: Any) -> list[ValueType | None]:
    return remembered(("types", *question), lambda: _inferred(*question))


def _inferred(
    form: bytes, opset: int, types: tuple[ValueType | None, ...], lists: tuple[_Integers | None, ...]
) -> list[ValueType | None]:
    onnx = import_onnx()
    node = onnx.NodeProto.FromString(form)
    schema, opsets = schema_of(node.op_type, opset), [onnx.helper.make_opsetid("", opset)]
    inputs = {name: known for name, known in zip(node.input, types, strict=True) if name and known}
    tensors = {
        name: onnx.numpy_helper.from_array(np.frombuffer(x.data, x.dtype).reshape(x.shape))
        for name, x in zip(node.input, lists, strict=True)
        if name and x
    }
    without_shapes = {name: ValueType(None, known.dtype) for name, known in inputs.items()}
    for given, data in (inputs, tensors), (without_shapes, {}):
        protos = {name: type_proto(known) for name, known in given.items()} | {"": onnx.TypeProto()}
        with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            found = onnx.shape_inference.infer_node_outputs(schema, node, protos, data, None, opsets)
            return [from_type_proto(found[name], name) if name in found else None for name in node.output]
    return []
