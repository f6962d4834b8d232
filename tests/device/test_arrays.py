import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import shaderir
from shaderir import ArgumentError
from shaderir.host import strides
from tests.device.support import output_of


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (5, 7)])
@pytest.mark.parametrize("dtype", ["f4", "f2", ">i4", "u1", "f8", [("a", "u1"), ("b", ">f4", 2)]], ids=str)
def test_round_trip(either, shape, dtype):
    host = np.zeros(shape, dtype)
    host[...] = np.arange(host.size).reshape(shape)
    array = either.array(host)
    assert (array.shape, array.size, array.nbytes, array.dtype.isnative) == (
        shape,
        host.size,
        host.nbytes,
        True,
    )
    for copy in (array.numpy(), np.asarray(array), array.copy().numpy()):
        np.testing.assert_array_equal(copy, host)
    del array  # Its memory is the next to be used.
    assert not any(either.zeros(shape, dtype).numpy().reshape(-1).view("u1"))


def test_dlpack_input(device):
    class Tensor:
        data = np.arange(6, dtype="f4").reshape(2, 3).T
        __dlpack__, __dlpack_device__ = data.__dlpack__, data.__dlpack_device__

    class OnAnotherDevice:
        def __dlpack__(self, **_):
            raise BufferError("this tensor is on a GPU")

    np.testing.assert_array_equal(device.array(Tensor()).numpy(), Tensor.data)
    with pytest.raises(ArgumentError, match="must be in the CPU's memory"):
        device.array(OnAnotherDevice())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(data=st.data(), shape=arrays.array_shapes(max_dims=4, max_side=4))
