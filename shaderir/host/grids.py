"""The size of a dispatch, from the forms in which callers give it."""

import operator
from collections.abc import Mapping
from typing import Any

from shaderir.core.errors import ArgumentError

Grid = tuple[int, int, int]


def grid_of(counts: Any, what: str = "workgroups") -> Grid:
    """Three counts, from one number or from a sequence of one to three."""
    if type(counts) is int and 0 <= counts < 1 << 32:
        return counts, 1, 1
    try:
        if hasattr(counts, "__len__") and getattr(counts, "ndim", None) != 0:
            grid = tuple(map(operator.index, counts))
        else:
            grid = (operator.index(counts),)
    except TypeError:
        grid = ()
    if not 1 <= len(grid) <= 3 or min(grid) < 0 or max(grid) >= 1 << 32:
        raise ArgumentError(
            f"{what} are counted by one to three whole numbers below 2**32, not by {counts!r}"
        )
    x, y, z, *_ = *grid, 1, 1
    return x, y, z


def grid_for_threads(threads: Any, workgroup_size: Grid) -> Grid:
    """The fewest workgroups that hold so many threads."""
    x, y, z = grid_of(threads, "threads")
    return -(-x // workgroup_size[0]), -(-y // workgroup_size[1]), -(-z // workgroup_size[2])


def is_empty_work(grid: Grid, arguments: Mapping[str, object]) -> bool:
    """Whether no thread runs and an array is empty. Such an array could not be bound, and need not be."""
    return 0 in grid and any(getattr(value, "nbytes", None) == 0 for value in arguments.values())
