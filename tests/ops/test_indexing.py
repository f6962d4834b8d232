"""Gathers, scatters, slices and resizing. `random_calls` covers dtypes and layouts."""

import numpy as np
import pytest

from shaderir import ArgumentError, ops
from shaderir.graph import Graph
from shaderir.ops.definition import find
from tests.graph import support as graphs
from tests.graph.support import kernels
from tests.ops.support import assert_matches_reference, interpret, planned_as, random

pytestmark = pytest.mark.usefixtures("device")
equal = np.testing.assert_array_equal
TABLE = random((5, 3))


@pytest.mark.parametrize("index", [5, -6, 2**32, 2**32 - 1, -(2**32), -(2**63)])
def test_an_index_out_of_range_is_an_error(index):
    with pytest.raises(IndexError, match=f"take: index {index} is out of range for an axis of 5"):
        ops.take(TABLE, [0, index], 0)
    equal(ops.take(TABLE, [4, -5], 0), TABLE[[4, 0]])


def test_every_kind_of_indexing_checks():
    for mistake in (
        lambda: ops.take(TABLE[:0], [0, 0], 0),
        lambda: ops.take(TABLE, np.uint32([2**32 - 1]), 0),
        lambda: ops.gather(TABLE, 1, [[3]]),
        lambda: ops.gather_nd(TABLE, [[0, 3]]),
        lambda: ops.scatter_nd(TABLE, [[0, 3]], 1, "add"),
        lambda: ops.scatter(TABLE, 1, [[-4]], 1),
    ):
        with pytest.raises(ArgumentError, match="out of range"):
            mistake()


def test_each_replay_of_a_batch_checks_its_indices(device):
    table, indices = device.array(TABLE), device.array(np.int64([0, 9]))
    with device.batch(run=False) as batch:
        rows = ops.take(table, indices, 0)
    for _ in range(2):
        with pytest.raises(IndexError, match="index 9 is out of range"):
            batch.run()
    indices.write([2, 1])
    batch.run()
    equal(rows.numpy(), TABLE[[2, 1]])


@pytest.mark.parametrize("where", ["host", "device", "numpy"])
def test_a_graph_checks_the_indices_that_it_computes(device, where):
    graph = Graph()
    best = graph.node("argmax", graph.input("scores", (2, 7)), axis=1)
    rows = graph.node("take", graph.weight("table", TABLE), best, axis=0, name="embed")
    graph.output("y", graph.node("add", rows, 1))
    compiled = graph.compile("numpy" if where == "numpy" else "vulkan")
    put = device.array if where == "device" else np.array
    scores = np.eye(7, dtype=np.float32)
    for _ in range(2):
        equal(np.asarray(compiled.run(scores=put(scores[[1, 4]]))["y"]), TABLE[[1, 4]] + 1)
        with pytest.raises(ArgumentError, match=r"embed.*index 6 is out of range for an axis of 5"):
            compiled.run(scores=put(scores[[1, 6]]))
    assert where == "numpy" or kernels(compiled.plan()) == ["reduce", "gather"]


@pytest.mark.parametrize("columns", [12, 7])
def test_a_table_larger_than_a_binding(device, columns):
    table, indices = random((400, columns)), np.arange(-400, 400)
    with planned_as(device, maxStorageBufferRange=4096 * 4 - 256):
        equal(ops.take(table, indices, 0), table[indices])
    with planned_as(device, maxStorageBufferRange=4096):
        equal(ops.flip(table), table[::-1, ::-1])
        equal(ops.scatter_nd(table, indices[400:, None][::-1], table), table[::-1])
        with pytest.raises(IndexError, match="index 400"):
            ops.take(table, [400], 0)


def test_kernels_stay_within_their_arrays_and_do_not_race(device):
    indices, updates = np.int32([[1], [-4], [0], [1]]), random((4, 3), np.int32)
    x = np.zeros((5, 3), np.int32)
    expected = x.copy()
    np.add.at(expected, indices[:, 0], updates)
    with planned_as(device, "discrete"):
        equal(interpret(device, ops.scatter_nd, x, indices, updates, "add"), expected)
        equal(interpret(device, ops.pad, TABLE, 6, "reflect"), np.pad(TABLE, 6, "reflect"))
        equal(interpret(device, ops.take, TABLE, np.int64([4, 2**20]), 0)[0], TABLE[4])


def test_copies_keep_every_bit():
    halves = np.arange(2**16, dtype=np.uint16)
    equal(ops.flip(halves.view(np.float16)).view(np.uint16), halves[::-1])


def test_bytes_that_end_within_a_vector():
    x = random(70_000, np.uint8)
    equal(ops.pad(x, (0, 1), constant_values=9), np.pad(x, (0, 1), constant_values=9))


def test_slices_and_pads_that_overshoot():
    x = np.int32([1, 2, 3])
    equal(ops.slice(x, 9, -9, steps=-2), [3, 1])
    equal(ops.slice(x, -9, -9, steps=-1), [1])
    equal(ops.pad(x, (-4, 2), constant_values=-1), [-1])
    equal(ops.pad(x, (-1, 3), "wrap"), [2, 3, 2, 3, 2])


def test_the_most_indices_leave_room_for_an_epilogue():
    graph = Graph()
    x, rows = graph.input("x", (2,) * 8), graph.weight("rows", np.eye(8, dtype=np.int32))
    terms = [graph.input(f"term{i}", (8,)) for i in range(5)]
    graph.output("y", graph.node("eltwise", graph.node("gather_nd", x, rows), *terms))
    graphs.assert_matches_reference(graph)


