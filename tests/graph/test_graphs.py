"""Building, inference, cloning and printing, none of which needs a device."""

import pickle
import re

import numpy as np
import pytest

from shaderir import ArgumentError
from shaderir.graph import Graph, GraphError, Port, Spec
from tests.graph.support import mlp
from tests.ops.support import random, wide


def gated():
    graph = Graph("gated")
    x = graph.input("x", (None, 4))
    halves = graph.node(
        "split",
        graph.node("matmul", x, graph.weight("w", random((4, 6))), name="h"),
        name="halves",
        sizes=2,
        axis=1,
    )
    graph.output(
        "y", graph.node("multiply", halves[0], graph.node("add", halves[1], 1.5, name="gate"), name="z")
    )
    return graph


def test_the_numpy_backend_computes_the_formulas():
    graph, x = gated(), random((3, 4))
    h = wide(x) @ graph.weights["w"]
    np.testing.assert_allclose(graph.compile("numpy").run(x=x)["y"], h[:, :3] * (h[:, 3:] + 1.5), rtol=1e-5)


def test_shapes_are_inferred_with_the_batch_open_or_fixed():
    graph = gated()
    assert graph.infer()[Port("halves", 1)] == Spec(("batch", 3), np.float32)
    assert graph.infer(batch=7)[graph.outputs["y"]] == Spec((7, 3), np.float32)


@pytest.mark.parametrize(
    ("operator", "attributes", "shape"),
    [
        ("reshape", {"shape": (-1, 2)}, ("3*n*t", 2)),
        ("reshape", {"shape": (None, -1, 3)}, ("n", "2*t", 3)),
        ("flatten", {"axis": -1}, ("n*t", 6)),
        ("transpose", {}, (6, "t", "n")),
        ("split", {"sizes": 2}, ("?", "t", 6)),
    ],
)
def test_open_lengths_pass_through(operator, attributes, shape):
    graph = Graph()
    port = graph.node(operator, graph.input("x", ("n", "t", 6)), **attributes)
    assert graph.infer()[port].shape == shape


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("add", ["x", None], {}, "input 1 is not connected"),
        ("add", ["x", "ww"], {}, "input 1 is not connected: nothing is named 'ww'; did you mean 'w'"),
        ("relu", [Port("x", 1)], {}, "input 0 is output 1 of 'x', which has 1"),
        ("matmul", ["x", "w"], {}, r"cannot multiply shapes \(batch, 4\) and \(3, 4\)"),
        ("add", ["x", "w"], {}, r"shapes \(batch, 4\) and \(3, 4\) do not broadcast"),
        ("linear", ["x", "w", "w"], {}, r"bias of shape \(3, 4\) does not broadcast"),
        ("linear", ["x"], {}, "'weight' is missing"),
        ("matmul", ["x", "w", "w"], {}, "too many inputs"),
        ("matmul", ["x", 2.0], {}, "a scalar is not a matrix"),
        ("add", ["x"], {}, "it has 1 inputs, but takes 2"),
        ("add", ["x", "i"], {}, "input 0 is float32 but input 1 is int32"),
        ("add", ["i", 0.5], {}, "input 1 is 0.5, which int32 operands cannot take"),
        ("relu", [1.0], {}, "input 0 is a number"),
        ("sigmoid", ["i"], {}, "input 0 is int32, but must be float32 or float16"),
        ("Relu", ["x"], {}, "there is no operator 'Relu'; did you mean 'relu'"),
        ("relu", ["x"], {"alpha": 1}, "unexpected attribute 'alpha'"),
        ("gelu", ["x"], {"approximate": "fast"}, "approximate must be 'none' or 'tanh'"),
        ("addmm", ["x", "x", "square"], {"beta": "1"}, "beta must be a number"),
        ("eltwise", ["x", "x"], {"coefficients": [1]}, "2 inputs but 1 coefficients"),
        ("reshape", ["x"], {"shape": (3, -1)}, r"cannot reshape \(batch, 4\) into \(3, -1\)"),
        ("reshape", ["w"], {"shape": (-3, -4)}, "cannot reshape"),
        ("softmax", ["x"], {"axis": 2}, "axis 2 is out of range"),
        ("relu", ["culprit"], {}, "it feeds itself"),
    ],
)
def test_a_mistake_names_its_node(operator, inputs, attributes, message):
    graph = Graph()
    graph.input("x", ("batch", 4))
    graph.input("i", (4,), np.int32)
    graph.weight("w", random((3, 4)))
    graph.weight("square", random((4, 4)))
    graph.output("y", graph.node(operator, *inputs, name="culprit", **attributes))
    for check in graph.infer, graph.compile:
        with pytest.raises(GraphError, match=rf"^node 'culprit' \({operator}\): .*{message}"):
            check()
    assert "culprit" in str(graph)
    assert "culprit" in graph.to_mermaid()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda g: g.weight("v", np.zeros(3)), r"weight 'v' is float64, .*astype\(np.float32\)"),
        (lambda g: g.input("v", (3,), np.float64), "input 'v' is float64"),
        (lambda g: g.input("v", (3,), "real"), "is not a dtype"),
        (lambda g: g.input("v", (-1, 3)), "negative length"),
        (lambda g: g.input("w", (3,)), "already has an input, weight or node named 'w'"),
        (lambda g: g.node("add", "x", random(3)), r"goes in through graph\.weight"),
        (lambda g: g.output("y", "x"), "already an output 'y'"),
        (lambda g: g.connect("gate", 2, "x"), "there is no input 2"),
        (lambda g: g.connect("gat", 0, "x"), "did you mean 'gate'"),
        (lambda g: g.infer(bach=1), "no open length 'bach'; did you mean 'batch'"),
        (lambda g: g.node("relu", Port(["x"])), "a name must be a string"),
        (lambda g: g.node("transpose", "x", axes=(i for i in [1, 0])), "attributes cannot be copied"),
        (lambda g: g.infer(8), "passed by name"),
        (lambda g: g.input("v", (3,), "f4,("), "is not a dtype"),
        (lambda g: g.compile("cuda"), "backend must be 'vulkan' or 'numpy'"),
        (lambda g: (g.output("lost"), g.infer()), "output 'lost' is not connected"),
        (lambda g: Graph().compile(), "has no outputs"),
    ],
)
def test_building_refuses(mistake, message):
    with pytest.raises(ArgumentError, match=message):
        mistake(gated())


