"""float16 operators on a GPU that has 16-bit storage but no 16-bit arithmetic, such as Polaris or Pascal."""

import numpy as np
import pytest

from shaderir import ops
from shaderir.ops.run.executable import kernel_for
from tests.ops.support import planned_as, random

X, W = random((70, 64), "f2", special=True), random((64, 36), "f2")
EVERY_HALF = np.arange(2**16, dtype="u2").view("f2").reshape(256, 256)


@pytest.mark.parametrize(
    ("operator", "arguments"),
    [
        (ops.matmul, (X[:20], W)),
        (ops.add, (X, X[:, :1])),
        (ops.astype, (X, np.int32)),
        (ops.transpose, (EVERY_HALF,)),
        (ops.softmax, (X,)),
        (ops.take, (X, np.array([3, 1, 4]))),
    ],
    ids=lambda x: getattr(x, "__name__", ""),
)
def test_the_results_are_the_same(device, operator, arguments):
    with planned_as(device, "discrete"):
        expected = operator(*arguments)
    with planned_as(device, "discrete", lacking=["shaderFloat16"]):
        for step in ops.explain(operator, *arguments).dispatches:
            assert "shaderFloat16" not in kernel_for(step, device).shader.features
        np.testing.assert_array_equal(operator(*arguments), expected, strict=True)
