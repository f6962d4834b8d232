"""Reductions and norms. `random_calls` covers dtypes and layouts; these are the hard cases."""

import dataclasses

import numpy as np
import pytest

from shaderir import ArgumentError, ops
from shaderir.graph import Graph
from shaderir.ops.definition import Spec, find
from shaderir.ops.pending import as_result, plan_operator
from shaderir.ops.plan.builder import PlanBuilder
from tests.graph import support as graphs
from tests.ops import random_calls
from tests.ops.support import assert_matches_reference, interpret, planned_as, random

pytestmark = pytest.mark.usefixtures("device")
equal = np.testing.assert_array_equal


@pytest.mark.parametrize("seed", range(3 * len(random_calls.FAMILIES)))
def test_seeded_calls(device, seed):
    random_calls.check(device, seed)


def test_dtypes_and_shapes_are_numpys():
    x = np.uint8([[200, 100, 7], [255, 255, 0]])
    equal(ops.sum(x, 1), x.sum(1), strict=True)
    equal(ops.sum(x, -1, np.uint8, keepdims=True), x.sum(-1, np.uint8, keepdims=True), strict=True)
    equal(ops.sum(x > 7), np.int64(4), strict=True)
    equal(ops.mean(x, 0), x.mean(0, np.float32), strict=True)
    equal(ops.mean(np.int32([-7, 0]), dtype=np.int32), np.int32(-3), strict=True)
    equal(ops.cumsum(x), x.cumsum(), strict=True)


def test_half_floats_are_summed_in_single_precision():
    assert ops.mean(np.full(3001, 60000, np.float16)) == 60000


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
def test_extremes_treat_special_values_as_numpy_does(name):
    nan, inf = np.nan, np.inf
    x = np.float32(
        [[1, nan, -nan], [-inf] * 3, [inf] * 3, [-0.0, 0, -0.0], [-1e-45, 1e-45, 1e-45], [-3, -2, -3]]
    )
    equal(getattr(ops, name)(x, 1), getattr(np, name)(x, 1), strict=True)


def test_reducing_nothing():
    x = np.zeros((2, 0), np.float32)
    equal([ops.sum(x, 1), ops.prod(x, 1), ops.mean(x, 1)], [[0, 0], [1, 1], [np.nan] * 2])
    assert ops.max(x, 0).shape == ops.argmax(x, 0).shape == (0,)
    for function in ops.max, ops.argmin:
        with pytest.raises(ArgumentError, match=r"shape \(2, 0\) has no elements along the axes"):
            function(x, 1)


def test_a_large_mean_costs_a_norm_no_accuracy():
    x = random((3, 4000)) + np.float32(1e5)
    x[0] = 12345.678
    exact = x.astype(np.float64) - x.mean(1, np.float64, keepdims=True)
    exact /= np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(ops.layer_norm(x, 4000), exact, atol=1e-4)


def test_log_softmax_of_masked_and_distant_values():
    x = np.float32([[0, -200, -np.inf], [-np.inf] * 3, [np.nan, 0, 0], [np.inf, 0, 0]])
    equal(ops.log_softmax(x), [[0, -200, -np.inf], *[[np.nan] * 3] * 3])


@pytest.mark.parametrize(("shape", "axis"), [((1, 128256), 1), ((1024, 64), 0), ((4096, 4096), 0)])
def test_a_gpu_gets_many_workgroups(device, shape, axis):
    p = PlanBuilder(dataclasses.replace(device.info, kind="discrete", compute_units=40))
    operator, specs = find("sum"), [Spec(shape, np.dtype("f4"))]
    attributes = operator.checked_attributes({"axis": axis})
    result = operator.result(specs, attributes)
    as_result(p, *plan_operator(p, operator, [p.input(*specs[0])], specs, attributes, result))
    first, _ = p.dispatches
    assert np.prod(first.workgroups) >= 16


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "axis"),
    [
        ("sum", (2500, 12), "i1", 0),
        ("argmax", (3, 70, 40), "f2", 1),
        ("softmax", (3, 70, 40), "f4", 1),
        ("max", (130, 36), "?", 0),
    ],
)
def test_a_cpu_takes_rows_that_lie_side_by_side_in_fours(device, name, shape, dtype, axis):
    x = random(shape, dtype)
    with planned_as(device, kind="cpu"):
        assert "ACROSS = true" in ops.explain(getattr(ops, name), x, axis).wgsl
        assert "ACROSS = true" not in ops.explain(getattr(ops, name), x[..., 1:], axis).wgsl
        assert_matches_reference(find(name), [x], axis=axis)


