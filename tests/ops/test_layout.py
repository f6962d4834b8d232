import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from shaderir import ArgumentError, ops
from shaderir.ops.dtypes import F32
from shaderir.ops.kernels.lanes import simd_lanes
from shaderir.ops.plan.tensor import Tensor
from tests.ops.support import DTYPES, examples, operands, planned_as, random

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("dtype", DTYPES)
@examples(30)
@given(data=st.data())
def test_transpose_matches_numpy(device, dtype, data):
    shape = data.draw(array_shapes(min_dims=0, max_dims=6, max_side=4))
    axes = data.draw(st.none() | st.permutations(range(len(shape))))
    (values,), (x,) = data.draw(operands([shape], dtype, device, special=True))
    np.testing.assert_array_equal(np.asarray(ops.transpose(x, axes)), values.transpose(axes), strict=True)


@pytest.mark.parametrize(
    ("shape", "axes", "kernel"),
    [
        ((70, 45), (1, 0), "transpose"),
        ((3, 33, 65), (0, 2, 1), "transpose"),
        ((33, 3, 65), (2, 1, 0), "transpose"),
        ((700, 3), (1, 0), "map"),
        ((4, 9, 5, 32), (0, 2, 1, 3), "permute"),
        ((2,) * 14, None, "permute"),
    ],
)
def test_transposes_as_on_a_gpu(device, shape, axes, kernel):
    x = random(shape)
    with planned_as(device, "discrete"):
        assert [d.name for d in ops.explain(ops.transpose, x, axes).dispatches] == [kernel]
        assert np.array_equal(ops.transpose(x, axes), x.transpose(axes))
    with planned_as(device, "discrete", maxStorageBufferRange=8192):
        assert np.array_equal(ops.transpose(x, axes), x.transpose(axes))


def test_a_few_large_images_are_transposed_one_by_one_in_whole_registers(device):
    x = random((3, 32, 33, 35))[:, :, 1:]
    names = [d.name for d in ops.explain(ops.transpose, x, (0, 3, 2, 1)).dispatches]
    assert names == (["map_simd"] * 3 if simd_lanes(device.info) else ["permute"])
    assert np.array_equal(ops.transpose(x, (0, 3, 2, 1)), x.transpose(0, 3, 2, 1))


@pytest.mark.parametrize("shape", [(256, 256), (3, 5)])
def test_a_copy_of_halves_keeps_every_bit(shape):
    bits = np.resize(np.arange(2**16, dtype=np.uint16) + 0x7C00, shape)
    assert np.array_equal(ops.transpose(bits.view(np.float16)).view(np.uint16), bits.T)
    assert "f32" not in ops.explain(ops.transpose, bits.view(np.float16)).ir


@pytest.mark.parametrize("dtype", ["f8", "i8", "f4,u4,f4"])
def test_views_of_wider_dtypes_are_copied_and_written(device, dtype):
    values = np.arange(6).astype(dtype).reshape(2, 3)
    x = device.array(values)
    np.testing.assert_array_equal(x.T.reshape(6).numpy(), values.T.reshape(6), strict=True)
    x[:, 0] = values[:, 0] = values[:, 2]
    np.testing.assert_array_equal(x.numpy(), values, strict=True)


@examples(40)
@given(data=st.data())
def test_split_matches_numpy(device, data):
    shape = list(data.draw(array_shapes(max_dims=3)))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    sizes = data.draw(st.lists(st.integers(0, 4), min_size=1, max_size=4))
    shape[axis] = sum(sizes)
    (values,), (x,) = data.draw(operands([tuple(shape)], np.float32, device))
    for found, expected in zip(
        ops.split(x, sizes, axis), np.split(values, np.cumsum(sizes)[:-1], axis), strict=True
    ):
        np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def test_split_by_count_and_into_given_arrays(device):
    x = np.arange(7, dtype=np.int32)
    assert [part.tolist() for part in ops.split(x, 3)] == [[0, 1, 2], [3, 4, 5], [6]]
    out = [np.empty(2, np.int32), device.empty(5, np.int32)]
    assert ops.split(x, [2, 5], out=out) is out
    assert [np.asarray(part).tolist() for part in out] == [[0, 1], [2, 3, 4, 5, 6]]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (ops.split, ([1, 2],), r"sizes \(1, 2\) do not make up axis 0 of shape \(5, 2\)"),
        (ops.split, ([6, -1],), "do not make up"),
        (ops.split, (4,), "does not split into 4 parts"),
        (ops.split, (0,), "from 1 to"),
        (ops.split, (2.5,), "must be an integer"),
        (ops.transpose, ((0, 0),), "do not name each axis"),
        (ops.transpose, ((0, 2),), "axis 2 is out of range"),
        (ops.transpose, ({1, 0},), "sequence of integers"),
        (ops.transpose, (1,), "sequence of integers"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(ArgumentError, match=message):
        function(random((5, 2)), *arguments)


@examples(100)
@given(data=st.data())
def test_a_tensor_reshapes_without_a_copy_exactly_where_numpy_does(data):
    factors = data.draw(st.lists(st.integers(1, 3), min_size=1, max_size=5))
    whole = np.arange(2 * np.prod(factors)).reshape(*factors, 2)
    view = data.draw(st.sampled_from([whole, whole[..., 0]]))
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    lengths = data.draw(st.permutations(view.shape))
    cut = data.draw(st.integers(0, len(lengths)))
    shape = (int(np.prod(lengths[:cut])), *lengths[cut:])
    found = Tensor(0, view.shape, tuple(s // view.itemsize for s in view.strides), 0, F32).reshaped(shape)
    assert (found is not None) == np.shares_memory(view.reshape(shape), whole)
    if found:
        assert np.array_equal(np.tensordot(found.strides, np.indices(shape), 1), view.reshape(shape))


@pytest.mark.parametrize("dtype", ["i1", "f2", "?"])
@pytest.mark.parametrize(("columns", "in_words"), [(64, True), (63, False)])
def test_rows_of_small_elements_are_copied_as_words(device, dtype, columns, in_words):
    x = random((3, 70, columns), dtype)
    in_words |= dtype == "?" and "storageBuffer8BitAccess" not in device.info.features  # Each bool is a word.
    assert ("Item = u32" in ops.explain(ops.transpose, x, (1, 0, 2)).wgsl.replace("vec4<", "")) == in_words
    np.testing.assert_array_equal(
        ops.concatenate([x, x[::-1]], 2), np.concatenate([x, x[::-1]], 2), strict=True
    )
    np.testing.assert_array_equal(ops.transpose(device.array(x)[1:], (1, 0, 2)).numpy(), x[1:].swapaxes(0, 1))
