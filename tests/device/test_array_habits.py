"""What people who know NumPy expect of a device array."""

import gc

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError
from shaderir.device import DeviceArray

HOST = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4)
equal = np.testing.assert_array_equal


@pytest.mark.parametrize(
    "habit",
    [
        lambda x: x.sum(),
        lambda x: x.mean(axis=2, keepdims=True),
        lambda x: x.max((0, 1)),
        lambda x: x.argmax(-1),
        lambda x: x.astype(np.int32),
        lambda x: abs(x) ** 2,
    ],
)
def test_methods_stay_on_the_device(device, habit):
    result = habit(device.array(HOST))
    assert isinstance(result, DeviceArray)
    equal(result.numpy(), habit(HOST), strict=True)


def test_numpys_functions_stay_on_the_host(device):
    host = HOST.astype(np.float64)  # No operator takes this dtype.
    x = device.array(host)
    for function in np.sum, np.mean, np.max, np.amax, np.min, np.argmax, np.argmin, np.abs, np.nanmax, np.std:
        assert type(function(x)) is type(function(host))
        equal(function(x), function(host))
    equal(np.sum(a=x, axis=1), host.sum(1), strict=True)
    with pytest.raises(ArgumentError, match="cannot write into a device array"):
        np.sum(x, 0, None, x[0])


def test_item(device):
    x = device.array(HOST)
    assert (x[1, 0, 1].item(), x.item(1, 0, 2), type(x.argmax().item())) == (1, 2, int)
    with pytest.raises(ArgumentError, match="one element"):
        x.item()


@pytest.mark.parametrize(
    "index",
    [
        [1, -2],
        [],
        np.s_[..., np.int64([[3], [0]])],
        np.s_[:, [0, 2], [[1], [3]]],
        np.s_[1, :, [0, 2]],
        np.s_[None, [1, 0], ..., [0, 2]],
        np.s_[:, [1, 0], ..., [0, 2]],
        np.s_[1:, HOST[0] % 3 == 0],
    ],
    ids=str,
)
def test_indexing_by_arrays(device, index):
    equal(device.array(HOST)[index].numpy(), HOST[index], strict=True)


def test_indexing_by_a_device_array(either):
    x = either.array(HOST[0])
    equal(x[x[:, 0].argmax()].numpy(), HOST[0, 2])
    for index, message in ([3], "index 3 is out of range"), ([0.5], "integers or bools"), ([True], "mask"):
        with pytest.raises(IndexError, match=message):
            x[either.array(index)]
    with pytest.raises(IndexError, match="scatter_nd"):
        x[[0]] = 1


def test_the_repr_shows_values_where_it_can(either):
    large = np.arange(6000, dtype=np.int32).reshape(30, 200).T
    for host in HOST[0, 0], large:
        assert np.array2string(host, separator=", ") in repr(either.array(host.T).T)
    x = either.array(HOST)
    with either.batch():
        x += 1
        assert repr(x) == f"<DeviceArray (2, 3, 4) float32 on {either.info.name}>"


def test_the_repr_of_a_closed_devices_array():
    with shaderir.Device() as device:
        x = device.array(HOST)
    assert repr(x).startswith("<DeviceArray (2, 3, 4) float32")


def test_dlpack_shares_memory_that_the_host_can_see(either):
    x = either.array(HOST).T + 1
    equal(np.from_dlpack(x, copy=True), HOST.T + 1)
    equal(either.array(x).numpy(), HOST.T + 1)
    if not either.host_visible:
        with pytest.raises(BufferError, match="cannot see"):
            np.from_dlpack(x)
        return
    shared = np.from_dlpack(x[1])
    x.write(7)
    del x
    gc.collect()
    either.zeros(HOST.shape).numpy()
    assert (shared == 7).all()
