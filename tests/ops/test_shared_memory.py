"""Where a plan's temporaries lie."""

import random
from itertools import combinations

import pytest

from shaderir.ops.plan import memory
from shaderir.ops.plan.memory import Buffer, Role, Window, share_memory

KIB = 1024


def shared(uses):
    """Each use is a buffer's size, its first dispatch and its last."""
    dispatches = [[] for _ in range(max(last for _, _, last in uses) + 1)]
    for buffer, (size, first, last) in enumerate(uses):
        for step in first, last:
            dispatches[step].append(Window("x", buffer, 0, size, step == first))
    buffers = [Buffer(Role.TEMPORARY, size) for size, _, _ in uses]
    return share_memory(buffers, dispatches, set(range(len(uses))))


@pytest.mark.parametrize("most_tried", [2, memory._MOST_TRIED])
@pytest.mark.parametrize("seed", range(10))
def test_buffers_in_use_together_never_overlap(seed, most_tried, monkeypatch):
    monkeypatch.setattr(memory, "_MOST_TRIED", most_tried)
    rng = random.Random(seed)
    firsts = [rng.randrange(40) for _ in range(60)]
    uses = [(rng.randrange(2 ** rng.randrange(14)), first, first + rng.randrange(8)) for first in firsts]
    sizes, places = shared(uses)
    assert sum(sizes) < sum(size for size, _, _ in uses)
    spans = []
    for buffer, (size, first, last) in enumerate(uses):
        block, start = places[buffer]
        assert start % 256 == 0
        assert start + max(size, 1) <= sizes[block]
        spans.append((block, start, start + size, first, last))
    for (block, start, stop, first, last), other in combinations(spans, 2):
        assert (
            block != other[0] or stop <= other[1] or other[2] <= start or last < other[3] or other[4] < first
        )


def test_small_buffers_take_the_room_of_a_large_one():
    # A transformer's layer: the residual, the norm, three heads and their result, then the wide activation.
    attention = [(KIB, 0, 6), (KIB, 1, 4), (KIB, 2, 5), (KIB, 3, 5), (KIB, 4, 5), (KIB, 5, 6)]
    feed_forward = [(KIB, 6, 9), (KIB, 7, 8), (4 * KIB, 8, 9), (KIB, 9, 10)]
    assert shared(attention + feed_forward).block_sizes == [4 * KIB, KIB, KIB]


def test_many_buffers_in_use_together_are_all_used_again():
    count = 10 * memory._MOST_TRIED
    uses = [(KIB, start + i, start + count) for start in (0, count + 1) for i in range(count)]
    assert sum(shared(uses).block_sizes) == count * KIB
