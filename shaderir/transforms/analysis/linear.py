"""Integers as sums of multiples of other values, which tells when two differ only by a constant."""

from typing import NamedTuple

import numpy as np

from shaderir import ir
from shaderir.core.types import I32, U32, Vector, scalar_of
from shaderir.ir import Op
from shaderir.ir.instructions import constant_index

MODULUS = 2**32
_DEEPEST = 12  # Operands further back are taken as unknowns, which keeps the work linear.


class Linear(NamedTuple):
    """A 32-bit integer, exact modulo 2**32. An unknown is a value and one of its components."""

    terms: frozenset[tuple[tuple[ir.Value, int], int]] = frozenset()  # Each unknown with its factor.
    constant: int = 0

    def plus(self, other: "Linear", factor: int = 1) -> "Linear":
        """`self + other * factor`."""
        factors = dict(self.terms)
        for unknown, own in other.terms:
            factors[unknown] = (factors.get(unknown, 0) + own * factor) % MODULUS
        terms = frozenset(term for term in factors.items() if term[1])
        return Linear(terms, (self.constant + other.constant * factor) % MODULUS)


class LinearForms:
    """Remembers what it finds, so the values that it has seen must not change."""

    def __init__(self) -> None:
        self._known: dict[tuple[ir.Value, int], Linear] = {}

    def of(self, value: ir.Value, component: int = 0, depth: int = 0) -> Linear:
        key = value, component if isinstance(value.type, Vector) else 0
        if key not in self._known:
            found = self._find(*key, depth + 1) if depth < _DEEPEST else None
            self._known[key] = found or Linear(frozenset([(key, 1)]))
        return self._known[key]

    def _find(self, value: ir.Value, component: int, depth: int) -> Linear | None:
        if scalar_of(value.type) not in (I32, U32):
            return None
        if isinstance(value, ir.Constant):
            return Linear(constant=int(np.asarray(value.data).flat[component]) % MODULUS)
        if isinstance(value, ir.Access) and isinstance(value.base.type, Vector):
            position = constant_index(value.indices[0])
            is_known = position is not None and 0 <= position < value.base.type.size
            return self.of(value.base, position or 0, depth) if is_known else None
        if isinstance(value, ir.Construct) and all(part.type in (I32, U32) for part in value.operands):
            return self.of(value.operands[component % len(value.operands)], 0, depth)
        if not isinstance(value, ir.Binary) or value.op not in (Op.ADD, Op.SUB, Op.MUL, Op.SHL):
            return None
        left, right = (self.of(operand, component, depth) for operand in value.operands)
        if value.op in (Op.ADD, Op.SUB):
            return left.plus(right, 1 if value.op is Op.ADD else -1)
        if not right.terms:
            return Linear().plus(left, right.constant if value.op is Op.MUL else 1 << right.constant % 32)
        return Linear().plus(right, left.constant) if value.op is Op.MUL and not left.terms else None
