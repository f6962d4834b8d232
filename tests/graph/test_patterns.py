"""Operators that exporters spell out. The NumPy backend fuses nothing, so it is the reference."""

import numpy as np
import pytest

from shaderir.graph import Graph, Port
from shaderir.graph.inference import analyse
from shaderir.graph.patterns import with_patterns_fused
from shaderir.graph.steps import schedule_of
from shaderir.graph.wiring import Wiring
from tests.graph.support import assert_matches_reference, inputs_for, kernels
from tests.ops.support import random


def built(formula, **shapes):
    """`formula` takes a function that adds a node, and the inputs. It returns the outputs."""
    graph = Graph()
    inputs = [graph.input(name, shape, bool if name == "keep" else "f4") for name, shape in shapes.items()]
    outputs = formula(graph.node, *inputs)
    for index, port in enumerate([outputs] if isinstance(outputs, Port) else outputs):
        graph.output(f"y{index}", port)
    return graph


def fused(graph):
    wiring = Wiring(graph)
    analysis = analyse(wiring, {})
    return [step.operator.name for step in with_patterns_fused(schedule_of(wiring, analysis), analysis).steps]


def erf_gelu(n, x, root=1.4142135):
    return n("multiply", n("multiply", x, n("add", n("erf", n("divide", x, root)), 1)), 0.5)


def erf_gelu_halved_first(n, x):
    return n("multiply", n("add", 1, n("erf", n("multiply", 0.70710678, x))), n("multiply", 0.5, x))


def tanh_gelu(n, x):
    inner = n("multiply", n("add", x, n("multiply", n("power", x, 3), 0.044715)), 0.7978846)
    return n("multiply", n("multiply", x, 0.5), n("add", n("tanh", inner), 1))


def factored_tanh_gelu(n, x):
    polynomial = n("add", 1, n("multiply", n("multiply", x, 0.044715), x))
    inner = n("multiply", n("multiply", x, 0.7978846), polynomial)
    return n("multiply", x, n("divide", n("add", n("tanh", inner), 1), 2))


def mean(n, x, axis=-1):
    return n("mean", x, axis=axis, keepdims=True)


def layer_norm(n, x, axis=-1, other_axis=None):
    centred = n("subtract", x, mean(n, x, other_axis or axis))
    return n("divide", centred, n("sqrt", n("add", mean(n, n("power", centred, 2), axis), 1e-5)))


def layer_norm_that_subtracts_twice(n, x):
    centre = mean(n, x)
    centred = n("subtract", x, centre)
    variance = mean(n, n("multiply", centred, centred))
    return n("multiply", n("power", n("add", 1e-3, variance), -0.5), n("subtract", x, centre))


def rms_norm(n, x):
    return n("multiply", x, n("divide", 1, n("sqrt", n("add", mean(n, n("power", x, 2)), 1e-6))))


def rms_norm_by_reciprocal(n, x):
    return n("multiply", n("reciprocal", n("sqrt", n("add", mean(n, n("multiply", x, x)), 0.5))), x)


FORMS = [
    (erf_gelu, "gelu"),
    (erf_gelu_halved_first, "gelu"),
    (tanh_gelu, "gelu"),
    (factored_tanh_gelu, "gelu"),
    (layer_norm, "layer_norm"),
    (lambda n, x: layer_norm(n, x, (1, 2)), "layer_norm"),
    (layer_norm_that_subtracts_twice, "layer_norm"),
    (rms_norm, "rms_norm"),
    (rms_norm_by_reciprocal, "rms_norm"),
]


def test_each_form_becomes_one_step():
    graph = built(lambda n, x: [formula(n, x) for formula, _ in FORMS], x=(2, 3, 10))
    assert fused(graph) == [name for _, name in FORMS]
    assert_matches_reference(graph)


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        (lambda n, x: erf_gelu(n, x, root=1.414), "gelu"),
        (lambda n, x: layer_norm(n, x, axis=1), "layer_norm"),
        (lambda n, x: layer_norm(n, x, other_axis=1), "layer_norm"),
        (lambda n, x: [erf_gelu(n, x), Port("erf_1")], "gelu"),
        (lambda n, x: [rms_norm(n, x), n("relu", "mean_1")], "rms_norm"),
    ],
)
def test_near_misses_and_shared_values_are_left_alone(formula, name):
    assert name not in fused(built(formula, x=(2, 3, 10)))


SHAPES = {"q": (2, 4, 5, 8), "k": (2, 4, 7, 8), "v": (2, 4, 7, 8)}


