"""Open lengths, the nodes that are evaluated with them on the host, and planning for a new one."""

import numpy as np
import pytest

from shaderir.device import Kernel
from shaderir.graph import (
    Graph,
    GraphError,
    Port,
    Spec,
    checking,
    register_operator,
    scheduler,
    unregister_operator,
)
from shaderir.ops.definition import Operator
from tests.graph.support import assert_matches_reference, counted, kernels, mlp
from tests.ops.support import random

RULES = {
    "half": lambda n: n // 2,
    "blocks": lambda n: n // 256,
    "capped": lambda n: min(n, 10),
    "at_least_one": lambda n: max(n, 1),
    "but_two": lambda n: n - 2,
    "one_more": lambda n: n + 1,
    "parity": lambda n: n % 2,
}


@pytest.fixture
def resized():
    """Registers an operator whose result has the length that a rule gives."""

    def register(rule):
        def infer(x):
            assert isinstance(x.shape[0], int)
            return Spec((rule(x.shape[0]),), x.dtype)

        register_operator("resized", infer, numpy=lambda x: np.resize(x, rule(len(x))))
        graph = Graph()
        graph.node("resized", graph.input("x", ("n",)), name="r")
        return graph

    yield register
    unregister_operator("resized")


@pytest.mark.parametrize("name", RULES)
def test_a_derived_length_is_checked_once_it_is_known(resized, name):
    graph = resized(rule := RULES[name])
    graph.output("y", graph.node("add", "r", graph.input("z", ("m",)), name="sum"))
    assert graph.infer()[Port("r")].shape == graph.infer()[Port("sum")].shape == ("?",)
    compiled = graph.compile("numpy")
    for n in 7, 600:
        assert compiled.run(x=np.ones(n, "f4"), z=np.ones(rule(n), "f4"))["y"].tolist() == [2] * rule(n)
    if name != "parity":
        with pytest.raises(GraphError, match=r"node 'sum'.*do not broadcast"):
            compiled.run(x=np.ones(600, "f4"), z=np.ones(1000, "f4"))


@pytest.mark.parametrize(
    ("rule", "length"), [(lambda n: 3 * n * n, "3*n*n"), (lambda n: 5, 5), (lambda n: 0, 0)]
)
def test_products_and_fixed_lengths_are_recognised(resized, rule, length):
    assert resized(rule).infer()[Port("r")].shape == (length,)


def test_a_derived_length_may_meet_a_fixed_one(resized):
    graph = resized(RULES["half"])
    graph.output("y", graph.node("matmul", "r", graph.weight("w", np.ones((4, 3), "f4"))))
    assert graph.compile("numpy").run(x=np.ones(9, "f4"))["y"].tolist() == [4, 4, 4]


def test_a_rule_may_refuse_some_lengths(resized):
    def even_only(n):
        if n % 2:
            raise ValueError("it must be even")
        return n

    graph = resized(even_only)
    graph.output("y", "r")
    compiled = graph.compile("numpy")
    assert len(compiled.run(x=random(4))["y"]) == 4
    with pytest.raises(GraphError, match=r"node 'r'.*must be even"):
        compiled.run(x=random(3))


def shaped_like():
    graph = Graph()
    shape = graph.node("shape", graph.node("relu", graph.input("like", ("rows", "columns"))), name="shape")
    matrix = graph.node("reshape", graph.input("x", ("n",)), shape=shape, name="matrix")
    lengths = graph.node("split", graph.node("astype", shape, dtype=np.float32), sizes=2)
    graph.output("y", graph.node("divide", matrix, lengths[1]))
    graph.output("shape")
    return graph


def test_nodes_that_depend_on_shapes_are_evaluated_on_the_host(device):
    graph = shaped_like()
    assert "matrix = reshape(x, shape=shape)" in str(graph)
    assert Port("matrix") not in graph.infer()
    assert graph.infer(rows=2, columns=3, n=6)[Port("matrix")].shape == (2, 3)
    compiled = graph.compile()
    for rows, columns in (2, 3), (3, 2), (0, 4):
        found = compiled.run(like=random((rows, columns)), x=np.ones(rows * columns, "f4"))
        np.testing.assert_allclose(found["y"], np.full((rows, columns), 1 / columns, "f4"), 1e-6, strict=True)
        assert found["shape"].tolist() == [rows, columns]
    plan = assert_matches_reference(graph, compiled, rows=2, columns=3, n=6)
    # The division, and the copy of the shape to its output, which goes by halves where there is no int64.
    assert kernels(plan) == ["map"] * (2 if "shaderInt64" in device.info.features else 3)


