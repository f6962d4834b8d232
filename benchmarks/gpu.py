"""Times matmul against cuBLAS, and an elementwise sum against a copy, on device arrays. Needs no network.

    python benchmarks/gpu.py [--size 4096] [--tune SECONDS]

cuBLAS is reached through PyTorch. Without a PyTorch that sees a CUDA device, our own rates are printed.
"""

import argparse
import importlib.util
import subprocess
import sys

import numpy as np
from timing import interleaved, print_header, print_row

from shaderir import ops
from shaderir.device import default_device

REPEATS = 10  # In one submission, so that its cost does not count.
TARGETS = {"float32": 0.8, "float16": 0.5}
LARGEST_ERRORS = {"float32": 1e-5, "float16": 1e-3}


def repeated(device, work):
    with device.batch(run=False) as batch:
        for _ in range(REPEATS):
            work()

    def run():
        batch.run()
        batch.wait()

    run()
    return run


def cublas(a, b):
    """None where there is no CUDA. TF32 is off, and sums of f16 are kept in f32 as ours are."""
    if not importlib.util.find_spec("torch"):
        return None
    import torch

    if not torch.cuda.is_available():
        return None
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    x, y = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    out = x @ y

    def run():
        for _ in range(REPEATS):
            torch.matmul(x, y, out=out)
        torch.cuda.synchronize()

    run()
    return run


def report(name, amount, unit, times, target):
    rates = {who: amount * REPEATS / seconds / 1e9 for who, seconds in times.items()}
    ours = rates.pop("ours")
    baseline = [text for who, rate in rates.items() for text in (f"{who}, {rate:,.1f}", f"{ours / rate:.0%}")]
    print_row(name, f"{ours:,.1f} {unit}", *(baseline or ["no cuBLAS here", ""]), f"{target:.0%}")


def product(device, size, dtype):
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32).astype(dtype)
    x, y = device.array(a), device.array(b)
    out = x @ y
    expected = a[::97].astype(np.float64) @ b.astype(np.float64)
    if not (error := abs(out.numpy()[::97] - expected).max() / abs(expected).max()) < LARGEST_ERRORS[dtype]:
        sys.exit(f"the {dtype} product is wrong: its relative error is {error:.1e}")
    work = {"ours": repeated(device, lambda: ops.matmul(x, y, out=out)), "cuBLAS": cublas(a, b)}
    times = interleaved({who: run for who, run in work.items() if run}, 2)
    kernel = ops.explain(ops.matmul, x, y).dispatches[-1].name
    report(f"{dtype} {size}³ ({kernel})", 2 * size**3, "GFLOP/s", times, TARGETS[dtype])


def elementwise(device, size):
    """The copy moves as many bytes as the sum, and both far more than a cache holds."""
    x, y, out = (device.zeros(4 * size**2) for _ in range(3))
    source, target = device.zeros(6 * size**2), device.zeros(6 * size**2)
    work = {
        "ours": repeated(device, lambda: ops.add(x, y, out=out)),
        "vkCmdCopyBuffer": repeated(device, lambda: target.write(source)),
    }
    report("float32 add", 3 * x.nbytes, "GB/s", interleaved(work, 2), 0.85)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--tune", metavar="SECONDS", help="run `shaderir tune` first")
    arguments = parser.parse_args()
    if arguments.tune:
        tune = [
            sys.executable,
            "-c",
            "from shaderir.cli import main; main()",
            "tune",
            "--seconds",
            arguments.tune,
        ]
        subprocess.run(tune, check=True)
    device = default_device()
    print(f"{device.info.summary}\n")
    print_header("Work", "shaderir", "Baseline", "Share", "Target")
    for dtype in TARGETS:
        product(device, arguments.size, dtype)
    elementwise(device, arguments.size)


if __name__ == "__main__":
    main()
