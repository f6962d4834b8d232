"""ONNX's backend interface: `prepare`, `run_model`, `run_node`, `supports_device` and `is_compatible`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.bounded_cache import BoundedCache
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.device import Device, DeviceArray
from shaderir.graph.compiled import CompiledGraph
from shaderir.graph.decoding.decoder import Decoder
from shaderir.graph.inputs import fits
from shaderir.graph.onnx.flattening import FlatModel
from shaderir.graph.onnx.importer import convert
from shaderir.graph.onnx.loading import ModelSource, load_model
from shaderir.graph.onnx.model import Model, OpenShape, check_supported, import_onnx
from shaderir.graph.planner import KEPT_RUNS
from shaderir.graph.weight_files import check_readable
from shaderir.ops.arguments import NumPyArray, as_operand, native_dtype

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

    A run that this graph cannot serve gets another, which is kept for runs like it. `shape_inputs`
    names the inputs whose values decide shapes, and which the host therefore reads.
    """

    def __init__(self, model: Model, device: Device | None, backend: str) -> None:
        self.input_names = model.fed_inputs
        self.output_names = list(model.outputs)
        self.compiled: CompiledGraph | None = None
        self._model, self._device, self._backend = model, device, backend
        flat = FlatModel(model, {}, {})
        self.shape_inputs = flat.deciding
        self._declared = model.inputs
        self._cases: BoundedCache[Any, CompiledGraph] = BoundedCache(KEPT_RUNS)
        for name in self.input_names:
            if name not in self.shape_inputs:
                check_supported(self._declared[name][1], f"input {name!r}")
        if not any(name in self.shape_inputs or self._declared[name][0] is None for name in self.input_names):
            self.compiled = self._compile(flat)

    def run(self, inputs: Any, **_: Any) -> Outputs:
        """Takes a list in the model's order, or a dict."""
        given = self._by_name(inputs)
        values = {
            name: self._as_declared(name, given.pop(name))
            for name in list(given)
            if name in self.shape_inputs
        }
        shapes = self._unforeseen_shapes(given)
        compiled = self.compiled if self.compiled and not (values or shapes) else self._case(values, shapes)
        results = compiled.run(given)
        outputs = Outputs(results[name] for name in self.output_names)
        outputs._names = tuple(self.output_names)
        return outputs

    def decoder(self, cache: Mapping[str, str] | None = None) -> Decoder:
        """Runs the model step by step, and keeps its past keys and values on the device."""
        if self.compiled is None:
            raise ArgumentError("a decoder needs a model whose inputs have ranks, and decide no shapes")
        return self.compiled.decoder(cache)

    def __reduce__(self) -> tuple[Any, ...]:
        check_readable(self._model.constants.values())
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

    def _as_declared(self, name: str, value: Any) -> NumPyArray:
        """A copy of an input that decides shapes. A number or a list has no dtype of its own."""
        array, dtype = np.asarray(value), self._declared[name].dtype
        if not np.can_cast(array.dtype, dtype, "same_kind") and array.size:
            raise ArgumentError(f"input {name!r} is {array.dtype}, but must be {dtype}")
        return array.astype(dtype)

    def _unforeseen_shapes(self, arrays: Mapping[str, Any]) -> dict[str, OpenShape]:
        """New open shapes for the inputs that `compiled` was not made for.

        Those are inputs that replace an initializer, that have no declared rank, or in which one name
        stands for lengths that differ. Exporters do use a name such as "?" so, and runtimes allow it.
        """
        shapes, sizes, fed = {}, dict[str, int](), set(self.input_names)
        for name, array in arrays.items():
            given, (shape, _) = getattr(array, "shape", ()), self._declared[name]
            if shape is not None and name in fed and fits(shape, given, sizes):
                continue
            lengths = [None] * len(given) if shape is None else shape
            opened = tuple(n if isinstance(n, int) else f"{name}.{axis}" for axis, n in enumerate(lengths))
            if opened != shape or name not in fed:  # Otherwise the array is wrong, as the run will say.
                shapes[name] = opened
        return shapes

    def _case(self, values: Mapping[str, Any], shapes: Mapping[str, OpenShape]) -> CompiledGraph:
        key = (
            frozenset(shapes.items()),
            frozenset((name, x.shape, x.dtype, x.tobytes()) for name, x in values.items()),
        )
        return self._cases.get_or_make(key, lambda: self._compile(FlatModel(self._model, values, shapes)))

    def _compile(self, flat: FlatModel) -> CompiledGraph:
        # Exporters often give different names to axes that must be equal, so the graph is not general.
        return CompiledGraph(convert(flat), self._backend, self._device, fuse=True, general=False)


def prepare(
    model: ModelSource, device: str | Device = "CPU", *, backend: str = "vulkan", **_: Any
) -> PreparedModel:
    """Checks and compiles a model, which is a ModelProto, its bytes or its path.

    `device` is a `shaderir.Device`, or a name that `supports_device`, for the default device.
    """
    if not supports_device(device):
        raise ArgumentError(f"device must be a shaderir.Device, 'CPU' or 'VULKAN', not {device!r}")
    return PreparedModel(load_model(model), device if isinstance(device, Device) else None, backend)


def run_model(
    model: ModelSource, inputs: Any, device: str | Device = "CPU", **options: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: NodeProto, inputs: Sequence[Any], device: str | Device = "CPU", **options: Any
) -> tuple[Any, ...]:
    """Runs one node, by the newest opset or by `opset_version`."""
    onnx = import_onnx()
    if not isinstance(node, onnx.NodeProto):
        raise ArgumentError(f"a node is a NodeProto, not {type(node).__name__}")
    helper, names = onnx.helper, [name for name in node.input if name]
    if not isinstance(inputs, list | tuple) or len(inputs) != len(names):
        raise ArgumentError(f"the node takes a list of {len(names)} inputs, {names}")
    arrays = {n: np.asarray(as_operand(x, f"input {n!r}")) for n, x in zip(names, inputs, strict=True)}
    described = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(native_dtype(x.dtype)), x.shape)
        for name, x in arrays.items()
    ]
    graph = helper.make_graph(
        [node], "node", described, [helper.make_empty_tensor_value_info(name) for name in node.output]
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
