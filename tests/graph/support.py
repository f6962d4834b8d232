import numpy as np

from shaderir.graph import Graph
from tests.ops.support import random


def mlp(widths=(12, 16, 16, 5), batch="batch"):
    graph = Graph("mlp")
    x = graph.input("x", (batch, widths[0]))
    for i, shape in enumerate(zip(widths[1:], widths, strict=False)):
        weight = graph.weight(f"w{i}", random(shape, seed=i) / np.float32(np.sqrt(shape[1])))
        x = graph.node(
            "linear", x, weight, graph.weight(f"b{i}", random(shape[0], seed=9 + i)), name=f"fc{i}"
        )
        if i < len(widths) - 2:
            x = graph.node("relu", x, name=f"act{i}")
    graph.output("y", x)
    return graph


def inputs_for(graph, **sizes):
    return {
        name: random(tuple(sizes.get(n, n) for n in shape), dtype, seed)
        for seed, (name, (shape, dtype)) in enumerate(graph.inputs.items())
    }


def assert_matches_reference(graph, compiled=None, tolerance=2e-5, **sizes):
    """Returns the plan."""
    compiled, inputs = compiled or graph.compile(), inputs_for(graph, **sizes)
    found, expected = compiled.run(inputs), graph.compile("numpy").run(inputs)
    assert list(found) == list(graph.outputs)
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, rtol=tolerance, atol=tolerance, strict=True)
    return compiled.plan(sizes)


def counted(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.append(args) or original(*args, **kwargs))
    return calls


def kernels(plan):
    """The dispatches of a run, apart from packing."""
    return [d.name.split("_")[0] for d in plan.dispatches if "pack" not in d.name]
