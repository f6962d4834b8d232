"""How far passes may grow a module.

Inlining, unrolling and splitting each look at one call, loop or variable at a time, so a limit on each of
those does not limit their sum. They also share one ceiling on the size of the whole module. It is linear in
the size that the module had before the first of them ran, which keeps time and memory linear in the source.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shaderir import ir
from shaderir.core.diagnostics import CompileError, Span

GROWTH_BUDGET = 30_000  # Instructions that any module may gain, however small it is.
_GROWTH_FACTOR = 4  # A large module may also grow to this multiple of its first size.
# Lowering cannot simply stop when its budget is spent, so it has a more generous one, and then refuses.
_LOWERING_BUDGET, _LOWERING_FACTOR = 20_000, 32

_first_sizes: ContextVar[dict[ir.Module, int] | None] = ContextVar("first_sizes", default=None)


@contextmanager
def shared_ceiling() -> Iterator[None]:
    """Makes the passes that run inside share one ceiling, so that their growth does not compound."""
    token = _first_sizes.set(dict(_first_sizes.get() or {}))
    try:
        yield
    finally:
        _first_sizes.reset(token)


class Budget:
    """The number of instructions that a pass may still add to a module."""

    def __init__(self, module: ir.Module, growth_budget: int = GROWTH_BUDGET) -> None:
        size, first_sizes = len(module.walk()), _first_sizes.get()
        first_size = size if first_sizes is None else first_sizes.setdefault(module, size)
        self.left = max(0, growth_budget + _GROWTH_FACTOR * first_size - size)

    def take(self, instructions: int) -> bool:
        """Spends that many instructions if they are left, and says whether they were."""
        if instructions > self.left:
            return False
        self.left -= instructions
        return True


class LoweringLimit:
    """Refuses a shader for which a lowering pass would have to write far more code than the module has."""

    def __init__(self, module: ir.Module, cause: str) -> None:
        self.cause = cause
        self.limit = _LOWERING_BUDGET + _LOWERING_FACTOR * len(module.walk())
        self.written = 0

    def count(self, function: ir.Function, span: Span | None) -> None:
        self.written += len(function.walk())
        if self.written > self.limit:
            raise CompileError.at(span, f"{self.cause} need over {self.limit:,} instructions of copies")
