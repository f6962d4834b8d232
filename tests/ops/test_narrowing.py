"""int64 and bool on a device that has only 32-bit integers. Plans are made as for such a device."""

import re
from dataclasses import replace

import numpy as np
import pytest

from shaderir import ArgumentError, ops
from shaderir.graph import Graph

X = np.int64([[5, -(2**31), 7], [2**31 - 1, -3, 0]])


@pytest.fixture(autouse=True)
def without_other_widths(device, monkeypatch):
    lacking = {"shaderInt64", "shaderInt8", "storageBuffer8BitAccess"}
    monkeypatch.setattr(device, "info", replace(device.info, features=device.info.features - lacking))
    monkeypatch.setattr(device, "memo", {})


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda: ops.add(X[:, 2], -9), X[:, 2] - 9),
        (lambda: ops.less(X, 0), X < 0),
        (lambda: ops.where((X < 0).T, 1, X.T), np.where(X < 0, 1, X).T),
        (lambda: ops.take(X < 0, [1, 0, 1], axis=1), (X < 0)[:, [1, 0, 1]]),
        (lambda: ops.max(X < -5, axis=1), np.array([True, False])),
        (lambda: ops.sum(X > 0, axis=1), np.int64([2, 1])),
        (lambda: ops.pad(X[0] > 0, 1), np.pad(X[0] > 0, 1)),
        (lambda: ops.scatter_nd(X[0] > 0, [[0], [1]], X[1, :2] != 0, "add"), np.ones(3, bool)),
        (lambda: ops.transpose(X), X.T),
        (lambda: ops.sum(X, axis=1), X.sum(1)),
        (lambda: ops.argmax(np.float32(X), axis=1), X.argmax(1)),
        (lambda: ops.take(X, np.int64([2, -3]), axis=1), X[:, [2, -3]]),
        (lambda: ops.astype(np.float32([-2.5, 1e9]), np.int64), np.int64([-2, 1e9])),
        (lambda: ops.maximum(np.uint64([2**32 - 1, 0]), 3), np.uint64([2**32 - 1, 3])),
    ],
)
def test_results_are_as_with_int64(function, expected):
    assert not re.search(r"\b[iu](8|64)\b", re.sub("//.*", "", ops.explain(function).wgsl))
    np.testing.assert_array_equal(function(), expected, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda: ops.less(X - 1, 0),
        lambda: ops.add(X, 1),
        lambda: ops.multiply(np.int64([2**16]), 2**16),
        lambda: ops.sum(np.int64([2**30] * 4)),
        lambda: ops.astype(np.float32([1e10]), np.int64),
    ],
)
def test_a_value_that_does_not_fit_is_refused(function):
    with pytest.raises(ArgumentError, match="does not fit in 32 bits"):
        function()


def test_a_graph_checks_its_inputs_and_weights(device):
    def compiled(weight):
        graph = Graph()
        x = graph.input("x", ["n", 3], np.int64)
        graph.output("y", graph.node("maximum", x, graph.weight("w", np.int64([weight])), name="larger"))
        graph.output("same", x)
        return graph.compile()

    results = compiled(1).run(x=device.array(X))
    np.testing.assert_array_equal(results["y"].numpy(), np.maximum(X, 1), strict=True)
    np.testing.assert_array_equal(results["same"].numpy(), X, strict=True)
    with pytest.raises(ArgumentError, match="node larger: a value does not fit"):
        compiled(1).run(x=X + 1)
    with pytest.raises(ArgumentError, match="'w' holds 4294967296"):
        compiled(2**32).run(x=X)


def test_bools_at_any_offset_leave_their_neighbours_alone(device):
    flags = np.arange(11) % 3 == 0
    out = device.array(np.ones(8, bool))
    ops.logical_not(device.array(flags)[1::2], out=out[:5])
    assert out.numpy().tolist() == [*~flags[1::2], True, True, True]
