"""Straight-line elementwise arithmetic: the body of a fused kernel, or of a matmul's epilogue."""

from __future__ import annotations

from collections import Counter
from typing import TypeAlias

from shaderir.ops.operands import Number
from shaderir.ops.tensors import F32, DType, Tensor

# An operand, a number, or the name of a value that the formula has computed.
Term: TypeAlias = Tensor | Number | str

_ARITHMETIC = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
}
_ON_INTEGERS = {"maximum": "max({}, {})", "minimum": "min({}, {})", "relu": "max({}, Lanes(0))"}


class Formula:
    """WGSL statements on `Lanes`, over operands e0, e1... and run-time scalars s0, s1..."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = accumulator(dtype)
        self.operands: list[Tensor] = []
        self.scalars: list[Number] = []
        self.statements: list[str] = []
        self.functions: set[str] = set()  # Of kernels/activations.wgsl.
        self._uses: Counter[str] = Counter()

    def name(self, term: Term) -> str:
        if isinstance(term, str):
            return term
        if not isinstance(term, Tensor):
            self.scalars.append(term)
            return f"s{len(self.scalars) - 1}"
        if term not in self.operands:
            self.operands.append(term)
        return f"e{self.operands.index(term)}"

    def apply(self, function: str, *terms: Term) -> str:
        """`function` is arithmetic, or a function of kernels/activations.wgsl."""
        names = [self._use(self.name(term)) for term in terms]
        known = _ARITHMETIC if self.dtype == F32 else _ARITHMETIC | _ON_INTEGERS
        self.functions |= {function} - known.keys()
        expression = (
            known[function].format(*names) if function in known else f"{function}({', '.join(names)})"
        )
        return self._let(expression)

    def scaled(self, term: Term, factor: Number) -> Term:
        return term if factor == 1 else self.apply("multiply", term, factor)

    def body(self, result: Term) -> list[str]:
        return [*self.statements, f"return {self.name(result)};"]

    def _use(self, name: str) -> str:
        """A driver that sees one value twice turns x - x into 0 and (x + y) - x into y, whatever x is.

        So each further use goes through a step that it cannot drop, and that changes only a NaN's payload.
        """
        earlier = self._uses[name]
        self._uses[name] += 1
        if not earlier or self.dtype != F32:
            return name
        return self._let(
            f"bitcast<Lanes>(min(bitcast<LaneBits>({name}), LaneBits({2**32 - 1 - earlier:#x})))"
        )

    def _let(self, expression: str) -> str:
        name = f"t{len(self.statements)}"
        self.statements.append(f"let {name} = {expression};")
        return name


def accumulator(dtype: DType) -> DType:
    """The type in which arithmetic on `dtype` is done."""
    return F32 if dtype.kind == "f" else dtype
