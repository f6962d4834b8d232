"""Where a plan's temporaries lie."""

import math
import random
from itertools import combinations

import pytest

from shaderir.ops.plan import memory
from shaderir.ops.plan.memory import Buffer, Role, Window, share_memory

KIB = 1024


def shared(uses, results=0):
    """Each use is a buffer's size, its first dispatch and its last. The first few may be results."""
    dispatches = [[] for _ in range(max(last for _, _, last in uses) + 1)]
    for buffer, (size, first, last) in enumerate(uses):
        for step in first, last:
            dispatches[step].append(Window("x", buffer, 0, size, step == first))
    buffers = [Buffer(Role.OUTPUT if i < results else Role.TEMPORARY, use[0]) for i, use in enumerate(uses)]
    return share_memory(buffers, dispatches, set(range(results, len(uses))))


@pytest.mark.parametrize("most_parts", [2, 10, memory._MOST_PARTS])
@pytest.mark.parametrize("seed", range(10))
def test_buffers_in_use_together_never_overlap(seed, most_parts, monkeypatch):
    monkeypatch.setattr(memory, "_MOST_PARTS", most_parts)
    rng = random.Random(seed)
    firsts = [rng.randrange(40) for _ in range(60)]
    uses = [(rng.randrange(2 ** rng.randrange(14)), first, first + rng.randrange(8)) for first in firsts]
    sizes, places = shared(uses, results := 6)
    assert sum(sizes.values()) < sum(size for size, _, _ in uses)
    sizes |= {result: uses[result][0] for result in range(results)}
    spans = [(result, 0, size, first, math.inf) for result, (size, first, _) in enumerate(uses[:results])]
    for buffer, (size, first, last) in enumerate(uses[results:], results):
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
    assert [*shared(attention + feed_forward).block_sizes.values()] == [4 * KIB, KIB, KIB]


def test_a_block_grows_a_little_to_spare_another():
    image, padded, wide = (32 * KIB, 0, 1), (33 * KIB, 1, 2), (64 * KIB, 3, 4)
    assert [*shared([image, padded, wide]).block_sizes.values()] == [65 * KIB]


def test_a_result_lends_its_memory_until_it_is_written():
    sizes, places = shared([(8 * KIB, 3, 3), (KIB, 0, 1), (2 * KIB, 1, 2), (KIB, 2, 3)], results=1)
    assert (sizes, places) == ({3: KIB}, {2: (0, 0), 1: (0, 2 * KIB), 3: (3, 0)})


def test_many_buffers_in_use_together_are_all_used_again():
    count = 10 * memory._MOST_PARTS
    uses = [(KIB, start + i, start + count) for start in (0, count + 1) for i in range(count)]
    assert sum(shared(uses).block_sizes.values()) == count * KIB


def most_bytes_in_use(uses):
    return max(sum(size for size, first, last in uses if first <= step <= last) for _, step, _ in uses)


@pytest.mark.parametrize(
    "uses",
    [
        pytest.param(
            [(KIB * (1 + i), i, i + 1) for i in range(300)], id="values that grow, as in a DenseNet"
        ),
        pytest.param([(KIB * (1 + i * 37 % 301), i, i + 1 + i % 4) for i in range(300)], id="many sizes"),
        pytest.param(
            [(2 * KIB, i, 600) for i in range(70)] + [(KIB, i, i + 1) for i in range(70, 600)],
            id="a chain beside many values that are kept",
        ),
    ],
)
def test_memory_follows_what_is_in_use_at_once(uses):
    assert sum(shared(uses).block_sizes.values()) < 2 * most_bytes_in_use(uses)


def test_no_block_grows_beyond_what_a_device_must_allow():
    uses = [(2**30, 0, 0), (2**29, 1, 1), (2**29, 1, 1), (KIB, 1, 1)]
    assert [*shared(uses).block_sizes.values()] == [2**30, KIB]
