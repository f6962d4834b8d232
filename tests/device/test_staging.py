"""How much work it takes to get data through staging buffers."""

import numpy as np
import pytest

from shaderir import ops
from shaderir.vk_runtime.commands import Copy


@pytest.fixture
def copied(staged_device, monkeypatch):
    """The target of each copy that the device makes."""
    context, targets = staged_device._context, []
    run = context.run

    def watched(commands):
        targets.extend(command.target for command in commands if isinstance(command, Copy))
        run(commands)

    monkeypatch.setattr(context, "run", watched)
    return targets


def test_a_column_is_staged_without_the_rest(staged_device, copied):
    values = np.arange(512 * 512, dtype=np.float32).reshape(512, 512)
    x = staged_device.array(values)
    copied.clear()
    with staged_device.batch() as batch:
        assert np.array_equal(x[:, 7].numpy(), values[:, 7])
    assert [size for _, _, size in copied] == [512 * 4] and batch.dispatch_count == 0


def test_a_large_read_goes_straight_into_the_result(staged_device, copied):
    if not staged_device._context._imports:
        pytest.skip("this driver cannot use the host's memory")
    values = np.arange(300_001, dtype=np.float32)
    result = staged_device.array(values)[1:].numpy()
    assert np.array_equal(result, values[1:]) and result.flags.writeable
    assert copied[-1][0].address == result.ctypes.data


def test_a_small_product_of_numpy_arrays_is_one_submission(staged_device):
    a, b = np.random.default_rng(0).integers(0, 9, (2, 8, 8)).astype(np.float32)
    ops.matmul(a, b.T, device=staged_device)
    before = staged_device._queue.submitted
    assert np.array_equal(ops.matmul(b, a.T, device=staged_device), b @ a.T)
    assert staged_device._queue.submitted == before + 1
