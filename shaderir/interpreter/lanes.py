"""How the interpreter holds a value.

A value is an array whose first axis has an entry for each lane, or a single entry that all share. Lanes
outside the mask hold leftovers, which must reach neither memory nor a check.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Lanes: TypeAlias = Any
Mask: TypeAlias = NDArray[np.bool_]


class Doubted(NamedTuple):
    """A value that comes in part from a faulty read. See `doubts`.

    `marks` has the value's shape, and is 0 wherever the value is sound.
    """

    value: Lanes
    marks: Lanes


def plain(value: Lanes) -> Lanes:
    return value.value if isinstance(value, Doubted) else value


def marks_of(value: Lanes) -> Lanes:
    return value.marks if isinstance(value, Doubted) else np.zeros(value.shape, np.int64)


def doubted(value: Lanes, marks: Lanes | None) -> Lanes:
    """The value with these marks added. They may lack its last axes, and then cover all along those."""
    if marks is None or not marks.any():
        return value
    marks = marks.reshape(marks.shape + (1,) * (plain(value).ndim - marks.ndim))
    return Doubted(plain(value), np.maximum(marks, marks_of(value)))


def by_lane(marks: Lanes) -> Lanes:
    return marks.reshape(len(marks), -1).max(axis=1)


def at(value: Lanes, lane: int) -> Any:
    return value[lane if len(value) > 1 else 0]
