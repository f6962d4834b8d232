"""Timing that a noisy machine cannot tilt: the contestants take turns, and medians are compared."""

import time
from statistics import median

LEAST_ROUNDS = 5
TURN_SECONDS = 0.02  # Short work is repeated for this long, so that it runs with warm caches.


def clocked(work, clock=time.perf_counter, arrays=()):
    fresh = [array.copy() for array in arrays]
    start = clock()
    work(*fresh)
    return clock() - start


def interleaved(contestants, seconds, clock=time.perf_counter, arrays=()):
    """The median seconds of each named function, over about `seconds` in all.

    Each call is given new copies of the `arrays`, so that nothing can be kept from the call before.
    """
    times = {name: [] for name in contestants}
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < LEAST_ROUNDS or time.perf_counter() < deadline:
        rounds += 1
        for name, work in contestants.items():
            end = time.perf_counter() + TURN_SECONDS
            times[name].append(clocked(work, clock, arrays))
            while time.perf_counter() < end:
                times[name].append(clocked(work, clock, arrays))
    return {name: median(each) for name, each in times.items()}


def duration(seconds):
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.{int(seconds < 0.1)}f} ms"


def print_row(*cells):
    """A row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles):
    print_row(*titles)
    print(f"|{'---|' * len(titles)}")
