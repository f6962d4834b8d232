"""Compares 2048³ with 1024³ in rate and in memory, and both with the driver's ceiling for fma.

    python benchmarks/scaling.py

The memory is the process's peak, so it means something only on a CPU driver, and is read on Linux.
"""

import re
from pathlib import Path

import numpy as np
from timing import interleaved, print_header, print_row

from shaderir import ops
from shaderir.device import default_device

CHAINS, STEPS, ROUNDS, THREADS = 3, 32, 256, 2**13
FMA = f"""
@group(0) @binding(0) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {{
    let x = vec4(out[id.x].x);
    var sums: array<vec4f, {CHAINS}>;
    for (var i = 0; i < {CHAINS}; i++) {{ sums[i] = x + vec4f(1, 2, 3, 4) * f32(2 * i + 5); }}
    for (var round = 0; round < {ROUNDS}; round++) {{
        for (var step = 0; step < {CHAINS * STEPS}; step++) {{
            sums[step % {CHAINS}] = fma(sums[step % {CHAINS}], x, x);
        }}
    }}
    for (var i = 0; i < {CHAINS}; i++) {{ out[id.x] += sums[i]; }}
}}
"""


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def operands(size):
    return np.random.default_rng(0).standard_normal((2, size, size), np.float32)


def main():
    device = default_device()
    small = operands(1024)
    ops.matmul(*small)  # What compiling takes is no part of a product's memory.
    before = resident("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    large = operands(2048)
    result = ops.matmul(*large)
    memory = (resident("VmHWM") - before) / (large.nbytes + result.nbytes)

    kernel, out = device.kernel(FMA, passes=["optimize"]), device.zeros(4 * THREADS)

    def only_fma():
        kernel.launch(THREADS, out=out)
        device.wait()

    only_fma()
    work = {"1024³": lambda: ops.matmul(*small), "2048³": lambda: ops.matmul(*large), "fma": only_fma}
    flops = {"1024³": 2 * 1024**3, "2048³": 2 * 2048**3, "fma": 8 * CHAINS * STEPS * ROUNDS * THREADS}
    rates = {name: flops[name] / seconds / 1e9 for name, seconds in interleaved(work, 8).items()}
    print_header("Figure", "Measured", "Target")
    for name, rate in rates.items():
        print_row(name, f"{rate:.1f} GFLOP/s", "")
    print_row("2048³ against 1024³", f"{rates['2048³'] / rates['1024³']:.0%}", "at least 85%")
    print_row("Peak memory at 2048³, against the operands and result", f"{memory:.2f}×", "under 3×")
    print(f"\n{device.info.summary}")


if __name__ == "__main__":
    main()
