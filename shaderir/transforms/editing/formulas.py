"""Python's operators on IR values, so that a pass can write arithmetic as a formula."""

from __future__ import annotations

from shaderir.core.types import Scalar, with_scalar
from shaderir.ir import Builder, Op, Value


class Term:
    """A scalar or vector value. Each operation on it inserts one instruction where the builder stands."""

    def __init__(self, b: Builder, value: Value) -> None:
        self.b = b
        self.value = value

    def like(self, other: Term | float) -> Term:
        """A number becomes a constant of this term's type."""
        return other if isinstance(other, Term) else Term(self.b, self.b.constant(self.value.type, other))

    def binary(self, op: Op, other: Term | float) -> Term:
        return Term(self.b, self.b.binary(op, self.value, self.like(other).value))

    def call(self, builtin: str, *others: Term | float) -> Term:
        """The builtin, with this term as its first argument."""
        return Term(
            self.b, self.b.builtin(builtin, self.value, *[self.like(other).value for other in others])
        )

    def member(self, name: str) -> Term:
        return Term(self.b, self.b.access(self.value, name))

    def to(self, scalar: Scalar) -> Term:
        return Term(self.b, self.b.convert(with_scalar(self.value.type, scalar), self.value))

    def unless(self, condition: Term, other: Term | float) -> Term:
        """This term, or `other` where the condition holds."""
        return self.call("select", other, condition)

    def equals(self, other: Term | float) -> Term:
        return self.binary(Op.EQ, other)

    def __add__(self, other: Term | float) -> Term:
        return self.binary(Op.ADD, other)

    def __sub__(self, other: Term | float) -> Term:
        return self.binary(Op.SUB, other)

    def __mul__(self, other: Term | float) -> Term:
        return self.binary(Op.MUL, other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.binary(Op.DIV, other)

    def __rsub__(self, other: float) -> Term:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __lt__(self, other: Term | float) -> Term:
        return self.binary(Op.LT, other)

    def __gt__(self, other: Term | float) -> Term:
        return self.binary(Op.GT, other)

    def __neg__(self) -> Term:
        return Term(self.b, self.b.unary(Op.NEG, self.value))

    def __abs__(self) -> Term:
        return self.call("abs")