def product(n, q, k):
    return n("matmul", q, n("transpose", k, axes=(0, 1, 3, 2)))


def scaled_on_both_sides(n, q, k, v, bias):
    flat = n("transpose", n("reshape", k, shape=(-1, 7, 8)), axes=(0, 2, 1))
    keys = n("multiply", n("reshape", flat, shape=(2, 4, 8, 7)), 0.6)
    weights = n("softmax", n("add", n("matmul", n("multiply", q, 0.6), keys), bias))
    return n("matmul", n("where", n("isnan", weights), 0, weights), v)


def masked_twice(n, q, k, v, bias, keep):
    capped = n("multiply", n("tanh", n("divide", product(n, q, k), 5)), 5)
    return n("matmul", n("softmax", n("add", bias, n("where", keep, capped, -10)), axis=3), v)


def with_joined_heads(n, q, k, v, bias, relative):
    q, k, v = (n("reshape", x, shape=(8, -1, 8)) for x in (q, k, v))
    scores = n("add", n("matmul", q, n("transpose", k, axes=(0, 2, 1))), relative)
    scores = n("reshape", scores, shape=(2, 4, 5, 7))
    return n("matmul", n("softmax", n("reshape", n("add", scores, bias), shape=(8, 5, 7))), v)


def with_repeated_heads(n, q, k, v, bias, axis=2, attention=None):
    k, v = (
        n("reshape", n("expand", n("expand_dims", x, axis=axis), shape=(2, 2, 2, 7, 8)), shape=(2, 4, 7, 8))
        for x in (k, v)
    )
    if attention:
        return attention(n, q, k, v, bias)
    return n("matmul", n("softmax", n("add", product(n, q, k), bias)), v)


@pytest.mark.parametrize(
    ("formula", "shapes"),
    [
        (scaled_on_both_sides, {}),
        (masked_twice, {"keep": (5, 7)}),
        (with_joined_heads, {"relative": (8, 5, 7)}),
        (with_repeated_heads, {"k": (2, 2, 7, 8), "v": (2, 2, 7, 8)}),
    ],
)
def test_attention_is_one_dispatch(formula, shapes):
    graph = built(formula, **SHAPES | {"bias": (2, 1, 5, 7)} | shapes)
    inputs = inputs_for(graph) | ({"keep": random((5, 7)) > 0} if "keep" in shapes else {})
    # A row that sees nothing and one with a NaN become what the graph makes of them: NaN, or zeros.
    inputs["bias"][0, 0, 1], inputs["bias"][1, 0, 2, 3] = -np.inf, np.nan
    compiled = graph.compile()
    assert kernels(compiled.plan()) == ["attention"]
    expected = graph.compile("numpy").run(inputs)["y0"]
    np.testing.assert_allclose(compiled.run(inputs)["y0"], expected, atol=1e-5)


def test_repeated_heads_are_found_behind_the_reshapes_of_a_transpose():
    """PyTorch's exporter writes Llama so. A copy of the heads would keep its cache from growing in place."""
    shapes = SHAPES | {"k": (2, 2, 7, 8), "v": (2, 2, 7, 8), "bias": (2, 1, 5, 7)}
    graph = built(lambda *given: with_repeated_heads(*given, attention=scaled_on_both_sides), **shapes)
    assert "expand" not in fused(graph)
    assert_matches_reference(graph)


def test_heads_that_take_turns_are_not_taken_for_groups():
    shapes = SHAPES | {"k": (2, 2, 7, 8), "v": (2, 2, 7, 8), "bias": (2, 1, 5, 7)}
    graph = built(lambda *given: with_repeated_heads(*given, axis=1), **shapes)
    assert {"attention", "expand"} <= set(fused(graph))
    assert_matches_reference(graph)


def weights_are_an_output(n, q, k, v):
    weights = n("softmax", product(n, q, k))
    return n("matmul", weights, v), weights


def scores_are_read_twice(n, q, k, v):
    scores = product(n, q, k)
    return n("matmul", n("softmax", n("subtract", scores, mean(n, scores))), v)


def softmax_over_queries(n, q, k, v):
    return n("matmul", n("softmax", product(n, q, k), axis=2), v)


@pytest.mark.parametrize("formula", [weights_are_an_output, scores_are_read_twice, softmax_over_queries])
def test_what_is_not_attention_alone_stays(formula):
    assert "attention" not in fused(built(formula, **SHAPES))


def test_without_fusion_there_are_no_patterns():
    assert len(built(erf_gelu, x=(4,)).compile(fuse=False).plan().dispatches) == 5
