import numpy as np
import pytest

from shaderir import ArgumentError
from tests.device.support import INCREMENT

CENSUS = """
struct Census { workgroups: vec3u, threads: atomic<u32> }
@group(0) @binding(0) var<storage, read_write> census: Census;
@compute @workgroup_size(4, 2) fn main(@builtin(num_workgroups) workgroups: vec3u) {
    if atomicAdd(&census.threads, 1) == 0 { census.workgroups = workgroups; }
}"""


@pytest.mark.parametrize(
    ("method", "counts", "expected"),
    [
        ("dispatch", np.uint32([3, 2, 5]), [3, 2, 5, 240]),
        ("dispatch", np.int32(2), [2, 1, 1, 16]),
        ("launch", np.uint32([9, 2]), [3, 1, 1, 24]),
        ("dispatch", np.uint32([3, 0, 1]), [0, 0, 0, 0]),
        ("dispatch", np.uint32([1, 1, 2**32 - 1]), [0, 0, 0, 0]),
        ("launch", np.int32([1, 1, -1]), [0, 0, 0, 0]),
    ],
)
def test_the_size_comes_from_a_device_array(either, method, counts, expected):
    census = np.zeros(4, "u4")
    getattr(either.kernel(CENSUS), method)(either.array(counts), census=census)
    assert census.tolist() == expected


def test_a_replay_takes_the_size_that_an_earlier_dispatch_computed(either):
    sizes, census = either.zeros((2, 3), "u4"), either.zeros(4, "u4")
    with either.batch(run=False) as batch:
        either.kernel(INCREMENT).dispatch(1, step=1, x=sizes)
        either.kernel(CENSUS).dispatch(sizes[:, 1], census=census)
    for size in (1, 2, 3):
        census.write(0)
        batch.run()
        assert census.numpy().tolist() == [size, size, 1, 8 * size * size]


def test_mistakes(device, staged_device):
    kernel, census = device.kernel(CENSUS), np.zeros(4, "u4")
    for counts in (device.zeros(3), device.zeros(4, "u4"), device.zeros((1, 1), "u4"), device.zeros(0, "u4")):
        with pytest.raises(ArgumentError, match="one to three uint32 values"):
            kernel.dispatch(counts, census=census)
    with pytest.raises(ArgumentError, match="another device"):
        kernel.dispatch(staged_device.zeros(3, "u4"), census=census)
