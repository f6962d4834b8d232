"""What an imported graph's `on_host` nodes call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, Self

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.model import ModelNode, import_onnx
from shaderir.graph.weight_files import check_readable
from shaderir.ops.arguments import NumPyArray


class ReferenceNode:
    """An ONNX node, run by onnx's reference evaluator. A call takes the inputs that are not constants."""

    def __init__(self, node: ModelNode, constants: Mapping[str, NumPyArray]) -> None:
        self.operator = node.operator
        self.inputs = [constants.get(name) for name in node.inputs]
        self._computed = [index for index, name in enumerate(node.inputs) if name and name not in constants]
        self._definition = node.form, node.opset  # Nodes that are alike share an evaluator.

    def __call__(self, *arrays: NumPyArray) -> list[NumPyArray]:
        inputs = list(self._aligned_inputs)
        for index, array in zip(self._computed, arrays, strict=True):
            inputs[index] = array
        check_readable(inputs)
        try:
            with np.errstate(all="ignore"):
                if self.operator == "OneHot":
                    inputs = _for_one_hot(*inputs)
                return [np.asarray(x) for x in _evaluator(*self._definition).run(*inputs)]
        except MemoryError as error:
            raise ArgumentError(f"the host is out of memory: {error}") from None
        except Exception as error:  # The evaluator lets NumPy's errors through, or wraps them in its own.
            raise ArgumentError(" ".join(str(error.__cause__ or error).split())) from None

    @cached_property
    def _aligned_inputs(self) -> list[NumPyArray | None]:
        """A weight may lie unaligned in its file, and NumPy would copy all of it to take one row."""
        check_readable(self.inputs)
        return [x if x is None or x.flags.aligned else x.copy() for x in self.inputs]

    def __deepcopy__(self, _: object) -> Self:
        return self  # It never changes, and its constants may be large.

    def __repr__(self) -> str:
        return self.operator


class DerivedAttribute:
    """A function of attribute values. It is called with arrays for the `arguments` that are ports."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self, *arrays: NumPyArray) -> list[NumPyArray]:
        values = (array.tolist() for array in arrays)
        arguments = [next(values) if isinstance(x, Port) else x for x in self._arguments]
        return [np.array(self._function(*arguments))]

    def __repr__(self) -> str:
        return self._function.__name__.strip("_")


@cache
def is_repeatable(operator: str) -> bool:
    """Whether every run gives the same result, so that evaluating the node once is enough."""
    return not operator.startswith("Random") and operator not in ("Bernoulli", "Multinomial", "Dropout")


def _for_one_hot(indices: Any, depth: Any, values: Any) -> list[Any]:
    """ONNX rounds floats toward zero, and allows a list of one depth. Its evaluator does neither."""
    whole = indices.astype(np.int64) if indices.dtype.kind == "f" else indices
    return [whole, np.array(int(depth.item())), values]


@lru_cache(maxsize=1024)
def _evaluator(node: bytes, opset: int) -> Any:
    from onnx.reference import ReferenceEvaluator

    onnx = import_onnx()
    # Given a bare node, the evaluator would take the newest opset.
    graph = onnx.helper.make_graph([onnx.NodeProto.FromString(node)], "node", [], [])
    try:
        (evaluator,) = ReferenceEvaluator(graph, {"": opset}).rt_nodes_
    except RuntimeError:
        # It lacks some old versions, such as those of DequantizeLinear, which the newest only extends.
        (evaluator,) = ReferenceEvaluator(graph, {"": onnx.defs.onnx_opset_version()}).rt_nodes_
    return evaluator
