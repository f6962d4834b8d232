"""Looks for cliffs: no product should take over 1.3 times as long as one that contains it.

    python benchmarks/sweep.py [--rounds 5] [--cpu-time] [--chart docs/sweep.svg]

Each series varies one side of M×N×K, on device arrays. The chart needs `pip install '.[bench]'`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from timing import TURN_SECONDS, clocked, duration, print_header, print_row

from shaderir import ops
from shaderir.device import default_device

LIMIT = 1.3
# Just below, at and above the sizes of tiles, where kernels change.
SIZES = 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 96, 128
# M, N and K, with None for the side that varies, and whether B is stored transposed, as a layer's weight is.
SERIES = {
    "M×2304×1280": ((None, 2304, 1280), False),
    "M×2304×1280, B transposed": ((None, 2304, 1280), True),
    "2304×N×1280": ((2304, None, 1280), False),
    "768×768×K": ((768, 768, None), False),
}


def products(device, sides, transposed):
    """For each size, a function that runs that product and waits."""
    rng, arrays = np.random.default_rng(0), {}

    def array(name, *shape):
        if (name, shape) not in arrays:
            arrays[name, shape] = device.array(rng.standard_normal(shape, np.float32))
        return arrays[name, shape]

    for size in SIZES:
        m, n, k = (side or size for side in sides)
        a, b = array("a", m, k), array("b", n, k).T if transposed else array("b", k, n)
        with device.batch() as batch:
            ops.matmul(a, b, out=array("out", m, n))
        yield lambda batch=batch: (batch.run(), batch.wait())


def measure(work, rounds, clock):
    """The best time of each. They take turns, in which short work is repeated until its caches are warm."""

    def turn(run):
        times = [clocked(run, clock)]
        while sum(times) < TURN_SECONDS:
            times.append(clocked(run, clock))
        return min(times)

    return np.min([[turn(run) for run in work] for _ in range(rounds)], 0)


def worst_cliff(times):
    """The positions of the smaller and the larger product between which the time falls most."""
    pairs = [(i, j) for i in range(len(times)) for j in range(i + 1, len(times))]
    return max(pairs, key=lambda pair: times[pair[0]] / times[pair[1]])


def draw(results, title, target):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "shaderir", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7.5, 4), layout="constrained")
    for name, times in results.items():
        axes.loglog(SIZES, 1e3 * times, marker=".", label=name)
    ticks = [size for size in SIZES if size.bit_count() == 1]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_xticks([], minor=True)
    axes.set(xlabel="The side that varies", ylabel="Milliseconds")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_title(title, fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(target, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine with a CPU driver")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the times in")
    arguments = parser.parse_args()
    device, results = default_device(), {}
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    print_header("Series", "Worst ratio", "At most", "The smaller", "The larger")
    for name, series in SERIES.items():
        results[name] = times = measure(list(products(device, *series)), arguments.rounds, clock)
        pair = smaller, larger = worst_cliff(times)
        ratio = times[smaller] / times[larger]
        cells = [f"{SIZES[i]}: {duration(times[i])}" for i in pair]
        print_row(name, f"{ratio:.2f}×", f"{LIMIT}×{' MISSED' * int(ratio > LIMIT)}", *cells)
    print(f"\n{device.info.summary}")
    if arguments.chart:
        draw(results, device.info.summary, arguments.chart)


if __name__ == "__main__":
    main()