def test_views_are_those_of_numpy(device, data, shape):
    host = np.arange(np.prod(shape), dtype="f4").reshape(shape)
    array = device.array(host)
    order = data.draw(st.permutations(range(host.ndim)))
    host, array = host.transpose(order), array.transpose(order)
    index = data.draw(arrays.basic_indices(host.shape, allow_newaxis=True))
    items = index if isinstance(index, tuple) else (index,)
    if any(isinstance(item, slice) and (item.step or 1) < 0 for item in items):
        with pytest.raises(IndexError, match="forward slices"):
            array[index]
        return
    host, array = np.asarray(host[index]), array[index]
    np.testing.assert_array_equal(array.numpy(), host, strict=True)
    assert array.is_contiguous == host.flags.c_contiguous
    for new in [(host.size,), (1, *host.shape[::-1]), (2, host.size // 2)][: 3 - host.size % 2] * (
        host.size > 1
    ):
        is_view = strides.reshaped(array.shape, array.strides, new, 4) is not None
        assert is_view == np.shares_memory(host.reshape(new), host)
        if is_view:
            np.testing.assert_array_equal(array.reshape(new).numpy(), host.reshape(new))


def test_views_share_memory(either):
    array = either.zeros((4, 6))
    array.reshape(-1)[7:9].write([1, 2])
    array[3] = 5
    array[2].write(array[1])
    expected = np.zeros((4, 6), "f4")
    expected[1:3, 1:3], expected[3] = (1, 2), 5
    np.testing.assert_array_equal(array.T.numpy(), expected.T)
    np.testing.assert_array_equal(array.view(np.uint32).numpy(), expected.view(np.uint32))
    np.testing.assert_array_equal(array[1:3, 1:3].span().numpy(), expected.ravel()[7:15])
    np.testing.assert_array_equal(array[1].broadcast_to((2, 6)).mT.numpy(), expected[1:3].T)
    assert (array[1].overlaps(array.T), array[1].overlaps(array[2]), array[2].base.shape) == (
        True,
        False,
        (24,),
    )


def test_an_overlapping_write_acts_as_in_numpy(either):
    array = either.array(np.arange(6, dtype="u4"))
    array[1:] = array[:-1]
    assert array.numpy().tolist() == [0, 0, 1, 2, 3, 4]


def test_strided_views_are_copied_and_assigned(either):
    host = np.arange(12, dtype="f4").reshape(3, 4)
    array = either.array(host)
    np.testing.assert_array_equal(array.T.reshape(-1).numpy(), host.T.reshape(-1))
    array[:, 1] = host[:, 1] = np.float32([7, 8, 9])
    np.testing.assert_array_equal(array.numpy(), host)


def test_arithmetic_stays_on_the_device(device):
    host = np.float32([[1, 2], [3, 4]])
    x = device.array(host)
    result = -(host @ x.T + 1) * (2 - x) / (host + x)
    assert result.device is device
    np.testing.assert_allclose(result, -(host @ host.T + 1) * (2 - host) / (2 * host), rtol=1e-6)
    row = x[1]
    row *= 2
    row -= x[0]
    assert (np.max(x), float(x[0, 1]), x.numpy().tolist()) == (6, 2, [[1, 2], [5, 6]])


def test_a_host_view_keeps_its_memory(either):
    array = either.array(np.float32([1, 2]))
    view = array.numpy(copy=False)
    view[0] = 5
    assert array.numpy()[0] == (5 if either.host_visible else 1)
    del array
    either.array(np.float32([8, 9]))
    assert view.tolist() == [5, 2]


def test_borrowing(either):
    host = np.arange(1 << 18, dtype="f4")
    host.flags.writeable = False
    array = either.borrow(host)
    np.testing.assert_array_equal(array.copy().numpy(), host)
    np.testing.assert_array_equal(either.borrow(host[::2]).numpy(), host[::2])
    if array._memory.borrowed:
        assert array.overlaps(either.borrow(host[1024:]))
        with pytest.raises(ArgumentError, match="read-only"):
            array.write(0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x.reshape(5, -1), r"cannot reshape an array of shape \(2, 3\) into \(5, -1\)"),
        (lambda x: x.reshape(-1, -1), "cannot reshape"),
        (lambda x: x.reshape(-2, -3), "cannot reshape"),
        (lambda x: x.transpose(0, 0), "not an order of the axes"),
        (lambda x: x[2], "index 2 is out of range for an axis of 2"),
        (lambda x: x[0, 0, 0], "too many indices"),
        (lambda x: x[0.5], "takes integers"),
        (lambda x: x.T.view(np.uint8), "last axis"),
        (lambda x: x.broadcast_to((2, 4)), "cannot broadcast"),
        (lambda x: x.write(np.zeros((2, 3))), "cannot write float64 into an array of float32"),
        (lambda x: x.write(np.zeros(2, "f4")), "cannot broadcast"),
        (lambda x: x.device.empty(-1), "no negative sizes"),
        (lambda x: x.reshape(6, *[1] * 64), "at most 64 axes"),
        (lambda x: x.device.empty(1.5), "whole number"),
        (lambda x: x.device.empty(1, "f33"), "not a dtype"),
        (lambda x: x.device.array(["a"]), "holds numbers"),
        (lambda x: x.device.array([[1], [2, 3]]), "cannot make an array"),
        (lambda x: x.view(">u4"), "byte order"),
        (lambda x: x.device.empty((0, 1 << 70)), "too large for NumPy"),
        (lambda x: x.broadcast_to((1 << 62, 2, 3)), "too large for NumPy"),
        (lambda x: x.view("u1").broadcast_to((2, 2, 12))[..., 1].write(0), "broadcast view"),
        (lambda x: np.add(x, 1, out=x), "cannot write into a device array"),
        (lambda x: np.add.at(x, 0, 1), "cannot write into a device array"),
        (pickle.dumps, "cannot be pickled"),
    ],
)
def test_mistakes(device, mistake, message):
    with pytest.raises(ArgumentError, match=message):
        mistake(device.zeros((2, 3)))


@pytest.mark.parametrize("dtype", ["u1", "i2", "?", "f2", "f8", [("a", "f4"), ("b", "u1")]], ids=str)
def test_strided_views_of_any_dtype_are_copied_and_assigned(either, dtype):
    host = (np.arange(15) % 7).astype(dtype).reshape(3, 5)
    array = either.array(host)
    np.testing.assert_array_equal(array.T.copy().numpy(), host.T)
    for x in (array, host):
        x[:, 1] = host[:, 4]
        x[1:, 2:] = x[:2, :3]
    np.testing.assert_array_equal(array.numpy(), host)