def test_nodes_may_be_wired_in_any_order():
    graph = Graph()
    graph.output("y", graph.node("subtract", "later", None, name="first"))
    graph.node("relu", graph.input("x", (2,)), name="later")
    graph.connect("first", 1, "x")
    assert graph.compile("numpy").run(x=np.float32([-2, 3]))["y"].tolist() == [2, 0]


def test_a_chain_of_thousands_of_nodes():
    graph = Graph()
    x = graph.input("x", (1,))
    for _ in range(2000):
        x = graph.node("add", x, 1)
    graph.output("y", x)
    assert pickle.loads(pickle.dumps(graph)).compile("numpy").run(x=np.float32([0]))["y"] == 2000


def test_a_clone_and_a_compiled_graph_are_apart_from_the_original():
    graph, values = mlp(), np.float32([1])
    graph.output("c", graph.weight("c", values))
    before, clone, compiled = str(graph), graph.clone(), graph.compile("numpy")
    values[0] = 2
    graph.connect("act0", 0, None)
    graph.nodes["fc0"].attributes["changed"] = True
    graph.output("more", "x")
    assert str(clone) == before
    assert compiled.run(x=random((1, 12)))["c"] == 1


def test_text():
    assert str(gated()).splitlines() == [
        "graph gated",
        "  input x: float32[batch, 4]",
        "  weight w: float32[4, 6]",
        "  h = matmul(x, w) -> float32[batch, 6]",
        "  halves = split(h, sizes=2, axis=1) -> float32[batch, 3], float32[batch, 3]",
        "  gate = add(halves[1], 1.5) -> float32[batch, 3]",
        "  z = multiply(halves[0], gate) -> float32[batch, 3]",
        "  output y = z",
    ]


def test_mermaid():
    lines = [line.strip() for line in gated().to_mermaid().splitlines()]
    assert lines[:4] == ["flowchart TD", 'n0(["x"])', 'n1[("w")]', 'n2["h<br/>matmul"]']
    assert 'n3 -->|"[1] float32[batch, 3]"| n4' in lines
    assert sum("-->" in line for line in lines) == 7


def test_names_stay_text():
    name = 'end"]\n click n0 <script>`#1;%%'
    graph = Graph(name)
    graph.output(name, graph.node("relu", graph.input(name, (name,)), name=name * 2))
    assert len(str(graph).splitlines()) == 4
    for line in graph.to_mermaid().splitlines()[1:]:
        bare = re.sub(r'"([\w .,=()\[\]-]|#\d+;|<br/>)*"', "", line).strip()
        assert re.fullmatch(r"[no]\d(\(\[\]\)|\[\]| -->\|\| [no]\d)", bare)
