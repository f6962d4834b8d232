import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from shaderir import ArgumentError, ops
from tests.ops.support import FLOATS, assert_close, examples, operands, planned_as, random, wide

pytestmark = pytest.mark.usefixtures("device")


def reference(x, axis=-1):
    with np.errstate(invalid="ignore"):
        powers = np.exp(wide(x) - x.max(axis, keepdims=True, initial=-np.inf))
        return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize("dtype", FLOATS)
@examples(40)
@given(data=st.data())
def test_matches_numpy(device, dtype, data):
    shape = data.draw(array_shapes(max_dims=4, min_side=0, max_side=5))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    (values,), (x,) = data.draw(operands([shape], dtype, device, special=True))
    assert_close(ops.softmax(x, axis), reference(values, axis), dtype)


def test_large_and_masked_values():
    x = np.float32([[1e4, 1e4 + 1, -np.inf], [-3e38, -3e38, -3e38], [3e38, -3e38, 0], [-np.inf] * 3])
    assert_close(ops.softmax(x), reference(x))


@pytest.mark.parametrize("kind", ["cpu", "discrete"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((37, 30), 1), ((3, 5001), 1), ((2, 3000, 3), 1), ((5, 1000), 1), ((3, 200, 8), 1), ((2, 300001), 1)],
)
def test_long_rows(device, kind, shape, axis):
    x = random(shape)
    with planned_as(device, kind):
        np.testing.assert_allclose(ops.softmax(x, axis), reference(x, axis), rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "axis"), [((301, 7), 1), ((301, 7), 0), ((500, 12), 1), ((3, 2501), 1), ((2501, 2), 0)]
)
def test_in_pieces(device, shape, axis):
    x = random(shape)
    x[0, 0] = np.nan
    with planned_as(device, maxStorageBufferRange=4096):
        np.testing.assert_allclose(ops.softmax(x, axis), reference(x, axis), rtol=1e-5)


def test_refusals():
    with pytest.raises(ArgumentError, match=r"softmax: axis 2 is out of range for shape \(2, 3\)"):
        ops.softmax(random((2, 3)), 2)
    with pytest.raises(ArgumentError, match=r"x is int32, but must be float32 or float16"):
        ops.softmax(random(3, np.int32))
