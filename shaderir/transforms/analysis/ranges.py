"""Bounds on integers, from how they are computed and from the tests that lead to them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

import numpy as np

from shaderir import ir
from shaderir.core.types import BOOL, INTEGERS, Attribute, Struct, Type, scalar_of
from shaderir.ir import Op
from shaderir.ir.instructions import constant_index
from shaderir.transforms.analysis.control import next_values, staying_condition, tests_passed


class Range(NamedTuple):
    """Both ends are included. A vector's range holds all its components."""

    low: int
    high: int

    def hull(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))

    def within(self, other: "Range") -> "Range":
        """The overlap. Ranges have none only in code that never runs, and there any answer will do."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Range(low, high) if low <= high else self

    def covers(self, other: "Range") -> bool:
        return self.low <= other.low and other.high <= self.high


_FULL: dict[Type | None, Range] = {scalar: Range(scalar.min, scalar.max) for scalar in INTEGERS}
_SUBGROUP_INPUTS = {"subgroup_invocation_id": Range(0, 127), "subgroup_size": Range(1, 128)}
# A query works out the range of a value's operands again, this many instructions back, because a test that
# came after them may have narrowed it.
_LOOK_BACK = 4
_MOST_LOOP_TESTS = 6

# A comparison as `lhs + gap <= rhs`: whether its operands swap places, and the gap.
_ORDERINGS = {Op.LT: (False, 1), Op.LE: (False, 0), Op.GT: (True, 1), Op.GE: (True, 0)}


def _product(a: Range, b: Range) -> Range:
    corners = [x * y for x in a for y in b]
    return Range(min(corners), max(corners))


def _bitwise(a: Range, b: Range) -> Range | None:
    return Range(0, (1 << max(a.high, b.high).bit_length()) - 1) if min(a.low, b.low) >= 0 else None


def _masked(a: Range, b: Range) -> Range | None:
    highs = [side.high for side in (a, b) if side.low >= 0]
    return Range(0, min(highs)) if highs else None


def _least(a: Range, b: Range) -> Range:
    return Range(min(a.low, b.low), min(a.high, b.high))


def _greatest(a: Range, b: Range) -> Range:
    return Range(max(a.low, b.low), max(a.high, b.high))


# Each gives the range of the exact result; one that does not fit the type may have wrapped, and is dropped.
_RULES: dict[Op | str, Callable[..., Range | None]] = {
    Op.ADD: lambda a, b: Range(a.low + b.low, a.high + b.high),
    Op.SUB: lambda a, b: Range(a.low - b.high, a.high - b.low),
    Op.MUL: _product,
    Op.DIV: lambda a, b: Range(a.low // b.high, a.high // b.low) if a.low >= 0 < b.low else None,
    Op.REM: lambda a, b: Range(0, min(a.high, b.high - 1)) if a.low >= 0 < b.low else None,
    Op.AND: _masked,
    Op.OR: _bitwise,
    Op.XOR: _bitwise,
    Op.SHL: lambda a, b: Range(a.low << b.low, a.high << b.high) if a.low >= 0 else None,
    Op.SHR: lambda a, b: Range(a.low >> b.high, a.high >> b.low) if a.low >= 0 else None,
    "min": _least,
    "max": _greatest,
    "clamp": lambda x, low, high: _least(_greatest(x, low), high),
}


def is_integer(value: ir.Value) -> bool:
    return scalar_of(value.type) in _FULL


def _bits(value: ir.Value) -> int:
    scalar = scalar_of(value.type)
    return scalar.bits if scalar else 0


def ordering(comparison: ir.Binary, holds: bool) -> tuple[ir.Value, int, ir.Value] | None:
    """What a comparison of two integers says when it holds, or fails: `(a, gap, b)` for a + gap <= b."""
    if comparison.op not in _ORDERINGS or comparison.lhs.type not in _FULL:
        return None
    swap, gap = _ORDERINGS[comparison.op]
    a, b = reversed(comparison.operands) if swap else comparison.operands
    return (a, gap, b) if holds else (b, 1 - gap, a)


class Ranges:
    """What is known at one point of a function. `visit` moves the point through it."""

    def __init__(self, function: ir.Function) -> None:
        self.function = function
        self.bounds: dict[ir.Value, Range] = {}
        self.less: dict[tuple[ir.Value, ir.Value], None] = {}  # The pairs (a, b) with a < b, as a stack.
        self.replaced_bounds: list[tuple[ir.Value, Range | None]] = []

    def visit(self, block: ir.Block, visitor: Callable[[ir.Instruction, "Ranges"], None]) -> None:
        """Calls `visitor` on each instruction without blocks. It may replace the one that it is given."""
        for inst in block:
            if not inst.blocks:
                if is_integer(inst):
                    self.bounds[inst] = self.of(inst, 1)
                visitor(inst, self)
                continue
            if isinstance(inst, ir.Loop):
                self._bound_counters(inst)
            for inner in inst.blocks:
                with self._scope():
                    if isinstance(inst, ir.If):
                        self._assume(inst.condition, inner is inst.then)
                    self.visit(inner, visitor)
            if (stays := staying_condition(inst)) is not None:
                self._assume(inst.operands[0], stays)

    def of(self, value: ir.Value, look_back: int = _LOOK_BACK) -> Range:
        if isinstance(value, ir.Constant):
            numbers = np.ravel(np.asarray(value.data)).tolist()
            return Range(min(numbers), max(numbers))
        full = _FULL[scalar_of(value.type)]
        known = self.bounds.get(value, full)
        computed = self._computed(value, look_back - 1) if look_back else None
        return known.within(computed) if computed and full.covers(computed) else known

    def proves(self, a: ir.Value, gap: int, b: ir.Value) -> bool:
        """Whether a + gap <= b, for a gap of 0 or 1."""
        match b:
            case _ if (a, b) in self.less:
                return True
            case ir.Binary(Op.SUB, count, ir.Constant(1)) if gap == 0 and (a, count) in self.less:
                return True
        return self.of(a).high + gap <= self.of(b).low

    def _computed(self, value: ir.Value, look_back: int) -> Range | None:
        match value:
            case ir.Binary(Op.SHL | Op.SHR as op, shifted, count):
                counts = self.of(count, look_back)
                if counts.high < _bits(value):  # A larger count wraps round.
                    return _RULES[op](self.of(shifted, look_back), counts)
            case ir.Bitcast(of) if _bits(of) != _bits(value):
                return None  # Components are split or joined.
            case ir.Binary(name) | ir.Builtin(name) if name in _RULES:
                return _RULES[name](*[self.of(operand, look_back) for operand in value.operands])
            case ir.Builtin("select", [a, b, _]):
                return self.of(a, look_back).hull(self.of(b, look_back))
            case ir.Parameter(attributes=attributes) if self._is_input(value):
                return self._input(attributes)
            case ir.Access(ir.Parameter() as given, indices) if self._is_input(given):
                if isinstance(given.type, Struct):
                    member = given.type.members[constant_index(indices[0]) or 0]
                    return self._input(member.attributes, *indices[1:2])
                return self._input(given.attributes, indices[0])
            case ir.Let(of) | ir.Bitcast(of) | ir.Convert(of) | ir.Swizzle(of) | ir.Access(of):
                return self.of(of, look_back) if is_integer(of) else None
        return None

    def _is_input(self, parameter: ir.Parameter) -> bool:
        """Only an entry point's own parameter holds builtins. A copy of its struct type may hold anything."""
        return self.function.stage is not None and parameter.block is self.function.body

    def _input(self, attributes: tuple[Attribute, ...], component: ir.Value | None = None) -> Range | None:
        name = next((str(item.arguments[0]) for item in attributes if item.name == "builtin"), "")
        sizes = [size for size in self.function.workgroup_size if isinstance(size, int)]
        if name == "local_invocation_index" and len(sizes) == 3:
            return Range(0, prod(sizes) - 1)
        if name == "local_invocation_id" and len(sizes) == 3:
            axis = None if component is None else constant_index(component)
            size = sizes[axis] if axis is not None and 0 <= axis < 3 else max(sizes)
            return Range(0, size - 1)
        return _SUBGROUP_INPUTS.get(name)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        """Forgets at its end all that was assumed inside."""
        pairs, bounds = len(self.less), len(self.replaced_bounds)
        yield
        while len(self.less) > pairs:
            self.less.popitem()
        while len(self.replaced_bounds) > bounds:
            value, old = self.replaced_bounds.pop()
            if old is None:
                del self.bounds[value]
            else:
                self.bounds[value] = old

    def _narrow(self, value: ir.Value, bounds: Range) -> None:
        if not isinstance(value, ir.Constant):
            self.replaced_bounds.append((value, self.bounds.get(value)))
            self.bounds[value] = self.of(value, 0).within(bounds)

    def _assume(self, condition: ir.Value, holds: bool, look_back: int = _LOOK_BACK) -> None:
        implied: list[tuple[ir.Value, bool]] = []
        match condition:
            case ir.Unary(Op.NOT, operand):
                implied = [(operand, not holds)]
            case ir.Binary(op, lhs, rhs) if op is (Op.AND if holds else Op.OR):
                implied = [(lhs, holds), (rhs, holds)]
            case ir.Result(owner=ir.If(test) as branch) if len(branch.results) == 1:
                # `&&` and `||`: where one arm gives the opposite, the other arm was taken.
                for taken, other in (branch.blocks, branch.blocks[::-1]):
                    match taken.last, other.last:
                        case ir.Yield([given]), ir.Yield([opposite]):
                            if opposite == ir.Constant.of(BOOL, not holds) or (
                                opposite is test and holds == (taken is branch.then)
                            ):
                                implied = [(test, taken is branch.then), (given, holds)]
            case ir.Binary() if order := ordering(condition, holds):
                a, gap, b = order
                full = _FULL[a.type]
                self._narrow(a, Range(full.low, self.of(b).high - gap))
                self._narrow(b, Range(self.of(a).low + gap, full.high))
                if gap:
                    self.less[a, b] = None
        if look_back:
            for part, truth in implied:
                self._assume(part, truth, look_back - 1)

    def _bound_counters(self, loop: ir.Loop) -> None:
        """Guesses that a parameter only rises, or only falls, and keeps a guess that a round preserves."""
        tests = tests_passed(loop)
        # Each test is tried for each parameter. A counter's own test is among the first, or is the last.
        del tests[_MOST_LOOP_TESTS - 1 : -1]

        def after_a_round(counter: ir.Value, before: Range, step: ir.Value) -> Range:
            with self._scope():
                self._narrow(counter, before)
                for condition, holds in tests:
                    self._assume(condition, holds)
                return self.of(step)

        for counter, initial, step in zip(loop.body.parameters, loop.initial, next_values(loop), strict=True):
            if full := _FULL.get(counter.type):
                start = self.of(initial)
                for side in (Range(start.low, full.high), Range(full.low, start.high)):
                    guess = start.hull(after_a_round(counter, side, step)).within(side)
                    if guess.covers(after_a_round(counter, guess, step)):
                        self.bounds[counter] = self.of(counter, 0).within(guess)
