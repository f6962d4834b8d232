"""ONNX's backend interface: `prepare`, `run_model`, `run_node`, `supports_device` and `is_compatible`."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device, DeviceArray
from shaderir.graph import onnx_import
from shaderir.graph.compiled import KEPT_RUNS, CompiledGraph, fits, open_lengths
from shaderir.graph.graphs import Graph
from shaderir.graph.nodes import GraphError
from shaderir.graph.onnx_import import ModelSource, OpenShape
from shaderir.ops.operands import as_operand, native_dtype

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

__all__ = ["PreparedModel", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class Outputs(tuple[Any, ...]):
    """A model's results, by position, by name or as attributes. Unlike ONNX's own, they pickle."""

    _names: Sequence[str] = ()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self._names:
            raise KeyError(f"the model has no output {key!r}{did_you_mean(key, self._names)}")
        return super().__getitem__(self._names.index(key) if isinstance(key, str) else key)

    def __getattr__(self, name: str) -> Any:
        if name not in self._names:
            raise AttributeError(f"the model has no output {name!r}")
        return self[name]


class PreparedModel:
    """A model that is ready to run. `compiled` is its graph, or None if inputs decide its ranks or shapes.

    A run that this graph cannot serve gets another, which is kept for runs like it.
    """

    def __init__(self, model: ModelProto, device: Device | None, backend: str) -> None:
        self.input_names = [value.name for value in onnx_import.fed_inputs(model)]
        self.output_names = [value.name for value in model.graph.output]
        self.compiled: CompiledGraph | None = None
        self._model, self._device, self._backend = model, device, backend
        self._deciding = onnx_import.shape_inputs(model)
        self._declared = {value.name: onnx_import.declared(value) for value in model.graph.input}
        self._cases: dict[Any, CompiledGraph] = {}
        self._lock = threading.Lock()
        for name in self.input_names:
            if name not in self._deciding:
                onnx_import.check_supported(self._declared[name][1], f"input {name!r}")
        if not any(name in self._deciding or self._declared[name][0] is None for name in self.input_names):
            self.compiled = self._compile({}, {})

    def run(self, inputs: Any, **_: Any) -> Outputs:
        """Takes a list in the model's order, or a dict."""
        given = self._by_name(inputs)
        values = {name: np.asarray(given.pop(name)) for name in list(given) if name in self._deciding}
        shapes = self._unforeseen_shapes(given)
        compiled = self.compiled if self.compiled and not (values or shapes) else self._case(values, shapes)
        results = compiled.run(given)
        outputs = Outputs(results[name] for name in self.output_names)
        outputs._names = tuple(self.output_names)
        return outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return PreparedModel, (self._model, None, self._backend)

    def _by_name(self, inputs: Any) -> dict[str, Any]:
        if isinstance(inputs, np.ndarray | DeviceArray):
            inputs = [inputs]
        if isinstance(inputs, list | tuple):
            if len(inputs) != len(self.input_names):
                raise ArgumentError(
                    f"the model takes {len(self.input_names)} inputs, {self.input_names}, not {len(inputs)}"
                )
            inputs = dict(zip(self.input_names, inputs, strict=True))
        if not isinstance(inputs, Mapping):
            raise ArgumentError(f"inputs must be a list or a dict of arrays, not {type(inputs).__name__}")
        for name in inputs:
            if name not in self._declared:
                raise ArgumentError(
                    f"the model has no input {name!r}{did_you_mean(str(name), self.input_names)}"
                )
        for name in self.input_names:
            if name not in inputs:
                raise ArgumentError(f"input {name!r} is missing")
        return {name: as_operand(x, f"input {name!r}") for name, x in inputs.items()}

    def _unforeseen_shapes(self, arrays: Mapping[str, Any]) -> dict[str, OpenShape]:
        """The open shapes of inputs that replace an initializer, have no rank, or break a name's promise.

        Exporters give one name, such as "?", to lengths that differ, and runtimes allow it.
        """
        shapes, sizes, fed = {}, dict[str, int](), set(self.input_names)
        for name, array in arrays.items():
            given, (shape, _) = getattr(array, "shape", ()), self._declared[name]
            if shape is None or name not in fed or not fits(shape, given, sizes):
                shapes[name] = tuple(
                    n if isinstance(n, int) else f"{name}.{axis}"
                    for axis, n in enumerate([None] * len(given) if shape is None else shape)
                )
                if shapes[name] == shape and name in fed:  # It is just wrong, as running the graph will say.
                    del shapes[name]
        return shapes

    def _case(self, values: Mapping[str, Any], shapes: Mapping[str, OpenShape]) -> CompiledGraph:
        key = (
            frozenset(shapes.items()),
            frozenset((name, x.shape, x.dtype, x.tobytes()) for name, x in values.items()),
        )
        with self._lock:
            self._cases[key] = compiled = self._cases.pop(key, None) or self._compile(values, shapes)
            if len(self._cases) > KEPT_RUNS:
                del self._cases[next(iter(self._cases))]
            return compiled

    def _compile(self, values: Mapping[str, Any], shapes: Mapping[str, OpenShape]) -> CompiledGraph:
        graph = onnx_import.convert(self._model, values, shapes)
        return CompiledGraph(graph, self._backend, self._device, fuse=True, general=_is_general(graph))


