"""Seeded arguments for a case: edge values, all pairs of them for scalars, and varied ones."""

import math
import random
from functools import cache
from itertools import product
from typing import NamedTuple

from tests.builtins.integer_reference import RANGES, WIDTHS, OnlyAtRunTime, wrap
from tests.builtins.reals import FORMATS, NoResult, Real, Unspecified


class Sample(NamedTuple):
    arguments: tuple
    expected: object  # None where there is no result at run time.
    is_const: bool  # If not, it is an error as a const-expression.


@cache
def edges(kind, small):
    """The first few are those that are paired with each other."""
    if kind == "bool":
        return [False, True]
    if small and kind == "u32":
        return [0, 1, 5, 16, 27, 31, 32, 33, 63, 2**32 - 1, 2, 64, 2**31, 7, 8]
    if small:
        return [
            0,
            1,
            -1,
            15,
            16,
            -14,
            -15,
            127,
            128,
            -126,
            -127,
            17,
            129,
            -150,
            1024,
            -1022,
            2**31 - 1,
            -(2**31),
        ]
    if kind in RANGES:
        low, high = RANGES[kind]
        patterns = [
            0x80,
            0xFF,
            0x7F,
            0x100,
            0x8000,
            0xFFFF,
            0x10000,
            2**24 + 1,
            65504,
            0x55555555,
            0x7F800000,
        ]
        negative = (
            [-1, -7, -2, -128, -129, -65504] if low else [high // 2 + 1, high // 2, 0x80808080, 0xFF807F01]
        )
        wide = [2**31, 2**32 - 1, 2**32, -(2**31), -(2**31) - 1, 2**53 + 1] * (WIDTHS[kind] == 64)
        values = [0, 1, high, low or high - 1, *negative[:3], 2, 3, 7, *negative[3:], *patterns, *wide]
        return [value for value in values if low <= value <= high]
    form = FORMATS[kind]
    step = 2.0 ** (1 - form.precision)
    values = [
        0.0,
        1.0,
        0.5,
        2.5,
        form.largest,
        form.smallest,
        1.5,
        2.0,
        3.0,
        1 + step,
        1 - step / 2,
        0.5 - step / 4,
    ]
    values += [1 / step - 0.5, 1 / step + 1, 0.1, 3.14, 10.0, 255.0, 65504.0, 65536.0, 1e-3, 2.0**-15, 80.0]
    values += [2.0**31, 2.0**31 - 128, 2.0**32, 2.0**32 - 256, 1e10, 127.5, 2.0**63, 2.0**64]
    usable = [v for v in values if v == 0 or form.smallest <= v <= form.largest]
    return [sign * form.rounded(v) for v in usable for sign in (1.0, -1.0)]


def varied(rng, kind, small, tame):
    if kind == "bool" or (not tame and rng.random() < 0.3):
        return rng.choice(edges(kind, small))
    if small:
        return rng.randrange(0 if kind == "u32" else -12, rng.choice([5, 17, 17, 40]))
    if kind in RANGES:
        width = rng.choice([3, 8, 14] if tame else [4, 9, 16, 31, 63 if kind == "int" else WIDTHS[kind]])
        return wrap(kind, rng.randrange(-(2**width) * (kind[0] != "u"), 2**width))
    low, high = tame or (-(scale := 2 ** rng.uniform(-4, 8)), scale)
    value = FORMATS[kind].rounded(rng.uniform(low, high))
    return value if abs(value) >= FORMATS[kind].smallest else 1.0


def filled(type_, draw):
    kind, *shape = type_
    if shape:
        return [filled((kind, *shape[1:]), draw) for _ in range(shape[0])]
    return Real(FORMATS[kind], draw()) if kind in FORMATS else draw()


def flat(value):
    return [x for part in value for x in flat(part)] if isinstance(value, list | tuple) else [value]


def evaluated(case, arguments):
    try:
        return Sample(arguments, case.reference(*arguments), True)
    except OnlyAtRunTime as special:
        return Sample(arguments, special.result, False)
    except NoResult:
        return Sample(arguments, None, False)
    except Unspecified:
        return None


@cache
def samples(case):
    rng = random.Random(repr(case[:3]))
    kinds = [(kind, i in case.small) for i, (kind, *_) in enumerate(case.parameters)]
    components = max(math.prod(shape) for _, *shape in case.parameters)
    found = []
    if components == 1:
        pools = [
            edges(*kind)[: {1: None, 2: 12, 3: 5, 4: 4}[len(kinds)] if not kind[1] else None]
            for kind in kinds
        ]
        combinations = list(product(*pools))
        for values in rng.sample(combinations, min(len(combinations), 250)):
            arguments = [filled(t, lambda v=v: v) for t, v in zip(case.parameters, values, strict=True)]
            found.append(evaluated(case, tuple(arguments)))
    wanted = 24 if components == 1 else 8 if components <= 4 else 3
    # Tame draws keep to one of these ranges, so that every domain gets whole vectors of arguments.
    ranges = [None, (-1, 1), None, (1, 4), None, (-3, 3), (0.1, 1)]
    usable = 0
    for attempt in range(2000):
        tame = ranges[attempt % len(ranges)]
        draws = [lambda kind=kind, tame=tame: varied(rng, *kind, tame) for kind in kinds]
        found.append(sample := evaluated(case, tuple(map(filled, case.parameters, draws))))
        usable += bool(sample and sample.is_const)
        if usable == wanted:
            return [sample for sample in found if sample]
    raise AssertionError(f"too few usable arguments for {case.template} of {case.parameters}")
