"""Times matmul against cuBLAS, and work that memory bounds against a copy. Needs no network.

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
TARGETS = {"float32": 0.9, "float16": 0.6}
SHARE_OF_COPY = 0.85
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


def against_copy(device, name, moved, work):
    """The copy reads and writes as many bytes as the work, `moved`, which is far more than a cache holds."""
    source, target = (device.zeros(moved // 2, np.uint8) for _ in range(2))
    runs = {"ours": repeated(device, work), "vkCmdCopyBuffer": repeated(device, lambda: target.write(source))}
    report(name, moved, "GB/s", interleaved(runs, 2), SHARE_OF_COPY)


def bound_by_memory(device, size):
    x, y, out = (device.zeros((2 * size, 2 * size)) for _ in range(3))
    vector, result = device.zeros(2 * size), device.zeros(2 * size)
    against_copy(device, "float32 add", 3 * x.nbytes, lambda: ops.add(x, y, out=out))
    against_copy(device, "float32 matrix by vector", x.nbytes, lambda: ops.matmul(x, vector, out=result))
    against_copy(device, "float32 vector by matrix", x.nbytes, lambda: ops.matmul(vector, x, out=result))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--tune", metavar="SECONDS", help="run `shaderir tune` first")
    arguments = parser.parse_args()
    if arguments.tune:
        subprocess.run([sys.executable, "-m", "shaderir", "tune", "--seconds", arguments.tune], check=True)
    device = default_device()
    print(f"{device.info.summary}\n")
    print_header("Work", "shaderir", "Baseline", "Share", "Target")
    for dtype in TARGETS:
        product(device, arguments.size, dtype)
    bound_by_memory(device, arguments.size)


if __name__ == "__main__":
    main()