def test_an_attribute_cannot_depend_on_data():
    graph = shaped_like()
    graph.node("reshape", "x", shape=graph.input("lengths", (2,), np.int64), name="late")
    with pytest.raises(GraphError, match=r"node 'late'.*'shape' must depend only on shapes and weights"):
        graph.infer()


def test_a_new_length_replans_only_the_nodes_that_it_affects(device, monkeypatch):
    graph = mlp()
    graph.output("z", graph.node("tanh", graph.input("cache", ("past", 4))))
    compiled = graph.compile()
    assert_matches_reference(graph, compiled, batch=2, past=3)
    planned = counted(monkeypatch, scheduler, "plan_operator")
    assert_matches_reference(graph, compiled, batch=2, past=4)
    assert [operator.name for _, operator, *_ in planned] == ["tanh"]
    assert_matches_reference(graph, compiled, batch=5, past=4)


def layers(count):
    """Alike but for their weights, with their products in an order that interleaves what is fused."""
    graph = Graph()
    x = graph.input("x", ("n", 64))
    for i in range(count):
        weights = [
            graph.weight(f"{name}{i}", random((64, 64), seed=2 * i + len(name))) for name in ("w", "up")
        ]
        gate, up = (graph.node("matmul", x, w) for w in weights)
        gated = graph.node("multiply", graph.node("sigmoid", gate), graph.node("tanh", up))
        x = graph.node("softmax", graph.node("add", gated, x))
    graph.output("y", x)
    return graph


def test_layers_that_are_alike_are_checked_and_planned_once(device, monkeypatch):
    planned, inferred = (
        counted(monkeypatch, scheduler, "plan_operator"),
        counted(monkeypatch, Operator, "result"),
    )
    compiled = layers(5).compile()
    inferred.clear()
    compiled.plan(n=37)
    assert len(planned) == 7
    assert len(inferred) < 2 * 7
    assert_matches_reference(layers(5), compiled, n=37)


def test_a_layer_that_is_planned_like_another_gets_the_plan_that_it_would_alone(device, monkeypatch):
    shared = layers(3).compile().plan(n=37)
    monkeypatch.setattr(checking, "_key", lambda _: object())
    alone = layers(3).compile().plan(n=37)
    assert (shared.buffers, shared.setup, shared.dispatches) == (alone.buffers, alone.setup, alone.dispatches)


def test_nodes_that_differ_only_slightly_get_their_own_plans(device):
    graph = Graph()
    x, y = graph.input("x", (4, 4)), graph.input("y", (4, 4))
    turned = graph.node("transpose", y)
    for index, operands in enumerate(
        [(x, x), (x, y), (y, x), (x, turned), (x, 0.0), (x, -0.0), (2, x), (x, 2)]
    ):
        graph.output(f"quotient{index}", graph.node("divide", *operands))
    for axis in 0, 1:
        graph.output(f"sums{axis}", graph.node("cumsum", x, axis=axis))
    assert_matches_reference(graph)
    graph.node("cumsum", x, axis=1.0, name="wrong")
    with pytest.raises(GraphError, match="node 'wrong'"):
        graph.compile()


def test_a_new_length_repeats_only_the_setup_that_it_affects(device, monkeypatch):
    graph = Graph()
    x, w = graph.input("x", ("n",)), graph.weight("w", random(1))
    graph.output("y", graph.node("add", x, graph.node("tanh", w)))
    graph.output("z", graph.node("add", x, graph.node("astype", graph.node("shape", x), dtype="f4")))
    compiled = graph.compile()
    assert_matches_reference(graph, compiled, n=2)
    dispatches = counted(monkeypatch, Kernel, "dispatch")
    assert len(assert_matches_reference(graph, compiled, n=3).setup) == 1
    assert len(dispatches) == 2


def test_plans_and_timings_name_the_nodes(device):
    compiled = mlp().compile()
    plan = compiled.plan(batch=7)
    assert [d.nodes for d in plan.dispatches] == [("fc0", "act0"), ("fc1", "act1"), ("fc2",)]
    assert "matmul_small (fc1, act1): " in str(plan)
    x = device.array(random((7, 12)))
    with device.batch(timed=True) as batch:
        compiled.run(x=x)
    assert [timing.name for timing in batch.timings()] == [d.label for d in plan.dispatches]
