import math
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from shaderir import ArgumentError, ops
from tests.ops.support import (
    DTYPES,
    FLOATS,
    assert_close,
    examples,
    laid_out,
    operands,
    planned_as,
    random,
    wide,
)

MODES = {"sum": np.add, "sub": np.subtract, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
BINARY = {ops.add: np.add, ops.subtract: np.subtract, ops.multiply: np.multiply}
ACTIVATIONS = {
    "relu": (ops.relu, lambda x: np.maximum(x, 0)),
    "sigmoid": (ops.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "tanh": (ops.tanh, np.tanh),
    "gelu": (ops.gelu, lambda x: x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2))),
    "gelu-tanh": (
        lambda x: ops.gelu(x, "tanh"),
        lambda x: x / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),
    ),
}

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", DTYPES)
@examples(40)
@given(data=st.data())
def test_eltwise_matches_numpy(device, dtype, data):
    mode = data.draw(st.sampled_from(list(MODES)))
    shapes = data.draw(mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=4, max_dims=5))
    values, inputs = data.draw(operands(shapes.input_shapes, dtype, device, special=True))
    found = ops.eltwise(inputs, mode)
    assert type(found) is type(inputs[0])
    assert_close(found, reduce(MODES[mode], map(wide, values)), dtype, scale=1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", BINARY)
def test_arithmetic_with_arrays_and_numbers(function, dtype):
    a, b = random((5, 7), dtype, 1, special=True), random(7, dtype, 2, special=True)
    assert_close(function(a, b), BINARY[function](wide(a), wide(b)), dtype)
    assert_close(function(3, a), BINARY[function](3, wide(a)), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_divide(dtype):
    a, b = random(300, dtype, 1, special=True), random(300, dtype, 2, special=True)
    assert_close(ops.divide(a, b), wide(a) / wide(b), dtype)
    assert [ops.divide(np.ones(1, dtype), zero)[0] for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_integers_divide_only_on_request():
    a, b = np.int32([7, -7, 7, -7, 5]), np.int32([2, 2, -2, -2, 0])
    assert ops.divide(a, b, truncate=True).tolist() == [3, -3, -3, 3, 5]
    with pytest.raises(ArgumentError, match="int32; pass truncate=True"):
        ops.divide(a, b)
    with pytest.raises(ArgumentError, match="truncate must be True or False"):
        ops.divide(a, b, truncate=a)


def test_relu_and_negative_of_integers():
    x = np.int32([-(2**31), -1, 0, 5])
    assert ops.relu(x).tolist() == [0, 0, 0, 5]
    assert ops.negative(x).tolist() == [-(2**31), 1, 0, -5]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_over_the_whole_range(name, dtype):
    function, reference = ACTIVATIONS[name]
    sizes = np.concatenate(
        [np.linspace(0, 12, 2000), np.geomspace(1e-30, 3e38, 2092), [np.inf, np.nan, 88, 104]]
    )
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    found, expected = function(x), reference(wide(x))
    # In the far negative tail, exp magnifies the rounding of its argument.
    tail = (x < -3) & (name != "tanh") & (dtype == np.float32)
    assert_close(found[~tail], expected[~tail], dtype)
    np.testing.assert_allclose(found[tail], expected[tail], rtol=5e-5, atol=1e-35)


@pytest.mark.parametrize("kind", ["cpu", "discrete"])
@pytest.mark.parametrize(
    ("shape", "other", "layout"),
    [
        ((70001,), (70001,), "plain"),
        ((8192,), (), "plain"),
        ((64, 100), (100,), "plain"),
        ((64, 100), (64, 1), "plain"),
        ((64, 100), (64, 100), "permuted"),
        ((9, 16, 40), (9, 1, 40), "offset"),
        ((65, 101), (101,), "gaps"),
    ],
)
def test_large_operands_in_vectors(device, kind, shape, other, layout):
    a, b = random(shape, seed=1), random(other, seed=2)
    with planned_as(device, kind):
        assert_close(device.array(a) - laid_out(b, layout, device), wide(a) - wide(b))


def test_contiguous_operands_are_read_and_written_in_vectors_on_a_gpu(device):
    x = random((256, 256), np.float16)
    with planned_as(device, "discrete"):
        (dispatch,) = ops.explain(ops.add, x, x).dispatches
        assert_close(ops.add(x, x), 2 * wide(x), np.float16)
    assert all(f"alias {name} = vec4<f16>;" in dispatch.wgsl for name in ("Item", "In0", "In1"))


def test_a_new_size_or_number_needs_no_new_shader():
    assert len({ops.explain(ops.multiply, random(n), n / 7).wgsl for n in (2, 17, 1000)}) == 1


def test_a_shader_holds_only_the_functions_that_it_calls():
    wgsl = ops.explain(ops.sigmoid, random(3)).wgsl
    assert [name for name in ("keep_nan", "decay", "sigmoid", "gelu") if f"fn {name}(" not in wgsl] == [
        "gelu"
    ]


def test_coefficients():
    a, b, c = (random((3, 4), seed=seed, special=seed == 1) for seed in range(3))
    assert_close(ops.eltwise([a, b, c], "sum", [2, 0, 1]), 2 * wide(a) + 0 * wide(b) + c, scale=1)
    assert ops.explain(ops.eltwise, [a, b, c], "sum", [1, -2, 1]).wgsl.count(" * s") == 1
    integers = np.uint32([1, 2])
    assert ops.eltwise([integers], coefficients=np.array([3.0])).tolist() == [3, 6]


@pytest.mark.parametrize("mode", MODES)
def test_more_inputs_than_bindings(device, mode):
    count = min(device.info.limits["maxPerStageDescriptorStorageBuffers"], 100) + 4
    inputs = [1 + random((3, 1) if i % 2 else (5,), seed=i) / 8 for i in range(count)]
    with planned_as(device, maxPerStageDescriptorStorageBuffers=4):
        assert all(len(d.windows) <= 4 for d in ops.explain(ops.eltwise, inputs, mode).dispatches)
        assert_close(ops.eltwise(inputs, mode), reduce(MODES[mode], map(wide, inputs)))


def test_a_long_sum_of_halves_is_rounded_once():
    inputs = [np.float16([60000, 2048])] + [np.float16([1000, 0.5])] * 56 + [np.float16([-60000, 0])]
    assert ops.eltwise(inputs, coefficients=[1] * 57 + [1.5]).tolist() == [26000, 2076]


@pytest.mark.parametrize("layout", ["plain", "permuted", "offset"])
def test_operands_past_the_binding_limit_go_in_pieces(device, layout):
    a, b, c = random((3, 50, 41), seed=1), random((3, 50, 41), seed=2), random((50, 1), seed=3)
    inputs = [device.array(a), laid_out(b, layout, device), c]
    with planned_as(device, maxStorageBufferRange=4096):
        plan = ops.explain(ops.eltwise, inputs)
        assert max(w.stop - w.start for d in plan.dispatches for w in d.windows) <= 4096
        assert_close(ops.eltwise(inputs), wide(a) + b + c, scale=1)


def test_an_operand_past_the_real_binding_limit(device):
    limit = device.info.limits["maxStorageBufferRange"]
    if limit > 2**28:
        pytest.skip("it would take too much memory")
    x = np.arange(limit // 4 + 5, dtype=np.int32)
    assert np.array_equal(ops.negative(x), -x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "at least one input"),
        ((random(3),), "must be a list of arrays"),
        (([random(3)], "summ"), "not 'summ'; did you mean 'sum'"),
        (([random(3)], "max", [1]), "coefficients go with mode 'sum'"),
        (([random(3)], "sum", [1, 2]), "1 inputs but 2 coefficients"),
        (([random(3)], "sum", ["1"]), "must be a number"),
        (([random(3)], "sum", {2}), "must be a list of numbers"),
        (([random(3)], "sum", 2), "must be a list of numbers"),
        (([random(3, np.int32)], "sum", [0.5]), "0.5, which int32 operands cannot take"),
        (([random(3), random((2, 4))],), r"shapes \(3,\) and \(2, 4\) do not broadcast"),
        (([1.0, 2.0],), "at least one operand must be an array"),
    ],
)
def test_eltwise_refuses(arguments, message):
    with pytest.raises(ArgumentError, match=f"^eltwise: .*{message}"):
        ops.eltwise(*arguments)
