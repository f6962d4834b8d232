"""Seeded contents for buffers, and the comparison of what two runs leave in them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderir import ir
from shaderir.core.types import BOOL, F16, F32, F64, Scalar, Type, scalar_of
from shaderir.interpreter.memory import ORIGIN, path_to, scalars_in, viewed_as

Bytes = NDArray[np.uint8]
# How far a change of rounding may move a float, as a share of its size.
_ROUNDING = {F64.dtype: 1e-12, F32.dtype: 1e-4, F16.dtype: 2e-2}
_FLOAT_EDGES = [0, 0, 0.5, -0.5, 1, 1, -1, 1.5, -1.5, 2, 2.5, 3, 100]


class Ranges(NamedTuple):
    """The least and the greatest integer and float that are drawn.

    Where a range is None, half of the numbers are edge values and the rest are spread widely. A third of
    all those are then replaced with `tested` numbers, if there are any.
    """

    integers: tuple[int, int] | None
    floats: tuple[float, float] | None
    tested: tuple[int | float, ...] = ()


def tested_numbers(module: ir.Module) -> tuple[int | float, ...]:
    """The constants that the module compares values with, and their neighbours.

    Random inputs alone would hardly ever take a branch such as `if x == 12345`.
    """
    found: list[Any] = []
    for inst in module.walk():
        if isinstance(inst, ir.Switch):
            found += [value for case in inst.cases for value in case if value is not None]
        elif isinstance(inst, ir.Binary) and scalar_of(inst.type) is BOOL:
            constants = [operand.data for operand in inst.operands if isinstance(operand, ir.Constant)]
            found += [number for data in constants for number in np.ravel(data).tolist()]  # type: ignore[arg-type]
    near = [number + step for number in found if not isinstance(number, bool) for step in (0, -1, 1)]
    distinct = {(type(number), number): number for number in near}  # To Python, 1 and 1.0 are one key.
    return tuple(distinct.values())


def _numbers(scalar: Scalar, count: int, random: np.random.Generator, ranges: Ranges) -> NDArray[Any]:
    if scalar.is_float and ranges.floats:
        return random.uniform(*ranges.floats, count)
    if scalar.is_integer and ranges.integers:
        return random.integers(*ranges.integers, count, endpoint=True)
    edge = random.random(count) < 0.5
    if scalar.is_integer:
        bits, signed = scalar.bits, scalar.signed
        edges = _wrapped([0, 1, 2, bits - 1, bits, bits + 1, 255, -1, -2, -7, signed.max, signed.min])
        numbers = np.where(edge, random.choice(edges, count), random.integers(0, 2**bits, count, np.uint64))
    else:
        wide = random.choice([-1, 1], count) * 10 ** random.uniform(-3, 4, count)
        numbers = np.where(edge, random.choice(_FLOAT_EDGES, count), wide)
    tested: Any = [number for number in ranges.tested if isinstance(number, float) == scalar.is_float]
    if scalar.is_float:
        tested = [number for number in tested if abs(number) <= float(np.finfo(scalar.dtype).max)]
    else:
        tested = _wrapped(tested)
    if not len(tested):
        return numbers
    return np.where(random.random(count) < 1 / 3, random.choice(tested, count), numbers)


def _wrapped(integers: list[int]) -> NDArray[np.uint64]:
    """The integers as 64 bits each. Stored in a narrower type, they keep their low bits."""
    return np.array([number % 2**64 for number in integers], np.uint64)


def sample(type_: Type, size: int, random: np.random.Generator, ranges: Ranges) -> Bytes:
    data = random.integers(0, 256, size, np.uint8)
    for scalar, offsets in scalars_in(type_, ORIGIN, size):
        numbers = _numbers(scalar, len(offsets), random, ranges)
        viewed_as(data, scalar)[offsets // scalar.dtype.itemsize] = numbers
    return data


class Difference(NamedTuple):
    where: str
    before: str
    after: str
    rounding: bool  # Whether it is small enough to be only a change of rounding.


def differing(
    before: NDArray[Any], after: NDArray[Any], tolerance: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where two arrays differ at all, and where by more than rounding or the relative `tolerance`.

    WGSL leaves the outcome of an overflow open, so what was not finite before may become anything.
    """
    if before.dtype.kind != "f":
        return before != after, before != after
    finite = np.isfinite(before)
    changed = finite & (before != after)
    if not changed.any():
        return changed, changed
    with np.errstate(all="ignore"):
        old, new = before.astype(np.float64), after.astype(np.float64)
        # A sum that nearly cancels has the error of its terms. Those are not known, so the size of the
        # typical result stands in for theirs.
        scale = np.abs(old) + np.median(np.abs(old[changed]))
        allowed = max(_ROUNDING[before.dtype], tolerance) * scale + 2 * np.finfo(before.dtype).eps
        is_near = np.abs(new - old) <= allowed  # False for a NaN.
        return changed, changed & ~is_near


def compare(name: str, type_: Type, before: Bytes, after: Bytes, tolerance: float) -> list[Difference]:
    """A difference for each group of scalars that has one, and one for padding."""
    found: list[Difference] = []
    unexplained = before != after
    if not unexplained.any():
        return []
    for scalar, offsets in scalars_in(type_, ORIGIN, len(before)):
        size = scalar.dtype.itemsize
        unexplained[np.add.outer(offsets, np.arange(size))] = False
        old, new = (viewed_as(data, scalar)[offsets // size] for data in (before, after))
        changed, wrong = differing(old, new, tolerance)
        if changed.any():
            index = (wrong if wrong.any() else changed).argmax()
            where = f"'{name}{path_to(type_, int(offsets[index]))}'"
            found.append(Difference(where, str(old[index]), str(new[index]), not wrong.any()))
    if unexplained.any():
        index = unexplained.argmax()
        where = f"the padding at byte {index} of '{name}'"
        found.append(Difference(where, str(before[index]), str(after[index]), rounding=False))
    return found
