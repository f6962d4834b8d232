"""What all operators share: operands, devices, out=, batches, threads and explain."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError, ops
from shaderir.device import DeviceArray, OutOfMemoryError
from shaderir.ops.run import eager
from tests.ops.support import LAYOUTS, assert_close, laid_out, random, wide

pytestmark = pytest.mark.usefixtures("device")
X = random((4, 4))


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (X, wide(X), r"add: b is float64, but must be .*; convert it with \.astype\(np\.float32\)"),
        ([1, 2], X, r"add: a is int64 but .*\.astype\(np\.float32\)"),
        (X, X.astype(np.float16), "a is float32 but b is float16"),
        (X, X > 0, "b is bool"),
        (X, None, "b must be an array of numbers, not NoneType"),
        (X, "1", "b must be an array of numbers, not str"),
        (X, [[1], [1, 2]], "b is not an array"),
        (X, np.ma.masked_less(X, 0), "masked array"),
        (X, 1e39, "beyond float32's largest value"),
        (X, 3.4028236e38, "beyond float32's largest value"),
        (X, np.array(["a"], np.dtypes.StringDType()), "b is StringDType"),
        pytest.param(random(3, np.int32), 10**5000, "beyond the range of every dtype", id="huge"),
        (X, 1j, "b is complex128"),
        (random(3, np.uint32), -1, "b is -1, which uint32 operands cannot take"),
        (random(3, np.int32), np.nan, "b is nan"),
    ],
)
def test_bad_operands_are_named(a, b, message):
    with pytest.raises(ArgumentError, match=message):
        ops.add(a, b)


def test_scalars_subclasses_and_memory_maps(tmp_path):
    np.save(tmp_path / "x.npy", X)
    for b in np.float32(2), np.float64(2), np.int64(2), 2, np.full((), 2, np.float32):
        assert_close(ops.multiply(np.load(tmp_path / "x.npy", mmap_mode="r"), b), 2 * wide(X))
    assert_close(ops.add(np.broadcast_to(X[0], (3, 4)), X[:3]), wide(X[0]) + X[:3])


def test_the_largest_float_may_be_written_as_it_prints():
    assert ops.add(np.zeros(1, np.float32), -3.4028235e38) == np.finfo(np.float32).min


def test_advice_to_convert_works_on_device_arrays(device):
    half = device.array(X, np.float16)
    with pytest.raises(ArgumentError, match=r"a device array with device\.array\(x, dtype\)"):
        ops.add(X, half)
    assert_close(ops.add(X, device.array(half, np.float32)), wide(X) + half.numpy())


def test_options_that_compare_equal_do_not_share_a_plan():
    one = np.ones(1, np.float32)
    assert [np.signbit(ops.eltwise([one], "sum", [zero])[0]) for zero in (0.0, -0.0)] == [False, True]


def test_device_arrays_have_operators_and_views(device):
    x, w = device.array(X), wide(X)
    found = (2 * x + X - x.T / 4) @ -x.reshape(2, 8).T.reshape(4, 4)
    assert isinstance(found, DeviceArray)
    assert_close(found, (3 * w - w.T / 4) @ -w.reshape(2, 8).T.reshape(4, 4), scale=10)
    assert isinstance(X - x, DeviceArray)


def test_results_are_not_overwritten_by_the_next_call():
    first, second = ops.add(X, X), ops.add(2 * X, X)
    assert_close(first, 2 * wide(X))
    assert_close(second, 3 * wide(X))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("source", ["host", "device"])
@pytest.mark.parametrize("target", ["host", "device"])
def test_out_in_any_layout(device, layout, source, target):
    out = laid_out(np.zeros_like(X), layout, device if target == "device" else None)
    assert ops.add(device.array(X) if source == "device" else X, X, out=out) is out
    assert np.array_equal(np.asarray(out), X + X)


def test_out_leaves_its_neighbours_alone(device):
    whole = device.zeros(16, np.float16)
    ops.add(np.ones(3, np.float16), 1, out=whole[:3])
    ops.add(np.ones(3, np.float16), 2, out=whole[5:8])
    assert whole.numpy().tolist() == [2, 2, 2, 0, 0, 3, 3, 3] + [0] * 8


@pytest.mark.parametrize("size", [4, 400])
@pytest.mark.parametrize("home", ["host", "device"])
def test_out_may_overlap_an_input(device, home, size):
    values = random((size, size))
    x = device.array(values) if home == "device" else values.copy()
    ops.subtract(x, x.T, out=x)
    ops.add(x[:-1], x[:-1], out=x[1:])
    expected = values - values.T
    expected[1:] = 2 * expected[:-1]
    assert np.array_equal(np.asarray(x), expected)


def test_a_strided_view_can_be_written_from_its_own_memory(device):
    x = device.array(X)
    x.T.write(x)
    assert np.array_equal(x.numpy(), X.T)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((4, 4)), r"out is float64 of shape \(4, 4\), but the result is float32"),
        (np.zeros(16, np.float32), r"shape \(16,\), but the result is float32 of shape \(4, 4\)"),
        (np.broadcast_to(np.float32(0), (4, 4)), "read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(4, np.float32), (4, 4), (0, 4)), "broadcast view"),
        ([0], "out must be an array"),
    ],
)
def test_bad_out(out, message):
    with pytest.raises(ArgumentError, match=message):
        ops.relu(X, out=out)


def test_another_device(device):
    with shaderir.Device(device.info.index, staging=True) as other:
        for x in X, X.T, np.broadcast_to(X[0], (4, 4)), random((300, 300)).T:
            assert_close(ops.add(x, 1, device=other), wide(x) + 1)
        assert (other.array(X) + X).device is other
        with pytest.raises(ArgumentError, match="add: b is on another device"):
            ops.add(device.array(X), other.array(X))
        with pytest.raises(ArgumentError, match="relu: out is on another device"):
            ops.relu(X, out=other.array(X), device=device)
    with pytest.raises(shaderir.Error, match="closed"):
        ops.add(X, 1, device=other)
    with pytest.raises(ArgumentError, match=r"device must be a shaderir\.Device"):
        ops.relu(X, device="gpu")


def test_a_result_too_large_for_the_device_is_refused_before_it_is_planned():
    row = np.broadcast_to(np.float32(1), 10**9)
    with pytest.raises(OutOfMemoryError, match=r"shape \(1000000000, 1000000000\)"):
        ops.add(row, row[:, np.newaxis])


def test_operators_record_into_a_batch(device):
    x = device.array(X)
    with device.batch() as batch:
        y = ops.relu(x + x)
        with pytest.raises(ArgumentError, match="inside a batch"):
            ops.relu(X)
    x.write(-X)
    batch.run()
    assert_close(y, np.maximum(-2 * wide(X), 0))


def test_threads_share_a_kept_call():
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda i: ops.add(X, np.full_like(X, i)), range(200)))
    assert all(np.array_equal(result, X + np.float32(i)) for i, result in enumerate(results))


def test_kept_calls_are_bounded(device):
    for i in range(eager.KEPT_CALLS + 10):
        ops.explain(ops.add, X, i)
    assert len(device.memo[eager.__name__]) <= eager.KEPT_CALLS


@pytest.mark.parametrize(
    ("function", "arguments"),
    [(ops.gelu, [X]), (ops.softmax, [X]), (ops.transpose, [X]), (ops.split, [X, 2]), (ops.matmul, [X, X])],
)
def test_explain_shows_the_wgsl_and_the_ir(function, arguments):
    plan = ops.explain(function, *arguments)
    for dispatch in plan.dispatches:
        shaderir.parse(dispatch.wgsl)
        assert dispatch.wgsl in plan.wgsl
        assert dispatch.name in str(plan)
    assert "@compute" in plan.wgsl
    assert shaderir.ir.parse(plan.dispatches[0].ir).functions


def test_explain_runs_nothing():
    out = np.zeros_like(X)
    ops.explain(ops.add, X, X, out=out)
    assert not out.any()
    for wrong in len, "add":
        with pytest.raises(ArgumentError, match="explain takes an operator"):
            ops.explain(wrong, X)
