"""Mathematical functions, comparisons and logic against NumPy, at special values and over wide ranges."""

import math

import numpy as np
import pytest

from shaderir import ArgumentError, ops
from shaderir.graph import Graph
from tests.ops.support import assert_close

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
SPECIAL = [
    0.0,
    -0.0,
    1,
    -1,
    0.5,
    -0.5,
    2,
    -2,
    2.5,
    -3,
    3,
    7,
    -33,
    1e-20,
    1e30,
    -1e30,
    np.inf,
    -np.inf,
    np.nan,
]
INTEGERS = [np.int8, np.uint8, np.int32, np.uint32, np.int64]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


def floats(count=4096):
    """Special values, then ordinary ones, then ones of every size."""
    rng = np.random.default_rng(0)
    spread = rng.standard_normal(count) * 10.0 ** rng.uniform(-30, 30, count)
    return np.float32([*SPECIAL, *rng.standard_normal(count // 2) * 3, *spread])[:count]


def integers(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [least, least + 1, -7, -2, -1, 0, 1, 2, 3, 7, 100, most - 1, most]
    return np.array([n for n in values if n >= least], dtype)


def together(names, *arrays):
    """Each operator's result on the device and by its NumPy reference."""
    graph = Graph()
    inputs = {f"x{i}": x for i, x in enumerate(arrays)}
    ports = [graph.input(name, x.shape, x.dtype) for name, x in inputs.items()]
    for name in names:
        graph.output(name, graph.node(name, *ports))
    return graph.compile().run(inputs), graph.compile("numpy").run(inputs)


UNARY = {
    **{
        name: getattr(np, name)
        for name in ["abs", "sign", "reciprocal", "floor", "ceil", "round", "sqrt", "log"]
    },
    "erf": np.vectorize(math.erf),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "leaky_relu": lambda x: np.where(x < 0, x / 100, x),
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": lambda x: x / (1 + np.exp(-x)),
}


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_float(name):
    x = floats()
    assert_close(getattr(ops, name)(x), UNARY[name](np.float64(x)))


@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize("count", [100, 4096])
def test_angles_of_any_size(name, count):
    x = np.float32([*floats(count - 1), np.finfo(np.float32).max])
    np.testing.assert_allclose(getattr(ops, name)(x), getattr(np, name)(np.float64(x)), rtol=4e-7, atol=1e-8)


@pytest.mark.parametrize("name", ["tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"])
def test_other_circular_and_hyperbolic_functions(name):
    steps = 2.0 ** -np.arange(1, 24)
    edges = np.concatenate([1 - steps, 1 + steps, [88.5, 89.4, 89.5, 4096, 4097, np.finfo(np.float32).max]])
    x = np.float32([*floats(), *edges, *-edges, *np.linspace(-1, 1, 500)])
    found, expected = (
        getattr(ops, name)(x),
        np.float32(getattr(np, name.replace("a", "arc", name[0] == "a"))(np.float64(x))),
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5 if name in ("tan", "sinh", "cosh") else 1e-6)
    np.testing.assert_array_equal(np.signbit(found[expected == 0]), np.signbit(expected[expected == 0]))


def test_exp_and_hard_activations():
    x = np.float32([*floats(), 88.7, 88.8, -87, -200])
    np.testing.assert_allclose(ops.exp(x), np.exp(x), rtol=1e-5, atol=1e-37)
    gate = np.clip(np.float64(x) / 6 + 0.5, 0, 1)
    assert_close(ops.hardsigmoid(x), gate, scale=0.1)
    assert_close(ops.hardswish(x), x * gate, scale=0.1)


def test_pairs_of_special_floats():
    a = np.float32(SPECIAL)
    b = a[:, None]
    for name in [*COMPARISONS, "maximum", "minimum", "fmod", "remainder"]:
        np.testing.assert_array_equal(getattr(ops, name)(a, b), getattr(np, name)(a, b), name, strict=True)
    np.testing.assert_allclose(ops.power(a, b), np.power(a, b), rtol=1e-5, atol=1e-37)
    np.testing.assert_array_equal(ops.logical_not(ops.less(a, b)), ~(a < b))


def test_float_remainders_are_exact():
    a, b = floats(), np.random.default_rng(1).permutation(floats())
    expected = np.fmod(a, b)
    np.testing.assert_array_equal(ops.fmod(a, b), np.where(np.abs(expected) < 2.0**-126, 0, expected))


def test_whole_powers_are_exact():
    base, exponent = np.float32([-3, -2, 2, 3, 5]), np.float32([[0], [1], [2], [5], [10]])
    np.testing.assert_array_equal(ops.power(base, exponent), base**exponent)
    assert ops.power(base, 3).tolist() == [-27, -8, 8, 27, 125]
    assert "logarithm" not in ops.explain(ops.power, base, 2).wgsl
    assert ops.power(np.int32([1, -1, -1, 2]), np.int32([-5, -5, -4, -1])).tolist() == [1, -1, 1, 0]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_pairs_of_integers(dtype):
    a = integers(dtype)
    names = ["add", "multiply", "maximum", "fmod", "remainder", "less", "equal"]
    found, by_reference = together(names, a, a[:, None])
    for name in names:
        np.testing.assert_array_equal(found[name], getattr(np, name)(a, a[:, None]), name, strict=True)
        np.testing.assert_array_equal(by_reference[name], found[name], name, strict=True)
    np.testing.assert_array_equal(ops.power(a, a[a >= 0, None]), a ** a[a >= 0, None])
    np.testing.assert_array_equal(ops.abs(a), np.abs(a))
    np.testing.assert_array_equal(ops.sign(a), np.sign(a))


def test_logic_and_tests_of_floats():
    a, x = np.array([False, True]), np.float16(SPECIAL)
    for name in "logical_and", "logical_or", "logical_xor", "equal":
        expected = getattr(np, name)(a, a[:, None])
        np.testing.assert_array_equal(getattr(ops, name)(a, a[:, None]), expected, strict=True)
    np.testing.assert_array_equal(ops.isnan(x), np.isnan(x), strict=True)
    np.testing.assert_array_equal(ops.isinf(x), np.isinf(x), strict=True)
    np.testing.assert_array_equal(ops.astype(x, bool), x.astype(bool), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_number_is_compared_in_the_dtype_of_the_array(dtype):
    assert ops.equal(dtype([0.1, 0.2]), 0.1).tolist() == [True, False]


def test_clip_takes_either_bound():
    x = np.float32([-2, 0.5, 2, np.nan])
    for bounds in (0, 1), (None, 1), (np.float32([-1, 1, 0, 0]), None), (1, 0):
        np.testing.assert_array_equal(ops.clip(x, *bounds), np.clip(x, *bounds))


def test_changes_of_shape():
    x = np.arange(6, dtype=np.int64).reshape(2, 1, 3)
    for found, expected in [
        (ops.squeeze(x), x.squeeze()),
        (ops.expand_dims(x, (0, -1)), x[None, ..., None]),
        (ops.expand(x, (4, 1)), np.broadcast_to(x, (2, 4, 3))),
        (ops.reshape(x.T, (-1, 2)), x.T.reshape(-1, 2)),
        (ops.concatenate([x, x[:, :0], -x], -2), np.concatenate([x, -x], 1)),
        (ops.concatenate([x[:0], x]), x),
    ]:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ops.squeeze(x, 0), "axis 0 of shape .* does not have length 1"),
        (lambda x: ops.expand_dims(x, (1, -3)), "name an axis twice"),
        (lambda x: ops.expand_dims(x, 3), "out of range"),
        (lambda x: ops.expand(x, (2, 2)), "do not broadcast"),
        (lambda x: ops.concatenate([x, x.T]), "differ in more than axis 0"),
        (lambda x: ops.concatenate([]), "at least one input"),
        (lambda x: ops.logical_not(x), "must be bool"),
        (lambda x: ops.sqrt(x.astype(np.int32)), "must be float32 or float16"),
    ],
)
def test_mistakes(function, message):
    with pytest.raises(ArgumentError, match=message):
        function(np.zeros((2, 3), np.float32))
