"""Times matmul beside ncnn Vulkan and ONNX Runtime WebGPU, on one driver, on fresh NumPy arrays, untuned.

    python benchmarks/matmul.py [ROW ...] [--seconds 5] [--json results.json]

Needs `pip install '.[bench]'`. Where there are several drivers, set VK_ICD_FILENAMES to one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from math import prod
from pathlib import Path

import numpy as np
import peers
from timing import duration, interleaved, print_header, print_row

from shaderir import ops
from shaderir.device import default_device
from shaderir.graph import onnx_backend

# A row is [batch x] M x N x K. With it stands the least ratio to the faster peer that we aim for.
TARGETS = {
    "1024x1024x1024": 4,
    "512x512x512": 3.5,
    "1000x777x333": 3.5,
    "128x1536x384": 3.5,
    "24x2304x1280": 3,
    "50x4096x1024": 3,
    "1x4096x4096": 6,
    "8x8x8": 2,
    "64x128x64x128": 3.5,
    "mlp": 3.5,
}
MLP_BATCH, MLP_WIDTHS = 256, (784, 1024, 1024, 10)
PEERS = "ncnn", "ONNX Runtime"
LARGEST_ERROR = 1e-5


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def product(row):
    *batch, m, n, k = sizes = [int(size) for size in row.split("x")]
    a, b = random(*batch, m, k), random(*batch, k, n)[..., ::-1].copy()
    contestants = {
        "shaderir": ops.matmul,
        "ncnn": peers.ncnn_matmul(),
        "ONNX Runtime": peers.onnx_runtime_matmul(a, b),
        "NumPy": np.matmul,
    }
    return contestants, (a, b), a.astype(np.float64) @ b, 2 * prod(sizes)


def mlp():
    x = random(MLP_BATCH, MLP_WIDTHS[0])
    layers = [(random(n, k) / np.float32(k**0.5), random(n)) for k, n in pairwise(MLP_WIDTHS)]

    def forward(value):
        for weight, bias in layers[:-1]:
            value = np.maximum(value @ weight.T + bias, 0)
        return value @ layers[-1][0].T + layers[-1][1]

    model = peers.mlp_model(x, layers)
    prepared = onnx_backend.prepare(model)
    session = peers.onnx_runtime(model, {"x": x})
    contestants = {
        "shaderir": lambda x: prepared.run([x])[0],
        "ncnn": peers.ncnn_mlp(layers),
        "ONNX Runtime": lambda x: session(x=x),
        "NumPy": forward,
    }
    return contestants, (x,), forward(x.astype(np.float64)), 2 * MLP_BATCH * sum(w.size for w, _ in layers)


def measure(row, seconds):
    contestants, arrays, expected, flops = mlp() if row == "mlp" else product(row)
    errors = {
        name: abs(work(*arrays) - expected).max() / abs(expected).max() for name, work in contestants.items()
    }
    if wrong := {name: error for name, error in errors.items() if not error < LARGEST_ERROR}:
        sys.exit(f"{row}: wrong results: {wrong}")
    on_host = {"NumPy": contestants.pop("NumPy")}  # Last and apart: its idle threads spin for a while.
    times = interleaved(contestants, seconds, arrays=arrays) | interleaved(on_host, 0, arrays=arrays)
    device = default_device().info.summary
    return {
        "row": row,
        "device": device,
        "flops": flops,
        "seconds": times,
        "error": float(errors["shaderir"]),
    }


def measure_apart(row, seconds):
    """In a process of its own, for ONNX Runtime's WebGPU backend fails on a second model."""
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, __file__, row, "--seconds", str(seconds), "--here"]
        done = subprocess.run(
            command, env=os.environ | {"SHADERIR_DATA_DIR": empty}, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def report(result):
    row, times = result["row"], result["seconds"]
    ratio = min(times[peer] for peer in PEERS) / times["shaderir"]
    cells = [f"{duration(t)} ({result['flops'] / t / 1e9:.3g})" for t in times.values()]
    target = f"{TARGETS[row]}×{' MISSED' * (ratio < TARGETS[row])}" if row in TARGETS else ""
    print_row(row.replace("x", "×"), f"{ratio:.1f}×", target, *cells, f"{result['error']:.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(TARGETS), help=f"any shape, or: {' '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    parser.add_argument("--json", type=Path, help="a file to add the results to, for chart.py")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        print(json.dumps(measure(arguments.rows[0], arguments.seconds)))
        return
    print("Times are medians, with GFLOP/s in brackets. The ratio is to the faster peer.\n")
    print_header("Work", "Ratio", "Target", "shaderir", *PEERS, "NumPy", "Error")
    results = json.loads(arguments.json.read_text()) if arguments.json and arguments.json.exists() else {}
    for row in arguments.rows:
        results[row] = result = measure_apart(row, arguments.seconds)
        report(result)
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=2))
    print(f"\n{result['device']}")


if __name__ == "__main__":
    main()
