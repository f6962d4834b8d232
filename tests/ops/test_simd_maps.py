"""Maps on a CPU driver that has addresses, at sizes that end within a patch."""

import numpy as np
import pytest

from shaderir import ops
from shaderir.ops.kernels.lanes import simd_lanes
from tests.ops.support import interpret, random

# Rows of an even length are stored in words, and those under 64 in fewer registers.
CASES = {
    "pairs": (ops.add, np.add, [(70, 78), (78,)], "f4"),
    "odd rows": (ops.add, np.add, [(3, 41, 37), (41, 1)], "i4"),
    "short rows": (ops.add, np.add, [(500, 10), (10,)], "f4"),
    "halves": (ops.add, np.add, [(4100,), (4100,)], "f2"),
    "bytes": (ops.less, np.less, [(4100,), (4100,)], "f4"),
    "transpose": (ops.transpose, np.transpose, [(70, 75)], "f4"),
    "odd transpose": (ops.transpose, np.transpose, [(401, 11)], "f2"),
}


@pytest.mark.parametrize("case", CASES)
def test_on_the_device_and_with_every_index_checked(device, case):
    if not simd_lanes(device.info):
        pytest.skip("this kernel is not for this device")
    operator, reference, shapes, dtype = CASES[case]
    arrays = [random(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    assert [step.name for step in ops.explain(operator, *arrays).dispatches] == ["map_simd"]
    for found in operator(*arrays), interpret(device, operator, *arrays):
        np.testing.assert_array_equal(found, reference(*arrays), strict=True)
