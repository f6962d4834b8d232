"""Graphs of operators: shape inference, fusion, one replayed submission a run, and import from ONNX."""

from shaderir.graph.compiled import CompiledGraph
from shaderir.graph.decoding.decoder import Decoder
from shaderir.graph.graphs import Graph
from shaderir.graph.nodes import GraphError, Node, Port
from shaderir.graph.onnx.importer import from_onnx
from shaderir.graph.user_kernels import WgslKernel
from shaderir.graph.user_operators import Definition, operators, register_operator, unregister_operator
from shaderir.ops.definition import Spec

from shaderir.graph import onnx_backend  # isort: skip

__all__ = [
    "CompiledGraph",
    "Decoder",
    "Definition",
    "Graph",
    "GraphError",
    "Node",
    "Port",
    "Spec",
    "WgslKernel",
    "from_onnx",
    "onnx_backend",
    "operators",
    "register_operator",
    "unregister_operator",
]
