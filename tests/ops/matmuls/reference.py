"""Operands, and NumPy's float64 answer with the error that f32 sums may have."""

import numpy as np


def random(shape, dtype=np.float32, seed=0):
    generator = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind == "f":
        return generator.standard_normal(shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def transposed(array):
    """The same values, with the last two axes swapped in memory."""
    return np.ascontiguousarray(array.mT).mT


def check_product(result, a, b, bias=0.0, alpha=1.0):
    """Integers wrap exactly. NaN and infinity must stand where NumPy has them."""
    assert result.dtype == a.dtype
    if a.dtype.kind != "f":
        np.testing.assert_array_equal(result, a @ b, strict=True)
        return
    a, b = a.astype(np.float64), b.astype(np.float64)
    with np.errstate(invalid="ignore"):
        expected = alpha * (a @ b) + bias
        scale = abs(alpha) * (abs(a) @ abs(b)) + abs(bias)
    assert result.shape == expected.shape
    result, expected, scale = np.atleast_1d(result, expected, scale)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(result[~finite], expected[~finite])
    allowed = 2e-6 * scale[finite] + np.spacing(abs(expected[finite]).astype(result.dtype))
    np.testing.assert_array_less(abs(result[finite] - expected[finite]), allowed)
