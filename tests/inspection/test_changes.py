"""The diffs that `--diff` and the explore page show."""

import difflib

from hypothesis import given, settings
from hypothesis import strategies as st

from shaderir.inspection.changes import LineMatcher, unified_diff

LINES = st.lists(st.sampled_from("abcdefghijklmnop}}}}"), max_size=30)


def rebuilt(before, after):
    """Takes equal lines from `before`, so a wrong match gives a wrong text. Also counts the changes."""
    lines, changed = [], 0
    for tag, start, end, new_start, new_end in LineMatcher(before, after).get_opcodes():
        lines += before[start:end] if tag == "equal" else after[new_start:new_end]
        changed += 0 if tag == "equal" else end - start + new_end - new_start
    return lines, changed


@settings(derandomize=True, deadline=None)
@given(LINES, LINES)
def test_the_changes_lead_from_one_text_to_the_other(before, after):
    assert rebuilt(before, after)[0] == after
    assert rebuilt(before, before) == (before, 0)


def test_a_change_on_every_other_line_of_a_long_text():
    before = [f"%{number}" for number in range(40_000)]
    assert rebuilt(before, before[::2]) == (before[::2], 20_000)


def test_one_change_among_many_lines_that_are_alike():
    after = ["}"] * 500 + ["new"] + ["}"] * 500
    assert rebuilt(["}"] * 1000, after) == (after, 1)


def test_hunks_are_in_the_usual_form():
    before = list("abcdefghijklmnopqrst")
    after = list("aBcdefghijklmnopqst")
    assert list(unified_diff(before, after)) == list(difflib.unified_diff(before, after, lineterm=""))[2:]
