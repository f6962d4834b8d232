"""Convolutions, batch norm and pooling against their NumPy references."""

from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from shaderir import ArgumentError, ops
from shaderir.graph import Graph
from shaderir.ops.definition import find
from tests.ops.support import assert_close, examples, interpret, laid_out, planned_as, random, wide


def expected(name, *arrays, **attributes):
    operator = find(name)
    return operator.reference(
        *(x if x is None else wide(x) for x in arrays), **operator.checked_attributes(attributes)
    )


def operands(name, x, weight, groups, dtype=np.float32):
    outputs = weight[1] * groups if "transpose" in name else weight[0]
    return [random(shape, dtype, seed) for seed, shape in enumerate((x, weight, (outputs,)))]


def check(name, x, weight, dtype=np.float32, run=None, **attributes):
    arrays = operands(name, x, weight, attributes.get("groups", 1), dtype)
    found = (
        run(getattr(ops, name), *arrays, **attributes) if run else getattr(ops, name)(*arrays, **attributes)
    )
    assert_close(found, expected(name, *arrays, **attributes), dtype, scale=4 * np.prod(weight[1:]) ** 0.5)


def test_the_references_on_numbers_worked_by_hand():
    x, weight = np.float32([[1, 2, 3]]), np.float32([[[1, 10]]])
    assert expected("conv1d", x, weight, None, padding=[(1, 0)]).tolist() == [[10, 21, 32]]
    assert expected("conv_transpose1d", x, weight, None, stride=3).tolist() == [[1, 10, 0, 2, 20, 0, 3, 30]]
    assert expected("avg_pool1d", x, kernel_size=2, padding=1).tolist() == [[0.5, 2.5]]
    assert expected("max_pool1d", -x, kernel_size=2, ceil_mode=True).tolist() == [[-1, -3]]


CASES = {
    "3x3": ("conv2d", (2, 8, 9, 11), (36, 8, 3, 3), {"padding": 1}),
    "odd channels": ("conv2d", (1, 3, 20, 17), (20, 3, 5, 4), {"stride": (2, 3), "padding": ((2, 0), 1)}),
    "1x1, strided": ("conv2d", (2, 5, 7, 6), (4, 5, 1, 1), {"stride": 2}),
    "groups": ("conv2d", (2, 6, 6, 7), (9, 2, 2, 3), {"groups": 3, "dilation": 2, "padding": "same"}),
    "depthwise": ("conv2d", (2, 5, 9, 7), (5, 1, 3, 3), {"groups": 5, "padding": 1, "stride": 2}),
    "one place": ("conv2d", (1, 16, 5, 5), (20, 16, 5, 5), {}),
    "3-D": ("conv3d", (2, 4, 5, 4), (3, 2, 2, 3, 2), {"padding": "same_lower", "stride": (2, 1, 1)}),
    "transposed": ("conv_transpose2d", (2, 3, 4, 5), (3, 2, 3, 4), {"stride": 2, "padding": 1}),
    "transposed depthwise": ("conv_transpose1d", (1, 3, 6), (3, 1, 4), {"stride": 2, "groups": 3}),
}


@pytest.mark.parametrize("case", CASES)
def test_convolutions(device, case):
    name, x, weight, attributes = CASES[case]
    check(name, x, weight, **attributes)


@pytest.mark.parametrize("case", ["3x3", "depthwise"])
def test_float16_as_planned_for_a_gpu(device, case):
    name, x, weight, attributes = CASES[case]
    with planned_as(device, "discrete"):
        check(name, x, weight, np.float16, **attributes)


@pytest.mark.parametrize("case", ["groups", "depthwise", "transposed depthwise"])
def test_the_interpreter_finds_no_stray_index(device, case):
    name, x, weight, attributes = CASES[case]
    with planned_as(device, "discrete"):
        check(name, x, weight, run=partial(interpret, device), **attributes)


@examples(40)
@given(st.booleans(), *(st.integers(1, n) for n in (7, 4, 4, 3, 2)), st.tuples(*[st.integers(0, 4)] * 2))
def test_any_geometry(device, transposed, length, taps, stride, dilation, groups, padding):
    """These products are all small, so they share a few shaders."""
    span, geometry = (taps - 1) * dilation + 1, {"stride": stride, "dilation": dilation, "padding": [padding]}
    x, weight = (2, 2 * groups, length), (2 * groups, 2, taps)
    if transposed:
        assume((length - 1) * stride + span > sum(padding))
        check("conv_transpose1d", x, weight, groups=groups, output_padding=stride - 1, **geometry)
    else:
        assume(length + sum(padding) >= span)
        check("conv1d", x, weight, groups=groups, **geometry)


def test_a_long_patch_is_summed_in_parts(device):
    check("conv2d", (1, 1000, 4, 4), (3, 1000, 3, 3), dilation=(1, 2), padding=1)


