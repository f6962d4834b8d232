"""A sample of ONNX's own node tests, for each operator that has a row."""

import importlib
import pkgutil
import warnings
from collections import defaultdict
from math import ceil

import numpy as np
import onnx.backend.test.case.node as node_cases
import pytest
from onnx import TensorProto, helper, numpy_helper

from shaderir.graph import onnx_backend
from shaderir.graph.onnx.rows import ROWS
from shaderir.ops.dtypes import STORABLE

pytestmark = pytest.mark.usefixtures("device")
OUR_TYPES = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in STORABLE}
NUMPY_CASES = 3


def cases_by_operator():
    """Importing an operator's module makes its cases. Importing all of them would take many seconds."""
    modules = {module.replace("_", "").removesuffix("op"): module for module in node_cases_modules()}
    with warnings.catch_warnings(action="ignore"):
        for operator in ROWS:
            if operator.lower() in modules:
                importlib.import_module(f"{node_cases.__name__}.{modules[operator.lower()]}")
    found = defaultdict(list)
    for case in node_cases._NodeTestCases:
        graph = case.model.graph
        types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
        if len(graph.node) == 1 and types <= OUR_TYPES and "training" not in case.name:
            found[graph.node[0].op_type].append(case)
    return {operator: cases for operator, cases in found.items() if operator in ROWS}


def node_cases_modules():
    return [module.name for module in pkgutil.iter_modules(node_cases.__path__)]


def arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, TensorProto) else np.asarray(x) for x in values]


CASES = cases_by_operator()
# Compiling takes most of the time, so the device gets one case for each operator, and NumPy several.
SAMPLE = [(cases[-1], "vulkan") for cases in CASES.values()]
SAMPLE += [(case, "numpy") for cases in CASES.values() for case in cases[:: ceil(len(cases) / NUMPY_CASES)]]


def test_every_standard_operator_with_a_row_has_cases():
    """Einsum's are all of float64, so it has tests of its own."""
    assert {operator for operator in ROWS if "." not in operator} == {*CASES, "Einsum"}


@pytest.mark.parametrize(("case", "backend"), SAMPLE, ids=lambda value: getattr(value, "name", value))
def test_node(case, backend):
    prepared = onnx_backend.prepare(case.model, backend=backend)
    for inputs, outputs in case.data_sets:
        for found, expected in zip(prepared.run(arrays(inputs)), arrays(outputs), strict=True):
            tolerance = 4e-3 if expected.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(found, expected, rtol=case.rtol, atol=tolerance, strict=True)
