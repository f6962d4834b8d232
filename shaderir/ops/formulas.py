"""Straight-line elementwise arithmetic: the body of a fused kernel, or of a matmul's epilogue."""

from __future__ import annotations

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
        self.needs_activations = False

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
        names = [self.name(term) for term in terms]
        known = _ARITHMETIC if self.dtype == F32 else _ARITHMETIC | _ON_INTEGERS
        self.needs_activations |= function not in known
        expression = (
            known[function].format(*names) if function in known else f"{function}({', '.join(names)})"
        )
        result = f"t{len(self.statements)}"
        self.statements.append(f"let {result} = {expression};")
        return result

    def scaled(self, term: Term, factor: Number) -> Term:
        return term if factor == 1 else self.apply("multiply", term, factor)

    def body(self, result: Term) -> list[str]:
        return [*self.statements, f"return {self.name(result)};"]


def accumulator(dtype: DType) -> DType:
    """The type in which arithmetic on `dtype` is done."""
    return F32 if dtype.kind == "f" else dtype
