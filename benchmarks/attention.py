"""Measures attention in one kernel beside our own two products and softmax, on device arrays.

python benchmarks/attention.py [--cpu-time]
"""

import argparse
import time
from functools import partial

import numpy as np
from timing import duration, interleaved, print_header, print_row

from shaderir import ops
from shaderir.device import default_device

SECONDS = 0.5
# Batch, heads, queries, keys and head size, from MiniLM, dinov2-small, whisper-tiny, Llama and distilgpt2.
SHAPES = [
    (1, 12, 128, 128, 32),
    (8, 12, 32, 32, 32),
    (1, 6, 257, 257, 64),
    (1, 6, 1500, 1500, 64),
    (1, 4, 256, 256, 128),
    (1, 12, 4, 256, 64),
    (1, 12, 1, 64, 64),
    (1, 12, 1, 1024, 64),
]


def in_parts(query, key, value, mask):
    return ops.matmul(ops.softmax(ops.addmm(mask, query, key.mT, alpha=query.shape[-1] ** -0.5)), value)


def replay(batch):
    batch.run()
    batch.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine with a CPU driver")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    device, rng = default_device(), np.random.default_rng(0)
    print_header("Shape", "Ratio", "One kernel", "In parts")
    for shape in SHAPES:
        batch, heads, queries, keys, size = shape
        shapes = [(batch, heads, n, size) for n in (queries, keys, keys)] + [(batch, 1, queries, keys)]
        inputs = [device.array(rng.standard_normal(each, np.float32)) for each in shapes]
        contestants, results = {}, []
        for function in ops.scaled_dot_product_attention, in_parts:
            with device.batch() as recorded:
                results.append(function(*inputs))
            contestants[function.__name__] = partial(replay, recorded)
        np.testing.assert_allclose(*results, atol=1e-4)
        fused, parts = interleaved(contestants, SECONDS, clock).values()
        print_row("×".join(map(str, shape)), f"{parts / fused:.1f}×", duration(fused), duration(parts))
    print(f"\n{device.info.summary}")


if __name__ == "__main__":
    main()
