"""A shader's IR before and after the matrix pass, and then a matmul on the device."""

import time

import numpy as np

import shaderir
from shaderir import ops
from shaderir.device import default_device

SOURCE = """\
fn blend(a: mat2x2f, b: mat2x2f, v: vec2f) -> vec2f {
    let sum = a + b;
    let half = 0.5 * sum;
    return half * v;
}
"""

module = shaderir.parse(SOURCE)
print(f"== WGSL\n{SOURCE}\n== IR\n{module}")
shaderir.transforms.run(module, ["matrix-arithmetic"])
print(f"== IR after matrix-arithmetic\n{module}")

SIZE = 1024
a, b = np.random.default_rng(0).standard_normal((2, SIZE, SIZE), np.float32)
product = ops.matmul(a, b)  # The first call compiles.
times = []
for _ in range(3):
    start = time.perf_counter()
    product = ops.matmul(a, b)
    times.append(time.perf_counter() - start)

exact = a.astype(np.float64) @ b.astype(np.float64)
error = np.linalg.norm(product - exact) / np.linalg.norm(exact)
print(f"== {SIZE}x{SIZE}x{SIZE} f32 matmul on {default_device().info.summary}")
print(f"{2 * SIZE**3 / min(times) / 1e9:.1f} GFLOP/s, NumPy in and out; relative error {error:.1e}")
assert error < 1e-5, "the product differs from NumPy's"
