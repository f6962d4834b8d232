"""Lengths that are left open, such as a batch size, while shapes are inferred.

Each stands for a huge prime of its own, so shape rules, users' too, only ever see integers. What
holds for that prime holds for every length, and factoring a result tells how it depends on it.
"""

from __future__ import annotations

from itertools import count
from typing import Any

_FIRST = 2**40 + 1
_LARGEST_FIXED = 2**34


class OpenSize(int):
    """An integer that messages show by its name."""

    name: str

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


class OpenSizes:
    def __init__(self) -> None:
        self._primes: dict[str, int] = {}
        self._unused = (n for n in count(_FIRST, 2) if pow(2, n - 1, n) == pow(3, n - 1, n) == 1)

    def stand_ins(self, shape: tuple[Any, ...]) -> tuple[int, ...]:
        """A shape of integers and names, as integers."""
        for name in shape:
            if isinstance(name, str) and name not in self._primes:
                self._primes[name] = next(self._unused)
        return tuple(self._named(self._primes[n] if isinstance(n, str) else int(n)) for n in shape)

    def _named(self, size: int) -> int:
        if size <= _LARGEST_FIXED or not self._primes:
            return size
        factor, names = size, []
        for name, prime in self._primes.items():
            while not factor % prime:
                factor //= prime
                names.append(name)
        named = OpenSize(size)
        named.name = "?" if factor > _LARGEST_FIXED else "*".join([str(factor)] * (factor > 1) + names)
        return named


def with_names(shape: tuple[int, ...]) -> tuple[int | str, ...]:
    return tuple(n.name if isinstance(n, OpenSize) else n for n in shape)
