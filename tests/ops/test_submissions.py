"""On a GPU, work is cut so that no submission runs long enough for a watchdog to reset the device."""

import numpy as np
import pytest

from shaderir import ops
from shaderir.ops.library.matmul.operators import MATMUL
from shaderir.ops.plan import builder
from tests.ops.matmuls.devices import as_cpu, as_gpu
from tests.ops.support import assert_close, planned, planned_as, random, wide


@pytest.fixture
def small_submissions(device, monkeypatch):
    """Plans are for a GPU whose submissions hold 2**22 multiply-adds."""
    monkeypatch.setattr(builder, "_WORK_FOR_A_UNIT", 2**22 // (device.info.compute_units or 16))
    with planned_as(device, "discrete"):
        yield


def submissions_for(device, work):
    before = device._queue.submitted
    result = work()
    return result, device._queue.submitted - before


def test_a_large_product_is_cut_on_a_gpu_only(device):
    shapes = (8192, 8192), (8192, 8192)
    shares = [step.share for step in planned(as_gpu(device.info), MATMUL, *shapes).dispatches]
    assert max(shares) <= 1
    assert sum(shares) == pytest.approx(8192**3 / (40 * 2**31), rel=0.05)
    assert {step.share for step in planned(as_cpu(device.info), MATMUL, *shapes).dispatches} == {0}


@pytest.mark.usefixtures("small_submissions")
def test_the_pieces_of_a_product_are_submitted_apart(device):
    a, b = random((256, 256), seed=1), random((256, 256), seed=2)
    left, right = device.array(a), device.array(b)
    result, count = submissions_for(device, lambda: ops.matmul(left, right))
    assert count == 4
    assert_close(result, wide(a) @ b, scale=16)


@pytest.mark.usefixtures("small_submissions")
def test_any_other_grid_is_cut_as_it_runs(device):
    x = random(2**18)  # Reading and writing it count as 2**24 multiply-adds.
    on_device = device.array(x)
    result, count = submissions_for(device, lambda: ops.negative(on_device))
    assert count == 4
    np.testing.assert_array_equal(result.numpy(), -x)


@pytest.mark.usefixtures("small_submissions")
def test_a_reduction_is_cut_by_its_terms_however_few_bytes_they_take(device):
    x = device.array(np.arange(512, dtype=np.float32))[:, None].broadcast_to((512, 2048))
    result, count = submissions_for(device, lambda: ops.sum(x, axis=1))
    assert count >= 4
    np.testing.assert_array_equal(result.numpy(), np.arange(512) * 2048)


@pytest.mark.usefixtures("small_submissions")
def test_a_batch_is_cut_between_its_dispatches(device):
    x = start = device.zeros(2**15)
    with device.batch(run=False, timed=True) as batch:
        for _ in range(6):
            x = ops.add(x, 1)
    for first in 0, 10:
        start[...] = first
        assert submissions_for(device, batch.run)[1] == 3
        assert (x.numpy() == first + 6).all()
    assert len(batch.timings()) == 6
