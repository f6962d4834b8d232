"""Applies shape rules, which only ever see integers, to lengths that are still open, such as a batch size.

A rule is tried on several values of its open lengths. Where every trial agrees that a result is fixed,
or is a product of open lengths, it is known as such. Any other result is a new open length, shown as "?".

This serves printing and early errors. No run relies on it: shapes are inferred again once lengths are known.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count
from math import prod
from typing import Any, NamedTuple, TypeAlias

from shaderir.ops.definition import Spec

Rule: TypeAlias = Callable[[list[Spec | None]], list[Spec]]

# In the first trial each open length is a prime of its own, far above any fixed length, so that factoring
# a result tells how it was made. In the other trials all are equal: small, or divisible by 1 to 16.
_PRIMES_FROM = 2**40 + 1
_LARGEST_FIXED = 2**34
_EQUAL_VALUES = (1, 720_720, 0)


@dataclass(frozen=True, eq=False)
class Symbol:
    """A length that an input leaves open, or with no name one that a rule has derived from those."""

    name: str | None = None


class OpenLength(NamedTuple):
    """A factor times the product of some symbols."""

    symbols: tuple[Symbol, ...]
    factor: int = 1

    @property
    def is_named(self) -> bool:
        return self.factor == 1 and len(self.symbols) == 1 and self.symbols[0].name is not None

    def at(self, values: Mapping[Symbol, int]) -> int:
        return self.factor * prod(values[symbol] for symbol in self.symbols)

    def __str__(self) -> str:
        names = [symbol.name for symbol in self.symbols if symbol.name is not None]
        if len(names) < len(self.symbols):
            return "?"
        return "*".join(names if self.factor == 1 else [str(self.factor), *names])


def open_lengths_in(specs: Sequence[Spec | None]) -> list[OpenLength]:
    return [n for spec in specs if spec for n in spec.shape if isinstance(n, OpenLength)]


def with_names(spec: Spec) -> Spec:
    return Spec(tuple(str(n) if isinstance(n, OpenLength) else n for n in spec.shape), spec.dtype)


def apply_rule(rule: Rule, specs: Sequence[Spec | None], strict: bool, built_in: bool) -> list[Spec] | None:
    """The rule's outputs, or None if it takes the real lengths to tell anything about them.

    A rule that fails may yet hold for the real lengths. With `strict` its error is raised now if all
    the open lengths are ones that inputs name, since those promise to take any value. Less is known of
    a user's rule than of a `built_in` one, so it must also have failed every trial.
    """
    lengths = open_lengths_in(specs)
    symbols = list(dict.fromkeys(symbol for length in lengths for symbol in length.symbols))
    primes = {symbol: _prime(index) for index, symbol in enumerate(symbols)}
    try:
        outputs = rule(_at(specs, primes))
    except Exception:
        fixed = dict.fromkeys(n for spec in specs if spec for n in spec.shape if isinstance(n, int))
        successes = [found for _, found in _trials(rule, specs, symbols, [*_EQUAL_VALUES, *fixed])]
        if strict and all(length.is_named for length in lengths) and (built_in or not successes):
            raise
        return _in_common(successes, list(fixed)) if successes else None

    accepted = _trials(rule, specs, symbols, _EQUAL_VALUES)
    trials = [(values, found) for values, found in accepted if _ranks(found) == _ranks(outputs)]

    def length_of(output: int, axis: int) -> int | OpenLength:
        guess = _factored(outputs[output].shape[axis], primes)
        holds = all(guess.at(values) == found[output].shape[axis] for values, found in trials)
        if not holds or guess.factor > _LARGEST_FIXED:
            return OpenLength((Symbol(),))
        return guess if guess.symbols else guess.factor

    return _with_lengths(outputs, length_of)


class _ShownByName(int):
    """An integer that a rule's error message shows as the open length that it stands for."""

    name: str

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


def _at(specs: Sequence[Spec | None], values: Mapping[Symbol, int]) -> list[Spec | None]:
    def integer(length: int | OpenLength) -> int:
        if not isinstance(length, OpenLength):
            return length
        shown = _ShownByName(length.at(values))
        shown.name = str(length)
        return shown

    return [spec and Spec(tuple(map(integer, spec.shape)), spec.dtype) for spec in specs]


def _trials(
    rule: Rule, specs: Sequence[Spec | None], symbols: Sequence[Symbol], candidates: Sequence[int]
) -> Iterator[tuple[dict[Symbol, int], list[Spec]]]:
    """The rule's outputs with all symbols equal, for each of the candidates that it accepts."""
    for candidate in dict.fromkeys(candidates):
        values = dict.fromkeys(symbols, candidate)
        outputs = None
        with suppress(Exception):  # A user's rule may refuse in any way.
            outputs = rule(_at(specs, values))
        if outputs:
            yield values, outputs


def _in_common(successes: Sequence[list[Spec]], fixed: Sequence[int]) -> list[Spec] | None:
    """Outputs in which a length is fixed only if several trials agree that it is one of the `fixed` ones."""
    first = successes[0]
    if any(_ranks(found) != _ranks(first) for found in successes):
        return None

    def length_of(output: int, axis: int) -> int | OpenLength:
        length: int = first[output].shape[axis]
        agreed = len(successes) > 1 and all(found[output].shape[axis] == length for found in successes)
        return int(length) if agreed and length in fixed else OpenLength((Symbol(),))

    return _with_lengths(first, length_of)


def _with_lengths(outputs: Sequence[Spec], length_of: Callable[[int, int], Any]) -> list[Spec]:
    return [
        Spec(tuple(length_of(index, axis) for axis in range(len(spec.shape))), spec.dtype)
        for index, spec in enumerate(outputs)
    ]


def _ranks(outputs: Sequence[Spec]) -> list[int]:
    return [len(spec.shape) for spec in outputs]


def _factored(length: int, primes: Mapping[Symbol, int]) -> OpenLength:
    factor, symbols = int(length), []
    for symbol, prime in primes.items():
        while factor and not factor % prime:
            factor //= prime
            symbols.append(symbol)
    return OpenLength(tuple(symbols), factor)


@cache
def _prime(index: int) -> int:
    """By Fermat's test. A number that fooled it would serve as well."""
    odd_numbers = count(_prime(index - 1) + 2 if index else _PRIMES_FROM, 2)
    return next(n for n in odd_numbers if pow(2, n - 1, n) == pow(3, n - 1, n) == 1)
