"""Runs a graph on its operators' NumPy references."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shaderir.graph.inference import Analysis, looked_up
from shaderir.graph.nodes import blamed_on
from shaderir.graph.weight_files import check_readable
from shaderir.graph.wiring import Wiring
from shaderir.ops.arguments import Array, NumPyArray


def run_on_numpy(wiring: Wiring, analysis: Analysis, inputs: Sequence[Array]) -> list[NumPyArray]:
    check_readable(wiring.graph.weights.values())
    values = dict(analysis.values)
    for (name, spec), array in zip(wiring.graph.inputs.items(), inputs, strict=True):
        values[name] = [np.asarray(array, spec.dtype)]
    for node in wiring.computed:
        operator, attributes = wiring.operators[node.name], analysis.checked[node.name].attributes
        with blamed_on(node):
            values[node.name] = operator.evaluate(looked_up(node, values), attributes)
    return [np.array(values[port.name][port.index], order="C") for port in wiring.graph.outputs.values()]
