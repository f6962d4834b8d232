"""Which lines a pass has changed, found in about linear time: difflib alone is quadratic on unrolled code."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import Match, SequenceMatcher

_LARGEST_SEARCH = 200 * 200  # Lines before times lines after, between two anchors.


class LineMatcher(SequenceMatcher[Hashable]):
    """Anchors on the lines that each text has once, as most of the IR's are, and searches only between."""

    def __init__(self, before: Sequence[Hashable], after: Sequence[Hashable]) -> None:
        super().__init__(None, before, after)
        self.before, self.after = before, after

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for old, new in _equal_lines(self.before, self.after):
            if blocks and (last := blocks[-1]).a + last.size == old and last.b + last.size == new:
                blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                blocks.append(Match(old, new, 1))
        return [*blocks, Match(len(self.before), len(self.after), 0)]


def unified_diff(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    """The hunks, with no heading."""
    for hunk in LineMatcher(before, after).get_grouped_opcodes():
        (_, start, _, new_start, _), (_, _, end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{start + 1},{end - start} +{new_start + 1},{new_end - new_start} @@"
        for tag, start, end, new_start, new_end in hunk:
            yield from [f"-{line}" for line in before[start:end] if tag != "equal"]
            yield from [(" " if tag == "equal" else "+") + line for line in after[new_start:new_end]]


def _equal_lines(before: Sequence[Hashable], after: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    old = new = 0
    for old_anchor, new_anchor in [*_anchors(before, after), (len(before), len(after))]:
        yield from [(old + a, new + b) for a, b in _between(before[old:old_anchor], after[new:new_anchor])]
        if old_anchor < len(before):
            yield old_anchor, new_anchor
        old, new = old_anchor + 1, new_anchor + 1


def _anchors(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The longest series of unique lines that is in the same order in both."""
    old_counts, new_counts = Counter(before), Counter(after)
    places = {line: new for new, line in enumerate(after) if old_counts[line] == new_counts[line] == 1}
    # This is patience sorting. `ends[n]` is the last pair of the best series of length n + 1 so far.
    ends: list[tuple[int, int]] = []
    earlier: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in [(old, places[line]) for old, line in enumerate(before) if line in places]:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        earlier[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    series = ends[-1:]
    while series and (previous := earlier[series[-1]]):
        series.append(previous)
    return series[::-1]


def _between(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The pairs of equal lines between two anchors. In a long stretch, only its two ends are compared."""
    if not (before and after):
        return []
    if len(before) * len(after) <= _LARGEST_SEARCH:
        blocks = SequenceMatcher(None, before, after).get_matching_blocks()
        return [(old + step, new + step) for old, new, size in blocks for step in range(size)]
    shorter = min(len(before), len(after))
    head = next((step for step in range(shorter) if before[step] != after[step]), shorter)
    tail = next((step for step in range(shorter - head) if before[~step] != after[~step]), shorter - head)
    ending = zip(range(len(before) - tail, len(before)), range(len(after) - tail, len(after)), strict=True)
    return [*[(step, step) for step in range(head)], *ending]