def test_views_off_the_word_boundary_are_copied_and_assigned(device):
    host = np.arange(25, dtype="u1")
    array, expected = device.array(host)[1:].view("u4"), host[1:].view("u4")
    np.testing.assert_array_equal(array[::2].copy().numpy(), expected[::2])
    aligned = device.zeros(6, "u4")
    aligned[::2] = array[:3]
    np.testing.assert_array_equal(aligned.numpy()[::2], expected[:3])
    array[1::2] = expected[1::2] = 7
    np.testing.assert_array_equal(array.numpy(), expected)


def test_numpy_updates_its_own_array_in_place(device):
    host = alias = np.float32([1, 2])
    x = device.array(host)
    host += x
    host *= x
    assert host is alias
    assert alias.tolist() == [2, 8]
    assert (np.float32(2) * x).device is device
    assert (np.square(x).tolist(), np.add.reduce(x, where=device.array([False, True]))) == ([1, 4], 2)


def test_comparisons_are_by_value(device):
    x = device.array(np.float32([0, 2]))
    assert x[0] == 0
    assert (x != 0).tolist() == [False, True]
    results = [x == x.copy(), x < 2, x <= 2, x > 0, x >= x[1], np.zeros(2) == x]
    assert np.array(results, int).tolist() == [[1, 1], [1, 0], [1, 1], [0, 1], [0, 1], [1, 0]]
    assert x in {x}


def test_numpy_functions_take_device_arrays(device):
    host = np.arange(6, dtype="f4").reshape(2, 3)
    x = device.array(host)
    for view in (np.transpose, lambda a: np.transpose(a, None), lambda a: np.moveaxis(a, 0, 1)):
        assert view(x).overlaps(x)
        np.testing.assert_array_equal(view(x).numpy(), host.T)
    for function in (np.flip, np.ravel, np.shape, np.sum, np.vstack, lambda a: np.percentile(a, 30)):
        np.testing.assert_array_equal(function(x), function(host), strict=True)
    np.copyto(host, x + 1)
    assert host[0, 0] == 1
    for write in (np.copyto, np.fill_diagonal):
        with pytest.raises(ArgumentError, match="cannot write into a device array"):
            write(x, 0)


@pytest.fixture(scope="module")
def small_device():
    """It binds only 1 KiB, and stores nothing narrower than a word."""
    with shaderir.Device() as device:
        features = {name for name in device.info.features if "BitAccess" not in name}
        limits = {**device.info.limits, "maxStorageBufferRange": 1024}
        device.info = dataclasses.replace(device.info, features=frozenset(features), limits=limits)
        yield device


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    data=st.data(),
    shape=arrays.array_shapes(max_dims=4, max_side=9) | st.just((3, 150)),
    dtype=st.sampled_from(["u1", "u2", "u4", "u8", "V3", "V32"]),
)
def test_any_view_is_copied_into_any_other(device, small_device, data, shape, dtype):
    def draw_view():
        """An array of random bytes, and a function that takes a view of `shape` from it."""
        order = data.draw(st.permutations(range(len(shape))))
        cuts = [slice(data.draw(st.integers(0, 1)), None, data.draw(st.integers(1, 2))) for _ in shape]
        whole = [cut.start + cut.step * size for cut, size in zip(cuts, shape, strict=True)]
        values = random.bytes(np.prod(whole) * np.dtype(dtype).itemsize)
        stored = np.frombuffer(values, dtype).reshape([whole[axis] for axis in order]).copy()
        return stored, lambda array: array.transpose(np.argsort(order))[tuple(cuts)]

    random = np.random.default_rng(0)
    (source, of_source), (target, of_target) = draw_view(), draw_view()
    copies = [opened.array(target) for opened in (device, small_device)]
    of_target(target)[...] = of_source(source)
    for copy in copies:
        of_target(copy).write(of_source(copy.device.array(source)))
        assert copy.numpy().tobytes() == target.tobytes()


@pytest.mark.device
def test_strided_copies_need_no_operators():
    code = """
        import sys
        x = shaderir.Device().array(np.arange(4, dtype="f4").reshape(2, 2))
        x[:, 0] = 7
        print(x.T.copy().numpy().tolist(), "shaderir.ops" in sys.modules, (x + 1).numpy()[0, 0])
        """
    assert output_of(code) == "[[7.0, 7.0], [1.0, 3.0]] False 8.0"