@pytest.mark.parametrize("groups", [1, 4])
def test_images_larger_than_a_binding(device, groups):
    with planned_as(device, maxStorageBufferRange=4096):
        check("conv2d", (2, 4, 50, 24), (4, 4 // groups, 3, 3), groups=groups, padding=1, stride=2)


def test_no_unfolded_copy(device):
    x, weight = np.zeros((1, 16, 64, 64), np.float32), np.zeros((16, 16, 5, 5), np.float32)
    assert ops.explain(ops.conv2d, x, weight, padding=2).temporary_bytes < 1.5 * x.nbytes


def test_views_and_empty_arrays(device):
    x, weight, bias = operands("conv1d", (2, 4, 6), (4, 4, 2), 1)
    views = [laid_out(array, "offset", device) for array in (x, weight, bias)]
    assert_close(ops.conv1d(*views), expected("conv1d", x, weight, bias), scale=10)
    assert ops.conv1d(x[:0], weight).shape == (0, 4, 5)
    assert_close(ops.conv1d(x[:, :0], weight[:, :0], bias), np.broadcast_to(bias[:, None], (2, 4, 5)))
    assert ops.max_pool1d(x[:0], 2).shape == (0, 4, 3)


@pytest.mark.parametrize(("groups", "kernels"), [(1, 3), (6, 1)])
def test_batch_norm_a_residual_and_an_activation_are_folded_in(device, groups, kernels):
    x, weight, bias = operands("conv2d", (2, 6, 5, 7), (6, 6 // groups, 3, 3), groups)
    statistics = list(np.abs(random((4, 6))) + 0.1)
    graph = Graph()
    given = graph.input("x", ("batch", 6, "height", 7))
    weights = [graph.weight(f"w{i}", array) for i, array in enumerate([weight, bias, *statistics])]
    convolved = graph.node("conv2d", given, *weights[:2], padding=1, groups=groups)
    normalized = graph.node("batch_norm", convolved, *weights[2:])
    graph.output("y", graph.node("relu", graph.node("add", normalized, given)))
    compiled = graph.compile(device=device)
    exact = expected("batch_norm", expected("conv2d", x, weight, bias, padding=1, groups=groups), *statistics)
    assert_close(compiled.run({"x": x})["y"], np.maximum(exact + x, 0), scale=50)
    assert len(compiled.plan(batch=2, height=5).dispatches) == kernels  # A product reads a padded copy.


def test_batch_norm_without_weights(device):
    x, mean, variance = random((3, 4), np.float16), random(4), np.abs(random(4))
    assert_close(ops.batch_norm(x, mean, variance, eps=0.5), (x - mean) / np.sqrt(variance + 0.5), np.float16)


@pytest.mark.parametrize("count_include_pad", [False, True])
@pytest.mark.parametrize(("size", "limit"), [(3, 2**27), (3, 1024), (12, 2**27)])
def test_average_pooling(device, size, limit, count_include_pad):
    x = random((2, 3, 30, 14))
    attributes = {"kernel_size": size, "stride": 2, "padding": 1, "ceil_mode": True}
    attributes["count_include_pad"] = count_include_pad
    with planned_as(device, maxStorageBufferRange=limit):
        assert_close(ops.avg_pool2d(x, **attributes), expected("avg_pool2d", x, **attributes), scale=1)


@pytest.mark.parametrize(("dtype", "kind"), [(np.float32, None), (np.int8, "discrete")])
def test_max_pooling_keeps_nan_and_the_first_of_equals(device, dtype, kind):
    x = random((2, 3, 40, 11), dtype, special=True)
    x[0, 0] = -np.inf if dtype == np.float32 else -128
    attributes = {"kernel_size": (2, 3), "stride": (2, 1), "padding": 1, "dilation": (1, 2)}
    with planned_as(device, kind, maxStorageBufferRange=1024):
        values, indices = ops.max_pool2d(x, return_indices=True, **attributes)
    largest, places = expected("max_pool2d", x, indices="in_channel", **attributes)
    np.testing.assert_array_equal(values, largest.astype(dtype), strict=True)
    np.testing.assert_array_equal(indices, places, strict=True)


X, W = np.zeros((1, 4, 5, 5), np.float32), np.zeros((6, 4, 3, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.conv2d(X[0, 0], W), r"must be \[batch, channels, height, width\]"),
        (lambda: ops.conv2d(X, W[0]), "with a 2-D window"),
        (lambda: ops.conv2d(X, W, groups=2), "has 4 channels, but weight .* takes 8"),
        (lambda: ops.conv2d(X, W, groups=0), "does not split into 0 groups"),
        (lambda: ops.conv2d(X, W, W[0, 0, 0]), "there are 6 output channels"),
        (lambda: ops.conv2d(X, W, dilation=3), "spans 7 along axis -2, but x with its padding has only 5"),
        (lambda: ops.conv2d(X, W, stride=0), "stride must be from 1"),
        (lambda: ops.conv2d(X, W, padding=(1, 1, 1)), "padding must be one number or 2"),
        (lambda: ops.conv2d(X, W, padding="sane"), "did you mean 'same'"),
        (lambda: ops.conv_transpose2d(X, W[:4], padding=4), "would have length -1"),
        (lambda: ops.conv_transpose2d(X, W[:4], stride=1000), "may be at most 16,384"),
        (lambda: ops.max_pool2d(X, 1.5), "kernel_size must be an integer"),
        (lambda: ops.avg_pool2d(X, 40000, padding=20000), "at most 32,768"),
        (lambda: ops.batch_norm(X, W[0, 0, 0], W[0, 0, 0]), r"running_mean has shape \(3,\)"),
    ],
)
def test_refusals(device, call, message):
    with pytest.raises(ArgumentError, match=message):
        call()
