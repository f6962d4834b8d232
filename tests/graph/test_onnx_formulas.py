"""Rows that spell an operator out in ours: Einsum, and those of skl2onnx's linear models."""

import numpy as np
import onnx.parser
import pytest
from onnx import helper

from shaderir import ArgumentError
from shaderir.graph import onnx_backend
from tests.ops.support import random


def einsum(equation, *arrays, backend="numpy"):
    node = helper.make_node("Einsum", [f"x{i}" for i in range(len(arrays))], ["y"], equation=equation)
    return onnx_backend.run_node(node, arrays, backend=backend)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bqhd, bkhd -> bhqk", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("bthd,hdo->bto", [(2, 3, 4, 5), (4, 5, 6)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (5, 4)]),
        ("ij,jk,k", [(2, 3), (3, 4), (4,)]),
        ("i,j", [(2,), (3,)]),
        ("i,i", [(3,), (3,)]),
        ("a...B", [(2, 3, 4)]),
        ("ij->", [(2, 0)]),
        (",i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes, dtype):
    arrays = [np.array(4 * random(shape, seed=seed)).astype(dtype) for seed, shape in enumerate(shapes)]
    expected = np.einsum(equation, *arrays)
    np.testing.assert_allclose(einsum(equation, *arrays), expected, rtol=1e-5, atol=1e-4, strict=True)


def test_einsum_rounds_once(device):
    large = np.full((2, 2), 300, np.float16)
    assert einsum("ij,jk,k->i", large, large, np.float16([1, -1]), backend="vulkan").tolist() == [0, 0]


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ii", "diagonals"),
        ("ij,jk", "2 terms for 1 inputs"),
        ("ij->k", "no input has"),
        ("i+j", "not a term"),
        ("i->", "each axis"),
        ("ijk...", "out of range|no axis|axis 2"),
    ],
)
def test_einsum_refuses(equation, message):
    with pytest.raises(ArgumentError, match=message):
        einsum(equation, random((2, 2)))


def classical(body, x, outputs="y", backend="numpy"):
    header = '<ir_version: 9, opset_import: ["" : 18, "ai.onnx.ml" : 1]>'
    model = onnx.parser.parse_model(f"{header} g (float[n, 2] x) => ({outputs}) {{ {body} }}")
    return [y.tolist() for y in onnx_backend.prepare(model, backend=backend).run([np.float32(x)])]


def test_a_scaled_classifier(device):
    body = """
        scaled = ai.onnx.ml.Scaler <offset = [1.0, 0.0], scale = [2.0, 1.0]> (x)
        label, scores = ai.onnx.ml.LinearClassifier <
            classlabels_ints = [7, 9], coefficients = [1.0, 0.0, 0.0, 1.0], intercepts = [0.0, 1.0]> (scaled)
        y = ai.onnx.ml.Normalizer <norm = "L1"> (scores)
        number = Cast <to = 1> (label)"""
    y, labels = classical(body, [[4, 1], [1, -1], [2, 5]], "y, number", "vulkan")
    assert (y, labels) == ([[0.75, 0.25], [0, 0], [0.25, 0.75]], [7, 7, 9]) and isinstance(labels[0], float)


def test_a_regressor_and_a_choice_of_labels():
    regressor = "y = ai.onnx.ml.LinearRegressor <coefficients = [1.0, 10.0]> (x)"
    assert classical(regressor, [[1, 2]]) == [[[21]]]
    labels = "all = Constant <value_ints = [5, 6]> () best = ArgMax <axis = 1> (x)"
    assert classical(f"{labels} y = ai.onnx.ml.ArrayFeatureExtractor(all, best)", [[1, 2], [4, 3]]) == [
        [[6, 5]]
    ]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("ZipMap <classlabels_int64s = [0, 1]>", "'zipmap': False"),
        ('LinearRegressor <coefficients = [1.0, 2.0], post_transform = "PROBIT">', "PROBIT"),
        ('Scaler <offset = "text">', "not valid ONNX"),
    ],
)
def test_classical_refusals(node, message):
    with pytest.raises(ArgumentError, match=message):
        classical(f"y = ai.onnx.ml.{node} (x)", [[1, 2]])