def _is_general(graph: Graph) -> bool:
    """Exporters often name axes apart that must be equal, so a fault that lengths affect waits for a run."""
    faults = []
    for sizes in {}, dict.fromkeys(open_lengths(graph), 1):
        try:
            graph.infer(sizes)
        except GraphError as error:
            faults.append(str(error))
        else:
            return not faults
    if faults[0] == faults[1]:
        raise GraphError(faults[0])
    return False


def prepare(
    model: ModelSource, device: str | Device = "CPU", *, backend: str = "vulkan", **_: Any
) -> PreparedModel:
    """Checks and compiles a model, which is a ModelProto, its bytes or its path.

    `device` is a `shaderir.Device`, or a name that `supports_device`, for the default device.
    """
    if not supports_device(device):
        raise ArgumentError(f"device must be a shaderir.Device, 'CPU' or 'VULKAN', not {device!r}")
    return PreparedModel(
        onnx_import.load_model(model), device if isinstance(device, Device) else None, backend
    )


def run_model(
    model: ModelSource, inputs: Any, device: str | Device = "CPU", **options: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: NodeProto, inputs: Sequence[Any], device: str | Device = "CPU", **options: Any
) -> tuple[Any, ...]:
    """Runs one node, by the newest opset or by `opset_version`."""
    onnx = onnx_import.import_onnx()
    if not isinstance(node, onnx.NodeProto):
        raise ArgumentError(f"a node is a NodeProto, not {type(node).__name__}")
    helper, names = onnx.helper, [name for name in node.input if name]
    if not isinstance(inputs, list | tuple) or len(inputs) != len(names):
        raise ArgumentError(f"the node takes a list of {len(names)} inputs, {names}")
    arrays = {n: np.asarray(as_operand(x, f"input {n!r}")) for n, x in zip(names, inputs, strict=True)}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(native_dtype(x.dtype)), x.shape)
        for name, x in arrays.items()
    ]
    graph = helper.make_graph(
        [node], "node", declared, [helper.make_empty_tensor_value_info(name) for name in node.output]
    )
    opset = helper.make_opsetid("", options.get("opset_version", onnx.defs.onnx_opset_version()))
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device, **options)


def supports_device(device: str | Device) -> bool:
    """ONNX knows only "CPU" and "CUDA". "CPU" stands for arrays in host memory; the work is on Vulkan."""
    return isinstance(device, Device) or str(device).upper() in ("CPU", "CPU:0", "VULKAN")


def is_compatible(model: ModelProto, device: str | Device = "CPU", **_: Any) -> bool:
    """Whether the model has only operators and dtypes that we support."""
    try:
        prepare(model, device, backend="numpy")
    except ArgumentError:
        return False
    return True