@pytest.mark.parametrize(
    ("name", "dtype", "length", "dispatches"),
    [("max", "f4", 60000, 1), ("sum", "i4", 60000, 1), ("sum", "f4", 60000, 2), ("max", "f4", 70000, 2)],
)
def test_a_cpu_takes_longer_rows_whole_where_nothing_rounds(device, name, dtype, length, dispatches):
    x, graph = np.arange(length).astype(dtype) % 7, Graph()
    graph.output("y", graph.node(name, graph.input("x", x.shape, dtype)))
    with planned_as(device, kind="cpu"):
        compiled = graph.compile()
        assert compiled.run(x=x)["y"] == getattr(x, name)()
        if dtype == "f4" or "shaderInt64" in device.info.features:  # Else more kernels check for overflow.
            assert len(compiled.plan().dispatches) == dispatches


@pytest.mark.parametrize(
    ("name", "shape", "attributes"),
    [
        ("sum", (3, 2100), {"axis": 0}),
        ("argmax", (5, 7, 100), {}),
        ("layer_norm", (3, 1500), {}),
        ("cumsum", (2, 2100), {"axis": 1}),
        ("cumsum", (40, 90), {"axis": 0}),
    ],
)
def test_in_pieces(device, name, shape, attributes):
    with planned_as(device, maxStorageBufferRange=4096):
        assert_matches_reference(find(name), [random(shape)], **attributes)


@pytest.mark.parametrize(
    ("shape", "axis", "subgroups"),
    [((3, 1400), 1, True), ((3, 1400), 1, False), ((37, 20), 1, True), ((300, 37), 0, True)],
)
def test_a_gpus_teams_do_not_race(device, shape, axis, subgroups):
    x = random(shape)
    with planned_as(device, "discrete", subgroups):
        assert ("subgroupMax" in ops.explain(ops.argmax, x, axis).wgsl) == (subgroups and shape[axis] == 1400)
        equal(interpret(device, ops.argmax, x, axis), x.argmax(axis))


@pytest.mark.parametrize("shape", [(2, 70, 3), (30, 70)])
def test_running_sums_do_not_race(device, shape):
    x = random(shape, np.int32)
    with planned_as(device, "discrete"):
        equal(interpret(device, ops.cumsum, x, 1, np.int32), x.cumsum(1, np.int32))
        equal(ops.cumsum(x, 1), x.cumsum(1))


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [("layer_norm", {}), ("softmax", {}), ("mean", {"axis": 1}), ("max", {"axis": 2, "keepdims": True})],
)
def test_loads_and_epilogues_fuse(operator, attributes):
    graph = Graph()
    x = graph.node("add", graph.input("x", (3, 5, 8)), graph.input("mask", (3, 1, 8)), name="before")
    y = graph.node("multiply", graph.node(operator, x, name="rows", **attributes), graph.input("gain", (8,)))
    graph.output("y", graph.node("tanh", y, name="after"))
    plan = graphs.assert_matches_reference(graph)
    assert {"before", "rows"} <= set(plan.dispatches[0].nodes)
    assert len(plan.dispatches) == (2 if operator == "max" else 1)  # A total that is broadcast is stored.


def test_an_epilogue_follows_the_channels_of_a_group_norm():
    graph = Graph()
    y = graph.node("group_norm", graph.input("x", (2, 6, 5)), graph.input("weight", (6,)), num_groups=2)
    graph.output("y", graph.node("add", y, graph.input("shift", (6, 1))))
    assert len(graphs.assert_matches_reference(graph).dispatches) == 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: ops.sum(x, (1, -1)), "name one axis of shape .* twice"),
        (lambda x: ops.layer_norm(x, 2), r"does not end with the normalized shape \(2,\)"),
        (lambda x: ops.rms_norm(x, 3, x[None]), "weight has shape .* does not broadcast"),
        (lambda x: ops.group_norm(x, 2), "3 channels do not make 2 equal groups"),
        (lambda x: ops.instance_norm(x, bias=x[:, 0]), r"bias has shape \(2,\), but must have \(3,\)"),
    ],
)
def test_refusals(mistake, message):
    with pytest.raises(ArgumentError, match=message):
        mistake(random((2, 3)))
