"""The GPU that a profile counts for, and what one access to memory costs on it."""

from typing import NamedTuple

import numpy as np

from shaderir.interpreter.lanes import Lanes

BANK_BYTES = 4
_WIDEST_LOAD = 16  # Bytes that one lane moves in one instruction.
_APART = 1 << 36  # More than any offset, so that a request's number and an offset fit in one key.


class Model(NamedTuple):
    lanes: int  # How many invocations run an instruction together: a warp, or a wave.
    sector_bytes: int  # The unit in which buffers are read and written.
    banks: int  # Workgroup memory has so many banks, and each serves one word at a time.

    def __str__(self) -> str:
        return (
            f"{self.lanes} lanes, {self.sector_bytes}-byte sectors, {self.banks} banks of {BANK_BYTES} bytes"
        )

    def sectors(self, warps: Lanes, offsets: Lanes, size: int) -> tuple[int, int]:
        """The sectors that the warps touch, and the fewest that could hold the bytes that they ask for.

        `offsets` has a row for each lane, with the place of each scalar of `size` bytes.
        """
        scalars = _distinct(warps[:, None] * _APART + offsets)
        touched = np.count_nonzero(np.diff(scalars // self.sector_bytes)) + 1
        needed = -(-np.bincount(scalars // _APART) * size // self.sector_bytes)
        return int(touched), int(needed.sum())

    def bank_conflicts(self, warps: Lanes, lanes: Lanes, offsets: Lanes, size: int) -> int:
        """The extra turns that the banks take, because lanes want different words of one bank.

        A wide access is served in phases, each for as many lanes as the banks can supply at once.
        """
        if size > BANK_BYTES:
            offsets = np.add.outer(offsets, np.arange(0, size, BANK_BYTES)).reshape(len(offsets), -1)
        within = offsets[0] - offsets[0].min()
        pieces = within // _WIDEST_LOAD
        words_each = 1 << int(min(within.max(), _WIDEST_LOAD - 1) // BANK_BYTES).bit_length()
        phases = warps * self.lanes + lanes // max(1, self.banks // words_each)
        requests = phases[:, None] * (pieces.max() + 1) + pieces
        request, word = np.divmod(_distinct(requests * _APART + offsets // BANK_BYTES), _APART)
        request_banks, words = np.unique(request * self.banks + word % self.banks, return_counts=True)
        firsts = np.flatnonzero(np.diff(request_banks // self.banks, prepend=-1))
        return int(np.maximum.reduceat(words, firsts).sum()) - len(firsts)


def _distinct(keys: Lanes) -> Lanes:
    """Sorted. Lanes' keys are nearly in order already, which a stable sort is quick to see."""
    ordered = np.sort(keys, axis=None, kind="stable")
    return ordered[np.diff(ordered, prepend=-1) != 0]
