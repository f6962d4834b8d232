"""ONNX's backend interface: `prepare`, `run_model`, `run_node`, `supports_device` and `is_compatible`."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device, DeviceArray
from shaderir.graph import onnx_import
from shaderir.graph.compiled import KEPT_RUNS, CompiledGraph, open_lengths
from shaderir.graph.nodes import GraphError
from shaderir.graph.onnx_import import ModelSource
from shaderir.ops.operands import as_operand

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

__all__ = ["PreparedModel", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class PreparedModel:
    """A model that is ready to run. `compiled` is its graph, where one serves every run, or else None.

    If an input decides a shape, or shapes can be checked only once dynamic axes are known, a graph
    is compiled for each new case.
    """

    def __init__(self, model: ModelProto, device: Device | None, backend: str) -> None:
        from onnx.backend.base import namedtupledict

        inputs = onnx_import.fed_inputs(model)
        self.input_names = [value.name for value in inputs]
        self.output_names = [value.name for value in model.graph.output]
        self.compiled: CompiledGraph | None = None
        self._model, self._device, self._backend = model, device, backend
        self._deciding = onnx_import.shape_inputs(model).intersection(self.input_names)
        self._declared = {value.name: onnx_import.declared(value) for value in inputs}
        self._defaults = {value.name for value in model.graph.input}.difference(self.input_names)
        self._results = namedtupledict("Outputs", self.output_names)
        self._cases: dict[Any, CompiledGraph] = {}
        self._lock = threading.Lock()
        for name, (_, dtype) in self._declared.items():
            if name not in self._deciding:
                onnx_import.check_supported(dtype, f"input {name!r}")
        if not self._deciding and all(shape is not None for shape, _ in self._declared.values()):
            graph = onnx_import.convert(model, {}, {})
            try:
                graph.infer()
            except GraphError:
                if open_lengths(graph):
                    return
                raise
            self.compiled = graph.compile(backend, device=device)

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, or a dict. The result is indexed by position or by name."""
        given = self._by_name(inputs)
        values = {
            name: np.asarray(given.pop(name))
            for name in list(given)
            if name in self._deciding or name in self._defaults
        }
        compiled = self.compiled if self.compiled and not values else self._compile_case(values, given)
        results = compiled.run(given)
        return self._results(*(results[name] for name in self.output_names))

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
            if name not in self._declared and name not in self._defaults:
                raise ArgumentError(
                    f"the model has no input {name!r}{did_you_mean(str(name), self.input_names)}"
                )
        for name in self.input_names:
            if name not in inputs:
                raise ArgumentError(f"input {name!r} is missing")
        return {name: as_operand(x, f"input {name!r}") for name, x in inputs.items()}

    def _compile_case(self, values: dict[str, Any], arrays: dict[str, Any]) -> CompiledGraph:
        shapes = {}
        for name, array in arrays.items():
            given, (shape, _) = tuple(getattr(array, "shape", ())), self._declared[name]
            if shape is None or len(shape) == len(given):  # Running the graph reports any other mismatch.
                shapes[name] = tuple(
                    n if isinstance(n, int) else m for n, m in zip(shape or given, given, strict=True)
                )
        key = (
            frozenset(shapes.items()),
            frozenset((name, x.shape, x.dtype, x.tobytes()) for name, x in values.items()),
        )
        with self._lock:
            if key not in self._cases:
                graph = onnx_import.convert(self._model, values, shapes)
                self._cases[key] = graph.compile(self._backend, device=self._device)
                if len(self._cases) > KEPT_RUNS:
                    del self._cases[next(iter(self._cases))]
            return self._cases[key]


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
    helper, names = onnx.helper, [name for name in node.input if name]
    if len(inputs) != len(names):
        raise ArgumentError(f"the node takes {len(names)} inputs, not {len(inputs)}")
    arrays = dict(zip(names, map(np.asarray, inputs), strict=True))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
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