def test_a_mean_of_integers_rounds_down():
    equal(ops.scatter_nd(np.int32([-2, 8, 9]), [[0], [0], [1]], np.int32([-3, -3, 5]), "mean"), [-3, 6, 9])


@pytest.mark.parametrize(
    ("reduction", "expected"),
    [
        ("add", [[1, 2, 33], [44, 55, 6]]),
        ("mul", [[1, 2, 600], [160, 250, 6]]),
        ("mean", [[1, 2, 11], [22, 27, 6]]),
    ],
)
def test_scatter_combines_the_updates_of_one_place(reduction, expected):
    x, updates = np.int32([[1, 2, 3], [4, 5, 6]]), np.int32([[10, 20], [40, 50]])
    equal(ops.scatter(x, 1, [[2, -1], [0, 1]], updates, reduction), expected)


def test_scatter_takes_one_number_and_fewer_indices():
    equal(ops.scatter(np.zeros((2, 3), np.float32), 0, [[1, 0]], 7), [[0, 7, 0], [7, 0, 0]])


@pytest.mark.parametrize(
    ("kind", "dtype"), [("i1", "f2"), ("u1", "?"), ("u4", "u1"), ("i8", "i8"), ("u8", "f4")]
)
def test_one_hot(kind, dtype):
    indices = np.array([[0, 5], [-1, 127]]).astype(kind)
    expected = np.zeros((2, 200, 2), dtype)
    expected[0, 0, 0] = expected[0, 5, 1] = expected[1, 127, 1] = 1
    expected[1, 199, 0] = indices[1, 0] == -1  # Unsigned, it is out of range.
    equal(ops.one_hot(indices, 200, 1, dtype), expected, strict=True)
    assert_matches_reference(find("one_hot"), [indices], num_classes=200, axis=1, dtype=dtype)


def test_one_hot_at_the_edges():
    equal(ops.one_hot([2, 3, -3, -4, 2**32], 3), [[0, 0, 1], [0, 0, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]])
    equal(ops.one_hot(1, 2), [0, 1])
    assert (ops.one_hot([], 3).shape, ops.one_hot([1], 0).shape) == ((0, 3), (1, 0))


def test_interpolate_has_pytorchs_conventions():
    x = np.float32([[[1, 2, 4]]])
    for options, expected in [
        ({"size": 5}, [1, 1, 2, 2, 4]),
        ({"size": 5, "mode": "nearest-exact"}, [1, 1, 2, 4, 4]),
        ({"scale_factor": 2, "mode": "linear"}, [1, 1.25, 1.75, 2.5, 3.5, 4]),
        ({"size": 5, "mode": "linear", "align_corners": True}, [1, 1.5, 2, 3, 4]),
    ]:
        equal(ops.interpolate(x, **options)[0, 0], expected)


@pytest.mark.parametrize(("scale", "expected"), [(0.7, [0, 1, 2, 4, 5, 7, 8]), (1 / 3, [0, 3, 6])])
def test_a_scale_that_was_rounded_to_float32(scale, expected):
    x, options = np.arange(10, dtype=np.float32), {"coordinates": "asymmetric", "rounding": "floor"}
    equal(ops.interpolate(x[None, None], scale_factor=np.float32(scale))[0, 0], expected)
    assert_matches_reference(find("resize"), [x], scales=[np.float32(scale)], **options)


def test_work_on_weights_and_tables_alone_is_done_once():
    graph = Graph()
    resized = graph.node("resize", graph.weight("table", TABLE), sizes=[7, 3])
    graph.output("y", graph.node("transpose", resized))
    graph.output("y2", graph.node("triu", graph.input("x", ("n", 3))))
    compiled = graph.compile()
    for n in 2, 4:
        plan = graphs.assert_matches_reference(graph, compiled, n=n)
        assert ([d.name for d in plan.setup], kernels(plan)) == (["gather"], ["map", "map"])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: ops.take(x, [0.5]), "indices is float64"),
        (lambda x: ops.gather(x, 0, [[0] * 4]), "may exceed .* only along axis 0"),
        (lambda x: ops.gather_nd(x, [[0, 0, 0]]), "rows of 3 indices do not fit"),
        (
            lambda x: ops.scatter_nd(x, [[0]], x),
            r"updates have shape \(5, 3\), but the indices choose \(1, 3\)",
        ),
        (lambda x: ops.scatter(x, 0, [[0]], x), r"but the indices choose \(1, 1\)"),
        (lambda x: ops.one_hot([0], -1), "num_classes is -1, but must be from 0 to"),
        (lambda x: ops.one_hot([0], 2, axis=2), "out of range"),
        (lambda x: ops.slice(x, 0, 1, steps=0), "a step cannot be 0"),
        (lambda x: ops.pad(x, [1, 2, 3]), "is not .before, after. for each axis"),
        (lambda x: ops.pad(x[:0], 1, "edge"), "cannot extend an axis that has no elements"),
        (lambda x: ops.tile(x, -1), "cannot be negative"),
        (lambda x: ops.triu(x[0]), "at least two axes"),
        (lambda x: ops.interpolate(x[None], 2, 2), "either sizes or scales"),
        (lambda x: ops.interpolate(x[None] > 0, 2, mode="linear"), "needs floats"),
    ],
)
def test_refusals(mistake, message):
    with pytest.raises(ArgumentError, match=message):
        mistake(TABLE)
